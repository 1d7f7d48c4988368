"""Makes an equilibrium play sensibly off its own path, where real rivals will take it.

A Nash equilibrium may do anything after a move that its rivals never make, such as refuse the best
possible offer or accept one at a loss.
"""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sequences import TreeDecisions
from pplearn.models.trees.worlds import World, q_values, trembling

BLUNDERS = (0.01, 0.1, 0.5)
"""Of a reward's deviation: the losses past which actions are dropped, from the strictest."""
ROUNDING = 1e-9
"""Of the largest reward: actions this close are equally good."""


def undominated(world: World, seat: int, own: TreeDecisions) -> TreeDecisions:
    """Rule out each action whose best case is below what another action makes sure of.

    No best response needs such an action, so an equilibrium without them is one with them.

    Args:
        world: The game.
        seat: The seat.
        own: What it may choose.

    Returns:
        The same decisions without those actions.
    """
    returns, sequences = world.returns[seat], world.tree.sequences[seat]
    best_case = np.full(own.shape, -np.inf)
    worst_case = np.full(own.shape, np.inf)
    np.maximum.at(best_case.reshape(-1), sequences, returns)
    np.minimum.at(worst_case.reshape(-1), sequences, returns)
    for states in reversed(own.levels):
        for cases, combine in ((best_case, np.maximum), (worst_case, np.minimum)):
            best = own.masked(cases, -np.inf)[0, states].max(axis=-1)
            combine.at(cases.reshape(-1), own.parents[states], best)
    sure = own.masked(worst_case, -np.inf).max(axis=-1, keepdims=True)
    return own.restricted(best_case >= sure - ROUNDING * np.abs(returns).max())


def _losses(world: World, seat: int, own: TreeDecisions, tables: Sequence[Array]) -> Array:
    """What each action ``[1, X, A]`` loses once its state is reached, if rivals sometimes slip."""
    shaky = trembling(world.tree, tables)
    values = own.action_values(world.q(seat, shaky), tables[seat])
    arrivals = own.action_values(q_values(world.tree, world.reach, seat, shaky), tables[seat])
    values = own.masked(values / np.maximum(arrivals, np.finfo(float).tiny), -np.inf)
    return values.max(axis=-1, keepdims=True) - values


def without_blunders(
    world: World,
    decisions: Sequence[TreeDecisions],
    tables: Sequence[Array],
    unit: float,
    tolerance: float,
) -> list[Array]:
    """Drop the actions that plainly lose, from the last step back, while the profile stays as good.

    Args:
        world: The game.
        decisions: What each seat may choose.
        tables: An approximate equilibrium, with a policy ``[1, X, A]`` for each seat.
        unit: The size of a reward.
        tolerance: The total regret that is as good as none.

    Returns:
        The profile.
    """
    tables = list(tables)
    allowed = max(world.regret(tables), tolerance)
    for step in reversed(range(len(world.tree.levels))):
        for seat, own in enumerate(decisions):
            here = (world.tree.information[seat].steps == step)[:, None]
            if not here[1:].any():
                continue
            losses = _losses(world, seat, own, tables)
            for blunder in BLUNDERS:
                kept = np.where(losses <= blunder * unit, tables[seat], 0.0)
                kept += (losses == 0) * (1 - kept.sum(axis=-1, keepdims=True)).clip(0)
                trial = tables.copy()
                trial[seat] = np.where(here, own.policy(kept), tables[seat])
                if world.regret(trial) <= allowed:
                    tables = trial
                    break
    return tables
