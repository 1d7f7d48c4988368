"""A policy as a CSV file, in the log's own column names and units."""

from collections.abc import Iterable, Iterator
from math import prod

import numpy as np

from ppenvs.core import progress
from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.files import PathLike
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from ppenvs.data.field_rows import FIELD
from ppenvs.data.format import CONTINUOUS
from pplearn.limits import MOST_CSV_ENTRIES
from pplearn.offline.fitting import Result
from pplearn.report.authorship import write_csv
from pplearn.report.histories import histories
from pplearn.report.labels import components, describe, exact
from pplearn.report.names import column_names
from pplearn.report.sections import require_result
from pplearn.report.text import inert

BLOCK_ENTRIES = 2**20  # of the policy's table, which are in memory at once
BLOCK_STATES = 2**14  # whose histories are in memory as text at once
DECIMALS = 6  # of a probability; an action that rounds to 0 is left out
WRITING = "writing the table"


def _observed_columns(name: str, grid: Grid, codes: Array) -> Iterator[tuple[str, Array]]:
    """The CSV's columns for the context or the type. A grid of one value needs none."""
    if len(grid) == 1:
        return
    for title, ends in components(name, grid, codes):
        titles = [title] if len(ends) == 1 else [f"{title} from", f"{title} to"]
        yield from zip(titles, ends, strict=True)


def _csv_columns(result: Result, contexts: Array) -> Iterator[tuple[str, Array]]:
    spec, player, names = result.policy.spec, result.task.player, column_names(result)
    table = result.policy.at(contexts)
    positions, types, actions = np.nonzero(table >= 10.0**-DECIMALS)
    yield from _observed_columns(names.context, spec.contexts, contexts[positions])
    yield from _observed_columns(names.type, spec.types[player], types)
    grid = spec.actions[player]
    exact_actions = Grid(grid.values, names=grid.names)  # a policy plays a bin's value
    for title, (values,) in components(names.action, exact_actions, actions):
        yield title, values
    yield "probability", table[positions, types, actions].round(DECIMALS)


def _cells(column: Array) -> Array:
    """The text of each entry. Few are distinct, so each of those is worked out once."""
    distinct, places = np.unique(column, return_inverse=True)
    show = inert if column.dtype.kind == "U" else exact
    return np.array(list(map(show, distinct.tolist())), object)[places]


def _one_move_rows(result: Result) -> Iterator[Iterable[str]]:
    contexts, types, actions = result.task.spec.policy_shape(result.task.player)
    step = max(BLOCK_ENTRIES // (types * actions), 1)
    for start in progress.counted(WRITING, range(0, contexts, step)):
        block = np.arange(start, min(start + step, contexts))
        titles, columns = zip(*_csv_columns(result, block), strict=True)
        if not start:
            yield map(inert, titles)
        yield from zip(*map(_cells, columns), strict=True)


def _tree_rows(result: Result) -> Iterator[list[str]]:
    spec, seat = result.task.spec, result.task.player
    own = result.task.data.protocol().tree.information[seat]
    table = result.policy.table[0]

    types = [inert(describe(spec.types[seat], code)) for code in range(len(spec.types[seat]))]
    labels = list(map(exact, spec.actions[seat].values))
    actions = list(map(inert, labels))
    yield [inert(column_names(result).type), "step", "so far", "action", "probability"]
    for start in progress.counted(WRITING, range(1, len(table), BLOCK_STATES)):
        states = np.arange(start, min(start + BLOCK_STATES, len(table)))
        for state, history in zip(states, histories(spec, own, states, labels), strict=True):
            situation = [types[own.types[state]], str(own.steps[state]), inert(history)]
            for action in np.flatnonzero(table[state] >= 10.0**-DECIMALS):
                yield [*situation, actions[action], exact(table[state, action].round(DECIMALS))]


def has_table(spec: Spec, player: int) -> bool:
    """Whether the policy of a ``player`` on the grids of ``spec`` is small enough for a CSV."""
    return bool(spec.stages) or prod(spec.policy_shape(player)) <= MOST_CSV_ENTRIES


def require_table(data: Dataset, player: int) -> None:
    """Refuse a log whose policy has no table that a CSV file can hold.

    Args:
        data: The log.
        player: The policy's seat.

    Raises:
        ValueError: If the policy bids in continuous money.
        TooLargeError: If its table has too many entries.
    """
    if data.header.kind in (FIELD, CONTINUOUS):
        raise ValueError("a bid function has no table: save the policy, and run pplearn bid")
    if not has_table(data.spec, data.spec.seat(player)):
        contexts = len(data.spec.contexts)
        raise TooLargeError(
            f"a policy for {contexts:,} contexts is too large for a CSV; save it and call "
            "probabilities"
        )


def write_policy_csv(result: Result, path: PathLike) -> None:
    """Write a row for each situation and action that a policy may play, with its probability.

    Args:
        result: The fit. A situation is a context and a type, or with several moves a type and a
            history.
        path: The file, which is replaced if it exists.

    Raises:
        ValueError: If the policy bids in continuous money.
        TooLargeError: If its table has too many entries.
    """
    require_result(result)
    require_table(result.task.data, result.task.player)
    write_csv(path, _tree_rows(result) if result.task.spec.stages else _one_move_rows(result))
