"""The arguments of ``import_log``, gathered by what they are for and checked."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from ppenvs.core import limits
from ppenvs.core.checks import Array, whole_number
from ppenvs.mechanisms import KnownRules

Names = str | Sequence[str] | None
"""No column's name, one, or a list of them."""
END = r"-?\d+(?:\.\d+)?(?:e[-+]?\d+)?|\d{4}-\d\d(?:-\d\d(?:[ T][\d:]+)?)?"
SPAN = re.compile(rf"(?=.*\d)({END})? *\.\. *({END})?")
COMPARISON = re.compile(rf"([<>]=?) *({END})")
"""The two ways to write a range in ``where``: ``2010..2014`` and ``>=2010``."""

Cuts = int | Sequence[float] | Array
"""A number of bins, or their edges."""
Bins = Cuts | Mapping[str, Cuts] | None
"""The cuts for every column, or for some by name."""


class IrregularLogError(ValueError):
    """A trait of field logs, such as groups of mixed sizes. Under auction rules it makes one."""


def column_names(argument: str, given: Names) -> list[str]:
    """No name, one or a list of them, as a list. ``argument`` is for the error's message."""
    if given is None:
        return []
    names = [given] if np.ndim(given) == 0 else list(given)
    if not all(isinstance(name, str | int) for name in names):
        raise ValueError(f"{argument} must be a column's name or a list of names, not {given!r}")
    return list(map(str, names))


@dataclass(frozen=True)
class Columns:
    """The names that the user gave for each role, and ``group_size``, as in ``import_log``."""

    context: list[str]
    types: list[str]
    actions: list[str]
    reward: list[str]
    episode: list[str]
    player: list[str]
    cluster: list[str]
    group_size: int | None

    def require_seats(self) -> None:
        """Raise ``ValueError`` unless the columns give each of a fixed number of seats its own."""
        most = limits.MOST_IMPORTED_PLAYERS
        if self.group_size is not None:
            whole_number("group_size", self.group_size, 2, most)
        players = len(self.actions)
        if self.row_a_player:
            if players != 1 or max(len(self.types), len(self.reward), len(self.player)) > 1:
                raise ValueError(
                    "with one row a player, actions, types, reward and player are one column each"
                )
            return
        if self.player or not 2 <= players <= most:
            raise ValueError(
                f"name an action column for each of 2 to {most} players, "
                "or for a log with one row a player, give episode or group_size"
            )
        zero_sum = players == 2 and len(self.reward) == 1
        for role, names in (("types", self.types), ("reward", [] if zero_sum else self.reward)):
            if len(names) not in (0, players):
                raise ValueError(
                    f"{role} needs one column for each of the {players} players, not {len(names)}"
                )

    def within(self, implied_key: Sequence[str]) -> "Columns":
        """These columns, with some more in the episode key if there is one."""
        if not self.episode:
            return self
        return replace(self, episode=list(dict.fromkeys([*implied_key, *self.episode])))

    @property
    def row_a_player(self) -> bool:
        """Whether a row is one player's part in an episode, and not a whole episode."""
        return bool(self.episode or self.group_size)

    @property
    def one_reward(self) -> bool:
        """Whether only player 0's reward is given, which makes the game zero-sum."""
        return len(self.reward) == 1 and not self.row_a_player

    @property
    def by_seat(self) -> list[str]:
        """The columns that describe one player."""
        return self.actions + self.types + self.reward

    @property
    def used(self) -> list[str]:
        """Every column that has a role, once."""
        keys = self.episode + self.player + self.cluster
        return list(dict.fromkeys(self.actions + self.types + self.context + self.reward + keys))


def require_one_reward(columns: Columns, has_rules: bool, has_settings: bool) -> None:
    """Refuse arguments unless they give reward columns or rules, and not both."""
    if columns.reward and has_rules:
        raise ValueError("say what was earned with either reward (columns) or rules, not both")
    if not columns.reward and not has_rules:
        raise ValueError(
            "say what was earned with either reward (columns) or rules: procurement if the lowest "
            "bid wins, first_price if the highest wins and pays its bid. A table with a row for "
            "each bid also needs actions (the bids' column) and episode (the contracts')"
        )
    if has_settings and not has_rules:
        raise ValueError("settings belong to rules, so give rules or leave them out")


def one_column(argument: str, given: str | None) -> str | None:
    """The name of the one column that an argument takes, or None."""
    names = column_names(argument, given)
    if len(names) > 1:
        raise ValueError(f"{argument} is one column, not {len(names)}")
    return names[0] if names else None


def whole_counts(bins: Bins) -> Bins:
    """``bins`` with each number of bins as an integer, though it was given as 12.0."""

    def whole(cuts: Cuts) -> Cuts:
        return whole_number("bins", cuts) if isinstance(cuts, float) else cuts

    if isinstance(bins, Mapping):
        return {name: whole(cuts) for name, cuts in bins.items()}
    return None if bins is None else whole(bins)


def value_lists(argument: str, given: Mapping[str, object] | None) -> dict[str, list[object]]:
    """An argument that gives some columns a value or several, with a list for each."""
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{argument} must map columns' names to values, not be {given!r}")
    lists = {}
    for name, values in (given or {}).items():
        several = isinstance(values, Iterable) and not isinstance(values, str)
        listed = cast(Iterable[object], values) if several else [values]
        lists[str(name)] = [_range_as_text(value) for value in listed]
    return lists


@dataclass(frozen=True)
class CellOptions:
    """The arguments of ``import_log`` with these names, which say how to treat cells."""

    bins: Bins
    labels: list[str]
    where: dict[str, list[object]]
    missing: dict[str, list[object]]
    date_format: str | None

    @property
    def binned(self) -> list[str]:
        """The columns that ``bins`` names."""
        return list(self.bins) if isinstance(self.bins, Mapping) else []

    def require_among(self, used: Sequence[str]) -> None:
        """Raise ``ValueError`` if an option names a column that is not ``used``."""
        labels = [name for name in self.labels if name not in self.where]
        named = {"bins": self.binned, "labels": labels, "missing": list(self.missing)}
        for argument, names in named.items():
            for name in names:
                if name not in used:
                    raise ValueError(
                        f"{argument} names {name!r}, which is not one of the columns imported"
                    )


@dataclass(frozen=True)
class GridOptions:
    """The arguments of ``import_log`` with these names, and whether ``types`` was given."""

    objective: str
    types_given: bool
    action_values: Sequence[Sequence[object]] | None
    reward_range: tuple[float, float] | None
    deterministic: bool
    symmetric: bool | None
    buyer: str | None
    bins: Bins


@dataclass(frozen=True)
class FieldOptions:
    """The arguments of ``import_log`` with these names, which only a field log has."""

    scale: str | None
    me: Sequence[str] | None
    won: str | None
    price: str | None
    date: str | None
    void: Mapping[str, Sequence[object]] | None


def suits_field(rules: KnownRules) -> bool:
    """Whether a bid's reward follows from the best rival bid, which is all a field log keeps."""
    mechanism = rules.mechanism
    simple_price = mechanism.pay_as_bid or mechanism.truthful
    best_counts = mechanism.alike and mechanism.rivals_count_by == "best"
    if rules.several_parts:
        return False
    if not (rules.objective == "profit" and best_counts and simple_price):
        return False
    # A user's own mechanism may have those traits and still add a handicap, or a default reserve.
    amounts = np.geomspace(1e-3, 1e9, 13)
    own, rival = amounts[:, None], amounts * 1.001
    wins = own < rival if mechanism.sells(0) else own > rival
    outcome = type(mechanism)().outcome(0, [own, rival])
    return np.array_equal(np.asarray(outcome.share), wins)


def _range_as_text(value: object) -> object:
    """A slice as the text of its range. Any other value is left alone."""
    if not isinstance(value, slice):
        return value
    ends = ["" if end is None else str(end) for end in (value.start, value.stop)]
    text = "..".join(end.removesuffix(" 00:00:00") for end in ends)
    if value.step is not None or not SPAN.fullmatch(text):
        raise ValueError(f"a range runs between numbers, or dates such as 2024-01-31, not {value}")
    return text


def is_range(value: object) -> bool:
    """Whether a value is written as ``2010..2014``, ``2010..`` or ``>=2010``."""
    return isinstance(value, str) and bool(SPAN.fullmatch(value) or COMPARISON.fullmatch(value))
