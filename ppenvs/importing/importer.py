"""``import_log``: a table of past episodes as a dataset."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array, choice
from ppenvs.core.files import PathLike
from ppenvs.core.spec import OBJECTIVES, Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import Header, to_table
from ppenvs.importing import rewards as paying
from ppenvs.importing.coding import Coded, bins_of, encode, encode_context
from ppenvs.importing.episodes import key_codes
from ppenvs.importing.layout import Columns, Log, arrange, column_names
from ppenvs.importing.reading import read_table
from ppenvs.importing.receipt import Ledger, listed
from ppenvs.mechanisms.named import Mechanism

Names = str | Sequence[str] | None


def import_log(
    table: pd.DataFrame | PathLike,
    actions: Names = None,
    types: Names = None,
    context: Names = None,
    *,
    reward: Names = None,
    reward_range: tuple[float, float] | None = None,
    deterministic: bool = False,
    rules: str | None = None,
    settings: Mapping[str, float] | None = None,
    objective: str = "profit",
    episode: Names = None,
    player: str | None = None,
    group_size: int | None = None,
    symmetric: bool | None = None,
    cluster: Names = None,
    bins: int | Mapping[str, Any] | None = None,
    where: Mapping[str, Any] | None = None,
    drop_incomplete: bool = False,
    labels: Names = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Dataset:
    """A dataset, in memory, from a DataFrame or a CSV, TSV, Excel, Stata or Parquet file.

    With one row an episode, ``actions`` and ``types`` name a column for each player. With one row a player
    they name one column, and ``episode`` (key columns) or ``group_size`` (consecutive rows) groups the rows.
    Rewards come from the ``reward`` columns or from ``rules``. ``docs/import.md`` explains every argument.
    ``data.header.details["receipt"]`` says what was read, dropped and binned.
    """
    given = {"context": context, "types": types, "actions": actions, "reward": reward}
    given |= {"episode": episode, "player": player, "cluster": cluster}
    columns = Columns(
        **{role: column_names(role, names) for role, names in given.items()}, group_size=group_size
    )
    mechanism = _mechanism(columns, rules, settings, choice("objective", objective, OBJECTIVES))
    where, labels = dict(where or {}), column_names("labels", labels)
    for name in [*labels, *(bins if isinstance(bins, Mapping) else ())]:
        if name not in columns.measured + columns.keys:
            raise ValueError(
                f"bins or labels names {name!r}, which is not one of the columns imported"
            )
    if decimal is not None:
        choice("decimal", decimal, (".", ","))

    names = list(dict.fromkeys([*columns.measured, *columns.keys, *where]))
    ledger = Ledger(read_table(table, names, labels, sheet, decimal, encoding))
    log = arrange(ledger, columns, where, labels, decimal, drop_incomplete)
    players = len(log.actions)
    if players != 2 and (objective == "relative" or rules == "double_auction"):
        raise ValueError(
            f"the relative objective and the double auction need two players, not {players}"
        )
    if symmetric is None:
        symmetric = not any(log.seats) and (mechanism is None or mechanism.alike)

    coded = _encode(log, bins, mechanism, symmetric)
    grids, codes = [column.grid for column in coded], [column.codes for column in coded]
    spec = Spec(grids[0], tuple(grids[1 : players + 1]), tuple(grids[players + 1 :]), (), objective)
    edges = _edges(log, spec)
    if mechanism:
        spec, rewards = paying.from_rules(spec, mechanism, *_raw(log))
    else:
        spec, rewards = paying.from_columns(spec, log.rewards)
    if reward_range is not None:
        spec = paying.declare_range(spec, reward_range, rewards, log.rows)
    if deterministic and edges:
        raise ValueError("binned rewards are never deterministic; leave out deterministic or bins")
    if deterministic:
        paying.check_deterministic(codes, rewards, log.rows)
    spec = replace(
        spec,
        symmetric=bool(symmetric),
        deterministic=bool(deterministic or (mechanism and not edges)),
    )

    receipt = ledger.receipt() | {
        "episodes": len(log.rows),
        "seats": [name or "anyone" for name in log.seats],
        "bins": {
            name: cuts
            for name, cuts in edges.items()
            if not (mechanism and name in columns.actions)
        },
        "notes": _notes(log, spec, mechanism),
    }
    details: dict[str, Any] = {"receipt": receipt, "columns": asdict(columns)}
    if mechanism:
        details["rules"] = {
            "name": rules,
            "settings": {name: float(x) for name, x in mechanism.settings.items()},
        }
    rows = to_table(spec, codes + rewards)
    for name, values in _optional_columns(log, spec).items():
        rows = rows.append_column(name, [values])
    return Dataset(Header(spec, None, details), [rows])


def _mechanism(
    columns: Columns, rules: str | None, settings: Any, objective: str
) -> Mechanism | None:
    if bool(columns.reward) == (rules is not None):
        raise ValueError(
            "say what was earned with either reward (columns) or rules (such as first_price), not both"
        )
    if rules is None:
        if settings:
            raise ValueError("settings belong to rules, so give rules or leave them out")
        return None
    if not columns.types:
        raise ValueError(
            "rules need types, each player's value or cost, to work out profit; without them give reward"
        )
    return Mechanism(rules, dict(settings or {}), objective)


def _raw(log: Log) -> tuple[list[Array], list[Array]]:
    why = "rules need types and actions that are numbers"
    return paying.numbers(log.types, why), paying.numbers(log.actions, why)


def _encode(log: Log, bins: Any, mechanism: Mechanism | None, symmetric: bool) -> list[Coded]:
    """The context, each type and each action.

    Seats share their grids if they are alike or the rules are, and three or more share the bins of one column.
    """
    if symmetric and mechanism and not mechanism.alike:
        raise ValueError(f"the seats of a {mechanism.name} are not symmetric")

    def by_seat(columns: list[pd.Series], offered: Array | None = None) -> list[Coded]:
        crowd = (
            len(columns) > 2
            and columns[0].name == columns[1].name
            and bins_of(columns[0], bins) is not None
        )
        if not (symmetric or mechanism or (crowd and columns[0].dtype.kind in "iuf")):
            return [encode([column], bins_of(column, bins))[0] for column in columns]
        if len({column.dtype.kind in "iuf" for column in columns}) > 1:
            raise ValueError("symmetric seats must all have numbers or all have labels")
        asked = [asked for column in columns if (asked := bins_of(column, bins)) is not None]
        return encode(columns, asked[0] if asked else None, mechanism is not None, offered)

    nothing = Coded.nothing(len(log.rows))
    offered = mechanism.worth_offering(_raw(log)[0]) if mechanism else None
    return [
        encode_context(log.context, bins) if log.context else nothing,
        *(by_seat(log.types) if log.types else [nothing] * len(log.actions)),
        *by_seat(log.actions, offered),
    ]


def _edges(log: Log, spec: Spec) -> dict[str, list[float]]:
    """The edges of every binned column. Where one column's differ by seat, each seat has an entry."""
    named = dict(spec.contexts.parts) | {
        str(column.name): spec.contexts for column in log.context[:1] if not spec.contexts.names
    }
    for columns, grids in ((log.types, spec.types), (log.actions, spec.actions)):
        for seat, (column, grid) in enumerate(zip(columns, grids, strict=False)):
            split = column.name == columns[seat - 1].name and grid is not grids[seat - 1]
            named[f"{column.name} of seat {seat}" if split else str(column.name)] = grid
    return {name: grid.edges.tolist() for name, grid in named.items() if grid.edges is not None}


def _optional_columns(log: Log, spec: Spec) -> dict[str, Array]:
    """The format's ``raw_*`` columns, for what was binned, and ``cluster``."""
    optional = {}
    roles = ("type", log.types, spec.types), ("action", log.actions, spec.actions)
    for role, columns, grids in roles:
        for seat, (column, grid) in enumerate(zip(columns, grids, strict=False)):
            if grid.edges is not None:
                optional[f"raw_{role}_{seat}"] = column.to_numpy(np.float64)
    if spec.contexts.edges is not None:
        optional["raw_context"] = log.context[0].to_numpy(np.float64)
    if log.cluster:
        keys = pd.DataFrame({str(index): column.array for index, column in enumerate(log.cluster)})
        optional["cluster"] = pd.factorize(key_codes(keys, list(keys)))[0].astype(np.int32)
    return optional


def _notes(log: Log, spec: Spec, mechanism: Mechanism | None) -> list[str]:
    notes = []
    if mechanism:
        actions = spec.actions[0].values
        notes.append(
            f"Rewards were worked out from the {mechanism.name} rules, and a policy may choose among "
            f"{len(actions)} actions from {actions[0]:.10g} to {actions[-1]:.10g}"
            + (
                f": {listed([f'{action:.10g}' for action in actions], 24)}."
                if len(actions) <= 24
                else "."
            )
        )
    elif spec.zero_sum:
        notes.append(
            f"The two rewards always add up to {spec.constant_sum:g}, so the log is zero-sum."
        )
    if spec.symmetric:
        notes.append("The seats are treated as interchangeable.")
    if not log.types:
        notes.append("No types were given, so a policy sees only the context.")
    if not spec.range_declared:
        notes.append("No reward_range was given, so a fit gives estimates but no certified bound.")
    return notes
