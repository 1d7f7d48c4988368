"""Auctions of several identical units."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb
from typing import ClassVar

import numpy as np

from ppenvs.core.checks import Values
from ppenvs.core.grids import Grid
from ppenvs.core.lattices import falling_grid, unit_grid
from ppenvs.core.limits import MOST_UNITS
from ppenvs.mechanisms.base import Bids, Mechanism, Outcome, Parts, as_parts, highest, others


@dataclass(frozen=True)
class MultiUnit(Mechanism):
    """Each bidder makes a bid for each unit that it wants, and the highest bids win a unit each.

    Ties go to the bidders in a random order. Part k of a share is the chance of a k-th unit.

    Attributes:
        pricing: ``"discriminatory"`` charges one's own winning bids, ``"uniform"`` the highest
            losing bid for each unit, and ``"vickrey"`` the rivals' bids that one displaces.
        units: The number for sale.
        demand: The number that each bidder wants, and so the parts of its bid.
    """

    pricing: str = "discriminatory"
    units: int = 2
    demand: int = 2

    alike = True
    setting_choices: ClassVar[Mapping[str, Sequence[str]]] = {
        "pricing": ("discriminatory", "uniform", "vickrey")
    }
    setting_ranges: ClassVar[Mapping[str, tuple[float, float]]] = {
        "units": (1, MOST_UNITS),
        "demand": (1, MOST_UNITS),
    }

    def __post_init__(self) -> None:
        if self.demand > self.units:
            raise ValueError(f"demand must be at most the {self.units} unit(s), not {self.demand}")
        self._declare(bid_parts=self.names("bid") if self.demand > 1 else ())

    def names(self, what: str) -> tuple[str, ...]:
        """A name for the part of ``what`` that goes with each unit."""
        return tuple(f"{what} {unit + 1}" for unit in range(self.demand))

    def bid_grid(self, seat: int, levels: int) -> Grid:
        """No bid is above that for the unit before it."""
        return falling_grid(unit_grid(levels), self.names("bid"))

    def outcome(self, seat: int, bids: Bids) -> Outcome:
        """A bid wins if fewer bids are ahead of it than there are units."""
        own = as_parts(bids[seat])
        rivals = [as_parts(bid) for bid in others(bids, seat)]
        shares = [self._chance(bid, self.units - unit, rivals) for unit, bid in enumerate(own)]
        theirs = [part for bid in rivals for part in bid]
        price: Parts = own
        if self.pricing == "uniform":
            price = highest([*theirs, *own], self.units + 1)[-1]
        elif self.pricing == "vickrey":
            price = tuple(highest(theirs, self.units)[::-1][: len(own)])
        return Outcome(tuple(shares), price)

    @staticmethod
    def _chance(bid: Values, units: int, rivals: Sequence[Sequence[Values]]) -> Values:
        """The chance that ``bid`` wins one of the ``units`` that the seat's higher bids leave."""
        above = sum((part > bid) * 1 for parts in rivals for part in parts)
        tied = [sum((part == bid) * 1 for part in parts) for parts in rivals]
        return sum(chance * (above + sum(ahead) < units) for chance, ahead in _orders(tied))

    def first_best(self, surpluses: Bids) -> Values:
        """The units go to the highest values."""
        values = [part for each in surpluses for part in as_parts(each, self.demand)]
        return np.asarray(sum(highest(values, self.units)))


def _orders(rivals: Sequence[Values]) -> Iterator[tuple[float, Sequence[Values]]]:
    """Each set of rivals that a random order can put ahead of a seat, with its probability."""
    count = len(rivals)
    for size in range(count + 1):
        for ahead in combinations(rivals, size):
            yield 1 / ((count + 1) * comb(count, size)), ahead
