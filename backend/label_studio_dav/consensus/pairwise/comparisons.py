"""Comparisons of items, and the scores that a method gives the items."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum
from label_studio_dav.consensus.core.prefills import kept_weights
from label_studio_dav.consensus.core.votes import Votes

_GOLD_VOTES = 3.0
"""In the scores, a gold comparison counts as so many careful ones."""


@dataclass(frozen=True)
class PairedItems:
    """One entry for each two items that a vote compared. `sign` is 1 if the left won, -1 if the right, 0 for a tie."""

    votes: Votes
    vote: np.ndarray
    left: np.ndarray
    right: np.ndarray
    sign: np.ndarray
    n_items: int

    def by_item(self, values: np.ndarray, right_sign: int) -> np.ndarray:
        """The sum of one value a comparison, for each item; times `right_sign` where it stood on the right."""
        return group_sum(self.left, values, self.n_items) + right_sign * group_sum(self.right, values, self.n_items)

    @cached_property
    def discount(self) -> np.ndarray:
        """1 for each comparison, or less if its vote kept what was shown."""
        return kept_weights(self.votes.accepted, self.votes.task, self.votes.per_task)[self.vote]

    @property
    def weight(self) -> np.ndarray:
        """How much each comparison counts in the scores."""
        return np.where(self.votes.by_expert[self.vote], _GOLD_VOTES, self.discount)


@dataclass(frozen=True)
class ItemScores:
    """Each item's `score` in log-odds; the `pull` of each comparison on its gap; and any columns about annotators."""

    score: np.ndarray
    pull: np.ndarray
    annotators: dict[str, np.ndarray]
