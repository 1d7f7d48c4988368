"""The statistic S of the certificate for several moves. ``docs/tree-learning.md`` proves its use.

A weight flows from the root to the leaves. Where the log had to show the odds, it follows the
logged episodes, and the rewards below are bent down to pay for that. Weight that no episode
carries is paid the least reward. Rewards are scaled to [0, 1].
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from pplearn.models.trees.features import combine
from pplearn.models.trees.visits import TreeLog, by_level

LARGEST_LOSS = 0.5
"""Of a bet's stake. The proof needs less than 1, and near 1 the bend grows without limit."""


def bend(rewards: Array, rates: Array, centre: float) -> Array:
    """g(u) = m + log(1 + t (u - m)) / t, which is concave and rises.

    Args:
        rewards: u ``[n]``.
        rates: t ``[n]``. At 0, g changes nothing.
        centre: m.

    Returns:
        ``[n]``.
    """
    excess = rewards - centre
    return centre + np.divide(np.log1p(rates * excess), rates, out=excess, where=rates > 0)


class _Flow(NamedTuple):
    """What reaches some points of the tree.

    Attributes:
        weights: W ``[n]``.
        floors: The least reward ``[n]``, as it has been bent so far.
        banked: What weight that was left over above has been paid ``[n]``.
        rates: The rate ``[bends, n]`` of each bend so far.
    """

    weights: Array
    floors: Array
    banked: Array
    rates: Array

    def take(self, index: Array) -> "_Flow":
        return _Flow(*(part.take(index, axis=-1) for part in self))

    def branch(self, forks: Array, visits: Array, centre: float) -> "_Flow":
        """Share out the weight of each fork among its branches, by their visits."""
        arrivals = np.bincount(forks, visits)[forks]
        widths = np.bincount(forks)[forks]
        certain = widths == 1
        if certain.all():
            return self
        rates = self.rate(arrivals, centre) * ~certain
        weights = np.where(certain, self.weights, rates * visits)
        left_over = ~certain * (self.weights - rates * arrivals)
        banked = (self.banked + left_over * self.floors) / widths
        floors = bend(self.floors, rates, centre)
        return _Flow(weights, floors, banked, np.vstack([self.rates, rates]))

    def rate(self, arrivals: Array, centre: float) -> Array:
        """t: the weight that each of so many episodes carries, and 0 where none came."""
        shares = self.weights / np.maximum(arrivals, 1)
        return (arrivals > 0) * np.minimum(shares, LARGEST_LOSS / (centre - self.floors))


class TreeEvidence:
    """What a log shows about one seat's reward.

    Args:
        log: Independent episodes.
        seat: Whose reward it is.
        choosers: The seats whose policies are free. The others are taken to play as logged, like
            chance.
    """

    def __init__(self, log: TreeLog, seat: int, choosers: Sequence[int]) -> None:
        self.log = log
        self._forks = []
        for level in log.tree.levels:
            chosen = [level.actions[own][level.turn] for own in choosers]
            self._forks.append(combine([level.parent, *chosen])[0])
        self._leaves, totals = log.leaves, log.totals[seat]
        if log.spec.deterministic:
            self._leaves = np.flatnonzero(log.leaf_visits)
            totals = log.leaf_means(seat)[self._leaves]
        low, high = log.spec.reward_ranges[seat]
        self._rewards = ((totals - low) / (high - low)).clip(0, 1)

    def values(self, weight: float, centre: float) -> Array:
        """Work out each leaf's part of S.

        Args:
            weight: The root's weight L.
            centre: The centre m, between 0 and 1.

        Returns:
            ``[leaves]``. S / L is their sum, each times the choosers' plans to reach the leaf.
        """
        flow = self._at_leaves(weight, centre)
        rewards = self._rewards
        for rates in flow.rates:
            rewards = bend(rewards, rates[self._leaves], centre)
        arrivals = np.bincount(self._leaves, minlength=len(flow.weights))
        shares = flow.weights
        if not self.log.spec.deterministic:
            shares = flow.rate(arrivals, centre)
            rewards = bend(rewards, shares[self._leaves], centre)
        paid = shares * np.bincount(self._leaves, rewards, len(arrivals))
        left_over = flow.weights - shares * arrivals
        return (flow.banked + paid + left_over * flow.floors) / weight

    def _at_leaves(self, weight: float, centre: float) -> _Flow:
        log = self.log
        one_fork = np.zeros(len(log.deals), np.intp)
        root = _Flow(np.array([weight]), np.zeros(1), np.zeros(1), np.zeros((0, 1)))
        flow = root.take(one_fork).branch(one_fork, log.deals, centre)
        parts = []
        levels = zip(log.tree.levels, self._forks, by_level(log.tree, log.visits), strict=True)
        for level, forks, visits in levels:
            flow = flow.take(level.parent).branch(forks, visits, centre)
            parts.append(flow.take(np.flatnonzero(level.done)))
            flow = flow.take(np.flatnonzero(~level.done))
        padded = []
        for part in parts:
            missing = len(flow.rates) - len(part.rates)
            padded.append(part._replace(rates=np.pad(part.rates, [(0, missing), (0, 0)])))
        return _Flow(*(np.concatenate(field, axis=-1) for field in zip(*padded, strict=True)))
