"""The default domain voters, each asked for its logits."""

from collections.abc import Callable
from functools import partial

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
        voters: dict[str, Callable[[np.ndarray], np.ndarray]] = dict(self._views)
        if tables := [block.matrix for block in training.features.blocks if block.geometry == "table"]:
            matrix = np.hstack(tables) if len(tables) > 1 else np.ascontiguousarray(tables[0])
            voters["trees"] = partial(out_of_bag_trees, training, matrix)
        self.names = list(voters)
        self.logits = np.empty((len(voters), *training.targets.shape), np.float32)
        for place, voter in enumerate(voters.values()):
            self.logits[place] = self._ask(voter, training.targets)

    def relearn(self, targets: np.ndarray, wanted: np.ndarray, *, kernels_only: bool) -> None:
        """Give the `wanted` ridges better targets. That costs a kernel little, and the terms a whole fit."""
        for place, view in enumerate(self._views.values()):
            if wanted[place] and (isinstance(view, KernelRidge) or not kernels_only):
                self.logits[place] = self._ask(view, targets)

    def _ask(self, voter: Callable[[np.ndarray], np.ndarray], targets: np.ndarray) -> np.ndarray:
        """A regression's fit to the targets as standardised scores, with the extremes drawn in."""
        weights = self._training.weights.astype(targets.dtype)
        mean = (weights @ targets / weights.sum()).astype(np.float32)
        fit = voter(np.subtract(targets, mean, dtype=np.float32))
        mean = mean.clip(1e-4, 1 - 1e-4)
        scores = np.arcsinh((fit + mean) / (3 * np.sqrt(mean * (1 - mean))))
        scores -= column_means(scores[self._training.rows])
        scores -= row_sums(scores)[:, None] / scores.shape[1]
        return scores / max(float(scores[self._training.rows].std()), 1e-3)


def as_logits(probabilities: np.ndarray) -> np.ndarray:
    """Probabilities as scores. No class is ruled out, and a task with NaN has no preference."""
    scores = np.log(np.nan_to_num(probabilities) + 0.02 / probabilities.shape[1])
    return scores - row_sums(scores)[:, None] / scores.shape[1]
