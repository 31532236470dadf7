"""The domain voters of single choices, put to work on quantities from 0 to 1."""

import numpy as np

from label_studio_dav.consensus.blocks import Features
from label_studio_dav.consensus.kinds.panel import Panel
from label_studio_dav.consensus.voters import Lesson, Voter, logistic
from label_studio_dav.consensus.votes import NONE, Votes

LEAST_TASKS = 10


def predict_shares(
    features: Features, keys: np.ndarray, voter: Voter | None, panel: Panel, targets: np.ndarray, taught: np.ndarray
) -> np.ndarray | None:
    """Each column of `targets` from the content, out of sample; NaN for unreadable tasks, None if too few teach.

    `taught` says which tasks to learn from.
    """
    weights = (taught & features.readable).astype(float)
    if weights.sum() < LEAST_TASKS:
        return None
    shares = np.empty(targets.shape)
    for column, target in enumerate(targets.T):
        label, nothing = (target > 0.5).astype(np.int64)[panel.task], np.full(len(panel), NONE)
        votes = Votes(panel.task, panel.annotator, label, nothing, np.full(panel.n_tasks, NONE), panel.n_annotators, 2)
        lesson = Lesson(features, np.column_stack([1 - target, target]), weights, votes, keys)
        shares[:, column] = (voter or logistic)(lesson)[:, 1]
    shares[~features.readable] = np.nan
    return shares
