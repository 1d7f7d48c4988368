"""Expected rewards as functions of the players' policies: the one interface that solvers see.

A payoff is a reward weighted by the prior. Its ``q`` is the local Q-value of equations 18 and 19 times
the probability of the observation, so ``(q * policy).sum()`` is the expected reward and
``q.max(-1).sum()`` the value of a best response.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory, require_memory

LARGE_TABLE = 2**18  # cells in a context, from which copying a table costs more than using it once
SPARSE_COST = 12  # a stored entry of a sparse matrix takes as long as this many of a dense one

Profile = Sequence[Any]


class Payoff(ABC):
    shape: tuple[int, ...]
    """``[C, X0, X1, ..., A0, A1, ...]``."""

    @abstractmethod
    def q(self, seat: int, policies: Sequence[Any]) -> Array:
        """``[C, X, A]`` for ``seat`` against the others' policies. ``policies[seat]`` is not read."""

    def policy_shape(self, seat: int) -> tuple[int, int, int]:
        return self.shape[0], self.shape[1 + seat], self.shape[1 + len(self.shape) // 2 + seat]


class TwoPlayerPayoff(Payoff):
    """One reward as a bilinear form, which either seat can be evaluated against."""

    @abstractmethod
    def against(self, seat: int, rival: Array) -> Array:
        """``q`` of ``seat`` against the policy ``rival``. The reward is not negated for seat 1."""

    @abstractmethod
    def astype(self, dtype: type) -> "TwoPlayerPayoff": ...

    @abstractmethod
    def select(self, contexts: Array) -> "TwoPlayerPayoff":
        """The payoff in just these contexts, with their weights unchanged."""

    @abstractmethod
    def _matrices(self) -> Array: ...

    def block(self, rows: Array, columns: Array) -> Array:
        """Some rows and columns of the matrix of a payoff that has one context."""
        return (
            self.matrices()[0].take(rows, axis=0).take(columns, axis=1, mode="wrap")
        )  # the quickest mode

    @property
    def work(self) -> float:
        """The cost of ``against``, in entries of a dense matrix."""
        return prod(self.shape)

    def quickest(self) -> "TwoPlayerPayoff":
        """The same payoff, to rounding, in the form that is best for many calls of ``against``."""
        return self

    def q(self, seat: int, policies: Sequence[Any]) -> Array:
        return self.against(seat, policies[1 - seat])

    def matrices(self) -> Array:
        """Each context's dense matrix, ``[C, X0·A0, X1·A1]``."""
        require_table(self.shape)
        return self._matrices()


def require_table(shape: tuple[int, ...], copies: int = 2) -> None:
    what = f"a table of shape {shape} ({8 * prod(shape) / 1e9:.3g} GB) with its working space"
    require_memory(
        8.0 * copies * prod(shape), what, "use fewer types, actions, contexts or players"
    )


def _cast(table: Array, dtype: type) -> Array:
    """Entries far below the largest become 0 in float32, because denormal products are slow."""
    if dtype is np.float32:
        table = np.where(np.abs(table) < 1e-20 * np.abs(table).max(), 0.0, table)
    return table.astype(dtype, copy=False)


def _weighted(prior: Array, reward: Array, dtype: type = np.float64) -> Array:
    """Prior times reward, as ``[C, X0·A0, X1·A1, ...]``."""
    players = prior.ndim - 1
    order = [0, *(axis for seat in range(1, players + 1) for axis in (seat, seat + players))]
    weights = prior.reshape(prior.shape + (1,) * players)
    table: Array = np.empty([reward.shape[axis] for axis in order], dtype)
    np.multiply(weights, reward, out=table.transpose(np.argsort(order)))
    return table.reshape(
        len(table), *(x * a for x, a in zip(table.shape[1::2], table.shape[2::2], strict=True))
    )


class DensePayoff(TwoPlayerPayoff):
    def __init__(self, matrices: Array, shape: tuple[int, ...]) -> None:
        self._dense = matrices
        self.shape = shape

    @classmethod
    def from_tables(cls, prior: Array, reward: Array) -> "DensePayoff":
        return cls(_weighted(prior, reward), reward.shape)

    def against(self, seat: int, rival: Array) -> Array:
        flat = rival.reshape(len(rival), 1, -1)
        return (flat @ (self._dense if seat else self._dense.mT)).reshape(self.policy_shape(seat))

    def astype(self, dtype: type) -> "DensePayoff":
        return DensePayoff(self._dense.astype(dtype, copy=False), self.shape)

    def select(self, contexts: Array) -> "DensePayoff":
        return DensePayoff(self._dense[contexts], (len(contexts), *self.shape[1:]))

    def matrices(self) -> Array:
        return self._dense

    _matrices = matrices


class KroneckerTerm(NamedTuple):
    """A product of four small tables. Each first axis has length C or 1."""

    types: Array  # [C, X0, X1]
    actions: Array  # [C, A0, A1]
    first: Array  # [C, X0, A0]
    second: Array  # [C, X1, A1]


class FactoredPayoff(TwoPlayerPayoff):
    """A sum of Kronecker terms: ``q`` costs X²A + XA² operations for each, not X²A²."""

    def __init__(self, terms: Sequence[KroneckerTerm], shape: tuple[int, ...]) -> None:
        self.terms = list(terms)
        self.shape = shape

    def against(self, seat: int, rival: Array) -> Array:
        total = np.zeros(self.policy_shape(seat), rival.dtype)
        for types, actions, first, second in self.terms:
            if seat:
                total += second * (types.mT @ (rival * first) @ actions)
            else:
                total += first * (types @ (rival * second) @ actions.mT)
        return total

    def astype(self, dtype: type) -> "FactoredPayoff":
        return FactoredPayoff(
            [KroneckerTerm(*(_cast(part, dtype) for part in term)) for term in self.terms],
            self.shape,
        )

    @property
    def work(self) -> float:
        contexts, x0, x1, a0, a1 = self.shape
        products, passes = x0 * a1 * (x1 + a0) / 4, 8 * (x0 * a0 + x1 * a1)
        return len(self.terms) * (contexts * (products + passes) + 60_000)

    def quickest(self) -> TwoPlayerPayoff:
        return (
            DensePayoff(self.matrices(), self.shape) if 4 * prod(self.shape) < self.work else self
        )

    def block(self, rows: Array, columns: Array) -> Array:
        (x0, a0), (x1, a1) = np.divmod(rows, self.shape[3]), np.divmod(columns, self.shape[4])
        total = np.zeros((len(rows), len(columns)))
        for types, actions, first, second in self.terms:
            part = (types[0, x0] * first[0, x0, a0, None]).take(x1, axis=1)
            part *= (actions[0][:, a1] * second[0, x1, a1]).take(a0, axis=0)
            total += part
        return total

    def select(self, contexts: Array) -> "FactoredPayoff":
        terms = [
            KroneckerTerm(*(part[contexts] if len(part) > 1 else part for part in term))
            for term in self.terms
        ]
        return FactoredPayoff(terms, (len(contexts), *self.shape[1:]))

    def _matrices(self) -> Array:
        contexts, x0, x1, a0, a1 = self.shape
        total = np.zeros((contexts, x0, a0, x1, a1))
        for types, actions, first, second in self.terms:
            left = (first[:, :, :, None] * types[:, :, None, :])[..., None]
            total += left * (actions[:, :, None, :] * second[:, None])[:, None]
        return total.reshape(contexts, x0 * a0, x1 * a1)


class TablePayoff(TwoPlayerPayoff):
    """A prior and a large reward table, used where they lie."""

    SAMPLED_ROWS = 48
    MOST_TERMS = 16

    def __init__(self, prior: Array, reward: Array) -> None:
        self._prior, self._reward, self.shape = prior, reward, reward.shape

    def against(self, seat: int, rival: Array) -> Array:
        if seat:
            return np.einsum(
                "cxy,cxyb->cyb", self._prior, (rival[:, :, None, None] @ self._reward)[:, :, :, 0]
            )
        return np.einsum(
            "cxy,cxya->cxa", self._prior, (self._reward @ rival[:, None, :, :, None])[..., 0]
        )

    def astype(self, dtype: type) -> DensePayoff:
        require_table(self.shape, copies=1)
        return DensePayoff(
            _weighted(_cast(self._prior, dtype).astype(float), self._reward, dtype), self.shape
        )

    def select(self, contexts: Array) -> "TablePayoff":
        index: Any = slice(contexts[0], contexts[0] + 1) if len(contexts) == 1 else contexts
        return TablePayoff(self._prior[index], self._reward[index])

    def block(self, rows: Array, columns: Array) -> Array:
        _, _, types, height, width = self.shape
        (x0, a0), (x1, a1) = np.divmod(rows, height), np.divmod(columns, width)
        cells = ((x0 * types * height + a0) * width)[:, None] + (x1 * height * width + a1)
        return self._reward.take(cells) * self._prior[0, x0].take(x1, axis=1)

    def quickest(self) -> TwoPlayerPayoff:
        """A sum of Kronecker terms if, as in an auction, all type pairs mix the same few tables of actions."""
        _, x0, x1, a0, a1 = self.shape
        rng, pairs = np.random.default_rng(0), self._reward.reshape(-1, a0 * a1)
        sample = pairs[rng.integers(len(pairs), size=self.SAMPLED_ROWS)]
        sample /= np.abs(sample).max() or 1.0
        sizes, mixtures = np.linalg.eigh(sample @ sample.T)
        mixtures = mixtures[:, sizes > 1e-13 * sizes[-1]]
        if not 0 < mixtures.shape[1] <= self.MOST_TERMS:
            return self
        basis, probe = np.linalg.qr(sample.T @ mixtures)[0], rng.normal(size=a0 * a1)
        *weights, outside = (pairs @ np.c_[basis, probe - basis @ (probe @ basis)]).T
        if np.abs(outside).max() > 1e-14 * np.abs(weights).max():
            return self
        ones = np.ones((1, x0, a0)), np.ones((1, x1, a1))
        terms = [
            KroneckerTerm(
                self._prior * weight.reshape(self._prior.shape), actions.reshape(1, a0, a1), *ones
            )
            for weight, actions in zip(weights, np.ascontiguousarray(basis.T), strict=True)
        ]
        return min(self, FactoredPayoff(terms, self.shape), key=lambda payoff: payoff.work)

    def _matrices(self) -> Array:
        return _weighted(self._prior, self._reward)


class SparsePayoff(TwoPlayerPayoff):
    """Zero outside some cells. ``matrix`` is a block-diagonal SciPy array ``[C·X0·A0, C·X1·A1]``."""

    def __init__(self, matrix: Any, shape: tuple[int, ...]) -> None:
        self.matrix = matrix.tocsr()
        self._sides = self.matrix, self.matrix.T
        self.shape = shape

    @classmethod
    def from_cells(
        cls, codes: Sequence[Array], values: Array, shape: tuple[int, ...]
    ) -> "SparsePayoff":
        """``codes`` holds the five coordinates of the cells that have ``values``."""
        from scipy.sparse import csr_array

        kept = np.flatnonzero(values)
        context, x0, x1, a0, a1 = codes
        sides = [(shape[0], shape[1 + seat], shape[3 + seat]) for seat in (0, 1)]
        index = np.int32 if max(map(prod, sides)) < 2**31 else np.int64
        rows = np.ravel_multi_index((context[kept], x0[kept], a0[kept]), sides[0]).astype(index)
        columns = np.ravel_multi_index((context[kept], x1[kept], a1[kept]), sides[1]).astype(index)
        return cls(csr_array((values[kept], (rows, columns)), shape=tuple(map(prod, sides))), shape)

    def against(self, seat: int, rival: Array) -> Array:
        return np.reshape(self._sides[seat] @ rival.ravel(), self.policy_shape(seat))

    def astype(self, dtype: type) -> "SparsePayoff":
        return SparsePayoff(self.matrix.astype(dtype, copy=False), self.shape)

    def select(self, contexts: Array) -> "SparsePayoff":
        height, width = (prod(self.policy_shape(seat)[1:]) for seat in (0, 1))
        kept = self.matrix[(contexts[:, None] * height + np.arange(height)).ravel()]
        shifts = ((np.arange(len(contexts)) - contexts) * width).repeat(
            np.diff(kept.indptr[::height])
        )
        parts = kept.data, kept.indices + shifts.astype(kept.indices.dtype), kept.indptr
        matrix = type(kept)(parts, shape=(len(contexts) * height, len(contexts) * width))
        return SparsePayoff(matrix, (len(contexts), *self.shape[1:]))

    def block(self, rows: Array, columns: Array) -> Array:
        return np.asarray(self.matrix[rows][:, columns].toarray())

    @property
    def work(self) -> float:
        return float(SPARSE_COST * (self.matrix.nnz + max(self.matrix.shape)))

    def quickest(self) -> TwoPlayerPayoff:
        cells = prod(self.shape)
        dense = 2 * cells < self.work and fits_in_memory(32.0 * cells)
        return DensePayoff(self._matrices(), self.shape) if dense else self

    def _matrices(self) -> Array:
        height, width = (prod(self.policy_shape(seat)[1:]) for seat in (0, 1))
        cells = self.matrix.tocoo()
        dense = np.zeros((self.shape[0] * height, width))
        dense[cells.row, cells.col % width] = cells.data
        return dense.reshape(-1, height, width)


class TensorPayoff(Payoff):
    """A dense table for any number of players."""

    def __init__(self, prior: Array, reward: Array) -> None:
        self._table = _weighted(prior, reward)
        self.shape = reward.shape

    def q(self, seat: int, policies: Sequence[Any]) -> Array:
        table, contexts = self._table, self.shape[0]
        for policy in policies[:seat]:
            flat = policy.reshape(contexts, 1, -1)
            table = flat @ table.reshape(contexts, flat.shape[2], -1)
        for policy in policies[:seat:-1]:
            flat = policy.reshape(contexts, -1, 1)
            table = table.reshape(contexts, -1, flat.shape[1]) @ flat
        return table.reshape(self.policy_shape(seat))


def dense_payoff(prior: Array, reward: Array) -> Payoff:
    """The payoff of a prior table and a reward table, for any number of players."""
    if prior.ndim > 3:
        return TensorPayoff(prior, reward)
    if reward[0].size >= LARGE_TABLE and reward[0, 0, 0].size >= 256:
        return TablePayoff(prior, np.ascontiguousarray(reward))
    return DensePayoff.from_tables(prior, reward)
