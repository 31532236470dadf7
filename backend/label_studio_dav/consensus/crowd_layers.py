"""Heads that learn from raw votes, through a layer that models each annotator and is dropped afterwards.

The papers train by stochastic gradient descent. Here the layers are confusion matrices whose rows sum to 1, fitted
by EM under a prior that annotators are mostly right, so that memory follows the votes and nothing needs tuning.
"""

from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit

from label_studio_dav.consensus.head import Head, descend
from label_studio_dav.consensus.rows import normalise, row_sums, sum_by
from label_studio_dav.consensus.votes import Votes

if TYPE_CHECKING:
    from label_studio_dav.consensus.voters import Lesson

_ROUNDS, _STEPS = 6, 8
_USUAL_ACCURACY, _PRIOR_VOTES = 0.8, 10
_GATE_WIDTH = 4


def crowd_layer(head: Head, lesson: "Lesson") -> np.ndarray:
    """CrowdLayer (Rodrigues and Pereira, 2018): P(vote) = the annotator's confusion matrix · the head's output."""
    votes = lesson.votes
    causes = lesson.targets[votes.task]
    for _ in range(_ROUNDS):
        found = _teach(head, votes, causes)
        causes = normalise(found[votes.task] * _own_confusions(votes, causes))
    return _teach(head, votes, causes)


def conal(head: Head, lesson: "Lesson") -> np.ndarray:
    """CoNAL (Chu, Ma and Wang, 2021): a gate mixes each annotator's confusions with ones that all annotators share.

    The gate is the sigmoid of the product of a learned embedding of the task and one of the annotator.
    """
    votes = lesson.votes
    gate, share = _Gate(head, votes), np.full((len(votes), 1), 0.5)
    common = own = lesson.targets[votes.task] / 2
    for _ in range(_ROUNDS):
        found = _teach(head, votes, common + own)[votes.task]
        common = found * share * _common_confusions(votes, common)
        own = found * (1 - share) * _own_confusions(votes, own)
        total = row_sums(common + own)[:, None]
        common, own = common / total, own / total
        share = gate.fit(row_sums(common))[:, None]
    return _teach(head, votes, common + own)


class _Gate:
    """How likely each vote is to come through the shared confusions."""

    def __init__(self, head: Head, votes: Votes) -> None:
        self._inputs, self._votes, self._width = head.inputs, votes, head.inputs.width
        self._by_task = votes.by_task(votes.annotator, votes.n_annotators)
        self._embeddings = np.zeros((self._width + votes.n_annotators, _GATE_WIDTH))
        self._embeddings[self._width :] = np.random.default_rng(0).normal(size=(votes.n_annotators, _GATE_WIDTH)) / 2

    def fit(self, shares: np.ndarray) -> np.ndarray:
        def loss(embeddings: np.ndarray) -> tuple[float, np.ndarray]:
            tasks, annotators, odds = self._apply(embeddings)
            residual = self._by_task
            residual.data = expit(odds) - shares
            gradient = np.vstack([self._inputs.backward(residual @ annotators), residual.T @ tasks])
            return (np.logaddexp(0, odds) - shares * odds).sum() + (embeddings**2).sum() / 2, gradient + embeddings

        self._embeddings = descend(loss, self._embeddings, _STEPS // 2)
        return expit(self._apply(self._embeddings)[2])

    def _apply(self, embeddings: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tasks, annotators = self._inputs.forward(embeddings[: self._width]), embeddings[self._width :]
        return tasks, annotators, row_sums(tasks[self._votes.task] * annotators[self._votes.annotator])


def _teach(head: Head, votes: Votes, causes: np.ndarray) -> np.ndarray:
    """Fit the head to the class behind each vote, votes by classes, and to gold."""
    counts = votes.with_gold(normalise(sum_by(votes.task, causes, votes.n_tasks)))
    return head.fit(counts * np.maximum(votes.per_task, votes.gold >= 0)[:, None], _STEPS)


def _own_confusions(votes: Votes, causes: np.ndarray) -> np.ndarray:
    """P(each vote | its annotator, class), votes by classes."""
    pairs = votes.pairs
    counts = sum_by(pairs.of_vote, causes, len(pairs.label))
    totals = sum_by(pairs.annotator, counts, votes.n_annotators)[pairs.annotator]
    return _shrunk(counts, totals, pairs.label)[pairs.of_vote]


def _common_confusions(votes: Votes, causes: np.ndarray) -> np.ndarray:
    """P(each vote | class), votes by classes."""
    counts = sum_by(votes.label, causes, votes.n_classes)
    return _shrunk(counts, counts.sum(axis=0), np.arange(votes.n_classes))[votes.label]


def _shrunk(counts: np.ndarray, totals: np.ndarray, labels: np.ndarray) -> np.ndarray:
    classes = counts.shape[1]
    usual = np.where(labels[:, None] == np.arange(classes), _USUAL_ACCURACY, (1 - _USUAL_ACCURACY) / (classes - 1))
    return (counts + _PRIOR_VOTES * usual) / (totals + _PRIOR_VOTES)
