"""A softmax layer over frozen features, and the domain voter that a way of training it gives."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from label_studio_dav.consensus.blocks import Features
from label_studio_dav.consensus.rows import log, row_sums, softmax
from label_studio_dav.consensus.votes import NONE

if TYPE_CHECKING:
    from label_studio_dav.consensus.voters import Lesson, Voter

_PENALTY, _BIAS_INPUT = 0.125, 0.25

Loss = Callable[[np.ndarray], tuple[float, np.ndarray]]
"""From parameters to a loss and its gradient."""


class Inputs:
    """The blocks as one matrix with rows of about unit length, so that one penalty suits tables and embeddings.

    They are multiplied one by one, since joining a dense block to a sparse one makes it many times slower.
    """

    def __init__(self, features: Features, norm: float | None = None) -> None:
        self._features, self._matrices = features, [block.matrix for block in features.blocks]
        self._norm = norm or float(np.sqrt(sum((m * m).sum() / m.shape[0] for m in self._matrices))) or 1.0
        *self._splits, self.width = np.cumsum([matrix.shape[1] for matrix in self._matrices]).tolist()

    def take(self, rows: np.ndarray) -> "Inputs":
        return Inputs(self._features.take(rows), self._norm)

    def forward(self, layer: np.ndarray) -> np.ndarray:
        """The matrix times `layer`."""
        parts = np.split((layer / self._norm).astype(np.float32), self._splits)
        return np.sum([matrix @ part for matrix, part in zip(self._matrices, parts, strict=True)], 0, float)

    def backward(self, residual: np.ndarray) -> np.ndarray:
        """Its transpose times `residual`."""
        return np.vstack([matrix.T @ residual.astype(np.float32) for matrix in self._matrices]) / self._norm


class Head:
    """Ridge-penalised multinomial regression. Each fit goes on from the last."""

    def __init__(self, inputs: Inputs, classes: int) -> None:
        self.inputs, self._layer = inputs, np.zeros((inputs.width + 1, classes))

    def fit(self, counts: np.ndarray, steps: int = 30) -> np.ndarray:
        """Learn from weighted labels, tasks by classes, and return every task's probabilities."""
        rows = np.flatnonzero(row_sums(counts) > 0)
        inputs, counts = self.inputs.take(rows), counts[rows]
        totals = row_sums(counts)[:, None]

        def loss(layer: np.ndarray) -> tuple[float, np.ndarray]:
            found = _predict(inputs, layer)
            residual = found * totals - counts
            gradient = np.vstack([inputs.backward(residual), _BIAS_INPUT * residual.sum(axis=0)])
            return _PENALTY / 2 * (layer**2).sum() - (counts * log(found)).sum(), gradient + _PENALTY * layer

        self._layer = descend(loss, self._layer, steps)
        return _predict(self.inputs, self._layer)


def _predict(inputs: Inputs, layer: np.ndarray) -> np.ndarray:
    return softmax(inputs.forward(layer[:-1]) + _BIAS_INPUT * layer[-1])


Training = Callable[[Head, "Lesson"], np.ndarray]
"""Fits the head to a lesson, and returns its probabilities for every task."""


def descend(loss: Loss, start: np.ndarray, steps: int) -> np.ndarray:
    """A few steps of L-BFGS on an array of any shape."""
    from scipy.optimize import minimize

    def flat(values: np.ndarray) -> tuple[float, np.ndarray]:
        value, gradient = loss(values.reshape(start.shape))
        return value, gradient.ravel()

    options = {"maxiter": steps, "maxcor": 5, "ftol": 1e-6}
    return minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", options=options).x.reshape(start.shape)


def head_voter(training: Training) -> "Voter":
    """Each fold's vote comes from a whole training without that fold's labels, so no round can echo them back."""

    def vote(lesson: "Lesson") -> np.ndarray:
        from label_studio_dav.consensus.voters import cross_fit  # which lists these voters

        inputs = Inputs(lesson.features)

        def fit_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            kept = np.zeros(len(lesson.weights), bool)
            kept[train] = True
            votes = replace(lesson.votes.where(kept[lesson.votes.task]), gold=np.where(kept, lesson.votes.gold, NONE))
            part = replace(lesson, targets=lesson.targets * kept[:, None], weights=lesson.weights * kept, votes=votes)
            return training(Head(inputs, votes.n_classes), part)[test]

        return cross_fit(lesson, fit_predict) if lesson.votes.n_classes > 1 else np.ones_like(lesson.targets)

    return vote
