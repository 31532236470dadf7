"""Votes as integer-coded arrays, and the sparse matrices that every method works with."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

NONE = -1
"""The code for no label."""


@dataclass(frozen=True)
class Votes:
    """At most one vote for each task and annotator, sorted by task.

    Attributes:
        task: A code for each vote, as are `annotator` and `label`.
        shown: The prefill that each vote began from, or `NONE`.
        gold: The known class of each task, or `NONE`.
    """

    task: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    shown: np.ndarray
    gold: np.ndarray
    n_annotators: int
    n_classes: int

    def __len__(self) -> int:
        return len(self.task)

    @property
    def n_tasks(self) -> int:
        return len(self.gold)

    @cached_property
    def per_task(self) -> np.ndarray:
        """How many votes each task has."""
        return np.bincount(self.task, minlength=self.n_tasks)

    @cached_property
    def per_annotator(self) -> np.ndarray:
        """How many votes each annotator cast."""
        return np.bincount(self.annotator, minlength=self.n_annotators)

    @cached_property
    def accepted(self) -> np.ndarray:
        """Whether each vote is an unchanged prefill."""
        return self.label == self.shown

    @cached_property
    def unchanged(self) -> "Votes":
        """The votes that kept their prefill."""
        return self.where(self.accepted)

    @cached_property
    def prefilled(self) -> "Votes":
        """The votes that began from a prefill."""
        return self.where(self.shown != NONE)

    @property
    def own(self) -> "Votes":
        """The votes that are not unchanged prefills."""
        return self._changed_or_blind if len(self.unchanged) else self

    @property
    def blind(self) -> "Votes":
        """The votes that saw no prefill."""
        return self._blind if len(self.prefilled) else self

    @cached_property
    def _changed_or_blind(self) -> "Votes":
        return self.where(~self.accepted)

    @cached_property
    def _blind(self) -> "Votes":
        return self.where(self.shown == NONE)

    @cached_property
    def pairs(self) -> "Pairs":
        """The (annotator, label) pairs that occur."""
        key = self.annotator * self.n_classes + self.label
        occurs = np.bincount(key, minlength=self.n_annotators * self.n_classes) > 0
        annotator, label = np.divmod(np.flatnonzero(occurs), self.n_classes)
        of_vote = (np.cumsum(occurs) - 1)[key]
        return Pairs(annotator, label, of_vote, self.by_task(of_vote, len(label)))

    def by_task(self, columns: np.ndarray, width: int) -> sparse.csr_array:
        """A matrix of tasks by `width`, with a 1 in the given column for each vote."""
        starts = np.concatenate([[0], np.cumsum(self.per_task)])
        return sparse.csr_array((np.ones(len(self)), columns, starts), shape=(self.n_tasks, width))

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Tasks by classes: the votes for each class, optionally with a weight a vote."""
        cells = np.bincount(self.task * self.n_classes + self.label, weights, self.n_tasks * self.n_classes)
        return cells.reshape(self.n_tasks, self.n_classes).astype(float, copy=False)

    def where(self, keep: np.ndarray) -> "Votes":
        """The votes for which `keep` holds, over the same tasks and annotators."""
        if keep.all():
            return self
        return replace(
            self, task=self.task[keep], annotator=self.annotator[keep], label=self.label[keep], shown=self.shown[keep]
        )

    def of_tasks(self, rows: np.ndarray) -> "Votes":
        """The votes on these tasks, which must be in order and are numbered afresh."""
        place = np.full(self.n_tasks, NONE)
        place[rows] = np.arange(len(rows))
        kept = self.where(place[self.task] != NONE)
        return replace(kept, task=place[kept.task], gold=self.gold[rows])

    def with_gold(self, probabilities: np.ndarray) -> np.ndarray:
        """Tasks by classes, with certainty in the rows of gold tasks."""
        rows = np.flatnonzero(self.gold != NONE)
        if not len(rows):
            return probabilities
        anchored = probabilities.copy()
        anchored[rows] = 0
        anchored[rows, self.gold[rows]] = 1
        return anchored


@dataclass(frozen=True)
class Pairs:
    """Each answer that some annotator gave, so that memory follows the votes and not annotators times classes².

    Attributes:
        annotator: A code for each pair, as is `label`.
        of_vote: The pair of each vote.
        matrix: Tasks by pairs. Both steps of EM are one product with it.
    """

    annotator: np.ndarray
    label: np.ndarray
    of_vote: np.ndarray
    matrix: sparse.csr_array
