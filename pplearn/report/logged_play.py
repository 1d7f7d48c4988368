"""The picture of a learned policy beside the logged actions."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from matplotlib.axes import Axes

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, middle_codes
from pplearn.offline.fitting import Result
from pplearn.report import figures, parts
from pplearn.report.figures import HeatMap, Picture
from pplearn.report.labels import LEAST_SHOWN, context_label, labels
from pplearn.report.logged import (
    contexts_seldom_repeat,
    logged_counts,
    own_seats,
    sampled_rows,
    shown_contexts,
)
from pplearn.report.names import Names

CROWDED_TYPES = 40  # more markers than this would overlap at full size
POOLED_ROWS = 2**13  # whose advice is averaged, where contexts seldom repeat
DOTS_CAPTION = "The recommendation over the logged play. A bolder mark is chosen more often."
SHARES_CAPTION = "How often each choice was made in the log, and how often it is recommended."


def _places(
    rows: pa.Table, role: str, grid: Grid, seats: list[int], rng: np.random.Generator
) -> Array:
    """Where logged values lie on an axis. Those on a grid are jittered, so that repeats show."""
    if grid.edges is not None:
        return np.concatenate([rows[f"raw_{role}_{seat}"] for seat in seats])
    codes = np.concatenate([rows[f"{role}_{seat}"] for seat in seats])
    return parts.jittered(grid.values.astype(float), codes, rng)


def _draw_policy(panel: Axes, types: Grid, actions: Grid, table: Array) -> None:
    """A marker for each likely action of each type, or a line across the type's bin."""
    likeliest = table.max(axis=1, keepdims=True)
    codes, played = np.nonzero((table > 0) & (table >= np.minimum(likeliest, LEAST_SHOWN)))
    heights, chances = actions.values[played], table[codes, played]
    color = figures.LEARNED.color
    if types.edges is None:
        size = parts.MARKER_AREA if len(types) < CROWDED_TYPES else parts.MARKER_AREA / 4
        panel.scatter(types.values[codes], heights, s=size * chances, color=color)
    else:
        lows, highs = types.edges[codes], types.edges[codes + 1]
        panel.hlines(heights, lows, highs, linewidths=0.3 + 2.7 * chances, color=color)


def _add_dots(picture: Picture, result: Result, here: pa.Table, table: Array, title: str) -> None:
    """For types and actions that are amounts, from the rows ``here`` in one context."""
    spec, player, names = result.task.spec, result.task.player, Names.of(result)
    types, actions, seats = spec.types[player], spec.actions[player], own_seats(result)
    rng = np.random.default_rng(0)
    if len(spec.contexts) > 1 and len(here):
        # Types far from a context's own would squeeze its log into a corner.
        logged = np.concatenate([here[f"type_{seat}"] for seat in seats])
        codes = np.arange(len(table))
        table = table * ((logged.min() <= codes) & (codes <= logged.max()))[:, None]
    shown = here.take(rng.permutation(len(here))[: parts.MOST_DOTS // len(seats)])
    panel = picture.panel(names.type, names.action, title)
    across = _places(shown, "type", types, seats, rng)
    parts.draw_logged(picture, panel, across, _places(shown, "action", actions, seats, rng))
    if result.details.get("solution") == "dominant":
        ends = types.values[[0, -1]] if types.edges is None else types.edges[[0, -1]]
        panel.plot(ends, ends, color=figures.LEARNED.color)
    else:
        _draw_policy(panel, types, actions, table)


def _add_shares(
    picture: Picture, result: Result, context: int | None, table: Array, title: str
) -> None:
    """For labels, or a player with one type: the commonest actions, as logged and as learned."""
    spec, player, names = result.task.spec, result.task.player, Names.of(result)
    times = logged_counts(result, context)
    met = times.sum(axis=1, keepdims=True)
    logged = times / np.where(met > 0, met, np.nan)
    weights = table.max(axis=0) + times.sum(axis=0) / times.sum()
    shown = np.sort(np.argsort(-weights, kind="stable")[: figures.MOST_LABELS])
    actions = np.array(labels(spec.actions[player]))[shown].tolist()
    if len(table) == 1:
        parts.mark_both(picture)
        lengths = {parts.LOGGED: logged[0, shown], parts.RECOMMENDED: table[0, shown]}
        panel = picture.bars(f"share of each {names.action}", actions, lengths, title)
        panel.xaxis.set_major_formatter(figures.Percents())
        return
    types = labels(spec.types[player])
    for source, shares in ((parts.LOGGED, logged), (parts.RECOMMENDED, table)):
        name = f"{title}, {source}" if title else source.capitalize()
        picture.heat_map(HeatMap(name, names.type, types, actions, shares[:, shown], names.action))


def _mean_advice(result: Result, rows: pa.Table) -> Array:
    """``[X, A]``: the policy for each type, averaged over the contexts that it was logged in."""
    player = result.task.player
    _, types, actions = result.task.spec.policy_shape(player)
    rows = rows.take(middle_codes(len(rows), POOLED_ROWS))
    contexts, codes = (np.asarray(rows[name], np.int64) for name in ("context", f"type_{player}"))
    sums = np.zeros((types, actions))
    np.add.at(sums, codes, result.coded_policy.rows(contexts, codes))
    return sums / np.maximum(sums.sum(axis=1, keepdims=True), 1)


def _panels(result: Result, most: int) -> Iterator[tuple[int | None, pa.Table, Array, str]]:
    """Each panel's context, or None for all together, with its rows, its policy and its title."""
    grid, name, rows = result.task.spec.contexts, Names.of(result).context, sampled_rows(result)
    if contexts_seldom_repeat(result):
        yield None, rows, _mean_advice(result, rows), "All contexts together"
        return
    contexts = shown_contexts(result, most)
    for context, table in zip(contexts, result.coded_policy.at(contexts), strict=True):
        title = f"{name}: {context_label(grid, context)}" if len(grid) > 1 else ""
        yield context, rows.filter(np.asarray(rows["context"]) == context), table, title


def learned_over_logged(result: Result) -> tuple[Picture, str]:
    """Draw the policy of ``result`` beside the logged play, in the busiest contexts or in all.

    Args:
        result: A fit to a log of one move on grids.

    Returns:
        The picture, and its caption.
    """
    spec, player = result.task.spec, result.task.player
    in_parts = parts.has_parts(spec, player)
    on_scales = figures.is_scale(spec.types[player]) and figures.is_scale(spec.actions[player])
    own = np.isin(np.arange(len(spec.types[player])), result.own_types)
    picture = Picture()
    for context, here, advice, title in _panels(result, 1 if in_parts else figures.MOST_PANELS):
        table = advice * own[:, None]
        if in_parts:
            logged = np.asarray(here[f"type_{player}"]), np.asarray(here[f"action_{player}"])
            parts.add_parts_over_logged(picture, spec, player, table, logged, title)
        elif on_scales:
            _add_dots(picture, result, here, table, title)
        else:
            _add_shares(picture, result, context, table, title)
    return picture, DOTS_CAPTION if in_parts or on_scales else SHARES_CAPTION
