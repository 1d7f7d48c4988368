"""The report of ``pplearn fit``: a learned policy beside its log. With no true game, nothing in it is exact."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, spaced_codes
from ppenvs.importing.receipt import receipt_lines
from pplearn.offline.fitting import Result
from pplearn.report import figures
from pplearn.report.gaps import add_gaps
from pplearn.report.page import Page
from pplearn.report.policies import (
    LEAST_SHOWN,
    busiest_contexts,
    column_names,
    describe,
    exact,
    policy_rows,
)
from pplearn.report.summary import advice, logged_reward
from pplearn.report.text import cell

PLOTTED_ROWS = 200_000  # the first of the log, from which each panel takes its dots
MOST_DOTS = 2000
MOST_TICKS = 24


def _is_scale(grid: Grid) -> bool:
    return grid.values.dtype.kind in "iuf" and grid.values.ndim == 1 and len(grid) > 1


def _logged(rows: Any, role: str, grid: Grid, seats: list[int], rng: np.random.Generator) -> Array:
    """Where logged values lie on an axis. Those on a coarse grid are jittered, so that repeats show."""
    if grid.edges is not None:
        return np.concatenate([rows[f"raw_{role}_{seat}"] for seat in seats])
    places = figures.positions(grid)
    codes = np.concatenate([rows[f"{role}_{seat}"] for seat in seats])
    return places[codes] + rng.uniform(-0.25, 0.25, len(codes)) * np.diff(np.unique(places)).min(
        initial=np.ptp(places) or 1
    )


def _name_ticks(axis: Any, grid: Grid, wanted: Array) -> None:
    """Label an axis of text or vectors, at all of its codes or else at the ``wanted`` ones."""
    if not _is_scale(grid):
        codes = np.arange(len(grid)) if len(grid) <= MOST_TICKS else wanted[:MOST_TICKS]
        labels = [
            figures.plain(exact(grid.take(code))[:28]) if len(grid) > 1 else "any" for code in codes
        ]
        tilt = {"rotation": 25, "ha": "right"} if axis.axis_name == "x" and len(grid) > 1 else {}
        axis.set_ticks(figures.positions(grid)[codes], labels, fontsize="small", **tilt)


def learned_over_logged(result: Result) -> Figure:
    """The logged actions against the type, and the learned ones on top, in the busiest contexts."""
    data, seat, names = result.task.data, result.task.player, column_names(result)
    types, actions, rng = data.spec.types[seat], data.spec.actions[seat], np.random.default_rng(0)
    seats = (
        list(range(data.players))
        if data.spec.symmetric and "receipt" in data.header.details
        else [seat]
    )
    contexts, rows = (
        busiest_contexts(result, figures.MOST_PANELS),
        data.head(min(len(data), PLOTTED_ROWS)).to_pandas(),
    )
    figure, axes = figures.panels(len(contexts), sharey=True)
    if not _is_scale(actions) and len(actions) > 8:
        figure.set_figheight(figure.get_figheight() * 1.6)
    for axis, context, table in zip(axes, contexts, result.policy.at(contexts), strict=True):
        here = rows[rows["context"] == context]
        seen = np.concatenate([here[f"type_{each}"] for each in seats])
        if len(contexts) > 1 and len(
            seen
        ):  # types far from a context's own would squeeze the log into a corner
            table = (
                table
                * ((seen.min() <= (codes := np.arange(len(types)))) & (codes <= seen.max()))[
                    :, None
                ]
            )
        here = here.sample(min(len(here), MOST_DOTS // len(seats)), random_state=0)
        dots = (
            _logged(here, "type", types, seats, rng),
            _logged(here, "action", actions, seats, rng),
        )
        axis.scatter(*dots, s=9, color="#888888", alpha=0.4, linewidths=0, label="logged")
        kinds, played = np.nonzero(
            table >= table.max(axis=1, keepdims=True).clip(1e-9, LEAST_SHOWN)
        )
        heights, chances = figures.positions(actions)[played], table[kinds, played]
        if types.edges is None:
            size = 40 if len(types) < 40 else 14
            axis.scatter(
                figures.positions(types)[kinds],
                heights,
                s=size * chances,
                color=figures.COLORS[1],
                label="learned",
            )
        else:
            ends = types.edges[kinds], types.edges[kinds + 1]
            axis.hlines(
                heights,
                *ends,
                linewidths=0.3 + 2.7 * chances,
                color=figures.COLORS[1],
                label="learned",
            )
        _name_ticks(axis.xaxis, types, spaced_codes(len(types), MOST_TICKS))
        _name_ticks(axis.yaxis, actions, np.unique(table.argmax(axis=1)))
        axis.set(xlabel=figures.plain(names.type), ylabel=figures.plain(names.action))
        if len(data.spec.contexts) > 1:
            title = f"{names.context}: {describe(names.context, data.spec.contexts, context)}"
            axis.set_title(figures.plain(title[:60]), fontsize="medium")
    figure.legend(
        *axes[0].get_legend_handles_labels(), frameon=False, loc="outside upper right", ncols=2
    )
    return figure


def _span(low: float, high: float) -> str:
    return f"{cell(low)} to {cell(high)}"


def _figures(result: Result) -> list[dict[str, Any]]:
    """Every headline number, with what kind of number it is."""
    task, certificate, estimate = result.task, result.certificate, result.estimate
    level = f"{100 * (1 - task.delta):.6g}%"
    rows: list[tuple[str, Any, str]] = []
    if estimate:
        rows.append(("The policy's reward", estimate.value, "estimate"))
        rows.append(
            (
                "Its low and high end",
                _span(estimate.low, estimate.high),
                f"estimate, a nominal {level} interval",
            )
        )
    if estimate and estimate.exploitability:
        rows.append(
            ("Its exploitability, low and high end", _span(*estimate.exploitability), "estimate")
        )
    if not certificate.trivial:
        bound = f"bound, certified with probability {level}"
        rows.append(("The policy's reward is at least", certificate.value_at_least, bound))
        if certificate.exploitability_at_most is not None:
            rows.append(
                ("Its exploitability is at most", certificate.exploitability_at_most, bound)
            )
    rows.append(("The logged play's reward", logged_reward(result), "estimate, the log's average"))
    return [dict(zip(("for one episode", "figure", "kind"), row, strict=True)) for row in rows]


def log_page(result: Result) -> Page:
    """What the policy does, what it is likely to earn, and what that rests on."""
    task, certificate, estimate = result.task, result.certificate, result.estimate
    receipt, rows = task.data.header.details.get("receipt"), policy_rows(result)
    name = (
        receipt["seats"][task.player] if receipt and not task.spec.symmetric else str(task.player)
    )
    who = f"player {task.player}" + (f" ({name})" if name != str(task.player) else "")
    page = Page(f"A policy for {who} from {len(task.data):,} logged episodes")
    page.text(f"Method {result.method}; {task.spec.describe()}.")
    for sentence in advice(result):
        page.text(sentence)
    page.heading("What it earns")
    if certificate.trivial:
        page.text(f"Nothing is certified. {certificate.assumptions}")
    page.table(_figures(result))
    if estimate:
        page.text(f"What is estimated: {estimate.label}")
    if not certificate.trivial:
        page.text(f"What is certified: {certificate.assumptions}")
    page.heading("Learned and logged actions")
    caption = "Logged actions (grey, a sample in a large log) and the learned ones, bolder where more probable."
    page.figure(learned_over_logged(result), caption)
    page.heading("The policy")
    if len(rows) < (observations := len(task.spec.contexts) * len(task.spec.types[task.player])):
        page.text(f"These are {len(rows)} of {observations:,} rows, from the busiest contexts.")
    page.table(rows)
    if result.method != "best_response":
        add_gaps(page, result)
    if receipt:
        page.heading("The import")
        for line in receipt_lines(receipt):
            page.text(line)
    return page
