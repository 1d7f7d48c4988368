"""The two layouts of economics labs: z-Tree's stacked tables, and oTree's rounds as columns."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ppenvs.importing.reading.table import Request, Table, count_found, find_columns, select
from ppenvs.importing.words import plain_title

ZTREE_PREFIX = ("Session", "Treatment", "Table")
"""What z-Tree writes, without titles, before the cells of every row."""
OTREE_COLUMN = re.compile(r"(\w+)\.(\d+)\.((?:player|group|subsession)\.\w+)")
OTREE_ROUND = "subsession.round_number"
OTREE_SESSION = "session.code"
OTREE_GROUP = "group.id_in_subsession"


def _is_ztree_header(row: Sequence[object]) -> bool:
    prefix = len(ZTREE_PREFIX)
    return len(row) > prefix and row[prefix] == "Period" and str(row[1]).isdigit()


def is_ztree(first_rows: Iterable[Sequence[object]]) -> bool:
    """Whether a file begins as z-Tree's does: a session, a treatment, a table, and "Period"."""
    return any(_is_ztree_header(row) for row in first_rows)


def from_ztree(rows: Iterable[Sequence[object]], request: Request) -> Table:
    """Join the blocks, one for each period, of the table that has the wanted columns.

    Args:
        rows: Every row of the file.
        request: What to read. Its ``sheet`` chooses among tables.

    Raises:
        ValueError: If no table has the columns, or several do.
    """
    blocks: list[tuple[list[str], dict[int, Sequence[object]]]] = []
    for number, row in enumerate(rows, 1):
        if _is_ztree_header(row):
            titles = [str(cell) for cell in row[len(ZTREE_PREFIX) :]]
            own = [
                f"z-Tree {name}" if count_found(titles, [name]) else name for name in ZTREE_PREFIX
            ]
            blocks.append(([*own, *titles], {}))
        elif blocks and len(row) > len(ZTREE_PREFIX):
            blocks[-1][1][number] = row
    fullest = max((titles for titles, _ in blocks), key=lambda t: count_found(t, request.names))
    find_columns(fullest, request.names)

    tables: dict[str, list[pd.DataFrame]] = {}
    for titles, cells in blocks:
        if count_found(titles, request.names) == count_found(fullest, request.names):
            block = pd.DataFrame(list(cells.values()), list(cells), dtype=object)
            block = block.reindex(columns=range(len(titles))).set_axis(titles, axis=1)
            block = block.loc[:, ~block.columns.duplicated()]
            for name, part in block.groupby(titles[2]):
                tables.setdefault(str(name), []).append(part)
    name = _chosen(list(tables), request, "tables")
    joined = pd.concat(tables[name])
    note = f"The file has z-Tree's stacked tables, of which the rows of {name!r} were read."
    return _table(joined.mask(joined == ""), request, fullest[:2], note)


def is_otree(titles: Sequence[object], names: Sequence[str]) -> bool:
    """Whether a table has oTree's column for each round, and the user means all the rounds."""
    by_round = any(OTREE_COLUMN.fullmatch(str(title).strip()) for title in titles)
    return by_round and count_found(titles, names) < count_found(names, names)


def from_otree(wide: pd.DataFrame, request: Request) -> Table:
    """Give each participant a row for each round of the app that has the wanted columns.

    Args:
        wide: A row for each participant, with titles such as ``auction.3.player.bid``.
        request: What to read. That column is called ``player.bid``, ``auction.player.bid`` or
            ``bid``, and its round ``round``. The request's ``sheet`` chooses among apps.

    Raises:
        ValueError: If no app has the columns, or several do.
    """
    wide = wide.set_axis([str(title).strip() for title in wide.columns], axis=1)
    apps: dict[str, dict[int, dict[str, str]]] = {}
    for match in filter(None, map(OTREE_COLUMN.fullmatch, wide.columns)):
        apps.setdefault(match[1], {}).setdefault(int(match[2]), {})[match[0]] = match[3]
    lasting = [title for title in wide.columns if not OTREE_COLUMN.fullmatch(title)]

    tables = {}
    for app, rounds in apps.items():
        parts = []
        for number, fields in sorted(rounds.items()):
            played = wide[list(fields)].notna().any(axis=1)
            part = wide.loc[played, [*lasting, *fields]].rename(columns=fields)
            parts.append(part.astype(object).assign(**{OTREE_ROUND: number}))
        tables[app] = _with_short_titles(pd.concat(parts, ignore_index=True), app, request.names)
    found = {app: count_found(table.columns, request.names) for app, table in tables.items()}
    fullest = [app for app in tables if found[app] == max(found.values())]
    find_columns(tables[fullest[0]].columns, request.names)
    app = _chosen(fullest, request, "apps")

    long = tables[app]
    keys = [title for title in (OTREE_SESSION, OTREE_ROUND, OTREE_GROUP) if title in long]
    order = np.lexsort([pd.factorize(long[title])[0] for title in reversed(keys)])
    long = long.iloc[order].set_axis(pd.RangeIndex(1, len(long) + 1))
    note = (
        f"The file has oTree's rounds as columns. Each participant's round of {app!r} became a "
        "row, and those rows are numbered from 1 by session, round and group."
    )
    return _table(long, request, [title for title in keys if title != OTREE_GROUP], note)


def _with_short_titles(long: pd.DataFrame, app: str, names: Sequence[str]) -> pd.DataFrame:
    """Add a column under each wanted name that is short or long for a title, players' first."""
    titles = sorted(long.columns, key=lambda title: not title.startswith("player."))
    meanings = {"round": OTREE_ROUND, "period": OTREE_ROUND, "session": OTREE_SESSION}
    meanings["group"] = OTREE_GROUP
    for title in reversed(titles):
        meanings[plain_title(title.rpartition(".")[2])] = title
        meanings[plain_title(f"{app}.{title}")] = title
    for name in names:
        title = meanings.get(plain_title(name))
        if title in long and not count_found(long.columns, [name]):
            long = long.assign(**{name: long[title]})
    return long


def _chosen(candidates: list[str], request: Request, plural: str) -> str:
    if request.sheet in candidates:
        return str(request.sheet)
    if len(candidates) != 1:
        raise ValueError(
            f"the {plural} with these columns are {candidates}; choose one with sheet"
            if candidates
            else "there are no rows"
        )
    return candidates[0]


def _table(body: pd.DataFrame, request: Request, keys: Sequence[str], note: str) -> Table:
    keys = [key for key in keys if body[key].nunique() > 1]
    names = list(dict.fromkeys([*request.names, *keys]))
    convention = replace(request.convention, usual=".")
    request = replace(request, names=names, convention=convention)
    table = select(body, list(body.columns), request, first_row=1)
    frame, whole = table.frame.set_axis(body.index), table.whole.set_axis(body.index)
    return replace(table, frame=frame, whole=whole, implied_key=keys, notes=[note])
