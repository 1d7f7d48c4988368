"""What the rows of a zero-sum log show about a player's reward, whatever the policies.

``docs/certificate.md`` proves the bounds and uses the same names. Rewards are scaled to [0, 1].
"""

from dataclasses import dataclass
from functools import cached_property
from math import inf, log, sqrt

import numpy as np
from scipy.special import digamma, xlogy

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.payoffs import SparsePayoff
from pplearn.solvers.minimax import minimax

CENTRES = {0.5: 0.6, 0.1: 0.1, 0.3: 0.1, 0.7: 0.1, 0.9: 0.1}
"""Each centre's share of delta. Most values lie near the middle of the reward range."""
LARGEST_RATE = 0.5  # the proof needs g to increase, which it does up to here
RATE_RATIO = 1.6  # the nearest rate of the grid loses at most 3% of the margin
MOST_RATES = 33  # in the grid of a log of 10¹² rows
LARGEST_BET = 0.9  # ψ grows without limit towards 1
SOLVED_TO = 0.01  # of the bound's price: the rival's policy need be no better than that


def psi(x: Array | float) -> Array:
    """ψ(x) = -log(1 - x) - x."""
    return -np.log1p(-x) - x


def divergence(policy: Array) -> float:
    """The Kullback-Leibler divergence from uniform, summed over a policy's observations."""
    return float(xlogy(policy, policy * policy.shape[-1]).sum())


def log_pure_policies(spec: Spec, seat: int) -> float:
    """The logarithm of the number of pure policies that ``seat`` has."""
    contexts, types, actions = spec.policy_shape(seat)
    return contexts * types * log(actions)


@dataclass(frozen=True)
class ScaledBound:
    """A lower bound on a value in [0, 1].

    Attributes:
        value: The bound.
        rate: The rate t that gave it.
        centre: The centre m that gave it.
        price: What it gives up for holding over many policies, rates and centres at once.
    """

    value: float
    rate: float
    centre: float
    price: float


class RewardEvidence:
    """What a log shows about one player's reward, if no action followed earlier rewards.

    Args:
        counts: The counts of independent rows.
        player: The seat.
        delta: The greatest chance that any bound from this evidence is false.
        any_length: Whether to pay for the rates of every length of log. With deterministic
            rewards, the rows may then follow earlier ones, and stop at any time.

    Attributes:
        mean: ``[cells]``: the mean scaled reward.
        state_rows: ``[cells]``: the rows in each cell's state, N(s).
    """

    def __init__(self, counts: Counts, player: int, delta: float, any_length: bool = False) -> None:
        self._counts = counts
        self._player = player
        self._rows = counts.rows
        low, high = counts.spec.reward_ranges[player]
        self.mean = ((counts.mean(player) - low) / (high - low)).clip(0, 1)
        self.state_rows = counts.pooled(counts.spec.axes.state)
        scatter = counts.scatter(player)
        if counts.squares is not None:
            # Rewards far from zero lose their scatter to rounding, so add the most that can go.
            scatter = scatter + 3 * np.finfo(float).eps * counts.visits * counts.squares[0]
        self._scatter = np.minimum(scatter / (high - low) ** 2, counts.visits / 4)
        # The rates depend only on the number of rows, so they are fixed before the rows are seen.
        # They reach down to 1/(8√n), below the best rate for any rewards in [0, 1].
        steps = int(log(4 * sqrt(self._rows), RATE_RATIO))
        self._rates = LARGEST_RATE / RATE_RATIO ** np.arange(steps + 1)
        rates = MOST_RATES if any_length else len(self._rates)
        self._confidence = log(rates / delta)

    @cached_property
    def _spread(self) -> Array:
        """The squared errors of predicting each reward by those before it, averaged over orders."""
        visits = self._counts.visits
        harmonic = digamma(visits) + np.euler_gamma
        return self._scatter * (1 + 1 / visits + harmonic / np.maximum(visits - 1, 1))

    def gains(self, rate: float, centre: float) -> tuple[float, Array]:
        """Work out the statistic ℓ of the proof's second step.

        Args:
            rate: The rate t.
            centre: The centre m.

        Returns:
            The floor g(0) that a cell never seen gets, and ``[cells]``: what each logged cell adds
            to it, times its state's share of the rows.
        """
        visits = self._counts.visits
        curve = float(psi(rate)) / rate
        floor = -curve * centre**2
        mean_square = (self.mean - centre) ** 2 + self._scatter / visits
        gain = self.mean - curve * mean_square - floor
        if self._counts.spec.deterministic:
            return floor, gain * self.state_rows / self._rows
        slope = 1 + 2 * curve * centre
        level = gain / slope
        bet = np.minimum(rate * slope * self.state_rows / visits, LARGEST_BET)
        errors = self._spread + (level - 0.5) ** 2
        return floor, (bet * visits * level - psi(bet) * errors) / (rate * self._rows)

    def bound(self, policy: Array, complexity: float) -> ScaledBound:
        """Find the best bound, over the rates and two centres, on a policy against a set of rivals.

        Args:
            policy: The player's policy ``[C, X, A]``.
            complexity: The divergence of the policy and any of those rivals from the prior P.

        Returns:
            The bound.
        """
        counts, axes = self._counts, self._counts.spec.axes
        chosen = policy[tuple(counts.codes[axis] for axis in axes.policy(self._player))]
        weights = chosen * self.state_rows
        typical = weights @ self.mean / weights.sum() if weights.any() else 0.5
        # The worst rival holds the policy below what the logged one did, and often to the middle.
        centres = {min(CENTRES, key=lambda middle: abs(middle - typical)), 0.5}
        bounds = [self._at_centre(chosen, complexity, centre) for centre in sorted(centres)]
        return max(bounds, key=lambda bound: bound.value)

    def _at_centre(self, chosen: Array, complexity: float, centre: float) -> ScaledBound:
        """The best bound over the rates, for a policy that plays each cell with ``chosen``."""
        counts, axes = self._counts, self._counts.spec.axes
        surprise = self._confidence - log(CENTRES[centre])
        best = ScaledBound(-inf, LARGEST_RATE, centre, 0.0)
        for rate in self._rates.tolist():
            price = (complexity + surprise) / (rate * self._rows)
            if price >= 1 - best.value:
                continue
            floor, gains = self.gains(rate, centre)
            by_rival_action = counts.total(axes.policy(1 - self._player), chosen * gains)
            value = float(floor - price + by_rival_action.min(axis=2).sum())
            if value > best.value:
                best = ScaledBound(value, rate, centre, price)
            elif best.value > 0:  # the bound has one peak, and this is past it
                break
        return best

    def safest_policy(self, near: ScaledBound) -> Array:
        """A policy ``[C, X, A]`` with a high bound, at the rate of the rival's bound ``near``."""
        gains = self.gains(near.rate, 1 - near.centre)[1]
        to_player_0 = -gains if self._player else gains
        payoff = SparsePayoff.from_cells(self._counts.codes, to_player_0, self._counts.spec.shape)
        return minimax(payoff, SOLVED_TO * near.price).policies[self._player]
