"""Heads that learn from raw votes, through a layer that models each annotator and is dropped afterwards.

The papers train by stochastic gradient descent. Here the layers are confusion matrices whose rows sum to 1, fitted
by EM under a prior that annotators are mostly right, so that memory follows the votes and nothing needs tuning.
"""

from typing import Any

import numpy as np
import scipy
from scipy.special import expit

from label_studio_dav.consensus.core.array_ops import group_sum, normalise, row_sums
from label_studio_dav.consensus.core.em import run_em
from label_studio_dav.consensus.core.votes import Votes
from label_studio_dav.consensus.voters.papers.head import LBFGS, Head
from label_studio_dav.consensus.voters.training_set import TrainingSet

_ROUNDS = 6
_STEPS = 8
_USUAL_ACCURACY = 0.8
_PRIOR_VOTES = 10
_GATE_WIDTH = 4


def crowd_layer(head: Head, training: TrainingSet) -> np.ndarray:
    """CrowdLayer (Rodrigues and Pereira, 2018): P(vote) = the annotator's confusion matrix · the head's output."""
    votes = training.votes

    def m_step(_: Any, causes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _teach(head, votes, causes), _own_confusions(votes, causes)

    def e_step(parameters: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        found, confusions = parameters
        return normalise(found[votes.task] * confusions)

    start = m_step(None, training.targets[votes.task])
    return _teach(head, votes, run_em(e_step, m_step, start, max_iter=_ROUNDS, stop_early=False).posterior)


def conal(head: Head, training: TrainingSet) -> np.ndarray:
    """CoNAL (Chu, Ma and Wang, 2021): a gate mixes each annotator's confusions with ones that all annotators share.

    The gate is the sigmoid of the product of a learned embedding of the task and one of the annotator.
    """
    votes = training.votes
    gate = _Gate(head, votes)

    def layers(causes: np.ndarray, share: np.ndarray | float) -> np.ndarray:
        """Votes by classes, twice over: the joint chance through the shared confusions, and through one's own."""
        common, own = np.hsplit(causes, 2)
        found = _teach(head, votes, common + own)[votes.task]
        through_common = found * share * _common_confusions(votes, common)
        return np.hstack([through_common, found * (1 - share) * _own_confusions(votes, own)])

    def m_step(_: np.ndarray, causes: np.ndarray) -> np.ndarray:
        return layers(causes, gate.fit(row_sums(causes[:, : votes.n_classes]))[:, None])

    start = layers(np.tile(training.targets[votes.task] / 2, 2), 0.5)
    common, own = np.hsplit(run_em(normalise, m_step, start, max_iter=_ROUNDS, stop_early=False).posterior, 2)
    return _teach(head, votes, common + own)


class _Gate:
    """How likely each vote is to come through the shared confusions."""

    def __init__(self, head: Head, votes: Votes) -> None:
        self._inputs = head.inputs
        self._votes = votes
        self._width = head.inputs.width
        self._by_task = votes.indicator(votes.annotator, votes.n_annotators)
        self._embeddings = np.zeros((self._width + votes.n_annotators, _GATE_WIDTH))
        self._embeddings[self._width :] = np.random.default_rng(0).normal(size=(votes.n_annotators, _GATE_WIDTH)) / 2

    def fit(self, shares: np.ndarray) -> np.ndarray:
        def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
            embeddings = flat.reshape(-1, _GATE_WIDTH)
            tasks, annotators, odds = self._apply(embeddings)
            residual = self._by_task
            residual.data = expit(odds) - shares
            gradient = np.vstack([self._inputs.backward(residual @ annotators), residual.T @ tasks])
            value = (np.logaddexp(0, odds) - shares * odds).sum() + (embeddings**2).sum() / 2
            return value, (gradient + embeddings).ravel()

        options = LBFGS | {"maxiter": _STEPS // 2}
        best = scipy.optimize.minimize(loss, self._embeddings.ravel(), jac=True, method="L-BFGS-B", options=options)
        self._embeddings = best.x.reshape(-1, _GATE_WIDTH)
        return expit(self._apply(self._embeddings)[2])

    def _apply(self, embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tasks = self._inputs.forward(embeddings[: self._width])
        annotators = embeddings[self._width :]
        return tasks, annotators, row_sums(tasks[self._votes.task] * annotators[self._votes.annotator])


def _teach(head: Head, votes: Votes, causes: np.ndarray) -> np.ndarray:
    """Fit the head to the class behind each vote, votes by classes, and to gold."""
    counts = votes.with_gold(normalise(group_sum(votes.task, causes, votes.n_tasks)))
    return head.fit(counts * np.maximum(votes.per_task, votes.gold >= 0)[:, None], _STEPS)


def _own_confusions(votes: Votes, causes: np.ndarray) -> np.ndarray:
    """P(each vote | its annotator, class), votes by classes."""
    pairs = votes.pairs
    counts = group_sum(pairs.of_vote, causes, len(pairs.label))
    totals = group_sum(pairs.annotator, counts, votes.n_annotators)[pairs.annotator]
    return _shrunk(counts, totals, pairs.label)[pairs.of_vote]


def _common_confusions(votes: Votes, causes: np.ndarray) -> np.ndarray:
    """P(each vote | class), votes by classes."""
    counts = group_sum(votes.label, causes, votes.n_classes)
    return _shrunk(counts, counts.sum(axis=0), np.arange(votes.n_classes))[votes.label]


def _shrunk(counts: np.ndarray, totals: np.ndarray, labels: np.ndarray) -> np.ndarray:
    classes = counts.shape[1]
    usual = np.where(labels[:, None] == np.arange(classes), _USUAL_ACCURACY, (1 - _USUAL_ACCURACY) / (classes - 1))
    return (counts + _PRIOR_VOTES * usual) / (totals + _PRIOR_VOTES)
