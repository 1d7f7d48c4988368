"""The bidders' names in a tabulation, and which of them is the user's own."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher, get_close_matches

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.cleaning.cells import SHORTEST_WORD, DistinctCells, distinct_values
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import listed, words_of

LEGAL_FORM = re.compile(
    r"(?:[\s,]+(?:inc|incorporated|llc|l\.l\.c|ltd|limited|co|corp|corporation|company|plc|gmbh"
    r"|pty|s\.a|b\.v)\.?)+$"
)
NOT_A_BIDDER = (
    r"((engineer|architect|owner|agency|government|official|state|cost)\W?s?\W* )?"
    r"(estimate|est\.?)|(grand |sub\W?)?total|(average|mean|median)( bid| of bids)?"
)
"""Rows that tabulations list among the bidders."""
NAMELESS = (
    r"n/?a|-+|\?|(unknown|undisclosed|anonymous|redacted|confidential|withheld)(bidder)?"
    r"|(other|rival|competitor)(s|bidder)?"
)
"""What stands for any bidder whose name is not given, as ``plain_names`` spells it."""
SHORTEST_MISTYPED = 8
"""Shorter names, such as "Firm A" and "Firm B", are close to each other without any slip."""
LEAST_LIKENESS = 0.9
"""The share of their letters that two names have in common after one slip in ten letters."""


def plain_names(names: pd.Index) -> pd.Index:
    """Names without what people vary: letter case, spacing, commas and a final full stop."""
    folded = names.astype(object).str.casefold().str.replace(r"[\s,]+", "", regex=True)
    return folded.str.replace(r"(?<!\d)\.|\.0?$", "", regex=True)


def firm_codes(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's firm (-1 if it has no name), and each firm's name in its commonest spelling."""
    codes, spellings = distinct_values(column)
    if spellings.empty:
        return codes.astype(np.int64), spellings
    plain = plain_names(spellings)
    firms = pd.factorize(plain.where(~plain.str.fullmatch(NAMELESS)))[0]
    commonest_first = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    numbers, firsts = np.unique(firms[commonest_first], return_index=True)
    return np.append(firms, -1)[codes], spellings[commonest_first[firsts[numbers >= 0]]]


def drop_non_bidders(ledger: Ledger, player: str) -> None:
    """Drop the rows of an estimate, a total or an average that stand among the bidders."""
    codes, names = distinct_values(ledger.frame[player])
    found = np.asarray(names.astype(str).str.lower().str.fullmatch(NOT_A_BIDDER), bool)
    if found.any():
        ledger.drop(np.append(found, False)[codes], f"not bids but {listed(names[found], 3)}")


def own_firms(me: Sequence[str], names: pd.Index, where: str) -> Array:
    """Find the user's firm.

    Args:
        me: Its names. Letter case, spacing and a legal form such as "Inc." may differ.
        names: The firms' names.
        where: Where the names come from, for the message.

    Returns:
        For each name, whether it is that firm's.

    Raises:
        ValueError: If one of its names is absent.
    """
    if names.empty:
        raise ValueError(f"me is {me[0]!r}, but {where} names nobody")
    plain = plain_names(_without_form(names))
    found = np.zeros(len(names), bool)
    for name in me:
        spelled = pd.Index([DistinctCells(pd.Series([name])).text.get(0, "")])
        same = np.asarray(plain == plain_names(_without_form(spelled))[0])
        if not same.any():
            closest = ", ".join(map(repr, get_close_matches(name, list(names), n=5, cutoff=0)))
            raise ValueError(f"me is {name!r}, who is not in {where}; the closest are {closest}")
        found |= same
    return found


def _without_form(names: pd.Index) -> pd.Index:
    return names.astype(object).str.casefold().str.replace(LEGAL_FORM, "", regex=True)


def _namesakes(names: pd.Index, firm: int) -> Array:
    """The positions of the names that begin with the same two characters as that of ``firm``."""
    openings = names.astype(str).str[:2].str.lower()
    return np.flatnonzero(openings == openings[firm])


def abbreviations(names: pd.Index, firm: int) -> Array:
    """For each name, whether it differs from that of ``firm`` only by shortened words."""
    alike = np.zeros(len(names), bool)
    places = _namesakes(names, firm)
    own, *others = (words_of(name).split() for name in _without_form(names[[firm, *places]]))
    for place, other in zip(places, others, strict=True):
        if len(other) == len(own) > 1 and other[0] == own[0]:
            alike[place] = all(map(_is_short_for, other, own))
    return alike


def _is_short_for(word: str, other: str) -> bool:
    """Whether two words are equal, or one is the other cut short or with letters left out."""
    short, long = sorted([word, other], key=len)
    if len(short) < SHORTEST_WORD or not long.isalpha():
        return short == long
    return re.match(".*".join(short), long) is not None


def look_alikes(names: pd.Index, firm: int) -> Array:
    """For each name, whether it is so close to that of ``firm`` that it may be a slip of typing."""
    alike = np.zeros(len(names), bool)
    places = _namesakes(names, firm)
    own, *others = plain_names(_without_form(names[[firm, *places]]))
    for place, other in zip(places, others, strict=True):
        if len(own) >= SHORTEST_MISTYPED and re.findall(r"\d", other) == re.findall(r"\d", own):
            alike[place] = SequenceMatcher(a=own, b=other).ratio() >= LEAST_LIKENESS
    return alike
