"""``import_log``: a table of past episodes as a dataset.

The steps are to read the table, clean its rows, arrange them into episodes, put right or refuse
what would mislead a learner, put the columns on grids, and work out the rewards.
"""

from collections.abc import Mapping, Sequence

import pandas as pd

from ppenvs.core.checks import choice
from ppenvs.core.files import PathLike
from ppenvs.core.spec import OBJECTIVES
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import Header, to_table
from ppenvs.importing import arguments, description, findings, repairs, screening
from ppenvs.importing import rewards as paying
from ppenvs.importing.bins import Bins
from ppenvs.importing.cleaning import clean_rows
from ppenvs.importing.episodes import arrange
from ppenvs.importing.grids import code_log
from ppenvs.importing.log import Columns, Names, column_names
from ppenvs.importing.numerals import MARKS, Convention
from ppenvs.importing.reading import read_table
from ppenvs.importing.table import Request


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
    choice("objective", objective, OBJECTIVES)
    known = arguments.known_rules(columns, rules, settings, objective)
    labels = column_names("labels", labels)
    cleaning = arguments.cleaning_for(columns, known, bins, labels, where, missing)
    convention = Convention()
    if decimal is not None:
        convention = Convention(choice("decimal", decimal, MARKS), "the decimal option")

    names = list(dict.fromkeys([*columns.used, *cleaning.where]))
    read = read_table(table, Request(names, cleaning.numeric, sheet, convention, encoding))
    ledger = clean_rows(read, cleaning)
    log = arrange(ledger, columns, drop_incomplete, keep_copies)
    arguments.require_suitable(log, known, objective, symmetric, buyer)
    log = paying.reward_for_each_seat(log)

    screening.require_own_bids(log, known)
    suspected_copies = False
    if not keep_copies:
        whole = None if columns.row_a_player else read.whole
        log, suspected_copies = repairs.without_copies(log, ledger, whole)
    if known:
        all_real = [name for name, values in cleaning.missing.items() if not values]
        declared = columns.actions if action_values is not None else []
        screening.require_no_placeholders(log, known, all_real + declared)
    allowed = arguments.allowed_actions(action_values, log.players)
    log, ranked = repairs.in_real_seats(log, ledger, columns, known, symmetric, buyer)
    if symmetric is None:
        same_actions = allowed is None or all(own == allowed[0] for own in allowed)
        symmetric = not any(log.seats) and same_actions and (not known or known.mechanism.alike)

    coded = code_log(log, bins, known, symmetric, allowed)
    spec, rewards = paying.work_out(coded.spec(objective, symmetric), log, columns, known)
    if reward_range is not None:
        spec = paying.declare_range(spec, reward_range, rewards, log.rows)
    if deterministic:
        spec = paying.declare_deterministic(spec, coded.codes, rewards, log.rows)
    if types is None:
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
        sorted_by=findings.sorted_by(log),
        filters=list(cleaning.where),
    )
    details = description.header_details(log, spec, ledger, columns, known, found)
    rows = to_table(spec, coded.codes + rewards)
    for name, values in description.optional_columns(log, spec).items():
        rows = rows.append_column(name, [values])
    return Dataset(Header(spec, None, details), [rows])
