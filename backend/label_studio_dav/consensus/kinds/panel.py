"""Who answered what, and the grouped sums that every kind needs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import pdtr

GOLD_WEIGHT = 1e4
"""Enough for a gold answer to outweigh any crowd."""
SHARED_MISTAKES = 0.35
"""n votes are as telling as n ** (1 - this) independent ones."""
BLIND_SPOT = 0.2
"""The share of a crowd's mistakes that no number of votes would bring to light."""
ECHO = 0.25
"""What an unchanged prefill is worth, in votes."""
SLACK = 0.1
"""An answer of many parts is close enough if no more than this share of them is wrong."""


@dataclass(frozen=True)
class Panel:
    """One entry a vote, sorted by task and then annotator. Gold answers are the votes of the last annotator."""

    task: np.ndarray
    annotator: np.ndarray
    n_tasks: int
    n_annotators: int

    def __len__(self) -> int:
        return len(self.task)

    @cached_property
    def gold(self) -> np.ndarray:
        """Which votes are gold answers."""
        return self.annotator == self.n_annotators - 1

    @cached_property
    def size(self) -> np.ndarray:
        """Votes a task, gold included."""
        return np.bincount(self.task, minlength=self.n_tasks)

    @cached_property
    def shared(self) -> np.ndarray:
        """Which votes have company on their task, and so say something about their annotator."""
        return self.size[self.task] > 1

    def by_task(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a vote, for each task."""
        return total(self.task, values, self.n_tasks)

    def by_annotator(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a vote, for each annotator."""
        return total(self.annotator, values, self.n_annotators)

    def votes_of(self, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every vote on each of `tasks`: the position in `tasks`, and the vote."""
        return ranges((np.cumsum(self.size) - self.size)[tasks], self.size[tasks])

    def rate(self, successes: np.ndarray, trials: np.ndarray, usual: float, strength: float) -> np.ndarray:
        """Each annotator's rate, shrunk toward the crowd's, which is shrunk toward `usual`; both by `strength` trials.

        Votes without company do not count, and neither does gold, whose place holds the crowd's rate.
        """
        counted = self.shared & ~self.gold
        hits, tries = self.by_annotator(successes * counted), self.by_annotator(trials * counted)
        pooled = (hits.sum() + strength * usual) / (tries.sum() + strength)
        return (hits + strength * pooled) / (tries + strength)


def total(group: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The sum of `values` in each of `size` groups."""
    return np.bincount(group, values, size).astype(float, copy=False)


def ranges(start: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of these starts and lengths, end to end: each number's range, and the number."""
    owner = np.arange(len(start)).repeat(length)
    return owner, np.arange(len(owner)) + (start - np.cumsum(length) + length)[owner]


def best_in(group: np.ndarray, *scores: np.ndarray) -> np.ndarray:
    """The position of the highest score in each group that occurs, in the order of the groups.

    Later `scores` break ties, and then the last position wins. Rounding errors are not differences.
    """
    order = np.lexsort((*(np.round(score, 9) for score in reversed(scores)), group))
    return order[np.diff(group[order], append=-1) != 0]


def tally(group: np.ndarray, option: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weighted vote in each group that occurs: the position of one vote for the winner, and the winner's weight."""
    _, first, same = np.unique(group * (option.max(initial=0) + 1) + option, return_index=True, return_inverse=True)
    support = total(same, weight, len(first))
    best = best_in(group[first], support)
    return first[best], support[best]


def weighted_median(group: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The median of each group that occurs; midway between two values where the weight splits evenly."""
    order = np.lexsort((values, group))
    _, member = np.unique(group[order], return_inverse=True)
    running = np.cumsum(weight[order] / np.bincount(member, weight[order])[member])
    middle = np.arange(member.max(initial=-1) + 1) + 0.5
    low, high = np.searchsorted(running, middle - 1e-7), np.searchsorted(running, middle + 1e-7)
    return (values[order[low]] + values[order[high]]) / 2


def close_enough(task: np.ndarray, right: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """For each task, the probability that at most `SLACK` of its `parts` are wrong, given each decision's chance."""
    mistakes = total(task, -np.log(np.maximum(right, 1e-9)), len(parts))
    return pdtr(np.floor(SLACK * parts + 1e-9), mistakes)
