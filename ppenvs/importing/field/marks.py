"""Reads the words with which a tabulation says that a bid did not count, or that it won."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.cleaning.cells import DistinctCells, is_numeric
from ppenvs.importing.cleaning.rows import holds
from ppenvs.importing.reading.numerals import EMPTY_WORDS
from ppenvs.importing.reading.table import Table
from ppenvs.importing.words import NO_BID, STATUS_TITLE, words_of

VALID_TITLE = re.compile(r"(is |bid )?(responsive|valid|compliant)( bid)?( y n)?")
VOID_TITLE = re.compile(
    r"(is |bid )?(withdrawn|void|invalid|disqualified|superseded)( bid)?( y n)?"
)
YES = r"1(\.0)?|true|yes|y|x|\*|✓|✔|ja|oui|s[ií]"
NO = r"0(\.0)?|false|no|n|nein|non"
WON = rf"{YES}|w|won|win|winner|awarded|award|successful|accepted|落札"
LOST = rf"{NO}|l|lost|loss|lose|loser|not awarded|unsuccessful|rejected|outbid"
UNDECIDED = r"pending|open|cancell?ed|unknown|tbd"
NEGATED = r"\b(?:not|never) (?!submitted|bid)"
MOST_REJECTED = 0.25
"""The share of rows above which "rejected" means that a bid lost, and not that it was void."""
MOST_WORDS = 4
"""A word such as "void" marks a bid if it is among this many, or begins a longer remark."""


def _matching(cells: DistinctCells, pattern: str) -> Array:
    """Whether each cell is the pattern, in any letter case."""
    found = cells.text.str.lower().str.fullmatch(pattern, na=False)
    return np.append(found, False)[cells.codes]


def says_no_bid(column: pd.Series) -> Array:
    """Whether each cell says something like "Withdrawn" or "No bid"."""
    if is_numeric(column):
        return np.zeros(len(column), bool)
    cells = DistinctCells(column)
    text = cells.text[cells.text.str.contains("[^ -@]", na=False)].astype(object)
    opening = text.str.split().str[0].str.contains(NO_BID)
    short = text.str.split().str.len() <= MOST_WORDS
    found = text.str.contains(NO_BID) & (short | opening | text.str.match(NO_BID))
    found &= ~text.str.lower().str.contains(NEGATED)
    return np.isin(cells.codes, text.index[found.astype(bool)])


def void_rows(table: Table, void: Mapping[str, Sequence[object]] | None) -> dict[str, pd.Index]:
    """Find the rows whose bid is marked as withdrawn or void.

    Args:
        table: The table as it was read.
        void: For some columns, the values that mark such a bid. By default, columns with titles
            such as "Status" are searched for the usual words.

    Returns:
        The numbers of the rows that each column marks, where it marks any.
    """
    marks = {}
    for name, values in (void or {}).items():
        marks[name] = holds(table.frame[name], values, table.convention, is_key=True).to_numpy()
    for title, column in table.whole.items() if void is None else ():
        if STATUS_TITLE.search(words_of(str(title))):
            marks[str(title)] = _marked(words_of(str(title)), column)
    return {name: table.whole.index[marked] for name, marked in marks.items() if marked.any()}


def _marked(title: str, column: pd.Series) -> Array:
    if VOID_TITLE.fullmatch(title):
        return _matching(DistinctCells(column), YES) | says_no_bid(column)
    if VALID_TITLE.fullmatch(title):
        return _matching(DistinctCells(column), NO) | says_no_bid(column)
    if is_numeric(column):
        return np.zeros(len(column), bool)
    rejected = _matching(DistinctCells(column), r"(bid )?rejected\b.*")
    return says_no_bid(column) | (rejected & (rejected.sum() <= MOST_REJECTED * len(column)))


def says_won(column: pd.Series) -> Array:
    """Whether each cell says something like "Yes", "Awarded" or 1."""
    return _matching(DistinctCells(column), WON)


def read_won(column: pd.Series) -> Array:
    """Read a column that says whether a bid won.

    Args:
        column: Labels such as 1 and 0, yes and no, or won and lost.

    Returns:
        1, 0, or NaN where it is not known. If only wins are marked, an empty cell is a loss.

    Raises:
        ValueError: If a cell says neither.
    """
    cells = DistinctCells(column)
    won = _matching(cells, WON)
    lost = _matching(cells, LOST)
    blank = column.isna().to_numpy() | _matching(cells, "|".join(map(re.escape, EMPTY_WORDS)))
    void = says_no_bid(column)
    odd = ~(won | lost | blank | void | _matching(cells, UNDECIDED))
    if odd.any():
        raise ValueError(
            f"{column.name!r} must say whether a bid won, as 1 and 0, yes and no, or won and lost "
            f"do, but row {column.index[odd.argmax()]} has {column.iloc[odd.argmax()]!r}; correct "
            "that cell, or list it in missing. If the column names the winner, give me or player"
        )
    if not lost.any():
        lost = blank
    return np.where(won, 1.0, np.where(lost | void, 0.0, np.nan))
