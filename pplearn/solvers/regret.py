"""Regret matching+ with alternating updates, and a discount that adapts to the game.

After iteration t, regrets are multiplied by t / (t + forgetting). Quick forgetting takes long steps, which
suits auctions. Where the iterates circle the solution, as in random tables, it slows towards none at all.
"""

from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.payoffs import DensePayoff, TwoPlayerPayoff
from pplearn.solvers.simplices import Simplices

SIGNS = (1, -1)
CHECK_EVERY = 4
AVERAGING = 5  # iterate t has weight t ** AVERAGING in the average
NARROW_FROM = 2**19  # entries of a dense matrix, from which it pays to leave actions out
NARROW_MARGIN = 6.0
SINGLE_ERROR = 1e-6  # of a gap computed in float32, as a share of the Q-values


class RegretMatching:
    """Runs in rounds, and holds each context's best pair of average policies so far.

    ``sizes`` is the size ``[C]`` of each context's Q-values, which sets how far float32 can go.
    """

    def __init__(self, payoff: TwoPlayerPayoff, sizes: Array) -> None:
        self._exact, self._error = payoff, SINGLE_ERROR * sizes
        self._shapes = [payoff.policy_shape(seat) for seat in (0, 1)]
        self._regrets = [np.zeros((count, x * a)) for count, x, a in self._shapes]
        self._totals = [np.zeros_like(regret) for regret in self._regrets]
        self._gains = [np.zeros_like(regret) for regret in self._regrets]
        """The Q-values of the rival's total, with each player's own sign."""
        self._weight, self._caution = 0.0, 1.0
        self._forgetting = np.ones((len(sizes), 1))
        self.iterations, self.seconds = (
            0,
            0.0,
        )  # by `iteration_seconds`, not a clock, so that results repeat
        self.policies = [np.zeros(shape) for shape in self._shapes]
        self.gaps = np.full(len(sizes), np.inf)
        self._use(
            np.float32
            if sizes.min() > 1e-12 * max(1, sizes.max()) and sizes.max() < 1e12
            else np.float64
        )

    def _use(self, dtype: type) -> None:
        self._dtype, self._payoff = dtype, self._exact.astype(dtype)
        self._error = self._error * (dtype is np.float32)
        self._kept = [np.ones(shape[1:], bool) for shape in self._shapes]
        self._narrow: TwoPlayerPayoff = self._payoff
        """The payoff on the actions kept. Those left out have no regret, and so no probability."""

    def run(self, targets: Array) -> Array:
        """One round, which ends early if every context reaches its target. Returns those that have not."""
        if ((self.gaps < 4 * self._error) & (self.gaps > targets)).any():
            self._use(np.float64)
        elif self.iterations and isinstance(self._payoff, DensePayoff) and len(targets) == 1:
            self._leave_out_actions()
        self._iterate(max(24, self.iterations // 2), targets - self._error)
        averages = [
            self._totals[seat].reshape(self._shapes[seat]) / self._weight for seat in (0, 1)
        ]
        q = [
            SIGNS[seat] * self._payoff.against(seat, averages[1 - seat].astype(self._dtype))
            for seat in (0, 1)
        ]
        self._gains = [
            self._weight * values.astype(float).reshape(len(targets), -1) for values in q
        ]
        gaps = sum(values.max(axis=2).sum(axis=1, dtype=float) for values in q) + self._error
        better = gaps < self.gaps
        if not better.any():
            self._caution *= 0.8  # so that a cycle cannot last
        self.gaps[better] = gaps[better]
        for policy, average in zip(self.policies, averages, strict=True):
            policy[better] = average[better]
        return np.flatnonzero(self.gaps > targets)

    def contenders(self, margin: float) -> list[Array]:
        """Each player's actions ``[C, X, A]`` that are in use, or within ``margin`` shares of the gap of the best."""
        found = []
        for gains, regret, shape in zip(self._gains, self._regrets, self._shapes, strict=True):
            q = gains.reshape(shape) / self._weight
            loss = q.max(axis=2, keepdims=True) - q
            stakes = loss.mean(axis=2, keepdims=True)
            share = stakes / np.maximum(stakes.sum(axis=1, keepdims=True), 1e-300)
            found.append(
                (loss <= margin * share * self.gaps[:, None, None]) | (regret.reshape(shape) > 0)
            )
        return found

    def _leave_out_actions(self) -> None:
        if self._payoff.work < NARROW_FROM:
            return
        wanted, urgent = (
            [mask[0] for mask in self.contenders(margin)] for margin in (NARROW_MARGIN, 0)
        )
        missing = any((mask & ~kept).any() for mask, kept in zip(urgent, self._kept, strict=True))
        height, width = (int(mask.sum()) for mask in wanted)
        if missing or height * width < 0.6 * self._narrow.work:
            block = self._payoff.block(*map(np.flatnonzero, wanted))
            self._kept, self._narrow = wanted, DensePayoff(block[None], (1, 1, 1, height, width))

    def _iterate(self, steps: int, targets: Array) -> None:
        payoff, count = self._narrow, len(targets)
        groups = [Simplices(kept.sum(axis=1), self._dtype) for kept in self._kept]
        index = [kept.ravel() for kept in self._kept]
        regrets, totals, gains = (
            [whole.compress(kept, axis=1) for whole, kept in zip(state, index, strict=True)]
            for state in (self._regrets, self._totals, self._gains)
        )
        regrets = [regret.astype(self._dtype) for regret in regrets]
        policies = [_matched(group, regret) for group, regret in zip(groups, regrets, strict=True)]
        shapes = [payoff.policy_shape(seat) for seat in (0, 1)]
        for t in range(self.iterations + 1, self.iterations + steps + 1):
            weight, checking, current = (t / 64) ** AVERAGING, t % CHECK_EVERY == 0, 0.0
            discount: Array = (t / (t + self._forgetting)).astype(self._dtype)
            self._weight += weight
            for seat, group in enumerate(groups):
                rival, regret = policies[1 - seat], regrets[seat]
                q = payoff.against(seat, rival.reshape(shapes[1 - seat])).reshape(count, -1)
                if seat:
                    np.negative(q, out=q)
                totals[1 - seat] += weight * rival
                gains[seat] += weight * q
                q -= group.pooled(q * policies[seat])
                if checking:
                    current += group.max(q).sum(axis=1)
                regret += q
                regret *= discount
                np.maximum(regret, 0, out=regret)
                policies[seat] = _matched(group, regret)
            if checking:
                gaps = (
                    groups[0].max(gains[0]).sum(axis=1) + groups[1].max(gains[1]).sum(axis=1)
                ) / self._weight
                if (gaps <= 0.97 * targets).all():
                    break
                steadiness = 1.5 * np.maximum(gaps, 0) / np.maximum(current, 1e-37)
                wanted = np.minimum(steadiness, self._caution * (0.8 + 25 / (t + 20)))
                self._forgetting += 0.6 * (wanted[:, None] - self._forgetting)
        self.seconds += (t - self.iterations) * iteration_seconds(payoff)
        self.iterations = t
        for seat, kept in enumerate(index):
            self._regrets[seat][:, kept], self._totals[seat][:, kept] = regrets[seat], totals[seat]


def iteration_seconds(payoff: TwoPlayerPayoff) -> float:
    """Roughly how long an iteration takes, on the scale of ``interior.seconds``."""
    actions = sum(prod(payoff.policy_shape(seat)) for seat in (0, 1))
    return 3e-5 + 1.5e-10 * payoff.work + 6e-9 * actions


def _matched(groups: Simplices, regret: Array) -> Array:
    """Probabilities in proportion to the regrets; uniform where there are none."""
    sums = groups.sum(regret)
    if not sums.all():
        regret = regret + groups.spread(sums == 0)
        sums = groups.sum(regret)
    return regret / groups.spread(sums)
