"""Randomised trees, which find the few columns that matter where a kernel is lost among many.

scikit-learn's forests draw from one stream of random numbers, so one more vote regrows every tree and moves every
confidence. Here a task's name decides which trees learn from it, and a node's place decides which splits it tries.
"""

import numpy as np

from label_studio_dav.consensus.core.array_ops import group_sum, row_sums
from label_studio_dav.consensus.core.sampling import draw
from label_studio_dav.consensus.voters.training_set import TrainingSet

TREES = 40
TASKS_A_TREE = 3000
_SHRINKAGE = 4.0  # a node's value starts as this many tasks' worth of its parent's


def out_of_bag_trees(training: TrainingSet, matrix: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Predictions of centred targets, tasks by classes, each from the trees that did not learn from that task."""
    rows = training.rows
    width = matrix.shape[1]
    share = min(0.6, TASKS_A_TREE / len(rows))
    depth = min(10, len(rows).bit_length())
    keys = training.keys[rows]
    bags = [rows[draw(keys, 100 + tree) < share] for tree in range(TREES)]
    columns, cuts, values = _grow(matrix, targets, training.weights, bags, depth)

    in_bag = np.zeros((TREES, len(matrix)), bool)
    for tree, bag in enumerate(bags):
        in_bag[tree, bag] = True
    total = np.zeros(targets.shape, np.float32)
    for start in range(0, len(matrix), 2048):
        part = slice(start, start + 2048)
        cells = matrix[part].ravel()
        first = np.arange(0, len(cells), width)
        node = np.repeat(np.arange(TREES)[:, None], len(first), axis=1)
        for column, cut in zip(columns, cuts, strict=True):
            node = 2 * node + (cells.take(first + column.take(node)) > cut.take(node))
        total[part] = np.einsum("tn,tnc->nc", (~in_bag[:, part]).astype(np.float32), values.take(node, axis=0))
    return total / np.maximum(TREES - in_bag.sum(axis=0, dtype=np.float32), 1)[:, None]


def _grow(
    matrix: np.ndarray, targets: np.ndarray, weights: np.ndarray, bags: list[np.ndarray], depth: int
) -> tuple[list[np.ndarray], list[np.ndarray], np.ndarray]:
    """All the trees at once, a level at a time: each level's columns and cuts, and the leaves' values."""
    rows = np.concatenate(bags)
    node = np.repeat(np.arange(TREES), [len(bag) for bag in bags])
    width = matrix.shape[1]
    cells = matrix.ravel()
    first = rows * width
    weighted = (np.column_stack([targets[rows], np.ones(len(rows))]) * weights[rows, None]).astype(np.float32)
    columns = []
    cuts = []
    values = np.zeros((TREES, targets.shape[1]), np.float32)
    for level in range(depth):
        random = np.random.default_rng(level)
        size = TREES << level
        count = np.maximum(np.bincount(node, minlength=size), 1)
        best = np.full(size, -1.0)
        column = np.zeros(size, int)
        cut = np.zeros(size, np.float32)
        for _ in range(int(np.clip(width // 3, 2, 12))):
            tried = random.integers(width, size=size)
            value = cells.take(first + tried.take(node))
            mean = np.bincount(node, value, size) / count
            spread = np.sqrt(np.maximum(np.bincount(node, value * value, size) / count - mean**2, 0))
            at = (mean + spread * random.uniform(-0.8, 0.8, size) + 1e-5).astype(np.float32)
            sums = group_sum(2 * node + (value > at.take(node)), weighted, 2 * size)
            gain = row_sums((row_sums(sums[:, :-1] ** 2) / (sums[:, -1] + 1)).reshape(size, 2))
            better = gain > best * 1.001
            best[better] = gain[better]
            column[better] = tried[better]
            cut[better] = at[better]
        node = 2 * node + (cells.take(first + column.take(node)) > cut.take(node))
        sums = group_sum(node, weighted, 2 * size)
        values = (sums[:, :-1] + _SHRINKAGE * np.repeat(values, 2, axis=0)) / (sums[:, -1:] + _SHRINKAGE)
        columns.append(column)
        cuts.append(cut)
    return columns, cuts, values
