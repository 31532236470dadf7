"""The default domain voters, each asked for its logits."""

import numpy as np

from label_studio_dav.consensus.core.array_ops import column_means, row_sums
from label_studio_dav.consensus.voters.kernels import KernelRidge, ridges
from label_studio_dav.consensus.voters.training_set import TrainingSet
from label_studio_dav.consensus.voters.trees import out_of_bag_trees


class VoterEnsemble:
    """The default voters: ridge regressions over each view of the content, and trees over its columns.

    Attributes:
        logits: Voters by tasks by classes, out of sample and on one scale.
    """

    def __init__(self, training: TrainingSet) -> None:
        self._training = training
        self._views = ridges(training)
        targets = self._centred(training.targets)
        found = {name: view(targets) for name, view in self._views.items()}
        if tables := [block.matrix for block in training.features.blocks if block.geometry == "table"]:
            matrix = np.hstack(tables) if len(tables) > 1 else np.ascontiguousarray(tables[0])
            found["trees"] = out_of_bag_trees(training, matrix, targets)
        self.names = list(found)
        self.logits = np.array([self._as_logits(fit, training.targets) for fit in found.values()])

    def relearn(self, targets: np.ndarray, wanted: np.ndarray, *, kernels_only: bool) -> None:
        """Give the `wanted` ridges better targets. That costs a kernel little, and the terms a whole fit."""
        for place, view in enumerate(self._views.values()):
            if wanted[place] and (isinstance(view, KernelRidge) or not kernels_only):
                self.logits[place] = self._as_logits(view(self._centred(targets)), targets)

    def _mean(self, targets: np.ndarray) -> np.ndarray:
        return self._training.weights @ targets / self._training.weights.sum()

    def _centred(self, targets: np.ndarray) -> np.ndarray:
        return targets - self._mean(targets)

    def _as_logits(self, fit: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """A regression's output as standardised scores, with the extremes drawn in."""
        mean = np.clip(self._mean(targets), 1e-4, 1 - 1e-4).astype(np.float32)
        scores = np.arcsinh((fit + mean) / (3 * np.sqrt(mean * (1 - mean))))
        scores -= column_means(scores[self._training.rows])
        scores -= row_sums(scores)[:, None] / scores.shape[1]
        return scores / max(float(scores[self._training.rows].std()), 1e-3)


def as_logits(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities as scores. No class is ruled out, and a task with NaN has no preference."""
    scores = np.log(np.nan_to_num(probabilities) + 0.02 / probabilities.shape[1])
    return scores - row_sums(scores)[:, None] / scores.shape[1]
