"""The paper's model of a finite game: frequencies, and mean rewards less a bonus for few rows."""

from math import prod

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.data.counts import Counts
from ppenvs.payoffs import SparsePayoff
from pplearn.evaluation.theorems import iota
from pplearn.models.interfaces import Model

SOLVER_BYTES = 64.0  # for each entry of a policy, of which a solver holds eight copies


def scaled_rewards(counts: Counts, player: int) -> Array:
    """Equation 4 in the logged cells, with the player's reward range mapped onto [-1, 1]."""
    low, high = counts.spec.reward_ranges[player]
    return (2 * counts.mean(player) - (low + high)) / (high - low or 1.0)


def pessimistic_rewards(counts: Counts, player: int, delta: float) -> Array:
    """Equation 5 in the logged cells, less its floor of -1.

    A cell never seen has a bonus above 1 and lies on the floor, so here it is 0.
    """
    rewards = scaled_rewards(counts, player) + 1
    rewards -= np.sqrt(2 * iota(counts.spec.cells, delta) / counts.visits)
    return np.maximum(rewards, 0, out=rewards)


class CountModel(Model):
    """Equation 7: a reward for each logged cell and 0 elsewhere, under the types' frequencies.

    Args:
        counts: A zero-sum log.
        seat: The learner's seat.
        rewards: ``[cells]``: the learner's reward in each logged cell.
    """

    def __init__(self, counts: Counts, seat: int, rewards: Array) -> None:
        self.counts = counts
        self.seat = seat
        self.rewards = rewards

    def payoff(self, contexts: Array | None = None) -> SparsePayoff:
        """Seat 0's payoff, in which each context weighs its share of the rows."""
        counts, spec = self.counts, self.counts.spec
        entries = sum(prod(spec.policy_shape(seat)) for seat in (0, 1))
        require_memory(
            SOLVER_BYTES * entries,
            "a table of every context's policy",
            "use method 'ppa_pmd' or 'auto'",
        )
        weights = counts.pooled(spec.axes.state)
        weights *= self.rewards
        weights *= (-1 if self.seat else 1) / counts.rows
        payoff = SparsePayoff.from_cells(counts.codes, weights, spec.shape)
        return payoff if contexts is None else payoff.select(contexts)
