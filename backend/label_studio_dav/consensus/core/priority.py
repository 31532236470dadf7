"""The worth of one more vote on a task: the expected gain in the probability that its label is right."""

import numpy as np

from label_studio_dav.consensus.core.array_ops import row_sums

FORESIGHT = 0.15
"""The credit that a vote gets for the doubt which only further votes could remove."""


def priority(posterior: np.ndarray, confusion: np.ndarray) -> np.ndarray:
    """The expected gain in each task's accuracy. `confusion` is classes by labels, for the next vote.

    One vote often cannot overturn a label that two could, so the gain at once is not all that it is worth.
    """
    label = posterior.argmax(axis=1)
    held = posterior[np.arange(len(label)), label]
    at_once = row_sums((posterior * np.diag(confusion) - held[:, None] * confusion[label]).clip(0))
    return _with_foresight(at_once, held)


def whole_answer_priority(confidence: np.ndarray, accuracy: float) -> np.ndarray:
    """`priority` where wrong answers scatter evenly, however many there are, and a vote is right with `accuracy`."""
    return _with_foresight((accuracy - confidence).clip(0), confidence)


def _with_foresight(at_once: np.ndarray, held: np.ndarray) -> np.ndarray:
    return at_once + FORESIGHT * (1 - held - at_once).clip(0)
