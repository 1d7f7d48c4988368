"""The report of a field log: what to bid, what that would have earned, and how far to trust it."""

import numpy as np

from pplearn.offline.field_trials import Calibration
from pplearn.offline.fitting import Result
from pplearn.report import sections
from pplearn.report.field_guide import Guide
from pplearn.report.field_summary import EACH_BIDDER, EACH_CONTRACT, FieldSummary
from pplearn.report.figures import COLORS, Percents, Picture
from pplearn.report.names import yours
from pplearn.report.page import Page
from pplearn.report.text import how_many

GUIDE_CAPTION = "The usual markup and chance of winning, over recent contracts."
CALIBRATION_CAPTION = (
    "Bids on the latest auctions, with chances predicted from the earlier ones. On the dashed "
    "line, bids win as often as predicted. The bars reach two standard errors."
)


def _guide_picture(guide: Guide, own: str) -> Picture:
    picture = Picture()
    label = own if guide.base is None else f"{own}, as a share of {guide.base}"
    curves = {"markup": guide.markups, "chance of winning": guide.chances}
    for name, shares in curves.items():
        panel = picture.panel(label, name)
        panel.plot(guide.types, shares, marker="o")
        panel.axhline(0, color="black", linewidth=0.5)  # so that a small wobble looks small
        panel.yaxis.set_major_formatter(Percents())
        if guide.base:
            panel.xaxis.set_major_formatter(Percents())
    return picture


def _calibration_picture(calibration: Calibration) -> Picture:
    picture = Picture()
    panel = picture.panel("chance of winning, as predicted", "share that won")
    foretold = calibration.foretold
    errors = 2 * np.sqrt(foretold * (1 - foretold) / calibration.auctions)
    panel.plot([0, 1], [0, 1], color="black", linestyle="--")
    panel.errorbar(foretold, calibration.won, errors, fmt="o", color=COLORS[0], capsize=3)
    panel.set_ylim(-0.03, 1.03)
    for axis in (panel.xaxis, panel.yaxis):
        axis.set_major_formatter(Percents())
    return picture


def _add_recommendation(page: Page, summary: FieldSummary) -> None:
    page.heading(sections.RECOMMENDATION)
    page.lead(summary.headline())
    if summary.setting.rule:
        page.text(summary.assumption())
    page.table(summary.guide_rows())
    page.note(EACH_CONTRACT)
    if np.isfinite(summary.guide.markups).sum() > 1 and not summary.policy.payments.truthful:
        page.figure(_guide_picture(summary.guide, yours(summary.names.type)), GUIDE_CAPTION)


def _add_trust(page: Page, summary: FieldSummary) -> None:
    page.heading(sections.TRUST)
    sections.add_claims(page, summary.result, summary.money)
    page.blocks(summary.caveats())
    if summary.back_test and summary.back_test.calibration:
        page.figure(_calibration_picture(summary.back_test.calibration), CALIBRATION_CAPTION)


def field_page(result: Result) -> Page:
    """Report on a bid function.

    Args:
        result: The fit of a field log.

    Returns:
        The page, which ``save`` writes as one HTML file.
    """
    summary = FieldSummary.of(result)
    page = Page(summary.heading, f"Learned from {how_many(len(summary.log), 'logged auction')}.")
    page.warnings += summary.warnings()
    sections.add_notices(page, result)
    _add_recommendation(page, summary)

    page.heading(sections.EARNED)
    totals = summary.totals()
    if totals:
        page.tiles(totals)
    page.blocks([block for block in summary.earnings() if isinstance(block, str)])
    _add_trust(page, summary)
    if summary.bidders is not None:
        page.heading(EACH_BIDDER)
        page.blocks(summary.each_bidder())
    sections.add_source(page, result)
    return page
