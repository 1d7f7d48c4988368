"""Among a player's optimal policies, finds the one that a log covers best (Lemma B.1).

A policy's coefficient is the largest, over its actions, of the action's probability times its
*cost*: the greatest ratio of prior to logged density among the cells that the action can meet.
"""

from math import inf
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array, normalize
from ppenvs.payoffs import DensePayoff
from pplearn.evaluation.densities import ratio
from pplearn.evaluation.uniqueness import forced_policy
from pplearn.solvers.minimax import minimax

AXES = Axes(players=2)
TRUSTED_RATIO = 1e4
"""The widest ratio of numbers in one linear program, which leaves HiGHS three of its digits."""
FEASIBILITY = 1e-7
"""HiGHS's own tolerance, below which a program cannot improve a coefficient."""
BATCH_CELLS = 2**13
"""Contexts share a program up to this many cells, where solving starts to outweigh calling."""
LARGE_CELLS = 2**16
"""From here a context's program takes longer than showing that its equilibrium is unique. That is
tried only where the tolerance is too fine for a program to resolve."""
VALUE_BOUND = 2
"""Wider than any value of rewards in [-1, 1]. HiGHS is steadier with no free variable."""
INFEASIBLE = 2
"""The status that ``linprog`` gives a program with no solution."""


class Optimum(NamedTuple):
    """The least coefficient of an optimal policy.

    Attributes:
        coefficient: Infinite if every optimal policy needs a cell that is never logged.
        policy: The table ``[C, X, A]`` that attains it, or None if it is infinite.
    """

    coefficient: float
    policy: Array | None


def best_covered(prior: Array, reward: Array, density: Array, tolerance: float) -> Optimum:
    """Minimises the coefficient over player 0's optimal policies.

    Args:
        prior: ``[C, X0, X1]``.
        reward: Player 0's ``[C, X0, X1, A0, A1]``, in [-1, 1].
        density: The probability of logging each cell, of the same shape.
        tolerance: A policy counts as optimal if in each context it guarantees the value to within
            this.

    Returns:
        The least coefficient, and its policy.

    Raises:
        ValueError: If HiGHS fails on a program.
    """
    type_axes = AXES.type(0), AXES.type(1)
    beliefs = ratio(prior, prior.sum(axis=type_axes, keepdims=True))
    payoff = DensePayoff.from_tables(beliefs, reward)
    policy, rival = minimax(payoff, tolerance).policies

    # An optimal policy plays only best responses to an optimal rival.
    q = payoff.against(0, rival)
    losses = q.max(axis=-1, keepdims=True) - q
    playable = (losses <= TRUSTED_RATIO * tolerance) | (policy > tolerance)
    policy = normalize(policy * playable)
    guaranteed = payoff.against(1, policy).min(axis=-1).sum(axis=-1)
    required = guaranteed - tolerance

    rarest = density.min(axis=AXES.action(1))
    costs = ratio(prior[..., None], rarest).max(axis=AXES.type(1))
    costs = np.where(playable, costs, inf)
    at_most = _coefficients(policy, costs)
    # No playable policy beats the one that plays each action in inverse proportion to its cost.
    coefficient = float(ratio(1.0, ratio(1.0, costs).sum(axis=-1)).max())

    # Dearest first, so that most contexts are under the coefficient before they need a program.
    order = np.argsort(-at_most)
    batch_size = max(1, BATCH_CELLS // reward[0].size)
    try_uniqueness = reward[0].size >= LARGE_CELLS and tolerance <= FEASIBILITY
    for start in range(0, len(order), batch_size):
        batch = np.sort(order[start : start + batch_size])
        batch = batch[at_most[batch] > coefficient * (1 + FEASIBILITY)]
        if not len(batch):
            continue
        part = payoff.select(batch)
        forced = forced_policy(part, costs[batch]) if try_uniqueness else None
        if forced is None:
            found = _search_upwards(part, required[batch], costs[batch], coefficient)
        else:
            found = Optimum(max(coefficient, _coefficients(forced, costs[batch]).item()), forced)
        if found.policy is None:
            return found
        coefficient, policy[batch] = found
    return Optimum(coefficient, policy if coefficient < inf else None)


def _coefficients(policy: Array, costs: Array) -> Array:
    """A policy's coefficient ``[C]`` in each context."""
    return (np.where(policy > 0, costs, 0) * policy).max(axis=(-2, -1))


def _search_upwards(payoff: DensePayoff, required: Array, costs: Array, floor: float) -> Optimum:
    """The least coefficient from ``floor`` up. Costs can span more than one program can."""
    dearest = np.max(costs, where=np.isfinite(costs), initial=0)
    while np.isfinite(floor):
        caps = np.minimum(ratio(floor, costs), 1)
        factor, policy = _least_factor(payoff, required, caps)
        if policy is not None:
            return Optimum(floor * factor, policy)
        floor *= TRUSTED_RATIO
        if floor >= dearest:
            break
    return Optimum(inf, None)


def _least_factor(payoff: DensePayoff, required: Array, caps: Array) -> Optimum:
    """The least factor for which a policy under ``factor * caps`` guarantees ``required`` ``[C]``.

    The variables are the probabilities of the actions whose ``caps`` ``[C, X, A]`` are positive,
    the value to which each of the rival's observations is held, and the factor, which may be from 1
    to ``TRUSTED_RATIO``.
    """
    contexts, types, actions = caps.shape
    _, rival_types, rival_actions = payoff.policy_shape(1)
    free = np.flatnonzero(caps)
    values = contexts * rival_types

    earnings = sparse.block_diag(
        [
            sparse.coo_array(matrix[cap.ravel() > 0].T)
            for matrix, cap in zip(payoff.matrices(), caps, strict=True)
        ]
    )
    each_reply_pays_the_value = [-earnings, _ones(values, rival_actions, 1), None]
    values_reach_required = [None, -_ones(contexts, 1, rival_types), None]
    policy_is_under_caps = [sparse.eye_array(len(free)), None, -caps.reshape(-1, 1)[free]]
    policy_sums_to_one = [_ones(contexts * types, 1, actions)[:, free], None, None]
    rows = sparse.block_array(
        [
            each_reply_pays_the_value,
            values_reach_required,
            policy_is_under_caps,
            policy_sums_to_one,
        ],
        format="csr",
    )
    limits = np.concatenate([np.zeros(values * rival_actions), -required, np.zeros(len(free))])
    bounds = [(0.0, 1.0)] * len(free) + [(-VALUE_BOUND, VALUE_BOUND)] * values
    bounds.append((1, TRUSTED_RATIO))
    objective = np.zeros(len(bounds))
    objective[-1] = 1

    result = linprog(
        objective,
        A_ub=rows[: len(limits)],
        b_ub=limits,
        A_eq=rows[len(limits) :],
        b_eq=np.ones(contexts * types),
        bounds=bounds,
        options={"presolve": False},  # it calls programs this tight infeasible
    )
    if result.status == INFEASIBLE:
        return Optimum(inf, None)
    if not result.success:
        raise ValueError(f"the coverage program failed ({result.message}); try a larger tolerance")
    policy = np.zeros(caps.shape)
    policy.put(free, result.x[: len(free)].clip(0))
    return Optimum(result.fun, normalize(policy))


def _ones(count: int, rows: int, columns: int) -> sparse.csc_array:
    """A block-diagonal matrix with ``count`` blocks of ones."""
    return sparse.kron(sparse.eye_array(count), np.ones((rows, columns)), "csc")
