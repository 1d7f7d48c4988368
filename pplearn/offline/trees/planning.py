"""From a game on a log's tree to policies, and from a policy to a learner's answer."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sequences import TreeDecisions
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import World, q_values
from pplearn.offline.trees.credible import undominated, without_blunders
from pplearn.solvers.minimax import minimax
from pplearn.solvers.tree_equilibrium import tree_equilibrium

TOLERANCE = 1e-4
"""Of the deviation of the logged totals. A log's own noise is larger below 10⁸ episodes."""
GENERAL_SUM_TOLERANCE = 1e-3
"""Likewise where only learning rules apply, which may cycle for many seconds short of 1e-4."""


def safest(world: World, seat: int, decisions: Sequence[TreeDecisions], unit: float) -> Array:
    """Find the policy with the highest worst case, for one of two players.

    Args:
        world: The game.
        seat: The player, whose own returns count.
        decisions: What each seat may choose.
        unit: The size of a reward.

    Returns:
        The policy ``[1, X, A]``.
    """
    values = world.reach * world.returns[seat]
    payoff = cast(TwoPlayerPayoff, world.tree.payoff(-values if seat else values))
    return minimax(payoff, TOLERANCE * unit, decisions=decisions).policies[seat]


def equilibrium(
    log: TreeLog, world: World, decisions: Sequence[TreeDecisions] | None = None
) -> list[Array]:
    """Solve a game that was fitted to a log.

    Args:
        log: The log.
        world: The game. If the log is zero-sum, each seat secures its own returns, which need not
            be the opposite of its rival's.
        decisions: What each seat may choose. By default, whatever is legal.

    Returns:
        Each seat's policy ``[1, X, A]``.
    """
    decisions = decisions or log.tree.decisions
    unit = log.reward_unit
    if len(decisions) == 1:
        (own,) = decisions
        return [own.best_response(world.q(0, [own.uniform()]))]
    sensible = [undominated(world, seat, own) for seat, own in enumerate(decisions)]
    if log.spec.zero_sum:
        first = safest(world, 0, [sensible[0], decisions[1]], unit)
        return [first, safest(world, 1, [decisions[0], sensible[1]], unit)]
    payoffs = [world.payoff(seat) for seat in range(len(decisions))]
    tolerance = GENERAL_SUM_TOLERANCE * unit
    tables, _ = tree_equilibrium(payoffs, sensible, tolerance, brief=True)
    return without_blunders(world, sensible, tables, unit, tolerance)


def frequencies(log: TreeLog, seat: int, table: Array) -> Array:
    """How often a policy would take each action, among the logged rivals and the logged odds.

    Args:
        log: The log.
        seat: The policy's seat.
        table: The policy ``[1, X, A]``.

    Returns:
        The expected count ``[1, X, A]`` in an episode. The root, which is no choice, has 0.
    """
    own = log.tree.decisions[seat]
    arrivals = q_values(log.tree, log.reach, seat, log.clones)
    counts = own.action_values(arrivals, table) * own.plan(table)
    counts[:, 0] = 0.0
    return counts


def outside_support(log: TreeLog, seat: int, table: Array) -> float:
    """The share of a policy's choices that the log never made after the same history.

    Args:
        log: The log.
        seat: The policy's seat.
        table: The policy ``[1, X, A]``.

    Returns:
        The share, against the logged rivals.
    """
    counts = frequencies(log, seat, table)
    total = counts.sum()
    return float(np.sum(counts[log.choices[seat] == 0]) / total) if total else 0.0
