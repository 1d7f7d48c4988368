"""A policy for each seat of a continuous auction, and what each earns and could earn."""

from collections.abc import Sequence
from math import ceil, log2

import numpy as np

from ppenvs.core.continuous import FLOAT32_STEP
from ppenvs.games.continuous import ContinuousGame
from ppenvs.policies.bid_schedule import BidSchedule
from ppenvs.policies.bidders import Bidder
from pplearn.solvers.continuous.bidding import Bidding, best_of
from pplearn.solvers.continuous.responses import (
    ResponseEnvelope,
    Takings,
    takings,
    truthful_schedule,
)

FIRST_CELLS = 2**15
"""Cells of a seat's types, which bracket the best response to a monotone rival within 2e-5."""
MOST_CELLS = 2**22
"""Cells of all the different plays together: a few seconds, and a few hundred megabytes."""
USUAL_WIDTH = 2e-5
"""Of the highest type: the bracket at which the cells are fine enough."""


def highest_type(game: ContinuousGame) -> float:
    """The greatest value or cost in ``game``, which is the scale of its profits."""
    return max(float(seat.high) for seat in game.state_prior.seats)


class ContinuousProfile:
    """Policies at their seats, asked at enough types to bracket every best response.

    Args:
        game: Where they play.
        bidders: Each seat's policy. One may fill several seats of a symmetric game.
        width: The width of bracket to aim at. By default, 2e-5 of the highest type.

    Attributes:
        game: The same.
        plays: Each seat's play. Seats that play alike share one.
    """

    def __init__(
        self, game: ContinuousGame, bidders: Sequence[Bidder], width: float | None = None
    ) -> None:
        self.game = game
        self._rounding = FLOAT32_STEP * highest_type(game)  # of the types that are observed
        width = USUAL_WIDTH * highest_type(game) if width is None else width
        width = max(width, 4 * self._rounding)
        cells = FIRST_CELLS
        self._asked: dict[Bidder, Bidding] = {}
        while True:
            self._ask(bidders, cells)
            widest = self._widest_bracket()
            most = MOST_CELLS // max(len(set(self.plays)), 2)
            if widest <= width or cells >= most:
                break
            cells = min(cells * 2 ** ceil(log2(widest / width)), most)

    def _ask(self, bidders: Sequence[Bidder], cells: int) -> None:
        asked = {bidder: play for bidder, play in self._asked.items() if play.is_sample}
        for bidder in bidders:
            if bidder not in asked:
                play = Bidding.of(bidder, self.game.state_prior.seats[bidder.player], cells)
                asked[bidder] = next(filter(play.equals, asked.values()), play)
        self._asked = asked
        self.plays = [asked[bidder] for bidder in bidders]
        self._brackets: dict[int, tuple[float, float]] = {}
        self._takings: dict[int, Takings] = {}

    def _widest_bracket(self) -> float:
        """Among the brackets that more cells would narrow."""
        widths = [0.0]
        for seat in range(self.game.players):
            if not any(rival.is_sample for rival in self.rivals(seat)):
                low, high = self.bracket(seat)
                widths.append(high - low)
        return max(widths)

    def rivals(self, seat: int) -> list[Bidding]:
        """The play of every seat but ``seat``."""
        return [*self.plays[:seat], *self.plays[seat + 1 :]]

    def _first_alike(self, seat: int) -> int:
        """The first seat with the same types and play, which therefore earns the same."""
        seats = list(zip(self.game.state_prior.seats, self.plays, strict=True))
        return seats.index(seats[seat])

    def _envelope(self, seat: int, keen: bool) -> ResponseEnvelope:
        rivals = [rival.keen if keen else rival.lax for rival in self.rivals(seat)]
        return ResponseEnvelope(self.game, seat, best_of(rivals))

    def bracket(self, seat: int) -> tuple[float, float]:
        """The least and the most that a best response can earn for ``seat``.

        Keener rivals never raise it, so it lies between its values against the two bounds on
        their scores.
        """
        seat = self._first_alike(seat)
        if seat not in self._brackets:
            low = self._envelope(seat, keen=True).value() - self._rounding
            high = self._envelope(seat, keen=False).value() + self._rounding
            self._brackets[seat] = (max(low, 0.0), high)
        return self._brackets[seat]

    def best_value(self, seat: int) -> float:
        """What a best response earns for ``seat``, as nearly as can be told within its bracket.

        The keen bound gives the exact chance of beating a monotone rival at each node. Where the
        price is one's own bid, the low end is then far nearer than the middle.
        """
        low, high = self.bracket(seat)
        monotone = all(rival.is_monotone for rival in self.rivals(seat))
        if monotone and self.game.mechanism.pay_as_bid:
            return low + self._rounding if low else 0.0
        return (low + high) / 2

    def regret(self, seat: int) -> float:
        """What ``seat`` would gain by a best response."""
        return max(self.best_value(seat) - self.takings(seat).profit, 0.0)

    def nash_conv(self) -> float:
        """The sum of the seats' regrets."""
        return sum(map(self.regret, range(self.game.players)))

    def takings(self, seat: int) -> Takings:
        """What ``seat`` wins and pays."""
        seat = self._first_alike(seat)
        if seat not in self._takings:
            self._takings[seat] = takings(self.game, self.plays[seat], self.rivals(seat))
        return self._takings[seat]

    def best_response(self, seat: int) -> BidSchedule:
        """A policy for ``seat`` that earns the low end of its bracket or more."""
        if self.game.mechanism.truthful:
            return truthful_schedule(self.game, seat)
        return self._envelope(seat, keen=True).schedule()

    def gap(self) -> float:
        """The most that the seats together can gain by best responses."""
        seats = range(self.game.players)
        gains = [self.bracket(seat)[1] - self.takings(seat).profit for seat in seats]
        return float(np.maximum(gains, 0).sum())
