"""``solve``: the equilibrium of a known game."""

from dataclasses import dataclass
from typing import NamedTuple, cast
from weakref import WeakKeyDictionary

import numpy as np

from ppenvs.core.checks import Array, number
from ppenvs.core.decisions import Decisions
from ppenvs.core.progress import working
from ppenvs.core.warning import warn
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.games.continuous import ContinuousGame
from ppenvs.games.registry import as_game
from ppenvs.payoffs import TwoPlayerPayoff
from ppenvs.policies import TablePolicy, TreePolicy
from ppenvs.policies.bid_schedule import BidSchedule
from pplearn.solvers.continuous.equilibrium import continuous_equilibrium, usual_gap
from pplearn.solvers.minimax import default_tolerance, minimax, tree_tolerance
from pplearn.solvers.saddle import Saddle

GENERAL_TOLERANCE = 1e-4
"""Of the reward range. Learning rules reach it within a second in the suite's auctions."""
LEAST_TOLERANCE = 1e-13
"""Of the largest reward. Where the rewards hardly differ, rounding can leave a tenth of it."""


class ConvergenceWarning(UserWarning):
    """A solver stopped short of its tolerance."""


def warn_if_missed(gap: float, tolerance: float) -> None:
    """Gives a ``ConvergenceWarning`` if ``gap`` is above ``tolerance``."""
    if gap > tolerance:
        warn(
            f"the solver stopped at a gap of {gap:.3g}, above the tolerance of {tolerance:.3g}",
            ConvergenceWarning,
        )


@dataclass(frozen=True)
class Solution:
    """An equilibrium, and how near it is to an exact one. Figures are in the game's own units.

    Attributes:
        policies: Each player's policy, in the order of the seats.
        value: Player 0's minimax value, to within ``gap``, or what a lone player earns. None in a
            general-sum game.
        gap: The sum over players of what each gains by a best response, computed in float64.
            With continuous bids it is an upper bound.
        tolerance: The gap that was aimed at.
    """

    policies: tuple[TablePolicy | TreePolicy | BidSchedule, ...]
    value: float | None
    gap: float
    tolerance: float

    @property
    def converged(self) -> bool:
        """Whether the gap is within the tolerance."""
        return self.gap <= self.tolerance


class GameValue(NamedTuple):
    """Player 0's minimax value.

    Attributes:
        by_context: ``[C]``, weighted by the contexts' probabilities.
        precision: How far their sum may be from the truth.
    """

    by_context: Array
    precision: float


_values: WeakKeyDictionary[Game, GameValue] = WeakKeyDictionary()


def reward_span(game: Game) -> float:
    """The widest of the players' reward ranges in ``game``."""
    return max(high - low for low, high in game.spec.reward_ranges)


def context_probabilities(game: Game) -> Array:
    """The probability ``[C]`` of each of the contexts of ``game``."""
    return game.state_prior.marginal(0).sum(axis=-1)


def all_decisions(game: Game) -> list[Decisions]:
    """Each player's strategy set in ``game``."""
    return [game.decisions(seat) for seat in range(game.players)]


def usual_tolerance(game: Game) -> float:
    """The gap at which ``solve`` aims in ``game`` when it is given none."""
    if isinstance(game, ContinuousGame):
        return usual_gap(game)
    span = reward_span(game)
    if not game.zero_sum:
        tolerance = GENERAL_TOLERANCE * span
    elif isinstance(game, StagedGame):
        tolerance = tree_tolerance(game.tree.leaves, span)
    else:
        tolerance = default_tolerance(game.spec.shape, span)
    largest_reward = float(np.abs(game.spec.reward_ranges).max())
    return max(tolerance, LEAST_TOLERANCE * largest_reward)


def policy_for(game: Game, seat: int, table: Array) -> TablePolicy | TreePolicy:
    """The policy of ``seat`` with this ``table`` ``[C, X, A]``, marked as made for ``game``."""
    policy: TablePolicy | TreePolicy
    if isinstance(game, StagedGame):
        policy = TreePolicy.of(game.spec, game.tree.information[seat], table)
    else:
        policy = TablePolicy(game.spec, seat, table)
    return policy.made_for(game.registered_name, game.fingerprint)


def _solve_zero_sum(game: Game, tolerance: float) -> Saddle:
    """Holds a rare context to the tolerance as if it were the only one."""
    weights = context_probabilities(game)
    payoff = cast(TwoPlayerPayoff, game.payoff(0))
    saddle = minimax(payoff, tolerance, weights, all_decisions(game), traces=False)
    if tolerance == usual_tolerance(game):
        _values[game] = GameValue((saddle.lower + saddle.upper) / 2, saddle.gap / 2)
    return saddle


def game_value(game: Game) -> GameValue:
    """Solves for the value, unless ``solve`` has found it with the default tolerance.

    Args:
        game: A zero-sum game. If it is symmetric, each player is worth half of the constant sum.

    Returns:
        Player 0's value, in the game's own units.
    """
    if game.spec.symmetric:
        return GameValue(context_probabilities(game) * game.spec.constant_sum / 2, 0.0)
    if game not in _values:
        tolerance = usual_tolerance(game)
        with working("solving for the game's value"):
            warn_if_missed(_solve_zero_sum(game, tolerance).gap, tolerance)
    return _values[game]


def _solve_alone(game: Game) -> tuple[Array, float]:
    """The best policy ``[C, X, A]`` of a game's only player, and what it earns."""
    own = game.decisions(0)
    q = game.payoff(0).q(0, [None])
    return own.best_response(q), float(own.best_value(q).sum())


@working("solving")
def solve(game: Game | str, tolerance: float | None = None) -> Solution:
    """Finds an equilibrium of a known game.

    Args:
        game: A game of one move or of several, or the name of one.
        tolerance: The most that the players may gain in all by best responses, in the game's own
            units. The default is about 1e-9 of the reward range for a zero-sum game small enough
            to solve exactly, and about 1e-4 of it otherwise. With continuous bids it is 3e-5 of
            the highest type.

    Returns:
        The best profile found, with its true gap.

    Raises:
        ValueError: If the tolerance is negative, or the game is too large for the memory.

    Warns:
        ConvergenceWarning: If the gap is above the tolerance.
    """
    game = as_game(game)
    if tolerance is None:
        tolerance = usual_tolerance(game)
    tolerance = number("tolerance", tolerance, 0)
    if isinstance(game, ContinuousGame):
        schedules, gap = continuous_equilibrium(game, tolerance)
        warn_if_missed(gap, tolerance)
        return Solution(tuple(schedules), None, gap, tolerance)
    value: float | None
    if game.players == 1:
        table, value = _solve_alone(game)
        tables, gap = [table], 0.0
    elif game.zero_sum:
        saddle = _solve_zero_sum(game, tolerance)
        tables, value, gap = list(saddle.policies), saddle.value, saddle.gap
    else:
        from pplearn.solvers.general_sum import general_sum_equilibrium  # a dozen more files

        tables, gap = general_sum_equilibrium(game, tolerance)
        value = None
    warn_if_missed(gap, tolerance)
    policies = [policy_for(game, seat, table) for seat, table in enumerate(tables)]
    return Solution(tuple(policies), value, gap, tolerance)
