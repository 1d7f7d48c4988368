"""Auctions in which a bid for the whole competes with bids for its parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from ppenvs.core.checks import Values
from ppenvs.core.grids import Grid
from ppenvs.core.lattices import product_grid, unit_grid
from ppenvs.mechanisms.base import ROUNDING, Bids, Mechanism, Outcome, Parts, total

GLOBAL = 2
"""The seat of the bidder who wants both items."""

COSTS = (1.0, 1.4)
"""The span of a supplier's cost for the whole contract, in the game of the split award."""
WHOLE_ASKS = (0.8, 1.5)
HALF_ASKS = (0.4, 1.1)
"""These spans hold both known equilibria. They are equally long, so twice each lower ask for a half
is an ask for the whole, whatever the number of levels."""


def _beats(ours: Values, theirs: Values) -> Values:
    """1 where our amount is the higher, ½ in a tie, and otherwise 0."""
    lead = ours - theirs
    return 0.5 * (lead > ROUNDING) + 0.5 * (lead >= -ROUNDING)


@dataclass(frozen=True)
class LocalLocalGlobal(Mechanism):
    """Seats 0 and 1 each bid for one item, and seat 2 for both. The larger total wins.

    Under every rule but the first, a winning global bidder pays the locals' total. The last three
    select a point of the core: the locals together pay the global bid.

    Attributes:
        rule: ``"first_price"`` charges the bids. Under ``"vcg"`` a local pays the least bid with
            which it would have won. ``"nearest_vcg"``, ``"nearest_bid"`` and ``"proxy"`` take the
            point of the core that is nearest to those prices, to the bids, and to zero.
    """

    rule: str = "nearest_vcg"

    players = 3
    groups = ((0, 1),)
    setting_choices: ClassVar[Mapping[str, Sequence[str]]] = {
        "rule": ("first_price", "vcg", "nearest_vcg", "nearest_bid", "proxy")
    }

    def __post_init__(self) -> None:
        self._declare(truthful=self.rule == "vcg", pay_as_bid=self.rule == "first_price")
        self._declare(truthful_seats=() if self.pay_as_bid else (GLOBAL,))

    def type_grid(self, seat: int, levels: int) -> Grid:
        """A local's values run to 1, and the global bidder's to 2."""
        return Grid(unit_grid(levels) * (2 if seat == GLOBAL else 1))

    def bid_grid(self, seat: int, levels: int) -> Grid:
        """Bids have the span of the values."""
        return self.type_grid(seat, levels)

    def outcome(self, seat: int, bids: Bids) -> Outcome:
        """The locals win or lose together, and a coin settles a tie."""
        together = bids[0] + bids[1]
        locals_win = _beats(together, bids[GLOBAL])
        share = 1 - locals_win if seat == GLOBAL else locals_win
        if self.rule == "first_price":
            return Outcome(share, bids[seat])
        if seat == GLOBAL:
            return Outcome(share, together)
        return Outcome(share, self._local_price(bids[seat], bids[1 - seat], bids[GLOBAL]))

    def _local_price(self, own: Values, partner: Values, rival: Values) -> Values:
        least = np.maximum(rival - partner, 0)
        if self.rule == "vcg":
            return least
        difference: Values = 0.0  # between the two locals' prices, at the point that is aimed for
        if self.rule == "nearest_vcg":
            difference = least - np.maximum(rival - own, 0)
        elif self.rule == "nearest_bid":
            difference = own - partner
        return np.clip((rival + difference) / 2, least, np.minimum(own, rival))

    def first_best(self, surpluses: Bids) -> Values:
        """The items go to the side that values them more."""
        together = np.maximum(surpluses[0], 0) + np.maximum(surpluses[1], 0)
        return np.maximum(together, surpluses[GLOBAL])


@dataclass(frozen=True)
class SplitAward(Mechanism):
    """Two suppliers each ask a price for a whole contract and one for half of it.

    The buyer takes the cheapest of the two wholes and the split, and pays as asked. It prefers the
    split in a tie. A type is the cost of the whole.

    Attributes:
        half_cost: The cost of a half, as a share of the cost of the whole.
        worth: What the contract is worth to the buyer, which only efficiency depends on.
    """

    half_cost: float = 0.3
    worth: float = WHOLE_ASKS[1]

    players = 2
    alike = True
    bid_parts = ("whole", "half")
    setting_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {"half_cost": (0, 1)}

    def sells(self, seat: int) -> bool:
        """Both seats are suppliers."""
        return True

    def values(self, seat: int, type: Parts) -> Parts:
        """The costs of the whole and of a half."""
        return total(1.0, type), total(self.half_cost, type)

    def type_grid(self, seat: int, levels: int) -> Grid:
        """Costs run from 1 to 1.4."""
        return Grid(np.interp(unit_grid(levels), (0, 1), COSTS))

    def bid_grid(self, seat: int, levels: int) -> Grid:
        """Asks run from 0.8 to 1.5 for the whole, and from 0.4 to 1.1 for a half."""
        spans = [np.interp(unit_grid(levels), (0, 1), span) for span in (WHOLE_ASKS, HALF_ASKS)]
        return product_grid(spans, self.bid_parts)

    def outcome(self, seat: int, bids: Bids) -> Outcome:
        """The chances of the whole and of a half, each at its own ask."""
        whole, half = bids[seat]
        rival_whole, rival_half = bids[1 - seat]
        split = 1.0 * (half + rival_half <= np.minimum(whole, rival_whole) + ROUNDING)
        alone = (1 - split) * _beats(rival_whole, whole)
        return Outcome((alone, split), (whole, half))

    def auctioneer_gain(self, seat: int) -> Parts:
        """A half is worth half of the whole."""
        return self.worth, self.worth / 2

    def first_best(self, surpluses: Bids) -> Values:
        """The cheapest way to do the work."""
        (first_whole, first_half), (second_whole, second_half) = surpluses
        return np.maximum(np.maximum(first_whole, second_whole), first_half + second_half)
