"""Domain voters: models of the content whose vote on a task never saw that task's own labels.

To add one, write a `Voter` and list it in `VOTERS`.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.blocks import Features
from label_studio_dav.consensus.rows import lowest, normalise
from label_studio_dav.consensus.trainings import HEAD_VOTERS
from label_studio_dav.consensus.votes import Votes
from label_studio_dav.errors import InputError

FOLDS = 5


@dataclass(frozen=True)
class Lesson:
    """What a domain voter learns from.

    Attributes:
        targets: Tasks by classes: what is believed of each task without its content.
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


Voter = Callable[[Lesson], np.ndarray]
"""Returns out-of-sample probabilities for every task, tasks by classes."""


def one_matrix(features: Features) -> np.ndarray | sparse.csr_array:
    """All the blocks side by side: sparse if any of them is."""
    matrices = [block.matrix for block in features.blocks]
    if not any(map(sparse.issparse, matrices)):
        return np.hstack(matrices) if len(matrices) > 1 else matrices[0]
    return sparse.hstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")


def cross_fit(lesson: Lesson, fit_predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> np.ndarray:
    """Probabilities for each fold of tasks from `fit_predict(rows of the other folds, rows of this fold)`."""
    fold, rows = lesson.keys % FOLDS, lesson.rows
    probabilities = np.full(lesson.targets.shape, 1 / lesson.targets.shape[1])
    for held_out in range(FOLDS):
        train, test = rows[fold[rows] != held_out], np.flatnonzero(fold == held_out)
        if len(train) and len(test):
            probabilities[test] = fit_predict(train, test)
    return probabilities


def classifier_voter(classifier: Any) -> Voter:
    """Any scikit-learn classifier. One that takes no sample weights learns each task's likeliest class."""

    def vote(lesson: Lesson) -> np.ndarray:
        from sklearn.base import clone
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.utils import get_tags
        from sklearn.utils.validation import has_fit_parameter

        matrix = one_matrix(lesson.features)
        if sparse.issparse(matrix) and not get_tags(classifier).input_tags.sparse:
            matrix = _dense(lesson.features)
        unseeded = [name for name, value in classifier.get_params().items() if "random_state" in name and value is None]

        def fit_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            model = clone(classifier).set_params(**dict.fromkeys(unseeded, 0))
            targets, options = lesson.targets[train], {}
            if has_fit_parameter(model, "sample_weight"):
                rows, labels = np.nonzero(targets > 0.01)
                options["sample_weight"] = targets[rows, labels] * lesson.weights[train][rows]
            else:
                rows, labels = np.nonzero(targets == targets.max(axis=1, keepdims=True))
            probabilities = np.zeros((len(test), targets.shape[1]))
            if len(np.unique(labels)) < 2:
                return probabilities + targets.mean(axis=0)
            model.fit(matrix[train[rows]], labels, **options)
            if hasattr(model, "predict_proba"):
                probabilities[:, model.classes_] = model.predict_proba(matrix[test])
            else:
                probabilities[np.arange(len(test)), model.predict(matrix[test])] = 1
            return probabilities

        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            try:
                return cross_fit(lesson, fit_predict)
            except ValueError as error:
                raise InputError(f"The voter {type(classifier).__name__} could not be fitted: {error}") from error

    return vote


def _dense(features: Features) -> np.ndarray:
    """All the blocks side by side, with the terms folded into 256 columns."""
    parts = []
    for block in features.blocks:
        matrix = block.matrix
        if sparse.issparse(matrix):
            terms = np.arange(matrix.shape[1])
            signs = np.where(terms // 256 % 2, -1, 1).astype(np.float32)
            matrix = (matrix @ sparse.csr_array((signs, (terms, terms % 256)), shape=(len(terms), 256))).toarray()
        parts.append(matrix)
    return np.hstack(parts)


def knn(lesson: Lesson, neighbours: int = 5) -> np.ndarray:
    """The mean target of the nearest other tasks."""
    from sklearn.neighbors import NearestNeighbors

    matrix, rows = _dense(lesson.features), lesson.rows
    search = NearestNeighbors(n_neighbors=min(neighbours + 1, len(rows))).fit(matrix[rows])
    nearest = rows[search.kneighbors(matrix, return_distance=False)]
    other = nearest != np.arange(len(nearest))[:, None]
    weights = lesson.weights[nearest] * (other & (other.cumsum(axis=1) <= neighbours))
    return normalise(np.sum([w[:, None] * lesson.targets[n] for w, n in zip(weights.T, nearest.T, strict=True)], 0))


def logistic(lesson: Lesson) -> np.ndarray:
    """Logistic regression."""
    from sklearn.linear_model import LogisticRegression

    return classifier_voter(LogisticRegression(max_iter=200))(lesson)


def forest(lesson: Lesson) -> np.ndarray:
    """A random forest. Each task it learned from gets the vote of the trees that left it out."""
    from sklearn.ensemble import RandomForestRegressor

    matrix, rows = _dense(lesson.features), lesson.rows
    model = RandomForestRegressor(100, max_features="sqrt", min_samples_leaf=2, oob_score=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(matrix[rows], lesson.targets[rows], lesson.weights[rows])
    probabilities = model.predict(matrix)
    probabilities[rows] = model.oob_prediction_
    return normalise(probabilities)


VOTERS: dict[str, Voter] = {
    "knn": knn,
    "logistic": logistic,
    "forest": forest,
    **HEAD_VOTERS,
}


def find_voter(voter: Any) -> Voter | None:
    """The voter that a setting names; None for `auto`, which blends voters of its own."""
    if isinstance(voter, str) and (voter == "auto" or voter in VOTERS):
        return VOTERS.get(voter)
    if not isinstance(voter, type) and all(hasattr(voter, name) for name in ("fit", "predict", "get_params")):
        return classifier_voter(voter)
    raise InputError(f"voter must be a scikit-learn classifier or one of auto, {', '.join(VOTERS)}; not {voter!r}.")
