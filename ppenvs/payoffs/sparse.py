"""Two-player payoffs that are zero outside some cells, such as those that a log visited."""

from collections.abc import Sequence
from math import prod
from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory
from ppenvs.payoffs.base import AXES, TwoPlayerPayoff
from ppenvs.payoffs.dense import DensePayoff

if TYPE_CHECKING:  # SciPy is slow to import
    from scipy.sparse import sparray

SPARSE_COST = 12
"""A stored entry of a sparse matrix takes as long as this many of a dense one."""
DENSE_MARGIN = 2
"""How much cheaper a dense matrix must be to use before it repays being built."""
DENSE_BYTES = 32.0
"""For each cell: a dense matrix, and room for the copies that a solver makes of it."""


class SparsePayoff(TwoPlayerPayoff):
    """One sparse matrix over all contexts.

    Args:
        matrix: A block-diagonal SciPy array ``[C·X0·A0, C·X1·A1]``.
        shape: ``[C, X0, X1, A0, A1]``.
    """

    def __init__(self, matrix: "sparray", shape: tuple[int, ...]) -> None:
        self.matrix = matrix.tocsr()
        self._sides = self.matrix, self.matrix.T
        self.shape = shape

    @classmethod
    def from_cells(
        cls, codes: Sequence[Array], values: Array, shape: tuple[int, ...]
    ) -> "SparsePayoff":
        """The payoff with these entries.

        Args:
            codes: The cells' context, two types and two actions, each ``[n]``.
            values: The prior times the reward ``[n]`` in those cells.
            shape: ``[C, X0, X1, A0, A1]``.

        Returns:
            The payoff.
        """
        from scipy.sparse import csr_array

        kept = np.flatnonzero(values)
        sides = [tuple(shape[axis] for axis in AXES.policy(seat)) for seat in (0, 1)]
        sizes = tuple(map(prod, sides))
        index_type = np.int32 if max(sizes) < 2**31 else np.int64
        indices = []
        for seat, side in enumerate(sides):
            choices = [codes[axis][kept] for axis in AXES.policy(seat)]
            indices.append(np.ravel_multi_index(choices, side).astype(index_type))
        return cls(csr_array((values[kept], tuple(indices)), shape=sizes), shape)

    def against(self, seat: int, rival: Array) -> Array:
        """One sparse product."""
        return np.reshape(self._sides[seat] @ rival.ravel(), self.policy_shape(seat))

    def astype(self, dtype: type) -> "SparsePayoff":
        """The matrix in another precision."""
        return SparsePayoff(self.matrix.astype(dtype, copy=False), self.shape)

    def select(self, contexts: Array) -> "SparsePayoff":
        """These contexts' blocks, moved up the diagonal."""
        count = len(contexts)
        height, width = self._block_shape
        rows = contexts[:, None] * height + np.arange(height)
        kept = self.matrix[rows.ravel()]
        entries = np.diff(kept.indptr[::height])  # in each block
        shifts = ((np.arange(count) - contexts) * width).repeat(entries)
        columns = kept.indices + shifts.astype(kept.indices.dtype)
        parts = kept.data, columns, kept.indptr
        matrix = type(kept)(parts, shape=(count * height, count * width))
        return SparsePayoff(matrix, (count, *self.shape[1:]))

    def block(self, rows: Array, columns: Array) -> Array:
        """The entries ``[m, n]``, as a dense array."""
        return np.asarray(self.matrix[rows][:, columns].toarray())

    @property
    def work(self) -> float:
        """The cost of ``against``, in entries of a dense matrix."""
        return float(SPARSE_COST * (self.matrix.nnz + max(self.matrix.shape)))

    def quickest(self) -> TwoPlayerPayoff:
        """Dense matrices, if enough of their entries are filled and they fit in memory."""
        cells = prod(self.shape)
        if DENSE_MARGIN * cells < self.work and fits_in_memory(DENSE_BYTES * cells):
            return DensePayoff(self._matrices(), self.shape)
        return self

    @property
    def _block_shape(self) -> tuple[int, int]:
        _, x0, x1, a0, a1 = self.shape
        return x0 * a0, x1 * a1

    def _matrices(self) -> Array:
        height, width = self._block_shape
        cells = self.matrix.tocoo()
        dense = np.zeros((self.matrix.shape[0], width))
        dense[cells.row, cells.col % width] = cells.data
        return dense.reshape(-1, height, width)
