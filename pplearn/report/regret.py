"""The report of ``pplearn online``: regret curves with error bands."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ppenvs.core.grids import spaced_codes
from pplearn.online.simulation import Runs
from pplearn.report import figures
from pplearn.report.page import Page
from pplearn.report.text import Row

MOST_POINTS = 400
"""Points on a curve, which is about as many as a panel has pixels across."""
CLOSE_UP_SHARE = 0.25
"""A curve that stays under this share of the highest is hard to read, so it is drawn again."""


def _draw_curve(panel: Axes, name: str, runs: Runs, index: int) -> None:
    """Draw the learner numbered ``index``. Once the colours run out, lines are dashed."""
    rounds = spaced_codes(len(runs.mean), MOST_POINTS)
    mean = runs.mean[rounds]
    margin = 2 * runs.error[rounds]
    curves = runs.curves[:, rounds]
    low = np.maximum(mean - margin, curves.min(axis=0))
    high = np.minimum(mean + margin, curves.max(axis=0))
    color = figures.COLORS[index % len(figures.COLORS)]
    line = "-" if index < len(figures.COLORS) else "--"
    panel.plot(rounds + 1, mean, line, color=color, label=figures.plain(name))
    panel.fill_between(rounds + 1, low, high, color=color, alpha=0.15, linewidth=0)


def regret_curves(results: Mapping[str, Runs]) -> Figure:
    """Plot mean regret, within two standard errors.

    Args:
        results: Each learner's runs, by its name.

    Returns:
        A panel with every learner, and a close-up if some have far less regret than others.
    """
    peaks = {name: max(runs.mean.max(), 0) for name, runs in results.items()}
    ceiling = CLOSE_UP_SHARE * max(peaks.values())
    lowest = [name for name, peak in peaks.items() if peak <= ceiling]
    views = {"All learners": list(results)}
    if 0 < len(lowest) < len(results):
        views["Close up"] = lowest

    figure, panels = figures.panels(len(views))
    for panel, (title, shown) in zip(panels, views.items(), strict=True):
        for index, (name, runs) in enumerate(results.items()):
            if name in shown:
                _draw_curve(panel, name, runs, index)
        panel.set(xlabel="round", ylabel="regret")
        panel.set_title(title, fontsize="medium")
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5, frameon=False)
    return figure


def regret_page(title: str, setting: str, rows: Sequence[Row], results: Mapping[str, Runs]) -> Page:
    """Lay out the report.

    Args:
        title: The page's title.
        setting: A sentence or two on what was run.
        rows: The table of final regrets.
        results: Each learner's runs, by its name.

    Returns:
        The page, not yet saved.
    """
    page = Page(title)
    page.text(setting)
    page.figure(
        regret_curves(results),
        "Mean regret so far. Bands are ± 2 standard errors, within the runs' range.",
    )
    page.heading("Final regret")
    page.table(rows)
    page.text(
        "Regret is the expected reward lost against the best fixed policy in hindsight. Class "
        "refuted counts the runs in which the learner found that no model fits. UCB1 and EXP3 are "
        "not told the class."
    )
    return page
