"""Operations on rows of class probabilities. NumPy reduces short rows slowly, so these go by column."""

from functools import reduce

import numpy as np
from scipy import sparse

TINY = 1e-12


def row_sums(matrix: np.ndarray) -> np.ndarray:
    """The sum of each row."""
    return matrix @ np.ones(matrix.shape[1], matrix.dtype)


def row_maxima(matrix: np.ndarray) -> np.ndarray:
    """The largest entry of each row."""
    return reduce(np.maximum, matrix.T) if matrix.shape[1] <= 16 else matrix.max(axis=1)


def normalise(weights: np.ndarray) -> np.ndarray:
    """Rows that sum to 1; a row of zeros becomes uniform."""
    totals = row_sums(weights)
    shares = weights / np.where(totals == 0, 1, totals)[:, None]
    shares[totals == 0] = 1 / weights.shape[1]
    return shares


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from rows of log weights."""
    weights = scores - row_maxima(scores)[:, None]
    np.exp(weights, out=weights)
    weights /= row_sums(weights)[:, None]
    return weights


def log(probabilities: np.ndarray) -> np.ndarray:
    """The logarithm, finite at 0."""
    return np.log(np.maximum(probabilities, TINY))


def sum_by(groups: np.ndarray, matrix: np.ndarray, size: int) -> np.ndarray:
    """`size` rows, each the sum of the rows of `matrix` in that group."""
    count = len(groups)
    return sparse.csc_array((np.ones(count, matrix.dtype), groups, np.arange(count + 1)), shape=(size, count)) @ matrix
