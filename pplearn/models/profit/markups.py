"""Bids as multiples of one's own value or cost, where the rivals' bids rise in proportion to it.

Contracts of many sizes leave few auctions near any one type. As multiples, all of them say what a
markup earns.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.mechanisms import KnownRules, others
from ppenvs.mechanisms.known import type_ends
from pplearn.models.profit.caution import CAUTION, standard_errors
from pplearn.models.smoothing import across_actions, smooth, totals

MULTIPLES = 48  # that are replayed, whose steps cost under 0.1% of the profit
EXTREME = 0.01  # share of the rivals' bids at each end that the multiples need not reach
CLEARLY_NARROWER = 0.8  # of the amounts' spread, for that of their multiples of the type
CLEAR = 3.0  # standard errors by which a seat's types must lead or lag, to tell it apart
BANDS = 32  # of neighbouring types that share a multiple, which changes slowly with the size


def _spread_within(contexts: Array, values: Array, sizes: Array) -> float:
    """The mean distance of some values from their context's mean, by the money in each context."""
    rows = np.bincount(contexts).clip(1)
    means, stakes = (np.bincount(contexts, each) / rows for each in (values, sizes))
    return float(np.average(np.abs(values - means[contexts]), weights=stakes[contexts]))


@dataclass(frozen=True)
class Markups:
    """Logged episodes in which a seat's own bid may be any multiple of its type.

    Attributes:
        spec: The log's spec.
        rules: The declared rules, with types and bids of one part.
        contexts: ``[episodes]``: the contexts' codes.
        type_codes: Each seat's type codes, ``[episodes]``.
        types: Each seat's raw values or costs, ``[episodes]``.
        bids: Each seat's raw bids, ``[episodes]``.
    """

    spec: Spec
    rules: KnownRules
    contexts: Array
    type_codes: Sequence[Array]
    types: Sequence[Array]
    bids: Sequence[Array]

    def narrowing(self, seat: int, amounts: Sequence[Array]) -> float:
        """How much the rivals' types or bids vary as multiples of a seat's type.

        Args:
            seat: The seat.
            amounts: ``types`` or ``bids``.

        Returns:
            The spread of those multiples over that of the amounts, both in logarithms. It is
            infinite where a multiple would mean nothing, or could not say "stay out".
        """
        mechanism, own = self.rules.mechanism, self.types[seat]
        rivals = np.mean(others(amounts, seat), axis=0)
        if self.rules.objective != "profit" or (mechanism.losers_pay and mechanism.sells(seat)):
            return np.inf
        usable = (own > 0) & (rivals > 0)
        if usable.mean() < 1 - EXTREME:
            return np.inf
        contexts, logs, own = self.contexts[usable], np.log(rivals[usable]), own[usable]
        spread = _spread_within(contexts, logs, own)
        return _spread_within(contexts, logs - np.log(own), own) / spread if spread else np.inf

    def suit(self, seat: int) -> bool:
        """Whether the rivals' bids are clearly better known as multiples of the ``seat``'s type."""
        return self.narrowing(seat, self.bids) < CLEARLY_NARROWER

    def seats_alike(self) -> bool:
        """Whether the rules treat the seats alike, and none has clearly higher types."""
        types = np.array(self.types)
        logs = np.log(types[:, (types > 0).all(axis=0)])
        leads = logs - logs.mean(axis=0)
        errors = leads.std(axis=1) / np.sqrt(leads.shape[1])
        return self.rules.mechanism.alike and bool(all(abs(leads.mean(axis=1)) < CLEAR * errors))

    def thinned(self, most: int) -> "Markups":
        """The same with evenly spaced episodes, which have at ``most`` so many bids."""
        kept = slice(None, None, ceil(len(self.contexts) * len(self.bids) / most))
        by_seat = [np.array(each)[:, kept] for each in (self.type_codes, self.types, self.bids)]
        return Markups(self.spec, self.rules, self.contexts[kept], *map(list, by_seat))

    def _bands(self, seat: int) -> Array:
        """``[X]``: each type's band. The bands hold about equally many of all the seats' types."""
        rows = np.bincount(np.concatenate(self.type_codes), minlength=len(self.spec.types[seat]))
        places = (rows.cumsum() - rows / 2) / rows.sum()
        return np.unique((places * BANDS).astype(int).clip(max=BANDS - 1), return_inverse=True)[1]

    def _multiples(self, seat: int) -> Array:
        """``[M]``: increasing multiples that span the rivals' bids, as far as they are sensible."""
        mechanism, own = self.rules.mechanism, self.types[seat]
        rivals = np.array(others(self.bids, seat))[:, own > 0] / own[own > 0]
        ends = np.quantile(np.append(rivals, 1.0), [EXTREME, 1 - EXTREME])
        low, high = min(ends[0], 1.0), max(ends[1], 1.0)
        if mechanism.overbidding_loses:
            low, high = (1.0, high) if mechanism.sells(seat) else (low, 1.0)
        return np.linspace(0.0 if mechanism.losers_pay else low, high, MULTIPLES)

    def _returns(self, seat: int, multiples: Array) -> tuple[Array, Array, Array]:
        """Replay every multiple in the episodes in which the seat's type is above 0.

        Returns:
            Those episodes' positions ``[n]``, the seat's shares ``[n, M]``, and its profits
            ``[n, M]`` for each unit of its type.
        """
        kept = np.flatnonzero(self.types[seat] > 0)
        own = self.types[seat][kept, None]
        bids = [column[kept, None] for column in self.bids]
        bids[seat] = own * multiples
        profits = self.rules.pay(seat, [own] * len(bids), bids)
        return kept, np.asarray(self.rules.mechanism.outcome(seat, bids).share), profits / own

    def best(self, seats: Sequence[int], caution: float = CAUTION) -> Array:
        """Find the multiple that earns the most against the rivals' bids.

        Args:
            seats: The player's seat, or all the seats if they are interchangeable.
            caution: The standard errors to take off each multiple's mean profit.

        Returns:
            ``[C, X]``: the multiple at each observation.
        """
        multiples, bands = self._multiples(seats[0]), self._bands(seats[0])
        shape = len(self.spec.contexts), bands[-1] + 1
        moments = np.zeros((shape[0] * shape[1], 1 + 3 * MULTIPLES))
        for seat in seats:
            kept, shares, profits = self._returns(seat, multiples)
            observations = self.contexts[kept] * shape[1] + bands[self.type_codes[seat][kept]]
            columns = np.hstack([np.ones((len(kept), 1)), shares, profits, profits**2])
            moments += totals(observations, columns, len(moments))
        moments = moments.reshape(*shape, -1)
        rows = moments[..., 0]
        wins, sums, squares = np.split(moments[..., 1:], 3, axis=-1)

        mean, mean_square, weight = smooth(rows, sums, squares)
        errors = standard_errors(mean, mean_square, weight)
        smoother = across_actions(multiples, wins.sum(axis=(0, 1)) / rows.sum(), rows.sum())
        cautious = mean @ smoother.T - caution * errors
        return multiples[cautious.argmax(axis=-1)][:, bands]

    def bidding(self, multiples: Array) -> "Markups":
        """The same episodes, with each seat bidding ``multiples`` ``[seats, C, X]`` of its type."""
        seats = zip(multiples, self.type_codes, self.types, strict=True)
        bids = [table[self.contexts, codes] * types for table, codes, types in seats]
        return replace(self, bids=bids)

    def table(self, seat: int, multiples: Array) -> Array:
        """The policy on the grids that comes nearest to some multiples.

        Args:
            seat: The seat.
            multiples: ``[C, X]``.

        Returns:
            ``[C, X, A]``: the nearest sensible action that meets any reserve, or else stays out.
        """
        types, actions = self.spec.types[seat], self.spec.actions[seat].values.astype(float)
        wanted = multiples * types.values
        sensible = self.rules.sensible(seat, *type_ends(types), actions)
        valid = sensible & self.rules.meets_thresholds(seat, actions)
        entering = (wanted != 0) & valid.any(axis=1)
        allowed = np.where(entering[..., None], valid, sensible)
        distances = np.where(allowed, np.abs(actions - wanted[..., None]), np.inf)
        return np.eye(len(actions))[distances.argmin(axis=-1)]
