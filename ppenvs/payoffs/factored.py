"""Two-player payoffs that are short sums of products of small tables, as auctions are."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs.base import AXES, TwoPlayerPayoff, without_denormals
from ppenvs.payoffs.dense import DensePayoff

PAIRS = (
    (AXES.type(0), AXES.type(1)),
    (AXES.action(0), AXES.action(1)),
    (AXES.type(0), AXES.action(0)),
    (AXES.type(1), AXES.action(1)),
)
"""The axes, beside the context's, of each of ``KroneckerTerm``'s tables."""

# The cost of a term, in the time that a matrix-vector product takes for one entry.
PRODUCT_COST = 1 / 4
"""A multiplication in a product of two matrices, which reuses what it loads."""
PASS_COST = 8
"""An entry of a policy, which is multiplied, stored and added in separate passes."""
CALL_COST = 60_000
"""NumPy's overhead for a term's half-dozen calls."""
DENSE_MARGIN = 4
"""How much cheaper a dense matrix must be to use before it repays being built."""


class KroneckerTerm(NamedTuple):
    """A product of four small tables. Each first axis has length C or 1.

    Attributes:
        types: ``[C, X0, X1]``, which includes the prior.
        actions: ``[C, A0, A1]``.
        first: Seat 0's ``[C, X0, A0]``.
        second: Seat 1's ``[C, X1, A1]``.
    """

    types: Array
    actions: Array
    first: Array
    second: Array


class FactoredPayoff(TwoPlayerPayoff):
    """A sum of Kronecker terms: ``q`` costs X²A + XA² operations for each, not X²A².

    Args:
        terms: The terms.
        shape: ``[C, X0, X1, A0, A1]``.
    """

    def __init__(self, terms: Sequence[KroneckerTerm], shape: tuple[int, ...]) -> None:
        self.terms = list(terms)
        self.shape = shape

    def against(self, seat: int, rival: Array) -> Array:
        """Two small matrix products for each term."""
        total = np.zeros(self.policy_shape(seat), rival.dtype)
        for types, actions, first, second in self.terms:
            if seat:
                total += second * (types.mT @ (rival * first) @ actions)
            else:
                total += first * (types @ (rival * second) @ actions.mT)
        return total

    def astype(self, dtype: type) -> "FactoredPayoff":
        """The terms in another precision."""
        terms = []
        for term in self.terms:
            terms.append(KroneckerTerm._make(without_denormals(part, dtype) for part in term))
        return FactoredPayoff(terms, self.shape)

    def select(self, contexts: Array) -> "FactoredPayoff":
        """The terms in these contexts. A table that all contexts share stays shared."""
        terms = []
        for term in self.terms:
            parts = [part[contexts] if len(part) > 1 else part for part in term]
            terms.append(KroneckerTerm(*parts))
        return FactoredPayoff(terms, (len(contexts), *self.shape[1:]))

    @property
    def work(self) -> float:
        """The cost of ``against``, in entries of a dense matrix."""
        contexts, x0, x1, a0, a1 = self.shape
        products = PRODUCT_COST * x0 * a1 * (x1 + a0)
        passes = PASS_COST * (x0 * a0 + x1 * a1)
        return len(self.terms) * (contexts * (products + passes) + CALL_COST)

    def quickest(self) -> TwoPlayerPayoff:
        """Dense matrices, if the game is so small that the terms' overhead dominates."""
        if DENSE_MARGIN * prod(self.shape) < self.work:
            return DensePayoff(self.matrices(), self.shape)
        return self

    def block(self, rows: Array, columns: Array) -> Array:
        """The entries ``[m, n]``, without building the matrix."""
        x0, a0 = np.divmod(rows, self.shape[AXES.action(0)])
        x1, a1 = np.divmod(columns, self.shape[AXES.action(1)])
        total = np.zeros((len(rows), len(columns)))
        for types, actions, first, second in self.terms:
            by_row = types[0, x0] * first[0, x0, a0, None]  # [m, X1]
            by_column = actions[0][:, a1] * second[0, x1, a1]  # [A0, n]
            part = by_row.take(x1, axis=1)
            part *= by_column.take(a0, axis=0)
            total += part
        return total

    def _matrices(self) -> Array:
        contexts, x0, x1, a0, a1 = self.shape
        total = np.zeros((contexts, x0, a0, x1, a1))
        for types, actions, first, second in self.terms:
            left = first[:, :, :, None] * types[:, :, None, :]  # [C, X0, A0, X1]
            right = actions[:, :, None, :] * second[:, None]  # [C, A0, X1, A1]
            total += left[..., None] * right[:, None]
        return total.reshape(contexts, x0 * a0, x1 * a1)
