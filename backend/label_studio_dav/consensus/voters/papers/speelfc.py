"""SpeeLFC: structured probabilistic end-to-end learning from crowds (Chen et al., 2020).

    P(vote v | x, annotator a)  =  Σ_c head(c | x) · softmax(transition[a, c])[v]

The softmax keeps each annotator's layer a confusion matrix. Head and layers descend the votes' log-likelihood together,
with no E-step. The paper starts the layers near the identity; here a Gaussian prior also holds them there.
"""

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum, log, row_sums, softmax
from label_studio_dav.consensus.voters.papers.head import Head
from label_studio_dav.consensus.voters.training_set import TrainingSet
from label_studio_dav.errors import InputError

MOST_CELLS = 2_000_000
"""Annotators times classes²."""
_USUAL_ACCURACY = 0.8
_PRIOR_WIDTH = 0.5
_STEPS = 60


def speelfc(head: Head, training: TrainingSet) -> np.ndarray:
    """Gold counts as one more vote, through no layer."""
    rows = np.flatnonzero(training.weights > 0)
    votes = training.votes.of_tasks(rows)
    size = votes.n_classes
    shape = (votes.n_annotators, size, size)
    if np.prod(shape) > MOST_CELLS:
        raise InputError(f"The voter speelfc takes at most {MOST_CELLS:,} annotators times classes squared.")
    usual = np.eye(size) * np.log(_USUAL_ACCURACY / (1 - _USUAL_ACCURACY) * (size - 1))
    gold = votes.with_gold(np.zeros((len(rows), size)))
    cell = votes.annotator * size + votes.label

    def loss(found: np.ndarray, departure: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        confusion = softmax((usual + _PRIOR_WIDTH * departure.reshape(shape)).reshape(-1, size)).reshape(shape)
        joint = found[votes.task] * confusion[votes.annotator, :, votes.label]
        chance = row_sums(joint) + 1e-300
        causes = joint / chance[:, None]
        by_task = group_sum(votes.task, causes, len(rows)) + gold
        by_cell = group_sum(cell, causes, shape[0] * size).reshape(shape).transpose(0, 2, 1)
        value = departure @ departure / 2 - np.log(chance).sum() - (gold * log(found)).sum()
        slope = _PRIOR_WIDTH * (confusion * by_cell.sum(axis=2, keepdims=True) - by_cell)
        return value, found * row_sums(by_task)[:, None] - by_task, slope.ravel() + departure

    return head.minimise(loss, rows, np.zeros(np.prod(shape)), _STEPS)
