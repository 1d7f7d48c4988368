"""The equilibrium of an auction with continuous types and bids."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.games.continuous import ContinuousGame
from ppenvs.policies.bid_schedule import BidSchedule
from ppenvs.policies.bidders import as_bidder
from pplearn.solvers.continuous.profiles import ContinuousProfile, highest_type
from pplearn.solvers.continuous.responses import floor_of, schedule_of, truthful_schedule
from pplearn.solvers.continuous.shooting import Shooting

USUAL_GAP = 3e-5
"""Of the highest type: the default tolerance, which brackets on few cells can show."""
KNOTS = 4097
"""Of a symmetric equilibrium, which put its bids within about 1e-7 of the formula's."""
PATH_STEPS = (1000, 4000, 16000)
"""The steps of each try among unequal bidders. The first is enough in nearly every game."""


def usual_gap(game: ContinuousGame) -> float:
    """The gap at which ``solve`` aims in ``game`` when it is given none."""
    return USUAL_GAP * highest_type(game)


def _symmetric_knots(game: ContinuousGame) -> tuple[Array, Array]:
    """By revenue equivalence, a type earns the area under the chance of winning up to it."""
    from scipy.integrate import cumulative_trapezoid  # slow to import

    types = game.state_prior.seats[0].signed(game.spec.sign)
    floor = floor_of(game)
    least = float(np.clip(floor, types.low, types.high))
    even = np.linspace(least, types.high, KNOTS)
    by_quantile = types.quantile(np.linspace(types.below(least), 1, KNOTS))
    worths = np.union1d(even, by_quantile.clip(least, types.high))
    chances = types.below(worths) ** (game.players - 1)
    profits = cumulative_trapezoid(chances, worths, initial=0)
    if game.mechanism.losers_pay:
        return _all_pay_knots(worths, chances, floor)
    margins = np.divide(profits, chances, out=np.zeros_like(profits), where=chances > 0)
    return np.append(types.low, worths), np.append(types.low, worths - margins)


def _all_pay_knots(worths: Array, chances: Array, floor: float) -> tuple[Array, Array]:
    """Types stay out up to the one whose expected winnings just pay the reserve."""
    from scipy.integrate import cumulative_trapezoid  # slow to import

    winnings = worths * chances
    if winnings[-1] <= floor:
        return worths[:1], np.zeros(1)
    cutoff = np.interp(floor, winnings, worths) if floor else worths[0]
    entering = worths > cutoff
    chances = np.append(np.interp(cutoff, worths, chances), chances[entering])
    worths = np.append(cutoff, worths[entering])
    scores = floor + cumulative_trapezoid(worths, chances, initial=0)
    return np.append(cutoff, worths), np.append(0.0, scores)


def _gap(game: ContinuousGame, schedules: list[BidSchedule], tolerance: float) -> float:
    bidders = [as_bidder(game, schedule, schedule.player) for schedule in schedules]
    if game.spec.symmetric:  # the schedules are the same, so one is asked for all
        bidders = bidders[:1] * game.players
    width = tolerance / 2 / game.players  # which leaves half of the tolerance for true regret
    return ContinuousProfile(game, bidders, width).gap()


def continuous_equilibrium(
    game: ContinuousGame, tolerance: float
) -> tuple[list[BidSchedule], float]:
    """Find an equilibrium in pure strategies.

    Args:
        game: The auction.
        tolerance: The gap to aim at.

    Returns:
        Each seat's policy, and a bound on what they gain in all by any continuous deviations.
    """
    seats = range(game.players)
    if game.mechanism.truthful:
        return [truthful_schedule(game, seat) for seat in seats], 0.0
    if game.spec.symmetric:
        knots = _symmetric_knots(game)
        schedules = [schedule_of(game, seat, *knots) for seat in seats]
        return schedules, _gap(game, schedules, tolerance)

    shooting = Shooting(game)
    tries = []
    for steps in PATH_STEPS:
        by_seat = shooting.knots(steps)
        schedules = [schedule_of(game, seat, *by_seat[seat]) for seat in seats]
        gap = _gap(game, schedules, tolerance)
        tries.append((schedules, gap))
        if gap <= tolerance:
            break
    return min(tries, key=lambda found: found[1])
