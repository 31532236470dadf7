"""Correct a confidence by gold that was drawn at random: Platt scaling, under a prior that it was right."""

from dataclasses import dataclass

import numpy as np
import scipy
from scipy.special import expit, logit

_IDENTITY = np.array([1.0, 0.0])
_UPWARD = np.array([0.06, 0.12])
"""The prior's widths for a rise in slope and in shift; `_DOWNWARD` has those for a fall."""
_DOWNWARD = np.array([0.15, 0.3])
_EDGE = 1e-4


@dataclass(frozen=True)
class Calibration:
    """A straight line on the log-odds of a confidence."""

    slope: float = 1.0
    shift: float = 0.0

    def __call__(self, confidence: np.ndarray) -> np.ndarray:
        return expit(self.slope * _log_odds(confidence) + self.shift)


def calibrate(confidence: np.ndarray, right: np.ndarray) -> Calibration:
    """The likeliest line, given whether each of these labels was `right`.

    It takes more reviews to raise the confidence than to lower it, since a lucky sample would settle too much.
    """
    if not len(confidence):
        return Calibration()
    design = np.array([_log_odds(confidence), np.ones(len(confidence))])

    def precision(line: np.ndarray) -> np.ndarray:
        return np.where(line > _IDENTITY, _UPWARD, _DOWNWARD) ** -2

    def gradient(line: np.ndarray) -> np.ndarray:
        return design @ (expit(line @ design) - right) + precision(line) * (line - _IDENTITY)

    def hessian(line: np.ndarray) -> np.ndarray:
        stated = expit(line @ design)
        return (design * (stated * (1 - stated))) @ design.T + np.diag(precision(line))

    slope, shift = scipy.optimize.root(gradient, _IDENTITY, jac=hessian).x  # the loss is convex
    return Calibration(max(float(slope), 0.05), float(shift))


def _log_odds(confidence: np.ndarray) -> np.ndarray:
    return logit(np.clip(confidence, _EDGE, 1 - _EDGE))
