"""A log reduced to its distinct cells, which is all that the tabular learners need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.spec import Spec
from ppenvs.data.format import code_columns, code_dtype, reward_columns

DENSE_CELLS = 2**20
"""Up to this many cells, or twice the rows, counting into a full table is quicker than sorting."""
MOST_DENSE_CELLS = 8 * DENSE_CELLS
"""A full table of this size takes 64 megabytes for each sum, in each of several threads."""
MOST_CELLS_A_ROW = 64
"""Past this, clearing and scanning a full table takes longer than sorting the rows."""


@dataclass(frozen=True)
class Counts:
    """The cells (context, types, actions) that a log visits, in lexicographic order.

    Attributes:
        spec: The log's grids.
        codes: The cells' coordinates: one array ``[cells]`` for each axis of ``spec.shape``.
        visits: ``[cells]``: the rows in each cell.
        sums: ``[players, cells]``: the sum of each player's rewards. A zero-sum log has only
            player 0's.
        squares: Like ``sums``, of the squared rewards. None where rewards are deterministic.
    """

    spec: Spec
    codes: tuple[Array, ...]
    visits: Array
    sums: Array
    squares: Array | None

    @property
    def rows(self) -> int:
        """The number of rows that were counted."""
        return int(self.visits.sum())

    def mean(self, player: int) -> Array:
        """``[cells]``: the player's mean reward in each cell."""
        if player < len(self.sums):
            return self.sums[player] / self.visits
        return self.spec.constant_sum - self.sums[0] / self.visits

    def scatter(self, player: int) -> Array:
        """``[cells]``: the sum of squared deviations from ``mean`` in each cell."""
        if self.squares is None:
            return np.zeros(len(self.visits))
        seat = min(player, len(self.sums) - 1)  # in a zero-sum log both seats scatter alike
        return np.maximum(self.squares[seat] - self.sums[seat] ** 2 / self.visits, 0)

    def contexts(self) -> tuple[Array, Array]:
        """The codes of the logged contexts, and the rows in each."""
        codes, ranks = np.unique(self.codes[self.spec.axes.context], return_inverse=True)
        return codes, np.bincount(ranks, self.visits)

    def total(self, axes: Sequence[int], weights: Array | None = None) -> Array:
        """Add the cells up into a dense table.

        Args:
            axes: The table's axes, as ``spec.axes`` names them.
            weights: ``[cells]``: what to add up. By default, the visits.

        Returns:
            The sums over all other axes.

        Raises:
            TooLargeError: If the table does not fit in memory.
        """
        codes, shape = self._along(axes)
        size = 16.0 * prod(shape)  # the table, and one working copy for the caller
        require_memory(size, f"a table of counts of shape {shape}", "use fewer contexts or types")
        weights = self.visits if weights is None else weights
        return np.bincount(flat_index(codes, shape), weights, prod(shape)).reshape(shape)

    def pooled(self, axes: Sequence[int]) -> Array:
        """Count, for each cell, the rows that agree with it on some axes.

        Args:
            axes: The axes, as ``spec.axes`` names them.

        Returns:
            ``[cells]``: for the context alone, the rows in the cell's context, and so on.
        """
        keys = _keys(*self._along(axes))
        if keys.dtype.kind != "i" or keys.max() > max(DENSE_CELLS, 4 * len(keys)):
            keys = np.unique(keys, return_inverse=True)[1]
        return np.bincount(keys, self.visits)[keys]

    def _along(self, axes: Sequence[int]) -> tuple[list[Array], list[int]]:
        shape = self.spec.shape
        return [self.codes[axis] for axis in axes], [shape[axis] for axis in axes]


Tally = tuple[Array, list[Array]]
"""Sorted distinct keys, and for each its visits, reward sums and sums of squares."""


def flat_index(codes: Sequence[Array], shape: Sequence[int]) -> Array:
    """``np.ravel_multi_index``, several times quicker, for codes that are already checked."""
    flat: Array = codes[0].astype(code_dtype(prod(shape)))
    for code, size in zip(codes[1:], shape[1:], strict=True):
        flat *= size
        np.add(flat, code, out=flat, casting="unsafe")
    return flat.astype(np.int64, copy=False)


def _keys(codes: Sequence[Array], shape: Sequence[int]) -> Array:
    """One sortable key for each row: its flat index, or its bytes where that would overflow."""
    if prod(shape) < 2**63:
        return flat_index(codes, shape)
    return np.stack(codes, axis=1).astype(">i8").view(f"V{8 * len(shape)}")[:, 0]


def _codes(keys: Array, shape: Sequence[int]) -> tuple[Array, ...]:
    """The inverse of ``_keys``."""
    dtypes = [code_dtype(size) for size in shape]
    if keys.dtype.kind == "V":
        columns = keys.view(">i8").reshape(len(keys), -1).T
        return tuple(column.astype(dtype) for column, dtype in zip(columns, dtypes, strict=True))
    codes = []
    for size, dtype in zip(shape[::-1], dtypes[::-1], strict=True):
        rest = keys // size  # NumPy divides by a constant quickly, but has no such remainder
        codes.append(keys.astype(dtype) - rest.astype(dtype) * size)  # the overflows cancel
        keys = rest
    return tuple(codes[::-1])


def _sorted(keys: Array, cells: int) -> tuple[Array, Array]:
    """The keys in order, and where each came from. Sorting both as one number beats ``argsort``."""
    shift = len(keys).bit_length()
    if cells << shift >= 2**63:
        order = np.argsort(keys, kind="stable")
        return keys[order], order
    packed = keys << shift
    packed |= np.arange(len(keys))
    packed.sort()
    order = packed & ((1 << shift) - 1)
    packed >>= shift
    return packed, order


def _is_dense(cells: int, rows: int) -> bool:
    affordable = min(max(DENSE_CELLS, 2 * rows), MOST_DENSE_CELLS)
    return cells <= min(affordable, MOST_CELLS_A_ROW * rows)


def _reduce_dense(parts: Iterable[tuple[Array, Sequence[Array | None]]], cells: int) -> Tally:
    totals: list[Array] = []
    for keys, weights in parts:
        totals = totals or [np.zeros(cells) for _ in weights]
        for total, weight in zip(totals, weights, strict=True):
            np.add.at(total, keys, 1.0 if weight is None else weight)
    seen = np.flatnonzero(totals[0] > 0)
    return seen, [total[seen] for total in totals]


def _reduce(keys: Array, weights: Sequence[Array | None], cells: int) -> Tally:
    """Sums of each of ``weights`` (None counts rows) over equal keys."""
    if _is_dense(cells, len(keys)):
        return _reduce_dense([(keys, weights)], cells)
    keys, order = _sorted(keys, cells)
    firsts = np.concatenate([[True], keys[1:] != keys[:-1]])
    keys = keys.compress(firsts)
    groups = firsts.cumsum()  # counted from 1
    sums = []
    for weight in weights:
        ordered = None if weight is None else weight.take(order)
        sums.append(np.bincount(groups, ordered)[1:])
    return keys, sums


def _paid_seats(spec: Spec) -> int:
    """The seats whose rewards are counted. In a zero-sum log, the second's follow."""
    return 1 if spec.zero_sum else spec.players


def counted_columns(spec: Spec) -> list[str]:
    """The columns that counting reads."""
    return code_columns(spec) + reward_columns(spec)[: _paid_seats(spec)]


def _keyed(spec: Spec, rows: pa.RecordBatch) -> tuple[Array, list[Array | None]]:
    """Each row's key, and what to add up."""
    columns = [np.asarray(rows[name]) for name in counted_columns(spec)]
    codes = columns[: len(spec.shape)]
    rewards = columns[len(spec.shape) :]
    squares = [] if spec.deterministic else [reward**2 for reward in rewards]
    return _keys(codes, spec.shape), [None, *rewards, *squares]


def tally(spec: Spec, rows: pa.RecordBatch) -> Tally:
    """Counts one batch of ``counted_columns``."""
    return _reduce(*_keyed(spec, rows), spec.cells)


def tally_all(spec: Spec, batches: Iterable[pa.RecordBatch], rows: int) -> Tally:
    """Counts batches that hold ``rows`` rows in all."""
    if _is_dense(spec.cells, rows):
        return _reduce_dense((_keyed(spec, batch) for batch in batches), spec.cells)
    return merge(spec, (tally(spec, batch) for batch in batches))


def merge(spec: Spec, tallies: Iterable[Tally]) -> Tally:
    """Adds tallies up, holding at most about twice the distinct cells at a time."""
    held: list[Tally] = []
    waiting_cells = 0
    for part in tallies:
        waiting_cells += len(part[0]) if held else 0
        held.append(part)
        merged_cells = len(held[0][0])  # a name for the arrays would keep them from being freed
        if waiting_cells > max(merged_cells, DENSE_CELLS):
            _collapse(held, spec.cells)
            waiting_cells = 0
    _collapse(held, spec.cells)
    return held[0]


def _collapse(held: list[Tally], cells: int) -> None:
    """Replace the tallies by their sum. In place, so that they are freed before it is sorted."""
    if len(held) == 1:
        return
    keys = np.concatenate([keys for keys, _ in held])
    columns = list(map(np.concatenate, zip(*(sums for _, sums in held), strict=True)))
    held.clear()
    held.append(_reduce(keys, columns, cells))


def to_counts(spec: Spec, total: Tally) -> Counts:
    """The tally of a whole log, with its keys turned back into codes."""
    keys, (visits, *moments) = total
    paid = _paid_seats(spec)
    squares = None if spec.deterministic else np.stack(moments[paid:])
    visits = visits.astype(np.int64, copy=False)
    codes = _codes(keys, spec.shape)
    sums = np.stack(moments[:paid])
    for array in (*codes, visits, sums, squares):
        if array is not None:
            array.flags.writeable = False  # every learner and every bound reads the same ones
    return Counts(spec, codes, visits, sums, squares)
