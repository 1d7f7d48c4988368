"""What each column of a field log means, and which arguments make a log one."""

from collections.abc import Mapping
from dataclasses import dataclass

from ppenvs.core.checks import number
from ppenvs.importing.arguments import Columns, FieldOptions, suits_field
from ppenvs.importing.words import words_of
from ppenvs.mechanisms import KnownRules, Mechanism

PRICE_WORDS = {"winning", "winner", "award", "awarded", "clearing", "hammer", "sold", "paid"}
"""Words in the title of a column that holds the winner's bid alone."""


def field_argument(
    columns: Columns,
    options: FieldOptions,
    settings: Mapping[str, object],
    rules: KnownRules | None,
) -> str | None:
    """The first thing in the arguments that only a field log has, in words, or None.

    Args:
        columns: The roles that every log has.
        options: The roles that only a field log has.
        settings: The settings that the user gave.
        rules: The declared rules, without those settings, or None.
    """
    for name, value in vars(options).items():
        if value is not None:
            return name
    if rules is None:
        return None
    if not columns.types:
        return "giving rules without types, each player's value or cost,"
    for name, value in settings.items():
        if name in ("reserve", "budget") and isinstance(value, str):
            return f"a {name} that names a column"
        if name == "floor" and name not in rules.mechanism.defaults():
            return "a floor"
    seated = len(columns.actions) == 1 if columns.row_a_player else len(columns.types) > 1
    return "this layout" if suits_field(rules) and (not seated or len(columns.player) > 1) else None


@dataclass(frozen=True)
class FieldRoles:
    """The meaning of a field log's columns. Building one raises ``ValueError`` if they conflict.

    Attributes:
        columns: The roles that every log has.
        options: The roles that only a field log has.
        rules: The mechanism's name.
        mechanism: The mechanism, for its traits.
        settings: The limits on a bid, each an amount or a column's name.
    """

    columns: Columns
    options: FieldOptions
    rules: str
    mechanism: Mechanism
    settings: Mapping[str, object]

    def __post_init__(self) -> None:
        for name, value in self.settings.items():
            if name not in (self.least_name, "budget"):
                raise ValueError(
                    f"{self.rules} has no setting {name!r}; a field log takes {self.least_name}, "
                    "the least valid bid, and budget, the greatest"
                )
            if not isinstance(value, str) and value != float("inf"):
                number(name, value, 0)
        columns = self.columns
        bidders = max(len(columns.actions), 1)
        if not columns.actions and self.options.price is None:
            raise ValueError("name the bids with actions, or the winning price with price")
        if len(columns.types) not in (0, 1, bidders) or len(columns.player) not in (0, bidders):
            raise ValueError(
                "give one column of types, or types and player with one for each column of actions"
            )
        if self.wide and columns.group_size:
            raise ValueError("with group_size, actions is one column")
        outcome = self.options.won or self.options.price
        if not (self.wide or columns.row_a_player or outcome or self.named_as_price):
            raise ValueError(
                "name an action column for each of the players, or for a log with one row a "
                "player, give episode or group_size. If a row is an auction, say how your bid did "
                "with won or price, or give the winner's bid as price in place of actions"
            )

    @property
    def sells(self) -> bool:
        """Whether the bidders sell, so that the lowest bid wins."""
        return self.mechanism.sells(0)

    @property
    def sign(self) -> float:
        """What turns a bid into a score, of which the highest wins."""
        return -1.0 if self.sells else 1.0

    @property
    def wide(self) -> bool:
        """Whether a row is an auction with a column for each bidder."""
        return len(self.columns.actions) > 1

    @property
    def named_as_price(self) -> bool:
        """Whether the one column of bids is called something like ``winning_bid``."""
        words = set(words_of(" ".join(self.columns.actions)).split())
        return not self.wide and bool(words & PRICE_WORDS)

    @property
    def least_name(self) -> str:
        """The name of the setting below which a bid is void."""
        return "floor" if self.sells else "reserve"

    @property
    def least_bid(self) -> float | str | None:
        """The reserve or floor."""
        return self._limit(self.least_name)

    @property
    def greatest_bid(self) -> float | str | None:
        """The ceiling."""
        return self._limit("budget")

    def _limit(self, name: str) -> float | str | None:
        value = self.settings.get(name)
        if value is None or value == float("inf"):
            return None
        return value if isinstance(value, str) else number(name, value)

    @property
    def limit_columns(self) -> list[str]:
        """The columns that settings name."""
        return [value for value in self.settings.values() if isinstance(value, str)]

    @property
    def money(self) -> list[str]:
        """The columns that the rules compare, which must be in one currency."""
        columns = self.columns
        return _distinct(*columns.actions, self.options.price, *columns.types, *self.limit_columns)

    @property
    def amounts(self) -> list[str]:
        """The columns that must hold numbers."""
        return _distinct(*self.money, self.options.scale)

    @property
    def shared(self) -> list[str]:
        """The columns on which all the rows of an auction agree."""
        columns = self.columns
        return _distinct(
            self.options.scale, *self.limit_columns, *columns.context, *columns.cluster
        )

    @property
    def used(self) -> list[str]:
        """Every column that has a role, once."""
        options = self.options
        marks = options.won, options.date, *(options.void or ())
        return _distinct(*self.columns.used, *self.amounts, *marks)


def _distinct(*names: str | None) -> list[str]:
    return [name for name in dict.fromkeys(names) if name is not None]
