"""What to log next, in words and tables, for a terminal or a page."""

from typing import Any

from pplearn.guarantees.gaps import Gaps, can_list, find_gaps
from pplearn.offline.fitting import Result
from pplearn.report.page import Page


def gap_sections(gaps: Gaps) -> list[tuple[str, list[dict[str, Any]]]]:
    """Each a sentence and the rows that go with it, which may be none."""
    unobserved = "Every rival deviation was logged against what the policy plays."
    if gaps.unobserved:
        unobserved = (
            f"{gaps.unobserved_count:,} of the rival's {gaps.deviation_count:,} deviations were never logged against "
            "some of what the policy plays, so the certificate assumes the worst there. The largest:"
        )
    costly = "No single cell costs the certificate anything, so more episodes of any kind are what will tighten it."
    if gaps.costly:
        costly = "These cells take the most off the certified value, so log them next:"
    return [(unobserved, gaps.unobserved), (costly, gaps.costly)]


def add_gaps(page: Page, result: Result) -> None:
    if can_list(result.task.data):
        page.heading("What to log next")
        for sentence, rows in gap_sections(find_gaps(result.task, result.policy)):
            page.text(sentence)
            page.table(rows)
