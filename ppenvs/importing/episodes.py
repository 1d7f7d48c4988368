"""Chooses the rows to keep, and gathers rows of one player each into episodes."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.cells import distinct_values
from ppenvs.importing.coding import joint_codes
from ppenvs.importing.receipt import Ledger, listed

MOST_PLAYERS = 50


def drop_filler(ledger: Ledger) -> None:
    """Drop what is not data: blank rows and repeats of the header."""
    blank, header = (np.ones(len(ledger.frame), bool) for _ in range(2))
    for name, column in sorted(
        ledger.frame.items(), key=lambda item: item[1].dtype.kind not in "iuf"
    ):
        if not (blank.any() or header.any()):
            break
        if column.dtype.kind in "iuf":
            blank &= column.isna().to_numpy()
            header[:] = False
        else:
            suspects = blank | header
            text = column[suspects].astype("string").fillna("").str.strip().str.lower()
            blank[suspects] &= (text == "").to_numpy(bool)
            header[suspects] &= (text == name.lower()).to_numpy(bool)
    ledger.drop(blank, "blank in every column used")
    ledger.drop(header[~blank], "repeats of the header")


def keep_where(ledger: Ledger, where: Mapping[str, Any]) -> None:
    """Keep the rows in which each named column has the value, or one of the list of values."""
    for name, wanted in where.items():
        values = pd.Series(list(wanted) if np.ndim(wanted) else [wanted]).astype(str).str.strip()
        column = ledger.frame[name]
        allowed = (
            pd.to_numeric(values, errors="coerce").dropna()
            if column.dtype.kind in "iuf"
            else values
        )
        if not (kept := column.isin(allowed)).any():
            raise ValueError(
                f"no row has {name} {' or '.join(values)}; it holds {listed(column.dropna().unique(), 8)}"
            )
        ledger.drop(~kept, f"left out because {name} is not {' or '.join(values)}")


def drop_gaps(ledger: Ledger, names: Sequence[str], allowed: bool, episodes: Any = None) -> Any:
    """Refuse empty cells, or if that is ``allowed`` drop the episodes that have one. Returns the ``episodes`` left."""
    for name in names:
        empty = ledger.frame[name].isna().to_numpy()
        if not empty.any():
            continue
        if not allowed:
            raise ValueError(
                f"{name!r} is missing in {empty.sum():,} row(s) ({listed(ledger.frame.index[empty], 5)}); fill it in, "
                "or set drop_incomplete to leave those episodes out, which biases the log if only losers' are missing"
            )
        if episodes is not None:
            empty = np.isin(episodes, episodes[empty])
            episodes = episodes[~empty]
        ledger.drop(empty, f"in an episode with no {name}")
    return episodes


def key_codes(frame: pd.DataFrame, names: Sequence[str]) -> Array:
    """A number for each distinct combination of some columns that have no gaps, in sorted order."""
    return joint_codes([distinct_values(frame[name])[0] for name in names])


def number_episodes(
    ledger: Ledger, key: Sequence[str], player: str | None, size: int | None
) -> Array:
    """Each kept row's episode. With both a ``key`` and a ``size``, groups of other sizes are dropped."""
    frame = ledger.frame
    if size and not key and len(frame) % size:
        raise ValueError(
            f"{len(frame):,} rows do not divide into groups of {size}; check group_size, or give episode"
        )
    episodes = key_codes(frame, key) if key else np.arange(len(frame)) // (size or 1)
    if player:
        names, distinct = distinct_values(frame[player])
        pairs = np.where(names < 0, -1 - np.arange(len(names)), episodes * len(distinct) + names)
        if not np.diff(np.sort(pairs)).all():
            twice = np.flatnonzero(pairs == pairs[pd.Series(pairs).duplicated().argmax()])
            rows = f"{player} {frame[player].iloc[twice[0]]} is in rows {listed(frame.index[twice], 3)}"
            if not key:
                raise ValueError(
                    f"consecutive groups of {size} are not episodes: {rows}; check group_size"
                )
            raise ValueError(
                f"the episode key ({', '.join(key)}) is ambiguous: {rows}, which have the same key; add a column "
                "to episode, or if each episode's rows are consecutive, give group_size in place of episode"
            )
    elif len(starts := np.flatnonzero(np.diff(episodes, prepend=-1))) > episodes.max() + 1:
        row = frame.index[starts[pd.Series(episodes[starts]).duplicated().argmax()]]
        raise ValueError(
            f"the episode key ({', '.join(key)}) may be ambiguous: row {row} repeats an earlier key; name the "
            "player column, add a column to episode, or give group_size in place of episode"
        )
    sizes = np.bincount(episodes)
    if sizes.min() == sizes.max() == (size or sizes[0]):
        return episodes
    sizes = sizes[episodes]
    if size:
        ledger.drop(sizes != size, f"in groups of another size than {size}")
        return episodes[sizes == size]
    tally = pd.Series(np.bincount(episodes)).value_counts()
    row = frame.index[(sizes != tally.index[0]).argmax()]
    raise ValueError(
        f"the groups have mixed sizes: {listed([f'{n:,} of {k} row(s)' for k, n in tally.items()], 5)} "
        f"(see row {row}); set group_size to keep the groups of one size"
    )


def seat_rows(
    frame: pd.DataFrame, episodes: Array, player: str | None
) -> tuple[Array, list[str | None]]:
    """The positions ``[episodes, players]`` of the rows, and who sits in each seat (None if that varies).

    Seats follow the sorted players, except that those who are in every episode come first.
    """
    sizes = np.bincount(episodes)
    size, count = int(sizes.max()), np.count_nonzero(sizes)
    if not 2 <= size <= MOST_PLAYERS:
        raise ValueError(
            f"an episode needs 2 to {MOST_PLAYERS} players, but these have {size} row(s); check episode"
        )
    if not player:
        return np.arange(len(frame)).reshape(-1, size), [
            f"row {seat + 1} of each group" for seat in range(size)
        ]
    names, distinct = distinct_values(frame[player])
    regular = np.bincount(names) == count
    ranks = (np.arange(len(distinct)) + len(distinct) * ~regular)[names]
    if regular.all() and count == len(sizes):
        rows = np.empty((count, size), np.int64)
        rows[episodes, ranks] = np.arange(len(frame))
    else:
        rows = np.argsort(episodes * 2 * len(distinct) + ranks).reshape(-1, size)
    rows = rows.take(
        np.argsort(reduce(np.minimum, rows.T)), axis=0
    )  # the file's order, however the key is spelled
    seats: list[str | None] = [
        f"{name:.15g}" if isinstance(name, float) else str(name) for name in distinct[regular]
    ]
    return rows, seats + [None] * (size - len(seats))


def per_episode(column: pd.Series, rows: Array) -> pd.Series:
    """A column that describes whole episodes, once for each."""
    values = (column if column.dtype.kind in "iuf" else column.cat.codes).to_numpy()[rows]
    if (differing := (values != values[:, :1]).any(axis=1)).any():
        cells = column.iloc[rows[differing.argmax()]].drop_duplicates()
        found = [f"{cell!r} in row {row}" for row, cell in cells.items()]
        raise ValueError(
            f"{column.name!r} differs within an episode, with {found[0]} and {found[1]}; "
            "a context or cluster is shared by an episode's players, so check the column and the episode key"
        )
    return column.iloc[rows[:, 0]]
