"""The report of a field log: what to bid, what that would have earned, and how far to trust it."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from ppenvs.importing.receipt import receipt_lines
from pplearn.offline.field_trials import Calibration
from pplearn.offline.fitting import Result
from pplearn.report.field_summary import FieldSummary, Guide
from pplearn.report.figures import panels, plain
from pplearn.report.page import Page
from pplearn.report.text import counted

GUIDE_CAPTION = "The usual markup and chance of winning, over recent contracts."
CALIBRATION_CAPTION = (
    "Bids on the latest auctions, with chances foretold from the earlier ones. On the dashed line, "
    "bids win as often as foretold. The bars reach two standard errors."
)


def _guide_figure(guide: Guide, word: str) -> Figure:
    figure, axes = panels(2)
    label = (
        f"your {word}" if guide.base is None else f"your {word}, as a share of {plain(guide.base)}"
    )
    curves = {"markup": guide.markups, "chance of winning": guide.chances}
    for panel, (name, shares) in zip(axes, curves.items(), strict=True):
        panel.plot(guide.types, shares, marker="o")
        panel.set(xlabel=label, ylabel=name)
        panel.yaxis.set_major_formatter(PercentFormatter(1))
        panel.xaxis.set_major_formatter(PercentFormatter(1) if guide.base else "{x:,.10g}")
    return figure


def _calibration_figure(calibration: Calibration) -> Figure:
    figure, (panel,) = panels()
    foretold = calibration.foretold
    errors = 2 * np.sqrt(foretold * (1 - foretold) / calibration.auctions)
    panel.plot([0, 1], [0, 1], color="black", linestyle="--")
    panel.errorbar(foretold, calibration.won, errors, marker="o", linestyle="none", capsize=3)
    panel.set(xlabel="chance of winning, as foretold", ylabel="share that won", ylim=(-0.03, 1.03))
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(PercentFormatter(1))
    return figure


def field_page(result: Result) -> Page:
    """Report on a bid function.

    Args:
        result: The fit of a field log.

    Returns:
        The page, which ``save`` writes as one HTML file.
    """
    summary = FieldSummary.of(result)
    page = Page(summary.title)
    imports = result.task.data.provenance.imports
    dropped = sum(drop.count for record in imports for drop in record.dropped)
    left_out = f" The import left out {counted(dropped, 'row')}, as listed last." if dropped else ""
    page.text(f"This is {result.task.spec.describe()}.{left_out}")

    figures = {}
    if np.isfinite(summary.guide.markups).sum() > 1 and not summary.policy.payments.truthful:
        figure = _guide_figure(summary.guide, summary.policy.type_word)
        figures["What to bid"] = (figure, GUIDE_CAPTION)
    if summary.back_test and summary.back_test.calibration:
        figure = _calibration_figure(summary.back_test.calibration)
        figures["How far to trust it"] = (figure, CALIBRATION_CAPTION)
    for heading, blocks in summary.sections().items():
        page.heading(heading)
        for block in blocks:
            if isinstance(block, str):
                page.text(block)
            else:
                page.table(block)
        if heading in figures:
            page.figure(*figures[heading])
    for record in imports:
        page.heading("The import")
        for line in receipt_lines(record.receipt):
            page.text(line)
    return page
