"""Discounted regret matching (Brown and Sandholm's DCFR, with alternating updates)."""

import numpy as np

from ppenvs.core.checks import normalize
from ppenvs.core.payoffs import TwoPlayerPayoff
from pplearn.solvers.saddle import Saddle

MOST_ITERATIONS = 50_000
CHECK_EVERY = 20


def regret_matching(payoff: TwoPlayerPayoff, tolerance: float) -> Saddle:
    policies = [normalize(np.ones(payoff.policy_shape(seat))) for seat in (0, 1)]
    regrets, averages = ([np.zeros_like(policy) for policy in policies] for _ in range(2))
    best = Saddle.measure(payoff, *policies)
    for t in range(1, MOST_ITERATIONS + 1):
        for seat, sign in ((0, 1), (1, -1)):
            q = sign * payoff.against(seat, policies[1 - seat])
            regrets[seat] += q - (q * policies[seat]).sum(axis=2, keepdims=True)
            regrets[seat] *= np.where(regrets[seat] > 0, t**1.5 / (t**1.5 + 1), 0.5)
            policies[seat] = normalize(np.maximum(regrets[seat], 0))
            averages[seat] += t**2 * policies[seat]
        if t % CHECK_EVERY == 0:
            best = min(best, Saddle.measure(payoff, *averages), key=lambda saddle: saddle.gap)
            if best.gap <= tolerance:
                break
    return best
