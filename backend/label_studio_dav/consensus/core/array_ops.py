"""Operations on rows of probabilities and on groups of entries. NumPy reduces short rows slowly, so we go by column."""

import math

import numpy as np
from scipy import sparse

TINY = 1e-12
_SHORT = 16


def row_blocks(shape: tuple[int, ...], cells: int = 2**17) -> list[slice]:
    """At least one slice, each of about so many cells: work done by block stays in the cache and takes no memory."""
    n_rows = shape[0]
    step = max(cells // max(math.prod(shape[1:]), 1), 1)
    return [slice(start, min(start + step, n_rows)) for start in range(0, max(n_rows, 1), step)]


def by_column(matrix: np.ndarray) -> np.ndarray:
    """The matrix, laid out by column if its rows are short: arithmetic with a value a row is then far quicker."""
    return np.asfortranarray(matrix) if matrix.shape[1] <= _SHORT else matrix


def row_sums(matrix: np.ndarray) -> np.ndarray:
    """The sum of each row."""
    return matrix @ np.ones(matrix.shape[1], matrix.dtype)


def column_means(matrix: np.ndarray) -> np.ndarray:
    """The mean of each column."""
    return np.full(len(matrix), 1 / len(matrix)) @ matrix


def row_maxima(matrix: np.ndarray) -> np.ndarray:
    """The largest entry of each row."""
    if matrix.shape[1] > _SHORT or matrix.flags.f_contiguous:
        return matrix.max(axis=1)
    return np.concatenate([by_column(matrix[rows]).max(axis=1) for rows in row_blocks(matrix.shape, cells=2**15)])


def row_argmax(matrix: np.ndarray) -> np.ndarray:
    """The first place of the largest entry in each row."""
    if matrix.shape[1] > _SHORT:
        return matrix.argmax(axis=1)
    largest = row_maxima(matrix)
    place = np.zeros(len(matrix), np.uint8)
    searching = np.ones(len(matrix), bool)
    for column in matrix.T[:-1]:
        searching &= column < largest
        place += searching
    return place.astype(int)


def normalise(weights: np.ndarray) -> np.ndarray:
    """Rows that sum to 1; a row of zeros becomes uniform."""
    totals = row_sums(weights)
    shares = weights / np.where(totals == 0, 1, totals)[:, None]
    shares[totals == 0] = 1 / weights.shape[1]
    return shares


def softmax(scores: np.ndarray, *, overwrite: bool = False) -> np.ndarray:
    """Probabilities from rows of log weights."""
    shares = scores if overwrite else np.empty_like(scores)
    for rows in row_blocks(scores.shape, cells=2**16):
        weights = np.array(scores[rows].T, order="C" if scores.shape[1] <= _SHORT else "K")
        weights -= weights.max(axis=0)
        np.exp(weights, out=weights)
        weights /= weights.sum(axis=0)
        shares[rows] = weights.T
    return shares


def log(probabilities: np.ndarray) -> np.ndarray:
    """The logarithm, finite at 0."""
    floored = np.maximum(probabilities, TINY)
    return np.log(floored, out=floored if floored.ndim else None)


def log_sum_of_halves(scores: np.ndarray) -> np.ndarray:
    """`np.logaddexp` of a matrix's left and right half, which must be finite. NumPy's own is not vectorised."""
    sums = np.empty((len(scores), scores.shape[1] // 2), scores.dtype)
    for rows in row_blocks(scores.shape, cells=2**15):
        left, right = map(np.ascontiguousarray, np.hsplit(scores[rows], 2))
        sums[rows] = np.maximum(left, right) + np.log(1 + np.exp(-np.abs(left - right)))
    return sums


def group_sum(group: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """The sum of `values`, or of their rows, in each of `size` groups."""
    if np.ndim(values) == 1:
        return np.bincount(group, values, size).astype(float, copy=False)
    count = len(group)
    return sparse.csc_array((np.ones(count, values.dtype), group, np.arange(count + 1)), shape=(size, count)) @ values


def ranges(start: np.ndarray, length: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ranges of these starts and lengths, end to end: each number's range, and the number."""
    owner = np.arange(len(start)).repeat(length)
    return owner, np.arange(len(owner)) + (start - np.cumsum(length) + length)[owner]


def group_argmax(group: np.ndarray, *scores: np.ndarray) -> np.ndarray:
    """The position of the highest score in each group that occurs, in the order of the groups.

    Later `scores` break ties, and then the last position wins. Rounding errors are not differences.
    """
    steps = np.diff(group, prepend=-1)
    if len(scores) == 1 and len(group) and steps.min() >= 0:  # groups that are in order need no sort
        score = np.round(scores[0], 9)
        highest = np.maximum.reduceat(score, np.flatnonzero(steps))[np.cumsum(steps > 0) - 1]
        order = np.flatnonzero(~(score < highest))
    else:
        order = np.lexsort((*(np.round(score, 9) for score in reversed(scores)), group))
    return order[np.diff(group[order], append=-1) != 0]


def group_mode(group: np.ndarray, option: np.ndarray, weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A weighted vote in each group that occurs: the position of one vote for the winner, and the winner's weight."""
    _, first, same = np.unique(group * (option.max(initial=0) + 1) + option, return_index=True, return_inverse=True)
    support = group_sum(same, weight, len(first))
    best = group_argmax(group[first], support)
    return first[best], support[best]


def group_median(group: np.ndarray, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The weighted median of each group that occurs; midway between two values where the weight splits evenly."""
    order = np.lexsort((values, group))
    _, member = np.unique(group[order], return_inverse=True)
    running = np.cumsum(weight[order] / np.bincount(member, weight[order])[member])
    middle = np.arange(member.max(initial=-1) + 1) + 0.5
    low = np.searchsorted(running, middle - 1e-7)
    high = np.searchsorted(running, middle + 1e-7)
    return (values[order[low]] + values[order[high]]) / 2


def look_up(keys: np.ndarray, values: np.ndarray, wanted: np.ndarray, default: np.ndarray | float = 0) -> np.ndarray:
    """The sum of the `values` under each `wanted` key; `default` where there is none."""
    distinct, group = np.unique(keys, return_inverse=True)
    place = np.searchsorted(distinct, wanted)
    sums = np.append(group_sum(group, values, len(distinct)), 0)
    return np.where(place < np.searchsorted(distinct, wanted, side="right"), sums[place], default)
