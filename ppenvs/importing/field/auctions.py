"""Gathers the rows of a field log into auctions of any size, and stops at a key that is not one."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import Array, TooLargeError
from ppenvs.data.import_record import COPY_REASON
from ppenvs.importing.cleaning.cells import comparable, is_numeric, key_codes
from ppenvs.importing.episodes import copies, grouping
from ppenvs.importing.episodes.log import SAMPLE_EPISODES
from ppenvs.importing.field.roles import FieldRoles
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import AUCTION_TITLE, LOT_TITLE, STATUS_TITLE, plain_title, words_of

MOST_CONFLICTING = 0.02
"""The share of auctions whose rows may disagree about the contract, as slips of typing do. More
show a wrong key or a column that describes the bidder."""
STEADY = 0.98
"""A column that neighbouring rows of an auction share this often describes the contract."""
LEAST_NEIGHBOURS = 10
"""Pairs of neighbouring rows that it takes to show that."""
LONGEST_AUCTION = np.timedelta64(183, "D")
"""Bids that are dated further apart than this belong to two auctions with one key."""
LAST_YEAR = 9999
"""Numbers up to this in a column of dates are years or periods, and larger ones a clock."""


def group_auctions(
    ledger: Ledger, roles: FieldRoles, whole: pd.DataFrame, drop_incomplete: bool, keep_copies: bool
) -> Array:
    """Find each row's auction.

    Args:
        ledger: The clean rows. Those that are left out are dropped from it.
        roles: The meaning of each column.
        whole: Every column of the table, which may show that a key joins different auctions.
        drop_incomplete: Whether to drop the rows without a key, and the auctions without a date.
        keep_copies: Whether equal rows are all real.

    Returns:
        For each kept row, the number of its auction, in the order of first mention.

    Raises:
        ValueError: If the key may join rows of different auctions.
    """
    columns = roles.columns
    if columns.episode:
        grouping.drop_gaps(ledger, columns.episode, drop_incomplete)
        auctions = _in_order(key_codes([ledger.frame[name] for name in columns.episode]))
        others = ledger.frame.drop(columns=columns.episode)
        bare = others.isna().all(axis=1).to_numpy() & (np.bincount(auctions) == 1)[auctions]
        auctions = _without(ledger, bare, "with nothing but a key of their own", auctions)
        if not keep_copies:
            auctions = _without(
                ledger, _copied(ledger.frame, auctions, roles), COPY_REASON, auctions
            )
        _require_one_auction_a_key(ledger.frame, auctions, roles, whole)
        if columns.group_size:
            auctions = _in_order(grouping.keep_one_size(ledger, auctions, columns.group_size))
    elif columns.group_size:
        auctions = grouping.group_rows(ledger, columns, drop_incomplete, keep_copies)
    else:
        auctions = np.arange(len(ledger.frame))

    for name in roles.shared:
        conflicting = require_agreement(ledger.frame[name], auctions)[auctions]
        reason = f"in an auction with two values of {name}"
        auctions = _without(ledger, conflicting, reason, auctions)
    needed = [*columns.cluster, *filter(None, [roles.options.date])]
    for name in needed:
        column = ledger.frame[name]
        if column.hasnans:
            usual = first_filled(column, auctions).iloc[auctions]
            ledger.replace({name: column.fillna(usual.set_axis(column.index))})
    return _in_order(auctions[grouping.drop_gaps(ledger, needed, drop_incomplete, auctions)])


def first_filled(column: pd.Series, auctions: Array) -> pd.Series:
    """Each auction's first cell that is not empty, as where a sheet merges an auction's cells."""
    places = first_rows(auctions)
    if column.hasnans:
        filled = np.flatnonzero(column.notna())[::-1]
        places[auctions[filled]] = filled
    return column.iloc[places]


def first_rows(auctions: Array) -> Array:
    """The position of each auction's first row."""
    places = np.full(auctions.max() + 1, len(auctions))
    np.minimum.at(places, auctions, np.arange(len(auctions)))
    return places


def _in_order(auctions: Array) -> Array:
    """The same groups, numbered from 0 in the order of their first rows."""
    steps = np.diff(auctions, prepend=-1)
    if len(steps) and steps[0] == 1 and steps.min() >= 0 and steps.max() <= 1:
        return auctions
    return np.asarray(pd.factorize(auctions)[0])


def _without(ledger: Ledger, unwanted: Array, reason: str, auctions: Array) -> Array:
    ledger.drop(unwanted, reason)
    return _in_order(auctions[~unwanted]) if unwanted.any() else auctions


def _copied(frame: pd.DataFrame, auctions: Array, roles: FieldRoles) -> Array:
    """Two bidders may tie, so equal rows are copies only where a row is a firm or an auction."""
    if roles.wide:
        return copies.repeated_rows(frame)
    if roles.columns.player:
        return copies.repeated_rows(frame) & frame[roles.columns.player[0]].notna().to_numpy()
    return copies.within_auctions(frame, auctions)


def _differing(column: pd.Series, auctions: Array) -> Array:
    """For each row, whether its cell is filled and is not its auction's first."""
    usual = comparable(first_filled(column, auctions))[auctions]
    return np.asarray(column.notna() & (comparable(column) != usual))


def _conflict(column: pd.Series, auctions: Array, differing: Array) -> str:
    row = differing.argmax()
    usual = first_filled(column, auctions)
    first = f"{usual.iloc[auctions[row]]} in row {usual.index[auctions[row]]}"
    second = f"{column.iloc[row]} in row {column.index[row]}"
    return f"{column.name!r} differs within an episode, with {first} and {second}"


def require_agreement(column: pd.Series, auctions: Array) -> Array:
    """Check a column on which the rows of an auction should agree, where they are filled.

    Returns:
        For each auction, whether its rows disagree.

    Raises:
        ValueError: If more do than slips of typing explain.
    """
    differing = _differing(column, auctions)
    conflicting = np.bincount(auctions, differing) > 0
    if conflicting.mean() > MOST_CONFLICTING:
        raise ValueError(
            f"{_conflict(column, auctions, differing)}; a scale, limit, price, context or cluster "
            "is shared by an auction's bidders, so check the column and the episode key"
        )
    return np.asarray(conflicting)


def _require_one_auction_a_key(
    frame: pd.DataFrame, auctions: Array, roles: FieldRoles, whole: pd.DataFrame
) -> None:
    key = ", ".join(roles.columns.episode)
    largest = np.bincount(auctions).max()
    if largest > limits.MOST_FIELD_BIDDERS:
        raise TooLargeError(
            f"{largest:,} rows have the same {key}, over the limit of "
            f"{limits.MOST_FIELD_BIDDERS:,} bidders in an auction; check episode"
        )
    sample = np.flatnonzero(auctions % (1 + auctions.max() // SAMPLE_EPISODES) == 0)
    others = whole.loc[frame.index[sample]]
    sign = (
        _dated_apart(frame, auctions, roles)
        or _in_lots(others, _in_order(auctions[sample]), roles)
        or _comes_back(frame.iloc[sample], others, auctions, sample, roles)
    )
    if sign:
        raise ValueError(
            f"the episode key ({key}) may be ambiguous: {sign}. If those are different auctions, "
            "add a column to episode; if not, sort by the key and make their rows agree"
        )


def _dated_apart(frame: pd.DataFrame, auctions: Array, roles: FieldRoles) -> str | None:
    if roles.options.date is None:
        return None
    dates = frame[roles.options.date]
    apart = np.abs(dates.to_numpy() - first_filled(dates, auctions).to_numpy()[auctions])
    longest: np.timedelta64 | float = LONGEST_AUCTION
    if is_numeric(dates):
        longest = 0 if dates.max() <= LAST_YEAR else np.inf
    too_far = apart > longest
    return _conflict(dates, auctions, too_far) if too_far.any() else None


def _as_labels(others: pd.DataFrame, roles: FieldRoles) -> Iterator[pd.Series]:
    """The columns that may describe a contract, other than the key."""
    known = {plain_title(name) for name in roles.columns.episode + roles.columns.player}
    for title, column in others.items():
        if plain_title(title) not in known and not STATUS_TITLE.search(words_of(str(title))):
            text = column.astype("string").str.strip()
            yield text.mask(text == "").astype("category")


def _in_lots(others: pd.DataFrame, auctions: Array, roles: FieldRoles) -> str | None:
    """The sign that a key joins the lots of a tender, or auctions that another column names."""
    titles = [words_of(title) for title in others.columns]
    telling = [bool(LOT_TITLE.fullmatch(t) or AUCTION_TITLE.fullmatch(t)) for t in titles]
    for column in _as_labels(others.loc[:, telling], roles):
        differing = _differing(column, auctions)
        if not differing.any():
            continue
        is_lot = LOT_TITLE.fullmatch(words_of(str(column.name)))
        splits_most = len(np.unique(auctions[differing])) > (auctions.max() + 1) / 2
        names_groups = column.nunique() < column.count() / 2  # and not single bids
        if is_lot or (splits_most and names_groups):
            return _conflict(column, auctions, differing)
    return None


def _comes_back(
    frame: pd.DataFrame, others: pd.DataFrame, auctions: Array, sample: Array, roles: FieldRoles
) -> str | None:
    """The sign that a key was used again, if its later rows describe another contract."""
    starts_run = (np.diff(auctions, prepend=-1) != 0)[sample]
    auctions = _in_order(auctions[sample])
    returning = starts_run.copy()
    returning[first_rows(auctions)] = False
    if not returning.any() or (~starts_run).sum() < LEAST_NEIGHBOURS:
        return None

    def confirms(column: pd.Series) -> bool:
        agrees = _differing(column, auctions)[returning].mean() <= MOST_CONFLICTING
        varies = column.value_counts(normalize=True).max() < 0.5
        return bool(agrees and varies and column[returning].notna().mean() > 0.5)

    if any(confirms(frame[name]) for name in roles.amounts if name in roles.shared):
        return None
    confirmed = bool(roles.columns.player)
    for column in _as_labels(others, roles):
        codes = comparable(column)
        changes = (codes != np.roll(codes, 1)) & (codes >= 0)
        if changes[~starts_run].mean() > 1 - STEADY:
            continue
        differing = _differing(column, auctions) & returning
        if differing.sum() > returning.sum() / 2:
            return _conflict(column, auctions, differing)
        confirmed = confirmed or confirms(column)
    goes_on = ~np.roll(starts_run, -1)
    if not confirmed and goes_on[returning].mean() > 0.5:
        return f"row {frame.index[returning.argmax()]} repeats an earlier key"
    return None
