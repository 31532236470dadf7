"""The domain voters of single choices, put to work on quantities from 0 to 1."""

from dataclasses import replace

import numpy as np
import scipy

from label_studio_dav.consensus.core.array_ops import row_blocks
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.voters.kernels import ridges
from label_studio_dav.consensus.voters.sources import DomainSources
from label_studio_dav.consensus.voters.training_set import TrainingSet

LEAST_TASKS = 10


def predict_shares(sources: DomainSources, votes: Votes, targets: np.ndarray) -> np.ndarray | None:
    """Each column of `targets` from the content, out of sample; NaN for unreadable tasks, None if too few teach.

    The tasks that have `votes` teach. Without a `voter`, ridge regressions learn all the columns at once.
    """
    features = sources.features
    voter = sources.voter
    assert features is not None
    weights = np.sqrt(votes.per_task.clip(max=4) * features.readable)
    if np.count_nonzero(weights) < LEAST_TASKS:
        return None

    def training(taught: np.ndarray) -> TrainingSet:
        label = (taught[:, -1] > 0.5).astype(np.int64)[votes.task]
        unknown = np.full(votes.n_tasks, NONE)
        binary = replace(votes, label=label, shown=np.full(len(votes), NONE), gold=unknown, n_classes=2)
        return TrainingSet(features, taught, weights, binary, sources.keys)

    if voter is None:
        shares = _blended_ridges(training(targets))
    else:
        shares = np.column_stack([voter(training(np.column_stack([1 - each, each])))[:, 1] for each in targets.T])
    shares[~features.readable] = np.nan
    return shares


def _blended_ridges(training: TrainingSet) -> np.ndarray:
    """One regression for each view of the content, mixed by how well each predicts tasks that it has not seen."""
    mean = training.weights @ training.targets / training.weights.sum()
    centred = np.subtract(training.targets, mean, dtype=np.float32)
    rows = training.sample(2000)
    views = [ridge(centred) for ridge in ridges(training).values()]
    mix, _ = scipy.optimize.nnls(np.column_stack([view[rows].ravel() for view in views]), centred[rows].ravel())
    del centred
    shares = np.empty(training.targets.shape)
    for part in row_blocks(shares.shape):
        shares[part] = (mean + sum(weight * view[part] for weight, view in zip(mix, views, strict=True))).clip(0, 1)
    return shares


def given_or_learned(given: np.ndarray | None, learned: np.ndarray | None) -> np.ndarray | None:
    """The caller's domain vote where it is not NaN, and otherwise the one from the content."""
    if given is None or learned is None:
        return learned if given is None else given
    return np.where(np.isnan(given), learned, given)
