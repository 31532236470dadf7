"""A softmax layer over frozen features, and the domain voter that a way of training it gives."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import scipy

from label_studio_dav.consensus.core.array_ops import log, row_sums, softmax
from label_studio_dav.consensus.core.features import Features
from label_studio_dav.consensus.core.votes import NONE
from label_studio_dav.consensus.voters.training_set import TrainingSet, Voter, cross_fit

_PENALTY = 0.125
_BIAS_INPUT = 0.25

LBFGS = {"maxcor": 5, "ftol": 1e-6}
Loss = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]
"""From the head's probabilities and further parameters to a value, and its gradients in the logits and in those."""


class HeadInputs:
    """The blocks as one matrix with rows of about unit length, so that one penalty suits tables and embeddings.

    They are multiplied one by one, since joining a dense block to a sparse one makes it many times slower.
    """

    def __init__(self, features: Features, norm: float | None = None) -> None:
        self._features = features
        self._matrices = [block.matrix for block in features.blocks]
        self._norm = norm or float(np.sqrt(sum((m * m).sum() / m.shape[0] for m in self._matrices))) or 1.0
        *self._splits, self.width = np.cumsum([matrix.shape[1] for matrix in self._matrices]).tolist()

    def take(self, rows: np.ndarray) -> HeadInputs:
        return HeadInputs(self._features.take(rows), self._norm)

    def forward(self, layer: np.ndarray) -> np.ndarray:
        """The matrix times `layer`."""
        parts = np.split((layer / self._norm).astype(np.float32), self._splits)
        return np.sum([matrix @ part for matrix, part in zip(self._matrices, parts, strict=True)], 0, float)

    def backward(self, residual: np.ndarray) -> np.ndarray:
        """Its transpose times `residual`."""
        return np.vstack([matrix.T @ residual.astype(np.float32) for matrix in self._matrices]) / self._norm


class Head:
    """Ridge-penalised multinomial regression. Each fit goes on from the last."""

    def __init__(self, inputs: HeadInputs, classes: int) -> None:
        self.inputs = inputs
        self._layer = np.zeros((inputs.width + 1, classes))

    def fit(self, counts: np.ndarray, steps: int = 30) -> np.ndarray:
        """Learn from weighted labels, tasks by classes, and return every task's probabilities."""
        rows = np.flatnonzero(row_sums(counts) > 0)
        counts = counts[rows]
        totals = row_sums(counts)[:, None]

        def cross_entropy(found: np.ndarray, _: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
            return -(counts * log(found)).sum(), found * totals - counts, np.zeros(0)

        return self.minimise(cross_entropy, rows, np.zeros(0), steps)

    def minimise(self, loss: Loss, rows: np.ndarray, further: np.ndarray, steps: int) -> np.ndarray:
        """Minimise a loss on these tasks, over the layer and `further` parameters. Returns all probabilities."""
        inputs = self.inputs.take(rows)
        shape = self._layer.shape
        size = self._layer.size

        def penalised(flat: np.ndarray) -> tuple[float, np.ndarray]:
            layer = flat[:size].reshape(shape)
            value, residual, slope = loss(_predict(inputs, layer), flat[size:])
            gradient = np.vstack([inputs.backward(residual), _BIAS_INPUT * residual.sum(axis=0)])
            return value + _PENALTY / 2 * (layer**2).sum(), np.append(gradient + _PENALTY * layer, slope)

        start = np.append(self._layer, further)
        best = scipy.optimize.minimize(
            penalised, start, jac=True, method="L-BFGS-B", options=LBFGS | {"maxiter": steps}
        )
        self._layer = best.x[:size].reshape(shape)
        return _predict(self.inputs, self._layer)


def _predict(inputs: HeadInputs, layer: np.ndarray) -> np.ndarray:
    return softmax(inputs.forward(layer[:-1]) + _BIAS_INPUT * layer[-1])


Strategy = Callable[[Head, TrainingSet], np.ndarray]
"""Fits the head to a training set, and returns its probabilities for every task."""


def head_voter(strategy: Strategy) -> Voter:
    """Each fold's vote comes from a whole training without that fold's labels, so no round can echo them back."""

    def vote(training: TrainingSet) -> np.ndarray:
        inputs = HeadInputs(training.features)

        def fit_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            kept = np.zeros(len(training.weights), bool)
            kept[train] = True
            votes = replace(
                training.votes.where(kept[training.votes.task]), gold=np.where(kept, training.votes.gold, NONE)
            )
            part = replace(
                training, targets=training.targets * kept[:, None], weights=training.weights * kept, votes=votes
            )
            return strategy(Head(inputs, votes.n_classes), part)[test]

        return cross_fit(training, fit_predict) if training.votes.n_classes > 1 else np.ones_like(training.targets)

    return vote
