"""Payoffs of any mechanism among bidders with private values, from tables over bids alone."""

from collections.abc import Sequence
from functools import cached_property
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.limits import MOST_RANK_ENTRIES
from ppenvs.core.priors import MixturePrior, Prior
from ppenvs.mechanisms.base import Mechanism, others
from ppenvs.mechanisms.bid_tables import BidTable, FullTable, Terms
from ppenvs.mechanisms.rank_tables import RankTable, is_additive, rank_entries
from ppenvs.payoffs import FactoredPayoff, Payoff, Profile
from ppenvs.payoffs.factored import KroneckerTerm

RANK_COST = 8
"""An entry of a ``RankTable`` takes about as long to use as this many of a ``FullTable``."""


def bid_table(mechanism: Mechanism, seat: int, grids: Sequence[Grid]) -> BidTable:
    """Tabulate what a seat gets and pays, in the form that is quickest to use.

    Args:
        mechanism: The mechanism, with plain numbers for settings.
        seat: The seat.
        grids: Every seat's bids.

    Returns:
        A table whose rivals are in the order of their seats.

    Raises:
        ValueError: The mechanism gives NaN, or needs a table that does not fit in memory.
    """

    def terms(codes: Sequence[Array]) -> Array:
        own, *rivals = codes
        seated = [*rivals[:seat], own, *rivals[seat:]]
        bids = [grid.raw(column) for grid, column in zip(grids, seated, strict=True)]
        return mechanism.terms(seat, bids)

    return tabulate(terms, grids[seat], others(grids, seat))


def tabulate(terms: Terms, own: Grid, rivals: Sequence[Grid]) -> BidTable:
    """The quickest table of a seat's ``terms``, over its ``own`` bids and its ``rivals``'."""
    entries = rank_entries(len(own), len(rivals))
    cheaper = entries <= min(prod(map(len, [own, *rivals])) / RANK_COST, MOST_RANK_ENTRIES)
    ordered = own.values.ndim == 1 and all(grid == own for grid in rivals)
    if cheaper and ordered and is_additive(terms, len(own), len(rivals)):
        return RankTable(terms, len(own), len(rivals))
    return FullTable(terms, [own, *rivals])


class BidderPayoff(Payoff):
    """One bidder's payoff, which has Q-values for that bidder's own seat alone.

    Args:
        shape: The game's ``[C, X0, X1, ..., A0, A1, ...]``.
        prior: The distribution of the context and the types.
        player: The bidder's seat.
        tables: Its terms in each context, or one table for all of them.
        rates: ``[C, X, T]``: what a unit of each term adds to its reward.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        prior: MixturePrior,
        player: int,
        tables: Sequence[BidTable],
        rates: Array,
    ) -> None:
        self.shape = shape
        self._player = player
        self._tables = tables
        self._conditionals = [_without_idle_factor(each) for each in prior.conditionals]
        self._weighted_rates = prior.marginal(player)[:, :, None] * rates

        # A type that says nothing about the factor meets the same rivals as every other type.
        joint = (prior.weights[:, :, None] * prior.conditionals[player]).mT
        informed = self._conditionals[player].shape[1] > 1
        self._beliefs = _rows_to_one(joint) if informed else None
        self._pooling = None if informed else _rows_to_one(prior.weights[:, None])

    def q(self, seat: int, policies: Profile) -> Array:
        """The bidder's Q-values ``[C, X, A]``. Any other seat is a ``ValueError``."""
        if seat != self._player:
            raise ValueError(
                f"this is player {self._player}'s payoff, so it has no Q-values for player {seat}"
            )
        rivals = others(range(len(policies)), seat)
        expected = self.expected([self._conditionals[rival] @ policies[rival] for rival in rivals])
        if expected.shape[1] == 1:
            return self._weighted_rates @ expected[:, 0]
        return (self._weighted_rates[:, :, None] @ expected)[:, :, 0]

    def expected(self, bids: Sequence[Array]) -> Array:
        """The bidder's terms against given bids.

        Args:
            bids: Each rival's distribution ``[C, Z, A]`` given the prior's hidden factor.

        Returns:
            ``[C, X, T, A]``, where X is 1 if every type expects the same.
        """
        if len(self._tables) == 1:
            expected = self._tables[0].expected(bids, self._pooling)
        else:
            expected = np.concatenate([self._in_context(c, bids) for c in range(self.shape[0])])
        contexts, factors, terms, actions = expected.shape
        if factors == 1 or self._beliefs is None:
            return expected
        by_type = self._beliefs @ expected.reshape(contexts, factors, -1)
        return by_type.reshape(contexts, -1, terms, actions)

    def _in_context(self, context: int, bids: Sequence[Array]) -> Array:
        pooling = None if self._pooling is None else self._pooling[[context]]
        return self._tables[context].expected([each[[context]] for each in bids], pooling)


def _without_idle_factor(conditional: Array) -> Array:
    """A seat's types given the factor ``[C, Z, X]``, with Z cut to 1 if it makes no difference."""
    return conditional if np.ptp(conditional, axis=1).any() else conditional[:, :1]


def _rows_to_one(weights: Array) -> Array:
    sums = weights.sum(axis=-1, keepdims=True)
    return weights / np.where(sums > 0, sums, 1.0)


class TwoBidderPayoff(FactoredPayoff):
    """A payoff of two bidders, which either seat can be evaluated against.

    Args:
        shape: ``[C, X0, X1, A0, A1]``.
        prior: The distribution of the context and the types.
        accounts: For each seat whose terms count, its tables and rates, as in ``BidderPayoff``.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        prior: Prior,
        accounts: dict[int, tuple[Sequence[BidTable], Array]],
    ) -> None:
        self.shape = shape
        self._prior = prior
        self._accounts = accounts
        self._direct: dict[int, BidderPayoff] = {}
        if len(accounts) == 1 and isinstance(prior, MixturePrior):
            [(seat, (tables, rates))] = accounts.items()
            self._direct[seat] = BidderPayoff(shape, prior, seat, tables, rates)

    @cached_property
    def terms(self) -> list[KroneckerTerm]:  # type: ignore[override]
        """A Kronecker term for each of the seats' terms."""
        prior = self._prior.table()
        first, second = (np.ones((1, *self.policy_shape(seat)[1:])) for seat in (0, 1))
        terms = []
        for seat, (tables, rates) in self._accounts.items():
            stacked = np.array([table.table for table in tables if isinstance(table, FullTable)])
            for term in range(rates.shape[2]):
                rate, by_rival = rates[:, :, term], stacked[:, :, term]
                types = prior * (rate[:, None] if seat else rate[:, :, None])
                actions = np.ascontiguousarray(by_rival if seat else by_rival.mT)
                terms.append(KroneckerTerm(types, actions, first, second))
        return terms

    def against(self, seat: int, rival: Array) -> Array:
        """A bidder's own Q-values need only the distribution of its rival's bids."""
        if seat in self._direct:
            return self._direct[seat].q(seat, [rival, rival])
        return super().against(seat, rival)
