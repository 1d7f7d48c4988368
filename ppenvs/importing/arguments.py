"""Checks the arguments of ``import_log`` against each other and against the log."""

from collections.abc import Iterable, Mapping, Sequence
from typing import cast

import pandas as pd

from ppenvs.importing.bins import Bins
from ppenvs.importing.cleaning import Cleaning
from ppenvs.importing.log import Columns, Log
from ppenvs.importing.rewards import require_numbers
from ppenvs.mechanisms import KnownRules


def known_rules(
    columns: Columns, rules: str | None, settings: Mapping[str, float] | None, objective: str
) -> KnownRules | None:
    """The declared rules, or None if rewards come from columns. One or the other must be given."""
    if bool(columns.reward) == (rules is not None):
        raise ValueError(
            "say what was earned with either reward (columns) or rules (such as first_price), "
            "not both"
        )
    if rules is None:
        if settings:
            raise ValueError("settings belong to rules, so give rules or leave them out")
        return None
    if not columns.types:
        raise ValueError("rules need types, each player's value or cost, to work out profit")
    return KnownRules(rules, dict(settings or {}), objective)


def _value_lists(argument: str, given: Mapping[str, object] | None) -> dict[str, list[object]]:
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{argument} must map columns' names to values, not be {given!r}")
    lists = {}
    for name, values in (given or {}).items():
        several = isinstance(values, Iterable) and not isinstance(values, str)
        lists[str(name)] = list(cast(Iterable[object], values)) if several else [values]
    return lists


def cleaning_for(
    columns: Columns,
    known: KnownRules | None,
    bins: Bins,
    labels: list[str],
    where: Mapping[str, object] | None,
    missing: Mapping[str, object] | None,
) -> Cleaning:
    """How to treat the cells, given the arguments of ``import_log`` with these names."""
    binned = list(bins) if isinstance(bins, Mapping) else []
    filters = _value_lists("where", where)
    gaps = _value_lists("missing", missing)
    for argument, names in (("bins", binned), ("labels", labels), ("missing", list(gaps))):
        for name in names:
            if name not in columns.used and not (argument == "labels" and name in filters):
                raise ValueError(
                    f"{argument} names {name!r}, which is not one of the columns imported"
                )
    numeric = [name for name in dict.fromkeys(columns.by_seat + binned) if name not in labels]
    return Cleaning(numeric, columns.by_seat if known else [], labels, filters, gaps)


def require_suitable(
    log: Log, known: KnownRules | None, objective: str, symmetric: bool | None, buyer: str | None
) -> None:
    """Refuse arguments that do not suit the players that the log turned out to have."""
    if objective == "relative" and log.players != 2:
        raise ValueError(f"the relative objective needs two players, not {log.players}")
    if buyer is not None and (known is None or known.mechanism.alike):
        raise ValueError("buyer belongs to rules with a buyer and a seller, so leave it out")
    if known is None:
        return
    known.mechanism.require_players(known.name, log.players)
    if symmetric and not known.mechanism.alike:
        raise ValueError(f"the seats of a {known.name} are not symmetric")
    require_numbers(log.types + log.actions, "rules need types and actions that are numbers")


def allowed_actions(
    given: Sequence[Sequence[object]] | None, players: int
) -> list[list[object]] | None:
    """``action_values`` as a list for each seat."""
    if given is None:
        return None
    is_list = pd.api.types.is_list_like
    if is_list(given) and not any(map(is_list, given)):
        return [list(given)] * players
    if not is_list(given) or len(given) not in (1, players) or not all(map(is_list, given)):
        raise ValueError(
            f"action_values needs a list of actions for each of the {players} players, "
            "or one list for all"
        )
    return [list(own) for own in given] * (players // len(given))
