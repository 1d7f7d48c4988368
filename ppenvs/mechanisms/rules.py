"""A game's rules from a mechanism and what winning is worth."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from math import prod
from typing import Literal, TypeGuard, cast

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, Values, require_memory
from ppenvs.core.grids import Context
from ppenvs.core.limits import MOST_TABULATED_CONTEXTS
from ppenvs.core.priors import MixturePrior, Prior
from ppenvs.core.spec import Spec
from ppenvs.engine import Rules
from ppenvs.engine.rules import Settlements
from ppenvs.engine.survey import extreme_contexts
from ppenvs.mechanisms.base import Bids, Mechanism, Outcome, Parts, as_parts, is_nothing, total
from ppenvs.mechanisms.bid_payoffs import BidderPayoff, TwoBidderPayoff, bid_table
from ppenvs.mechanisms.bid_tables import BidTable
from ppenvs.mechanisms.many_bidders import many_bidder_payoff
from ppenvs.mechanisms.market import Market
from ppenvs.mechanisms.values import AdditiveValues, Valuation, utility
from ppenvs.payoffs import Payoff

Measure = Literal["profit", "payment", "surplus"]

MOST_SETTLED_BIDS = 2**18
"""Combinations of bids whose outcomes an environment lists: 6 megabytes a seat."""


def _is_single(amount: Parts) -> TypeGuard[Values]:
    return not isinstance(amount, tuple | list)


def _require_tables(count: int, table: BidTable) -> None:
    """Refuse to build ``count`` tables like this one, if they are too many."""
    advice = "use fewer contexts, or leave the reserve out of vary"
    if count > MOST_TABULATED_CONTEXTS:
        raise TooLargeError(
            f"{count:,} contexts, each with rules of its own, are over the limit of "
            f"{MOST_TABULATED_CONTEXTS:,}; {advice}"
        )
    require_memory(count * table.size, "a table over bids for each context", advice)


class _Tables(dict[tuple, BidTable]):
    """The tables that a game and its accounts share. A pickled game builds them afresh."""

    def __reduce__(self) -> tuple:
        return _Tables, ()


@dataclass(frozen=True)
class MechanismRules(Rules):
    """Pays each seat what it wins less what it pays, on average over ties and lotteries.

    Attributes:
        mechanism: Who wins and who pays.
        market: How the context moves the mechanism's settings and the item's quality.
        risk_aversion: The bidders', from 0 for none to below 1.
        valuation: What winning is worth, given the types.
        measure: What is paid out as the reward: ``"profit"``, the ``"payment"`` to the auctioneer,
            or the ``"surplus"`` that the seat's win creates for everyone together.
    """

    mechanism: Mechanism
    market: Market = field(default_factory=Market)
    risk_aversion: float = 0.0
    valuation: Valuation = field(default_factory=AdditiveValues)
    measure: Measure = "profit"
    _tables: _Tables = field(default_factory=_Tables, repr=False, compare=False)

    @property
    def monotone(self) -> bool:
        """Rewards rise or fall with each type, so the mechanism decides."""
        return self.mechanism.monotone

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The mechanism's groups of interchangeable seats."""
        return self.mechanism.groups

    @property
    def truthful_seats(self) -> tuple[int, ...]:
        """The mechanism's, while a type is the seat's whole value."""
        plain = self._linear and self.measure == "profit" and "quality" not in self.market.vary
        return self.mechanism.truthful_seats if plain else ()

    def __call__(self, context: Context, types: Bids, actions: Bids) -> list[Values]:
        """Each player's reward."""
        mechanism = self._mechanism_in(context)
        return [
            self._expected(mechanism, context, seat, types, outcome)
            for seat, outcome in enumerate(mechanism.outcomes(actions))
        ]

    def reward(self, context: Context, seat: int, types: Bids, actions: Bids) -> Values:
        """One player's reward, without the work of the others'."""
        mechanism = self._mechanism_in(context)
        outcome = mechanism.outcome(seat, actions)
        return self._expected(mechanism, context, seat, types, outcome)

    # Payoffs and ranges with no table over types

    def structured_payoff(
        self, spec: Spec, prior: Prior, player: int, relative: bool
    ) -> Payoff | None:
        """A payoff from a summary of the rivals' bids, or else from a table over bids."""
        if spec.players == 2 and self.mechanism.monotone:
            return None  # tracing finds its terms in all the contexts at once
        summed_up = self._summed_up_payoff(spec, prior, player) if spec.players > 2 else None
        return summed_up or self.tabulated_payoff(spec, prior, player, relative)

    def _summed_up_payoff(self, spec: Spec, prior: Prior, player: int) -> Payoff | None:
        """A payoff from the rivals' best or total bid, if rewards are linear in their types."""
        valuation = self.valuation
        if not isinstance(valuation, AdditiveValues) or not isinstance(prior, MixturePrior):
            return None
        if not self.mechanism.rivals_count_by or (valuation.rival_weight and self.risk_aversion):
            return None
        codes = np.arange(len(spec.contexts)).reshape(-1, 1, 1, 1)
        context = spec.contexts.raw(codes)
        mechanism = self._mechanism_in(context)
        stakes = partial(self._stakes, mechanism, context, player)
        return many_bidder_payoff(spec, prior, player, mechanism, valuation, stakes)

    @property
    def _linear(self) -> bool:
        """Whether a reward is what the seat's share is worth to its own type, less its payment."""
        return self.valuation == AdditiveValues() and not self.risk_aversion

    def tabulated_payoff(
        self, spec: Spec, prior: Prior, player: int, relative: bool
    ) -> Payoff | None:
        """As ``structured_payoff``, but always from tables over bids alone.

        It is None with risk aversion, common values, or many players' prior as a mere table.
        """
        if not self._linear or not (spec.players == 2 or isinstance(prior, MixturePrior)):
            return None
        contexts = np.arange(len(prior.marginal(player)))
        accounts = {player: self._account(spec, contexts, player)}
        if spec.players > 2 and isinstance(prior, MixturePrior):
            return BidderPayoff(spec.shape, prior, player, *accounts[player])
        if relative:
            tables, rates = self._account(spec, contexts, 1 - player)
            accounts[1 - player] = tables, -rates
        return TwoBidderPayoff(spec.shape, prior, accounts)

    def _account(self, spec: Spec, contexts: Array, seat: int) -> tuple[Sequence[BidTable], Array]:
        """A seat's tables in these contexts, or one for all, and its rates ``[C, X, T]``."""
        tables = [self._table(spec, contexts[0], seat)]
        if self._moves_with_context:
            _require_tables(len(contexts), tables[0])
            tables += [self._table(spec, code, seat) for code in contexts[1:]]

        context = spec.contexts.raw(contexts[:, None])
        types = spec.types[seat]
        own = [types.raw(np.arange(len(types)))] * spec.players
        rates = self._share_rates(self._mechanism_in(context), context, seat, own)
        parts = as_parts(rates, tables[0].terms - 1)
        payment_rate = {"profit": -1.0, "payment": 1.0, "surplus": 0.0}[self.measure]
        shape = len(contexts), len(types)
        stacked = [np.broadcast_to(rate, shape) for rate in (*parts, payment_rate)]
        return tables, np.stack(stacked, axis=-1)

    def _table(self, spec: Spec, context: int, seat: int) -> BidTable:
        grids, mechanism = spec.actions, self._mechanism_in(spec.contexts.raw(context))
        key = repr(mechanism), seat, *(grid.values.tobytes() for grid in grids)
        if key in self._tables:
            return self._tables[key]
        if seat and self.mechanism.alike and mechanism.mirrors(seat, grids):
            self._tables[key] = self._table(spec, context, 0)
        else:
            self._tables[key] = bid_table(mechanism, seat, grids)
        return self._tables[key]

    def extreme_rewards(self, spec: Spec, relative: bool) -> Iterable[list[Array]] | None:
        """Each seat's least and greatest reward, from its lowest and highest rates."""
        if not self._linear:
            return None
        contexts = extreme_contexts(spec.contexts)
        ends = [self._ends(spec, contexts, seat) for seat in range(spec.players)]
        if not relative:
            return [ends]
        margins = ends[0] - ends[1][::-1]
        return [[margins, -margins]]

    def _ends(self, spec: Spec, contexts: Array, seat: int) -> Array:
        """Bounds ``[2]`` on a seat's own reward, which rises with each rate of a share."""
        tables, rates = self._account(spec, contexts, seat)
        rates = rates.reshape(len(tables), -1, rates.shape[2])
        lows, highs = [], []
        for table, own in zip(tables, rates, strict=True):
            for corner in (own.min(axis=0), own.max(axis=0)):
                low, high = table.extremes(corner)
                lows.append(low)
                highs.append(high)
        return np.array([min(lows), max(highs)])

    def settlements(self, spec: Spec) -> Settlements | None:
        """A table over bids, for one thing sold to risk-neutral bidders.

        It repeats the arithmetic of ``_expected``, so that the rewards agree to the last bit.
        """
        moves = self._moves_with_context
        shape = [len(spec.contexts) if moves else 1, *map(len, spec.actions)]
        if self.measure != "profit" or self.risk_aversion or prod(shape) > MOST_SETTLED_BIDS:
            return None
        contexts, *codes = np.indices(shape).reshape(len(shape), -1)
        mechanism = self._mechanism_in(spec.contexts.raw(contexts))
        bids = [grid.raw(column) for grid, column in zip(spec.actions, codes, strict=True)]
        first_types = [grid.raw(np.zeros(1, int)) for grid in spec.types]

        terms = []
        for seat, outcome in enumerate(mechanism.outcomes(bids)):
            share, price, forfeit, payment = outcome
            value = self._value(seat, first_types)
            if not (_is_single(share) and _is_single(price) and _is_single(value)):
                return None
            if is_nothing(payment):
                price = 0.0 - price if mechanism.sells(seat) else price
                rest = (1 - share) * (0.0 - forfeit)
            else:
                price, rest = 0.0, 0.0 - outcome.paid(mechanism.sells(seat))
            zeros = np.zeros(len(contexts))
            terms.append((zeros + share, zeros + price, zeros + rest))
        return Settlements(terms, moves, self._worths)

    def _worths(self, context: Context, types: Bids) -> list[Values]:
        values = [cast(Values, self._value(seat, types)) for seat in range(len(types))]
        return [self._worth(context, seat, value) for seat, value in enumerate(values)]

    @property
    def _moves_with_context(self) -> bool:
        return bool(self.market.vary) and type(self.mechanism).under is not Mechanism.under

    # Accounts

    def measures(self) -> dict[str, "MechanismRules"]:
        """The same auction paying each measure that it has, with no risk aversion."""
        measures: list[Measure] = ["profit"]
        if self.mechanism.has_auctioneer:
            measures.append("payment")
        if type(self.mechanism).first_best is not Mechanism.first_best:
            measures.append("surplus")
        return {name: replace(self, measure=name, risk_aversion=0.0) for name in measures}

    def accounts(self) -> dict[str, Rules]:
        """The ``measures``."""
        return dict(self.measures())

    def surpluses(self, context: Context, types: Bids) -> list[Parts]:
        """For each seat, what everyone together gains from a unit of each part of its share."""
        mechanism = self._mechanism_in(context)
        rules = replace(self, measure="surplus")
        return [rules._share_rates(mechanism, context, seat, types) for seat in range(len(types))]

    def first_best(self, surpluses: Bids) -> Values:
        """The greatest total surplus of any allocation."""
        best = self.mechanism.first_best(surpluses)
        return super().first_best(surpluses) if best is None else best

    # One seat's reward

    def _mechanism_in(self, context: Context) -> Mechanism:
        if not self.market.vary:
            return self.mechanism
        return self.mechanism.under(self.market, context)

    def _value(self, seat: int, types: Bids) -> Parts:
        own = types[seat] if isinstance(types[seat], tuple) else self.valuation(seat, types)
        return self.mechanism.values(seat, own)

    def _expected(
        self, mechanism: Mechanism, context: Context, seat: int, types: Bids, outcome: Outcome
    ) -> Values:
        share, price, forfeit, payment = outcome
        value = self._value(seat, types)
        if _is_single(share) and _is_single(price) and _is_single(value) and is_nothing(payment):
            won, lost = self._stakes(mechanism, context, seat, value, price, forfeit)
            return share * won + (1 - share) * lost
        if self.risk_aversion:
            raise ValueError("risk_aversion needs a single share and a price, with no payment")
        paid = outcome.paid(mechanism.sells(seat))
        if self.measure == "payment":
            return paid
        gained = total(share, self._share_rates(mechanism, context, seat, types))
        return gained if self.measure == "surplus" else gained - paid

    def _share_rates(self, mechanism: Mechanism, context: Context, seat: int, types: Bids) -> Parts:
        """What a unit of each part of the seat's share adds to its measure, before any payment."""
        if self.measure == "payment":
            return 0.0
        value = self._value(seat, types)
        gain = mechanism.auctioneer_gain(seat) if self.measure == "surplus" else 0.0
        count = max(len(as_parts(value)), len(as_parts(gain)))
        pairs = zip(as_parts(value, count), as_parts(gain, count), strict=True)
        rates = tuple(extra + self._worth(context, seat, part) for part, extra in pairs)
        return rates if count > 1 else rates[0]

    def _stakes(
        self,
        mechanism: Mechanism,
        context: Context,
        seat: int,
        value: Values,
        price: Values,
        forfeit: Values,
    ) -> tuple[Values, Values]:
        """The seat's measure if it wins one item, and if it loses."""
        if self.measure == "surplus":
            [gain] = as_parts(mechanism.auctioneer_gain(seat))
            return gain + self._worth(context, seat, value), 0.0
        payment = 0.0 - price if mechanism.sells(seat) else price
        if self.measure == "payment":
            return payment, forfeit
        profit = self._worth(context, seat, value) - payment
        return utility(profit, self.risk_aversion), 0.0 - forfeit

    def _worth(self, context: Context, seat: int, value: Values) -> Values:
        """What winning gives the seat before any payment. A seller bears its cost."""
        if self.mechanism.sells(seat):
            return 0.0 - value
        return self.market.quality(context) * value
