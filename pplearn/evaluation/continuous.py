"""Scores in an auction with continuous types and bids, where a best response is bracketed."""

from collections.abc import Sequence
from functools import cached_property
from typing import cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.games.continuous import ContinuousGame
from pplearn.evaluation.scores import Evaluation
from pplearn.solvers.continuous.profiles import ContinuousProfile
from pplearn.solvers.continuous.responses import takings

SAMPLE_PARTS = 16
"""Parts of a random function's draws, whose spread gives a standard error to within a fifth."""
SURPLUS_POINTS = 2**16
"""Of the integral for the best allocation's surplus, whose error is then below 1e-8 of it."""


def _first_best(game: ContinuousGame, gain: float) -> float:
    """The mean of the highest worth plus the auctioneer's ``gain``, or of 0 where that is less."""
    seats = [seat.signed(game.spec.sign) for seat in game.state_prior.seats]
    least = max(-gain, *(float(seat.low) for seat in seats))
    worths = np.linspace(least, max(least, *(float(seat.high) for seat in seats)), SURPLUS_POINTS)
    none_above = np.prod([seat.below(worths) for seat in seats], axis=0)
    return least + gain + float(np.trapezoid(1 - none_above, worths))


class ContinuousEvaluation(Evaluation):
    """An ``Evaluation`` whose ``best_response_value`` is known to within a bracket.

    Args:
        profile: The policies that are played.
        player: The seat that is scored.
    """

    game: ContinuousGame

    def __init__(self, profile: ContinuousProfile, player: int) -> None:
        self.game = profile.game
        self.player = player
        self.exact = not any(play.is_sample for play in profile.plays)
        self._played = profile

    def _total(self, score: str) -> float:
        profile, player = self._played, self.player
        if score == "value":
            return profile.takings(player).profit
        if score == "regret":
            return profile.regret(player)
        return profile.best_value(player)

    def _by_seat(self, amount: str) -> Sequence[float]:
        return [getattr(self._played.takings(seat), amount) for seat in range(self.game.players)]

    @property
    def best_response_bounds(self) -> tuple[float, float]:
        """The least and the most that a best response can earn."""
        return self._played.bracket(self.player)

    @property
    def precision(self) -> float:
        """The width of ``best_response_bounds``."""
        low, high = self.best_response_bounds
        return high - low

    @property
    def nash_conv(self) -> float:
        """The policy's regret plus its opponents': 0 if together they are an equilibrium."""
        return self._played.nash_conv()

    @property
    def standard_error(self) -> float:
        """Of the value, from sampling the bids of random functions. Otherwise 0."""
        if self.exact:
            return 0.0
        values = []
        for index in range(SAMPLE_PARTS):
            plays = [play.part(index, SAMPLE_PARTS) for play in self._played.plays]
            own = plays.pop(self.player)
            values.append(takings(self.game, own, plays).profit)
        return float(np.std(values, ddof=1) / np.sqrt(SAMPLE_PARTS))

    @property
    def profits(self) -> tuple[float, ...]:
        """Each player's expected profit."""
        return tuple(self._by_seat("profit"))

    @property
    def revenue(self) -> float:
        """What the players pay the auctioneer: negative in procurement, where the buyer pays."""
        return sum(self._by_seat("payment"))

    @property
    def efficiency(self) -> float | None:
        """The expected surplus as a share of the best allocation's."""
        gain = cast(float, self.game.mechanism.auctioneer_gain(0))
        surplus = sum(self._by_seat("worth")) + gain * sum(self._by_seat("share"))
        first_best = _first_best(self.game, gain)
        return min(surplus / first_best, 1.0) if first_best else None

    @cached_property
    def by_context(self) -> dict[str, Array]:
        """Each score ``[1]`` in the game's one context, ready for ``pandas.DataFrame``."""
        scores = {
            "probability": 1.0,
            "value": self.value,
            "best_response_value": self.best_response_value,
            "regret": self.regret,
            **{f"profit_{seat}": profit for seat, profit in enumerate(self.profits)},
            "revenue": self.revenue,
            "efficiency": self.efficiency,
        }
        return {name: np.array([score], float) for name, score in scores.items()}
