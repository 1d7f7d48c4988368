"""Imports a field log: real auctions with any number of bidders, in continuous money."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array, Json
from ppenvs.core.contracts import AuctionTerms, Contracts
from ppenvs.data.dataset import Dataset
from ppenvs.data.field import FieldLog
from ppenvs.data.field_dataset import field_dataset
from ppenvs.data.import_record import COPY_REASON, DeclaredRules
from ppenvs.importing.arguments import CellOptions
from ppenvs.importing.cleaning.cells import as_amounts, as_words, is_numeric, key_codes
from ppenvs.importing.cleaning.rows import Cleaning, clean_rows
from ppenvs.importing.episodes import copies, findings
from ppenvs.importing.episodes.direction import require_best_marked, require_no_costs_in_sale
from ppenvs.importing.episodes.log import SAMPLE_EPISODES, Log
from ppenvs.importing.field.auctions import first_filled, first_rows, group_auctions
from ppenvs.importing.field.firms import drop_non_bidders
from ppenvs.importing.field.marks import says_no_bid, says_won, void_rows
from ppenvs.importing.field.merged_cells import unmerge
from ppenvs.importing.field.roles import FieldRoles
from ppenvs.importing.field.views import face_auctions
from ppenvs.importing.reading.table import Table
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import AWARD_TITLE, words_of

LEAST_ALL_WON = 20
"""Auctions below which a bidder may have won them all by chance."""


def field_cleaning(cells: CellOptions, roles: FieldRoles) -> Cleaning:
    """How to treat the cells of a field log."""
    options = roles.options
    words = [*roles.columns.player, *filter(None, [options.won]), *(options.void or ())]
    return replace(
        Cleaning.asked(cells, roles.amounts, roles.money),
        labels=[name for name in cells.labels + words if name not in roles.amounts],
        covariates=roles.columns.context,
        date=options.date,
    )


def import_field(
    table: Table, roles: FieldRoles, cleaning: Cleaning, drop_incomplete: bool, keep_copies: bool
) -> Dataset:
    """Turn a table into a field log.

    Args:
        table: The table as it was read.
        roles: The meaning of each column.
        cleaning: How to treat the cells.
        drop_incomplete: Whether to drop the rows without a key, and the auctions without a date.
        keep_copies: Whether equal rows are all real.

    Returns:
        The dataset, from the earliest auction to the latest.

    Raises:
        ValueError: If the table could mean two things, or contradicts the rules.
    """
    ledger, marks = _clean(table, roles, cleaning)
    auctions = group_auctions(ledger, roles, table.whole, drop_incomplete, keep_copies)
    suspected_copies = False
    if not keep_copies:
        auctions, suspected_copies = _without_copies(ledger, auctions, roles, table.whole)
    dates = None
    if roles.options.date is not None:
        closing = ledger.frame[roles.options.date].groupby(auctions).max().to_numpy()
        order = closing.argsort(kind="stable")
        auctions, dates = order.argsort()[auctions], closing[order]

    frame = ledger.frame
    contracts = _contracts(frame, auctions, roles)
    all_real = any(cleaning.missing.get(name) == [] for name in roles.money)
    faced = face_auctions(ledger, auctions, contracts, roles, marks, all_real)
    _require_right_way_round(frame, table.whole, auctions, roles, cleaning)
    rival_low, rival_high = faced.view.bounds(roles.sign)
    if (np.isneginf(rival_low) & np.isposinf(rival_high)).all():
        raise ValueError("no auction shows a rival's bid or whether yours won; check the columns")
    clusters = [first_filled(frame[name], auctions) for name in roles.columns.cluster]
    log = FieldLog(
        terms=_terms(roles, contracts, faced.me),
        contracts=replace(contracts, types=faced.types),
        rival_low=rival_low + 0.0,
        rival_high=rival_high + 0.0,
        rivals_tied=faced.view.tied,
        own_bids=roles.sign * faced.view.own + 0.0,
        won=faced.view.won,
        keys=_keys(frame, auctions, roles),
        dates=dates,
        clusters=pd.factorize(key_codes(clusters))[0] if clusters else None,
        entries=faced.entries,
    )
    found = findings.Findings(
        types=["unknown" if np.isnan(faced.types).all() else "logged", "unknown"],
        suspected_copies=suspected_copies,
        filters=list(cleaning.where),
    )
    return field_dataset(log, _details(log, ledger, roles, found))


def _clean(
    table: Table, roles: FieldRoles, cleaning: Cleaning
) -> tuple[Ledger, dict[str, pd.Index]]:
    """The clean rows, and for each column the rows that it marks as withdrawn or void."""
    marks = void_rows(table, roles.options.void)
    shared = [*roles.shared, *filter(None, [roles.options.date])]
    table = unmerge(table, roles.columns.episode, shared, list(cleaning.where))
    frame = table.frame.copy(deep=False)
    for name in roles.money:
        worded = says_no_bid(frame[name])
        if worded.any():
            frame[name] = frame[name].mask(worded)
        if worded.any() and name in roles.columns.actions:
            marks[name] = frame.index[worded]
    ledger = clean_rows(replace(table, frame=frame), cleaning)
    for name in roles.amounts:
        ledger.replace({name: as_amounts(ledger.frame[name])})
    date = roles.options.date
    if date in roles.columns.context and not is_numeric(ledger.frame[date]):
        raise ValueError(f"{date!r} holds dates, which are no covariate; leave it out of context")
    if not roles.wide:
        for name in roles.columns.player:
            drop_non_bidders(ledger, name)
    return ledger, marks


def _require_right_way_round(
    frame: pd.DataFrame, whole: pd.DataFrame, auctions: Array, roles: FieldRoles, cleaning: Cleaning
) -> None:
    """Check the rules against the bidders' types, and against any column that marks winners."""
    if len(roles.columns.actions) != 1:
        return
    first = np.flatnonzero(auctions < SAMPLE_EPISODES)
    bids = frame[roles.columns.actions[0]].to_numpy(np.float64)[first]
    for name in roles.columns.types:
        if cleaning.missing.get(name) != [] and not roles.named_as_price:
            types = frame[name].to_numpy(np.float64)[first]
            require_no_costs_in_sale(types, bids, name, roles.mechanism)
    for title, column in whole.items() if roles.options.won is None else ():
        if AWARD_TITLE.fullmatch(words_of(str(title))):
            marked = says_won(column.loc[frame.index[first]])
            require_best_marked(marked, bids, auctions[first], str(title), roles.mechanism)


def _outline(frame: pd.DataFrame, auctions: Array, roles: FieldRoles) -> Log:
    """Each auction as an episode of two seats without gaps, to search for copies."""
    options, columns = roles.options, roles.columns

    def filled(name: str) -> pd.Series:
        column = first_filled(frame[name], auctions).reset_index(drop=True)
        if column.dtype.kind == "M":
            return column.astype(np.int64).rank(method="dense")
        return column.fillna(-1) if is_numeric(column) else column

    bids = [filled(name) for name in (*columns.actions[:2], options.price, options.won) if name]
    if len(bids) > 2 and options.price:  # where the price is one's own bid, it tells nothing more
        bids[1] = bids[1].mask(bids[1] == bids[0], -1)
    if len(bids) == 1:
        last = frame[roles.money[0]].groupby(auctions).last().fillna(-1)
        bids.append(last.mask(last == bids[0], -1))
    known = [name for name in (*roles.shared, *columns.types[:1], options.date) if name]
    rows = frame.index.to_numpy()[first_rows(auctions)]
    return Log(
        context=[filled(name) for name in known if name not in columns.cluster] + bids[2:],
        types=[],
        actions=bids[:2],
        rewards=[],
        cluster=[filled(name) for name in columns.cluster],
        seats=[None, None],
        rows=rows[:, None],
    )


def _without_copies(
    ledger: Ledger, auctions: Array, roles: FieldRoles, whole: pd.DataFrame
) -> tuple[Array, bool]:
    """Each row's auction once copies of whole auctions are gone, and whether some may remain."""
    outline = _outline(ledger.frame, auctions, roles)
    if sum(column.nunique() > 1 for column in outline.measured) < 2:
        return auctions, False  # one column of round prices repeats in any way
    keyed = roles.columns.row_a_player
    rows = ledger.frame.index
    firsts = Ledger(ledger.frame.iloc[first_rows(auctions), :0])
    outline, suspected = copies.without_copies(outline, firsts, None if keyed else whole)
    ledger.notes += firsts.notes
    kept = np.isin(auctions, auctions[rows.get_indexer(outline.rows[:, 0])])
    ledger.drop(~kept, COPY_REASON)
    return pd.factorize(auctions[kept])[0], suspected


def _contracts(frame: pd.DataFrame, auctions: Array, roles: FieldRoles) -> Contracts:
    """What the shared columns say of each auction. The bidder's own types come later."""

    def amounts(source: str | float | None, otherwise: float) -> Array:
        if isinstance(source, str):
            values = first_filled(frame[source], auctions).to_numpy(np.float64)
        else:
            values = np.full(auctions.max() + 1, source or 0.0)
        return np.where(values > 0, values, otherwise)

    numbers, labels = {}, {}
    for name in roles.columns.context:
        column = first_filled(frame[name], auctions)
        if is_numeric(column):
            numbers[name] = column.to_numpy(np.float64)
        else:
            labels[name] = as_words(column)
    return Contracts(
        sizes=amounts(roles.options.scale, np.nan),
        types=amounts(None, np.nan),
        least_bids=amounts(roles.least_bid, 0.0),
        greatest_bids=amounts(roles.greatest_bid, np.inf),
        numbers=numbers,
        labels=labels,
    )


def _keys(frame: pd.DataFrame, auctions: Array, roles: FieldRoles) -> Array:
    """Each auction's name, or else the number that a user sees beside its first row."""
    if not roles.columns.episode:
        return as_words(pd.Series(frame.index[first_rows(auctions)]))
    firsts = frame[roles.columns.episode].iloc[first_rows(auctions)]
    first, *others = (as_words(firsts[name]) for name in roles.columns.episode)
    for words in others:
        first = first + ", " + words
    return first


def _terms(roles: FieldRoles, contracts: Contracts, me: str | None) -> AuctionTerms:
    columns, options = roles.columns, roles.options
    own_column = me if roles.wide and me in columns.actions else None
    own_place = columns.actions.index(own_column) if own_column and len(columns.types) > 1 else 0
    return AuctionTerms(
        rules=roles.rules,
        scale=options.scale,
        numbers=tuple(contracts.numbers),
        labels=tuple(contracts.labels),
        least_bid=roles.least_bid,
        greatest_bid=roles.greatest_bid,
        type=columns.types[own_place] if columns.types else None,
        action=own_column or roles.money[0],
        episode=tuple(columns.episode),
        date=options.date,
        me=me,
    )


def _details(log: FieldLog, ledger: Ledger, roles: FieldRoles, found: findings.Findings) -> Json:
    """The ``details`` of the header."""
    takes_part = not np.isnan(log.own_bids).all()
    bidder = log.terms.me or ("you" if takes_part else "one more bidder")
    ledger.notes += _notes(log, roles)
    receipt = ledger.receipt(len(log), [bidder, "the best rival"], bins={})
    limits = {roles.least_name: roles.least_bid, "budget": roles.greatest_bid}
    settings = {name: limit for name, limit in limits.items() if limit is not None}
    outcomes = [name for name in (roles.options.won, roles.options.price) if name]
    columns = replace(roles.columns, reward=outcomes)
    return findings.header_details(receipt, columns, found, DeclaredRules(roles.rules, settings))


def _notes(log: FieldLog, roles: FieldRoles) -> list[str]:
    """The receipt's sentences on how the log will be read."""
    unrivalled = log.seen & np.isinf(log.rival_low)
    silent = np.isneginf(log.rival_low) & np.isposinf(log.rival_high)
    states = {
        "is seen in": log.seen & ~unrivalled,
        "is known to lie on one side of an amount in": ~log.seen & ~silent,
        "does not exist in": unrivalled,
        "is unknown in": silent,
    }
    counts = [f"{state} {among.sum():,}" for state, among in states.items() if among.any()]
    sentences = [
        "This is a field log, which keeps amounts as they are and has no bins. "
        f"Of its {len(log):,} auctions, the best valid rival bid {', and '.join(counts)}."
    ]
    entered = ~np.isnan(log.own_bids)
    if entered.any():
        sentences.append(f"You bid in {entered.sum():,} and won {(log.won == 1).sum():,}.")
    else:
        sentences.append("No bid is known to be yours, so a policy faces every logged bid.")
    if entered.sum() >= LEAST_ALL_WON and (log.won[entered] == 1).all():
        sentences.append(
            "Every bid of yours won. If your lost bids were left out, the rest are no fair sample, "
            "so add them."
        )
    unsized = np.isnan(log.contracts.sizes).sum()
    if roles.options.scale and unsized:
        sentences.append(f"{unsized:,} auction(s) have no {roles.options.scale!r} above 0.")
    if log.dates is not None and log.dates.dtype.kind == "M":
        first, last = log.dates[[0, -1]].astype("datetime64[D]")
        sentences.append(f"The auctions are in the order of their dates, from {first} to {last}.")
    return sentences
