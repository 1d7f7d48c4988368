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
from ppenvs.core.progress import counted
from ppenvs.payoffs import DensePayoff
from pplearn.evaluation.densities import ratio
from pplearn.evaluation.uniqueness import EXACT, is_forced
from pplearn.solvers.minimax import minimax

AXES = Axes(players=2)
TRUSTED_RATIO = 1e4
"""The widest ratio of numbers in one linear program, which leaves HiGHS three of its digits."""
FEASIBILITY = 1e-7
"""HiGHS's own tolerance, below which a program cannot improve a coefficient."""
BATCH_ENTRIES = 2**13
"""Contexts share a program up to this many entries, where solving starts to outweigh calling."""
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


class LoggedGame(NamedTuple):
    """A zero-sum game and a behaviour, as dense tables.

    Attributes:
        prior: ``[C, X0, X1]``.
        reward: Player 0's ``[C, X0, X1, A0, A1]``, in [-1, 1].
        density: The probability of logging each cell, of the same shape.
    """

    prior: Array
    reward: Array
    density: Array

    def seen_by(self, player: int) -> tuple[Array, Array]:
        """The prior and the density, with ``player`` on the axes of player 0."""
        if player == 0:
            return self.prior, self.density
        swap = AXES.context, AXES.type(1), AXES.type(0), AXES.action(1), AXES.action(0)
        return self.prior.mT, self.density.transpose(swap)

    def with_types_in_view(self) -> "LoggedGame":
        """The game in which each possible state is a context, where each player has one type."""
        possible = self.prior > 0
        return LoggedGame(*(table[possible][:, None, None] for table in self))


def best_covered(game: LoggedGame, tolerance: float) -> list[Optimum]:
    """Minimises the coefficient over each player's optimal policies.

    Args:
        game: The game and the behaviour.
        tolerance: A policy counts as optimal if in each context it guarantees the value to within
            this.

    Returns:
        Each player's least coefficient, and its policy.

    Raises:
        ValueError: If HiGHS fails on a program.
    """
    type_axes = AXES.type(0), AXES.type(1)
    beliefs = ratio(game.prior, game.prior.sum(axis=type_axes, keepdims=True))
    payoff = DensePayoff.from_tables(beliefs, game.reward)
    exact = game.reward[0].size >= LARGE_CELLS and tolerance <= FEASIBILITY
    gap = EXACT * len(beliefs) if exact else tolerance
    policies = minimax(payoff, gap, traces=not exact).policies
    optima = []
    for seat in (0, 1):
        own = payoff.for_rival() if seat else payoff
        costs = _costs(*game.seen_by(seat))
        optima.append(_optimum(own, costs, policies[seat], policies[1 - seat], tolerance, exact))
    return optima


def _costs(prior: Array, density: Array) -> Array:
    """``[C, X, A]``: the cost of each of player 0's actions."""
    rarest = density.min(axis=AXES.action(1))
    return ratio(prior[..., None], rarest).max(axis=AXES.type(1))


def _optimum(
    payoff: DensePayoff, costs: Array, policy: Array, rival: Array, tolerance: float, exact: bool
) -> Optimum:
    """Player 0's, from an optimal pair of policies, which is ``exact`` to float64 or not."""
    # An optimal policy plays only best responses to an optimal rival.
    q = payoff.against(0, rival)
    losses = q.max(axis=-1, keepdims=True) - q
    playable = (losses <= TRUSTED_RATIO * tolerance) | (policy > tolerance)
    policy = normalize(policy * playable)
    guaranteed = payoff.against(1, policy).min(axis=-1).sum(axis=-1)
    required = guaranteed - tolerance

    costs = np.where(playable, costs, inf)
    at_most = _coefficients(policy, costs)
    # No playable policy beats the one that plays each action in inverse proportion to its cost.
    coefficient = float(ratio(1.0, ratio(1.0, costs).sum(axis=-1)).max())

    # Dearest first, so that most contexts are under the coefficient before they need a program.
    order = np.argsort(-at_most)
    entries = playable.sum(axis=(-2, -1))[order] * rival[0].size
    programs = np.arange(len(order)) if exact else entries.cumsum() // BATCH_ENTRIES
    batches = np.split(order, np.flatnonzero(np.diff(programs)) + 1)
    for batch in counted("trying other equilibria", batches):
        batch = np.sort(batch[at_most[batch] > coefficient * (1 + FEASIBILITY)])
        if not len(batch):
            continue
        part = payoff.select(batch)
        if exact and is_forced(part, policy[batch], rival[batch], costs[batch]):
            coefficient = at_most[batch].item()
            continue
        found = _search_upwards(part, required[batch], costs[batch], coefficient)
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

    replies = rival_types * rival_actions
    entries = payoff.matrices()[np.unravel_index(free, (contexts, types * actions))]
    places = (free // (types * actions))[:, None] * replies + np.arange(replies)
    parts = entries.ravel(), places.ravel(), np.arange(len(free) + 1) * replies
    earnings = sparse.csc_array(parts, shape=(contexts * replies, len(free)))
    earnings.eliminate_zeros()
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
