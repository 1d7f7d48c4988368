"""Solves one large context exactly, from a guess at the actions that matter (a double oracle)."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.solvers import interior
from pplearn.solvers.regret import own_q
from pplearn.solvers.saddle import Saddle

MOST_ROUNDS = 50
"""A backstop. A good guess needs one round, and a poor one a few."""
PROGRAM_SHARE = 0.7
"""The program's share of the target. The rest is for what the actions left out may gain."""
WORTH_A_ROUND = 0.1
"""Gains below this share of the target fit in that rest, for the two players together."""
JOIN_MARGIN = 5.0
"""Actions this many shares of the gap from the best join too, as the next round may need them."""


def solve_on_support(
    payoff: TwoPlayerPayoff,
    policies: Sequence[Array],
    support: Sequence[Array],
    candidates: Sequence[Array],
    target: float,
) -> Saddle:
    """Solves on some of the actions, and adds better responses until none gains.

    Args:
        payoff: Player 0's, with one context.
        policies: Each player's policy ``[1, X, A]`` to start from.
        support: Each player's mask ``[X, A]`` of the actions to start with.
        candidates: Each player's mask ``[X, A]`` of the actions that may be added.
        target: The gap to reach.

    Returns:
        The best pair of policies met, measured against all the actions.
    """
    support = [mask.copy() for mask in support]
    found = []
    for _ in range(MOST_ROUNDS):
        first, second = _solve_restricted(payoff, policies, support, PROGRAM_SHARE * target)
        policies = first, second
        q = own_q(payoff, 0, second), own_q(payoff, 1, first)
        best_values = [values.max(axis=-1).sum(axis=-1) for values in q]
        saddle = Saddle(policies, lower=-best_values[1], upper=best_values[0])
        found.append(saddle)
        if saddle.gap <= target:
            break
        gained = [
            _add_responses(support[seat], candidates[seat], q[seat][0], saddle.gap, target)
            for seat in (0, 1)
        ]
        height, width = (int(mask.sum()) for mask in support)
        if not any(gained) or not interior.fits(height, width):
            break
    return min(found, key=lambda saddle: saddle.gap)


def _solve_restricted(
    payoff: TwoPlayerPayoff, policies: Sequence[Array], support: Sequence[Array], target: float
) -> list[Array]:
    """Each player's policy ``[1, X, A]`` in the game that has only the actions in ``support``."""
    rows, columns = map(np.flatnonzero, support)
    matrix = payoff.block(rows, columns)
    sizes = [mask.sum(axis=-1) for mask in support]
    guess = [policy[:, mask] for policy, mask in zip(policies, support, strict=True)]
    flat = interior.interior_point(matrix[None], sizes, np.array([target]), guess)
    solved = [np.zeros(policy.shape) for policy in policies]
    for policy, mask, probabilities in zip(solved, support, flat, strict=True):
        policy[:, mask] = probabilities
    return solved


def _add_responses(support: Array, candidates: Array, q: Array, gap: float, target: float) -> bool:
    """Widens ``support`` in place, and says whether a candidate gained. Arrays are ``[X, A]``."""
    observations = len(support)
    best_inside = np.where(support, q, -np.inf).max(axis=-1, keepdims=True)
    gains = q - best_inside
    support |= candidates & (gains > -JOIN_MARGIN * gap / observations)
    return bool((candidates & (gains > WORTH_A_ROUND * target / observations)).any())
