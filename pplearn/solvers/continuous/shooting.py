"""The equilibrium among unequal bidders who pay their bids, followed down from the top score.

Let a seat's *stake* at a score be its margin there, or under all-pay rules its worth times its
chance of winning. The first-order conditions say how the score and each seat's share Fᵢ of lower
types fall with the distribution function H of the highest score:

    d score / d log H = w,      d log Fᵢ / d log H = max(1 − w / stakeᵢ, 0),

where w makes the second sum to 1 over the seats. A seat whose stake is under w does not bid that
high. The top score is unknown, and is searched for: it is the highest from which the path still
comes down to the bottom score.
"""

from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.continuous_prior import TiltedUniform
from ppenvs.games.continuous import ContinuousGame
from pplearn.solvers.continuous.responses import floor_of

LOG_ODDS = (13.0, -22.0)
"""Of H at the path's ends. Play outside them settles one auction in 400,000."""
TRIED = 32
"""Top scores that are followed at once, which take hardly longer than one."""
ROUNDS = 6
"""Each narrows the top score 32 times, to 1e-9 of its range in all."""
BOTTOM_POINTS = 2**14
"""Scores tried for the bottom. The profit is flat at its peak, so the error is far below 1e-6."""
NO_STAKE = 1e-150
"""Stands in for the stake of a seat that cannot profit: below any other, with a finite inverse."""


class Paths(NamedTuple):
    """Where each of several paths went.

    Attributes:
        scores: ``[steps, paths]``: the falling score, which stays at the bottom once it is there.
        log_shares: ``[steps, paths, seats]``: the logarithm of each seat's share of types below.
    """

    scores: Array
    log_shares: Array


class Shooting:
    """The search for the equilibrium of one game.

    Args:
        game: A first-price or all-pay auction, or a tender.
    """

    def __init__(self, game: ContinuousGame) -> None:
        self._seats = [seat.signed(game.spec.sign) for seat in game.state_prior.seats]
        self._lows = np.array([seat.low for seat in self._seats])
        self._highs = np.array([seat.high for seat in self._seats])
        strengths = np.array([seat.strength for seat in self._seats])
        self._worths = TiltedUniform(self._lows, self._highs, strengths)
        self._all_pay = game.mechanism.losers_pay
        floor = floor_of(game)
        self._bottom = floor if self._all_pay else self._bottom_score(floor)

    def _bottom_score(self, floor: float) -> float:
        """The least score that wins at all.

        Where one seat's lowest type is above the others', it is that type's best score against
        rivals who bid their worths.
        """
        *rivals, leader = sorted(self._seats, key=lambda seat: float(seat.low))
        least = max(floor, float(rivals[-1].low))
        if leader.low <= least:
            return least
        kinks = self._highs.clip(least, leader.low)
        scores = np.append(np.linspace(least, leader.low, BOTTOM_POINTS), kinks)
        chances = np.prod([rival.below(scores) for rival in rivals], axis=0)
        return float(scores[np.argmax((leader.low - scores) * chances)])

    def _chances(self, log_shares: Array) -> Array:
        """``[paths, seats]``: each seat's chance of winning at the paths' scores."""
        return np.exp(log_shares.sum(axis=-1, keepdims=True) - log_shares)

    def _slopes(self, scores: Array, log_shares: Array) -> tuple[Array, Array]:
        """The derivatives by log H. Both are 0 once fewer than two seats can profit."""
        worths = self._worths.quantile(np.exp(log_shares))
        if self._all_pay:
            stakes = worths * self._chances(log_shares)
            profits = stakes > scores[:, None]
        else:
            stakes = worths - scores[:, None]
            profits = stakes > 0
        inverses = 1 / np.where(profits, stakes, NO_STAKE)
        # If the k highest stakes bid, w is k − 1 over the sum of their inverses. The right k gives
        # the greatest w.
        level = (np.arange(len(self._seats)) / np.sort(inverses).cumsum(axis=1)).max(axis=1)
        moves = np.maximum(1 - level[:, None] * inverses, 0)
        going = (profits.sum(axis=1) > 1) & (scores > self._bottom)
        return level * going, moves * going[:, None]

    def _follow(self, tops: Array, steps: int) -> Paths:
        """Integrate by the midpoint rule from each of the ``tops``."""
        from scipy.special import log_expit  # slow to import

        log_levels = np.append(0.0, log_expit(np.linspace(*LOG_ODDS, steps)))
        scores = [tops]
        log_shares = [np.zeros((len(tops), len(self._seats)))]
        stopped = np.zeros(len(tops), bool)
        for step in np.diff(log_levels):
            score, shares = scores[-1], log_shares[-1]
            first_level, first_moves = self._slopes(score, shares)
            middle = score + step / 2 * first_level, shares + step / 2 * first_moves
            level, moves = self._slopes(*middle)
            # A path that ends within the step takes its last by Euler's rule.
            ending = level == 0
            level = np.where(ending, first_level, level)
            moves = np.where(ending[:, None], first_moves, moves)
            room = np.maximum(score - self._bottom, 0)
            fall = -step * level
            part = np.divide(room, fall, out=np.ones_like(room), where=fall > room) * ~stopped
            scores.append(np.where(fall * part >= room, self._bottom, score - part * fall))
            log_shares.append(shares + (step * part)[:, None] * moves)
            stopped |= first_level == 0
            if stopped.all():
                break
        return Paths(np.array(scores), np.array(log_shares))

    def knots(self, steps: int) -> list[tuple[Array, Array]]:
        """Each seat's increasing worths and its scores at them, from a path of so many steps."""
        low, high = self._bottom, max(np.sort(self._highs)[-2], self._bottom)
        for _ in range(ROUNDS):
            tops = np.linspace(low, high, TRIED + 1)
            paths = self._follow(tops[:-1], steps)
            best = np.flatnonzero(paths.scores[-1] <= self._bottom).max()
            low, high = tops[best], tops[best + 1]
        scores, log_shares = paths.scores[::-1, best], paths.log_shares[::-1, best]
        worths = self._worths.quantile(np.exp(log_shares))
        last_chances = self._chances(log_shares[0])
        knots = []
        for own, chance in zip(worths.T, last_chances, strict=True):
            on_path = _while_moving(own)
            rest_worths, rest_scores = self._below_the_path(own[0], chance)
            own_worths = np.maximum.accumulate(np.append(rest_worths, own[on_path]))
            knots.append((own_worths, np.append(rest_scores, scores[on_path])))
        return knots

    def _below_the_path(self, last: float, chance: float) -> tuple[list[float], list[float]]:
        """The worths and scores of a seat's types below ``last``, which the path did not reach.

        They make the bottom score, which wins with ``chance``, if they can profit by it. The
        others bid their worths, or under all-pay rules nothing.
        """
        bottom = self._bottom
        if not self._all_pay:
            cutoff = min(bottom, last)
            least = min(self._lows.min(), cutoff)
            return [least, cutoff, last], [least, cutoff, cutoff]
        if last * chance <= bottom:
            return [last], [0.0]
        cutoff = bottom / chance
        return [cutoff, cutoff, last], [0.0, bottom, bottom]


def _while_moving(worths: Array) -> slice:
    """The part of a path over which a seat with these ``worths`` bids."""
    rising = np.flatnonzero(np.diff(worths) > 0)
    return slice(rising[0], rising[-1] + 2) if len(rising) else slice(0)
