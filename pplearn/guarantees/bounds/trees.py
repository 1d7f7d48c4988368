"""Bounds on a policy's value from a log of several moves. ``docs/tree-learning.md`` proves them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from math import log, sqrt
from typing import NamedTuple, cast

import numpy as np
from scipy.special import xlogy

from ppenvs.core.checks import Array
from ppenvs.core.sequences import TreeDecisions
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.claims import Assumption, Bounds, Certifier
from pplearn.guarantees.bounds.evidence import CENTRES
from pplearn.guarantees.bounds.tree_weights import TreeEvidence
from pplearn.guarantees.review import Review
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import q_values
from pplearn.solvers.minimax import minimax

WEIGHT_RATIO = 1.6
"""Between the root's weights that are tried. The nearest loses at most 3% of the margin."""
USUAL_WEIGHT = 13.0
"""Times √n: the best weight for a price of 10 and rewards that vary by a third of their range."""
WEIGHT_STEPS = 6
"""To each side of it, which covers a factor of 17."""
SOLVED_TO = 1e-5
"""Of the reward range: the rival's policy need be no better than that."""
OF_A_TREE = frozenset(
    {
        Assumption.DISTINCT_EPISODES,
        Assumption.UNSELECTED,
        Assumption.STEADY_GAME,
        Assumption.FIXED_BEHAVIOR,
        Assumption.DECLARED_RANGE,
    }
)


class Stake(NamedTuple):
    """The free parameters of the statistic S.

    Attributes:
        weight: The root's weight L.
        centre: The centre m.
        surprise: log(1/δ), for this stake's share of δ.
    """

    weight: float
    centre: float
    surprise: float


Bound = Callable[[TreeEvidence, Stake], float]
"""A lower bound on a scaled value."""


def surprisals(own: TreeDecisions) -> Array:
    """``[1, X, A]``: what each of the choices in ``own`` adds to -log of a pure policy's prior."""
    uniform = own.uniform()
    return -np.log(np.where(uniform > 0, uniform, 1.0))


def divergence(own: TreeDecisions, table: Array) -> float:
    """The Kullback-Leibler divergence from uniform play, of the pure policies that a table mixes.

    Args:
        own: The seat's strategy set.
        table: The policy ``[1, X, A]``.

    Returns:
        The divergence.
    """
    plan = own.plan(table)
    return float(np.sum(xlogy(plan, table) + plan * surprisals(own)))


def _stakes(episodes: int, centre: float, delta: float) -> Iterator[Stake]:
    """Weights around the usual one, whose shares of delta fall threefold with each step away."""
    for step in range(-WEIGHT_STEPS, WEIGHT_STEPS + 1):
        share = CENTRES[centre] * 3.0 ** -abs(step) / 2
        weight = USUAL_WEIGHT * sqrt(episodes) * WEIGHT_RATIO**step
        yield Stake(weight, centre, -log(share * delta))


def _best_stake(evidence: TreeEvidence, bound: Bound, delta: float) -> tuple[float, Stake]:
    """The highest bound over the weights at the middle, and then over those at the best centre."""
    tried = {}
    centre = 0.5
    for _ in range(2):
        for stake in _stakes(evidence.log.episodes, centre, delta):
            if stake not in tried:
                tried[stake] = bound(evidence, stake)
        highest = max(tried.values())
        centre = min(CENTRES, key=lambda middle: abs(middle - highest))
    best = max(tried, key=tried.__getitem__)
    return tried[best], best


def _worst_case(
    seat: int,
    table: Array,
    complexity: float,
    any_rival: bool,
    evidence: TreeEvidence,
    stake: Stake,
) -> float:
    """Bound a policy's value: against every rival at once, or against one that is fixed."""
    tree = evidence.log.tree
    rival = tree.decisions[1 - seat]
    tables = [table, rival.uniform()]
    values = evidence.values(stake.weight, stake.centre)
    q = q_values(tree, values, 1 - seat, tables[::-1] if seat else tables)
    prices = any_rival * surprisals(rival) / stake.weight
    return -float(rival.best_value(prices - q)[0]) - (complexity + stake.surprise) / stake.weight


def fixed_stage(review: Review) -> tuple[Array, float]:
    """Choose episodes whose behaviour did not follow their own luck.

    Args:
        review: The review of a log of several moves.

    Returns:
        Marks ``[episodes]`` on the longest stage of a log that was gathered in stages, and on all
        of any other; and the share of delta that goes with that choice.
    """
    data, stages = review.task.data, review.task.spec.stages
    sizes = np.diff(data.provenance.boundaries)
    has_luck = not data.spec.deterministic or (stages is not None and stages.outcomes > 1)
    if len(sizes) == 1 or not has_luck or not review.may_adapt or review.untrusted is not None:
        return np.ones(len(data), bool), 1.0
    longest = len(sizes) - int(sizes[::-1].argmax())  # counted from 1, and the latest of equals
    return np.repeat(np.arange(1, len(sizes) + 1) == longest, sizes), 1 / (longest * (longest + 1))


def _read_stage(review: Review, stage: Array) -> TreeLog:
    return TreeLog.of(review.task) if stage.all() else TreeLog.read(review.task.data, stage)


@dataclass(frozen=True)
class HeldOut:
    """A log in two halves, of which the learner saw one.

    Attributes:
        training: The half that it saw.
        held: The other.
        rival: A policy ``[1, X, A]`` for the rival that was learned from the first.
    """

    training: TreeLog
    held: TreeLog
    rival: Array


@dataclass(frozen=True)
class _TreeCertifier(Certifier):
    """What the two bounds share.

    Attributes:
        review: The log's review.
        table: The policy ``[1, X, A]``.
    """

    review: Review
    table: Array

    def floor(self) -> float:
        task = self.review.task
        return task.spec.reward_ranges[task.player][0]

    def obstacle(self) -> str | None:
        task = self.review.task
        low, high = task.spec.reward_ranges[task.player]
        if self.review.imports:
            return (
                "People who bargain act on much that a table of offers lacks, so it cannot prove "
                "what other offers would have earned: try the policy out, and compare."
            )
        if low == high:
            return "Every reward is the same, so there is nothing to bound: check the rewards."
        return None

    def _unscaled(self, value: float, gap: float | None, basis: str = "") -> Bounds:
        task = self.review.task
        low, high = task.spec.reward_ranges[task.player]
        return Bounds(low + (high - low) * value, gap and (high - low) * gap, basis)


@dataclass(frozen=True)
class WorstCaseTreeCertifier(_TreeCertifier):
    """Bounds a policy in a zero-sum log. Half of delta bounds its value, and half the game's.

    Attributes:
        split: The halves, if the learner saw only one. Otherwise the bounds are those that hold
            for every policy at once.
    """

    split: HeldOut | None = None

    assumes = OF_A_TREE
    worst_case = True

    def bounds(self, delta: float) -> Bounds:
        stage, share = fixed_stage(self.review)
        delta *= share
        if self.split is not None:
            return self._from_held_out(self.split, delta)
        episodes = _read_stage(self.review, stage)
        seat, decisions = self.review.task.player, episodes.tree.decisions
        complexity = divergence(decisions[seat], self.table)
        bound = partial(_worst_case, seat, self.table, complexity, True)
        ours, stake = _best_stake(TreeEvidence(episodes, seat, (0, 1)), bound, delta / 2)
        if ours <= 0:
            return self._unscaled(0.0, 1.0)
        # The game's value is at most what our true equilibrium policy earns against any one rival
        # policy. That equilibrium is fixed before the log is seen, so no set of ours is paid for.
        evidence = TreeEvidence(episodes, 1 - seat, (0, 1))
        values = evidence.values(stake.weight, 1 - stake.centre)
        payoff = cast(TwoPlayerPayoff, episodes.tree.payoff(values if seat else -values))
        rival = minimax(payoff, SOLVED_TO, decisions=decisions).policies[1 - seat]
        bound = partial(_worst_case, 1 - seat, rival, divergence(decisions[1 - seat], rival), False)
        theirs, _ = _best_stake(evidence, bound, delta / 2)
        return self._unscaled(ours, max(0.0, 1 - max(theirs, 0.0) - ours))

    def _from_held_out(self, split: HeldOut, delta: float) -> Bounds:
        """The policies and the stakes come from the other half, so nothing is paid for choosing."""
        player = self.review.task.player
        surprise = log(2 / delta)
        values = []
        for seat, table in ((player, self.table), (1 - player, split.rival)):
            training = TreeEvidence(split.training, seat, (0, 1))
            bound = partial(_worst_case, seat, table, 0.0, False)
            _, first = _best_stake(training, bound, delta)
            weights = _stakes(training.log.episodes, first.centre, delta)
            stakes = [stake._replace(surprise=surprise) for stake in weights]
            best = max(stakes, key=partial(bound, training))
            values.append(max(bound(TreeEvidence(split.held, seat, (0, 1)), best), 0.0))
        basis = (
            f"The bounds come from {split.held.episodes:,} episodes that the learner did not see."
        )
        return self._unscaled(values[0], max(0.0, 1 - sum(values)), basis)


@dataclass(frozen=True)
class LoggedRivalsCertifier(_TreeCertifier):
    """Bounds any policy's value among rivals who play as logged, or with no rivals."""

    assumes = OF_A_TREE | {Assumption.STEADY_RIVALS}
    worst_case = False

    def obstacle(self) -> str | None:
        review = self.review
        if review.imports or not review.rivals or review.actions_independent:
            return super().obstacle()
        return (
            "The players changed their behaviour together, so the log does not show how the "
            "rivals would answer a new policy: log one fixed policy for each seat."
        )

    def bounds(self, delta: float) -> Bounds:
        stage, share = fixed_stage(self.review)
        delta *= share
        episodes, seat = _read_stage(self.review, stage), self.review.task.player
        own = episodes.tree.decisions[seat]
        plan = own.plan(self.table).take(episodes.tree.sequences[seat])
        complexity = divergence(own, self.table)

        def bound(evidence: TreeEvidence, stake: Stake) -> float:
            value = float(plan @ evidence.values(stake.weight, stake.centre))
            return value - (complexity + stake.surprise) / stake.weight

        value, _ = _best_stake(TreeEvidence(episodes, seat, [seat]), bound, delta)
        return self._unscaled(max(value, 0.0), None)
