"""Algorithm 2 of the paper: simultaneous multiplicative weights at every observation."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.payoffs import TwoPlayerPayoff


def softmax(logits: Array) -> Array:
    return normalize(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def step_size(actions: int, iterations: int) -> float:
    """Line 3, for the larger action set."""
    return float(np.sqrt(np.log(actions) / iterations))


def hedge(
    payoff: TwoPlayerPayoff, marginals: Sequence[Array], iterations: int
) -> tuple[Array, Array]:
    """The average of iterates 1 to T, for rewards that span at most 2.

    ``marginals[i]`` is the weight ``[C, X]`` that ``payoff`` gives each observation. Dividing by it gives
    the conditional Q-values of equations 18 and 19; an observation of weight 0 stays uniform.
    """
    eta, payoff = step_size(max(payoff.shape[3:]), iterations), payoff.quickest()
    rates = [
        np.divide(sign * eta, weight, out=np.zeros(weight.shape), where=weight > 0)[:, :, None]
        for sign, weight in zip((1, -1), marginals, strict=True)
    ]
    logits, totals = ([np.zeros(payoff.policy_shape(seat)) for seat in (0, 1)] for _ in range(2))
    for _ in range(iterations):
        policies = [softmax(logit) for logit in logits]
        for seat in (0, 1):
            totals[seat] += policies[seat]
            logits[seat] += rates[seat] * payoff.against(seat, policies[1 - seat])
    return totals[0] / iterations, totals[1] / iterations
