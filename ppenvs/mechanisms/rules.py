"""A game's rules from a mechanism and what winning is worth."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from ppenvs.core.checks import Values
from ppenvs.core.grids import Context
from ppenvs.core.priors import MixturePrior, Prior
from ppenvs.core.spec import Spec
from ppenvs.engine import Rules
from ppenvs.mechanisms.base import Mechanism, Outcome
from ppenvs.mechanisms.many_bidders import many_bidder_payoff
from ppenvs.mechanisms.market import Market
from ppenvs.mechanisms.values import AdditiveValues, Valuation, utility
from ppenvs.payoffs import Payoff

Measure = Literal["profit", "payment", "surplus"]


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

    @property
    def monotone(self) -> bool:
        """Rewards rise or fall with each type, so the mechanism decides."""
        return self.mechanism.monotone

    def __call__(
        self, context: Context, types: Sequence[Values], actions: Sequence[Values]
    ) -> list[Values]:
        """Each player's reward."""
        mechanism = self._mechanism_in(context)
        return [
            self._expected(mechanism, context, seat, types, outcome)
            for seat, outcome in enumerate(mechanism.outcomes(actions))
        ]

    def reward(
        self, context: Context, seat: int, types: Sequence[Values], actions: Sequence[Values]
    ) -> Values:
        """One player's reward, without the work of the others'."""
        mechanism = self._mechanism_in(context)
        outcome = mechanism.outcome(seat, actions)
        return self._expected(mechanism, context, seat, types, outcome)

    def many_player_payoff(self, spec: Spec, prior: Prior, player: int) -> Payoff | None:
        """A payoff with no table over all players, if rewards are linear in the rivals' types."""
        valuation = self.valuation
        if not isinstance(valuation, AdditiveValues) or not isinstance(prior, MixturePrior):
            return None
        if valuation.rival_weight and self.risk_aversion:
            return None
        codes = np.arange(len(spec.contexts)).reshape(-1, 1, 1, 1)
        context = spec.contexts.raw(codes)
        mechanism = self._mechanism_in(context)
        stakes = partial(self._stakes, mechanism, context, player)
        return many_bidder_payoff(spec, prior, player, mechanism, valuation, stakes)

    def accounts(self) -> dict[str, Rules]:
        """The same auction paying each measure that it has, with no risk aversion."""
        measures: list[Measure] = ["profit"]
        if self.mechanism.has_auctioneer:
            measures.append("payment")
        if self.mechanism.first_best([0.0]) is not None:
            measures.append("surplus")
        return {name: replace(self, measure=name, risk_aversion=0.0) for name in measures}

    def first_best(self, context: Context, types: Sequence[Values]) -> Values:
        """The greatest total surplus of any allocation."""
        mechanism = self._mechanism_in(context)
        surpluses = [
            self._surplus(mechanism, context, seat, self.valuation(seat, types))
            for seat in range(len(types))
        ]
        total = mechanism.first_best(surpluses)
        return super().first_best(context, types) if total is None else total

    def _mechanism_in(self, context: Context) -> Mechanism:
        if not self.market.vary:
            return self.mechanism
        return self.mechanism.under(self.market, context)

    def _expected(
        self,
        mechanism: Mechanism,
        context: Context,
        seat: int,
        types: Sequence[Values],
        outcome: Outcome,
    ) -> Values:
        share, price, forfeit = outcome
        value = self.valuation(seat, types)
        won, lost = self._stakes(mechanism, context, seat, value, price, forfeit)
        return share * won + (1 - share) * lost

    def _stakes(
        self,
        mechanism: Mechanism,
        context: Context,
        seat: int,
        value: Values,
        price: Values,
        forfeit: Values,
    ) -> tuple[Values, Values]:
        """The seat's measure if it wins, and if it loses."""
        if self.measure == "surplus":
            return self._surplus(mechanism, context, seat, value), 0.0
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

    def _surplus(self, mechanism: Mechanism, context: Context, seat: int, value: Values) -> Values:
        return mechanism.auctioneer_gain(seat) + self._worth(context, seat, value)
