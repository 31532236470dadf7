"""Annotators who err together on a question with two answers.

People draw the line in different places, so the strict ones agree with one another on borderline tasks, and so do
the lenient. A model of independent votes takes such a bloc for the truth. Here each class has several subtypes with
confusions of their own, as in EBCC (Li, Rubinstein and Cohn, 2019), fitted by variational Bayes.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import digamma

from label_studio_dav.consensus.classification.auto.annotators import saved_rows
from label_studio_dav.consensus.classification.auto.hyperparameters import HYPER
from label_studio_dav.consensus.core.array_ops import log, normalise, row_maxima, row_sums, softmax
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.sampling import draw
from label_studio_dav.consensus.core.votes import Votes


@dataclass(frozen=True)
class Subtypes:
    """The fitted model. Its states are the subtypes of the first class, then those of the second.

    Attributes:
        counts: Annotators by labels by states: the expected counts of their answers.
        mix: The expected log-share of each state within its class.
        shares: The log-share of each class.
    """

    counts: np.ndarray
    mix: np.ndarray
    shares: np.ndarray

    @classmethod
    def from_json(cls, saved: dict[str, Any], known: np.ndarray) -> Subtypes:
        """The annotators at the `known` places of an earlier fit; a newcomer for `NONE`."""
        counts = saved_rows(saved["counts"], known, np.zeros((2, 2 * HYPER.n_subtypes)))
        return cls(counts, np.array(saved["mix"]), np.array(saved["shares"]))

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {name: getattr(self, name).round(6).tolist() for name in ("counts", "mix", "shares")}

    def evidence(self, votes: Votes) -> np.ndarray:
        """Tasks by classes: the log-likelihood of the votes."""
        scores = self._scores(votes).reshape(-1, HYPER.n_subtypes)
        top = row_maxima(scores)
        return (top + np.log(row_sums(np.exp(scores - top[:, None])))).reshape(-1, 2)

    def without(self, known: Votes) -> Subtypes:
        """The model as if it had not been fitted to these tasks, which all have gold."""
        impossible = np.repeat(np.arange(2) != known.gold[:, None], HYPER.n_subtypes, axis=1)
        posterior = softmax(np.where(impossible, -np.inf, self._scores(known)))
        return replace(self, counts=(self.counts - _counts(known, posterior)).clip(0))

    @cached_property
    def _answers(self) -> np.ndarray:
        prior_counts = np.repeat([[4.0, 1.0], [1.0, 4.0]], HYPER.n_subtypes, axis=1)
        return _expected_log(self.counts + prior_counts, 1)

    def _scores(self, votes: Votes) -> np.ndarray:
        return votes.pairs.matrix @ self._answers[votes.pairs.annotator, votes.pairs.label] + self.mix


def fit_subtypes(votes: Votes, content: np.ndarray, keys: np.ndarray) -> Subtypes:
    """Fit to tasks that all have votes. `content` is what else is known of each, as log-likelihoods by class."""
    start = votes.with_gold(normalise(votes.counts()))
    by_lot = -np.log(np.column_stack([draw(keys, state) for state in range(2 * HYPER.n_subtypes)]))
    posterior = normalise(by_lot.reshape(-1, HYPER.n_subtypes)).reshape(by_lot.shape) * np.repeat(
        start, HYPER.n_subtypes, axis=1
    )
    known = np.repeat(np.where(votes.is_gold[:, None], log(start) * 100, content), HYPER.n_subtypes, axis=1)

    def m_step(_: Any, posterior: np.ndarray) -> Subtypes:
        sizes = (np.ones(len(posterior)) @ posterior).reshape(2, HYPER.n_subtypes)
        return Subtypes(
            counts=_counts(votes, posterior),
            mix=_expected_log(sizes + 0.1 / HYPER.n_subtypes, 1).ravel(),
            shares=_expected_log(sizes.sum(axis=1) + start.sum(axis=0) + 1, 0),
        )

    def e_step(model: Subtypes) -> np.ndarray:
        return softmax(model._scores(votes) + known + np.repeat(model.shares, HYPER.n_subtypes))

    return run_em(e_step, m_step, m_step(None, posterior), max_iter=HYPER.subtype_steps, stop_early=False).parameters


def _counts(votes: Votes, posterior: np.ndarray) -> np.ndarray:
    counts = np.zeros((votes.n_annotators, 2, posterior.shape[1]))
    counts[votes.pairs.annotator, votes.pairs.label] = votes.pairs.matrix.T @ posterior
    return counts


def _expected_log(counts: np.ndarray, axis: int) -> np.ndarray:
    return digamma(counts) - digamma(counts.sum(axis=axis, keepdims=True))
