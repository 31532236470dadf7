"""Randomised trees, which find the few columns that matter where a kernel is lost among many.

scikit-learn's forests draw from one stream of random numbers, so one more vote regrows every tree and moves every
confidence. Here a task's name decides which trees learn from it, and a node's place decides which splits it tries.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from label_studio_dav.consensus.core.array_ops import row_blocks
from label_studio_dav.consensus.core.sampling import draw
from label_studio_dav.consensus.voters.training_set import TrainingSet

TREES = 40
TASKS_A_TREE = 3000
_SHRINKAGE = 4.0  # a node's value starts as this many tasks' worth of its parent's
_MOST_OUTPUTS = 32  # splits are judged on a random projection of more classes than this (Joly et al. 2014)


class _Splits(NamedTuple):
    """For each node of one level: the column that it reads, and the value above which a task goes right."""

    column: np.ndarray
    cut: np.ndarray

    def children(self, node: np.ndarray, matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Where these rows go from these nodes."""
        value = matrix.take(rows * matrix.shape[1] + self.column.take(node))
        return 2 * node + (value > self.cut.take(node))


def out_of_bag_trees(training: TrainingSet, matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Predictions of centred targets, tasks by classes, each from the trees that did not learn from that task."""
    rows = training.rows
    share = min(0.6, TASKS_A_TREE / len(rows))
    in_bag = np.zeros((TREES, len(matrix)), bool)
    keys = training.keys[rows]
    for tree in range(TREES):
        in_bag[tree, rows] = draw(keys, 100 + tree) < share
    levels, values = _grow(matrix, targets, training.weights, in_bag, depth=min(10, len(rows).bit_length()))

    total = np.empty(targets.shape, np.float32)
    for part in row_blocks((len(matrix), TREES), cells=2**16):
        tasks = np.arange(part.start, part.stop)[:, None]
        node = np.tile(np.arange(TREES), (len(tasks), 1))
        for splits in levels:
            node = splits.children(node, matrix, tasks)
        unseen = (~in_bag[:, part].T).astype(np.float32)
        unseen /= np.maximum(unseen.sum(axis=1, keepdims=True), 1)
        starts = np.arange(0, node.size + 1, TREES)
        leaves = sparse.csr_array((unseen.ravel(), node.ravel(), starts), (len(tasks), len(values)))
        total[part] = (leaves @ values)[:, :-1]
    return total


def _grow(
    matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray, in_bag: np.ndarray, depth: int
) -> tuple[list[_Splits], np.ndarray]:
    """All the trees at once, a level at a time: each level's splits, and the leaves' values, with a column to spare."""
    used = np.flatnonzero(in_bag.any(axis=0))
    matrix = matrix[used]
    weighted = np.hstack([targets[used], np.ones((len(used), 1))], dtype=np.float32)
    weighted *= weights[used, None]
    node, rows = np.nonzero(in_bag[:, used])
    outputs = _outputs(weighted).take(rows, axis=1)
    levels = []
    for level in range(depth):
        levels.append(_best_splits(matrix, rows, node, outputs, level))
        node = levels[-1].children(node, matrix, rows)
    members = sparse.coo_array((np.ones(len(rows), np.float32), (node, rows)), (TREES << depth, len(used)))
    return levels, _shrunk_means(members @ weighted)


def _shrunk_means(sums: np.ndarray) -> np.ndarray:
    """A level's values, from its nodes' sums of weighted targets and then of weights, which are overwritten."""
    siblings = sums.reshape(-1, 2, sums.shape[1])
    weights = sums[:, -1:] + _SHRINKAGE
    if len(siblings) > TREES:
        parents = _shrunk_means(siblings.sum(axis=1))
        parents *= _SHRINKAGE
        siblings += parents[:, None]
    sums /= weights
    return sums


def _outputs(weighted: np.ndarray) -> np.ndarray:
    """What splits are judged on, with a column a task. The last row is the weight, as `weighted`'s last column is."""
    n_classes = weighted.shape[1] - 1
    if n_classes <= _MOST_OUTPUTS:
        return weighted.T
    projection = np.random.default_rng(0).standard_normal((_MOST_OUTPUTS, n_classes), np.float32)
    return np.vstack([projection @ weighted[:, :-1].T, weighted[:, -1]])


def _best_splits(matrix: np.ndarray, rows: np.ndarray, node: np.ndarray, outputs: np.ndarray, level: int) -> _Splits:
    """Each node tries a few random columns, cut near their mean, and keeps the split that most reduces the error."""
    size = TREES << level
    width = matrix.shape[1]
    random = np.random.default_rng(level)
    draws = [(random.integers(width, size=size), random.uniform(-0.8, 0.8, size)) for _ in range(_tries(width))]
    column, offset = map(np.column_stack, zip(*draws, strict=True))
    members = sparse.csc_array((np.ones(len(rows), np.float32), node, np.arange(len(rows) + 1)), (size, len(rows)))
    count = np.maximum(np.bincount(node, minlength=size), 1)[:, None]

    places = column.take(node, axis=0)
    places += (rows * width)[:, None]
    value = matrix.take(places)
    mean = members @ value / count
    spread = np.sqrt(np.maximum(members @ np.square(value) / count - mean**2, 0))
    cut = (mean + spread * offset + 1e-5).astype(np.float32)
    goes_right = (value > cut.take(node, axis=0)).astype(np.float32)

    def sides(output: np.ndarray) -> np.ndarray:
        """The sum of the output to the left and to the right of each cut."""
        members.data = output
        right = members @ goes_right
        return np.array([np.bincount(node, output, size).astype(np.float32)[:, None] - right, right])

    gains = (sum(sides(output) ** 2 for output in outputs[:-1]) / (sides(outputs[-1]) + 1)).sum(axis=0)
    best = np.full(size, -1.0)
    chosen = np.zeros(size, int)
    for attempt, gain in enumerate(gains.T):
        better = gain > best * 1.001  # rounding must not decide
        best = np.where(better, gain, best)
        chosen = np.where(better, attempt, chosen)
    nodes = np.arange(size)
    return _Splits(column[nodes, chosen], cut[nodes, chosen])


def _tries(width: int) -> int:
    return int(np.clip(width // 3, 2, 12))
