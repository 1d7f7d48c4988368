"""Gathers clean rows into episodes, and seats their players."""

from collections.abc import Sequence
from functools import reduce
from itertools import product

import numpy as np
import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import Array
from ppenvs.data.import_record import COPY_REASON, GAP_REASON, SIZE_REASON
from ppenvs.importing.arguments import Columns, IrregularLogError
from ppenvs.importing.cleaning.cells import comparable, distinct_values, key_codes
from ppenvs.importing.episodes import copies
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import listed

OFTEN_EMPTY = 0.1
"""The share of empty cells from which they are how the log was kept, and not slips."""
LEAST_WITHDRAWN = 3
"""The number of players' rows without an action from which that is so."""


def arrange(ledger: Ledger, columns: Columns, drop_incomplete: bool, keep_copies: bool) -> Log:
    """Turn rows into episodes with the same number of players.

    Args:
        ledger: The clean rows. Those that are left out are dropped from it.
        columns: The role of each column.
        drop_incomplete: Whether to drop the episodes that have an empty cell.
        keep_copies: Whether equal rows are all real.

    Returns:
        The episodes, in the order in which the file first mentions them.

    Raises:
        ValueError: If the rows do not form such episodes.
    """
    if not columns.row_a_player:
        drop_gaps(ledger, columns.used, drop_incomplete)
        return _from_episode_rows(ledger.frame, columns)
    episodes = group_rows(ledger, columns, drop_incomplete, keep_copies)
    episodes = keep_one_size(ledger, episodes, columns.group_size)
    withdrawn = ledger.frame[columns.actions[0]].isna().sum()
    if withdrawn >= LEAST_WITHDRAWN and not drop_incomplete:
        raise IrregularLogError(_gap_message(ledger.frame[columns.actions[0]]))
    episodes = episodes[drop_gaps(ledger, columns.used, drop_incomplete, episodes)]
    return _from_player_rows(ledger.frame, episodes, columns)


def drop_gaps(
    ledger: Ledger, names: Sequence[str], allowed: bool, episodes: Array | None = None
) -> Array:
    """Refuse empty cells, or drop the episodes that have one.

    Args:
        ledger: The rows.
        names: The columns that must be filled.
        allowed: Whether episodes may be dropped.
        episodes: Each row's episode. By default, each row is one.

    Returns:
        For each of the rows, whether it was kept.

    Raises:
        ValueError: If a cell is empty and that is not allowed.
    """
    kept = np.ones(len(ledger.frame), bool)
    for name in names:
        empty = ledger.frame[name].isna().to_numpy()
        if not empty.any():
            continue
        if not allowed:
            error = IrregularLogError if empty.mean() >= OFTEN_EMPTY else ValueError
            raise error(_gap_message(ledger.frame[name]))
        if episodes is not None:
            empty = np.isin(episodes[kept], episodes[kept][empty])
        if empty.all():
            raise IrregularLogError(f"no row is left: every episode lacks some {name!r}")
        ledger.drop(empty, GAP_REASON + name)
        kept[kept] = ~empty
    return kept


def _gap_message(column: pd.Series) -> str:
    rows = column.index[column.isna()]
    return (
        f"{column.name!r} is missing in {len(rows):,} row(s) ({listed(rows, 5)}); fill it in, or "
        "set drop_incomplete to leave those episodes out. If gaps follow what happened, as when "
        "only losers' bids are missing, the rest are no fair sample and get no certificate"
    )


def group_rows(ledger: Ledger, columns: Columns, drop_incomplete: bool, keep_copies: bool) -> Array:
    """Find the episode of each row of one player. Episodes may differ in size.

    Args:
        ledger: The clean rows. Copies, and rows without a key, are dropped from it.
        columns: The role of each column.
        drop_incomplete: Whether to drop the rows that have no key.
        keep_copies: Whether equal rows are all real.

    Returns:
        A number for each kept row's episode.

    Raises:
        ValueError: If the key or ``group_size`` may join rows of different episodes.
    """
    if not columns.episode:
        return _consecutive_groups(ledger, columns, keep_copies)
    drop_gaps(ledger, columns.episode, drop_incomplete)
    episodes = key_codes([ledger.frame[name] for name in columns.episode])
    if columns.player:
        repeated = _repeated_player(ledger.frame[columns.player[0]], episodes)
        if len(repeated) and not keep_copies:
            episodes = _drop_copies(ledger, ledger.frame.duplicated().to_numpy(), episodes)
            repeated = _repeated_player(ledger.frame[columns.player[0]], episodes)
        if len(repeated):
            twice = ledger.frame[columns.player].assign(**{"": episodes})
            in_most = len(np.unique(episodes[twice.duplicated()])) > (episodes.max() + 1) / 2
            error = ValueError if in_most else IrregularLogError
            raise error(_ambiguous_key(ledger.frame, episodes, columns, repeated))
        return episodes
    if not keep_copies:
        episodes = _drop_copies(ledger, copies.within_episodes(ledger.frame, episodes), episodes)
    _require_consecutive(ledger.frame, episodes, columns)
    return episodes


def keep_one_size(ledger: Ledger, episodes: Array, size: int | None) -> Array:
    """Drop the episodes without ``size`` rows, or if that is None, refuse a mix of sizes.

    Returns:
        The episode of each row that is kept.
    """
    sizes = np.bincount(episodes)
    if sizes.min() == sizes.max() == (size or sizes[0]):
        return episodes
    if size:
        wanted = sizes[episodes] == size
        ledger.drop(~wanted, f"{SIZE_REASON}{size}")
        return episodes[wanted]
    tally = pd.Series(sizes).value_counts()
    found = listed([f"{count:,} of {rows} row(s)" for rows, count in tally.items()], 5)
    odd_row = ledger.frame.index[(sizes[episodes] != tally.index[0]).argmax()]
    raise IrregularLogError(
        f"the groups have mixed sizes: {found} (see row {odd_row}); keep episode and add "
        "group_size to import the groups of one size, which say nothing about the others"
    )


def _drop_copies(ledger: Ledger, copied: Array, episodes: Array) -> Array:
    ledger.drop(copied, COPY_REASON)
    return episodes[~copied]


def _consecutive_groups(ledger: Ledger, columns: Columns, keep_copies: bool) -> Array:
    size = columns.group_size or 1
    if not keep_copies:
        ledger.drop(copies.of_neighbours(ledger.frame, size), COPY_REASON)
    frame = ledger.frame
    if len(frame) % size:
        raise ValueError(
            f"{len(frame):,} rows do not divide into groups of {size}; "
            "check group_size, or give episode"
        )
    episodes = np.arange(len(frame)) // size
    for player in columns.player:
        repeated = _repeated_player(frame[player], episodes)
        if len(repeated):
            raise ValueError(
                f"consecutive groups of {size} are not episodes: "
                f"{_whereabouts(frame[player], repeated)}; give episode"
            )
    return episodes


def _repeated_player(players: pd.Series, episodes: Array) -> Array:
    """The positions of the rows of the first player who is in an episode twice, if any is."""
    codes, distinct = distinct_values(players)
    pairs = episodes * len(distinct) + codes
    unnamed = np.flatnonzero(codes < 0)
    pairs[unnamed] = -1 - unnamed
    if np.diff(np.sort(pairs)).all():
        return np.empty(0, np.int64)
    return np.flatnonzero(pairs == pairs[pd.Series(pairs).duplicated().argmax()])


def _whereabouts(players: pd.Series, positions: Array) -> str:
    rows = listed(players.index[positions], 3)
    return f"{players.name} {players.iloc[positions[0]]} is in rows {rows}"


def _run_starts(episodes: Array) -> Array:
    return np.flatnonzero(np.diff(episodes, prepend=-1))


def _group_size_advice(frame: pd.DataFrame, episodes: Array, columns: Columns) -> str:
    """Suggest ``group_size`` only if its groups would be exactly the runs of one key."""
    lengths = np.diff(_run_starts(episodes), append=len(episodes))
    size = lengths[0]
    if size < 2 or (lengths != size).any():
        return ""
    runs = np.arange(len(frame)) // size
    if any(len(_repeated_player(frame[player], runs)) for player in columns.player):
        return ""
    return f". If each run of {size} rows is an episode, give group_size={size} in place of episode"


def _ambiguous_key(frame: pd.DataFrame, episodes: Array, columns: Columns, repeated: Array) -> str:
    return (
        f"the episode key ({', '.join(columns.episode)}) is ambiguous: "
        f"{_whereabouts(frame[columns.player[0]], repeated)}, which have the same key. If those "
        "are different episodes, add a column to episode; if they are one, keep the row that "
        f"counted and remove the rest{_group_size_advice(frame, episodes, columns)}"
    )


def _require_consecutive(frame: pd.DataFrame, episodes: Array, columns: Columns) -> None:
    """Without players' names, only a key that comes back shows that it may not be unique."""
    starts = _run_starts(episodes)
    if len(starts) == episodes.max() + 1:
        return
    row = frame.index[starts[pd.Series(episodes[starts]).duplicated().argmax()]]
    error = IrregularLogError if np.ptp(np.bincount(episodes)) else ValueError
    raise error(
        f"the episode key ({', '.join(columns.episode)}) may be ambiguous: row {row} repeats an "
        "earlier key. If it starts another episode, add a column to episode; if not, name the "
        f"player column or sort by the key{_group_size_advice(frame, episodes, columns)}"
    )


def _from_episode_rows(frame: pd.DataFrame, columns: Columns) -> Log:
    shape = len(frame), len(columns.actions)
    return Log(
        context=[frame[name] for name in columns.context],
        types=[frame[name] for name in columns.types],
        actions=[frame[name] for name in columns.actions],
        rewards=[frame[name] for name in columns.reward],
        cluster=[frame[name] for name in columns.cluster],
        seats=list(columns.actions),
        rows=np.broadcast_to(frame.index.to_numpy()[:, None], shape),
    )


def _from_player_rows(frame: pd.DataFrame, episodes: Array, columns: Columns) -> Log:
    sizes = np.bincount(episodes)
    size = int(sizes.max())
    if not 2 <= size <= limits.MOST_IMPORTED_PLAYERS:
        raise IrregularLogError(
            f"an episode needs 2 to {limits.MOST_IMPORTED_PLAYERS} players, "
            f"but these have {size} row(s); check episode"
        )
    seats: list[str | None] = [f"row {seat + 1} of each group" for seat in range(size)]
    places = np.arange(len(frame)).reshape(-1, size)
    if columns.player:
        places, seats = _seat_players(frame[columns.player[0]], episodes, sizes)

    def by_seat(names: list[str]) -> list[pd.Series]:
        cells = product(places.T, names)
        return [pd.Series(frame[name].values[seat], name=name, copy=False) for seat, name in cells]

    return Log(
        context=[_per_episode(frame[name], places) for name in columns.context],
        types=by_seat(columns.types),
        actions=by_seat(columns.actions),
        rewards=by_seat(columns.reward),
        cluster=[_per_episode(frame[name], places) for name in columns.cluster],
        seats=seats,
        rows=frame.index.to_numpy()[places],
    )


def _seat_players(
    players: pd.Series, episodes: Array, sizes: Array
) -> tuple[Array, list[str | None]]:
    """The positions ``[episodes, players]`` of the rows, and who sits in each seat.

    Seats follow the sorted players, except that those who are in every episode come first.
    """
    size = int(sizes.max())
    count = np.count_nonzero(sizes)
    codes, distinct = distinct_values(players)
    regular = np.bincount(codes) == count
    if regular.all() and count == len(sizes):
        places = np.empty((count, size), np.int64)
        places[episodes, codes] = np.arange(len(players))
    else:
        ranks = np.arange(len(distinct)) + len(distinct) * ~regular
        places = np.argsort(episodes * 2 * len(distinct) + ranks[codes]).reshape(-1, size)
    first_rows = reduce(np.minimum, places.T)
    places = places.take(np.argsort(first_rows), axis=0)
    seats: list[str | None] = [None] * size
    for seat, name in enumerate(distinct[regular]):
        seats[seat] = f"{name:.15g}" if isinstance(name, float) else str(name)
    return places, seats


def _per_episode(column: pd.Series, places: Array) -> pd.Series:
    """A column that describes whole episodes, once for each."""
    values = comparable(column)[places]
    differing = (values != values[:, :1]).any(axis=1)
    if differing.any():
        cells = column.iloc[places[differing.argmax()]].drop_duplicates()
        found = [f"{cell!r} in row {row}" for row, cell in cells.items()]
        raise ValueError(
            f"{column.name!r} differs within an episode, with {found[0]} and {found[1]}; a context "
            "or cluster is shared by an episode's players, so check the column and the episode key"
        )
    return column.iloc[places[:, 0]]
