"""The EM loop that the classical methods share, and Dawid-Skene on it."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.rows import log, normalise, row_sums, softmax, sum_by
from label_studio_dav.consensus.votes import Votes

Likelihoods = Callable[[Votes, np.ndarray], np.ndarray]
"""From expected counts to P(label | annotator, class), both (annotator, label) pairs by classes."""


def expectation_maximisation(
    votes: Votes, likelihoods: Likelihoods, *, iterations: int = 100, tolerance: float = 1e-3
) -> np.ndarray:
    """Posteriors, tasks by classes, starting from majority vote. Gold tasks hold their class while it runs."""
    matrix, voted = _single(votes.pairs.matrix), (votes.per_task > 0).astype(np.float32)
    posterior = normalise(votes.counts().astype(np.float32))
    for _ in range(iterations):
        anchored = votes.with_gold(posterior)
        scores = matrix @ log(likelihoods(votes, matrix.T @ anchored)).astype(np.float32)
        scores += log(voted @ anchored / max(voted.sum(), 1))
        posterior, previous = softmax(scores), posterior
        previous -= posterior
        if np.abs(previous, out=previous).sum() < tolerance * votes.n_tasks:
            break
    return normalise(posterior.astype(float))


def _single(matrix: sparse.csr_array) -> sparse.csr_array:
    """In single precision, which halves the time of a step."""
    return sparse.csr_array((matrix.data.astype(np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def full_confusion(votes: Votes, counts: np.ndarray) -> np.ndarray:
    """Dawid and Skene (1979): a free confusion matrix for each annotator."""
    counts = np.maximum(counts, 1e-10)
    return counts / sum_by(votes.pairs.annotator, counts, votes.n_annotators)[votes.pairs.annotator]


def one_coin(votes: Votes, counts: np.ndarray) -> np.ndarray:
    """One accuracy for each annotator, with mistakes spread evenly over the other classes."""
    pairs = votes.pairs
    right = np.bincount(pairs.annotator, counts[np.arange(len(counts)), pairs.label], votes.n_annotators)
    accuracy = (right / np.maximum(np.bincount(pairs.annotator, row_sums(counts), votes.n_annotators), 1))[:, None]
    accuracy = accuracy[pairs.annotator]
    is_label = pairs.label[:, None] == np.arange(votes.n_classes)
    return np.where(is_label, accuracy, (1 - accuracy) / max(votes.n_classes - 1, 1))
