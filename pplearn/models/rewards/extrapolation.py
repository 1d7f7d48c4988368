"""How far a model of the rewards may be trusted where the log has nothing.

A formula that fits every logged cell says nothing of a fine, a limit or a failure that the logged
players knew of and kept away from. No posterior sees that risk, so it is charged separately. Sizes
here are shares of the span of the mean rewards. ``docs/learner.md`` says how they were set.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from pplearn.models.behavior import PolicyAt, Support
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.views import ACTIONS, CONTEXT, by_own_action, by_rival_action

MOST_PENALTY = 0.3  # more than an untried action gained in any tuning game, so it rules one out
NOVELTY = 0.2  # for an action never played at all: at half of this, policies walked off cliffs
STEEPNESS = 5.0  # a hidden loss is some times deeper than the part of it that the range shows
TOLERATED = 0.02  # of a miss of the range, which errors in the noise and the fit explain
CORNER_OVERSHOOT = 0.4  # of the range, which sound fits reach in the corners of a narrow log
REACH = 0.1  # by which an untried action may surprise a model that fits the range
HIDDEN_FINE = 0.4  # that a profit's interval allows for: a fine can be deep and stay in the range
FEW_CASES = 24  # logged cells that make it as likely as not that an unlogged one is like them
NEGLIGIBLE_CHANCE = 1e-3
LEAST_SIGNAL = 0.25  # pure noise stays below this, and a random table that is a third seen has 0.5


class Misses(NamedTuple):
    """How a model's extremes miss the declared range of the rewards.

    Attributes:
        loss: How much lower the range goes than the model does anywhere.
        gain: How much higher it goes.
        overshoot: How far the model goes outside it.
    """

    loss: float
    gain: float
    overshoot: float


def _depth(miss: float, most: float) -> float:
    """The size of the surprise that a miss of the range points to."""
    return float(np.clip(STEEPNESS * (miss - TOLERATED), 0, most))


def _exception_chance(cases: int) -> float:
    """That an unlogged case is unlike these logged ones: nearly 1 up to 12, and 1% at 100."""
    return 1 / (1 + (cases / FEW_CASES) ** 3)


class Extrapolation:
    """The risks of leaving a log's support, for the seat whose reward a posterior is of.

    Args:
        counts: A log of two players.
        rewards: The posterior that was fitted to it.
        seat: That seat.

    Attributes:
        supports: Where each seat's actions were tried.
    """

    def __init__(self, counts: Counts, rewards: RewardPosterior, seat: int = 0) -> None:
        self.counts = counts
        self.rewards = rewards
        self.seat = seat
        self.supports = [Support(counts, each) for each in (0, 1)]

    @cached_property
    def misses(self) -> Misses:
        """What the declared range says of the model.

        If the range goes further than the model does, something is hidden in the cells that were
        not logged. A range that is loose, or was not declared, cannot vouch for the model either.
        """
        if not self.counts.spec.range_declared:
            return Misses(np.inf, np.inf, 0.0)
        limits, draws = self.rewards.range, self.rewards.probe
        flat = draws.reshape(len(draws), -1)
        lowest = np.quantile(flat.min(axis=1), 0.75)
        highest = np.quantile(flat.max(axis=1), 0.75)
        return Misses(
            loss=(lowest - limits.low) / limits.span,
            gain=(limits.high - highest) / limits.span,
            overshoot=limits.overshoot(draws.mean(axis=0)),
        )

    def penalty(self, contexts: Array) -> Array:
        """``[n, X, A]``: the loss to expect from each of the seat's actions, in reward units."""
        support = self.supports[self.seat]
        untried = support.untried(contexts)
        if support.broad:
            return np.zeros(untried.shape)
        loss, _, overshoot = self.misses
        here = _depth(max(loss, overshoot - CORNER_OVERSHOOT), MOST_PENALTY)
        anywhere = NOVELTY + _depth(max(self.misses), MOST_PENALTY)
        return self.rewards.range.span * np.maximum(here * untried, anywhere * support.never)

    def reach(self, contexts: Array, seat: int) -> Array:
        """``[n, X, A]``: by how much each of a seat's actions may plausibly pay more or less."""
        support = self.supports[seat]
        unseen = support.unseen(contexts)
        if support.broad:
            return np.zeros(unseen.shape)
        loss, gain, overshoot = self.misses
        hidden = _depth(max(loss, gain, overshoot - CORNER_OVERSHOOT), most=1.0)
        return self.rewards.range.span * (REACH + hidden + NOVELTY * support.never) * unseen

    @cached_property
    def _exception_chances(self) -> tuple[float, Array]:
        """For any unlogged cell, and ``[A0, A1]`` for a pair of labels that never met."""
        fitted = self.rewards.counts
        cells = len(fitted.visits)
        unlogged = _exception_chance(cells) * (cells < fitted.spec.cells)
        met = self.counts.total(ACTIONS) > 0
        labelled = not all(grid.numeric for grid in self.counts.spec.actions)
        return unlogged, labelled * ~met * _exception_chance(int(met.sum()))

    @property
    def has_exceptions(self) -> bool:
        """Whether any cell's chance of being an exception is worth counting."""
        unlogged, unmet = self._exception_chances
        return bool(max(unlogged, unmet.max()) > NEGLIGIBLE_CHANCE)

    def with_exceptions(self, table: Array, codes: Sequence[Array], lucky: bool = False) -> Array:
        """Rewards, each moved towards the range's end by its chance of being an exception.

        That matters in a small table, where a rule rests on a few cells, and for labels, which have
        no neighbours to go by.

        Args:
            table: The rewards at some cells.
            codes: Those cells' codes, which broadcast together.
            lucky: Whether they move to the high end, and not the low one.
        """
        if not self.has_exceptions:
            return table
        unlogged, unmet = self._exception_chances
        chance = unlogged * (self.rewards.cells(codes).visits == 0)
        chance = np.maximum(chance, unmet[tuple(codes[axis] for axis in ACTIONS)])
        low, high = self.rewards.counts.spec.reward_ranges[0]
        return table + chance * ((high if lucky else low) - table)

    def _tried(self) -> Array:
        """For the probed cells, how far both seats' actions were tried."""
        codes, axes = self.rewards.probed_codes, self.counts.spec.axes
        tried = []
        for seat, support in enumerate(self.supports):
            everywhere = 1 - support.untried(codes[CONTEXT])
            tried.append(everywhere[:, codes[axes.type(seat)][:, None], codes[axes.action(seat)]])
        return by_own_action(tried[0]) * by_rival_action(tried[1])

    @cached_property
    def signal(self) -> float:
        """The mean reward's variance between the seat's tried actions, over its error's."""
        weights = self._tried() + 1e-12
        axis = self.counts.spec.axes.action(self.seat) - weights.ndim  # counted from the end
        draws = self.rewards.probe
        usual = (weights * draws).sum(axis, keepdims=True) / weights.sum(axis, keepdims=True)
        effects = draws - usual
        rounding = (1e-6 * self.rewards.range.span) ** 2
        doubt = (weights * (effects.var(axis=0) + rounding)).sum()
        return float((weights * effects.mean(axis=0) ** 2).sum() / doubt)

    @property
    def learned_nothing(self) -> bool:
        """Whether the rewards fail to show that it matters what the seat does."""
        return self.signal < LEAST_SIGNAL

    def details(self, policy: PolicyAt) -> dict[str, float]:
        """What every learner that extrapolates reports of the seat's policy."""
        return {
            "outside_support": self.supports[self.seat].outside(policy),
            "learned_nothing": self.learned_nothing,
        }
