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
SELECTION = 1.2
"""Widens an interval, since the policy and the groups of the odds were chosen on the same rows."""
SOURCE = (
    "from odds and rewards that are shared across histories. It is no guarantee: it misses "
    "whatever that model gets wrong where nothing was logged."
)


def _interval(guesses: list[float], scores: list[float], delta: float) -> tuple[float, float]:
    """An interval around some best guesses and the plausible scores' mean, as wide as they vary."""
    width = SELECTION * stdtrit(len(scores) - 1, 1 - delta / 2) * np.std(scores, ddof=1)
    centres = [*guesses, float(np.mean(scores))]
    return float(min(centres) - width), float(max(centres) + width)


def _allowance(model: TreeModel, seat: int, table: Array) -> float:
    """Room for a formula that fails off the log, and for an outcome so rare that it was missed."""
    log = model.log
    low, high = log.spec.reward_ranges[seat]
    missed = (high - low) / (2 * log.episodes + 2)
    return missed + model.extrapolated(seat, table) * log.reward_unit


def _widened(
    model: TreeModel, seat: int, ends: tuple[float, float], room: float
) -> tuple[float, float]:
    """An interval with more room, within the range of rewards."""
    low, high = model.log.spec.reward_ranges[seat]
    return max(low, ends[0] - room), min(high, ends[1] + room)


def worst_case_estimate(model: TreeModel, seat: int, table: Array, delta: float) -> Estimate:
    """Estimate a policy's worst-case value and its exploitability, in a zero-sum game.

    Args:
        model: The fitted game.
        seat: The policy's seat.
        table: The policy ``[1, X, A]``.
        delta: One less the intervals' nominal level.

    Returns:
        The estimate.
    """
    log = model.log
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
    room = _allowance(model, seat, table)
    gap_ends = max(0.0, least - tolerance - room), most + tolerance + room
    return Estimate(value, *_widened(model, seat, ends, room), label, gap_ends)


def logged_rivals_estimate(model: TreeModel, seat: int, table: Array, delta: float) -> Estimate:
    """Estimate what a policy earns among rivals who play as logged, or with no rivals.

    Args:
        model: The fitted game.
        seat: The policy's seat.
        table: The policy ``[1, X, A]``.
        delta: One less the interval's nominal level.

    Returns:
        The estimate.
    """
    rivals = LoggedRivals(model.log, seat)
    rng = np.random.default_rng(0)
    value = model.expected.value(seat, table, rivals.mean)
    guesses = [value, *(rivals.extreme(model.expected, table, sign) for sign in (-1, 1))]
    scores = [world.value(seat, table, rivals.draw(rng)) for world in model.worlds]
    label = f"A model-based {1 - delta:.0%} interval for the policy's mean reward, {SOURCE}"
    ends = _interval(guesses, scores, delta)
    return Estimate(value, *_widened(model, seat, ends, _allowance(model, seat, table)), label)
