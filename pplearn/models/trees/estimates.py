"""Model-based intervals for a policy of several moves, from its scores in the plausible games."""

from typing import cast

import numpy as np
from scipy.special import stdtrit

from ppenvs.core.checks import Array
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.claims import Estimate
from pplearn.models.trees.rivals import LoggedRivals
from pplearn.models.trees.worlds import FEWEST_WORLDS, TreeModel, World
from pplearn.solvers.minimax import minimax

SOLVED_TO = 1e-3
"""Of a reward's deviation: how well a plausible game's value is found."""
SOURCE = (
    "from odds and rewards that are shared across histories. It is no guarantee: it misses "
    "whatever that model gets wrong where nothing was logged."
)


def _interval(guesses: list[float], scores: list[float], delta: float) -> tuple[float, float]:
    """An interval around some best guesses and the plausible scores' mean, as wide as those vary."""
    width = stdtrit(len(scores) - 1, 1 - delta / 2) * np.std(scores, ddof=1)
    centres = [*guesses, float(np.mean(scores))]
    return float(min(centres) - width), float(max(centres) + width)


def _within_range(
    model: TreeModel, value: float, ends: tuple[float, float]
) -> tuple[float, float, float]:
    """A value and its interval, with room for an outcome so rare that the log may have missed it."""
    low, high = model.log.spec.reward_ranges[model.seat]
    slack = (high - low) / (2 * model.log.episodes + 2)
    return value, max(low, ends[0] - slack), min(high, ends[1] + slack)


def worst_case_estimate(model: TreeModel, table: Array, delta: float) -> Estimate:
    """Estimate a policy's worst-case value and its exploitability, in a zero-sum game.

    Args:
        model: The fitted game, for the policy's seat.
        table: The policy ``[1, X, A]``.
        delta: One less the intervals' nominal level.

    Returns:
        The estimate.
    """
    log, seat = model.log, model.seat
    decisions = log.tree.decisions
    rival = decisions[1 - seat]
    tables = [rival.uniform(), table] if seat else [table, rival.uniform()]
    total = log.spec.constant_sum or 0.0
    tolerance = SOLVED_TO * log.reward_unit

    def worst_case(world: World) -> float:
        return total - float(rival.best_value(world.q(1 - seat, tables))[0])

    def exploitability(world: World) -> float:
        payoff = cast(TwoPlayerPayoff, world.payoff(0))
        first_seats = minimax(payoff, tolerance, decisions=decisions).value
        return (total - first_seats if seat else first_seats) - worst_case(world)

    # An untried deviation may be no threat at all, however much the plausible games fear it.
    tried = rival.restricted(log.choices[1 - seat] > 0)
    against_tried = total - float(tried.best_value(model.expected.q(1 - seat, tables))[0])
    value = worst_case(model.expected)
    ends = _interval([value, against_tried], list(map(worst_case, model.worlds)), delta)
    gaps = list(map(exploitability, model.worlds[:FEWEST_WORLDS]))
    gap = exploitability(model.expected)
    least, most = _interval([gap, gap - (against_tried - value)], gaps, delta)
    label = f"A model-based {1 - delta:.0%} interval for the policy's worst-case value, {SOURCE}"
    gap_ends = max(0.0, least - tolerance), most + tolerance
    return Estimate(*_within_range(model, value, ends), label, gap_ends)


def logged_rivals_estimate(model: TreeModel, table: Array, delta: float) -> Estimate:
    """Estimate what a policy earns among rivals who play as logged, or with no rivals.

    Args:
        model: The fitted game, for the policy's seat.
        table: The policy ``[1, X, A]``.
        delta: One less the interval's nominal level.

    Returns:
        The estimate.
    """
    seat, rivals = model.seat, LoggedRivals(model.log, model.seat)
    rng = np.random.default_rng(0)
    value = model.expected.value(seat, table, rivals.mean)
    guesses = [value, *(rivals.extreme(model.expected, table, sign) for sign in (-1, 1))]
    scores = [world.value(seat, table, rivals.draw(rng)) for world in model.worlds]
    label = f"A model-based {1 - delta:.0%} interval for the policy's mean reward, {SOURCE}"
    return Estimate(*_within_range(model, value, _interval(guesses, scores, delta)), label)
