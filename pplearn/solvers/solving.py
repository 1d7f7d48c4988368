"""``solve``: the equilibrium of a known game."""

import warnings
from dataclasses import dataclass
from typing import cast

from ppenvs.core.checks import number
from ppenvs.engine import Game
from ppenvs.games.registry import as_game
from ppenvs.payoffs import TwoPlayerPayoff
from ppenvs.policies import TablePolicy
from pplearn.solvers.general import equilibrium
from pplearn.solvers.minimax import default_tolerance, minimax
from pplearn.solvers.saddle import Saddle

GENERAL_TOLERANCE = 1e-4  # of the reward range


class ConvergenceWarning(UserWarning):
    """A solver stopped short of its tolerance."""


def warn_if_missed(gap: float, tolerance: float) -> None:
    if gap > tolerance:
        message = (
            f"the solver stopped at a gap of {gap:.3g}, above the tolerance of {tolerance:.3g}"
        )
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


@dataclass(frozen=True)
class Solution:
    policies: tuple[TablePolicy, ...]
    value: float | None
    """Player 0's minimax value, to within ``gap``. None in a general-sum game."""
    gap: float
    """The sum over players of what each gains by a best response, computed in float64."""
    tolerance: float

    @property
    def converged(self) -> bool:
        return self.gap <= self.tolerance


def reward_span(game: Game) -> float:
    return max(high - low for low, high in game.spec.reward_ranges)


def solve_zero_sum(game: Game, tolerance: float) -> Saddle:
    return minimax(
        cast(TwoPlayerPayoff, game.payoff(0)), tolerance, game.state_prior.marginal(0).sum(axis=1)
    )


def solve(game: Game | str, tolerance: float | None = None) -> Solution:
    """An equilibrium whose gap is at most ``tolerance``, in the game's own units.

    The default is about 1e-9 of the reward range for a zero-sum game small enough to solve exactly, and
    about 1e-4 of it otherwise. A solve that misses its tolerance warns and returns its best.
    """
    game = as_game(game)
    if tolerance is None:
        span = reward_span(game)
        tolerance = (
            default_tolerance(game.spec.shape, span) if game.zero_sum else GENERAL_TOLERANCE * span
        )
    tolerance = number("tolerance", tolerance, 0)
    if game.zero_sum:
        saddle = solve_zero_sum(game, tolerance).swept(
            cast(TwoPlayerPayoff, game.payoff(0)), tolerance
        )
        tables, value, gap = list(saddle.policies), saddle.value, saddle.gap
    else:
        payoffs = [game.payoff(seat) for seat in range(game.players)]
        (tables, gap), value = equilibrium(payoffs, tolerance, game.spec.symmetric), None
    warn_if_missed(gap, tolerance)
    policies = tuple(
        TablePolicy(game.spec, seat, table, game.registered_name)
        for seat, table in enumerate(tables)
    )
    return Solution(policies, value, gap, tolerance)
