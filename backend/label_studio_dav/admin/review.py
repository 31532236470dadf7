"""What a reviewer is shown of a task, and what their answer records."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from label_studio_dav.admin.own_answers import AnswerEntry, RegionPicks, entry_for
from label_studio_dav.admin.region_pool import pool_regions
from label_studio_dav.admin.reviewers import LEAD
from label_studio_dav.answers.kind import Answer
from label_studio_dav.errors import InputError
from label_studio_dav.pipeline.audit_sample import unreviewed_answer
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
    """An answer, or one region, to choose. In an audit it is nothing but that.

    Attributes:
        guessed: Whether it is the domain vote's own answer, which has the probability `domain`.
        agreed: Whether every answer that the task has holds this region.
    """

    answer: Answer
    votes: list[Vote] = field(default_factory=list)
    consensus: bool = False
    gold: bool = False
    domain: float | None = None
    guessed: bool = False
    agreed: bool = False


@dataclass(frozen=True)
class Poll:
    """One control's candidates. Unless it is `required`, the review may leave the control as it is.

    Attributes:
        entry: The fields for an answer of the reviewer's own, which `start` from this answer.
        regions: What the `entry` keeps or drops.
        decided: Whether an earlier decision still holds. It is the `gold` candidate, or else that none is right.
        expert: The Label Studio user whose annotation is the `gold` candidate.
    """

    question: Question
    candidates: list[Candidate]
    required: bool
    entry: AnswerEntry | None = None
    start: Answer | None = None
    regions: list[Candidate] = field(default_factory=list)
    decided: bool = False
    expert: str | None = None
    status: str | None = None
    confidence: float | None = None


@dataclass(frozen=True)
class Sheet:
    """A task as it is reviewed.

    Attributes:
        blind: Whether it awaits its audit, so that neither votes nor consensus may show.
        delivered: The answers by control that it has without a review.
        decision: An earlier one, as `Reviews.decision` has it.
        updating: Whether a worker has yet to follow the latest decision, or its undoing.
    """

    task: Task
    polls: list[Poll]
    blind: bool
    delivered: dict[str, Answer]
    decision: Any
    updating: bool
    remarks: dict[str, str]


def review_sheet(stored: ProjectStore, state: State, number: int) -> Sheet | None:
    """A task's sheet, if the task exists."""
    task = stored.tasks.get([number]).get(number)
    if task is None:
        return None
    outcome = _outcome(stored, task)
    decision = stored.reviews.decision(number)
    verdicts = outcome.get("answers", {})
    decided_at = decision.decided_at if decision else None
    updating = bool(outcome) and outcome["decided_at"] != decided_at
    blind = stored.reviews.awaits_audit(number)
    rules = load_rules(stored, state)
    delivered = _delivered(outcome)
    earlier = state.by_control(decision.answers) if decision else {}
    disputed = {name for name, verdict in verdicts.items() if verdict["status"] == "disputed"}
    asked = disputed.union(earlier).intersection(question.name for question in state.config.questions)
    polls = []
    for question in state.config.questions:
        name = question.name
        ballots = Ballots(question, rules)
        verdict = verdicts.get(name, {})
        answers = _Answers(ballots, task, delivered.get(name), verdict, earlier, decided_at or 0)
        polls.append(answers.blind_poll() if blind else answers.poll(name in asked or not asked, updating))
    return Sheet(task, polls, blind, delivered, decision, updating, task_remarks(task, state.config))


def decide(
    stored: ProjectStore,
    state: State,
    number: int,
    created_at: str,
    answers: Mapping[str, Answer],
    problems: Mapping[str, str],
    by: str | None,
    seen: float | None,
) -> None:
    """Make answers gold, but for those to controls that the others hide. None says that no answer is right.

    `problems` says by control why it has no answer. One stops the decision unless its control is hidden.
    `by` is the reviewer's name, or None for the lead, and `seen` the time of the decision that their sheet showed.
    """
    task = stored.tasks.get([number]).get(number)
    if task is None or task["created_at"] != created_at:
        raise InputError(f"Task {number} has been deleted in Label Studio, so nothing was decided.")
    earlier = stored.reviews.decision(number)
    if earlier and earlier.decided_at != seen and earlier.decided_by != by:
        other = earlier.decided_by or LEAD
        raise InputError(f"{other} has decided this task meanwhile. Decide again only if you mean to overrule that.")
    delivered = _delivered(_outcome(stored, task))
    standing = {name: answer for name, answer in {**delivered, **answers}.items() if answer is not None}
    standing = {name: answer for name, answer in standing.items() if name not in problems}
    visible = {question.name for question in visible_questions(state.config, standing, task["data"])}
    if problem := next((f"{name} {why}" for name, why in problems.items() if name in visible), None):
        raise InputError(f"Nothing was decided: {problem}.")
    kept = {name: answer for name, answer in answers.items() if name in visible}
    if not kept:
        raise InputError("Choose an answer first.")
    stored.reviews.decide(number, created_at, kept, delivered, by=by, blind=stored.reviews.awaits_audit(number))


def undo(stored: ProjectStore, number: int, by: str | None, seen: float | None) -> None:
    """Take back the decision that was made at the time `seen`. A reviewer can take back only their own."""
    decision = stored.reviews.decision(number)
    if decision is None or seen not in (None, decision.decided_at):
        raise InputError(f"Nothing was undone: that decision on task {number} has been undone or replaced already.")
    if by not in (None, decision.decided_by):
        raise InputError(f"Nothing was undone: {decision.decided_by or LEAD} decided task {number}, and not you.")
    stored.reviews.undo(number)


def lapsed(ballots: Ballots, task: Task, answer: Answer | None) -> bool:
    """Whether a decided answer has stopped counting, as the config no longer has its label or its kind."""
    return answer is not None and ballots.current(answer, task["data"]) is None


class _Answers:
    """Every answer that a task has to one question."""

    def __init__(
        self,
        ballots: Ballots,
        task: Task,
        ours: Answer | None,
        verdict: Mapping[str, Any],
        earlier: Mapping[str, Any],
        decided_at: float,
    ) -> None:
        self.question = question = ballots.question
        self.task = task
        self.ours = ours
        self.verdict = verdict
        self.votes = ballots.add(task)
        self.decided = question.name in earlier and not lapsed(ballots, task, earlier[question.name])
        self.decided = self.decided and not ballots.overrules(task["id"], decided_at)
        self.gold = ballots.gold.get(task["id"])
        self.ruling = None if self.decided else ballots.rulings.get(task["id"])
        if self.decided:
            self.gold = ballots.current(earlier[question.name], task["data"])
        self.guess = verdict.get("model", [None])[0]
        self.options = list(question.kind.options(question.control, task["data"]))
        self.given = [ours, *(vote.answer for vote in self.votes), self.gold, self.guess]

    def blind_poll(self) -> Poll:
        """The options or fields that an annotator would have. Only where there are none, the answers that it has."""
        question = self.question
        if (pool := pool_regions(question.kind, self.given)) is not None:
            regions = self._shuffled([each.region for each in pool])
            picks = RegionPicks(question, self.task["data"], regions)
            return Poll(question, [], True, picks, regions=[Candidate(region) for region in regions])
        if entry := self._entry():
            return Poll(question, [], True, entry)
        distinct: list[Answer] = []
        for answer in self._others():  # picking one that is as good as the consensus must not count against that
            if all(question.kind.distance(answer, other) for other in distinct):
                distinct.append(answer)
        return Poll(question, [Candidate(answer) for answer in self.options or self._shuffled(distinct)], True)

    def poll(self, required: bool, updating: bool) -> Poll:
        """The options, or else the answers that it has, each with who gave it."""
        domain = self.verdict.get("domain")
        candidates = [
            Candidate(
                answer,
                votes=[vote for vote in self.votes if vote.answer == answer],
                consensus=answer == self.ours,
                gold=answer == self.gold,
                domain=domain.get(str(answer), 0) if domain and self.options else None,
                guessed=answer == self.guess,
            )
            for answer in [*self.options, *self._others()]
        ]
        if len(self.options) > FEW_OPTIONS:
            candidates.sort(key=lambda candidate: candidate.answer not in self.given)
        entry = self._entry()
        start = self.ours if self.gold is None else self.gold
        if (regions := self._regions()) is not None:
            entry = RegionPicks(self.question, self.task["data"], [each.answer for each in regions])
            start = [each.answer for each in regions if (each.consensus if self.gold is None else each.gold)]
        shown = {} if updating or self.decided else self.verdict
        return Poll(
            self.question,
            candidates,
            required,
            entry,
            start,
            regions or [],
            decided=self.decided,
            expert=self.ruling.annotator if self.ruling else None,
            status=shown.get("status"),
            confidence=shown.get("confidence"),
        )

    def _regions(self) -> list[Candidate] | None:
        answers = [self.gold, self.ours, *(vote.answer for vote in self.votes)]
        if (pool := pool_regions(self.question.kind, answers)) is None:
            return None
        everybody = {holder for holder, answer in enumerate(answers) if answer is not None}
        return [
            Candidate(
                region,
                votes=[vote for holder, vote in enumerate(self.votes, 2) if holder in holders],
                consensus=1 in holders,
                gold=0 in holders,
                agreed=holders == everybody and len(self.votes) > 1,
            )
            for region, holders in pool
        ]

    def _entry(self) -> AnswerEntry | None:
        return None if self.question.kind.draws else entry_for(self.question, self.task["data"], self._others())

    def _others(self) -> list[Answer]:
        """Each answer that is not among the options, once."""
        given = [each for n, each in enumerate(self.given) if each is not None and self.given.index(each) == n]
        return [each for each in given if each not in self.options]

    def _shuffled(self, answers: list[Answer]) -> list[Answer]:
        """In an order that says nothing about who gave them."""
        return sorted(answers, key=lambda answer: digest([self.task["id"], answer]))


def _outcome(stored: ProjectStore, task: Task) -> Mapping[str, Any]:
    outcome = stored.outcomes.get([task["id"]]).get(task["id"])
    return outcome if outcome and outcome["created_at"] == task["created_at"] else {}


def _delivered(outcome: Mapping[str, Any]) -> dict[str, Answer]:
    answers = {name: unreviewed_answer(verdict) for name, verdict in outcome.get("answers", {}).items()}
    return {name: answer for name, answer in answers.items() if answer is not None}
