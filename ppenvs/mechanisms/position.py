"""Auctions of ranked positions, such as the advertisements beside a search."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ppenvs.core.checks import Values
from ppenvs.core.limits import MOST_PLAYERS
from ppenvs.mechanisms.base import ROUNDING, Bids, Mechanism, Outcome, highest, others


@dataclass(frozen=True)
class PositionAuction(Mechanism):
    """Bidders name a price for a click, and get the slots in the order of their bids.

    A share is a number of clicks. Bidders who tie take their slots in a random order.

    Attributes:
        clicks: The clicks that each slot gets, from the best down.
        pricing: A click costs the next bid down under ``"gsp"`` (generalised second price) and
            one's own bid under ``"gfp"`` (generalised first price). ``"vcg"`` (Vickrey, Clarke and
            Groves) charges the clicks that the bidders below lose, at their bids.
        reserve: The least bid that gets a slot, and the least that a click costs.
    """

    clicks: tuple[float, ...] = (1.0, 0.5)
    pricing: str = "gsp"
    reserve: float = 0.0

    alike = True
    thresholds = ("reserve",)
    setting_choices: ClassVar[Mapping[str, Sequence[str]]] = {"pricing": ("gsp", "gfp", "vcg")}

    def __post_init__(self) -> None:
        if not 0 < len(self.clicks) <= MOST_PLAYERS or (np.diff(self.clicks) > 0).any():
            raise ValueError(
                f"clicks must list 1 to {MOST_PLAYERS} slots from the most clicked down, "
                f"not {list(self.clicks)}"
            )
        self._declare(truthful=self.pricing == "vcg", pay_as_bid=self.pricing == "gfp")

    @property
    def overbidding_loses(self) -> bool:
        """The slots that only overbidding wins all cost more than they are worth."""
        return True

    def outcome(self, seat: int, bids: Bids) -> Outcome:
        """The seat is equally likely to get each of the places that it ties for."""
        bid, rivals = bids[seat], others(bids, seat)
        above = sum((rival > bid) * 1 for rival in rivals)
        tied = sum((rival == bid) * 1 for rival in rivals)
        each_place = (bid >= self.reserve - ROUNDING) / (tied + 1)
        share: Values = 0.0
        payment: Values = 0.0
        for slot, cost in enumerate(self._costs(bid, rivals)):
            chance = each_place * ((above <= slot) & (slot <= above + tied))
            share = share + chance * self.clicks[slot]
            payment = payment + chance * cost
        return Outcome(share, payment=payment)

    def _costs(self, bid: Values, rivals: Sequence[Values]) -> list[Values]:
        """What the seat would pay in each slot."""
        if self.pricing == "gfp":
            return [clicks * bid for clicks in self.clicks]
        next_down = highest(rivals, len(self.clicks), self.reserve)
        if self.pricing == "gsp":
            return [clicks * rival for clicks, rival in zip(self.clicks, next_down, strict=True)]
        drops = -np.diff(self.clicks, append=0)
        losses = [drop * rival for drop, rival in zip(drops, next_down, strict=True)]
        return [sum(losses[slot:]) for slot in range(len(losses))]

    def first_best(self, surpluses: Bids) -> Values:
        """The slots go in the order of the values."""
        values = highest(surpluses, len(self.clicks))
        return sum(clicks * value for clicks, value in zip(self.clicks, values, strict=True))
