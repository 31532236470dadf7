"""Blocks from one vector a task: embeddings in the task data, or descriptors of a file."""

from collections import Counter

import numpy as np
import pandas as pd

from label_studio_dav.consensus.core.features import Block
from label_studio_dav.features.table import standardise


def stack_vectors(values: pd.Series) -> tuple[np.ndarray, dict[int, str]]:
    """Tasks by numbers, NaN where there is no usable vector, and what is wrong with the bad ones, by row."""
    vectors = {row: vector for row, vector in enumerate(values) if isinstance(vector, np.ndarray)}
    lengths = Counter(len(vector) for vector in vectors.values() if np.isfinite(vector).all())
    width = max(lengths, key=lambda length: (lengths[length], length), default=1)
    matrix = np.full((len(values), width), np.nan)
    failures = {}
    for row, vector in vectors.items():
        if not np.isfinite(vector).all():
            failures[row] = "not a list of finite numbers"
        elif len(vector) != width:
            failures[row] = f"{len(vector)} numbers where other tasks have {width}"
        else:
            matrix[row] = vector
    return matrix, failures


def embedding_block(name: str, matrix: np.ndarray) -> Block:
    """Rows of unit length, and of zeros where a row is NaN."""
    matrix = np.nan_to_num(matrix)
    lengths = np.linalg.norm(matrix, axis=1, keepdims=True)
    return Block(name, "embedding", (matrix / np.where(lengths > 0, lengths, 1)).astype(np.float32))


def measurement_block(name: str, matrix: np.ndarray) -> Block | None:
    """Standardised columns, for numbers that each have a scale of their own. None if none of them varies."""
    columns = [column for values in matrix.T if (column := standardise(values)) is not None]
    return Block(name, "table", np.column_stack(columns)) if columns else None


def grouped_block(name: str, matrix: np.ndarray, *, widths: list[int]) -> Block | None:
    """Centred columns, for groups of numbers that share a scale, such as the bins of a histogram.

    Each group gets the same total variance, and the mean variance is 1. Scaling column by column would blow up
    the noise in bins that are nearly always empty. None if nothing varies.
    """
    known = np.isfinite(matrix).all(axis=1)
    groups = []
    for group in np.split(matrix, np.cumsum(widths)[:-1], axis=1):
        variances = group[known].var(axis=0, dtype=float)
        if (varies := variances > 1e-10).any():
            centred = group[:, varies] - group[known].mean(axis=0, dtype=float)[varies].astype(np.float32)
            groups.append(np.nan_to_num(centred) / np.float32(np.sqrt(variances.sum())))
    if not groups:
        return None
    joined = np.hstack(groups)
    return Block(name, "table", joined * np.float32(np.sqrt(joined.shape[1] / len(groups))))


def vector_block(name: str, matrix: np.ndarray) -> Block | None:
    """A long vector is taken for a model's embedding, and a short one for a list of measurements."""
    return embedding_block(name, matrix) if matrix.shape[1] >= 64 else measurement_block(name, matrix)
