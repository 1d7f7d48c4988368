"""The report of ``pplearn benchmark``: a leaderboard, learning curves and the cells that failed."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pplearn.report import sections, statistics
from pplearn.report.numbers import Format
from pplearn.report.page import Page
from pplearn.report.text import Row, cell, how_many, titled

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from pplearn.report.figures import Picture

# As much as stays legible in a figure.
PANELS = 6
MOST_LEVEL_LABELS = 4

# As much as keeps a page to a few megabytes.
MOST_DATASETS = 120
MOST_TABLE_ROWS = 100

METRICS = {"exploitability": "exploitability", "nash_conv": "NashConv"}
CAPTION = "Means over seeds, with 95% intervals."
FLOOR_CAPTION = "Scores below a 10,000th of a panel's highest are drawn there."


def leaderboard_rows(board: pd.DataFrame, show: Callable[[float], str] = cell) -> list[Row]:
    """The leaderboard ``board``, with ``show`` writing the ends of its intervals."""
    rows: list[Row] = []
    for entry in board.itertuples():
        interval = None if pd.isna(entry.low) else f"{show(entry.low)} to {show(entry.high)}"
        row = {
            "metric": entry.metric,
            "learner": entry.learner,
            "mean": entry.mean,
            "95% interval": interval,
            "geometric mean": entry.geometric_mean,
            "best in": f"{entry.share_best:.0%}",
            "CPU seconds": None if pd.isna(entry.seconds) else f"{entry.seconds:,.3f}",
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
        f"The scores of {how_many(len(sampled), 'cell')} ({learners}) are sampled: they average a "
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
    learners = how_many(results.learner.nunique(), "learner")
    cells, seeds = how_many(len(results), "cell"), how_many(results.seed.nunique(), "seed")
    title = f"Benchmark of {learners} on {how_many(len(rows), 'dataset')}"
    page = Page(title, f"{cells}, with {seeds} for each size.")
    failed = results[results.status != "ok"]
    if len(failed):
        names = ", ".join(map(cell, failed.learner.unique()))
        page.notices.append(f"{len(failed):,} of {cells} have no score ({names}), as listed last.")

    _add_leaderboard(page, results)
    with_arguments = results.loc[results.arguments != "{}", ["learner", "arguments"]]
    page.table(with_arguments.drop_duplicates().to_dict("records"))

    _add_difficulties(page, results)
    _add_trust(page, results, rows)
    _add_curves(page, results)
    sampled = results[statistics.is_sampled(results)]
    _add_cells(page, "Cells whose scores were sampled", sampled, ["learner"])
    _add_cells(page, "Cells with no score", failed, ["learner", "status", "error"])
    return page


def _add_leaderboard(page: Page, results: pd.DataFrame) -> None:
    board = statistics.leaderboard(results)
    page.heading("Leaderboard")
    if board.empty:
        page.text("No cell has a score that can be compared.")
        return
    show = Format.for_column([*board["mean"], *board.geometric_mean])
    for metric, own in board.groupby("metric", sort=False):
        means = dict(zip(own.learner, own["mean"], strict=True))
        page.lead(sections.ranking(f"mean {METRICS[str(metric)]}", means, show))
    page.text(
        f"The score is player {results.player.iloc[0]}'s exploitability in a zero-sum game, and "
        "otherwise the NashConv of the policies learned for all the seats. Scores are divided by "
        "uniform play's, so 0 is an equilibrium and 1 is no better than chance."
    )
    page.table(leaderboard_rows(board, show), show=show)


def _add_trust(page: Page, results: pd.DataFrame, rows: Mapping[str, int]) -> None:
    page.heading(sections.TRUST)
    page.text(
        f"{exactness(results)} Intervals cover the choice of seeds, not of datasets. A failed cell "
        "counts as 1, or as another learner's worse score."
    )
    rows_needed = (results.seed + 1) * results["size"]
    if (rows_needed > results.dataset.map(rows)).any():
        page.text(
            "At the largest sizes, seeds may share episodes, so those intervals understate the "
            "sampling error."
        )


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
    page.table(titled(groups.reset_index().head(MOST_TABLE_ROWS).to_dict("records")))


def _add_curves(page: Page, results: pd.DataFrame) -> None:
    learners = list(results.learner.unique())
    by_dataset = statistics.curves(results).groupby("dataset", sort=False)
    curves = [(str(name), table) for name, table in by_dataset]
    if not curves:
        return
    several_sizes = any(table["size"].nunique() > 1 for _, table in curves)
    page.heading("Learning curves" if several_sizes else "Scores on each dataset")
    caption = f"{CAPTION} {FLOOR_CAPTION}" if several_sizes else CAPTION
    if len(curves) > 1:
        page.figure(_picture(_overall(results), learners), caption)
    drawn = curves[:MOST_DATASETS]
    for start in range(0, len(drawn), PANELS):
        page.figure(_picture(dict(drawn[start : start + PANELS]), learners), caption)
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


def _picture(tables: Mapping[str, pd.DataFrame], learners: list[str]) -> "Picture":
    """A panel for each table of scores: curves over the sizes, or bars where there is one size."""
    from pplearn.report.figures import Picture  # Matplotlib is slow to import

    picture = Picture()
    for title, table in tables.items():
        metric = METRICS[table.metric.iloc[0]]
        if table["size"].nunique() == 1:
            measure = f"{metric} at {how_many(table['size'].iloc[0], 'episode')}"
            panel = picture.bars(measure, list(table.learner), {"": table["mean"]}, title)
            panel.hlines(range(len(table)), table.low.clip(lower=0), table.high, "black")
            continue
        for learner in learners:  # so that each has one colour throughout the page
            picture.mark(learner)
        _draw_curves(picture, picture.panel("episodes", metric, title), table)
    return picture


def _draw_curves(picture: "Picture", panel: "Axes", table: pd.DataFrame) -> None:
    floor = statistics.FLOOR * (table["mean"].max() or 1.0)
    for learner, curve in table.groupby("learner", sort=False):
        shown = curve[["mean", "low", "high"]].clip(lower=floor)
        picture.curves(panel, curve["size"].to_numpy(), {str(learner): shown["mean"].to_numpy()})
        color = picture.mark(str(learner)).color
        panel.vlines(curve["size"], shown.low, shown.high, color, alpha=0.5, lw=2)

    panel.set(xscale="log", yscale="log")
    sizes = sorted(set(table["size"]))
    rotation = 30 if len(sizes) > MOST_LEVEL_LABELS else 0
    panel.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=rotation)

    # Whole decades in plain text: minor ticks and typeset powers take most of the time to draw.
    low, high = np.log10(panel.get_ylim())
    decades = 10.0 ** np.arange(np.floor(low), np.ceil(high) + 1)
    panel.set_yticks(decades, [Format.for_prices([decade])(decade) for decade in decades])
    panel.minorticks_off()
