"""Which labels each annotator could have chosen. A vote says nothing about a label that was not offered."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Offers:
    """The distinct sets of labels that editors offered.

    Attributes:
        of_vote: The set that each vote had.
        labels: Sets by labels: whether the set has the label.
    """

    of_vote: np.ndarray
    labels: np.ndarray

    def has(self, vote: np.ndarray, label: np.ndarray) -> np.ndarray:
        """Whether each of these votes was offered each of these labels."""
        return self.labels[self.of_vote[vote], label]

    def withheld(self) -> sparse.csr_array:
        """Votes by labels, with a 1 where the label was not offered."""
        return sparse.csr_array(~self.labels, dtype=float)[self.of_vote]
