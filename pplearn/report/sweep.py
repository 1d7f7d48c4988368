"""The report of ``pplearn benchmark``: a leaderboard, learning curves and the cells that failed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pplearn.report import statistics
from pplearn.report.page import Page
from pplearn.report.text import Row, cell, counted

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.lines import Line2D

# As much as stays legible in a figure.
PANELS = 6
LEGEND_COLUMNS = 4
TITLE_CHARACTERS = 44
MOST_LEVEL_LABELS = 4
MARKERS = "os^D"  # which tell learners apart once the colours have run out

# As much as keeps a page to a few megabytes.
MOST_DATASETS = 120
MOST_TABLE_ROWS = 100

METRICS = {"exploitability": "exploitability", "nash_conv": "NashConv"}
CURVES_CAPTION = (
    "Means over seeds, with 95% intervals. "
    "Scores below a 10,000th of a panel's highest are drawn there."
)


def leaderboard_rows(board: pd.DataFrame) -> list[Row]:
    """A leaderboard as it is shown, with a column for sampled scores if there are any."""
    rows: list[Row] = []
    for entry in board.itertuples():
        interval = None if pd.isna(entry.low) else f"{cell(entry.low)} to {cell(entry.high)}"
        row = {
            "metric": entry.metric,
            "learner": entry.learner,
            "mean": entry.mean,
            "95% interval": interval,
            "geometric mean": entry.geometric_mean,
            "best in": f"{entry.share_best:.0%}",
            "CPU seconds": round(entry.seconds, 3),
            "failures": entry.failures,
        }
        if board.sampled.any():
            row["sampled scores"] = entry.sampled
        rows.append(row)
    return rows


def difficulty_rows(means: pd.DataFrame) -> list[Row]:
    """``statistics.by_difficulty`` as it is shown, with a column for each learner."""
    rows: list[Row] = []
    keys = ["split", "size", "difficulty"]
    for key, own in means.groupby(keys, sort=False):
        row = dict(zip(keys, key, strict=True))
        for entry in own.itertuples():
            name = f"{entry.learner} (learner)" if entry.learner in keys else entry.learner
            row[name] = f"{entry.mean:.3f}" if entry.scored else None
        rows.append(row)
    return rows


def exactness(results: pd.DataFrame) -> str:
    """A sentence that says whose scores, if any, were sampled."""
    sampled = results[statistics.is_sampled(results)]
    if sampled.empty:
        return "Every policy is scored exactly."
    learners = ", ".join(map(cell, sampled.learner.unique()))
    return (
        f"The scores of {counted(len(sampled), 'cell')} ({learners}) are sampled: they average a "
        "policy's random actions, or a sample of the game's contexts."
    )


def sweep_page(results: pd.DataFrame, rows: Mapping[str, int]) -> Page:
    """The report of a sweep.

    Args:
        results: A row for each cell.
        rows: The length of each dataset, by its name.

    Returns:
        The page.
    """
    learners = counted(results.learner.nunique(), "learner")
    page = Page(f"Benchmark of {learners} on {counted(len(rows), 'dataset')}")
    page.text(
        f"{counted(len(results), 'cell')}, with {counted(results.seed.nunique(), 'seed')} for each "
        f"size. The score is player {results.player.iloc[0]}'s exploitability in a zero-sum game, "
        "and otherwise the NashConv of the policies learned for all the seats. Lower is better. "
        f"{exactness(results)}"
    )
    rows_needed = (results.seed + 1) * results["size"]
    if (rows_needed > results.dataset.map(rows)).any():
        page.text(
            "At the largest sizes, seeds may share episodes, so those intervals understate the "
            "sampling error."
        )

    page.heading("Leaderboard")
    page.text(
        "Scores are divided by uniform play's, so 0 is an equilibrium and 1 is no better than "
        "chance. Intervals cover the choice of seeds, not of datasets. A failed cell counts as 1, "
        "or as another learner's worse score."
    )
    page.table(leaderboard_rows(statistics.leaderboard(results)))
    with_arguments = results.loc[results.arguments != "{}", ["learner", "arguments"]]
    page.table(with_arguments.drop_duplicates().to_dict("records"))

    _add_difficulties(page, results)
    _add_curves(page, results)
    sampled = results[statistics.is_sampled(results)]
    _add_cells(page, "Cells whose scores were sampled", sampled, ["learner"])
    failed = results[results.status != "ok"]
    _add_cells(page, "Cells with no score", failed, ["learner", "status", "error"])
    return page


def _add_difficulties(page: Page, results: pd.DataFrame) -> None:
    means = statistics.by_difficulty(results)
    if means.empty:
        return
    page.heading("The hard suite, by difficulty")
    page.text(
        "Means of the same scores. Develop a learner on the split called tune, and report it on "
        "test. A family that a learner cannot take has a dash, and counts as 1 in the mean of all."
    )
    page.table(difficulty_rows(means))


def _add_cells(page: Page, heading: str, cells: pd.DataFrame, by: list[str]) -> None:
    """Count some cells, if there are any, in groups."""
    if cells.empty:
        return
    groups = cells.groupby(by, sort=False).dataset.agg(cells="count", such_as="first")
    page.heading(heading)
    page.table(groups.reset_index().head(MOST_TABLE_ROWS).to_dict("records"))


def _add_curves(page: Page, results: pd.DataFrame) -> None:
    learners = list(results.learner.unique())
    by_dataset = statistics.curves(results).groupby("dataset", sort=False)
    curves = [(str(name), table) for name, table in by_dataset]
    if not curves:
        return
    page.heading("Learning curves")
    if len(curves) > 1:
        page.figure(_figure(_overall(results), learners), CURVES_CAPTION)
    drawn = curves[:MOST_DATASETS]
    for start in range(0, len(drawn), PANELS):
        page.figure(_figure(dict(drawn[start : start + PANELS]), learners), CURVES_CAPTION)
    if len(curves) > MOST_DATASETS:
        page.text(
            f"Only the first {MOST_DATASETS} datasets are drawn; results.parquet has them all."
        )


def _overall(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each metric, curves of the normalised score over all datasets, by their title."""
    keys = ["metric", "learner", "size"]
    rows = []
    for key, own in statistics.comparable(results).groupby(keys, sort=False):
        rows.append((*key, *statistics.interval(own.groupby("dataset").normalized)))
    table = pd.DataFrame(rows, columns=[*keys, "mean", "low", "high"]).sort_values("size")
    return {
        f"all datasets: {METRICS[str(metric)]} ÷ uniform's": own
        for metric, own in table.groupby("metric")
    }


def _figure(tables: Mapping[str, pd.DataFrame], learners: list[str]) -> "Figure":
    """A panel for each table of curves, under one legend."""
    from pplearn.report import figures

    columns = 3 if len(tables) > figures.MOST_PANELS else 2
    figure, axes = figures.panels(len(tables), columns)
    lines = {}
    for panel, (title, table) in zip(axes, tables.items(), strict=True):
        floor = statistics.FLOOR * (table["mean"].max() or 1.0)
        for learner, curve in table.groupby("learner", sort=False):
            shape, hue = divmod(learners.index(learner), len(figures.COLORS))
            marker = MARKERS[shape % len(MARKERS)]
            lines[learner] = _draw(panel, curve, floor, figures.COLORS[hue], marker)
        _label_axes(panel, table)
        panel.set_title(figures.plain(title)[-TITLE_CHARACTERS:], fontsize="small")

    labels = [figures.plain(learner) for learner in lines]
    columns = min(len(labels), LEGEND_COLUMNS)
    figure.legend(lines.values(), labels, loc="outside upper center", ncols=columns, frameon=False)
    return figure


def _draw(panel: "Axes", curve: pd.DataFrame, floor: float, color: str, marker: str) -> "Line2D":
    shown = curve[["mean", "low", "high"]].clip(lower=floor)
    [line] = panel.plot(curve["size"], shown["mean"], color=color, marker=marker, markersize=4)
    panel.vlines(curve["size"], shown.low, shown.high, color, alpha=0.5, lw=2)
    return line


def _label_axes(panel: "Axes", table: pd.DataFrame) -> None:
    metric = METRICS[table.metric.iloc[0]]
    panel.set(xscale="log", yscale="log", xlabel="episodes", ylabel=metric)
    sizes = sorted(set(table["size"]))
    rotation = 30 if len(sizes) > MOST_LEVEL_LABELS else 0
    panel.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=rotation)

    # Whole decades in plain text: minor ticks and typeset powers take most of the time to draw.
    low, high = np.log10(panel.get_ylim())
    decades = 10.0 ** np.arange(np.floor(low), np.ceil(high) + 1)
    panel.set_yticks(decades, [f"{decade:g}" for decade in decades])
    panel.minorticks_off()
