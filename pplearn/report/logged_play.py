"""The figure of a learned policy over the logged actions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, spaced_codes
from pplearn.offline.fitting import Result
from pplearn.report import figures, parts
from pplearn.report.policies import LEAST_SHOWN, busiest_contexts, column_names, describe, exact

PLOTTED_ROWS = 200_000  # the first of the log, from which each panel takes its dots
MOST_TICKS = 24  # labels that fit along an axis
LABEL_LENGTH = 28  # characters that fit under a tick
TITLE_LENGTH = 60  # characters that fit over a panel
CROWDED_ACTIONS = 8  # more labels than this need a taller figure
CROWDED_TYPES = 40  # more markers than this would overlap at full size


def _is_scale(grid: Grid) -> bool:
    return grid.values.dtype.kind in "iuf" and grid.values.ndim == 1 and len(grid) > 1


def _places(
    rows: pd.DataFrame, role: str, grid: Grid, seats: list[int], rng: np.random.Generator
) -> Array:
    """Where logged values lie on an axis. Those on a grid are jittered, so that repeats show."""
    if grid.edges is not None:
        return np.concatenate([rows[f"raw_{role}_{seat}"] for seat in seats])
    places = figures.positions(grid)
    codes = np.concatenate([rows[f"{role}_{seat}"] for seat in seats])
    step = np.diff(np.unique(places)).min(initial=np.ptp(places) or 1)
    return places[codes] + step * rng.uniform(-parts.JITTER, parts.JITTER, len(codes))


def _name_ticks(axis: Axis, grid: Grid, wanted: Array) -> None:
    """Label an axis of text or vectors, at all of its codes or else at the ``wanted`` ones."""
    if _is_scale(grid):
        return
    if len(grid) == 1:
        axis.set_ticks(figures.positions(grid), ["any"], fontsize="small")
        return
    codes = np.arange(len(grid)) if len(grid) <= MOST_TICKS else wanted[:MOST_TICKS]
    labels = [figures.plain(exact(grid.take(code))[:LABEL_LENGTH]) for code in codes]
    tilt = 25 if isinstance(axis, XAxis) else 0
    places = figures.positions(grid)[codes]
    axis.set_ticks(places, labels, fontsize="small", rotation=tilt, ha="right")


def _draw_policy(panel: Axes, types: Grid, actions: Grid, table: Array) -> None:
    """A marker for each likely action of each type, or a line across the type's bin."""
    likeliest = table.max(axis=1, keepdims=True)
    codes, played = np.nonzero((table > 0) & (table >= np.minimum(likeliest, LEAST_SHOWN)))
    heights, chances = figures.positions(actions)[played], table[codes, played]
    color = figures.COLORS[1]
    if types.edges is None:
        size = 40 if len(types) < CROWDED_TYPES else 14
        places = figures.positions(types)[codes]
        panel.scatter(places, heights, s=size * chances, color=color, label="learned")
    else:
        lows, highs = types.edges[codes], types.edges[codes + 1]
        widths = 0.3 + 2.7 * chances
        panel.hlines(heights, lows, highs, linewidths=widths, color=color, label="learned")
    _name_ticks(panel.xaxis, types, spaced_codes(len(types), MOST_TICKS))
    _name_ticks(panel.yaxis, actions, np.unique(table.argmax(axis=1)))


def _within_logged_types(table: Array, logged: Array) -> Array:
    """Without the types far from a context's own, which would squeeze its log into a corner."""
    codes = np.arange(len(table))
    return table * ((logged.min() <= codes) & (codes <= logged.max()))[:, None]


def _by_part(result: Result) -> Figure:
    """Types or actions of several parts take the panels, so only the busiest context is drawn."""
    data, player = result.task.data, result.task.player
    [context] = contexts = busiest_contexts(result, 1)
    rows = data.head(min(len(data), PLOTTED_ROWS)).to_pandas()
    here = rows[rows["context"] == context]
    logged = here[f"type_{player}"].to_numpy(), here[f"action_{player}"].to_numpy()
    [table] = result.coded_policy.at(contexts)
    figure = parts.parts_over_logged(data.spec, player, table, *logged)
    if len(data.spec.contexts) > 1:
        title = f"{column_names(result).context}: {describe(data.spec.contexts, context)}"
        figure.suptitle(figures.plain(title[:TITLE_LENGTH]), fontsize="medium")
    return figure


def learned_over_logged(result: Result) -> Figure:
    """The logged actions of ``result`` against the type, under the learned ones, by context."""
    if parts.has_parts(result.task.spec, result.task.player):
        return _by_part(result)
    data, player, names = result.task.data, result.task.player, column_names(result)
    spec, rng = data.spec, np.random.default_rng(0)
    types, actions = spec.types[player], spec.actions[player]
    pooled = spec.symmetric and data.provenance.imports
    seats = list(range(spec.players)) if pooled else [player]
    contexts = busiest_contexts(result, figures.MOST_PANELS)
    rows = data.head(min(len(data), PLOTTED_ROWS)).to_pandas()
    figure, panels = figures.panels(len(contexts), sharey=True)
    if not _is_scale(actions) and len(actions) > CROWDED_ACTIONS:
        figure.set_figheight(figure.get_figheight() * 1.6)
    own = np.isin(np.arange(len(types)), result.own_types)
    tables = result.coded_policy.at(contexts) * own[:, None]
    for panel, context, table in zip(panels, contexts, tables, strict=True):
        here = rows[rows["context"] == context]
        if len(contexts) > 1 and len(here):
            logged = np.concatenate([here[f"type_{seat}"] for seat in seats])
            table = _within_logged_types(table, logged)
        here = here.sample(min(len(here), parts.MOST_DOTS // len(seats)), random_state=0)
        across = _places(here, "type", types, seats, rng)
        up = _places(here, "action", actions, seats, rng)
        panel.scatter(across, up, s=9, color="#888888", alpha=0.4, linewidths=0, label="logged")
        _draw_policy(panel, types, actions, table)
        panel.set(xlabel=figures.plain(names.type), ylabel=figures.plain(names.action))
        if len(spec.contexts) > 1:
            title = f"{names.context}: {describe(spec.contexts, context)}"
            panel.set_title(figures.plain(title[:TITLE_LENGTH]), fontsize="medium")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, frameon=False, loc="outside upper right", ncols=2)
    return figure
