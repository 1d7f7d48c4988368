"""What to do, from a policy for a game of one move: a few sentences and a table."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.mechanisms.double_auction import DoubleAuction
from ppenvs.mechanisms.one_item import OneItem
from pplearn.guarantees.review import Review
from pplearn.models.replay import raw_values
from pplearn.offline.fitting import Result
from pplearn.report.names import Names, context_label, labels, prices, yours
from pplearn.report.numbers import chance, percent
from pplearn.report.policies import likely_play, logged_counts, own_seats, shown_observations
from pplearn.report.text import Row

SAMPLED_ROWS = 200_000  # the first of a log, which are plenty for a share or a picture
FEWEST_RIVALS = 100  # auctions behind a chance of winning, whose standard error is then under 5%
MOST_RIVALS = 2000  # at which it is about 1%
MOST_SITUATIONS = 1000  # the busiest, from which the usual advice is taken
MOST_SPELLED = 2  # situations that a reader can follow in sentences
OTHER_CASES = "The table gives the other cases."


def sampled_rows(result: Result) -> pa.Table:
    """As many rows of the log of ``result`` as a page needs."""
    data = result.task.data
    return data.head(min(len(data), SAMPLED_ROWS)).to_arrow()


def choice(play: str) -> str:
    """The end of a sentence that advises ``play``, as ``likely_play`` lists it."""
    if play.endswith("%); ..."):
        return f"choose at random among {play.removesuffix('; ...')} and rarer ones."
    return f"choose at random among {play}." if play.endswith("%)") else f"choose {play}."


class Recommendation:
    """A policy in the user's own words.

    Args:
        result: A fit to a log of one move on grids.
    """

    def __init__(self, result: Result) -> None:
        self._result = result
        self._spec, self._player = result.task.spec, result.task.player
        self._names = Names.of(result)
        self._rules = Review.of(result.task).rules
        self._types = self._spec.types[self._player]
        self._actions = self._spec.actions[self._player]
        self._type_labels = labels(self._types)
        self._action_labels = np.array(prices(self._actions))
        self._truthful = result.details.get("solution") == "dominant"

    @property
    def heading(self) -> str:
        """The page's title."""
        who, action = self._names.who, self._names.action
        if self._rules:
            return f"What {who} should bid" if who else "What to bid"
        return f"How {who} should choose its {action}" if who else f"Which {action} to choose"

    @cached_property
    def _rows(self) -> pa.Table:
        return sampled_rows(self._result)

    @cached_property
    def _bids(self) -> list[Array]:
        return raw_values(self._rows, "action", self._spec.actions)

    @property
    def _has_one_winner(self) -> bool:
        """Whether the rules are known, and a bidder's share is its chance of winning."""
        if self._rules is None or self._rules.several_parts:
            return False
        return isinstance(self._rules.mechanism, OneItem | DoubleAuction)

    @property
    def _has_markups(self) -> bool:
        """Whether a bid can be told as a share of the type: both are amounts, and none negative."""
        if self._rules and self._rules.several_parts:
            return False
        least = min(self._types.values.min(), self._actions.values.min())
        return len(self._types) > 1 and least >= 0 and not self._truthful

    def _wins(self, seat: int, rows: Array, bids: Array) -> Array:
        """The chance that ``bids`` win in some ``rows``, with which they broadcast."""
        assert self._rules is not None
        everyone = [column[rows] for column in self._bids]
        everyone[seat] = bids
        return np.asarray(self._rules.mechanism.outcome(seat, everyone).share)

    def _chance_of_winning(self, context: int, code: int, chances: Array) -> float:
        """Against the bids that this type met, with those that its neighbours met if it is rare."""
        here = np.flatnonzero(np.asarray(self._rows["context"]) == context)
        if not len(here):
            return np.nan
        played = np.flatnonzero(chances)
        wins = []
        for seat in own_seats(self._result):
            distances = np.abs(np.asarray(self._rows[f"type_{seat}"], np.int64)[here] - code)
            reach = np.sort(distances)[:FEWEST_RIVALS][-1]
            rows = here[distances <= reach][:MOST_RIVALS]
            won = self._wins(seat, rows[:, None], self._actions.values[played].astype(float))
            wins.append(won.mean(axis=0) @ chances[played])
        return float(np.mean(wins))

    def _auction_cells(self, context: int, code: int, chances: Array) -> dict[str, object]:
        cells: dict[str, object] = {}
        if self._has_markups:
            value = float(self._types.values[code])
            markup = chances @ self._actions.values / value - 1 if value > 0 else None
            cells["markup"] = None if markup is None else percent(markup)
        if self._has_one_winner:
            wins = self._chance_of_winning(context, code, chances)
            cells["chance of winning"] = None if np.isnan(wins) else chance(wins)
        return cells

    def rows(self, most: int) -> list[Row]:
        """At ``most`` so many rows: one for each type shown, in each of the busiest contexts."""
        result, names = self._result, self._names
        contexts, codes = shown_observations(result, most)
        rows: list[Row] = []
        for context, table in zip(contexts, result.coded_policy.at(contexts), strict=True):
            logged = logged_counts(result, context)
            for code in codes:
                row: dict[str, object] = {}
                if len(self._spec.contexts) > 1:
                    row[names.context] = context_label(self._spec.contexts, context)
                if len(self._types) > 1:
                    row[names.type] = self._type_labels[code]
                play = likely_play(self._action_labels, table[code])
                row[f"advised {names.action}"] = yours(names.type) if self._truthful else play
                if self._rules:
                    row |= self._auction_cells(context, code, table[code])
                row["times logged"] = int(logged[code].sum())
                rows.append(row)
        return rows

    def table_note(self) -> str | None:
        """How to read the table's columns, if they need it."""
        if not self._rules:
            return None
        names = self._names
        sentences = []
        if self._has_markups:
            usual = " a usual" if self._types.edges is not None else ""
            sentences.append(f"The markup is the mean {names.action} ÷{usual} {names.type} − 1.")
        if self._has_one_winner:
            sentences.append("The chance of winning is against the rivals' logged bids.")
        return " ".join(sentences) or None

    def _logged_situations(self) -> tuple[Array, Array, Array]:
        """The logged contexts and types ``[2, n]``, the policy there ``[n, A]``, and counts."""
        contexts = np.asarray(self._rows["context"], np.int64)
        codes = np.asarray(self._rows[f"type_{self._player}"], np.int64)
        pairs, times = np.unique(np.stack([contexts, codes]), axis=1, return_counts=True)
        busiest = np.sort(np.argsort(-times, kind="stable")[:MOST_SITUATIONS])
        pairs = pairs[:, busiest]
        return pairs, self._result.coded_policy.rows(*pairs), times[busiest]

    def _bidding_lead(self) -> str | None:
        """The usual margin, where the types are amounts above zero."""
        name = yours(self._names.type)
        if self._truthful:
            return f"Bid {name}: under these rules nothing earns more, whatever the rivals do."
        (_, codes), chances, times = self._logged_situations()
        values = self._types.values[codes].astype(float)
        priced = values > 0
        if not self._has_markups or not priced.any():
            return None
        markups = (chances @ self._actions.values)[priced] / values[priced] - 1
        quartiles = np.quantile(np.repeat(markups, times[priced]), [0.25, 0.5, 0.75])
        side, sign = ("above", 1) if quartiles[1] > 0 else ("below", -1)
        low, usual, high = map(percent, np.sort(sign * quartiles))
        lead = f"Bid about {usual} {side} {name} in a usual auction."
        return lead if low == high else f"{lead} In half of them it is {low} to {high} {side}."

    def _situation(self, context: int, code: int) -> str:
        conditions = []
        if len(self._spec.contexts) > 1:
            label = context_label(self._spec.contexts, context)
            conditions.append(f"{self._names.context} is {label}")
        if len(self._types) > 1:
            conditions.append(f"{self._names.type} is {self._type_labels[code]}")
        return " and ".join(conditions)

    def lead(self) -> str:
        """The recommendation in a sentence or a few."""
        bidding = self._bidding_lead() if self._rules else None
        if bidding:
            return bidding
        pairs, chances, times = self._logged_situations()
        if np.allclose(chances, chances[0]):
            play = likely_play(self._action_labels, chances[0])
            return f"In every {self._names.episode}, {choice(play)}"
        spelled = range(len(times)) if len(times) <= MOST_SPELLED else [times.argmax()]
        sentences = []
        for index in spelled:
            play = likely_play(self._action_labels, chances[index])
            sentences.append(f"When {self._situation(*pairs[:, index])}, {choice(play)}")
        if len(times) > MOST_SPELLED:
            sentences.append(OTHER_CASES)
        return " ".join(sentences)
