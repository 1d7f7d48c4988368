"""A policy as a table for people and as CSV, in the log's own column names and units."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from ppenvs.core import progress
from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.files import PathLike
from ppenvs.core.grids import Grid
from pplearn.limits import MOST_CSV_ENTRIES
from pplearn.offline.fitting import Result
from pplearn.report.authorship import write_csv
from pplearn.report.text import Row, inert

BLOCK_ENTRIES = 2**20  # of the policy's table, which are in memory at once
DECIMALS = 6  # of a probability in the CSV; an action that rounds to 0 is left out
LEAST_SHOWN = 0.03  # a less likely action would only clutter a table or a figure
MOST_SHOWN = 4  # actions that fit in one cell of a printed table


class ColumnNames(NamedTuple):
    """What the user's file called the context, and the player's type and action."""

    context: str
    type: str
    action: str


def column_names(result: Result, seat: int | None = None) -> ColumnNames:
    """The names in the file behind ``result`` for a ``seat``, by default its player's."""
    player = result.task.player if seat is None else seat
    imports = result.task.data.provenance.imports
    columns = imports[0].columns if imports else {}

    def own(role: str, plain: str, grid: Grid) -> str:
        names = columns.get(role) or [plain]
        width = len(grid.names) or 1  # a seat has a column for each part
        first = min(player * width, max(len(names) - width, 0))
        return " / ".join(names[first : first + width])

    context = ", ".join(columns.get("context") or ["context"])
    spec = result.task.spec
    types, actions = spec.types[player], spec.actions[player]
    return ColumnNames(context, own("types", "type", types), own("actions", "action", actions))


def exact(value: object) -> str:
    """A number with all the digits that a price needs, a label as it is, or a vector of either."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list):
        return ", ".join(map(exact, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _value_or_ends(grid: Grid | None, values: Array) -> tuple[Array, ...]:
    """Some values of a grid, or the two ends of their bins."""
    if grid is None or grid.edges is None:
        return (values,)
    codes = np.searchsorted(grid.values, values.astype(float))
    return grid.edges[codes], grid.edges[codes + 1]


def _components(name: str, grid: Grid, codes: Array) -> Iterator[tuple[str, tuple[Array, ...]]]:
    """Each component's name with its values, or with the two ends of its bins."""
    values = grid.take(codes)
    if values.ndim == 1:
        yield name, _value_or_ends(grid, values)
        return
    titles = grid.names or [f"{name} {index}" for index in range(values.shape[1])]
    for title, column in zip(titles, values.T, strict=True):
        yield title, _value_or_ends(grid.parts.get(title), column)


def describe(grid: Grid, code: int) -> str:
    """The value or bin of ``grid`` that ``code`` stands for, in words."""
    components = []
    for _, ends in _components("", grid, np.array([code])):
        components.append(" to ".join(exact(end[0]) for end in ends))
    return ", ".join(components)


def busiest_contexts(result: Result, most: int) -> Array:
    """The codes of the ``most`` contexts with the most rows in the log of ``result``, in order."""
    contexts, rows = result.task.counts.contexts()
    return np.sort(contexts[np.argsort(-rows, kind="stable")[:most]])


def shown_observations(result: Result, most: int) -> tuple[Array, Array]:
    """The busiest contexts of ``result`` and a spread of its types, for ``most`` rows at most."""
    spread = np.linspace(0, len(result.own_types) - 1, most).round().astype(int)
    types = result.own_types[np.unique(spread)]
    return busiest_contexts(result, most // len(types)), types


def own_seats(result: Result) -> list[int]:
    """The seats whose logged play is like the player's: all, in a file of interchangeable ones."""
    task = result.task
    pooled = task.spec.symmetric and task.data.provenance.imports
    return list(range(task.spec.players)) if pooled else [task.player]


def logged_counts(result: Result, context: int) -> Array:
    """``[X, A]``: how often the player of ``result`` took each action in a ``context``."""
    spec, counts, player = result.task.spec, result.task.counts, result.task.player
    contexts, types, actions = spec.axes.split(counts.codes)
    here = contexts == context
    times = np.zeros((len(spec.types[player]), len(spec.actions[player])))
    for seat in own_seats(result):
        np.add.at(times, (types[seat][here], actions[seat][here]), counts.visits[here])
    return times


def likely_play(actions: Array, chances: Array) -> str:
    """The likely ``actions`` at one observation, with their ``chances`` if there are several."""
    likeliest = np.argsort(-chances, kind="stable")
    played = likeliest[chances[likeliest] >= min(LEAST_SHOWN, chances.max())]
    if len(played) == 1:
        return exact(actions[played[0]])
    shown = [f"{exact(actions[code])} ({chances[code]:.0%})" for code in played[:MOST_SHOWN]]
    return "; ".join(shown if len(played) <= MOST_SHOWN else [*shown, "..."])


def policy_rows(result: Result, most: int = 200) -> list[Row]:
    """Tabulate a policy for people.

    Args:
        result: The fit.
        most: The most rows. They cover the busiest contexts, and types spread over their grid.

    Returns:
        One row for each observation.
    """
    spec, player, names = result.task.spec, result.task.player, column_names(result)
    types, actions = spec.types[player], spec.actions[player].values
    contexts, shown_types = shown_observations(result, most)
    rows: list[Row] = []
    for context, table in zip(contexts, result.coded_policy.at(contexts), strict=True):
        times = logged_counts(result, context).sum(axis=1)
        for code in shown_types:
            row: dict[str, object] = {}
            if len(spec.contexts) > 1:
                row[names.context] = describe(spec.contexts, context)
            if len(types) > 1:
                row[names.type] = describe(types, code)
            row[f"learned {names.action}"] = likely_play(actions, table[code])
            row["times logged"] = int(times[code])
            rows.append(row)
    return rows


def _observed_columns(name: str, grid: Grid, codes: Array) -> Iterator[tuple[str, Array]]:
    """The CSV's columns for the context or the type. A grid of one value needs none."""
    if len(grid) == 1:
        return
    for title, ends in _components(name, grid, codes):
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
    for title, (values,) in _components(names.action, exact_actions, actions):
        yield title, values
    yield "probability", table[positions, types, actions].round(DECIMALS)


def _cells(column: Array) -> Array:
    """The text of each entry. Few are distinct, so each of those is worked out once."""
    distinct, places = np.unique(column, return_inverse=True)
    show = inert if column.dtype.kind == "U" else exact
    return np.array(list(map(show, distinct.tolist())), object)[places]


def _csv_rows(result: Result) -> Iterator[Iterable[str]]:
    contexts, types, actions = result.task.spec.policy_shape(result.task.player)
    step = max(BLOCK_ENTRIES // (types * actions), 1)
    for start in progress.counted("writing the table", range(0, contexts, step)):
        block = np.arange(start, min(start + step, contexts))
        titles, columns = zip(*_csv_columns(result, block), strict=True)
        if not start:
            yield map(inert, titles)
        yield from zip(*map(_cells, columns), strict=True)


def write_policy_csv(result: Result, path: PathLike) -> None:
    """Write a row for each context, type and action that a policy may play, with its probability.

    Args:
        result: The fit.
        path: The file, which is replaced if it exists.

    Raises:
        TooLargeError: If the policy's table has too many entries.
    """
    contexts, types, actions = result.task.spec.policy_shape(result.task.player)
    if contexts * types * actions > MOST_CSV_ENTRIES:
        raise TooLargeError(
            f"a policy for {contexts:,} contexts is too large for a CSV; save it and call "
            "probabilities"
        )
    write_csv(path, _csv_rows(result))
