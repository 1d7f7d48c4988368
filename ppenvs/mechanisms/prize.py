"""Rules for one prize and any number of bidders, shared by the auctions and procurement."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any

import numpy as np

from ppenvs.engine import Game, Rules
from ppenvs.games.market import Market, utility
from ppenvs.payoffs import Payoff

ROUNDING = 1e-9  # so that a bid equal to the reserve meets it


@dataclass(frozen=True)
class Prize(Rules):
    """The highest score wins, and a tie pays each its expected share. As it stands, a first-price auction.

    A subclass changes the score, what the prize is worth, or who pays what.
    """

    market: Market = Market()  # noqa: RUF009 (it is frozen)
    reserve: float = 0.0
    risk_aversion: float = 0.0
    rival_weight: float = 0.0
    """The weight of each rival's type in a bidder's value."""
    own_weight: float = 1.0
    measure: str = "profit"

    monotone = True
    additive_value = True
    """Whether ``value`` is the weighted sum below, which the many-player payoff relies on."""

    def floor(self, context: Any) -> Any:
        return self.reserve + self.market.tightening(context)

    def score(self, context: Any, seat: int, bid: Any) -> Any:
        """Minus infinity for a bid that cannot win."""
        return np.where(bid >= self.floor(context) - ROUNDING, bid, -np.inf)

    def value(self, seat: int, types: Sequence[Any]) -> Any:
        own = self.own_weight * types[seat]
        return own + self.rival_weight * sum(_others(types, seat)) if self.rival_weight else own

    def worth(self, context: Any, value: Any) -> Any:
        """What the prize gives its winner before any payment."""
        return self.market.quality(context) * value

    def surplus(self, context: Any, seat: int, value: Any) -> Any:
        """What the prize gives everyone together."""
        return self.worth(context, value)

    def price(self, context: Any, bid: Any, best_rival: Any) -> Any:
        """What the winner pays."""
        return bid

    def forfeit(self, bid: Any) -> Any:
        """What a loser pays."""
        return 0.0

    def stakes(
        self, context: Any, seat: int, value: Any, bid: Any, best_rival: Any
    ) -> tuple[Any, Any]:
        """The player's measure if it wins, and if it loses."""
        if self.measure == "surplus":
            return self.surplus(context, seat, value), 0.0
        price, forfeit = self.price(context, bid, best_rival), self.forfeit(bid)
        if self.measure == "payment":
            return price, forfeit
        return utility(self.worth(context, value) - price, self.risk_aversion), 0.0 - forfeit

    def share(self, score: Any, rivals: Sequence[Any]) -> tuple[Any, Any]:
        """The probability of winning, and the best rival score."""
        best = reduce(np.maximum, rivals)
        return ((score >= best) & (score > -np.inf)) / sum(
            ((r == score) * 1.0 for r in rivals), 1.0
        ), best

    def _scores(self, context: Any, actions: Sequence[Any]) -> list[Any]:
        return [self.score(context, seat, bid) for seat, bid in enumerate(actions)]

    def _reward(
        self, context: Any, seat: int, types: Sequence[Any], bid: Any, scores: Sequence[Any]
    ) -> Any:
        share, best_rival = self.share(scores[seat], _others(scores, seat))
        won, lost = self.stakes(context, seat, self.value(seat, types), bid, best_rival)
        return share * won + (1 - share) * lost

    def reward(self, context: Any, seat: int, types: Sequence[Any], actions: Sequence[Any]) -> Any:
        """One player's payoff, without the cost of the others'."""
        return self._reward(context, seat, types, actions[seat], self._scores(context, actions))

    def __call__(self, context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Sequence[Any]:
        scores = self._scores(context, actions)
        return [self._reward(context, seat, types, bid, scores) for seat, bid in enumerate(actions)]

    def many_player_payoff(self, game: Game, player: int) -> Payoff | None:
        from ppenvs.mechanisms.many_bidders import HighestScorePayoff

        return HighestScorePayoff.build(game, self, player)

    def accounts(self) -> dict[str, Rules]:
        return {
            name: replace(self, measure=name, risk_aversion=0.0)
            for name in ("profit", "payment", "surplus")
        }

    def first_best(self, context: Any, types: Sequence[Any]) -> Any:
        surpluses = [
            self.surplus(context, seat, self.value(seat, types)) for seat in range(len(types))
        ]
        return reduce(np.maximum, surpluses, 0.0)


def _others(items: Sequence[Any], seat: int) -> list[Any]:
    return [item for index, item in enumerate(items) if index != seat]
