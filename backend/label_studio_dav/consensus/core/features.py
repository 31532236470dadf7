"""Task content as the domain voters see it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import sparse


@dataclass(frozen=True)
class Block:
    """One view of the content, as a finite float32 matrix of tasks by columns.

    `table` is dense with standardised columns, `embedding` is dense with rows of unit length,
    and `terms` is sparse with rows of unit length.
    """

    name: str
    geometry: Literal["table", "embedding", "terms"]
    matrix: np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Features:
    """Blocks over the same tasks. A task that is not `readable` gets no domain vote and trains no voter."""

    blocks: tuple[Block, ...]
    readable: np.ndarray

    def take(self, rows: np.ndarray) -> Features:
        """The given rows, in that order."""
        return Features(tuple(Block(b.name, b.geometry, b.matrix[rows]) for b in self.blocks), self.readable[rows])
