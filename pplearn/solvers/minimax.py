"""Chooses how to solve a zero-sum payoff."""

from math import prod

from ppenvs.core.payoffs import TwoPlayerPayoff
from pplearn.solvers.interior import interior_point
from pplearn.solvers.regret import regret_matching
from pplearn.solvers.saddle import Saddle

EXACT_CELLS = 2**23


def default_tolerance(shape: tuple[int, ...], span: float) -> float:
    """The gap that a game of this shape, with rewards this far apart, reaches quickly."""
    return max(span, 1e-300) * (5e-10 if prod(shape) <= EXACT_CELLS else 5e-5)


def minimax(payoff: TwoPlayerPayoff, tolerance: float) -> Saddle:
    """The best pair of policies found, aiming at a gap of ``tolerance``. Player 0 maximises."""
    if prod(payoff.shape) <= EXACT_CELLS:
        return Saddle.measure(payoff, *interior_point(payoff, tolerance))
    return regret_matching(payoff, tolerance)
