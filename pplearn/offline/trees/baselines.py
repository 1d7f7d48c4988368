"""Learners that take each history on its own, and share nothing between them."""

from math import log

import numpy as np

from ppenvs.core.checks import Array
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import World
from pplearn.offline.trees.answers import answer
from pplearn.offline.trees.planning import equilibrium
from pplearn.task import Learned, Task


def _solved(task: Task, returns: list[Array]) -> Learned:
    """The player's part in an equilibrium of these returns ``[L]``, under the logged odds."""
    episodes = TreeLog.of(task)
    world = World(episodes.tree, episodes.reach, np.array(returns))
    return answer(task, equilibrium(episodes, world)[task.player])


def cloning(task: Task) -> Learned:
    """Do what the log of ``task`` did after the same history, and play evenly after a new one."""
    return answer(task, TreeLog.of(task).cloned(task.player))


def plug_in(task: Task) -> Learned:
    """Solve the game of the averages in ``task``. A leaf never reached pays the range's middle."""
    episodes = TreeLog.of(task)
    reached = episodes.leaf_visits > 0
    returns = []
    for seat, (low, high) in enumerate(task.spec.reward_ranges):
        returns.append(np.where(reached, episodes.leaf_means(seat), (low + high) / 2))
    return _solved(task, returns)


def count_pessimism(task: Task) -> Learned:
    """Solve the game in which each leaf pays its average less Hoeffding's margin.

    A leaf that was never reached pays the least, and exact rewards need no margin.

    Args:
        task: A log of several moves, and a seat.

    Returns:
        The policy, with its certifier and its estimate.
    """
    episodes = TreeLog.of(task)
    visits = episodes.leaf_visits
    margins = np.sqrt(log(1 / task.delta) / (2 * np.maximum(visits, 1)))
    margins *= not task.spec.deterministic
    returns = []
    for seat, (low, high) in enumerate(task.spec.reward_ranges):
        lowered = np.maximum(episodes.leaf_means(seat) - (high - low) * margins, low)
        returns.append(np.where(visits > 0, lowered, low))
    return _solved(task, returns)
