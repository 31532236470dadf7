"""What the team lead chooses among when reviewing a task, and what a choice records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from label_studio_dav.answers.kind import Answer
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.rules import load_rules
from label_studio_dav.pipeline.state import State, digest
from label_studio_dav.store import ProjectStore
from label_studio_dav.studio.config import Question
from label_studio_dav.studio.remarks import task_remarks
from label_studio_dav.studio.results import visible_questions
from label_studio_dav.studio.tasks import Task
from label_studio_dav.studio.votes import Ballots, Vote

FEW_OPTIONS = 20
"""Up to this many keep their order, and so their keys, from task to task. Of more, those with votes come first."""


@dataclass
class Candidate:
    """An answer to choose. In an audit it is nothing but the answer."""

    answer: Answer
    votes: list[Vote] = field(default_factory=list)
    consensus: bool = False
    gold: bool = False
    probability: float | None = None
    domain: float | None = None
    guessed: bool = False
    """Whether it is the domain vote's own answer."""


@dataclass(frozen=True)
class Poll:
    """One control's candidates. Unless it is `required`, the review may leave the control as it is."""

    question: Question
    candidates: list[Candidate]
    required: bool
    status: str | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Sheet:
    """A task as it is reviewed.

    Attributes:
        blind: Whether it awaits its audit, so that neither votes nor consensus may show.
        delivered: The answers by control that it has without a review.
        decision: The answers of an earlier review. None for a control says that no candidate was right.
    """

    task: Task
    polls: list[Poll]
    blind: bool
    delivered: dict[str, Answer]
    decision: dict[str, Answer] | None
    remarks: dict[str, str]


def review_sheet(stored: ProjectStore, state: State, number: int) -> Sheet | None:
    """A task's sheet, if the task exists. The candidates are all options, or else the answers that it has."""
    task = stored.tasks.get([number]).get(number)
    if task is None:
        return None
    outcome, decision = stored.outcomes.get([number]).get(number), stored.reviews.decision(number)
    verdicts: dict[str, Any] = outcome["answers"] if outcome and outcome["created_at"] == task["created_at"] else {}
    blind, rules = number in stored.reviews.to_audit(), load_rules(stored, state)
    delivered = _delivered(stored, task, verdicts, decision)
    earlier = state.by_control(decision.answers) if decision else None
    questions = state.config.questions
    disputed = [q.name for q in questions if verdicts.get(q.name, {}).get("status") == "disputed"]
    asked = list(earlier) if earlier else disputed
    polls = []
    for question in questions:
        ballots, verdict, name = Ballots(question, rules), verdicts.get(question.name, {}), question.name
        votes = ballots.add(task)
        ours = delivered.get(name)
        decided = ballots.current(earlier.get(name), task["data"]) if earlier else None
        guess = verdict.get("model", [None])[0]
        given = [ours, *(vote.answer for vote in votes), ballots.gold.get(number), decided, guess]
        options = list(question.kind.options(question.control, task["data"]))
        if blind:
            answers = options + _neutral(question, task, _others(given, options))
            polls.append(Poll(question, [Candidate(answer) for answer in answers], True))
            continue
        shares, domain = verdict.get("probabilities"), verdict.get("domain")
        candidates = [
            Candidate(
                answer,
                votes=[vote for vote in votes if vote.answer == answer],
                consensus=answer == ours,
                gold=answer == (ballots.gold.get(number) if decided is None else decided),
                probability=shares.get(str(answer), 0) if shares and verdict["source"] != "gold" else None,
                domain=domain.get(str(answer), 0) if domain else None,
                guessed=answer == guess,
            )
            for answer in [*options, *_others(given, options)]
        ]
        if len(options) > FEW_OPTIONS:
            candidates.sort(key=lambda candidate: candidate.answer not in given)
        required = name in asked or not asked
        polls.append(Poll(question, candidates, required, verdict.get("status"), verdict.get("confidence")))
    return Sheet(task, polls, blind, delivered, earlier, task_remarks(task, state.config))


def decide(
    stored: ProjectStore,
    state: State,
    number: int,
    created_at: str,
    answers: Mapping[str, Answer],
    delivered: Mapping[str, Answer],
) -> None:
    """Make answers gold, but for those to controls that the others hide. None says that no candidate is right."""
    task = stored.tasks.get([number]).get(number)
    if task is None or task["created_at"] != created_at:
        raise InputError(f"Task {number} has been deleted in Label Studio, so nothing was decided.")
    standing = {name: answer for name, answer in {**delivered, **answers}.items() if answer is not None}
    visible = {question.name for question in visible_questions(state.config, standing, task["data"])}
    kept = {name: answer for name, answer in answers.items() if name in visible}
    if not kept:
        raise InputError("Choose an answer first.")
    stored.reviews.decide(number, created_at, kept, dict(delivered))


def undo(stored: ProjectStore, number: int) -> None:
    """Take a decision back. Until a worker has followed, the outcome is still gold, so what it replaced is kept."""
    if decision := stored.reviews.decision(number):
        stored.put(undone={"task": [number, decision.created_at], "delivered": decision.delivered})
        stored.reviews.undo(number)


def _delivered(stored: ProjectStore, task: Task, verdicts: dict[str, Any], decision: Any) -> dict[str, Answer]:
    undone = stored.get("undone")
    earlier = undone["delivered"] if undone and undone["task"] == [task["id"], task["created_at"]] else {}
    earlier = decision.delivered if decision else earlier
    return {
        name: verdict.get("unreviewed", earlier.get(name, verdict["answer"]))
        if verdict["source"] == "gold"
        else verdict["answer"]
        for name, verdict in verdicts.items()
    }


def _neutral(question: Question, task: Task, given: list[Answer]) -> list[Answer]:
    """Answers in an order that says nothing about who gave them.

    One that is as good as an earlier one is dropped, or picking it would count against a consensus that is right.
    """
    kept: list[Answer] = []
    for answer in given:
        if all(question.kind.distance(answer, other) for other in kept):
            kept.append(answer)
    return sorted(kept, key=lambda answer: digest([task["id"], answer]))


def _others(given: list[Answer], options: list[Answer]) -> list[Answer]:
    """Each answer that is not among the options, once."""
    return [each for n, each in enumerate(given) if each is not None and given.index(each) == n and each not in options]
