"""``import_log``: a table of past episodes as a dataset.

It checks the arguments and chooses the kind of log. A log goes on grids wherever its arguments and
its rows allow that, and is otherwise a field log.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ppenvs.core.checks import choice, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.progress import working
from ppenvs.core.spec import OBJECTIVES
from ppenvs.data.dataset import Dataset
from ppenvs.importing import arguments
from ppenvs.importing.arguments import (
    Bins,
    Columns,
    FieldOptions,
    GridOptions,
    IrregularLogError,
    Names,
    column_names,
    suits_field,
)
from ppenvs.importing.cleaning.rows import Cleaning
from ppenvs.importing.field.importer import field_cleaning, import_field
from ppenvs.importing.field.roles import FieldRoles, field_argument
from ppenvs.importing.grids.importer import grid_cleaning, import_on_grids
from ppenvs.importing.grids.parts import leading_columns
from ppenvs.importing.offers import importer as offers
from ppenvs.importing.reading.files import read_table
from ppenvs.importing.reading.numerals import Convention
from ppenvs.importing.reading.table import Request, Table
from ppenvs.mechanisms import KnownRules, Mechanism
from ppenvs.mechanisms.base import Choice


@working("importing")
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
    rules: str | Mechanism | type[Mechanism] | None = None,
    settings: Mapping[str, Choice] | None = None,
    objective: str = "profit",
    episode: Names = None,
    player: Names = None,
    group_size: int | None = None,
    symmetric: bool | None = None,
    buyer: str | None = None,
    cluster: Names = None,
    step: str | None = None,
    scale: str | None = None,
    me: str | int | Sequence[str | int] | None = None,
    won: str | None = None,
    price: str | None = None,
    date: str | None = None,
    void: Mapping[str, object] | None = None,
    bins: Bins = None,
    where: Mapping[str, object] | None = None,
    missing: Mapping[str, object] | None = None,
    drop_incomplete: bool = False,
    keep_copies: bool = False,
    labels: Names = None,
    sheet: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8",
    date_format: str | None = None,
) -> Dataset:
    """Turn a table of past episodes into a dataset in memory.

    A row is either a whole episode, with a column for each player's action, or one player's part
    in it, with ``episode`` or ``group_size`` to group the rows.

    Under auction rules, a log that does not fit a fixed number of seats with known types is a field
    log, which keeps its money as it is and has no bins. That is so of bids alone, of groups of
    mixed sizes, and wherever ``scale``, ``me``, ``won``, ``price``, ``date`` or ``void`` is given
    or a setting names a column.

    With ``rules="bargaining"`` a row is an offer, and the log has several moves.

    Args:
        table: A DataFrame, or the path of a text, Excel, Stata or Parquet file.
        actions: What each player did: a column for each, or one column if a row is one player.
            Under rules whose bids have several parts, list each player's parts in turn.
        types: What each player alone knew, such as its value or cost, likewise. With ``reward``,
            an empty list declares that the players knew nothing but the context.
        context: The columns that all players saw. Their combinations are the contexts. In a field
            log they are covariates, which may be numbers or labels.
        reward: What each player earned, likewise. With two players and a row an episode, one
            column is player 0's reward in a zero-sum game. Give this or ``rules``.
        reward_range: The least and the most that an episode could pay, in the log's units: player
            0's if zero-sum, and otherwise everyone's. Reward columns certify nothing without it.
        deterministic: Declares that equal contexts, types and actions always pay the same.
        action_values: For each player, every action that was allowed, logged or not. One list
            serves all players. For bids of several parts, a list holds the levels of a part.
        rules: The mechanism from which to work out rewards: a name such as ``"first_price"``, or a
            ``Mechanism``.
        settings: The mechanism's settings, such as ``{"reserve": 50}``, in the log's currency. A
            ``reserve``, a ``budget`` or a tender's ``floor`` may name a column.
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
        step: In a table of offers, the column that numbers a negotiation's rows. By default they
            are in the order of ``date``, or else of the file.
        scale: The column of each contract's size, such as an estimate or an appraisal.
        me: The user's own firm in the ``player`` column, or its column among ``actions``. A list
            gives all its names. Without it, a field log's policy is for one more bidder, who faces
            every logged bid.
        won: The column that says whether a row's bid won, or who did.
        price: The column of the best rival bid, which may be blank, or of the winning price.
        date: The column of dates, which put the auctions in order.
        void: For some columns, the value or the list of values that mark a bid as withdrawn or
            void. By default, columns such as "Status" are searched for the usual words.
        bins: The most values that a numeric type or action may have before it is binned. Or, for
            some columns by name, that number or the bins' edges.
        where: For some columns, the value or the list of values of the rows to keep. A value may be
            a range of numbers or dates: ``slice(2010, 2014)``, ``"2010..2014"`` or ``">=2010"``.
        missing: For some columns, the value or the list of values that stand for an empty cell.
            An empty list declares that every value in the column is real.
        drop_incomplete: Whether to drop the episodes that have an empty cell.
        keep_copies: Declares that equal rows are all real, so that none is taken for a copy.
        labels: The columns to take as text, even where they look like numbers.
        sheet: The sheet of a workbook. By default, the one that has the columns. ``"*"`` joins
            all that have them, and their names are then the column ``sheet``.
        decimal: The decimal mark, ``"."`` or ``","``. By default, the cells show it.
        encoding: The encoding of a text file that has no byte-order mark.
        date_format: How dates are written, such as ``"%d/%m/%Y"``. By default, the cells show it.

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
        group_size=None if group_size is None else whole_number("group_size", group_size),
    )
    bins = arguments.whole_counts(bins)
    cells = arguments.CellOptions(
        bins=bins,
        labels=column_names("labels", labels),
        where=arguments.value_lists("where", where),
        missing=arguments.value_lists("missing", missing),
        date_format=date_format,
    )
    field = FieldOptions(
        scale=arguments.one_column("scale", scale),
        me=None if me is None else [str(name) for name in np.ravel(me)] or None,
        won=arguments.one_column("won", won),
        price=arguments.one_column("price", price),
        date=arguments.one_column("date", date),
        void=None if void is None else arguments.value_lists("void", void),
    )
    on_grids = GridOptions(
        objective=choice("objective", objective, OBJECTIVES),
        types_given=types is not None,
        action_values=action_values,
        reward_range=reward_range,
        deterministic=deterministic,
        symmetric=symmetric,
        buyer=buyer,
        bins=bins,
    )
    convention = Convention.given(decimal)
    arguments.require_one_reward(columns, rules is not None, bool(settings))

    def read(names: list[str], cleaning: Cleaning) -> tuple[Table, Columns]:
        cells.require_among(names)
        wanted = list(dict.fromkeys([*names, *cleaning.where]))
        request = Request(wanted, cleaning.numeric, sheet, convention, encoding)
        found = read_table(table, replace(request, covariates=cleaning.covariates))
        for name in columns.context:
            if len(found.frame) and name in found.frame and found.frame[name].isna().all():
                raise ValueError(f"{name!r} has no values; fill it in, or leave it out of context")
        return found, columns.within(found.implied_key)

    if rules == offers.OFFER_RULES:
        named = offers.offer_columns(columns, column_names("step", step), field, on_grids)
        terms = offers.Terms.of(settings)
        cleaning = offers.offer_cleaning(cells, named)
        found, keyed = read(named.used, cleaning)
        named = replace(named, episode=keyed.episode)
        return offers.import_offers(found, named, cleaning, terms, on_grids, drop_incomplete)
    if step is not None:
        raise ValueError("step belongs to a table of offers, whose rules are bargaining")

    bare = None if rules is None else KnownRules.of(rules, {}, objective)
    may_be_field = bare is not None and suits_field(bare)
    reason = field_argument(columns, field, settings or {}, bare)
    if reason is None:
        known = None if rules is None else KnownRules.of(rules, settings, objective)
        leading_columns(columns, known).require_seats()
        cleaning = grid_cleaning(cells, columns, under_rules=known is not None)
        try:
            found, keyed = read(columns.used, cleaning)
            return import_on_grids(
                found, keyed, known, cleaning, on_grids, drop_incomplete, keep_copies
            )
        except IrregularLogError:
            if not may_be_field:
                raise
    if bare is None or not may_be_field:
        raise ValueError(
            f"{reason} makes a field log, which needs the profit objective and rules under which "
            "the best bid wins one item: first_price, second_price, all_pay or procurement"
        )
    if buyer is not None:
        raise ValueError("buyer belongs to rules with a buyer and a seller, so leave it out")

    limits = {**bare.settings, **(settings or {})}
    roles = FieldRoles(columns, field, bare.name, bare.mechanism, limits)
    cleaning = field_cleaning(cells, roles)
    found, keyed = read(roles.used, cleaning)
    return import_field(
        found, replace(roles, columns=keyed), cleaning, drop_incomplete, keep_copies
    )
