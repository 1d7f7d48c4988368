"""Approximate Bayes-Nash equilibria of general-sum games with any number of players."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.payoffs import Payoff

MOST_ITERATIONS = 5000


def regret(q: Array, policy: Array) -> float:
    """What a best response to the Q-values ``q`` gains over ``policy``."""
    return float(((q.max(axis=2, keepdims=True) - q) * policy).sum())


def regrets(payoffs: Sequence[Payoff], policies: Sequence[Array]) -> list[float]:
    """Each player's regret. ``payoffs[i]`` is player i's own."""
    return [regret(payoff.q(seat, policies), policies[seat]) for seat, payoff in enumerate(payoffs)]


def equilibrium(payoffs: Sequence[Payoff], tolerance: float, symmetric: bool = False) -> tuple[list[Array], float]:
    """The profile with the least total regret that regret matching meets, and that regret."""
    seats = range(1 if symmetric else len(payoffs))
    policies = [normalize(np.ones(payoff.policy_shape(seat))) for seat, payoff in enumerate(payoffs)]
    totals = [np.zeros_like(policy) for policy in policies]
    best, least = policies, sum(regrets(payoffs, policies))
    for t in range(1, MOST_ITERATIONS + 1):
        for seat in seats:
            q = payoffs[seat].q(seat, policies)
            totals[seat] += q - (q * policies[seat]).sum(axis=2, keepdims=True)
        policies = [normalize(np.maximum(totals[0 if symmetric else seat], 0)) for seat in range(len(payoffs))]
        if t % 20 == 0 and (gap := sum(regrets(payoffs, policies))) < least:
            best, least = policies, gap
        if least <= tolerance:
            break
    return best, least
