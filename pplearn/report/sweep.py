"""The report of ``pplearn benchmark``: a leaderboard, learning curves and the cells that failed."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pplearn.report.page import Page
from pplearn.report.text import cell
from pplearn.sweeps import statistics

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PANELS = 6
MOST_DATASETS = 120
METRICS = {"exploitability": "exploitability", "nash_conv": "NashConv"}


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def leaderboard_rows(board: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {
            "metric": row.metric,
            "learner": row.learner,
            "mean": row.mean,
            "95% interval": None if pd.isna(row.low) else f"{cell(row.low)} to {cell(row.high)}",
            "geometric_mean": row.geometric_mean,
            "best in": f"{row.share_best:.0%}",
            "CPU seconds": round(row.seconds, 3),
            "failures": row.failures,
        }
        for row in board.itertuples()
    ]


def _curves(tables: Mapping[str, pd.DataFrame], learners: list[str]) -> "Figure":
    """One panel for each table of curves, on logarithmic axes that go down to a 10,000th of the highest."""
    from pplearn.report import figures

    figure, axes = figures.panels(len(tables), 3 if len(tables) > 4 else 2)
    lines = {}
    for axis, (title, table) in zip(axes, tables.items(), strict=True):
        floor = statistics.FLOOR * (table["mean"].max() or 1.0)
        for learner, own in table.groupby("learner", sort=False):
            shape, hue = divmod(learners.index(learner), len(figures.COLORS))
            mean, color = own["mean"].clip(lower=floor), figures.COLORS[hue]
            lines[learner] = axis.plot(
                own["size"], mean, color=color, marker="os^D"[shape % 4], markersize=4
            )[0]
            axis.vlines(
                own["size"],
                own.low.clip(lower=floor),
                own.high.clip(lower=floor),
                color,
                alpha=0.5,
                lw=2,
            )
        axis.set(
            xscale="log", yscale="log", xlabel="episodes", ylabel=METRICS[table.metric.iloc[0]]
        )
        sizes = sorted(set(table["size"]))
        axis.set_xticks(
            sizes, [f"{size:,}" for size in sizes], rotation=30 if len(sizes) > 4 else 0
        )
        # Whole decades in plain text: minor ticks and typeset powers take most of the time to draw.
        low, high = np.log10(axis.get_ylim())
        decades = 10.0 ** np.arange(np.floor(low), np.ceil(high) + 1)
        axis.set_yticks(decades, [f"{decade:g}" for decade in decades])
        axis.minorticks_off()
        axis.set_title(figures.plain(title)[-44:], fontsize="small")
    labels = list(map(figures.plain, lines))
    figure.legend(
        lines.values(), labels, loc="outside upper center", ncols=min(len(labels), 4), frameon=False
    )
    return figure


def _overall(results: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """For each metric, curves of the normalised score over all datasets."""
    rows = [
        (*key, *statistics.interval(own.groupby("dataset").normalized))
        for key, own in statistics.comparable(results).groupby(
            ["metric", "learner", "size"], sort=False
        )
    ]
    table = pd.DataFrame(
        rows, columns=["metric", "learner", "size", "mean", "low", "high"]
    ).sort_values("size")
    return {
        f"all datasets: {METRICS[str(metric)]} ÷ uniform's": own
        for metric, own in table.groupby("metric")
    }


def sweep_page(results: pd.DataFrame, rows: Mapping[str, int]) -> Page:
    """``rows`` is the length of each dataset."""
    learners = list(results.learner.unique())
    page = Page(
        f"Benchmark of {_counted(len(learners), 'learner')} on {_counted(len(rows), 'dataset')}"
    )
    page.text(
        f"{_counted(len(results), 'cell')}, with {_counted(results.seed.nunique(), 'seed')} for each size. Every "
        f"policy is scored exactly: by player {results.player.iloc[0]}'s exploitability in a zero-sum game, and "
        "otherwise by the NashConv of the policies learned for all the seats. Lower is better."
    )
    if ((results.seed + 1) * results["size"] > results.dataset.map(rows)).any():
        page.text(
            "At the largest sizes, seeds may share episodes, so those intervals understate the sampling error."
        )
    page.heading("Leaderboard")
    page.text(
        "Scores are divided by uniform play's, so 0 is an equilibrium and 1 is no better than chance. Intervals "
        "cover the choice of seeds, not of datasets. A failed cell counts as 1, or as another learner's worse score."
    )
    page.table(leaderboard_rows(statistics.leaderboard(results)))
    caption = "Means over seeds, with 95% intervals. Scores below a 10,000th of a panel's highest are drawn there."
    curves = list(statistics.curves(results).groupby("dataset", sort=False))
    if curves:
        page.heading("Learning curves")
    if len(curves) > 1 and (overall := _overall(results)):
        page.figure(_curves(overall, learners), caption)
    for start in range(0, min(len(curves), MOST_DATASETS), PANELS):
        page.figure(
            _curves({str(name): own for name, own in curves[start : start + PANELS]}, learners),
            caption,
        )
    if len(curves) > MOST_DATASETS:
        page.text(
            f"Only the first {MOST_DATASETS} datasets are drawn; results.parquet has them all."
        )
    if len(failed := results[results.status != "ok"]):
        page.heading("Cells with no score")
        causes = failed.groupby(["learner", "status", "error"], sort=False).dataset.agg(
            cells="count", such_as="first"
        )
        page.table(causes.reset_index().head(100).to_dict("records"))
    return page
