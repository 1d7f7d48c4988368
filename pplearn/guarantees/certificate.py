"""Bounds on any policy's worst-case value and exploitability, from a zero-sum log alone.

``docs/certificate.md`` proves them and uses the same names. They hold for every policy at once, so the
policy may be chosen on the same rows in any way. Rewards are scaled to [0, 1] throughout.
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log

import numpy as np
from scipy.special import digamma, xlogy

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from ppenvs.payoffs import SparsePayoff
from ppenvs.policies import Policy
from pplearn.claims import Certificate
from pplearn.guarantees.assumptions import review
from pplearn.solvers.minimax import minimax
from pplearn.task import Task

CENTRES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
LARGEST_RATE = 0.5
RATE_RATIO = 1.6
LARGEST_BET = 0.9


def psi(x: Array | float) -> Array:
    return -np.log1p(-x) - x


def divergence(policy: Array) -> float:
    """The KL divergence from uniform, summed over the observations."""
    return float(xlogy(policy, policy * policy.shape[-1]).sum())


@dataclass(frozen=True)
class Bound:
    """A lower bound on a value, and the rate and centre that gave it."""

    value: float
    rate: float
    centre: float
    price: float
    """What the bound gives up for holding over many policies, rates and centres at once."""


class Evidence:
    """What a log shows about one player's reward."""

    def __init__(self, counts: Counts, player: int, delta: float) -> None:
        self.counts = counts
        self.player = player
        self.rows = counts.rows
        low, high = counts.spec.reward_ranges[player]
        self.mean = ((counts.mean(player) - low) / (high - low)).clip(0, 1)
        # Rewards far from zero lose their scatter to rounding, so add the most that can have been lost.
        lost = (
            0.0
            if counts.squares is None
            else 3 * np.finfo(float).eps * counts.visits * counts.squares[0]
        )
        self.scatter = np.minimum(
            (counts.scatter(player) + lost) / (high - low) ** 2, counts.visits / 4
        )
        self.state_rows = counts.pooled(range(1 + counts.spec.players))
        # The rates depend only on the number of rows, so they are fixed before the rows are seen.
        self.rates = LARGEST_RATE / RATE_RATIO ** np.arange(
            int(log(16 * self.rows) / 2 / log(RATE_RATIO)) + 1
        )
        self.confidence = log(len(self.rates) * len(CENTRES) / delta)

    @cached_property
    def _spread(self) -> Array:
        """The squared errors of predicting each reward by the mean of those before it, averaged over orders."""
        visits = self.counts.visits
        return self.scatter * (
            1 + 1 / visits + (digamma(visits) + np.euler_gamma) / np.maximum(visits - 1, 1)
        )

    def gains(self, rate: float, centre: float) -> tuple[float, Array]:
        """The floor g(0) that a cell never seen gets, and what each seen cell adds to it, times its state's share."""
        curve = float(psi(rate)) / rate
        floor, slope = -curve * centre**2, 1 + 2 * curve
        visits = self.counts.visits
        gain = self.mean - curve * ((self.mean - centre) ** 2 + self.scatter / visits) - floor
        if self.counts.spec.deterministic:
            return floor, gain * self.state_rows / self.rows
        level, bet = gain / slope, np.minimum(rate * slope * self.state_rows / visits, LARGEST_BET)
        return floor, (bet * visits * level - psi(bet) * (self._spread + (level - 0.5) ** 2)) / (
            rate * self.rows
        )

    def chosen(self, policy: Array) -> Array:
        """The probability that ``policy`` gives to the player's action in each cell."""
        codes, players = self.counts.codes, self.counts.spec.players
        return policy[codes[0], codes[1 + self.player], codes[1 + players + self.player]]

    def bound(self, policy: Array, rival_complexity: float) -> Bound:
        """The best bound, over rates, on the policy's value against any rival in a set of this log-size."""
        rival, chosen = 1 - self.player, self.chosen(policy)
        complexity = divergence(policy) + rival_complexity + self.confidence
        weights = chosen * self.state_rows
        typical = weights @ self.mean / weights.sum() if weights.any() else 0.5
        centre = float(CENTRES[np.abs(CENTRES - typical).argmin()])
        best = Bound(-inf, LARGEST_RATE, centre, 0.0)
        for rate in self.rates.tolist():
            price = complexity / (rate * self.rows)
            if price < 1 - best.value:
                floor, gains = self.gains(rate, centre)
                value = (
                    floor
                    - price
                    + self.counts.total([0, 1 + rival, 3 + rival], chosen * gains).min(axis=2).sum()
                )
                best = Bound(float(value), rate, centre, price) if value > best.value else best
        return best

    def safest_policy(self, near: Bound) -> Array:
        """A policy with a high bound, at about the rate of the other player's bound ``near``."""
        gains = self.gains(near.rate, 1 - near.centre)[1] * (-1 if self.player else 1)
        payoff = SparsePayoff.from_cells(self.counts.codes, gains, self.counts.spec.shape)
        return minimax(payoff, near.price / 100).policies[self.player]


def rival_complexity(counts: Counts, player: int) -> float:
    """The log of the number of pure policies that ``player``'s rival has."""
    contexts, types, actions = counts.spec.policy_shape(1 - player)
    return contexts * types * log(actions)


def certify(task: Task, policy: Policy) -> Certificate:
    """The certificate of a policy in a zero-sum log. Half of delta bounds its value, and half the game's."""
    spec, player, reviewed = task.spec, task.player, review(task)
    low, high = spec.reward_ranges[player] if spec.range_declared else (-inf, inf)

    def trivial(why: str) -> Certificate:
        return Certificate(low, high - low, task.delta, f"{why} {reviewed.text}", trivial=True)

    if reviewed.obstacle:
        return trivial(reviewed.obstacle)
    complexity, too_few = (
        rival_complexity(reviewed.counts, player),
        "The log is too small or narrow to certify more.",
    )
    if low == high or complexity >= LARGEST_RATE * reviewed.counts.rows:
        return trivial(too_few)
    ours = Evidence(reviewed.counts, player, task.delta / 2).bound(policy.table, complexity)
    if ours.value <= 0:
        return trivial(too_few)
    # The game's value is at most what our true equilibrium policy earns against any one rival policy.
    # That equilibrium is fixed before the rows are seen, so there is no set of ours to pay for.
    rival = Evidence(reviewed.counts, 1 - player, task.delta / 2)
    theirs = rival.bound(rival.safest_policy(ours), 0.0)
    gap = max(0.0, 1 - max(theirs.value, 0.0) - ours.value)
    text = f"The value is the policy's worst case over every rival policy. {reviewed.text}"
    return Certificate(
        low + (high - low) * ours.value, (high - low) * gap, task.delta, text, trivial=False
    )
