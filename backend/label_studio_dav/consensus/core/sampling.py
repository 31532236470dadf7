"""Draws that depend on the tasks' names alone, so that one more vote or task barely changes a sample."""

import numpy as np


def draw(keys: np.ndarray, stream: int) -> np.ndarray:
    """A number between 0 and 1 for each key, as if at random, and independent between streams (SplitMix64)."""
    mixed = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15 * (stream + 1) % 2**64)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return ((mixed >> np.uint64(12)) + 0.5) / 2**52


def lowest(keys: np.ndarray, rows: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the rows, in order: those with the lowest keys, a sample that new rows barely disturb."""
    return rows if len(rows) <= count else np.sort(rows[np.argpartition(keys[rows], count)[:count]])


def folds(keys: np.ndarray, count: int = 5) -> list[np.ndarray]:
    """The positions in each of up to `count` folds. A key stays in its fold whatever the others are."""
    fold = keys % count
    return [np.flatnonzero(fold == number) for number in np.unique(fold)]
