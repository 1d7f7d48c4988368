"""A reverse auction: suppliers compete for one contract."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np

from ppenvs.core.checks import number
from ppenvs.engine import Game
from ppenvs.games.market import Options, Setting, checked_risk_aversion
from ppenvs.mechanisms.prize import ROUNDING, Prize


@dataclass(frozen=True)
class Procurement(Prize):
    """A type is a cost and a bid is an asking price, so the winner's payment is negative."""

    budget: float = 1.0
    premiums: tuple[float, ...] = ()
    """What the buyer would pay extra for each supplier's quality."""

    def cap(self, context: Any) -> Any:
        return self.budget * (1 - self.market.tightening(context))

    def premium(self, context: Any, seat: int) -> Any:
        """The context gives player 0 a quality edge of -0.15 to 0.15."""
        edge = 0.3 * (self.market.level("quality", context, 0.5) - 0.5) if seat == 0 else 0.0
        return edge + (self.premiums[seat] if self.premiums else 0.0)

    def score(self, context: Any, seat: int, bid: Any) -> Any:
        score = np.round(self.premium(context, seat) - bid, 9)  # so that equal scores tie
        return np.where(bid <= self.cap(context) + ROUNDING, score, -np.inf)

    def worth(self, context: Any, value: Any) -> Any:
        return 0.0 - value

    def surplus(self, context: Any, seat: int, value: Any) -> Any:
        return self.cap(context) + self.premium(context, seat) - value

    def price(self, context: Any, bid: Any, best_rival: Any) -> Any:
        return 0.0 - bid


def procurement(
    budget: float = 1.0,
    quality: Sequence[float] | None = None,
    quality_weight: float = 1.0,
    risk_aversion: float = 0.0,
    **options: Unpack[Options],
) -> Game:
    """A reverse auction: among asks within the budget, the best score wins the contract at its own ask.

    A supplier's score is `quality_weight` × its `quality` - its ask. Everyone knows the qualities and the
    context: the budget cap, supplier 0's quality edge and which side tends to have the higher costs. Each
    supplier alone knows its cost. With n equal suppliers the equilibrium ask is c + (1-c)/n; under the
    relative objective it is (1+2c)/3.
    """
    setting = Setting(**options)
    weight = number("quality_weight", quality_weight, 0)
    premiums = tuple(weight * number("quality", q) for q in setting.each("quality", quality, 0.0))
    rules = Procurement(
        setting.market,
        risk_aversion=checked_risk_aversion(risk_aversion),
        budget=number("budget", budget, 0),
        premiums=premiums,
    )
    return setting.build(
        rules, "supplier", alike=len(set(premiums)) == 1 and "quality" not in setting.market.vary
    )
