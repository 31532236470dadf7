"""The finishing step, which gives every answer kind its calibrated confidence, status and source."""

from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from label_studio_dav.consensus.core.calibration import Calibration, calibrate
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.votes import Votes

MARGIN = 0.4
"""The share of the allowed errors that is held back while no review backs the confidence."""


@dataclass(frozen=True)
class TaskEstimates:
    """What a model says of each task's label, before calibration.

    Attributes:
        answered: Whether there is a label.
        confidence: The probability that it is right, or close enough.
        conflict: Whether some evidence is against it.
        priority: The expected gain in that probability from one more vote.
        tied: Whether it was chosen by lot.
    """

    answered: np.ndarray
    confidence: np.ndarray
    conflict: np.ndarray
    priority: np.ndarray
    tied: np.ndarray

    @classmethod
    def unanswered(cls, n_tasks: int) -> "TaskEstimates":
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
    """How accurate the settled labels must be together, and how confident each alone."""

    accuracy: float
    confidence_floor: float


class CodedColumn(NamedTuple):
    """A column of words: each task's place in `names`."""

    codes: np.ndarray
    names: tuple[str | None, ...]


def finish(
    estimates: TaskEstimates, votes: Votes, audit: AuditSample, targets: QualityTargets, state: LearnedState
) -> tuple[dict[str, np.ndarray | CodedColumn], Calibration]:
    """The columns of `Result.labels` beside the label, and the calibration. `votes` are without the expert's.

    A task is `settled` from the threshold up; below it `disputed` where the evidence conflicts, or else `open`.
    """
    is_gold = votes.is_gold
    voted = votes.per_task > 0
    calibration = Calibration(**state.shared("calibration", lambda: asdict(calibrate(audit.confidence, audit.right))))
    reviewed = state.shared("calibrated_on", lambda: len(audit.right))
    confidence = np.where(estimates.answered, calibration(estimates.confidence), 0)

    # A label that only the model has seen is settled by its own confidence, not on the credit of others.
    pooled = confidence[voted & ~is_gold & ~estimates.tied]
    threshold = state.shared(
        "threshold", lambda: settled_threshold(pooled, targets.accuracy, targets.confidence_floor, reviewed)
    )
    can_settle = estimates.answered & ~estimates.tied & (voted | (confidence >= targets.accuracy))
    settled = is_gold | (can_settle & (confidence >= threshold))
    source = np.select([is_gold, votes.per_task > 1, voted, estimates.answered], [0, 1, 2, 3], 4)
    columns: dict[str, np.ndarray | CodedColumn] = {
        "confidence": np.where(is_gold, 1, confidence),
        "votes": votes.per_task,
        "status": CodedColumn(np.where(settled, 2, estimates.conflict), ("open", "disputed", "settled")),
        "source": CodedColumn(source, ("gold", "consensus", "single", "model", None)),
        "priority": np.where(is_gold, 0, estimates.priority),
    }
    return columns, calibration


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
