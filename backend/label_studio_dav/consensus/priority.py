"""The worth of one more vote on a task."""

import numpy as np

from label_studio_dav.consensus.rows import row_sums


def priority(posterior: np.ndarray, confusion: np.ndarray, n_votes: np.ndarray) -> np.ndarray:
    """The expected rise in Σ p², the chance that a label drawn from the posterior is right.

    `confusion` is classes by labels, for the next vote.
    """
    squares = posterior**2
    return (row_sums((squares @ confusion**2) / (posterior @ confusion)) - row_sums(squares)).clip(0)
