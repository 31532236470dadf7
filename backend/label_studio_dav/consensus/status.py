"""Calibrated confidence and status, for any kind of answer."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

MARGIN = 0.4
"""The share of the allowed errors that is held back while no review backs the confidence."""
_UPWARD, _DOWNWARD = np.array([0.06, 0.12]), np.array([0.15, 0.3])  # the prior's widths, for slope and shift
_EDGE = 1e-4


@dataclass(frozen=True)
class Calibration:
    """A straight line on the log-odds of a confidence."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        return expit(self.slope * _log_odds(confidence) + self.shift)


def calibrate(confidence: np.ndarray, right: np.ndarray) -> Calibration:
    """Fit to randomly drawn reviews, under a prior that the confidence was right as it stood.

    It takes more reviews to raise the confidence than to lower it, since a lucky sample would settle too much.
    """
    design = np.column_stack([_log_odds(confidence), np.ones(len(confidence))])
    start = np.array([1.0, 0.0])
    line = start.copy()
    for _ in range(50):
        stated, precision = expit(design @ line), np.diag(np.where(line > start, _UPWARD, _DOWNWARD) ** -2)
        gradient = design.T @ (right - stated) - precision @ (line - start)
        step = np.linalg.solve((design.T * (stated * (1 - stated))) @ design + precision, gradient)
        line += step / max(1, 2 * np.abs(step).max())
        if np.abs(step).max() < 1e-8:
            break
    return Calibration(max(float(line[0]), 0.05), float(line[1]))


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


def _log_odds(confidence: np.ndarray) -> np.ndarray:
    return logit(np.clip(confidence, _EDGE, 1 - _EDGE))
