"""Lays out a field log with one entry for each bidder, and finds those that are the user's own."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.field.auctions import first_rows
from ppenvs.importing.field.bids import Entries
from ppenvs.importing.field.firms import (
    abbreviations,
    firm_codes,
    look_alikes,
    own_firms,
    plain_names,
)
from ppenvs.importing.field.marks import read_won
from ppenvs.importing.field.rivals import NEARLY_ALL
from ppenvs.importing.field.roles import FieldRoles
from ppenvs.importing.words import listed, words_of

OWN_WORDS = {"our", "ours", "my", "own", "us"}
RIVAL_WORDS = {"rival", "competitor", "competing", "other", "their", "winning"}
MOST_MARKUP = 100
"""Bids that usually differ from the types or the prices by this factor are in other units."""


def is_own_view(frame: pd.DataFrame, auctions: Array, roles: FieldRoles) -> bool:
    """Whether a row is the user's own bid in an auction, with how it did."""
    options = roles.options
    if roles.wide or roles.columns.player or not (options.won or options.price):
        return False
    if not roles.columns.actions and options.won is None:
        return False
    alone = (np.bincount(auctions) == 1).mean()
    if options.won is None or options.price or options.me or alone >= NEARLY_ALL:
        return bool(alone > 0.5)
    # A tabulation marks one winner in nearly every auction, however many have a single bid.
    winners = np.bincount(auctions, read_won(frame[options.won]) == 1)
    return bool(alone > 0.5 and (winners == 1).mean() < NEARLY_ALL)


def gather(frame: pd.DataFrame, auctions: Array, roles: FieldRoles, own_view: bool) -> Entries:
    """The entries of some clean rows. With a column for each bidder, they go column by column."""
    columns = roles.columns
    width = max(len(columns.actions), 1)

    def stacked(names: list[str]) -> Array:
        if not names:
            return np.full(width * len(frame), np.nan)
        return np.concatenate([frame[name].to_numpy(np.float64) for name in names])

    if columns.player:
        players = pd.api.types.union_categoricals([frame[name] for name in columns.player])
        firms, names = firm_codes(pd.Series(players))
    elif roles.wide or own_view:
        firms, names = np.repeat(np.arange(width), len(frame)), pd.Index(columns.actions or ["you"])
    else:
        firms, names = np.full(len(frame), -1), pd.Index([], dtype=object)

    types = stacked(columns.types * (width // max(len(columns.types), 1)))
    types[(types <= 0) if roles.sells else (types < 0)] = np.nan  # codes for "unknown"
    date = roles.options.date
    times = frame[date].to_numpy().astype(np.float64) if date else np.zeros(len(frame))
    entries = Entries(
        auctions=np.tile(auctions, width),
        rows=np.tile(frame.index, width),
        firms=firms,
        names=names,
        types=types,
        bids=stacked(columns.actions),
        won=stacked([]),
        times=np.tile(times, width),
    )
    if roles.options.won is not None:
        entries.won = _won(frame[roles.options.won], entries, roles, own_view)
    return entries


def _won(column: pd.Series, entries: Entries, roles: FieldRoles, own_view: bool) -> Array:
    """Each entry's outcome, from a column of outcomes or of the winner's name."""
    codes, winners = firm_codes(column)
    width = len(entries.bids) // len(column)
    try:
        outcomes = read_won(column)
    except ValueError:
        if own_view and roles.options.me is not None:
            ours = own_firms(roles.options.me, winners, repr(column.name))
            return np.append(ours, np.nan)[codes]
        if own_view or entries.names.empty or winners.empty:
            raise
        firms = np.append(plain_names(entries.names).get_indexer(plain_names(winners)), -1)
        winner = entries.greatest(np.tile(firms[codes], width), np.ones(len(entries.bids), bool))
        named = np.tile(codes >= 0, width)
        is_winner = (entries.firms == winner[entries.auctions]) & (entries.firms >= 0)
        if entries.tally(is_winner).sum() < np.count_nonzero(entries.tally(named)) / 2:
            raise
        return np.where(winner[entries.auctions] >= 0, is_winner, np.nan)
    if not roles.wide:
        return outcomes
    own = np.repeat(np.arange(width) == _own_column(roles), len(column))
    return np.where(own, np.tile(outcomes, width), np.nan)


def marked_entries(
    entries: Entries, marks: Mapping[str, pd.Index], roles: FieldRoles
) -> dict[str, Array]:
    """For each column, the entries that it marks as withdrawn or void.

    With a column for each bidder, a cell speaks for that bidder alone, and a status for none. Nor
    does a column that the import found, if it marks whole auctions, such as withdrawn tenders.
    """
    actions = roles.columns.actions
    if not roles.wide:
        found = {name: np.isin(entries.rows, rows) for name, rows in marks.items()}
        named = [*actions, *(roles.options.void or ())]
        return {
            name: marked
            for name, marked in found.items()
            if name in named or not _marks_whole_auctions(entries, marked)
        }
    places = np.repeat(np.arange(len(actions)), len(entries.rows) // len(actions))
    marked = {}
    for place, name in enumerate(actions):
        if name in marks:
            marked[name] = np.isin(entries.rows, marks[name]) & (places == place)
    return marked


def _marks_whole_auctions(entries: Entries, marked: Array) -> bool:
    priced = entries.bids > 0
    bids, marks = entries.tally(priced), entries.tally(marked & priced)
    contested = (bids > 1) & (marks > 0)
    return bool((marks == bids)[contested].sum() > contested.sum() / 2)


def require_one_unit(bids: Array, amounts: Array, name: str) -> None:
    """Raise ``ValueError`` if the amounts in a column are on another scale than their bids."""
    both = (amounts > 0) & (bids > 0)
    ratio = np.median(bids[both] / amounts[both]) if both.any() else 1
    if not 1 / MOST_MARKUP < ratio < MOST_MARKUP:
        times = f"{ratio:,.0f}" if ratio > 1 else f"1/{1 / ratio:,.0f}"
        raise ValueError(f"the bids are about {times} times {name!r}; give both in one unit")


def _own_column(roles: FieldRoles) -> int | None:
    """The position of the user's bids among the columns of actions, if the titles show it."""
    actions, types = roles.columns.actions, roles.columns.types
    if roles.columns.player:
        return None
    if roles.options.me is not None:
        return int(own_firms(roles.options.me, pd.Index(actions), "actions").argmax())
    words = OWN_WORDS
    if len(set(types)) == 1:
        words = words | set(words_of(types[0]).split())
    namesakes = [place for place, name in enumerate(actions) if words & set(words_of(name).split())]
    if len(namesakes) == 1:
        return namesakes[0]
    if len(actions) > 2:
        return None
    rivals = [bool(RIVAL_WORDS & set(words_of(name).split())) for name in actions]
    if sum(rivals) == 1 and (types or roles.options.won):
        return rivals.index(False)
    if len(set(types)) == 1:
        raise ValueError(
            "types needs one column for each of the 2 players, or me must say whose it is: "
            f"{actions[0]!r} or {actions[1]!r}"
        )
    return None


def own_entries(
    entries: Entries, frame: pd.DataFrame, roles: FieldRoles, own_view: bool, notes: list[str]
) -> tuple[Array, str | None]:
    """Find the user's own entries.

    Args:
        entries: The entries.
        frame: The rows that they came from.
        roles: The meaning of each column.
        own_view: Whether every row is the user's.
        notes: Where to say what was found.

    Returns:
        Whether each entry is the user's, and the user's name if the log has one.

    Raises:
        ValueError: If ``me`` names nobody in the log.
    """
    me, player = roles.options.me, roles.columns.player
    if own_view:
        return np.ones(len(entries.bids), bool), me[0] if me else None
    column = _own_column(roles) if roles.wide else None
    if column is not None:
        if me is None:
            notes.append(f"{entries.names[column]!r} is taken for your own bids.")
        return entries.firms == column, str(entries.names[column])
    if me is not None and not player:
        raise ValueError("me is a bidder's name, so give player, the column of those names")
    if me is not None:
        return _entries_of(own_firms(me, entries.names, repr(player[0])), entries, notes)
    return _entries_with_types(entries, frame, roles, notes)


def _entries_of(firms: Array, entries: Entries, notes: list[str]) -> tuple[Array, str]:
    """The entries of the user's ``firms`` and of its other names, and its commonest name.

    Another name never meets these in an auction. It is an abbreviation, or it has the cost or value
    that no rival has.
    """
    named = np.append(firms, False)[entries.firms]
    slots = len(firms) + 1  # the first is for entries without a name
    uses = np.bincount(entries.firms + 1, minlength=slots)[1:]
    main = int((uses * firms).argmax())
    beside_us = (entries.tally(named) > 0)[entries.auctions]
    apart = np.bincount(entries.firms[beside_us] + 1, minlength=slots)[1:] == 0
    typed = np.bincount(entries.firms[entries.types > 0] + 1, minlength=slots)[1:] > 0
    only_ours_typed = not (typed & ~apart & ~firms).any()

    mistyped = look_alikes(entries.names, main) & apart
    firms = firms | (abbreviations(entries.names, main) & apart)
    if only_ours_typed and (~apart & ~firms).any():
        firms |= typed & apart
    if firms.sum() > 1:
        notes.append(f"{listed(map(repr, entries.names[firms]))} all count as your firm.")
    for name in entries.names[mistyped & ~firms]:
        notes.append(f"{name!r} counts as a rival. If it is your firm, list it in me too.")
    ours = np.append(firms, False)[entries.firms]
    entries.firms = np.where(ours, main, entries.firms)
    return ours, str(entries.names[main])


def _entries_with_types(
    entries: Entries, frame: pd.DataFrame, roles: FieldRoles, notes: list[str]
) -> tuple[Array, str | None]:
    """A bidder knows its own cost and no rival's, so the only entries with one are its own."""
    nobody = np.zeros(len(entries.bids), bool)
    typed = entries.types > 0
    rivals = entries.tally(~typed) > 0
    if not (entries.tally(typed) > 0)[rivals].any():
        return nobody, None
    name = roles.columns.types[0]
    if len(entries.names):
        firms = np.bincount(entries.firms[typed] + 1)
        if firms.argmax() == 0:
            return nobody, None
        main = int(firms.argmax()) - 1
        own = own_firms([entries.names[main]], entries.names, "the log")
        typed_as_main = own | abbreviations(entries.names, main)
        if np.append(typed_as_main, False)[entries.firms[typed]].mean() < NEARLY_ALL:
            return nobody, None
        ours, me = _entries_of(own, entries, notes)
        notes.append(f"Only {me} has a {name!r}, so it is taken for your firm.")
        return ours, me
    merged = any(
        frame[other].notna().to_numpy().tolist() == typed.tolist() for other in roles.shared
    )
    if merged or entries.tally(typed).max() > 1:
        return nobody, None
    notes.append(f"One row of an auction has a {name!r}, so that row is taken for your own bid.")
    return typed, None


def own_types(
    entries: Entries, ours: Array, roles: FieldRoles, notes: list[str]
) -> tuple[Array, Array]:
    """Tell the user's types from the bidders' own.

    Args:
        entries: The entries.
        ours: Which are the user's.
        roles: The meaning of each column.
        notes: Where to say what was found.

    Returns:
        ``[auctions]``: the user's value or cost, and ``[entries]``: each bidder's, with NaN for
        those that are not known.

    Raises:
        ValueError: If the types and the bids are in different units.
    """
    typed = ~np.isnan(entries.types)
    if not typed.any():
        return np.full(entries.auctions.max() + 1, np.nan), entries.types
    name = roles.columns.types[0]
    require_one_unit(entries.bids, entries.types, name)

    highest = entries.greatest(entries.types, typed)
    agree = highest == -entries.greatest(-entries.types, typed)
    several = entries.tally(typed) > 1
    if several.any():
        shared = agree[several].mean() >= NEARLY_ALL
    else:  # written once, on an auction's first row
        shared = not ours.any() and typed[first_rows(entries.auctions)].sum() == typed.sum()
    own = entries.greatest(entries.types, ours)
    if not shared:
        return np.where(own == -np.inf, np.nan, own), entries.types
    if not roles.wide:
        notes.append(f"{name!r} has one value in each auction, so it is taken for your own.")
    own = np.where(own == -np.inf, np.where(agree, highest, np.nan), own)
    return own, np.where(ours, entries.types, np.nan)
