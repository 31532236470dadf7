"""What the methods that end in a weighted vote share."""

from collections.abc import Callable

import numpy as np

from label_studio_dav.consensus.core.array_ops import normalise, softmax
from label_studio_dav.consensus.core.em import EMFit, run_em
from label_studio_dav.consensus.core.votes import Votes


def signed_shares(votes: Votes, weights: np.ndarray) -> np.ndarray:
    """Each class's share of the weight. A negative vote goes to the other classes, and weightless ones count alike."""
    weights = np.where(np.abs(weights) < 1e-12, 1e-12, weights)
    against = np.bincount(votes.task, np.maximum(-weights, 0), votes.n_tasks)
    return normalise(np.maximum(votes.counts(weights) + against[:, None], 0))


def fit_weights[Parameters](
    votes: Votes,
    start: Parameters,
    update: Callable[[Parameters, np.ndarray], Parameters],
    weights: Callable[[Parameters], np.ndarray],
    max_iter: int,
) -> EMFit[Parameters]:
    """EM from majority vote. Gold holds its class while it runs, and does not show in the posterior.

    Args:
        update: The M-step, from the parameters and each vote's chance of being right.
        weights: The log-odds that each vote adds to its class.
    """
    cell = votes.task * votes.n_classes + votes.label

    def m_step(parameters: Parameters, posterior: np.ndarray) -> Parameters:
        return update(parameters, votes.with_gold(posterior).ravel()[cell])

    def e_step(parameters: Parameters) -> np.ndarray:
        return softmax(votes.counts(weights(parameters)))

    shares = normalise(votes.counts())
    return run_em(e_step, m_step, m_step(start, shares), max_iter=max_iter, tol=1e-4, posterior=shares)


def mean_by_annotator(votes: Votes, values: np.ndarray) -> np.ndarray:
    """The mean of one value a vote, for each annotator."""
    return votes.by_annotator(values) / np.maximum(votes.per_annotator, 1)
