"""What a domain voter learns from, and the folds that keep its vote out of sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from label_studio_dav.consensus.core.features import Features
from label_studio_dav.consensus.core.sampling import lowest
from label_studio_dav.consensus.core.votes import Votes

FOLDS = 5


@dataclass(frozen=True)
class TrainingSet:
    """What a domain voter learns from.

    Attributes:
        targets: Tasks by classes: the posterior of each task without its content.
        weights: How much each task counts; 0 for one that must not train the voter.
        votes: The votes behind the targets. Unchanged prefills are not among them.
        keys: A number for each task that looks random and depends on its name alone. Folds and samples drawn by it
            stay the same as votes and tasks arrive.
    """

    features: Features
    targets: np.ndarray
    weights: np.ndarray
    votes: Votes
    keys: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        """The tasks to learn from."""
        return np.flatnonzero(self.weights > 0)

    def sample(self, count: int) -> np.ndarray:
        """At most `count` of the tasks to learn from."""
        return lowest(self.keys, self.rows, count)


Voter = Callable[[TrainingSet], np.ndarray]
"""Returns out-of-sample probabilities for every task, tasks by classes."""


def cross_fit(training: TrainingSet, fit_predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Probabilities for each fold of tasks from `fit_predict(rows of the other folds, rows of this fold)`."""
    fold = training.keys % FOLDS
    rows = training.rows
    probabilities = np.full(training.targets.shape, 1 / training.targets.shape[1])
    for held_out in range(FOLDS):
        train = rows[fold[rows] != held_out]
        test = np.flatnonzero(fold == held_out)
        if len(train) and len(test):
            probabilities[test] = fit_predict(train, test)
    return probabilities
