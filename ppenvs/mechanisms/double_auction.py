"""Trade between one buyer and one seller."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar, Self

import numpy as np

from ppenvs.core.checks import Values
from ppenvs.core.grids import Context
from ppenvs.mechanisms.base import ROUNDING, Mechanism, Outcome
from ppenvs.mechanisms.market import Market

SELLER = 1


@dataclass(frozen=True)
class DoubleAuction(Mechanism):
    """Seat 0 bids and seat 1 asks, and they trade if the bid reaches the ask.

    Attributes:
        split: The weight of the bid in the price. The ask has the rest.
        floor: The least valid bid.
    """

    split: float = 0.5
    floor: Values = field(default=0.0, kw_only=True)

    players = 2
    has_auctioneer = False
    monotone = True
    alike = False
    setting_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"split": (0, 1)}

    def outcome(self, seat: int, bids: Sequence[Values]) -> Outcome:
        """Both sides trade or neither does, at one price (Chatterjee and Samuelson, 1983)."""
        bid, ask = bids
        trade = (bid >= ask - ROUNDING) & (bid >= self.floor - ROUNDING)
        price = self.split * bid + (1 - self.split) * ask
        return Outcome(trade * 1.0, price)

    def outcomes(self, bids: Sequence[Values]) -> list[Outcome]:
        """The one outcome, for both sides."""
        return [self.outcome(0, bids)] * 2

    def sells(self, seat: int) -> bool:
        """Only seat 1 does."""
        return seat == SELLER

    @property
    def overbidding_loses(self) -> bool:
        """The price lies between the offers, so the trades that overbidding adds all lose."""
        return True

    def under(self, market: Market, context: Context) -> Self:
        """A tighter market raises the least valid bid."""
        return replace(self, floor=market.tightening(context))

    def first_best(self, surpluses: Sequence[Values]) -> Values:
        """The gain from trade, where there is one."""
        return np.maximum(sum(surpluses), 0)
