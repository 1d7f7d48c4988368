"""Imports bids and types of several parts, each of which is a column.

A seat's columns are packed into one, which holds the place of each vector among all the distinct
ones. Copies are then found and seats dealt as in any log, and the vectors come back in the grids.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import cycle
from typing import Self

import numpy as np
import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import Array, finite
from ppenvs.core.grids import Grid
from ppenvs.importing.arguments import Bins, Columns
from ppenvs.importing.cleaning.cells import key_codes
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.grids.coded_log import CodedLog
from ppenvs.importing.grids.coding import Coded, cuts_for, encode, encode_context, exact_grid
from ppenvs.importing.grids.rewards import require_numbers
from ppenvs.importing.words import words_of
from ppenvs.mechanisms import KnownRules, Mechanism
from ppenvs.mechanisms.vectors import allowed_bids, bids_fall

ROUNDING = 1e-9
"""The relative slack within which a logged amount is a declared one: 0.1 + 0.2 is 0.3."""


def widths(columns: Columns, rules: KnownRules) -> tuple[int, int]:
    """The number of columns in one seat's type, and in its bid.

    Raises:
        ValueError: If the columns do not divide into seats, or the rules cannot serve a log.
    """
    mechanism = rules.mechanism
    if rules.objective != "profit":
        raise ValueError("bids or values of several parts need the profit objective")
    if mechanism.sells(0) != mechanism.sells(1):
        raise ValueError("a log of a buyer and a seller needs bids and values of one number each")
    bid_width = len(mechanism.bid_parts) or 1
    players, extra = divmod(len(columns.actions), bid_width)
    if extra or not players or (players == 1) != columns.row_a_player:
        layout = "with one row a player" if columns.row_a_player else "for each player in turn"
        raise ValueError(
            f"under {rules.name} rules a bid has {bid_width} part(s) "
            f"({', '.join(mechanism.bid_parts) or 'bid'}), so actions needs {bid_width} column(s) "
            f"{layout}; it has {len(columns.actions)}"
        )
    choices = [len(mechanism.value_parts) or 1]
    if not mechanism.value_parts and type(mechanism).values is Mechanism.values:
        choices.append(bid_width)
    type_width, extra = divmod(len(columns.types), players)
    if extra or type_width not in choices:
        raise ValueError(
            f"under {rules.name} rules types needs {' or '.join(map(str, choices))} column(s) for "
            f"a player, and has {len(columns.types)} where actions has {len(columns.actions)}"
        )
    _require_order("actions", columns.actions, mechanism.bid_parts)
    _require_order("types", columns.types, mechanism.value_parts)
    return type_width, bid_width


def _require_order(argument: str, titles: Sequence[str], parts: Sequence[str]) -> None:
    """Refuse a column that is named after one part and listed in the place of another."""
    if any(re.search(r"\d", part) for part in parts):  # a number in a title may be a player's
        return
    for title, expected in zip(titles, cycle(parts)):
        words = f" {words_of(title)} "
        named = [part for part in parts if f" {words_of(part)} " in words]
        if named and expected not in named:
            raise ValueError(
                f"{argument} has {title!r} in the place of the part {expected!r}; list each "
                f"player's columns together, in the order {', '.join(parts)}"
            )


def leading_columns(columns: Columns, rules: KnownRules | None) -> Columns:
    """The columns with just the first part of each seat's type and bid."""
    if rules is None or not rules.several_parts:
        return columns
    type_width, bid_width = widths(columns, rules)
    return replace(columns, types=columns.types[::type_width], actions=columns.actions[::bid_width])


@dataclass(frozen=True)
class Vectors:
    """The distinct types or bids of a log.

    Attributes:
        amounts: ``[N, parts]``, in order of the first part and then of the later ones.
        titles: For each seat, the names of its columns.
    """

    amounts: Array
    titles: list[list[str]]

    @property
    def width(self) -> int:
        """The number of parts."""
        return int(self.amounts.shape[1])

    @classmethod
    def pack(cls, columns: Sequence[pd.Series], width: int) -> tuple[Self, list[pd.Series]]:
        """The vectors in each seat's ``width`` columns, and a column of their places for each."""
        players = len(columns) // width
        pooled = [pd.Series(np.concatenate(columns[part::width])) for part in range(width)]
        _, firsts, codes = np.unique(key_codes(pooled), return_index=True, return_inverse=True)
        distinct = np.column_stack([part.to_numpy(np.float64)[firsts] for part in pooled])
        amounts, order = np.unique(distinct, axis=0, return_inverse=True)
        places = np.split(order.ravel()[codes], players)
        titles = np.reshape([str(column.name) for column in columns], (players, width)).tolist()
        packed = [pd.Series(own, name=names[0]) for own, names in zip(places, titles, strict=True)]
        return cls(amounts, titles), packed

    def part(self, packed: Sequence[pd.Series], part: int) -> list[pd.Series]:
        """Each seat's column of one part. The last stands in for parts that it does not have."""
        part = min(part, self.width - 1)
        pairs = zip(packed, self.titles, strict=True)
        return [pd.Series(self.amounts[own, part], name=names[part]) for own, names in pairs]

    def totals(self, packed: Sequence[pd.Series]) -> list[pd.Series]:
        """Each seat's column of the sums of the parts."""
        sums = self.amounts.sum(axis=1)
        return [pd.Series(sums[own], name=own.name) for own in packed]

    def logged(self, packed: Sequence[pd.Series], bins: Bins) -> Array:
        """The places of the vectors that some seat has. They may not be binned, nor too many."""
        places = np.unique(np.concatenate(packed))
        most_levels = max(len(np.unique(part)) for part in self.amounts[places].T)
        if isinstance(bins, Mapping):
            binned = not bins.keys().isdisjoint(np.ravel(self.titles))
        else:
            binned = bins is not None and (np.ndim(bins) > 0 or bool(np.less(bins, most_levels)))
        named = ", ".join(map(repr, self.titles[0]))
        if binned:
            raise ValueError(
                f"{named} cannot be binned under rules with several parts; round them, and name "
                "in bins only a context or a type of one number"
            )
        if len(places) > limits.MOST_IMPORTED_VECTORS:
            raise ValueError(
                f"{named} have {len(places):,} distinct combinations, over the limit of "
                f"{limits.MOST_IMPORTED_VECTORS:,}, and several parts cannot be binned; round them"
            )
        return places


def _coded(
    packed: Sequence[pd.Series], places: Array, codes: Array, points: Array, names: Sequence[str]
) -> list[Coded]:
    """Packed columns on the grid of ``points``, on which these ``places`` have these ``codes``."""
    values = exact_grid(points).values
    grid = Grid(values, names=names) if points.shape[1] > 1 else Grid(values[:, 0])
    return [Coded(grid, codes[places.searchsorted(own)]) for own in packed]


@dataclass(frozen=True)
class Packing:
    """What the packed columns of a log stand for.

    Attributes:
        rules: The declared rules.
        types: The distinct types.
        bids: The distinct bids.
    """

    rules: KnownRules
    types: Vectors
    bids: Vectors

    @classmethod
    def of(cls, log: Log, columns: Columns, rules: KnownRules) -> tuple[Self, Log]:
        """Pack a log that has a column for each part of each seat in turn.

        Args:
            log: The episodes.
            columns: The role of each column.
            rules: The declared rules.

        Returns:
            The packing, and the log with one column of types and one of actions for each seat.

        Raises:
            ValueError: If a column holds labels.
        """
        require_numbers(log.types + log.actions, "rules need types and actions that are numbers")
        type_width, bid_width = widths(columns, rules)
        types, packed_types = Vectors.pack(log.types, type_width)
        bids, packed_bids = Vectors.pack(log.actions, bid_width)
        log = replace(log, types=packed_types, actions=packed_bids)
        if not columns.row_a_player:
            log = replace(log, seats=log.seats[::bid_width], rows=log.rows[:, ::bid_width])
        return cls(rules, types, bids), log

    def totals(self, log: Log) -> Log:
        """The log with the sum of the parts for each type and bid."""
        types, bids = self.types.totals(log.types), self.bids.totals(log.actions)
        return replace(log, types=types, actions=bids)

    def by_part(self, log: Log) -> list[Log]:
        """A log of single numbers for each part."""
        logs = []
        for part in range(max(self.types.width, self.bids.width)):
            types, bids = self.types.part(log.types, part), self.bids.part(log.actions, part)
            logs.append(replace(log, types=types, actions=bids))
        return logs

    @property
    def note(self) -> str:
        """The receipt's sentence on which columns make up a bid."""
        seats = dict.fromkeys(", ".join(names) for names in self.bids.titles)
        parts = ", ".join(self.rules.mechanism.bid_parts) or "bid"
        return f"A player's bid ({parts}) was read from the columns {'; '.join(seats)}."

    def code(self, log: Log, bins: Bins, levels: Sequence[Sequence[object]] | None) -> CodedLog:
        """Put a packed log on grids, which all seats share.

        Args:
            log: The episodes.
            bins: What the user asked to bin.
            levels: The amounts that each part of a bid may take, if the user said.

        Returns:
            The coded columns.

        Raises:
            ValueError: If the columns cannot have such grids.
        """
        context = encode_context(log.context, bins) if log.context else Coded.nothing(len(log))
        return CodedLog(context, self._code_types(log, bins), self._code_bids(log, bins, levels))

    def _code_types(self, log: Log, bins: Bins) -> list[Coded]:
        if self.types.width == 1:
            columns = self.types.part(log.types, 0)
            asked = [cuts_for(column, bins) for column in columns]
            return encode(columns, next((cuts for cuts in asked if cuts is not None), None), True)
        places = self.types.logged(log.types, bins)
        numbered = [f"value {part + 1}" for part in range(self.types.width)]
        names = self.rules.mechanism.value_parts or numbered
        return _coded(log.types, places, np.arange(len(places)), self.types.amounts[places], names)

    def _code_bids(
        self, log: Log, bins: Bins, declared: Sequence[Sequence[object]] | None
    ) -> list[Coded]:
        mechanism = self.rules.mechanism
        places = self.bids.logged(log.actions, bins)
        logged = self.bids.amounts[places]
        if bids_fall(mechanism, log.players):
            rising = (np.diff(logged) > 0).any(axis=1)
            self._refuse(log, places[rising], f"rises, which {self.rules.name} rules do not allow")
        levels = [np.unique(part) for part in logged.T]
        if declared is not None:
            levels = [np.unique(finite("action_values", own)) for own in declared]
        points = allowed_bids(mechanism, log.players, levels)
        if points is None and declared is not None:
            raise ValueError(
                f"these action_values give over {limits.MOST_IMPORTED_VECTORS:,} bids, or the "
                "rules do not allow every combination of parts; leave them out"
            )
        if points is None:
            points = logged
        offsets = map(np.subtract.outer, logged.T, points.T)
        distances = reduce(np.maximum, map(np.abs, offsets))
        absent = distances.min(axis=1) > ROUNDING * np.abs(points).max()
        self._refuse(log, places[absent], "has a part that action_values lacks")
        return _coded(log.actions, places, distances.argmin(axis=1), points, mechanism.bid_parts)

    def _refuse(self, log: Log, places: Array, fault: str) -> None:
        """Raise ``ValueError`` if a seat makes one of the bids at ``places``."""
        for seat, own in enumerate(log.actions):
            found = np.flatnonzero(np.isin(own, places))
            if len(found):
                bid = self.bids.amounts[own.iloc[found[0]]].tolist()
                raise ValueError(
                    f"the bid {bid} of {', '.join(self.bids.titles[seat])} in row "
                    f"{log.rows[found[0], seat]} {fault}; correct it, or list a player's columns "
                    "together and in the order of the parts"
                )
