"""Load an expert's file into a project, as decisions and perhaps as its audit."""

import re
from pathlib import Path
from typing import Any

from label_studio_dav.admin.gold_file import GoldFile, read_gold_file
from label_studio_dav.admin.reviewers import FILE
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.files import ReadOptions
from label_studio_dav.pipeline.audit_sample import adopt_sample, unreviewed_answer
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.reviewed import may_be_blank
from label_studio_dav.pipeline.state import State
from label_studio_dav.plurals import count
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.results import visible_questions

LISTED_PROBLEMS = 20


def load_gold(context: Context, project: int, path: Path, options: ReadOptions, *, random: bool = False) -> list[str]:
    """Record all of a file's answers in one transaction, and say what changed.

    Answers join a task's earlier decision, and replace it control by control. A second load changes nothing.

    Raises:
        InputError: If any row cannot be used. Its lines after the first name the rows.
    """
    stored, state = context.connected(project)
    if not (state.sync.mirrored and state.fit.finished_at):
        raise DavError(f"Project {project} is still being read. `label-studio-dav status` shows how far it is.")
    file = read_gold_file(stored, state, path, options)
    sample = file.sample(random=random)
    decisions, replaced = _decisions(stored, state, file, sample)
    if file.problems:
        raise InputError(_refusal(path, file.problems))
    if not file.answers:
        raise InputError(" ".join([f"There are no answers in {path.name}.", *file.notes]))
    is_new_sample = not sample <= set(stored.reviews.sample())
    with stored.database.transaction():
        stored.reviews.decide_many(decisions, by=FILE)
        if sample:
            adopt_sample(stored, state, list(sample))

    lines = [f"Loaded the answers for {count(len(decisions), 'task')}."]
    if replaced:
        lines.append(f"On {replaced:,} of them, they replace an earlier decision.")
    if known := len(file.answers) - len(decisions):
        lines = [*(lines if decisions else ()), f"The answers for {count(known, 'task')} were there already."]
    if is_new_sample:
        lines.append(f"The audit has taken {count(len(sample), 'task')} as a random sample.")
    return [*lines, *file.notes]


def _decisions(
    stored: ProjectStore, state: State, file: GoldFile, sample: set[int]
) -> tuple[list[tuple[int, str, dict[str, Any], dict[str, Any]]], int]:
    """The decisions that are new, as `Reviews.decide_many` takes them, and how many overturn an earlier answer."""
    earlier = stored.reviews.decisions()
    outcomes = stored.outcomes.get(list(file.tasks))
    decisions = []
    replaced = 0
    for number, task in file.tasks.items():
        given = file.answers.get(number, {})
        before = state.by_control(earlier[number].answers) if number in earlier else {}
        verdicts = outcomes[number]["answers"] if number in outcomes else {}
        delivered = {name: unreviewed_answer(verdict) for name, verdict in verdicts.items()}
        answers = before | given
        standing = {name: answer for name, answer in (delivered | answers).items() if answer is not None}
        visible = [question.name for question in visible_questions(state.config, standing, task["data"])]
        if hidden := [name for name, answer in given.items() if name not in visible and answer not in ("", [])]:
            file.refuse(number, f"the other answers hide the control {hidden[0]!r}, which has an answer.")
        needed = [name for name in visible if name in verdicts] if given else visible
        if number in sample and number not in file.refused and (blank := [n for n in needed if n not in answers]):
            file.refuse(number, f"there is no answer to {blank[0]!r}. A random sample may not skip any.")
        if number in sample and verdicts:  # like the annotators, the expert has left these blank
            answers = {q.name: None for q in state.config.questions if may_be_blank(q, task["data"])} | answers
        answers = {name: answer for name, answer in answers.items() if name in visible}
        if given and answers != before:
            decisions.append((number, task["created_at"], answers, delivered))
            replaced += any(before.get(name, answer) != answer for name, answer in given.items())
    return decisions, replaced


def _refusal(path: Path, problems: list[str]) -> str:
    problems = sorted(problems, key=lambda problem: [int(row) for row in re.findall(r"^\D*(\d+):", problem)])
    more = [f"And {len(problems) - LISTED_PROBLEMS:,} more."] if len(problems) > LISTED_PROBLEMS else []
    head = f"Nothing was loaded, since {path.name} has {count(len(problems), 'problem')}."
    return "\n  ".join([head, *problems[:LISTED_PROBLEMS], *more])
