"""A policy as a table for people and as CSV, in the log's own column names and units."""

import csv
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.files import PathLike, replacing
from ppenvs.core.grids import Grid
from pplearn.offline.fitting import Result

MOST_CSV_ENTRIES = 10**8  # of the policy's table
BLOCK_ENTRIES = 2**20
LEAST_WRITTEN = 1e-6
LEAST_SHOWN = 0.03


class Names(NamedTuple):
    context: str
    type: str
    action: str


def column_names(result: Result) -> Names:
    """What the user's file called the context, and the player's type and action."""
    given, seat = result.task.data.header.details.get("columns", {}), result.task.player
    found = [
        given.get(role) or [plain]
        for role, plain in zip(("context", "types", "actions"), Names._fields, strict=True)
    ]
    return Names(", ".join(found[0]), *(names[min(seat, len(names) - 1)] for names in found[1:]))


def exact(value: Any) -> str:
    """A number with all the digits that a price needs, a label as it is, or a vector of either."""
    value = value.tolist() if hasattr(value, "tolist") else value
    if isinstance(value, list):
        return ", ".join(map(exact, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _bin_ends(grid: Grid, values: Array) -> tuple[Array, Array]:
    edges, codes = np.asarray(grid.edges), np.searchsorted(grid.values, values.astype(float))
    return edges[codes], edges[codes + 1]


def _components(name: str, grid: Grid, codes: Array) -> list[tuple[str, tuple[Array, ...]]]:
    """Each component's name with its values, or with the two ends of its bins."""
    values = grid.take(codes)
    if values.ndim == 1:
        return [(name, (values,) if grid.edges is None else _bin_ends(grid, values))]
    names = grid.names or [f"{name} {index}" for index in range(values.shape[1])]
    return [
        (each, _bin_ends(grid.parts[each], column) if each in grid.parts else (column,))
        for each, column in zip(names, values.T, strict=True)
    ]


def describe(name: str, grid: Grid, code: int) -> str:
    """One value of a grid in words."""
    return ", ".join(
        " to ".join(exact(end[0]) for end in ends)
        for _, ends in _components(name, grid, np.array([code]))
    )


def busiest_contexts(result: Result, most: int) -> Array:
    """The codes of the contexts with the most rows, in order."""
    contexts, rows = result.task.counts.contexts()
    return np.sort(contexts[np.argsort(-rows, kind="stable")[:most]])


def policy_rows(result: Result, most: int = 200) -> list[dict[str, Any]]:
    """At most ``most`` rows, one for each observation: the busiest contexts, and types spread over their grid."""
    spec, seat, counts, names = (
        result.task.spec,
        result.task.player,
        result.task.counts,
        column_names(result),
    )
    kinds, actions = spec.types[seat], spec.actions[seat].values
    types = np.unique(np.linspace(0, len(kinds) - 1, most).round().astype(int))
    contexts, rows = busiest_contexts(result, most // len(types)), []
    for context, table in zip(contexts, result.policy.at(contexts), strict=True):
        here = counts.codes[0] == context
        seats = range(spec.players) if spec.symmetric else [seat]
        logged = sum(
            np.bincount(counts.codes[1 + i][here], counts.visits[here], len(kinds)) for i in seats
        )
        for kind in types:
            chances = table[kind]
            played = [
                a
                for a in np.argsort(-chances, kind="stable")
                if chances[a] >= min(LEAST_SHOWN, chances.max())
            ]
            advice = [
                exact(actions[a]) + (f" ({chances[a]:.0%})" if len(played) > 1 else "")
                for a in played[:4]
            ]
            row: dict[str, Any] = {}
            if len(spec.contexts) > 1:
                row[names.context] = describe(names.context, spec.contexts, context)
            if len(kinds) > 1:
                row[names.type] = describe(names.type, kinds, kind)
            row[f"learned {names.action}"] = "; ".join(advice) + (
                "; ..." if len(played) > 4 else ""
            )
            rows.append(row | {"times logged": int(np.asarray(logged)[kind])})
    return rows


def _inert(text: str) -> str:
    """Text that a spreadsheet will not run as a formula."""
    return (
        f"'{text}"
        if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
        else text
    )


def _csv_columns(result: Result, contexts: Array) -> Iterator[tuple[str, Array]]:
    spec, seat, names = result.task.spec, result.task.player, column_names(result)
    table = result.policy.at(contexts)
    where = np.nonzero(table >= LEAST_WRITTEN)
    for name, grid, codes in (
        (names.context, spec.contexts, contexts[where[0]]),
        (names.type, spec.types[seat], where[1]),
    ):
        for title, ends in _components(name, grid, codes) if len(grid) > 1 else ():
            yield from zip(
                [title] if len(ends) == 1 else [f"{title} from", f"{title} to"], ends, strict=True
            )
    for title, (values,) in _components(names.action, Grid(spec.actions[seat].values), where[2]):
        yield title, values
    yield "probability", table[where].round(6)


def write_policy_csv(result: Result, path: PathLike) -> None:
    """One row for each context, type and action that the policy may play, with its probability."""
    contexts, types, actions = result.task.spec.policy_shape(result.task.player)
    if contexts * types * actions > MOST_CSV_ENTRIES:
        raise TooLargeError(
            f"a policy for {contexts:,} contexts is too large for a CSV; save it and call probabilities"
        )
    step = max(BLOCK_ENTRIES // (types * actions), 1)
    with (
        replacing(path) as temporary,
        open(temporary, "w", encoding="utf-8-sig", newline="") as file,
    ):
        writer = csv.writer(file)
        for start in range(0, contexts, step):
            titles, columns = zip(
                *_csv_columns(result, np.arange(start, min(start + step, contexts))), strict=True
            )
            if not start:
                writer.writerow(map(_inert, titles))
            cells = [
                map(_inert if column.dtype.kind == "U" else exact, column.tolist())
                for column in columns
            ]
            writer.writerows(zip(*cells, strict=True))
