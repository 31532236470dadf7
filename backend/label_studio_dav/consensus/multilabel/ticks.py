"""A yes or no for each label, from annotators who each find it at one rate and invent it at another.

This is Dawid and Skene's model for two classes, label by label, with each rate shrunk toward the crowd's.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from label_studio_dav.consensus.core.array_ops import group_sum, row_blocks, row_sums
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.learned import LearnedState
from label_studio_dav.consensus.core.prefills import vote_weights
from label_studio_dav.consensus.core.votes import GOLD_WEIGHT, Votes

_ROUNDS = 10
_PRIOR_VOTES = 10
_PRIOR_TASKS = 10


class Ticks:
    """What each vote said of each label: yes, no, or nothing because it was not offered.

    Attributes:
        ticked: Votes by labels, with a 1 for yes; as `withheld` has one for nothing.
    """

    def __init__(self, votes: Votes, ticked: sparse.csr_array, withheld: sparse.csr_array | None) -> None:
        self.votes = votes
        self.ticked = ticked
        self.withheld = sparse.csr_array(ticked.shape) if withheld is None else withheld - withheld.multiply(ticked)
        self.n_labels = ticked.shape[1]

    def own(self) -> Ticks:
        """Without the unchanged prefills."""
        own = ~self.votes.accepted
        return Ticks(self.votes.own, self.ticked[own], self.withheld[own])

    def of_tasks(self, rows: slice) -> Ticks:
        """On these tasks, which are numbered afresh."""
        cast = slice(*np.searchsorted(self.votes.task, [rows.start, rows.stop]))
        return Ticks(self.votes.of_tasks(np.arange(rows.start, rows.stop)), self.ticked[cast], self.withheld[cast])

    @cached_property
    def asked(self) -> np.ndarray:
        """Tasks by labels, or by 1 if all are alike: the votes that say yes or no. Gold alone counts on its tasks."""
        counted = self.votes.by_task(self._counted)[:, None]
        return counted - self._by_task(self.withheld) if self.withheld.nnz else counted

    def totals(self) -> np.ndarray:
        """Tasks by labels: how many of those say yes."""
        return self._by_task(self.ticked)

    def shares(self) -> np.ndarray:
        """Tasks by labels: the share of them that say yes; 0 where nobody was asked."""
        totals = self.totals()
        return np.divide(totals, np.maximum(self.asked, 1), out=totals)

    @cached_property
    def _counted(self) -> np.ndarray:
        return (self.votes.by_expert | ~self.votes.is_gold[self.votes.task]) * 1.0

    def _by_task(self, matrix: sparse.csr_array) -> np.ndarray:
        summing = self.votes.indicator(np.arange(len(self.votes)), len(self.votes))
        summing.data = self._counted
        return (summing @ matrix).toarray()


class _Entries:
    """Some (vote, label) entries, by their places in the flat matrices of tasks by labels and annotators by labels."""

    def __init__(self, votes: Votes, matrix: sparse.csr_array, teaches: np.ndarray, weight: np.ndarray) -> None:
        vote, label = matrix.nonzero()
        self._votes = votes
        self._n_labels = matrix.shape[1]
        self._by_task = votes.task[vote] * self._n_labels + label
        self._by_annotator = votes.annotator[vote] * self._n_labels + label
        self._teaches = teaches[vote] * 1.0
        self._weight = weight[vote]

    def counts(self, by_task: np.ndarray | None = None) -> np.ndarray:
        """Annotators by labels: the entries that teach, each counted as its task's value in `by_task`, if given."""
        values = self._teaches if by_task is None else by_task.take(self._by_task) * self._teaches
        shape = self._votes.n_annotators, self._n_labels
        return group_sum(self._by_annotator, values, shape[0] * shape[1]).reshape(shape)

    def add_evidence(self, evidence: np.ndarray, by_annotator: np.ndarray) -> None:
        """Add each entry's annotator's value, weighted, to its place in tasks by labels."""
        np.add.at(evidence.reshape(-1), self._by_task, by_annotator.take(self._by_annotator) * self._weight)


@dataclass(frozen=True)
class TickEvidence:
    """The votes' `evidence` for each task and label, and its `base` rate, as log-odds; and each annotator's rates."""

    evidence: np.ndarray
    base: np.ndarray
    recall: np.ndarray
    precision: np.ndarray


def weigh_ticks(ticks: Ticks, state: LearnedState) -> TickEvidence:
    """Learn the rates, and apply them. Unchanged prefills count for less, and teach nothing."""
    votes = ticks.votes
    weight = vote_weights(votes, state)
    teaches = votes.shared & ~votes.by_expert & ~votes.accepted
    shape = votes.n_tasks, votes.n_annotators
    present = sparse.csr_array((weight, (votes.task, votes.annotator)), shape=shape)
    taught = sparse.csr_array((teaches * 1.0, (votes.annotator, votes.task)), shape=shape[::-1])
    ticked = _Entries(votes, ticks.ticked, teaches, weight)
    withheld = _Entries(votes, ticks.withheld, teaches, weight)
    n_ticked = ticked.counts()
    n_seen = votes.by_annotator(teaches)[:, None] - withheld.counts()

    def evidence(rates: np.ndarray) -> np.ndarray:
        finds = rates[0].T
        invents = rates[1].T
        yes = np.log(finds / invents)
        no = np.log((1 - finds) / (1 - invents))
        yes[-1] = GOLD_WEIGHT
        no[-1] = -GOLD_WEIGHT
        found = present @ no
        ticked.add_evidence(found, yes - no)
        withheld.add_evidence(found, -no)
        return found

    def e_step(parameters: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        rates, base = parameters
        posterior = evidence(rates)
        against = -logit(base)
        for rows in row_blocks(posterior.shape):  # `expit`, in a third of its time
            posterior[rows] = 1 / (1 + np.exp(np.minimum(against - posterior[rows], 700)))
        return posterior

    def m_step(_: Any, posterior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        base = _base_rates(ticks, posterior)
        applies = taught @ posterior - withheld.counts(posterior)
        hits = ticked.counts(posterior)
        finds = _rates(hits, applies, 0.85)
        invents = _rates(n_ticked - hits, n_seen - applies, 0.1 * base / (1 - 0.9 * base))
        return np.array([finds.T, np.minimum(invents, 0.95 * finds).T]), base

    if not state.fitted:
        fitted = run_em(e_step, m_step, m_step(None, ticks.shares()), max_iter=_ROUNDS, stop_early=False)
        state.convergence = fitted.convergence

    def overall() -> np.ndarray:
        hits = row_sums(ticked.counts(fitted.posterior))
        applies = row_sums(taught @ fitted.posterior - withheld.counts(fitted.posterior))
        tries = np.array([applies, row_sums(n_ticked)])
        crowd = (hits.sum() + 0.85 * _PRIOR_VOTES) / (tries.sum(axis=1, keepdims=True) + _PRIOR_VOTES)
        return (hits + _PRIOR_VOTES * crowd) / (tries + _PRIOR_VOTES)

    rates = state.per_annotator("tick_rates", lambda: fitted.parameters[0])
    base = np.array(state.shared("base_rates", lambda: fitted.parameters[1].tolist()))
    recall, precision = state.per_annotator("recall_and_precision", overall)
    return TickEvidence(evidence(rates), logit(base), recall, precision)


def _base_rates(ticks: Ticks, posterior: np.ndarray) -> np.ndarray:
    """How often each label applies where somebody was asked. One that few were asked about starts as a typical one."""
    voted = (ticks.votes.per_task > 0) * 1.0
    if not ticks.withheld.nnz:
        return (voted @ posterior + 0.5) / (voted.sum() + 1)
    asked = ticks.asked > 0
    applies = (posterior * asked).sum(axis=0)
    tasks = asked.sum(axis=0)
    strength = np.minimum(voted.sum() - tasks, _PRIOR_TASKS)
    return (applies + 0.5 + strength * applies.sum() / max(tasks.sum(), 1)) / (tasks + 1 + strength)


def _rates(hits: np.ndarray, tries: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    """Annotators by labels: each rate, shrunk toward the label's, shifted by how the annotator does overall."""
    label = (hits.sum(axis=0) + _PRIOR_VOTES * usual) / (tries.sum(axis=0) + _PRIOR_VOTES)
    expected = tries @ label
    got = hits.sum(axis=1)
    tried = tries.sum(axis=1)
    shift = np.log((got + 2) / (expected + 2) * (tried - expected + 2) / (tried - got + 2))
    prior = expit(logit(label) + shift[:, None])
    return ((hits + 3 * _PRIOR_VOTES * prior) / (tries + 3 * _PRIOR_VOTES)).clip(1e-6, 1 - 1e-6)
