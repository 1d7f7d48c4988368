"""Solves one large context exactly, from a guess at the actions that matter (a double oracle)."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.solvers.interior import fits, interior_point
from pplearn.solvers.saddle import Saddle

MOST_ROUNDS = 50
REACH = 5.0  # an action joins if it is within this many shares of the gap of being a best response


def solve_on_support(
    payoff: TwoPlayerPayoff,
    policies: list[Array],
    support: Sequence[Array],
    distinct: Sequence[Array],
    target: float,
) -> Saddle:
    """Improves ``policies`` on the actions ``support``, and adds better ones from ``distinct`` until none gains.

    Both hold a mask ``[X, A]`` for each player.
    """
    kept, found = [mask.copy() for mask in support], []
    for _ in range(MOST_ROUNDS):
        matrix, sizes = (
            payoff.block(*map(np.flatnonzero, kept)),
            [mask.sum(axis=1) for mask in kept],
        )
        guess = [policy[:, mask] for policy, mask in zip(policies, kept, strict=True)]
        flat = interior_point(matrix[None], sizes, np.array([0.7 * target]), guess)
        policies = [np.zeros((1, *mask.shape)) for mask in kept]
        for policy, mask, values in zip(policies, kept, flat, strict=True):
            policy[0, mask] = values[0]
        q = [payoff.against(0, policies[1])[0], -payoff.against(1, policies[0])[0]]
        upper, lower = (values.max(axis=1).sum(keepdims=True) for values in q)
        found.append(Saddle((policies[0], policies[1]), -lower, upper))
        if found[-1].gap <= target:
            break
        added = False
        for values, mask, allowed in zip(q, kept, distinct, strict=True):
            gain = values - np.where(mask, values, -np.inf).max(axis=1, keepdims=True)
            added |= (allowed & (gain > 0.1 * target / len(mask))).any()
            mask |= allowed & (gain > -REACH * found[-1].gap / len(mask))
        if not added or not fits(*(int(mask.sum()) for mask in kept)):
            break
    return min(found, key=lambda saddle: saddle.gap)
