"""Imports a log with a fixed number of seats, whose columns go on grids.

The steps are to clean the rows, arrange them into episodes, put right or refuse what would mislead
a learner, put the columns on grids, and work out the rewards.
"""

import pandas as pd

from ppenvs.data.dataset import Dataset
from ppenvs.data.format import Header, to_table
from ppenvs.importing.arguments import (
    CellOptions,
    Columns,
    GridOptions,
    IrregularLogError,
    suits_field,
)
from ppenvs.importing.cleaning.rows import Cleaning, clean_rows
from ppenvs.importing.episodes import findings
from ppenvs.importing.episodes.copies import without_copies
from ppenvs.importing.episodes.direction import check_for_swap, require_no_costs_in_sale
from ppenvs.importing.episodes.grouping import arrange
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.grids import description, screening, suitability
from ppenvs.importing.grids import rewards as paying
from ppenvs.importing.grids.coded_log import code_log
from ppenvs.importing.grids.parts import Packing
from ppenvs.importing.grids.resolution import fine_enough, may_refine
from ppenvs.importing.grids.seats import in_real_seats
from ppenvs.importing.reading.table import Table
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import plain_title
from ppenvs.mechanisms import KnownRules


def grid_cleaning(cells: CellOptions, columns: Columns, under_rules: bool) -> Cleaning:
    """How to treat the cells of a log with a fixed number of seats."""
    named = dict.fromkeys(columns.by_seat + cells.binned)
    numeric = [name for name in named if name not in cells.labels]
    return Cleaning.asked(cells, numeric, money=columns.by_seat if under_rules else [])


def import_on_grids(
    table: Table,
    columns: Columns,
    known: KnownRules | None,
    cleaning: Cleaning,
    options: GridOptions,
    drop_incomplete: bool,
    keep_copies: bool,
) -> Dataset:
    """Turn a table into a log on grids.

    Args:
        table: The table as it was read.
        columns: The role of each column.
        known: The declared rules, or None if rewards come from columns.
        cleaning: How to treat the cells.
        options: What the user declared of the game.
        drop_incomplete: Whether to drop the episodes that have an empty cell.
        keep_copies: Whether equal rows are all real.

    Returns:
        The dataset.

    Raises:
        IrregularLogError: If the rows have a trait of field logs.
        ValueError: If the arguments contradict the table, or it could mean two things.
    """
    symmetric = options.symmetric
    ledger = clean_rows(table, cleaning)
    log = arrange(ledger, columns, drop_incomplete, keep_copies)
    packing = None
    if known and known.several_parts:
        packing, log = Packing.of(log, columns, known)
        ledger.notes.append(packing.note)
    suitability.require_suitable(log, known, options.objective, symmetric, options.buyer)
    log = paying.reward_for_each_seat(log)

    screening.require_own_bids(_views(log, packing)[0], known)
    suspected_copies = False
    if not keep_copies:
        whole = None if columns.row_a_player else _whole(table, columns, packing)
        log, suspected_copies = without_copies(log, ledger, whole)
    if known:
        all_real = [name for name, values in cleaning.missing.items() if not values]
        declared = columns.actions if options.action_values is not None else []
        for part in packing.by_part(log) if packing else [log]:
            screening.require_no_placeholders(part, known, all_real + declared)
        if suits_field(known) and columns.types[0] not in all_real:
            _require_right_way_round(log.sample(), known, ledger)
    if packing:
        allowed = suitability.allowed_actions(options.action_values, packing.bids.width, "parts")
    else:
        allowed = suitability.allowed_actions(options.action_values, log.players)
    log, ranked = in_real_seats(
        log, ledger, columns, known, symmetric, options.buyer, _views(log, packing)
    )
    if known and suits_field(known) and options.action_values is None:
        _require_one_size(log)
    if symmetric is None:
        same_actions = bool(packing) or not allowed or all(own == allowed[0] for own in allowed)
        symmetric = not any(log.seats) and same_actions and (not known or known.mechanism.alike)

    if packing:
        coded = packing.code(log, options.bins, allowed)
    else:
        coded = code_log(log, options.bins, known, symmetric, allowed)
    if known and may_refine(log, known, options):
        coded = fine_enough(coded, log, known, ledger)
    if packing:
        log = packing.totals(log)
    spec = coded.spec(options.objective, symmetric)
    spec, rewards = paying.work_out(spec, log, columns, known, coded)
    if options.reward_range is not None:
        spec = paying.declare_range(spec, options.reward_range, rewards, log.rows)
    if options.deterministic:
        spec = paying.declare_deterministic(spec, coded.codes, rewards, log.rows)
    if not options.types_given:
        raise ValueError(
            "say what each player alone knew, such as its value or cost, with types. If the "
            "players knew nothing that the table lacks, declare that with types=[] (--no-types). "
            "If they did, the log cannot show what another action would have earned"
        )

    found = findings.Findings(
        types=findings.type_statuses(log, under_rules=known is not None),
        actions_declared=allowed is not None,
        binned=findings.binned_roles(spec),
        ranked_seats=ranked,
        suspected_copies=suspected_copies,
        filters=list(cleaning.where),
    )
    details = description.grid_details(log, spec, ledger, columns, known, found)
    rows = to_table(spec, coded.codes + rewards)
    for name, values in description.optional_columns(log, spec).items():
        rows = rows.append_column(name, [values])
    return Dataset(Header(spec, None, details), [rows])


def _views(log: Log, packing: Packing | None) -> list[Log]:
    """The log in single amounts: itself, or if it is packed, its totals and then each part."""
    return [packing.totals(log), *packing.by_part(log)] if packing else [log]


def _whole(table: Table, columns: Columns, packing: Packing | None) -> pd.DataFrame:
    """The table's columns, less the packed ones, which must not pass for an episode's name."""
    if packing is None:
        return table.whole
    packed = set(map(plain_title, columns.by_seat))
    return table.whole.loc[:, [plain_title(title) not in packed for title in table.whole.columns]]


def _require_one_size(log: Log) -> None:
    """Contracts of many sizes make a field log, unless every bidder's own type is known."""
    if "unknown" in findings.type_statuses(log, under_rules=True) and screening.sizes_differ(log):
        raise IrregularLogError("the contracts differ too much in size to share a grid")


def _require_right_way_round(log: Log, known: KnownRules, ledger: Ledger) -> None:
    """Look for swapped columns, and for a tender that a bidder took for a first-price auction."""
    statuses = findings.type_statuses(log, under_rules=True)
    if "logged" not in statuses:
        return
    seat = statuses.index("logged")
    types, bids = log.types[seat], log.actions[seat]
    if "unknown" in statuses:
        require_no_costs_in_sale(types.to_numpy(), bids.to_numpy(), types.name, known.mechanism)
    ledger.notes += check_for_swap(types, bids, known.mechanism)
