"""Numbers that are written as text: their decimal mark, their thousands and their currency."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from ppenvs.core.checks import choice

MARKS = (".", ",")
EMPTY_WORDS = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", ".", "?")
"""Cells that count as empty among numbers. Among labels they are labels."""
CURRENCIES = {"$": "usd", "€": "eur", "£": "gbp", "¥": "jpy", "₹": "inr"}
CURRENCY = "|".join([r"US\$", *map(re.escape, CURRENCIES), *map(str.upper, CURRENCIES.values())])
BARE = "[-+.,0-9]*"
SPACES = "[ \t\u00a0\u202f\u2009]*"
"""Spelled out, since pandas matches ``\\s`` in Python, ten times more slowly."""
THOUSANDS_SPACES = "[ '’\u00a0\u202f\u2009]"


def _pattern(mark: str) -> str:
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:{group}[0-9]{{3}})+)"
    return rf"[-+]?(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+)(?:[eE][-+]?[0-9]+)?"


class Numerals:
    """Some cells of text, seen as numbers.

    Args:
        cells: Text without stray spaces. Empty cells are left out.

    Attributes:
        text: The cells that are not empty, with their index.
    """

    def __init__(self, cells: pd.Series) -> None:
        self.text = cells[cells.notna() & ~cells.str.lower().isin(("", *EMPTY_WORDS))]

    @cached_property
    def bare(self) -> pd.Series:
        """The cells with only their sign, digits, points and commas."""
        if self.text.str.fullmatch(BARE).all():
            return self.text
        bare = self.text.str.replace(f"{SPACES}(?:{CURRENCY}){SPACES}", "", regex=True)
        odd = bare[~bare.str.fullmatch(BARE).astype(bool)]
        if odd.empty:
            return bare
        odd = odd.str.replace("−", "-")
        odd = odd.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # an accountant's negative
        odd = odd.str.replace(rf"{THOUSANDS_SPACES}(\d{{3}})\b", r"\1", regex=True)
        return bare.mask(bare.index.isin(odd.index), odd)

    @cached_property
    def fits(self) -> dict[str, pd.Series]:
        """For each decimal mark, whether each cell is a number under it."""
        return {mark: self.bare.str.fullmatch(_pattern(mark)).astype(bool) for mark in MARKS}

    @cached_property
    def numeric(self) -> pd.Series:
        """Whether each cell is a number under either mark."""
        if not self.text.str.contains(rf"^(?:{CURRENCY})?[^A-Za-z]*\d").any():  # as for most labels
            return pd.Series(False, self.text.index)
        return self.fits["."] | self.fits[","]

    @property
    def ambiguous(self) -> pd.Series:
        """The cells, such as ``1,200``, whose value depends on which mark is the decimal one."""
        either = self.fits["."] & self.fits[","]
        return self.text[either & self.bare.str.contains("[.,]").astype(bool)]

    @property
    def currencies(self) -> set[str]:
        """The currency signs in the cells."""
        marked = self.text[self.text.str.contains(CURRENCY).astype(bool)]
        patterns = {sign: f"{re.escape(sign)}|{code.upper()}" for sign, code in CURRENCIES.items()}
        return {sign for sign, pattern in patterns.items() if marked.str.contains(pattern).any()}

    def showing(self, mark: str) -> pd.Series:
        """The cells that are numbers only if ``mark`` is the decimal mark."""
        other = "," if mark == "." else "."
        return self.text[self.fits[mark] & ~self.fits[other]]

    def read(self, mark: str) -> pd.Series:
        """The cells as floats. All must be numbers under the decimal mark ``mark``."""
        thousands = "," if mark == "." else "."
        return self.bare.str.replace(thousands, "").str.replace(",", ".").astype(np.float64)


@dataclass(frozen=True)
class Convention:
    """What is known of the one way in which a table writes its numbers.

    Attributes:
        mark: The decimal mark, once the user or a cell has shown it.
        source: What showed it, for messages.
        hint: The mark that the columns which are not imported show.
        usual: The mark that goes with the file's separator.
    """

    mark: str | None = None
    source: str = ""
    hint: str | None = None
    usual: str | None = None

    @classmethod
    def given(cls, decimal: str | None) -> "Convention":
        """What the user's ``decimal`` option says, which may be nothing."""
        if decimal is None:
            return cls()
        return cls(choice("decimal", decimal, MARKS), "the decimal option")

    def learn(self, columns: Mapping[str, Numerals]) -> "Convention":
        """This convention with the mark that most cells of ``columns`` show, unless it has one."""
        if self.mark is not None:
            return self
        votes = dict.fromkeys(MARKS, 0)
        sources: dict[str, str] = {}
        for name, numerals in columns.items():
            if not numerals.numeric.mean() >= 0.5:
                continue
            for mark in MARKS:
                cells = numerals.showing(mark)
                votes[mark] += len(cells)
                if len(cells):
                    sources.setdefault(mark, f"{cells.iloc[0]!r} in column {name!r}")
        if not sources:
            return self
        mark = max(MARKS, key=votes.__getitem__)
        return replace(self, mark=mark, source=sources[mark])

    def mark_for(self, numerals: Numerals) -> str | None:
        """The decimal mark with which to read ``numerals``, or None where that would be a guess."""
        if self.mark is not None:
            return self.mark
        ambiguous = numerals.ambiguous
        if ambiguous.empty:
            return "." if numerals.fits["."].all() else ","
        if self.hint is not None:
            return self.hint
        if self.usual is None or not ambiguous.str.contains(self.usual, regex=False).all():
            return None
        # Whoever writes 950 for 950.000 writes 1.2 for 1.200, so these are likely thousands.
        padded = ambiguous.str.endswith("0").any()
        unmarked = numerals.bare.str.fullmatch("[-+]?[1-9][0-9]*").any()
        return None if padded and unmarked else self.usual


def currencies_named(title: str) -> set[str]:
    """The currencies that a column's title or a cell's number format names, as signs."""
    title = title.replace("[$", "[")  # Excel opens a currency or a locale with this
    words = re.findall("[a-z]+", title.lower())
    return {sign for sign, code in CURRENCIES.items() if sign in title or code in words}
