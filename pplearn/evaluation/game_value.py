"""The minimax value of a zero-sum game, solved once for all the policies scored in it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from ppenvs.core.checks import Array
from ppenvs.engine import Game
from pplearn.solvers.solving import (
    context_probabilities,
    solve_zero_sum,
    usual_tolerance,
    warn_if_missed,
)


class GameValue(NamedTuple):
    """Player 0's minimax value.

    Attributes:
        by_context: ``[C]``, weighted by the contexts' probabilities.
        precision: How far their sum may be from the truth.
    """

    by_context: Array
    precision: float


_solved: WeakKeyDictionary[Game, GameValue] = WeakKeyDictionary()


def game_value(game: Game) -> GameValue:
    """Solves for the value, unless it is known already.

    Args:
        game: A zero-sum game. If it is symmetric, each player is worth half of the constant sum.

    Returns:
        Player 0's value, in the game's own units.
    """
    if game.spec.symmetric:
        return GameValue(context_probabilities(game) * game.spec.constant_sum / 2, 0.0)
    if game not in _solved:
        tolerance = usual_tolerance(game)
        saddle = solve_zero_sum(game, tolerance)
        warn_if_missed(saddle.gap, tolerance)
        _solved[game] = GameValue((saddle.lower + saddle.upper) / 2, saddle.gap / 2)
    return _solved[game]
