"""Votes as integer-coded arrays, and the sparse matrices that every method works with."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.core.array_ops import group_sum, ranges, row_blocks

NONE = -1
"""The code for no label."""
GOLD_WEIGHT = 1e4
"""Enough for the expert's vote to outweigh any crowd."""


@dataclass(frozen=True)
class Votes:
    """The votes of any answer kind: at most one for each task and annotator, sorted by both.

    Gold can be had in two views. A model of classes clamps its posterior to `gold`. A model that needs the gold answer
    itself, to align a text or match a box, finds it among the votes, as those of the `expert`.

    Attributes:
        task: A code for each vote, as are `annotator` and `label`.
        label: The class. For other answers, a code that two votes share only if their answers are the same.
        shown: The code of the prefill that each vote began from, or `NONE`.
        gold: The code of each task's known answer, or `NONE`.
        expert: The last annotator, if gold is among the votes; or `NONE`.
    """

    task: np.ndarray
    annotator: np.ndarray
    label: np.ndarray
    shown: np.ndarray
    gold: np.ndarray
    n_annotators: int
    n_classes: int
    expert: int = NONE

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
    def is_gold(self) -> np.ndarray:
        """Whether each task has gold."""
        return self.gold != NONE

    @cached_property
    def by_expert(self) -> np.ndarray:
        """Whether each vote is a gold answer."""
        return self.annotator == self.expert

    @cached_property
    def shared(self) -> np.ndarray:
        """Whether each vote has company on its task, and so says something about its annotator."""
        return self.per_task[self.task] > 1

    @cached_property
    def accepted(self) -> np.ndarray:
        """Whether each vote is an unchanged prefill."""
        return self.label == self.shown

    @cached_property
    def unchanged(self) -> Votes:
        """The votes that kept their prefill."""
        return self.where(self.accepted)

    @cached_property
    def prefilled(self) -> Votes:
        """The votes that began from a prefill."""
        return self.where(self.shown != NONE)

    @property
    def own(self) -> Votes:
        """The votes that are not unchanged prefills."""
        return self._changed_or_blind if len(self.unchanged) else self

    @property
    def blind(self) -> Votes:
        """The votes that saw no prefill."""
        return self._blind if len(self.prefilled) else self

    @cached_property
    def _changed_or_blind(self) -> Votes:
        return self.where(~self.accepted)

    @cached_property
    def _blind(self) -> Votes:
        return self.where(self.shown == NONE)

    @cached_property
    def pairs(self) -> AnnotatorLabels:
        """The (annotator, label) pairs that occur."""
        key = self.annotator * self.n_classes + self.label
        if len(key) * 10 < self.n_annotators * self.n_classes:
            keys, of_vote = np.unique(key, return_inverse=True)
        else:  # the same, without a sort
            occurs = np.bincount(key, minlength=self.n_annotators * self.n_classes) > 0
            keys = np.flatnonzero(occurs)
            of_vote = (np.cumsum(occurs) - 1)[key]
        annotator, label = np.divmod(keys, self.n_classes)
        return AnnotatorLabels(annotator, label, of_vote, self.indicator(of_vote, len(label)))

    @cached_property
    def blocks(self) -> list[tuple[slice, Votes]]:
        """The votes on each run of tasks, numbered afresh, so few that a row of classes for each fits in the cache."""
        width = self.n_classes * -(-len(self) // max(self.n_tasks, 1))
        found = []
        for rows in row_blocks((self.n_tasks, width)):
            part = self._take(slice(*np.searchsorted(self.task, [rows.start, rows.stop])))
            found.append((rows, replace(part, task=part.task - rows.start, gold=self.gold[rows])))
        return found

    def without_expert(self) -> Votes:
        """The people's votes alone. `gold` stays."""
        if self.expert == NONE:
            return self
        return replace(self.where(~self.by_expert), n_annotators=self.expert, expert=NONE)

    def by_task(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a vote, for each task."""
        return group_sum(self.task, values, self.n_tasks)

    def by_annotator(self, values: np.ndarray) -> np.ndarray:
        """The sum of one value a vote, for each annotator."""
        return group_sum(self.annotator, values, self.n_annotators)

    def agreeing_pairs(self) -> tuple[int, int]:
        """Of the ordered pairs of votes on one task: how many give the same answer, and how many there are."""
        same = np.unique(self.task * self.n_classes + self.label, return_counts=True)[1]
        return int(same @ (same - 1)), int(self.per_task @ (self.per_task - 1))

    def votes_of(self, tasks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Every vote on each of `tasks`: the position in `tasks`, and the vote."""
        first = np.cumsum(self.per_task) - self.per_task
        return ranges(first[tasks], self.per_task[tasks])

    def rate(self, successes: np.ndarray, trials: np.ndarray, usual: float, strength: float) -> np.ndarray:
        """Each annotator's rate, shrunk toward the crowd's, which is shrunk toward `usual`; both by `strength` trials.

        Lone votes and unchanged prefills do not count, nor do the expert's, whose place so holds the crowd's rate.
        """
        counted = self.shared & ~self.by_expert & ~self.accepted
        hits = self.by_annotator(successes * counted)
        tries = self.by_annotator(trials * counted)
        pooled = (hits.sum() + strength * usual) / (tries.sum() + strength)
        return (hits + strength * pooled) / (tries + strength)

    def indicator(self, columns: np.ndarray, width: int) -> sparse.csr_array:
        """A matrix of tasks by `width`, with a 1 in the given column for each vote."""
        starts = np.concatenate([[0], np.cumsum(self.per_task)])
        return sparse.csr_array((np.ones(len(self)), columns, starts), shape=(self.n_tasks, width))

    def counts(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Tasks by classes: the votes for each class, optionally with a weight a vote."""
        cells = np.bincount(self.task * self.n_classes + self.label, weights, self.n_tasks * self.n_classes)
        return cells.reshape(self.n_tasks, self.n_classes).astype(float, copy=False)

    def where(self, keep: np.ndarray) -> Votes:
        """The votes for which `keep` holds, over the same tasks and annotators."""
        return self if keep.all() else self._take(np.flatnonzero(keep))

    def of_tasks(self, rows: np.ndarray) -> Votes:
        """The votes on these tasks, which must be in order and are numbered afresh."""
        task, cast = self.votes_of(rows)
        return replace(self._take(cast), task=task, gold=self.gold[rows])

    def _take(self, cast: np.ndarray | slice) -> Votes:
        return replace(
            self, task=self.task[cast], annotator=self.annotator[cast], label=self.label[cast], shown=self.shown[cast]
        )

    def with_gold(self, probabilities: np.ndarray) -> np.ndarray:
        """Tasks by classes, with certainty in the rows of gold tasks."""
        rows = np.flatnonzero(self.is_gold)
        if not len(rows):
            return probabilities
        anchored = probabilities.copy()
        anchored[rows] = 0
        anchored[rows, self.gold[rows]] = 1
        return anchored


@dataclass(frozen=True)
class AnnotatorLabels:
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

    @cached_property
    def single(self) -> sparse.csr_array:
        """`matrix` in single precision, which halves the time of a step."""
        matrix = self.matrix
        return sparse.csr_array((matrix.data.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)
