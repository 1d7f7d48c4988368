"""``import_log``: a table of past episodes as a dataset.

The steps are to read the table, clean its rows, arrange them into episodes, put right or refuse
what would mislead a learner, put the columns on grids, and work out the rewards.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from ppenvs.core.checks import choice
from ppenvs.core.files import PathLike
from ppenvs.core.spec import OBJECTIVES, Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import Header, to_table
from ppenvs.data.import_record import COPY_REASON, TypeStatus
from ppenvs.importing import copies, description, findings, ranking, screening
from ppenvs.importing import rewards as paying
from ppenvs.importing.bins import Bins
from ppenvs.importing.cleaning import Cleaning, clean_rows
from ppenvs.importing.episodes import arrange
from ppenvs.importing.grids import code_log
from ppenvs.importing.log import Columns, Log, Names, column_names
from ppenvs.importing.numerals import MARKS, Convention
from ppenvs.importing.reading import read_table
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.sides import seat_buyer
from ppenvs.importing.table import Request
from ppenvs.mechanisms import KnownRules


def import_log(
    table: pd.DataFrame | PathLike,
    actions: Names = None,
    types: Names = None,
    context: Names = None,
    *,
    reward: Names = None,
    reward_range: tuple[float, float] | None = None,
    deterministic: bool = False,
    action_values: Sequence[Sequence[object]] | None = None,
    rules: str | None = None,
    settings: Mapping[str, float] | None = None,
    objective: str = "profit",
    episode: Names = None,
    player: str | None = None,
    group_size: int | None = None,
    symmetric: bool | None = None,
    buyer: str | None = None,
    cluster: Names = None,
    bins: Bins = None,
    where: Mapping[str, object] | None = None,
    missing: Mapping[str, object] | None = None,
    drop_incomplete: bool = False,
    keep_copies: bool = False,
    labels: Names = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
) -> Dataset:
    """Turn a table of past episodes into a dataset in memory.

    A row is either a whole episode, with a column for each player's action, or one player's part
    in it, with ``episode`` or ``group_size`` to group the rows.

    Args:
        table: A DataFrame, or the path of a text, Excel, Stata or Parquet file.
        actions: What each player did: a column for each, or one column if a row is one player.
        types: What each player alone knew, such as its value or cost, likewise. With ``reward``,
            an empty list declares that the players knew nothing but the context.
        context: The columns that all players saw. Their combinations are the contexts.
        reward: What each player earned, likewise. With two players and a row an episode, one
            column is player 0's reward in a zero-sum game. Give this or ``rules``.
        reward_range: The least and the most that an episode could pay, in the log's units: player
            0's if zero-sum, and otherwise everyone's. Reward columns certify nothing without it.
        deterministic: Declares that equal contexts, types and actions always pay the same.
        action_values: For each player, every action that was allowed, logged or not. One list
            serves all players.
        rules: The name of the mechanism, such as ``"first_price"``, from which to work out rewards.
        settings: The mechanism's settings, such as ``{"reserve": 50}``, in the log's currency.
        objective: ``"profit"``, or ``"relative"`` for each of two players' profit less the other's.
        episode: With a row a player, the columns whose values tell episodes apart.
        player: With a row a player, the column that says who it is. Without it, an episode's rows
            must be consecutive, and their order gives the seats.
        group_size: The number of rows in an episode. Without ``episode`` they are consecutive, and
            with it, groups of other sizes are dropped.
        symmetric: True if the seats are interchangeable, and False if each is a distinct player.
            By default they are interchangeable where nobody keeps a seat, or they are a ranking.
        buyer: Under rules with a buyer and a seller, who buys: a value of the ``player`` column,
            or an action column. By default, the names and the play show it.
        cluster: The columns that mark episodes which are not independent, such as a lab session.
        bins: The most values that a numeric type or action may have before it is binned. Or, for
            some columns by name, that number or the bins' edges.
        where: For some columns, the value or the list of values of the rows to keep.
        missing: For some columns, the value or the list of values that stand for an empty cell.
            An empty list declares that every value in the column is real.
        drop_incomplete: Whether to drop the episodes that have an empty cell.
        keep_copies: Declares that equal rows are all real, so that none is taken for a copy.
        labels: The columns to take as text, even where they look like numbers.
        sheet: The sheet of a workbook. By default, the one that has the columns.
        decimal: The decimal mark, ``"."`` or ``","``. By default, the cells show it.
        encoding: The encoding of a text file that has no byte-order mark.

    Returns:
        The dataset. Its ``header.details["receipt"]`` says what was read, dropped, binned and put
        right.

    Raises:
        ValueError: If the arguments contradict each other or the table, or the table could mean two
            things. The message names the row and what settles it.
        TooLargeError: If the table is past the limits on its size.
    """
    columns = Columns(
        context=column_names("context", context),
        types=column_names("types", types),
        actions=column_names("actions", actions),
        reward=column_names("reward", reward),
        episode=column_names("episode", episode),
        player=column_names("player", player),
        cluster=column_names("cluster", cluster),
        group_size=group_size,
    )
    known = _known_rules(columns, rules, settings, choice("objective", objective, OBJECTIVES))
    cleaning = _cleaning(columns, known, bins, column_names("labels", labels), where, missing)
    convention = Convention()
    if decimal is not None:
        convention = Convention(choice("decimal", decimal, MARKS), "the decimal option")

    names = list(dict.fromkeys([*columns.used, *cleaning.where]))
    read = read_table(table, Request(names, cleaning.numeric, sheet, convention, encoding))
    ledger = clean_rows(read, cleaning)
    log = arrange(ledger, columns, drop_incomplete, keep_copies)
    _require_players(log, known, objective, symmetric, buyer)
    log = paying.reward_for_each_seat(log)

    screening.require_own_bids(log, known)
    repeats = False
    if not keep_copies:
        log, repeats = _without_copies(log, ledger, None if columns.row_a_player else read.whole)
    if known:
        all_real = [name for name, values in cleaning.missing.items() if not values]
        declared = columns.actions if action_values is not None else []
        screening.require_no_placeholders(log, known, all_real + declared)
    allowed = _allowed_actions(action_values, log.players)
    log, ranked = _in_real_seats(log, ledger, columns, known, symmetric, buyer)
    if symmetric is None:
        same_actions = allowed is None or all(own == allowed[0] for own in allowed)
        symmetric = not any(log.seats) and same_actions and (not known or known.mechanism.alike)

    coded = code_log(log, bins, known, symmetric, allowed)
    spec = Spec(
        contexts=coded.context.grid,
        types=tuple(column.grid for column in coded.types),
        actions=tuple(column.grid for column in coded.actions),
        reward_ranges=(),
        objective=objective,
        symmetric=bool(symmetric),
    )
    if known:
        spec, rewards = paying.from_rules(spec, log, known)
    else:
        one_column = len(columns.reward) == 1 and not columns.row_a_player
        spec, rewards = paying.from_columns(spec, log, one_column)
    if reward_range is not None:
        spec = paying.declare_range(spec, reward_range, rewards, log.rows)
    binned = description.binned_roles(spec)
    if deterministic and binned:
        raise ValueError("binned rewards are never deterministic; leave out deterministic or bins")
    if deterministic:
        paying.require_deterministic(coded.codes, rewards, log.rows)
    spec = replace(spec, deterministic=bool(deterministic or (known and not binned)))
    if types is None:
        raise ValueError(
            "say what each player alone knew, such as its value or cost, with types. If the "
            "players knew nothing that the table lacks, declare that with types=[] (--no-types). "
            "If they did, the log cannot show what another action would have earned"
        )

    statuses = findings.type_statuses(log, under_rules=known is not None)
    notes = description.notes(log, spec, known, actions_declared=allowed is not None)
    details: dict[str, object] = {
        "receipt": {
            **ledger.receipt(),
            "episodes": len(log),
            "seats": [name or "anyone" for name in log.seats],
            "bins": description.bin_edges(log, spec, with_actions=not known),
            "notes": ledger.notes + _unknown_types_note(statuses) + notes,
        },
        "columns": asdict(columns),
        "findings": {
            "types": statuses,
            "actions_declared": allowed is not None,
            "binned": binned,
            "ranked_seats": ranked,
            "suspected_copies": repeats,
            "sorted_by": findings.sorted_by(log),
            "filters": list(cleaning.where),
        },
    }
    if known:
        amounts = {name: float(value) for name, value in known.settings.items()}
        details["rules"] = {"name": known.name, "settings": amounts}
    rows = to_table(spec, coded.codes + rewards)
    for name, values in description.optional_columns(log, spec).items():
        rows = rows.append_column(name, [values])
    return Dataset(Header(spec, None, details), [rows])


def _known_rules(
    columns: Columns, rules: str | None, settings: Mapping[str, float] | None, objective: str
) -> KnownRules | None:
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
        lists[str(name)] = list(values) if pd.api.types.is_list_like(values) else [values]  # type: ignore[call-overload]
    return lists


def _cleaning(
    columns: Columns,
    known: KnownRules | None,
    bins: Bins,
    labels: list[str],
    where: Mapping[str, object] | None,
    missing: Mapping[str, object] | None,
) -> Cleaning:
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


def _require_players(
    log: Log, known: KnownRules | None, objective: str, symmetric: bool | None, buyer: str | None
) -> None:
    """Refuse arguments that do not suit the players that the log turned out to have."""
    if objective == "relative" and log.players != 2:
        raise ValueError(f"the relative objective needs two players, not {log.players}")
    if buyer is not None and (known is None or known.mechanism.alike):
        raise ValueError("buyer belongs to rules with a buyer and a seller, so leave it out")
    if known is None:
        return
    if known.mechanism.players not in (None, log.players):
        raise ValueError(
            f"{known.name} rules need {known.mechanism.players} players, not {log.players}"
        )
    if symmetric and not known.mechanism.alike:
        raise ValueError(f"the seats of a {known.name} are not symmetric")
    paying.require_numbers(log.types + log.actions, "rules need types and actions that are numbers")


def _allowed_actions(given: Sequence[Sequence[object]] | None, players: int) -> list[list] | None:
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


def _without_copies(log: Log, ledger: Ledger, whole: pd.DataFrame | None) -> tuple[Log, bool]:
    """The log without the episodes that are known to be copies, and whether others may be."""
    found = copies.among_episodes(log, whole)
    if found.removable is not None:
        ledger.drop(np.isin(ledger.frame.index, log.rows[found.removable]), COPY_REASON)
        log = log.take(~found.removable)
        ledger.notes.append(
            "Episodes were repeated, as after a bad join, and each now counts once. "
            "If every one really happened, set keep_copies."
        )
    if found.suspected:
        ledger.notes.append(
            "Episodes repeat more than chance allows, and it is not clear which are copies, so a "
            "fit certifies nothing. Remove the copies, or if there are none, set keep_copies."
        )
    return log, found.suspected


def _in_real_seats(
    log: Log,
    ledger: Ledger,
    columns: Columns,
    known: KnownRules | None,
    symmetric: bool | None,
    buyer: str | None,
) -> tuple[Log, bool]:
    """The log with seats that a player could take, and whether the file's were a ranking."""
    if known and not known.mechanism.alike:
        if known.mechanism.sells(0) == known.mechanism.sells(1):
            return log, False
        log = seat_buyer(log, columns, buyer)
        ledger.notes.append(f"Seat 0 ({log.seats[0] or 'anyone'}) buys from seat 1.")
        return log, False
    seats = ranking.ranked_seats(log, columns, symmetric, under_rules=known is not None)
    if not seats:
        return log, False
    ledger.notes.append(
        f"Seats {seats[0]} to {seats[-1]} followed the bids or the outcome, so they were a ranking "
        "and not players. Each episode's players were dealt to them at random."
    )
    return ranking.deal(log, seats), True


def _unknown_types_note(statuses: Sequence[TypeStatus]) -> list[str]:
    unknown = [str(seat) for seat, status in enumerate(statuses) if status == "unknown"]
    if not unknown:
        return []
    return [
        f"The types given for seat {', '.join(unknown)} are another seat's or all 0, so they count "
        "as unknown, and only the other seats' best responses can be learned."
    ]
