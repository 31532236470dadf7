"""From mirrored tasks and the team lead's decisions to the tables that `aggregate` takes."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any, NamedTuple

import pandas as pd

from label_studio_dav.answers.kind import field_value
from label_studio_dav.errors import DavError, InputError
from label_studio_dav.features import Content, read_content
from label_studio_dav.pipeline.context import Context
from label_studio_dav.pipeline.model_votes import ModelVotes
from label_studio_dav.pipeline.options import fit_options
from label_studio_dav.pipeline.rules import load_rules
from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.plurals import count
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.media import MediaFetcher
from label_studio_dav.studio.results import unclaimed
from label_studio_dav.studio.tasks import Task
from label_studio_dav.studio.votes import Ballots, counted_annotations, gold_table, vote_table


class Brief(NamedTuple):
    """What an outcome needs of its task.

    Attributes:
        content: A digest of `data`.
        annotated: Whether anybody has submitted an annotation, usable or not.
        voters: How many people's votes count, on any control.
        lone: Whose, if only one person's do.
        unclaimed: Whether an annotation holds results that no control claims.
        insisted: By control, the answers that a count of the votes may not overrule. See `Vote.insists`.
    """

    created_at: str
    data: dict[str, Any]
    content: str
    annotated: bool
    voters: int
    unclaimed: bool
    insisted: dict[str, list[Any]]
    lone: str | None = None


class Evidence:
    """Votes, gold and content for some or all of a project's tasks.

    Attributes:
        compared: By annotator, their tasks that have gold or somebody else's vote.
        proven: Whose vote alone may close a task. See `newcomers.proven_annotators`.
        gold_annotations: The tasks with an annotation that is gold.
    """

    def __init__(
        self, stored: ProjectStore, state: State, pages: Iterable[list[Task]], ids: Sequence[int] | None = None
    ) -> None:
        """If the `pages` hold only a few tasks, their `ids` spare reading the decisions on all the others."""
        self.config = state.config
        self.settings = state.settings
        self._state = state
        self._rules = rules = load_rules(stored, state)
        self._unclaimed: Counter[str] = Counter()
        self._starred = 0
        self.compared: Counter[str] = Counter()
        self.proven = set(stored.get("proven") or ())
        self.expert_work: Counter[str] = Counter()
        self.ballots = {question.name: Ballots(question, rules) for question in self.config.questions}
        self.briefs: dict[int, Brief] = {}
        self._decisions = stored.reviews.decisions(ids)
        self._sample = stored.reviews.sample()
        self._refused: dict[int, set[str]] = {}
        self.gold_annotations: set[int] = set()
        self.models = ModelVotes(stored, state, self.ballots)
        for page in pages:
            self.models.add(page)
            for task in page:
                self._add(task)

    def arguments(self, question: Question) -> dict[str, Any]:
        """All that `aggregate` takes for one control, but for `tasks`."""
        ballots = self.ballots[question.name]
        random = [task for task in self._sample if task in self._decisions or task in ballots.rulings]
        return {
            "votes": vote_table(question.kind, ballots.votes),
            "gold": gold_table(question.kind, ballots.gold, random),
            "models": self.models.table(question.name),
            **fit_options(self.settings, question),
        }

    def refused(self, task: int) -> set[str]:
        """The controls on which a review found no answer right."""
        return self._refused.get(task, set())

    def decided_at(self, task: int) -> float | None:
        """When the task was decided, if it was."""
        return self._decisions[task].decided_at if task in self._decisions else None

    def is_contested(self, task: int, name: str, answer: Any, tolerance: float) -> bool:
        """Whether a vote that insists, or one that could not be read, may speak against an answer."""
        ballots = self.ballots[name]
        insisted = self.briefs[task].insisted.get(name, ())
        return task in ballots.misread or any(
            ballots.question.kind.distance(answer, each) > tolerance for each in insisted
        )

    def stands_alone(self, task: int) -> bool:
        """Whether the task's only vote is by somebody who is not yet measured, or is flagged."""
        lone = self.briefs[task].lone
        return lone is not None and lone not in self.proven

    def warnings(self) -> list[str]:
        """What is in the annotations and does not count as people may think."""
        warnings = [
            f"No control that we merge claims the results named {name!r} on {count(tasks, 'task')}. Such a "
            "task is neither settled nor closed. In the settings, leave that name out (`leave_out`) or, if it is a "
            "control's old name, map it (`renamed_controls`)."
            for name, tasks in self._unclaimed.most_common(5)
        ]
        if self._starred:
            warnings.append(
                f"The ground-truth star on {count(self._starred, 'annotation')} does not make gold. A task whose star "
                "is outvoted goes to review. To make stars gold, set `ground_truth` to `marked`."
            )
        return warnings

    def ids(self) -> pd.DataFrame:
        """`tasks` without content."""
        return pd.DataFrame({"task": list(self.briefs)})

    def content(
        self, context: Context, progress: Callable[[str], None] | None = None, further: Mapping[int, Any] | None = None
    ) -> Content:
        """`tasks` with the fields that annotators are shown, or else those that the admin has named.

        `further` has the data of other tasks to describe with them.
        """
        shown = self.config.fields
        keys = list(shown) if self.settings.fields is None else self.settings.fields
        if not any(question.kind.uses_content for question in self.config.questions):
            keys = []
        # `task` is the id column, so a field of that name goes by its name in the config.
        names = {key: "$task" if key == "task" else key for key in keys}
        tasks = {task: brief.data for task, brief in self.briefs.items()} | dict(further or {})
        table = pd.DataFrame({"task": list(tasks)})
        for key, name in names.items():
            table[name] = pd.Series([field_value(data, key) for data in tasks.values()], dtype=object)
            if self.settings.fields and self.briefs and table[name].isna().all():
                raise InputError(f"The setting `fields` names {key!r}, which no task has.")
        types: Any = {name: shown[key] for key, name in names.items() if key in shown}
        with closing(MediaFetcher(context.studio, context.environment.media_allow)) as fetch:
            cache = context.store.features
            return read_content(table.infer_objects(), types=types, fetch=fetch, cache=cache, progress=progress)

    def _add(self, task: Task) -> None:
        voters: set[str] = set()
        insisted = {}
        ask_expert = self.settings.on_disagreement == "review"
        for name, ballots in self.ballots.items():
            votes = ballots.add(task)
            voters.update(vote.annotator for vote in votes)
            if answers := [vote.answer for vote in votes if vote.insists or (ask_expert and len(votes) > 1)]:
                insisted[name] = answers
            if task["id"] in ballots.gold:
                self.gold_annotations.add(task["id"])
            if task["id"] in self._decisions:
                self._apply_decision(task, ballots)
        annotated = any(not annotation["skipped"] for annotation in task["annotations"])
        strays = self._check_annotations(task) if annotated else set()
        if len(voters) > 1 or any(task["id"] in ballots.gold for ballots in self.ballots.values()):
            self.compared.update(voters)
        lone = next(iter(voters)) if len(voters) == 1 else None
        self.briefs[task["id"]] = Brief(
            task["created_at"], task["data"], digest(task["data"]), annotated, len(voters), bool(strays), insisted, lone
        )

    def _apply_decision(self, task: Task, ballots: Ballots) -> None:
        decision = self._decisions[task["id"]]
        name = ballots.question.name
        decided = self._state.by_control(decision.answers)
        if name not in decided or ballots.overrules(task["id"], decision.decided_at):
            return
        if decided[name] is None:
            ballots.gold.pop(task["id"], None)
            self._refused.setdefault(task["id"], set()).add(name)
        elif (answer := ballots.current(decided[name], task["data"])) is not None:
            ballots.gold[task["id"]] = answer

    def _check_annotations(self, task: Task) -> set[str]:
        """Count what `warnings` reports, and return the names of the task's unclaimed results."""
        strays: set[str] = set()
        for _, annotation in counted_annotations(task, self._rules):
            strays |= unclaimed(self._rules.today(annotation["result"]), self.config.claimed)
            if by_expert := self._rules.is_by_expert(annotation):
                self.expert_work["corrections" if annotation.get("edited_by") else "annotations"] += 1
            is_gold = by_expert or self._rules.is_gold(annotation)
            if annotation["ground_truth"] and not (annotation["imported"] or is_gold):
                self._starred += 1
        self._unclaimed.update(strays)
        return strays


def find_question(state: State, control: str | None) -> Question:
    """The named control, which need not be named where there is only one."""
    questions = state.config.questions
    found = [question for question in questions if control in (None, question.name)]
    if len(found) != 1:
        names = ", ".join(question.name for question in questions)
        raise InputError(f"Name one of the project's controls: {names}." if names else "No control can be merged.")
    return found[0]


def project_tables(context: Context, project: int, control: str | None = None) -> dict[str, Any]:
    """The arguments with which the service calls `aggregate` for one control of a project."""
    stored, state = context.connected(project)
    if not state.sync.mirrored:
        raise DavError(f"Project {project} is still being read. `label-studio-dav status` shows how far it is.")
    question = find_question(state, control)
    evidence = Evidence(stored, state, stored.tasks.pages())
    return evidence.arguments(question) | {"tasks": evidence.content(context)}
