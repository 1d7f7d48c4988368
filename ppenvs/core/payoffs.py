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

from ppenvs.core.checks import Array, require_memory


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

    def q(self, seat: int, policies: Sequence[Any]) -> Array:
        return self.against(seat, policies[1 - seat])

    def matrices(self) -> Array:
        """Each context's dense matrix, ``[C, X0·A0, X1·A1]``."""
        require_table(self.shape)
        return self._matrices()


def require_table(shape: tuple[int, ...], copies: int = 2) -> None:
    what = f"a table of shape {shape} ({8 * prod(shape) / 1e9:.3g} GB) with its working space"
    require_memory(8.0 * copies * prod(shape), what, "use fewer types, actions, contexts or players")


def _weighted(prior: Array, reward: Array) -> Array:
    """Prior times reward, as ``[C, X0·A0, X1·A1, ...]``."""
    players = prior.ndim - 1
    order = [0, *(axis for seat in range(1, players + 1) for axis in (seat, seat + players))]
    weights = prior.reshape(prior.shape + (1,) * players)
    table = np.multiply(weights.transpose(order), reward.transpose(order), order="C")
    return table.reshape(len(table), *(x * a for x, a in zip(table.shape[1::2], table.shape[2::2], strict=True)))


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


class Term(NamedTuple):
    """A product of four small tables. Each first axis has length C or 1."""

    types: Array  # [C, X0, X1]
    actions: Array  # [C, A0, A1]
    first: Array  # [C, X0, A0]
    second: Array  # [C, X1, A1]


class FactoredPayoff(TwoPlayerPayoff):
    """A sum of Kronecker terms: ``q`` costs X²A + XA² operations for each, not X²A²."""

    def __init__(self, terms: Sequence[Term], shape: tuple[int, ...]) -> None:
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
        return FactoredPayoff([Term(*(part.astype(dtype) for part in term)) for term in self.terms], self.shape)

    def select(self, contexts: Array) -> "FactoredPayoff":
        terms = [Term(*(part[contexts] if len(part) > 1 else part for part in term)) for term in self.terms]
        return FactoredPayoff(terms, (len(contexts), *self.shape[1:]))

    def _matrices(self) -> Array:
        contexts, x0, x1, a0, a1 = self.shape
        total = np.zeros((contexts, x0, a0, x1, a1))
        for types, actions, first, second in self.terms:
            left = (first[:, :, :, None] * types[:, :, None, :])[..., None]
            total += left * (actions[:, :, None, :] * second[:, None])[:, None]
        return total.reshape(contexts, x0 * a0, x1 * a1)


class SparsePayoff(TwoPlayerPayoff):
    """Zero outside some cells. ``matrix`` is a block-diagonal SciPy array ``[C·X0·A0, C·X1·A1]``."""

    def __init__(self, matrix: Any, shape: tuple[int, ...]) -> None:
        self.matrix = matrix
        self.shape = shape

    @classmethod
    def from_cells(cls, codes: Sequence[Array], values: Array, shape: tuple[int, ...]) -> "SparsePayoff":
        """``codes`` holds the five coordinates of the cells that have ``values``."""
        from scipy.sparse import csr_array

        kept = np.flatnonzero(values)
        context, x0, x1, a0, a1 = codes
        sides = [(shape[0], shape[1 + seat], shape[3 + seat]) for seat in (0, 1)]
        rows = np.ravel_multi_index((context[kept], x0[kept], a0[kept]), sides[0])
        columns = np.ravel_multi_index((context[kept], x1[kept], a1[kept]), sides[1])
        return cls(csr_array((values[kept], (rows, columns)), shape=tuple(map(prod, sides))), shape)

    def against(self, seat: int, rival: Array) -> Array:
        return np.reshape((self.matrix.T if seat else self.matrix) @ rival.ravel(), self.policy_shape(seat))

    def astype(self, dtype: type) -> "SparsePayoff":
        return SparsePayoff(self.matrix.astype(dtype), self.shape)

    def select(self, contexts: Array) -> "SparsePayoff":
        sizes = (prod(self.policy_shape(seat)[1:]) for seat in (0, 1))
        rows, columns = ((contexts[:, None] * size + np.arange(size)).ravel() for size in sizes)
        return SparsePayoff(self.matrix[rows][:, columns], (len(contexts), *self.shape[1:]))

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
    return DensePayoff.from_tables(prior, reward) if prior.ndim == 3 else TensorPayoff(prior, reward)
