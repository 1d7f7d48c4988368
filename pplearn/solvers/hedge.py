"""Algorithm 2 of the paper: simultaneous multiplicative weights at every observation."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.payoffs import TwoPlayerPayoff


def softmax(logits: Array) -> Array:
    """Probabilities in proportion to the exponentials of the logits.

    Args:
        logits: ``[..., A]``.

    Returns:
        ``[..., A]``, summing to 1 over the last axis.
    """
    return normalize(np.exp(logits - logits.max(axis=-1, keepdims=True)))


def hedge(
    payoff: TwoPlayerPayoff, marginals: Sequence[Array], iterations: int
) -> tuple[Array, Array]:
    """Plays multiplicative weights against itself.

    Args:
        payoff: Player 0's, for rewards that span at most 2.
        marginals: For each player, the weight ``[C, X]`` that ``payoff`` gives each observation.
            Dividing by it gives the conditional Q-values of equations 18 and 19. An observation
            of weight 0 stays uniform.
        iterations: The paper's T.

    Returns:
        Each player's average ``[C, X, A]`` of iterates 1 to T.
    """
    payoff = payoff.quickest()
    shapes = [payoff.policy_shape(seat) for seat in (0, 1)]
    most_actions = max(actions for _, _, actions in shapes)
    step_size = np.sqrt(np.log(most_actions) / iterations)  # line 3
    rates = [_per_weight(step_size, marginals[0]), _per_weight(-step_size, marginals[1])]
    logits = [np.zeros(shape) for shape in shapes]
    totals = [np.zeros(shape) for shape in shapes]
    for _ in range(iterations):
        policies = [softmax(logit) for logit in logits]
        for seat in (0, 1):
            totals[seat] += policies[seat]
            logits[seat] += rates[seat] * payoff.against(seat, policies[1 - seat])
    return totals[0] / iterations, totals[1] / iterations


def _per_weight(step_size: float, weights: Array) -> Array:
    """``[C, X, 1]``: the step size over each observation's weight, or 0 where it has none."""
    rates = np.divide(step_size, weights, out=np.zeros(weights.shape), where=weights > 0)
    return rates[:, :, None]
