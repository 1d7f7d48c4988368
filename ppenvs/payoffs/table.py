"""The payoff of a reward table, which is not copied if it is large."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs.base import Payoff, TwoPlayerPayoff, require_table, without_denormals
from ppenvs.payoffs.dense import DensePayoff, TensorPayoff, weighted_table
from ppenvs.payoffs.factored import FactoredPayoff, KroneckerTerm

LARGE_TABLE = 2**18
"""Cells in a context from which copying a table costs more than using it once."""
LEAST_ACTION_PAIRS = 256
"""With fewer, the small matrix products over a table in place are mostly overhead."""
MOST_TERMS = 16
"""Tables of actions that a reward may mix and still be factored. Auctions need two to four."""
SAMPLED_TYPE_PAIRS = 3 * MOST_TERMS
"""Pairs of types that are sampled to find those tables. All pairs then check the result."""
RANK_TOLERANCE = 1e-13
"""Eigenvalues below this share of the largest are rounding error."""
FIT_TOLERANCE = 1e-14
"""The relative size of what the terms may leave out, which is again rounding error."""


class TablePayoff(TwoPlayerPayoff):
    """A prior and a large reward table, used where they lie.

    Args:
        prior: ``[C, X0, X1]``.
        reward: ``[C, X0, X1, A0, A1]``.
    """

    def __init__(self, prior: Array, reward: Array) -> None:
        self._prior = prior
        self._reward = reward
        self.shape = reward.shape

    def against(self, seat: int, rival: Array) -> Array:
        """Sums over the span of actions that the rival plays, and then over its types."""
        played = np.asarray(rival.any(axis=(0, 1)))
        span = slice(played.argmax(), len(played) - played[::-1].argmax())
        if seat:
            by_types = (rival[:, :, None, None, span] @ self._reward[..., span, :])[:, :, :, 0]
            return np.einsum("cxy,cxyb->cyb", self._prior, by_types)
        by_types = (self._reward[..., span] @ rival[:, None, :, span, None])[..., 0]
        return np.einsum("cxy,cxya->cxa", self._prior, by_types)

    def astype(self, dtype: type) -> DensePayoff:
        """Dense matrices, since another precision needs a copy anyway."""
        require_table(self.shape, copies=1)
        contexts, x0, x1, a0, a1 = self.shape
        prior = without_denormals(self._prior, dtype)
        matrices: Array = np.empty((contexts, x0, a0, x1, a1), dtype)
        for row in np.ndindex(contexts, x0):  # one type's rewards stay in the cache for all steps
            weighted: Array = self._reward[row].astype(dtype)
            weighted *= prior[row][:, None, None]
            matrices[row] = weighted.swapaxes(0, 1)
        return DensePayoff(matrices.reshape(contexts, x0 * a0, x1 * a1), self.shape)

    def select(self, contexts: Array) -> "TablePayoff":
        """These contexts' tables. One context is a view, and not a copy."""
        index = slice(contexts[0], contexts[0] + 1) if len(contexts) == 1 else contexts
        return TablePayoff(self._prior[index], self._reward[index])

    def block(self, rows: Array, columns: Array) -> Array:
        """The entries ``[m, n]``, read straight from the tables."""
        _, _, rival_types, height, width = self.shape
        x0, a0 = np.divmod(rows, height)
        x1, a1 = np.divmod(columns, width)
        row_offsets = (x0 * rival_types * height + a0) * width
        column_offsets = x1 * height * width + a1
        rewards = self._reward.take(row_offsets[:, None] + column_offsets)
        return rewards * self._prior[0, x0].take(x1, axis=1)

    def quickest(self) -> TwoPlayerPayoff:
        """Kronecker terms if, as in an auction, all pairs of types mix a few tables of actions."""
        terms = self._terms()
        if terms is None:
            return self
        factored = FactoredPayoff(terms, self.shape)
        return factored if factored.work < self.work else self

    def _terms(self) -> list[KroneckerTerm] | None:
        _, x0, x1, a0, a1 = self.shape
        rng = np.random.default_rng(0)
        tables = self._reward.reshape(-1, a0 * a1)  # a row for each context and pair of types
        if len(tables) == 1:
            return None
        sample = tables[rng.choice(len(tables), min(len(tables), SAMPLED_TYPE_PAIRS), False)]
        sample /= np.abs(sample).max() or 1.0
        eigenvalues, mixtures = np.linalg.eigh(sample @ sample.T)
        mixtures = mixtures[:, eigenvalues > RANK_TOLERANCE * eigenvalues[-1]]
        if not 0 < mixtures.shape[1] <= MOST_TERMS:
            return None
        basis, _ = np.linalg.qr(sample.T @ mixtures)

        # A table outside the basis's span would show along a random direction outside it.
        direction = rng.normal(size=a0 * a1)
        direction -= basis @ (direction @ basis)
        *weights, outside = (tables @ np.column_stack([basis, direction])).T
        if np.abs(outside).max() > FIT_TOLERANCE * np.abs(weights).max():
            return None

        first, second = np.ones((1, x0, a0)), np.ones((1, x1, a1))
        terms = []
        for weight, actions in zip(weights, np.ascontiguousarray(basis.T), strict=True):
            types = self._prior * weight.reshape(self._prior.shape)
            terms.append(KroneckerTerm(types, actions.reshape(1, a0, a1), first, second))
        return terms

    def _matrices(self) -> Array:
        return weighted_table(self._prior, self._reward)


def dense_payoff(prior: Array, reward: Array) -> Payoff:
    """The payoff of two tables, for any number of players.

    Args:
        prior: ``[C, X0, X1, ...]``.
        reward: ``[C, X0, X1, ..., A0, A1, ...]``.

    Returns:
        The payoff, which is a ``TwoPlayerPayoff`` for two players.
    """
    players = prior.ndim - 1
    if players > 2:
        return TensorPayoff(prior, reward)
    _, x0, x1, a0, a1 = reward.shape
    if x0 * x1 * a0 * a1 >= LARGE_TABLE and a0 * a1 >= LEAST_ACTION_PAIRS:
        return TablePayoff(prior, np.ascontiguousarray(reward))
    return DensePayoff.from_tables(prior, reward)
