"""Checks the arguments of ``import_log`` against each other and against the log."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import pandas as pd

from ppenvs.importing import ranges
from ppenvs.importing.bins import Bins
from ppenvs.importing.cleaning import Cleaning
from ppenvs.importing.field_roles import FieldRoles
from ppenvs.importing.log import Columns, Log, column_names
from ppenvs.importing.rewards import require_numbers
from ppenvs.importing.talks import OfferColumns
from ppenvs.mechanisms import KnownRules


def require_one_reward(columns: Columns, has_rules: bool, has_settings: bool) -> None:
    """Refuse arguments unless they give reward columns or rules, and not both."""
    if bool(columns.reward) == has_rules:
        raise ValueError(
            "say what was earned with either reward (columns) or rules (such as first_price), "
            "not both"
        )
    if has_settings and not has_rules:
        raise ValueError("settings belong to rules, so give rules or leave them out")


def one_column(argument: str, given: str | None) -> str | None:
    """The name of the one column that an argument takes, or None."""
    names = column_names(argument, given)
    if len(names) > 1:
        raise ValueError(f"{argument} is one column, not {len(names)}")
    return names[0] if names else None


def value_lists(argument: str, given: Mapping[str, object] | None) -> dict[str, list[object]]:
    """An argument that gives some columns a value or several, with a list for each."""
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{argument} must map columns' names to values, not be {given!r}")
    lists = {}
    for name, values in (given or {}).items():
        several = isinstance(values, Iterable) and not isinstance(values, str)
        listed = cast(Iterable[object], values) if several else [values]
        lists[str(name)] = [ranges.as_text(value) for value in listed]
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

    def for_table(self, columns: Columns, under_rules: bool) -> Cleaning:
        """How to treat the cells of a log with a fixed number of seats."""
        self._require_among(columns.used)
        named = dict.fromkeys(columns.by_seat + self.binned)
        numeric = [name for name in named if name not in self.labels]
        money = columns.by_seat if under_rules else []
        return Cleaning(
            numeric, money, self.labels, self.where, self.missing, date_format=self.date_format
        )

    def for_field(self, roles: FieldRoles) -> Cleaning:
        """How to treat the cells of a field log."""
        self._require_among(roles.used)
        options = roles.options
        words = [*roles.columns.player, *filter(None, [options.won]), *(options.void or ())]
        return Cleaning(
            numeric=roles.amounts,
            money=roles.money,
            labels=[name for name in self.labels + words if name not in roles.amounts],
            where=self.where,
            missing=self.missing,
            covariates=roles.columns.context,
            date=options.date,
            date_format=self.date_format,
        )

    def for_offers(self, columns: OfferColumns) -> Cleaning:
        """How to treat the cells of a table of offers."""
        self._require_among(columns.used)
        return Cleaning(
            numeric=columns.money,
            money=columns.money,
            labels=[*self.labels, columns.side, columns.answer],
            where=self.where,
            missing=self.missing,
            date=columns.date,
            date_format=self.date_format,
        )

    def _require_among(self, used: list[str]) -> None:
        labels = [name for name in self.labels if name not in self.where]
        for argument, names in (
            ("bins", self.binned),
            ("labels", labels),
            ("missing", self.missing),
        ):
            for name in names:
                if name not in used:
                    raise ValueError(
                        f"{argument} names {name!r}, which is not one of the columns imported"
                    )


def has_buyer_and_seller(known: KnownRules) -> bool:
    """Whether one of the first two seats sells to the other."""
    return known.mechanism.sells(0) != known.mechanism.sells(1)


def require_suitable(
    log: Log, known: KnownRules | None, objective: str, symmetric: bool | None, buyer: str | None
) -> None:
    """Refuse arguments that do not suit the players that the log turned out to have."""
    if objective == "relative" and log.players != 2:
        raise ValueError(f"the relative objective needs two players, not {log.players}")
    if buyer is not None and not (known and has_buyer_and_seller(known)):
        raise ValueError("buyer belongs to rules with a buyer and a seller, so leave it out")
    if known is None:
        return
    known.mechanism.require_players(known.name, log.players)
    if symmetric and not known.mechanism.alike:
        raise ValueError(f"the seats of a {known.name} are not symmetric")
    require_numbers(log.types + log.actions, "rules need types and actions that are numbers")


def allowed_actions(
    given: Sequence[Sequence[object]] | None, count: int, what: str = "players"
) -> list[list[object]] | None:
    """``action_values`` as a list for each of ``count`` players, or parts of a bid."""
    if given is None:
        return None
    is_list = pd.api.types.is_list_like
    if is_list(given) and not any(map(is_list, given)):
        return [list(given)] * count
    if not is_list(given) or len(given) not in (1, count) or not all(map(is_list, given)):
        raise ValueError(
            f"action_values needs a list of actions for each of the {count} {what}, "
            "or one list for all"
        )
    return [list(own) for own in given] * (count // len(given))
