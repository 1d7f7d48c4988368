"""A log reduced to its distinct cells, which is all that the tabular learners need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.spec import Spec
from ppenvs.data.format import code_columns, reward_columns

DENSE_CELLS = (
    2**20
)  # up to this size, or a few times the rows, counting into a full table is quickest


@dataclass(frozen=True)
class Counts:
    """The cells (context, types, actions) that a log visits, in lexicographic order."""

    spec: Spec
    codes: tuple[Array, ...]
    """The cells' coordinates, one array ``[cells]`` for each axis of ``spec.shape``."""
    visits: Array
    """Rows in each cell."""
    sums: Array
    """``[players, cells]``: the sum of each player's rewards. A zero-sum log has only player 0's."""
    squares: Array | None
    """Like ``sums``, of the squared rewards. None where rewards are declared deterministic."""

    @property
    def rows(self) -> int:
        return int(self.visits.sum())

    def mean(self, player: int) -> Array:
        """The player's mean reward in each cell."""
        if player < len(self.sums):
            return self.sums[player] / self.visits
        return self.spec.constant_sum - self.sums[0] / self.visits

    def scatter(self, player: int) -> Array:
        """The sum of squared deviations from ``mean`` in each cell."""
        if self.squares is None:
            return np.zeros(len(self.visits))
        row = min(player, len(self.sums) - 1)
        return np.maximum(self.squares[row] - self.sums[row] ** 2 / self.visits, 0)

    def contexts(self) -> tuple[Array, Array]:
        """The codes of the logged contexts, and the rows in each."""
        codes, ranks = np.unique(self.codes[0], return_inverse=True)
        return codes, np.bincount(ranks, self.visits)

    def total(self, axes: Sequence[int], weights: Array | None = None) -> Array:
        """The dense table over some axes of the summed ``weights`` (by default, visits) of the cells."""
        shape = [self.spec.shape[axis] for axis in axes]
        require_memory(
            16.0 * prod(shape), f"a table of counts of shape {shape}", "use fewer contexts or types"
        )
        flat = flat_index([self.codes[axis] for axis in axes], shape)
        return np.bincount(flat, self.visits if weights is None else weights, prod(shape)).reshape(
            shape
        )

    def pooled(self, axes: Sequence[int]) -> Array:
        """For each cell, the rows that agree with it on some axes: N(c) for ``[0]``, and so on."""
        keys = _keys([self.codes[axis] for axis in axes], [self.spec.shape[axis] for axis in axes])
        if keys.dtype.kind != "i" or keys.max() > max(DENSE_CELLS, 4 * len(keys)):
            keys = np.unique(keys, return_inverse=True)[1]
        return np.bincount(keys, self.visits)[keys]


Tally = tuple[Array, list[Array]]
"""Sorted distinct keys, and for each its visits, reward sums and sums of squares."""


def flat_index(codes: Sequence[Array], shape: Sequence[int]) -> Array:
    """``np.ravel_multi_index`` for codes that are already checked, which is several times quicker."""
    flat: Array = codes[0].astype(np.int32 if prod(shape) < 2**31 else np.int64)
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
    dtypes: list[Any] = [np.int32 if size < 2**31 else np.int64 for size in shape]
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
    return cells <= min(max(DENSE_CELLS, 2 * min(rows, 4 * DENSE_CELLS)), 64 * rows)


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
    keys, groups = keys.compress(firsts), firsts.cumsum()
    return keys, [
        np.bincount(groups, None if weight is None else weight.take(order))[1:]
        for weight in weights
    ]


def counted_columns(spec: Spec) -> list[str]:
    return code_columns(spec) + reward_columns(spec)[: 1 if spec.zero_sum else None]


def _keyed(spec: Spec, rows: pa.RecordBatch) -> tuple[Array, list[Array | None]]:
    """Each row's key, and what to add up."""
    columns = [np.asarray(rows[name]) for name in counted_columns(spec)]
    codes, rewards = columns[: len(spec.shape)], columns[len(spec.shape) :]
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

    def collapse() -> None:
        if len(held) > 1:
            keys = np.concatenate([keys for keys, _ in held])
            columns = [
                np.concatenate(parts) for parts in zip(*(sums for _, sums in held), strict=True)
            ]
            held.clear()
            held.append(_reduce(keys, columns, spec.cells))

    for part in tallies:
        held.append(part)
        if sum(len(keys) for keys, _ in held[1:]) > max(len(held[0][0]), DENSE_CELLS):
            collapse()
    collapse()
    return held[0]


def to_counts(spec: Spec, total: Tally) -> Counts:
    keys, (visits, *moments) = total
    paid = 1 if spec.zero_sum else spec.players
    squares = None if spec.deterministic else np.stack(moments[paid:])
    visits = visits.astype(np.int64, copy=False)
    codes = _codes(keys, spec.shape)
    sums = np.stack(moments[:paid])
    for array in (*codes, visits, sums, squares):
        if array is not None:
            array.flags.writeable = False  # every learner and every bound reads the same ones
    return Counts(spec, codes, visits, sums, squares)
