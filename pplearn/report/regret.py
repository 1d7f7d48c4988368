"""The report of ``pplearn online``: regret curves with error bands."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ppenvs.core.grids import spaced_codes
from pplearn.online.simulation import Runs
from pplearn.report import figures
from pplearn.report.page import Page

MOST_POINTS = 400


def regret_curves(results: Mapping[str, Runs]) -> Figure:
    """Mean regret within two standard errors: for every learner, and close up for those with the least."""
    peaks = {name: max(runs.mean.max(), 0) for name, runs in results.items()}
    close = [name for name, peak in peaks.items() if peak <= max(peaks.values()) / 4]
    figure, axes = figures.panels(2 if 0 < len(close) < len(results) else 1)
    for axis, shown, title in zip(
        axes, (list(results), close), ("All learners", "Close up"), strict=False
    ):
        for index, (name, runs) in enumerate(results.items()):
            if name not in shown:
                continue
            at = spaced_codes(len(runs.mean), MOST_POINTS)
            mean, curves = runs.mean[at], runs.curves[:, at]
            band = np.clip(
                mean + np.outer([-2, 2], runs.error[at]), curves.min(axis=0), curves.max(axis=0)
            )
            lap, place = divmod(index, len(figures.COLORS))
            color = figures.COLORS[place]
            axis.plot(at + 1, mean, "--" if lap else "-", color=color, label=figures.plain(name))
            axis.fill_between(at + 1, *band, color=color, alpha=0.15, linewidth=0)
        axis.set(xlabel="round", ylabel="regret")
        axis.set_title(title, fontsize="medium")
    figure.legend(
        *axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False
    )
    return figure


def regret_page(
    title: str, setting: str, rows: Sequence[Mapping[str, Any]], results: Mapping[str, Runs]
) -> Page:
    page = Page(title)
    page.text(setting)
    page.figure(
        regret_curves(results),
        "Mean regret so far. Bands are ± 2 standard errors, within the runs' range.",
    )
    page.heading("Final regret")
    page.table(rows)
    page.text(
        "Regret is the expected reward lost against the best fixed policy in hindsight. Class refuted counts the "
        "runs in which the learner found that no model fits. UCB1 and EXP3 are not told the class."
    )
    return page
