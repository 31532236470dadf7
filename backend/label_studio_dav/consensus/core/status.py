"""The finishing step, which gives every answer kind its calibrated confidence, status, source and next step."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from label_studio_dav.consensus.core.calibration import Calibration, calibrate
from label_studio_dav.consensus.core.forecast import RUNS, Outlook
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.priority import NextVote, ScatteredVote
from label_studio_dav.consensus.core.sampling import lowest
from label_studio_dav.consensus.core.votes import Votes

MARGIN = 0.4
"""The share of the allowed errors that is held back while no review backs the confidence."""
_MOST_FORECAST_CLASSES = 50
_CLEARANCE = 0.1  # of the gap between two audited labels, so that rounding does not decide
_USUAL_VOTE = ScatteredVote.of(0.8)


@dataclass(frozen=True)
class TaskEstimates:
    """What a model says of each task's label, before calibration.

    Attributes:
        answered: Whether there is a label.
        confidence: The probability that it is right, or close enough.
        conflict: Whether some evidence is against it.
        priority: The expected gain in that probability from one more vote.
        tied: Whether it was chosen by lot.
        unsupported: Whether the task has votes, and none is for it. By default, whether a lone vote is in `conflict`.
        teaching: How many other labels a review of the task is expected to put right.
        next_vote: How a further vote behaves; `posterior`, tasks by classes, is what it would change.
    """

    answered: np.ndarray
    confidence: np.ndarray
    conflict: np.ndarray
    priority: np.ndarray
    tied: np.ndarray
    unsupported: np.ndarray | None = None
    teaching: np.ndarray | float = 0.0
    next_vote: NextVote = _USUAL_VOTE
    posterior: np.ndarray | None = None

    @classmethod
    def unanswered(cls, n_tasks: int) -> TaskEstimates:
        """For tasks that all wait for their first vote."""
        never = np.zeros(n_tasks, bool)
        return cls(never, np.zeros(n_tasks), never, np.ones(n_tasks), never)


@dataclass(frozen=True)
class AuditSample:
    """For each task with random gold: its `confidence` without that gold, and whether its label was then `right`."""

    confidence: np.ndarray
    right: np.ndarray


@dataclass(frozen=True)
class QualityTargets:
    """How accurate the settled labels must be together, how confident each alone, and what an error costs in votes."""

    accuracy: float
    confidence_floor: float
    error_cost: float


class CodedColumn(NamedTuple):
    """A column of words: each task's place in `names`."""

    codes: np.ndarray
    names: tuple[str | None, ...]


class Finished(NamedTuple):
    """The columns of `Result.labels` beside the label, the calibration, and what a forecast needs."""

    columns: dict[str, np.ndarray | CodedColumn]
    calibration: Calibration
    outlook: Outlook


def finish(
    estimates: TaskEstimates,
    votes: Votes,
    keys: np.ndarray,
    audit: AuditSample,
    targets: QualityTargets,
    state: LearnedState,
) -> Finished:
    """Say how good each label is, and what its task needs. `votes` are without the expert's, and `keys` draw samples.

    A task is `settled` from the threshold up; below it `disputed` where the evidence conflicts, or else `open`.
    Whatever its status, it needs a `vote` while one is worth its price. After that it needs a `review` unless settled.
    """
    is_gold = votes.is_gold
    voted = votes.per_task > 0
    calibration = Calibration(**state.shared("calibration", lambda: asdict(calibrate(audit.confidence, audit.right))))
    audit = AuditSample(calibration(audit.confidence), audit.right)
    reviewed = state.shared("calibrated_on", lambda: len(audit.right))
    confidence = np.where(estimates.answered, calibration(estimates.confidence), 0)

    unsupported = (votes.per_task == 1) & estimates.conflict if estimates.unsupported is None else estimates.unsupported
    can_settle = estimates.answered & ~estimates.tied & ~unsupported
    pooled = confidence[can_settle & voted & ~is_gold]
    threshold = state.shared("threshold", lambda: _audited_threshold(pooled, audit, targets))
    # A label that only the model has seen is settled by its own confidence, not on the credit of others.
    settled = is_gold | (can_settle & (confidence >= threshold) & (voted | (confidence >= targets.accuracy)))

    priority = np.where(is_gold, 0, estimates.priority)
    unseen = ~voted & ~settled
    wants_vote = unseen | (priority * targets.error_cost >= 1)
    source = np.select([is_gold, votes.per_task > 1, voted, estimates.answered], [0, 1, 2, 3], 4)
    columns: dict[str, np.ndarray | CodedColumn] = {
        "confidence": np.where(is_gold, 1, confidence),
        "votes": votes.per_task,
        "status": CodedColumn(np.where(settled, 2, estimates.conflict), ("open", "disputed", "settled")),
        "source": CodedColumn(source, ("gold", "consensus", "single", "model", None)),
        "priority": priority,
        "next": CodedColumn(np.select([wants_vote, ~settled], [0, 1], 2), ("vote", "review", "none")),
        "review_priority": np.where(is_gold, 0, 1 - confidence + estimates.teaching),
    }
    rows = lowest(keys, np.flatnonzero(~is_gold), RUNS)
    outlook = Outlook(
        *_forecast_model(estimates, rows),
        votes=votes.per_task[rows],
        confidence=confidence[rows],
        priority=priority[rows],
        needs_vote=unseen[rows],
        n_open=int((~is_gold).sum()),
        n_tasks=votes.n_tasks,
        spent=len(votes),
        error_cost=targets.error_cost,
        target_accuracy=targets.accuracy,
        audited=reviewed > 0,
    )
    return Finished(columns, calibration, outlook)


def _forecast_model(estimates: TaskEstimates, rows: np.ndarray) -> tuple[NextVote, np.ndarray]:
    """The next vote and these tasks' posterior, over stand-in answers where the real ones are too many."""
    vote = estimates.next_vote
    if estimates.posterior is None or len(vote.shares) > _MOST_FORECAST_CLASSES:
        accuracy = float(vote.shares @ np.diag(vote.confusion))
        return ScatteredVote.of(accuracy), ScatteredVote.posterior((estimates.confidence * estimates.answered)[rows])
    return vote, estimates.posterior[rows]


def _audited_threshold(confidence: np.ndarray, audit: AuditSample, targets: QualityTargets) -> float:
    """`settled_threshold`, raised until the audited labels that pass it are themselves right often enough."""
    threshold = settled_threshold(confidence, targets.accuracy, targets.confidence_floor, len(audit.right))
    order = np.argsort(-audit.confidence, kind="stable")
    order = order[audit.confidence[order] >= threshold]
    ranked = audit.confidence[order]
    enough = np.cumsum(audit.right[order]) >= targets.accuracy * np.arange(1, len(order) + 1)
    if not len(order) or enough[-1]:
        return threshold
    passing = np.flatnonzero(enough & (np.diff(ranked, append=-1) < 0))
    first_out = passing[-1] + 1 if len(passing) else 0
    return float(ranked[first_out] + _CLEARANCE * (np.append(1, ranked)[first_out] - ranked[first_out]))


def settled_threshold(
    confidence: np.ndarray, target_accuracy: float, confidence_floor: float, reviewed: int = 0
) -> float:
    """The lowest confidence, not under the floor, such that the labels at or above it average the target.

    A confidence is itself an estimate, so the average must clear the target by a margin, which narrows with the
    number of random reviews. A label that reaches the target alone needs no margin.
    """
    wanted = 1 - (1 - target_accuracy) * (1 - MARGIN / (1 + reviewed / 300))
    ranked = np.sort(confidence[confidence >= confidence_floor])[::-1]
    means = np.cumsum(ranked) / np.arange(1, len(ranked) + 1)
    ends_a_run = np.diff(ranked, append=-1) < 0  # equal confidences are settled together or not at all
    enough = np.flatnonzero((means >= wanted) & ends_a_run)
    if not len(enough):
        return max(target_accuracy, confidence_floor)
    if enough[-1] == len(ranked) - 1:
        return confidence_floor
    return float(min(ranked[enough[-1] : enough[-1] + 2].mean(), max(target_accuracy, confidence_floor)))
