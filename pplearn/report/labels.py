"""A grid's values and a policy's choices, as text."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, spaced_codes
from ppenvs.policies import Policy
from pplearn.report.numbers import Format, chance
from pplearn.report.text import Row, in_words, plain

LEAST_SHOWN = 0.03  # a less likely action would only clutter a table or a figure
MOST_SHOWN = 4  # actions that fit in one cell of a printed table
EVEN = 1.5  # the greatest ratio between chances that are called about equal
SHOWN_TYPES = 8  # of a policy, which are enough to read between
MOST_ROWS = 24  # which fill a terminal
LONG_FRACTION = re.compile(r"-?\d+\.\d{5,}(e[-+]\d+)?")
PRICED_MOVE = re.compile(r"(offer|ask|bid) (-?(?:0|[1-9]\d*)(?:\.\d*[1-9])?(?:e[-+]\d+)?)")
"""An action of a game of several moves that names a price, which it does to ten digits."""


def exact(value: object) -> str:
    """A number with all the digits that a price needs, a label as it is, or a vector of either."""
    value = plain(value)
    if isinstance(value, list):
        return ", ".join(map(exact, value))
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _value_or_ends(grid: Grid | None, values: Array) -> tuple[Array, ...]:
    """Some values of a grid, or the two ends of their bins."""
    if grid is None or grid.edges is None:
        return (values,)
    codes = np.searchsorted(grid.values, values.astype(float))
    return grid.edges[codes], grid.edges[codes + 1]


def components(name: str, grid: Grid, codes: Array) -> Iterator[tuple[str, tuple[Array, ...]]]:
    """Split some points of a grid into their components.

    Args:
        name: The grid's name, for components that have none.
        grid: The grid.
        codes: The points ``[n]``.

    Yields:
        Each component's name with its values ``[n]``, or with the two ends of its bins.
    """
    values = grid.take(codes)
    if values.ndim == 1:
        yield name, _value_or_ends(grid, values)
        return
    titles = grid.names or [f"{name} {index}" for index in range(values.shape[1])]
    for title, column in zip(titles, values.T, strict=True):
        yield title, _value_or_ends(grid.parts.get(title), column)


def describe(grid: Grid, code: int) -> str:
    """The value or bin of ``grid`` that ``code`` stands for, with all its digits."""
    texts = []
    for _, ends in components("", grid, np.array([code])):
        texts.append(" to ".join(exact(end[0]) for end in ends))
    return ", ".join(texts)


def _with_short_prices(texts: list[str]) -> list[str]:
    moves = [PRICED_MOVE.fullmatch(text) for text in texts]
    show = Format.for_prices([float(move[2]) for move in moves if move])
    pairs = zip(moves, texts, strict=True)
    return [f"{move[1]} {show(float(move[2]))}" if move else text for move, text in pairs]


def labels(grid: Grid) -> list[str]:
    """Each value or bin of a ``grid`` of types or actions, with its numbers in one format."""
    if grid.values.dtype.kind not in "iuf" or grid.parts:
        return _with_short_prices([describe(grid, code) for code in range(len(grid))])
    if grid.edges is None:
        return prices(grid)
    show = Format.for_prices(grid.edges)
    return list(map(show.span, grid.edges[:-1], grid.edges[1:]))


def prices(grid: Grid) -> list[str]:
    """What is played for each code of a ``grid`` of actions, which for a bin is one number."""
    if grid.values.dtype.kind not in "iuf":
        return labels(grid)
    show = Format.for_prices(grid.values)
    return [" / ".join(map(show, np.atleast_1d(value))) for value in grid.values]


def context_label(grid: Grid, code: int) -> str:
    """One context. A whole number may be a year or a postcode, so its digits are not grouped."""
    if grid.edges is not None:
        return labels(grid)[code]
    parts = components("", grid, np.array([code]))
    return ", ".join(" to ".join(_short(end[0]) for end in ends) for _, ends in parts)


def _short(part: object) -> str:
    """A part of a context. Beside labels, a number is stored as text with all its digits."""
    part = plain(part)
    if isinstance(part, str) and LONG_FRACTION.fullmatch(part):
        part = float(part)
    if not isinstance(part, float):
        return str(part)
    return Format.for_prices([part])(part) if part % 1 else f"{part:z.0f}"


def _likely(actions: Sequence[str], chances: Array) -> list[str]:
    """The likeliest actions, each with its chance if there are several, and a word for the rest."""
    if len(actions) > MOST_SHOWN and chances.max() <= EVEN * chances.min():
        return ["any, about equally often"]
    likeliest = np.argsort(-chances, kind="stable")
    played = likeliest[chances[likeliest] >= min(LEAST_SHOWN, chances.max())]
    if chances.max() > 1 - LEAST_SHOWN:
        return [actions[played[0]]]
    shown = played[:MOST_SHOWN]
    texts = [f"{actions[code]} ({chance(chances[code])})" for code in shown]
    rest = 1 - chances[shown].sum()
    return texts if rest < LEAST_SHOWN else [*texts, f"others ({chance(rest)})"]


def likely_play(actions: Sequence[str], chances: Array) -> str:
    """A table's cell with the likely ``actions``, and their ``chances`` if there are several."""
    return "; ".join(_likely(actions, chances))


def choice(actions: Sequence[str], chances: Array) -> str:
    """The end of a sentence that advises ``actions`` with these ``chances``."""
    texts = _likely(actions, chances)
    return (
        f"choose {texts[0]}." if len(texts) == 1 else f"choose at random among {in_words(texts)}."
    )


def overall_play(actions: Sequence[str], shares: Array) -> str:
    """The commonest ``actions`` with their ``shares`` of many episodes, as a sentence has them."""
    texts = _likely(actions, shares)
    return f"{texts[0]} nearly always" if shares.max() > 1 - LEAST_SHOWN else in_words(texts)


def play_rows(
    policies: Mapping[str, Policy], context_name: str = "context", type_name: str = "type"
) -> list[Row]:
    """Tabulate some policies of one seat side by side.

    Args:
        policies: Each policy, by the title of its column.
        context_name: The title of the column of contexts.
        type_name: The title of the column of types.

    Returns:
        A row for each context and each of a spread of types. There are none for several moves, or
        where they would be too many.
    """
    first, *_ = policies.values()
    spec, seat = first.spec, first.player
    codes = spaced_codes(len(spec.types[seat]), SHOWN_TYPES)
    if spec.stages or len(spec.contexts) * len(codes) > MOST_ROWS:
        return []
    types, actions = labels(spec.types[seat]), prices(spec.actions[seat])
    rows: list[Row] = []
    for context, code in product(range(len(spec.contexts)), codes):
        row = {}
        if len(spec.contexts) > 1:
            row[context_name] = context_label(spec.contexts, context)
        if len(types) > 1:
            row[type_name] = types[code]
        for title, policy in policies.items():
            row[title] = likely_play(actions, policy.table[context, code])
        rows.append(row)
    return rows
