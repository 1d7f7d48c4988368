"""Chooses how to solve a zero-sum payoff."""

from math import prod

import numpy as np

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
        _, x0, x1, a0, a1 = payoff.shape
        start = Saddle.measure(payoff, *(np.ones(payoff.policy_shape(seat)) for seat in (0, 1)))
        if start.gap <= tolerance:
            return start
        shares = (start.upper - start.lower) / start.gap
        x, y = interior_point(payoff.matrices(), np.full(x0, a0), np.full(x1, a1), 0.99 * tolerance * shares)
        return Saddle.measure(payoff, x.reshape(-1, x0, a0), y.reshape(-1, x1, a1))
    return regret_matching(payoff, tolerance)
