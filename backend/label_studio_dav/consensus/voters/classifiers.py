"""Domain voters built on scikit-learn: any classifier, and the DAV paper's three."""

import warnings
from typing import Any

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.core.array_ops import normalise
from label_studio_dav.consensus.core.features import Features
from label_studio_dav.consensus.voters.training_set import TrainingSet, Voter, cross_fit
from label_studio_dav.errors import InputError


def one_matrix(features: Features) -> np.ndarray | sparse.csr_array:
    """All the blocks side by side: sparse if any of them is."""
    matrices = [block.matrix for block in features.blocks]
    if not any(map(sparse.issparse, matrices)):
        return np.hstack(matrices) if len(matrices) > 1 else matrices[0]
    return sparse.hstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")


def classifier_voter(classifier: Any) -> Voter:
    """Any scikit-learn classifier. One that takes no sample weights learns each task's likeliest class."""

    def vote(training: TrainingSet) -> np.ndarray:
        from sklearn.base import clone
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.utils import get_tags
        from sklearn.utils.validation import has_fit_parameter

        matrix = one_matrix(training.features)
        if sparse.issparse(matrix) and not get_tags(classifier).input_tags.sparse:
            matrix = _dense(training.features)
        unseeded = [name for name, value in classifier.get_params().items() if "random_state" in name and value is None]

        def fit_predict(train: np.ndarray, test: np.ndarray) -> np.ndarray:
            model = clone(classifier).set_params(**dict.fromkeys(unseeded, 0))
            targets = training.targets[train]
            options = {}
            if has_fit_parameter(model, "sample_weight"):
                rows, labels = np.nonzero(targets > 0.01)
                options["sample_weight"] = targets[rows, labels] * training.weights[train][rows]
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
                return cross_fit(training, fit_predict)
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


def knn(training: TrainingSet, neighbours: int = 5) -> np.ndarray:
    """The mean target of the nearest other tasks."""
    from sklearn.neighbors import NearestNeighbors

    matrix = _dense(training.features)
    rows = training.rows
    search = NearestNeighbors(n_neighbors=min(neighbours + 1, len(rows))).fit(matrix[rows])
    nearest = rows[search.kneighbors(matrix, return_distance=False)]
    other = nearest != np.arange(len(nearest))[:, None]
    weights = training.weights[nearest] * (other & (other.cumsum(axis=1) <= neighbours))
    return normalise(np.sum([w[:, None] * training.targets[n] for w, n in zip(weights.T, nearest.T, strict=True)], 0))


def logistic(training: TrainingSet) -> np.ndarray:
    """Logistic regression."""
    from sklearn.linear_model import LogisticRegression

    return classifier_voter(LogisticRegression(max_iter=200))(training)


def forest(training: TrainingSet) -> np.ndarray:
    """A random forest. Each task it learned from gets the vote of the trees that left it out."""
    from sklearn.ensemble import RandomForestRegressor

    matrix = _dense(training.features)
    rows = training.rows
    model = RandomForestRegressor(100, max_features="sqrt", min_samples_leaf=2, oob_score=True, random_state=0)
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        model.fit(matrix[rows], training.targets[rows], training.weights[rows])
    probabilities = model.predict(matrix)
    probabilities[rows] = model.oob_prediction_
    return normalise(probabilities)
