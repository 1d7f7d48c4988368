"""Shows that a large context's minimax policy leaves no choice, which spares a linear program."""

import numpy as np
from scipy.linalg import lstsq

from ppenvs.core.checks import Array
from ppenvs.payoffs import DensePayoff

EXACT = 1e-14
"""The least gap that float64 reaches for rewards in [-1, 1]."""
PINNED = 1e-4
"""A probability counts as fixed if a gap that small lets it fall by less than this share."""
RESIDUAL = 1e-9
"""What rounding may leave of equations that have a solution. Those that have none leave about 1."""


def is_forced(payoff: DensePayoff, policy: Array, rival: Array, costs: Array) -> bool:
    """Whether no other minimax policy can lower a policy's dearest probability.

    Args:
        payoff: Player 0's, with one context and rewards in [-1, 1].
        policy: Player 0's ``[1, X, A]``, optimal to within ``EXACT``.
        rival: Player 1's, likewise.
        costs: ``[1, X, A]``. An action's probability times its cost says how dear it is.

    Returns:
        False if that cannot be shown, or if the policy has an infinite cost.
    """
    charges = np.where(policy > 0, costs, 0) * policy
    dearest = int(charges.argmax())
    if np.isinf(charges.flat[dearest]):
        return False
    value = float(np.vdot(policy, payoff.against(0, rival)))
    least = _least_probability(payoff, policy, rival, dearest, value - EXACT)
    return bool(least >= (1 - PINNED) * policy.flat[dearest])


def _least_probability(
    payoff: DensePayoff, policy: Array, rival: Array, action: int, required: float
) -> float:
    """A lower bound on an action's probability in every policy that guarantees enough.

    Where the equilibrium is unique, the rival's indifference fixes the policy. The probability is
    then a constant, plus multiples of the slacks in that indifference and of the probabilities of
    unused actions. Each of those costs value against ``rival``, and only the value above
    ``required`` is there to spend.

    Args:
        payoff: Player 0's, with one context.
        policy: Player 0's optimal policy ``[1, X, A]``.
        rival: Player 1's ``[1, Y, B]``.
        action: A flat index into ``policy``.
        required: The value that a policy must guarantee.

    Returns:
        The bound, which is 0 if the indifference leaves the probability free.
    """
    q = payoff.against(0, rival)
    rival_q = payoff.against(1, policy)
    losses = (q.max(axis=-1, keepdims=True) - q).ravel()
    rival_losses = (rival_q - rival_q.min(axis=-1, keepdims=True)).ravel()
    # At an interior point's solution, either an action's probability or its loss is nearly 0.
    used = policy.ravel() > losses
    replies = rival.ravel() > rival_losses

    # A row for each reply's slack and for each type's total probability. A column for each action
    # and for the value of each of the rival's types.
    _, types, actions = policy.shape
    _, rival_types, rival_actions = rival.shape
    earnings = payoff.matrices()[0].T[replies]
    values = np.eye(rival_types).repeat(rival_actions, axis=0)[replies]
    totals = np.eye(types).repeat(actions, axis=1)
    rows = np.block([[earnings, -values], [totals, np.zeros((types, rival_types))]])

    wanted = np.zeros(policy.size + rival_types)
    wanted[action] = 1
    fixed = np.concatenate([used, np.ones(rival_types, bool)])
    multipliers = lstsq(rows[:, fixed].T, wanted[fixed], lapack_driver="gelsy")[0]
    excess = multipliers @ rows - wanted
    if np.abs(excess[fixed]).max() > RESIDUAL:
        return 0.0

    of_slacks, of_totals = np.split(multipliers, [len(earnings)])
    with np.errstate(divide="ignore", invalid="ignore"):
        by_slack = -of_slacks / rival.ravel()[replies]
        by_unused = excess[~fixed] / losses[~used]
    fall_per_value = np.nanmax(np.concatenate([by_slack, by_unused, [0]]))
    spare_value = q.max(axis=-1).sum() - required
    return max(0.0, float(of_totals.sum() - spare_value * fall_per_value))
