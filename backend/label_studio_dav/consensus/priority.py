"""The worth of one more vote on a task."""

import numpy as np

from label_studio_dav.consensus.rows import row_sums

FORESIGHT = 0.15
"""The credit that a vote gets for the doubt which only further votes could remove."""


def priority(posterior: np.ndarray, confusion: np.ndarray) -> np.ndarray:
    """The expected gain in each task's accuracy. `confusion` is classes by labels, for the next vote.

    One vote often cannot overturn a label that two could, so the gain at once is not all that it is worth.
    """
    label = posterior.argmax(axis=1)
    held = posterior[np.arange(len(label)), label]
    at_once = row_sums((posterior * np.diag(confusion) - held[:, None] * confusion[label]).clip(0))
    return at_once + FORESIGHT * (1 - held - at_once).clip(0)
