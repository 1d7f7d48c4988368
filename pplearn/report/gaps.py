"""What to log next, in words and tables, for a terminal or a page."""

from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.grids import Grid
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.gaps import Cell, Gaps, can_list, find_gaps
from pplearn.guarantees.review import Review
from pplearn.offline.fitting import Result
from pplearn.report.numbers import Format
from pplearn.report.page import Page
from pplearn.report.policies import column_names
from pplearn.report.text import Row


def gaps_of(result: Result) -> Gaps | None:
    """What the log of ``result`` lacks, or None where more rows like its own would not help."""
    task, certifier = result.task, result.certifier
    if task.spec.stages or not can_list(task.data) or not certifier.worst_case:
        return None
    if violation(Review.of(task), certifier.assumes):
        return None
    return find_gaps(task, result.coded_policy)


def gap_sections(gaps: Gaps) -> list[tuple[str, list[Cell]]]:
    """``gaps`` as sentences, each with the rows that go with it, which may be none."""
    unobserved = "Every rival deviation was logged against what the policy plays."
    if gaps.unobserved:
        unobserved = (
            f"{gaps.unobserved_count:,} of the rival's {gaps.deviation_count:,} deviations were "
            "never logged against some of what the policy plays, so the certificate assumes the "
            "worst there. The largest:"
        )
    costly = (
        "No single cell costs the certificate anything, so more episodes of any kind are what "
        "will tighten it."
    )
    if gaps.costly:
        costly = "These cells take the most off the certified value, so log them next:"
    return [(unobserved, gaps.unobserved), (costly, gaps.costly)]


def _shown(grid: Grid, value: object) -> object:
    """A value of a grid, with its numbers as the rest of the page has them."""
    if grid.values.dtype.kind not in "iuf":
        return value
    return " / ".join(map(Format.for_prices(grid.values), np.atleast_1d(cast(ArrayLike, value))))


def _in_own_words(result: Result, cell: Cell) -> Row:
    """A cell under the names of the user's columns."""
    spec, player = result.task.spec, result.task.player
    row = {column_names(result).context: cell["context"]} if "context" in cell else {}
    columns = {}
    for whose, key, seat in (("your", "own", player), ("their", "rival", 1 - player)):
        names = column_names(result, seat)
        columns[f"{key}_type"] = f"{whose} {names.type}", spec.types[seat]
        columns[f"{key}_action"] = f"{whose} {names.action}", spec.actions[seat]
    for name, value in cell.items():
        if name in columns:
            title, grid = columns[name]
            row[title] = _shown(grid, value)
        elif name != "context":
            row[name.replace("_", " ")] = value
    return row


def add_gaps(page: Page, result: Result) -> None:
    """Add to ``page`` what the log of ``result`` lacks, if that can be said."""
    gaps = gaps_of(result)
    if gaps is None:
        return
    page.heading("What to log next")
    for sentence, rows in gap_sections(gaps):
        page.text(sentence)
        page.table([_in_own_words(result, cell) for cell in rows])
