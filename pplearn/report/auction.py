"""Markups and chances of winning, for a log on grids whose rules are known."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.grids import middle_codes
from ppenvs.mechanisms import MechanismRules
from ppenvs.mechanisms.double_auction import DoubleAuction
from ppenvs.mechanisms.one_item import OneItem
from pplearn.guarantees.review import Review
from pplearn.models.profit.replay import Replay, raw_values
from pplearn.offline.fitting import Result
from pplearn.report.logged import own_seats
from pplearn.report.names import is_built_in_auction

FEWEST_RIVALS = 100  # auctions behind a chance of winning, whose standard error is then under 5%
FEWEST_IN_CONTEXT = 30  # auctions, below which a share of wins would mostly be noise
MOST_RIVALS = 2000  # at which the standard error is about 1%


def auction_rules(result: Result) -> MechanismRules | None:
    """The rules of the log of ``result``, if they are known and a bid and a type are amounts."""
    spec, declared = result.task.spec, Review.of(result.task).rules
    if any(grid.values.ndim > 1 for grid in (*spec.types, *spec.actions)):
        return None
    if declared:
        return declared.rules
    if not is_built_in_auction(result):
        return None
    try:
        rules = result.data.game().rules
    except ValueError:  # the game has changed since the log was written
        return None
    return rules if isinstance(rules, MechanismRules) else None


class LoggedAuctions:
    """The logged auctions, in which the player might have bid otherwise.

    Args:
        result: The fit.
        rules: Its ``auction_rules``.
        rows: Some rows of its log.

    Attributes:
        has_markups: Whether a bid can be told as a share of the type.
        has_chances: Whether a bidder's share is its chance of winning, and the log can tell it.
    """

    def __init__(self, result: Result, rules: MechanismRules, rows: pa.Table) -> None:
        self._result, self._rules, self._rows = result, rules, rows
        self._spec, player = result.task.spec, result.task.player
        self._types = self._spec.types[player].values.astype(float)
        self._actions = self._spec.actions[player].values.astype(float)
        self._contexts = np.asarray(rows["context"])
        self._bids = raw_values(rows, "action", self._spec.actions)
        self._values = raw_values(rows, "type", self._spec.types)
        amounts = min(self._types.min(), self._actions.min()) >= 0 and len(self._types) > 1
        self.has_markups = amounts and "quality" not in rules.market.vary
        one_winner = isinstance(rules.mechanism, OneItem | DoubleAuction)
        _, in_context = result.task.counts.contexts()
        self.has_chances = one_winner and bool(in_context.max() >= FEWEST_IN_CONTEXT)

    def markups(self, codes: Array, chances: Array) -> Array:
        """The mean bid ÷ type - 1 where ``codes`` play ``chances``, or NaN for a type of 0."""
        types = self._types[codes]
        return chances @ self._actions / np.where(types > 0, types, np.nan) - 1

    @cached_property
    def _differ_in_size(self) -> bool:
        """Whether the rivals' bids are better known as multiples of the player's type."""
        declared, player = Review.of(self._result.task).rules, self._result.task.player
        if declared is None:
            return False
        return Replay(self._spec, declared, player, self._rows).markups().suit(player)

    def _alike(self, seat: int, here: Array, code: int) -> Array:
        """Of the rows ``here``, those with a type, and with its neighbours if it is rare."""
        distances = np.abs(np.asarray(self._rows[f"type_{seat}"])[here].astype(int) - code)
        last = min(FEWEST_RIVALS, len(here)) - 1
        alike = here[distances <= np.partition(distances, last)[last]]
        return alike[middle_codes(len(alike), MOST_RIVALS)]

    def chance_of_winning(self, context: int, code: int, chances: Array) -> float:
        """Replay the bids of one type against the rivals' logged ones.

        Args:
            context: The context's code.
            code: The type's code.
            chances: The probability ``[A]`` of each bid.

        Returns:
            The share of auctions won, or NaN if the context was too seldom logged.
        """
        here = np.flatnonzero(self._contexts == context)
        if len(here) < FEWEST_IN_CONTEXT:
            return np.nan
        mechanism, market = self._rules.mechanism, self._rules.market
        if market.vary:
            mechanism = mechanism.under(market, self._spec.contexts.raw(np.array(context)))
        played = np.flatnonzero(chances)
        wins = []
        for seat in own_seats(self._result):
            rows = self._alike(seat, here, code)[:, None]
            scales = np.ones(rows.shape)
            if self._differ_in_size:
                values = self._values[seat][rows]
                np.divide(self._types[code], values, out=scales, where=values > 0)
            bids = [scales * column[rows] for column in self._bids]
            bids[seat] = self._actions[played]
            won = np.asarray(mechanism.outcome(seat, bids).share)
            wins.append(won.mean(axis=0) @ chances[played])
        return float(np.mean(wins))
