"""What a seat earns against given distributions of its rivals' scores, and the most that it can."""

from collections import Counter
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.games.continuous import ContinuousGame
from ppenvs.policies.bid_schedule import BidSchedule
from pplearn.solvers.continuous.bidding import Bidding, Scores, best_of

OUTBID = 5e-7
"""Of the highest bid: how far a best response outbids a rival. A float32 keeps the difference."""


class Takings(NamedTuple):
    """What one seat wins and pays on average, in signed amounts.

    Attributes:
        worth: The worth of what it wins.
        payment: What it pays.
        share: Its chance of winning.
    """

    worth: float
    payment: float
    share: float

    @property
    def profit(self) -> float:
        """The worth less the payment."""
        return self.worth - self.payment


def floor_of(game: ContinuousGame) -> float:
    """The least score that can win in ``game``."""
    return game.spec.sign * game.spec.limit


def _shares(scores: Array, rivals: Sequence[Scores]) -> Array:
    """The chance that each of ``scores`` wins, with ties split evenly.

    Break ties by uniform draws. Given one's own draw, the chance is a product over the rivals
    that is a polynomial in it, which Gauss and Legendre's rule integrates exactly.
    """
    draws, weights = np.polynomial.legendre.leggauss(len(rivals) // 2 + 1)
    groups = []
    for rival, count in Counter(rivals).items():
        below = rival.below(scores)
        groups.append((below, rival.at_most(scores) - below, count))
    shares = np.zeros(len(scores))
    for draw, weight in zip((draws + 1) / 2, weights / 2, strict=True):
        shares += weight * prod((below + draw * tied) ** count for below, tied, count in groups)
    return shares


def _second_prices(scores: Array, shares: Array, best: Scores, floor: float) -> Array:
    """What each of ``scores`` pays on average where the best rival score sets the price."""
    prices = np.maximum(best.points, floor)
    paid_up_to = np.append(0.0, np.cumsum(prices * np.diff(best.cumulative)))
    beaten = best.points.searchsorted(scores, "left")
    return paid_up_to[beaten] + scores * (shares - best.cumulative[beaten])


def _payments(game: ContinuousGame, scores: Array, shares: Array, best: Scores) -> Array:
    """What each of some valid ``scores`` pays on average, given its chance of winning."""
    if game.mechanism.truthful:
        return _second_prices(scores, shares, best, floor_of(game))
    return scores if game.mechanism.losers_pay else scores * shares


def takings(game: ContinuousGame, own: Bidding, rivals: Sequence[Bidding]) -> Takings:
    """What the play ``own`` wins and pays in ``game`` against the ``rivals``."""
    distributions = [rival.likely for rival in rivals]
    valid = own.scores >= floor_of(game)
    shares = valid * _shares(own.scores, distributions)
    payments = _payments(game, own.scores, shares, best_of(distributions))
    if not game.mechanism.losers_pay:
        payments = valid * payments
    means = np.stack([own.worths * shares, payments, shares]) @ own.weights
    return Takings(*means.tolist())


class ResponseEnvelope:
    """The best response of every type to one distribution of the best rival score.

    A score earns worth × chance − payment, which is a line in the worth. Only the floor and the
    rivals' own scores, each outbid by a hair, can be best. The upper envelope of their lines is
    the lower convex hull of the points (chance, payment), whose slopes an isotonic regression
    gives. Each slope is the worth from which the next score is the better.

    Args:
        game: The auction.
        seat: The seat that responds.
        best: The distribution of the best rival score.
    """

    def __init__(self, game: ContinuousGame, seat: int, best: Scores) -> None:
        from scipy.optimize import isotonic_regression  # slow to import

        self._game = game
        self._seat = seat
        floor = floor_of(game)
        scores = np.append(floor, best.points[best.points > floor])
        chances = best.at_most(scores)
        gaining = np.diff(chances, prepend=0.0) > np.finfo(float).eps
        scores, chances = scores[gaining], chances[gaining]
        gains = np.diff(chances, prepend=0.0)
        costs = np.diff(_payments(game, scores, chances, best), prepend=0.0)
        hull = isotonic_regression(costs / gains, weights=gains)
        self._thresholds = hull.x[hull.blocks[:-1]]
        self._gains = hull.weights
        self._scores = scores[hull.blocks[1:] - 1]

    def value(self) -> float:
        """The mean profit over the seat's types."""
        worths = self._game.state_prior.seats[self._seat].signed(self._game.spec.sign)
        return float(self._gains @ worths.excess(self._thresholds))

    def schedule(self) -> BidSchedule:
        """The response as a step function. A type that can earn nothing makes the laxest bid."""
        spec = self._game.spec
        laxest = min(0.0, spec.sign * spec.highest_bid)
        levels = np.append(laxest, self._scores + OUTBID * spec.highest_bid)
        scores = np.repeat(levels, 2)[1:-1]
        return schedule_of(self._game, self._seat, np.repeat(self._thresholds, 2), scores)


def schedule_of(game: ContinuousGame, seat: int, worths: Array, scores: Array) -> BidSchedule:
    """The policy of ``seat`` in ``game`` that has ``scores`` at the increasing ``worths``."""
    sign = game.spec.sign
    bids = game.spec.played(sign * scores[::sign])
    schedule = BidSchedule(game.spec, seat, sign * worths[::sign], bids)
    return schedule.made_for(game.registered_name, game.fingerprint)


def truthful_schedule(game: ContinuousGame, seat: int) -> BidSchedule:
    """The policy of ``seat`` in ``game`` that bids its type."""
    worths = np.sort(game.spec.sign * game.spec.types[seat].values)
    return schedule_of(game, seat, worths, worths)
