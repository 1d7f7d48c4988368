"""The report of ``pplearn online``: regret curves with error bands."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes

from ppenvs.core.grids import spaced_codes
from pplearn.online.simulation import Runs
from pplearn.report import sections
from pplearn.report.figures import Picture
from pplearn.report.numbers import Format
from pplearn.report.page import Page
from pplearn.report.text import Row, how_many, in_words, titled

MOST_POINTS = 400
"""Points on a curve, which is about as many as a panel has pixels across."""
CLOSE_UP_SHARE = 0.25
"""A curve that stays under this share of the highest is hard to read, so it is drawn again."""


def _draw_curve(picture: Picture, panel: Axes, name: str, runs: Runs) -> None:
    rounds = spaced_codes(len(runs.mean), MOST_POINTS)
    mean = runs.mean[rounds]
    margin = 2 * runs.error[rounds]
    curves = runs.curves[:, rounds]
    low = np.maximum(mean - margin, curves.min(axis=0))
    high = np.minimum(mean + margin, curves.max(axis=0))
    picture.curves(panel, rounds + 1, {name: mean})
    color = picture.mark(name).color
    panel.fill_between(rounds + 1, low, high, color=color, alpha=0.15, linewidth=0)


def regret_curves(results: Mapping[str, Runs]) -> Picture:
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

    picture = Picture()
    for title, shown in views.items():
        panel = picture.panel("round", "regret", title)
        for name in shown:
            _draw_curve(picture, panel, name, results[name])
    return picture


def _sureness(results: Mapping[str, Runs], ranked: Sequence[str]) -> str:
    best = results[ranked[0]]
    if len(best.curves) == 1:
        return "There was one run, so nothing shows how much of this is luck."
    close = []
    for name in ranked[1:]:
        error = np.hypot(best.error[-1], results[name].error[-1])
        if results[name].mean[-1] - best.mean[-1] <= sections.CLEAR_LEAD * error:
            close.append(name)
    means = f"These are means of {len(best.curves):,} runs."
    if close:
        return f"{means} The lead over {in_words(close)} is within two standard errors."
    return f"{means} Every lead is over two standard errors." if ranked[1:] else means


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
    page = Page(title, setting)
    for name, runs in results.items():
        if runs.misspecified:
            count = how_many(runs.misspecified, "run")
            page.notices.append(f"In {count}, {name} found that no model of its class fits.")
    ranked = sorted(results, key=lambda name: results[name].mean[-1])
    page.heading(sections.BEST)
    finals = {name: results[name].mean[-1] for name in ranked}
    page.lead(sections.ranking("regret", finals, Format.for_column(list(finals.values()))))
    page.text("Regret is the expected reward lost against the best fixed policy in hindsight.")
    page.table(titled(rows))
    if len(results[ranked[0]].mean) > 1:
        caption = "Mean regret so far. Bands are ± 2 standard errors, within the runs' range."
        page.figure(regret_curves(results), caption)
    page.heading(sections.TRUST)
    page.text(_sureness(results, ranked))
    page.note(
        "The class is the list of models, of which one is true. Class refuted counts the runs in "
        "which the learner found that none fits. ucb1 and exp3 are not told the class."
    )
    return page
