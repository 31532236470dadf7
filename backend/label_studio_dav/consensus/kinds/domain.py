"""The domain voters of single choices, put to work on quantities from 0 to 1."""

import numpy as np

from label_studio_dav.consensus.core.features import Features
from label_studio_dav.consensus.core.votes import NONE, Votes
from label_studio_dav.consensus.kinds.panel import Panel
from label_studio_dav.consensus.voters.training_set import TrainingSet, Voter

LEAST_TASKS = 10


def predict_shares(
    features: Features, keys: np.ndarray, voter: Voter | None, panel: Panel, targets: np.ndarray
) -> np.ndarray | None:
    """Each column of `targets` from the content, out of sample; NaN for unreadable tasks, None if too few teach.

    The tasks that have a vote in `panel` teach. Without a `voter`, ridge regressions learn all the columns at once.
    """
    weights = np.sqrt(panel.size.clip(max=4) * features.readable)
    if np.count_nonzero(weights) < LEAST_TASKS:
        return None

    def training(taught: np.ndarray) -> TrainingSet:
        label, nothing = (taught[:, -1] > 0.5).astype(np.int64)[panel.task], np.full(len(panel), NONE)
        votes = Votes(panel.task, panel.annotator, label, nothing, np.full(panel.n_tasks, NONE), panel.n_annotators, 2)
        return TrainingSet(features, taught, weights, votes, keys)

    if voter is None:
        shares = _blended_ridges(training(targets))
    else:
        shares = np.column_stack([voter(training(np.column_stack([1 - each, each])))[:, 1] for each in targets.T])
    return np.where(features.readable[:, None], shares, np.nan)


def _blended_ridges(training: TrainingSet) -> np.ndarray:
    """One regression for each view of the content, mixed by how well each predicts tasks that it has not seen."""
    from scipy.optimize import nnls

    from label_studio_dav.consensus.voters.kernels import ridges

    mean = np.average(training.targets, axis=0, weights=training.weights)
    centred, rows = training.targets - mean, training.sample(2000)
    views = [ridge(centred) for ridge in ridges(training).values()]
    mix, _ = nnls(np.column_stack([view[rows].ravel() for view in views]), centred[rows].ravel())
    return (mean + sum(weight * view for weight, view in zip(mix, views, strict=True))).clip(0, 1)
