"""The paper's learners for finite games (Algorithms 1 and 2), and the two baselines."""

from math import log, prod

import numpy as np

from ppenvs.core.checks import Array, normalize, require_memory, whole_number
from ppenvs.data.counts import Counts
from ppenvs.payoffs import SparsePayoff
from pplearn.solvers.hedge import hedge
from pplearn.solvers.minimax import default_tolerance, minimax
from pplearn.solvers.saddle import Saddle
from pplearn.solvers.solving import warn_if_missed
from pplearn.task import Learned, Task


def iota(cells: int, delta: float) -> float:
    """The concentration parameter of equation 5."""
    return log(4 * cells / delta)


def scaled_rewards(counts: Counts, player: int) -> Array:
    """Equation 4 in the cells seen, with the player's reward range mapped onto the paper's [-1, 1]."""
    low, high = counts.spec.reward_ranges[player]
    return (2 * counts.mean(player) - (low + high)) / (high - low or 1.0)


def empirical_payoff(counts: Counts, player: int, rewards: Array) -> SparsePayoff:
    """Equation 7 for ``player``'s ``rewards``, which are 0 in cells never seen, as player 0's payoff.

    Each context is weighted by its share of the rows, which changes no context's solution.
    """
    spec = counts.spec
    size = 64.0 * sum(prod(spec.policy_shape(seat)) for seat in (0, 1))
    require_memory(size, "a table of every context's policy", "use method 'ppa_pmd' or 'auto'")
    weights = counts.pooled([0, 1, 2])
    weights *= rewards
    weights *= (-1 if player else 1) / counts.rows
    return SparsePayoff.from_cells(counts.codes, weights, spec.shape)


def pessimistic_rewards(task: Task) -> Array:
    """Equation 5 in the cells seen, less its floor of -1. A cell never seen has a bonus above 1, and lies on it."""
    rewards = scaled_rewards(task.counts, task.player) + 1
    rewards -= np.sqrt(2 * iota(task.spec.cells, task.delta) / task.counts.visits)
    return np.maximum(rewards, 0, out=rewards)


def pessimistic_payoff(task: Task) -> SparsePayoff:
    """Lines 2 to 9 of Algorithm 1, less the constant floor, which no choice of action changes."""
    return empirical_payoff(task.counts, task.player, pessimistic_rewards(task))


def _solved(payoff: SparsePayoff, player: int) -> Learned:
    tolerance = default_tolerance(payoff.shape, 2.0)
    saddle = minimax(payoff, tolerance)
    warn_if_missed(saddle.gap, tolerance)
    return Learned(saddle.policies[player], details={"gap": saddle.gap})


def ppa_exact(task: Task) -> Learned:
    """Algorithm 1: the minimax policy of the clipped pessimistic rewards under the empirical beliefs."""
    task.require_zero_sum("ppa_exact")
    return _solved(pessimistic_payoff(task), task.player)


def ppa_learning(task: Task, iterations: int = 1000) -> Learned:
    """Algorithm 2: Algorithm 1's game, solved by multiplicative weights in memory that follows the log."""
    task.require_zero_sum("ppa_learning")
    iterations, payoff = whole_number("iterations", iterations), pessimistic_payoff(task)
    marginals = [task.counts.total([0, 1 + seat]) / len(task.data) for seat in (0, 1)]
    saddle = Saddle.measure(payoff, *hedge(payoff, marginals, iterations))
    return Learned(saddle.policies[task.player], details={"gap": saddle.gap})


def plug_in(task: Task) -> Learned:
    """Algorithm 1 with no bonus. As in equation 4, a cell never seen pays the middle of the range."""
    task.require_zero_sum("plug_in")
    return _solved(
        empirical_payoff(task.counts, task.player, scaled_rewards(task.counts, task.player)),
        task.player,
    )


def logged_policy(counts: Counts, player: int) -> Array:
    """How often each action was logged at each observation; uniform where none was."""
    return normalize(counts.total([0, 1 + player, 1 + counts.spec.players + player]))


def cloning(task: Task) -> Learned:
    """Behaviour cloning: do what the log did."""
    return Learned(logged_policy(task.counts, task.player))
