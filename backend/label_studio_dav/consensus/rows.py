"""Operations on rows of class probabilities. NumPy reduces short rows slowly, so these go by column."""

from functools import reduce

import numpy as np
from scipy import sparse

TINY = 1e-12
_SHORT = 16
_BLOCK = 8192  # rows that stay in the processor's cache


def row_sums(matrix: np.ndarray) -> np.ndarray:
    """The sum of each row."""
    return matrix @ np.ones(matrix.shape[1], matrix.dtype)


def column_means(matrix: np.ndarray) -> np.ndarray:
    """The mean of each column."""
    return np.full(len(matrix), 1 / len(matrix)) @ matrix


def row_maxima(matrix: np.ndarray) -> np.ndarray:
    """The largest entry of each row."""
    return reduce(np.maximum, matrix.T) if matrix.shape[1] <= _SHORT else matrix.max(axis=1)


def normalise(weights: np.ndarray) -> np.ndarray:
    """Rows that sum to 1; a row of zeros becomes uniform."""
    totals = row_sums(weights)
    shares = weights / np.where(totals == 0, 1, totals)[:, None]
    shares[totals == 0] = 1 / weights.shape[1]
    return shares


def softmax(scores: np.ndarray) -> np.ndarray:
    """Probabilities from rows of log weights."""
    shares = np.empty(scores.shape, scores.dtype)
    for start in range(0, len(scores), _BLOCK):
        weights = np.array(scores[start : start + _BLOCK].T, order="C" if scores.shape[1] <= _SHORT else "K")
        weights -= weights.max(axis=0)
        np.exp(weights, out=weights)
        weights /= weights.sum(axis=0)
        shares[start : start + _BLOCK] = weights.T
    return shares


def log(probabilities: np.ndarray) -> np.ndarray:
    """The logarithm, finite at 0."""
    return np.log(np.maximum(probabilities, TINY))


def sum_by(groups: np.ndarray, matrix: np.ndarray, size: int) -> np.ndarray:
    """`size` rows, each the sum of the rows of `matrix` in that group."""
    count = len(groups)
    return sparse.csc_array((np.ones(count, matrix.dtype), groups, np.arange(count + 1)), shape=(size, count)) @ matrix


def draw(keys: np.ndarray, stream: int) -> np.ndarray:
    """A number between 0 and 1 for each key, as if at random, and independent between streams (SplitMix64)."""
    mixed = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15 * (stream + 1) % 2**64)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((mixed >> np.uint64(12)) + 0.5) / 2**52


def lowest(keys: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the rows, in order: those with the lowest keys, a sample that new rows barely disturb."""
    return rows if len(rows) <= count else np.sort(rows[np.argpartition(keys[rows], count)[:count]])
