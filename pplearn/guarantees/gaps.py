"""From a zero-sum log alone: where a policy is least checked, and so what to log next."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.dataset import Dataset
from ppenvs.policies import Policy
from pplearn.guarantees.bounds.evidence import RewardEvidence, divergence, log_pure_policies
from pplearn.guarantees.review import Review
from pplearn.task import Task

MOST_CELLS = 2**24  # several dense tables of this size take about half a gigabyte
LEAST_SHARE = 1e-3  # of the policy's play; less is left over from a solver's path
LEAST_COST = 1e-6  # of the reward range; less is rounding
AGAINST_RIVAL = "cxya,cxyab->cyb"
"""Sums a table over the player's play, for each observation and action of the rival."""

Cell: TypeAlias = dict[str, object]
"""Some raw values of a cell, and figures about it, by name."""
Index: TypeAlias = tuple[int, ...]


@dataclass(frozen=True)
class Gaps:
    """What a log lacks, in rows of raw values with the most important first.

    Attributes:
        unobserved_count: How many deviations were never logged against some of the policy's play.
        deviation_count: The rival's deviations: each of its actions at each logged observation.
        unobserved: The largest of the unobserved ones, with how much of the play they miss.
        costly: Cells of the certificate's worst case, with what their missing rows take off it.
    """

    unobserved_count: int
    deviation_count: int
    unobserved: list[Cell]
    costly: list[Cell]


def can_list(data: Dataset) -> bool:
    """Whether a log is zero-sum, has rewards to learn, and has few enough cells to go through."""
    low, high = data.reward_range
    learned = low < high and data.provenance.rules is None
    return data.zero_sum and learned and data.spec.cells <= MOST_CELLS


def _largest(scores: Array, count: int, above: float) -> list[Index]:
    """The positions of the ``count`` largest scores that exceed ``above``."""
    order = np.argsort(-scores, axis=None, kind="stable")[:count]
    order = order[scores.ravel()[order] > above]
    return list(zip(*np.unravel_index(order, scores.shape), strict=True))


class _Coverage:
    """A policy beside the rows that certify it, as tables ``[C, X, X', A, A']``."""

    def __init__(self, task: Task, policy: Policy) -> None:
        spec, player, rival = task.spec, task.player, 1 - task.player
        self.task = task
        self.table = policy.table
        self.counts = Review.of(task).independent.counts()
        self.grids = {
            "context": spec.contexts,
            "own_type": spec.types[player],
            "rival_type": spec.types[rival],
            "own_action": spec.actions[player],
            "rival_action": spec.actions[rival],
        }
        self.visits = self.dense(self.counts.visits, 0)
        self.states = self.visits.sum(axis=(-2, -1)) / self.counts.rows
        self.reach = self.states[..., None] * self.table[:, :, None, :]

    def dense(self, values: Array, otherwise: float) -> Array:
        """The logged cells' ``values`` in a table with the player's axes before the rival's."""
        axes, seats = self.task.spec.axes, (self.task.player, 1 - self.task.player)
        table = np.full(self.task.spec.shape, otherwise)
        table[self.counts.codes] = values
        return table.transpose(axes.context, *map(axes.type, seats), *map(axes.action, seats))

    def named(self, names: Sequence[str], index: Index) -> Cell:
        """The raw values of some codes, leaving out grids of one value."""
        row: Cell = {}
        for name, code in zip(names, index, strict=True):
            if len(self.grids[name]) > 1:
                row[name] = self.grids[name].take(code).tolist()
        return row

    def costly(self, count: int) -> list[Cell]:
        """The cells whose missing rows take the most off the certified value."""
        task, counts = self.task, self.counts
        low, high = task.spec.reward_ranges[task.player]
        evidence = RewardEvidence(counts, task.player, task.delta / 2)
        complexity = divergence(self.table) + log_pure_policies(task.spec, 1 - task.player)
        bound = evidence.bound(self.table, complexity)
        gains = evidence.gains(bound.rate, bound.centre)[1]
        certified = self.dense(gains * counts.rows / evidence.state_rows, 0)
        shortfall = self.dense(evidence.mean, bound.centre) - certified
        worst = np.einsum(AGAINST_RIVAL, self.reach, certified).argmin(axis=-1)
        at_worst = np.take_along_axis(shortfall, worst[:, None, :, None, None], axis=-1)[..., 0]
        costs = (high - low) * self.reach * at_worst
        rows = []
        for index in _largest(costs, count, LEAST_COST * (high - low)):
            context, _, rival_type, _ = index
            cell = (*index, worst[context, rival_type])
            if task.spec.deterministic and self.visits[cell]:
                continue
            figures = {"rows": int(self.visits[cell]), "cost": float(costs[index])}
            rows.append(self.named(list(self.grids), cell) | figures)
        return rows


def find_gaps(task: Task, policy: Policy, count: int = 8) -> Gaps:
    """List what a log lacks to certify a policy.

    Args:
        task: A task whose log ``can_list`` accepts.
        policy: The player's policy.
        count: The most rows of each list.

    Returns:
        The gaps.
    """
    coverage = _Coverage(task, policy)
    rival_observations = np.einsum("cxy->cy", coverage.states)[..., None]
    logged = rival_observations > 0
    missing = np.einsum(AGAINST_RIVAL, coverage.reach, coverage.visits == 0)
    shares = missing / np.where(logged, rival_observations, 1)
    unseen = shares > LEAST_SHARE
    unobserved = []
    for index in _largest(np.where(unseen, missing, 0), count, 0):
        deviation = coverage.named(["context", "rival_type", "rival_action"], index)
        unobserved.append(deviation | {"share_never_logged": float(shares[index])})
    deviations = int(logged.sum()) * shares.shape[-1]
    return Gaps(int(unseen.sum()), deviations, unobserved, coverage.costly(count))
