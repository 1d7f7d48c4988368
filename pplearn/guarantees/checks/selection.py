"""Signs that a log's episodes or seats were chosen by how they went.

A seat wins too often if some episodes list the winner there, or if some of its losses were left
out. Either multiplies its odds of winning by one factor, however close the bids. A firm that is
simply stronger also wins often, but two witnesses vouch for it: it wins only half of the closest
calls, and its bids would win as often in other episodes. Each witness measures the factor.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isqrt, log, sqrt
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.special import expit

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.vectors import by_part
from pplearn.guarantees.columns import codes, groups, shuffle_within
from pplearn.models.profit.replay import raw_values

MISSING_LOSSES = 10  # a log that should have this many has none about once in 20,000
RANKED_LOSSES = 0.6  # of those expected; a winner listed first in 70% of rows has about this
FINE_BIDS = 30  # on a grid of fewer, no gap between two bids is close to nothing
CLOSE_CALLS = 2500  # all of so few, and the geometric mean with a larger log's size
FEWEST_CALLS = 60  # of which a third are still enough for a normal approximation
WIDEST_GAPS = 0.1  # the share that is left out, so that a few cannot decide the fit
JUMP = 2.7  # standard deviations, which one sound seat in 300 passes
JUMP_UP_CLOSE = 1.5  # the same for the closest third, which a true jump passes nearly as often
EXCESS_WINS = 2.5  # standard deviations of the second sign, which must show as well
DOUBT_ABOVE = 1.7  # a witness's standard errors, since the least of three witnesses counts
DOUBT_BELOW = 0.5  # fewer, since the slack of a bound must cover what they leave unpaid
NEWTON_STEPS = 25  # far more than one slope needs, unless it is infinite


def unbeaten_seat(spec: Spec, rules: KnownRules, rows: pa.Table, screened: bool) -> int | None:
    """Look for a seat that wins every episode, though its bids would lose in others.

    Args:
        spec: The log's spec.
        rules: The rules, under the profit objective.
        rows: The episodes.
        screened: Whether the import made sure that the seats are no ranking. If not, a seat that
            loses far less often than its bids would elsewhere counts too.

    Returns:
        The first such seat, or None.
    """
    shuffled = shuffle_within(codes(rows, "context"))
    actions = raw_values(rows, "action", spec.actions)

    def losses(seat: int, bids: list[Array]) -> int:
        """A seat has lost where its type makes no difference to its reward."""
        if rules.several_parts:
            shares = rules.mechanism.terms(seat, [by_part(own, spec.actions[0]) for own in bids])
            return int((~shares[:-1].any(axis=0)).sum())
        low, high = (rules.pay(seat, [own] * spec.players, bids) for own in (0.0, 1.0))
        return int((low == high).sum())

    for seat in range(spec.players):
        moved = [*actions[:seat], actions[seat][shuffled], *actions[seat + 1 :]]
        seen, expected = losses(seat, actions), losses(seat, moved)
        most = 0 if screened else RANKED_LOSSES * expected
        if seen <= most and expected - seen >= MISSING_LOSSES:
            return seat
    return None


class Witness(NamedTuple):
    """A score test of whether a seat's odds of winning were multiplied by some factor.

    Attributes:
        excess: The wins beyond those expected.
        variance: Its variance. The logarithm of the factor is about their ratio.
    """

    excess: float
    variance: float

    @property
    def deviations(self) -> float:
        """The excess in standard deviations. One more in the variance keeps it finite."""
        return self.excess / sqrt(self.variance + 1)

    def log_factor(self, errors: float) -> float:
        """The logarithm of the factor, moved by some standard ``errors``."""
        return (self.deviations + errors) / sqrt(self.variance + 1)


@dataclass(frozen=True)
class Contest:
    """One seat against the best of its rivals.

    Attributes:
        own: ``[n]``: the seat's bids or types, with the keener the greater.
        rival: ``[n]``: the keenest rival's.
        third: ``[n]``: the next keenest rival's, or minus infinity if there is none.
    """

    own: Array
    rival: Array
    third: Array

    @classmethod
    def of(cls, keenness: Array, seat: int) -> "Contest":
        """The contest of ``seat``, from every seat's ``keenness`` ``[seats, n]``."""
        others = keenness.copy()
        others[seat] = -np.inf
        third, rival = np.sort(others, axis=0)[-2:]
        return cls(keenness[seat], rival, third)

    def close_calls(self, share: float = 1.0) -> Witness | None:
        """Test for an intercept in a logistic regression of the seat's wins on the gap.

        Only episodes in which the seat came first or second count, since a seat like any other
        wins half of those whatever the gap.

        Args:
            share: How many of the close calls to use, from the closest.

        Returns:
            The test, or None if there are too few calls.
        """
        duels = (self.own != self.rival) & (np.minimum(self.own, self.rival) > self.third)
        own, rival = self.own[duels], self.rival[duels]
        gaps = np.abs(own - rival)
        if len(np.unique(np.append(own, rival))) >= FINE_BIDS:
            gaps /= np.abs(own) + np.abs(rival)  # so that small contracts do not pass for close
        count = min(int((1 - WIDEST_GAPS) * len(gaps)), isqrt(CLOSE_CALLS * len(gaps)))
        if count < FEWEST_CALLS:
            return None
        close = np.argsort(gaps)[: int(share * count)]
        gaps, leads = gaps[close] / gaps[close].mean(), (own > rival)[close]
        slope = 0.0
        for _ in range(NEWTON_STEPS):
            chances = expit(slope * gaps)
            weights = chances * (1 - chances)
            curvature = weights @ gaps**2 + 1  # one more keeps it finite if one side always leads
            slope += (leads - chances) @ gaps / curvature
        variance = weights.sum() - (weights @ gaps) ** 2 / curvature
        return Witness(float((leads - chances).sum()), float(variance))

    def other_episodes(self, strata: Array) -> Witness:
        """Compare the seat's wins with those after a shuffle of its bids within ``strata``."""
        levels = groups(np.append(self.own, self.rival)).reshape(2, -1)
        width = levels.max() + 1
        own, rival = strata * width + levels
        sizes = np.bincount(strata)
        starts, size = (sizes.cumsum() - sizes)[strata], sizes[strata]

        def leads(ours: Array, theirs: Array) -> tuple[Array, Array]:
            """For each of ours, the share of theirs that it beats less loses to, and that tie."""
            theirs = np.sort(theirs)
            below = theirs.searchsorted(ours) - starts
            at_most = theirs.searchsorted(ours, "right") - starts
            return (below + at_most) / size - 1, (at_most - below) / size

        (own_leads, ties), (rival_leads, _) = leads(own, rival), leads(rival, own)
        usual = (np.bincount(strata, own_leads) / sizes)[strata]
        # The variance of a permutation statistic (Hoeffding, 1951).
        squares = 1 - ties - own_leads**2 - rival_leads**2 + usual**2
        variance = max(squares @ (size / np.maximum(size - 1, 1)), 0.0)
        return Witness(float((np.sign(own - rival) - own_leads).sum() / 2), float(variance / 4))

    def favoured(self, contexts: Array) -> bool:
        """Whether both witnesses speak clearly against the seat. ``contexts`` are from 0 on."""
        close, closest = self.close_calls(), self.close_calls(1 / 3)
        if close is None or closest is None or close.deviations < JUMP:
            return False
        # Where gaps have heavy tails, a stronger firm's odds level off, and look like a jump.
        if closest.deviations < JUMP_UP_CLOSE:
            return False
        return self.other_episodes(contexts).deviations > EXCESS_WINS

    def fair_weights(self, groupings: Sequence[Array], lead: float | None, dropped: float) -> Array:
        """Weigh down the seat's wins by as much as they may be too many, though no check says so.

        Args:
            groupings: Each ``[n]``: ways to group episodes in which the bids may be independent.
            lead: The seat's log odds of winning beyond its fair share, if it has one. That is the
                first guess at the factor, since it is measured more closely than by a witness.
            dropped: The share of the episodes that were dropped, which a bound counts as losses.

        Returns:
            ``[n]``: the weights, which are all 1 if any witness vouches for the wins.
        """
        won = self.own > self.rival
        if won.all():  # then no loss shows what the missing ones would have paid
            return np.ones(len(won))
        witnesses = list(filter(None, [self.close_calls(), *map(self.other_episodes, groupings)]))
        if lead is None:
            doubted = min(witness.log_factor(0) for witness in witnesses)
        else:
            # A seat that is weak on its merits may still win too often, as the surest witness says.
            surest = max(witnesses, key=lambda witness: witness.variance)
            most = min(witness.log_factor(DOUBT_ABOVE) for witness in witnesses)
            doubted = min(max(lead, surest.log_factor(-DOUBT_BELOW)), most)
        already_paid = np.log1p(dropped / (1 - dropped) / (1 - won.mean()))
        return np.where(won, np.exp(-max(doubted - already_paid, 0.0)), 1.0)


def _numbers(spec: Spec, rows: pa.Table, role: str) -> Array | None:
    """``[seats, n]``: the raw actions or types, if there are several seats with a number each."""
    grids = spec.actions if role == "action" else spec.types
    numeric = all(grid.values.ndim == 1 and grid.values.dtype.kind in "iuf" for grid in grids)
    return np.stack(raw_values(rows, role, grids)) if numeric and spec.players > 1 else None


def _keenness(spec: Spec, rules: KnownRules, rows: pa.Table) -> Array | None:
    """``[seats, n]``: the bids with the keener the greater, if the seats compete alike."""
    bids = _numbers(spec, rows, "action") if rules.mechanism.alike else None
    return -bids if bids is not None and rules.mechanism.sells(0) else bids


def best_rival_bids(spec: Spec, rules: KnownRules, rows: pa.Table, seat: int) -> Array | None:
    """``[n]``: the keenest bid against ``seat`` in ``rows``, if it alone settles its profit."""
    keenness = _keenness(spec, rules, rows)
    by_best = rules.mechanism.rivals_count_by == "best" and rules.objective == "profit"
    if keenness is None or spec.symmetric or not by_best:
        return None
    return Contest.of(keenness, seat).rival


def favoured_seat(spec: Spec, rules: KnownRules, rows: pa.Table, player: int) -> int | None:
    """Look for a seat that wins even the closest calls, and more than its bids would elsewhere.

    Args:
        spec: The log's spec.
        rules: The rules.
        rows: The episodes.
        player: The seat that is learned for. It is tested, as are the first and the last.

    Returns:
        The first such seat, or None.
    """
    keenness = _keenness(spec, rules, rows)
    if keenness is None or len(np.unique(keenness)) < FINE_BIDS:
        return None
    for seat in sorted({0, player, spec.players - 1}):
        if Contest.of(keenness, seat).favoured(groups(codes(rows, "context"))):
            return seat
    return None


def _lead(keenness: Array, seat: int) -> float:
    """The seat's log odds of being the keenest, beyond those of a seat like any other."""
    at_top = keenness == keenness.max(axis=0)
    outright = at_top[:, at_top.sum(axis=0) == 1].sum(axis=1) + 0.5
    return log(outright[seat] / np.delete(outright, seat).mean())


def unranked_weights(
    spec: Spec, rules: KnownRules | None, rows: pa.Table, player: int, dropped: float
) -> Iterator[Array]:
    """Undo each weak ranking that a table may have: by the seats' actions, or by their types.

    Args:
        spec: The log's spec.
        rules: The rules. Without them, either the greatest or the least may have been put first.
        rows: The episodes.
        player: The seat.
        dropped: The share of the episodes that were dropped.

    Yields:
        ``[n]``: the episodes' weights under each ranking.
    """
    if spec.symmetric or (rules and not rules.mechanism.alike):
        return
    signs = (-1, 1) if rules is None else (-1 if rules.mechanism.sells(0) else 1,)
    contexts = groups(codes(rows, "context"))
    own_types = groups(contexts, codes(rows, f"type_{player}"))  # in case the types go together
    for role in ("action", "type"):
        numbers = _numbers(spec, rows, role)
        if numbers is None or not np.ptp(numbers, axis=1).all():
            continue
        for sign in signs:
            contest = Contest.of(sign * numbers, player)
            lead = _lead(sign * numbers, player)
            yield contest.fair_weights([contexts, own_types], lead, dropped)
