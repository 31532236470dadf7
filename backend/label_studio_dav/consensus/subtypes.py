"""Annotators who err together on a question with two answers.

People draw the line in different places, so the strict ones agree with one another on borderline tasks, and so do
the lenient. A model of independent votes takes such a bloc for the truth. Here each class has several subtypes with
confusions of their own, as in EBCC (Li, Rubinstein and Cohn, 2019), fitted by variational Bayes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma

from label_studio_dav.consensus.crowd import saved_rows
from label_studio_dav.consensus.rows import draw, log, normalise, row_maxima, row_sums, softmax
from label_studio_dav.consensus.votes import NONE, Votes

SUBTYPES = 6
STEPS = 30
_PRIOR = np.repeat([[4.0, 1.0], [1.0, 4.0]], SUBTYPES, axis=1)


@dataclass(frozen=True)
class Subtypes:
    """The fitted model. Its states are the subtypes of the first class, then those of the second.

    Attributes:
        answers: Annotators by labels by states: expected log-probabilities.
        mix: The expected log-share of each state within its class.
        shares: The log-share of each class.
    """

    answers: np.ndarray
    mix: np.ndarray
    shares: np.ndarray

    @classmethod
    def from_json(cls, saved: dict[str, Any], known: np.ndarray) -> "Subtypes":
        """The annotators at the `known` places of an earlier fit; a newcomer for `NONE`."""
        answers = saved_rows(saved["answers"], known, _expected_log(_PRIOR, 0))
        return cls(answers, np.array(saved["mix"]), np.array(saved["shares"]))

    def to_json(self) -> dict[str, Any]:
        """Plain values."""
        return {name: values.round(6).tolist() for name, values in vars(self).items()}

    def evidence(self, votes: Votes) -> np.ndarray:
        """Tasks by classes: the log-likelihood of the votes."""
        scores = self._scores(votes).reshape(-1, SUBTYPES)
        top = row_maxima(scores)
        return (top + np.log(row_sums(np.exp(scores - top[:, None])))).reshape(-1, 2)

    def _scores(self, votes: Votes) -> np.ndarray:
        return votes.pairs.matrix @ self.answers[votes.pairs.annotator, votes.pairs.label] + self.mix


def fit_subtypes(votes: Votes, content: np.ndarray, keys: np.ndarray) -> Subtypes:
    """Fit to tasks that all have votes. `content` is what else is known of each, as log-likelihoods by class."""
    start, pairs = votes.with_gold(normalise(votes.counts())), votes.pairs
    by_lot = -np.log(np.column_stack([draw(keys, state) for state in range(2 * SUBTYPES)]))
    posterior = normalise(by_lot.reshape(-1, SUBTYPES)).reshape(by_lot.shape) * np.repeat(start, SUBTYPES, axis=1)
    known = np.repeat(np.where((votes.gold != NONE)[:, None], log(start) * 100, content), SUBTYPES, axis=1)
    for _ in range(STEPS):
        counts = np.tile(_PRIOR, (votes.n_annotators, 1, 1))
        counts[pairs.annotator, pairs.label] += pairs.matrix.T @ posterior
        sizes = (np.ones(len(posterior)) @ posterior).reshape(2, SUBTYPES)
        model = Subtypes(
            answers=_expected_log(counts, 1),
            mix=_expected_log(sizes + 0.1 / SUBTYPES, 1).ravel(),
            shares=_expected_log(sizes.sum(axis=1) + start.sum(axis=0) + 1, 0),
        )
        posterior = softmax(model._scores(votes) + known + np.repeat(model.shares, SUBTYPES))
    return model


def _expected_log(counts: np.ndarray, axis: int) -> np.ndarray:
    return digamma(counts) - digamma(counts.sum(axis=axis, keepdims=True))
