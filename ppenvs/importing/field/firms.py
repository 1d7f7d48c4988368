"""The bidders' names in a tabulation, and which of them is the user's own."""

import re
from difflib import get_close_matches

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.cleaning.cells import DistinctCells, distinct_values
from ppenvs.importing.receipt import Ledger
from ppenvs.importing.words import listed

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


def plain_names(names: pd.Index) -> pd.Index:
    """Names without what people vary: letter case, spacing, commas and a final full stop."""
    folded = names.astype(object).str.casefold().str.replace(r"[\s,]+", "", regex=True)
    return folded.str.replace(r"(?<!\d)\.|\.0?$", "", regex=True)


def firm_codes(column: pd.Series) -> tuple[Array, pd.Index]:
    """Each row's firm (-1 if it has no name), and each firm's name in one of its spellings."""
    codes, spellings = distinct_values(column)
    if spellings.empty:
        return codes.astype(np.int64), spellings
    plain = plain_names(spellings)
    firms = pd.factorize(plain.where(~plain.str.fullmatch(NAMELESS)))[0]
    numbers, firsts = np.unique(firms, return_index=True)
    return np.append(firms, -1)[codes], spellings[firsts[numbers >= 0]]


def drop_non_bidders(ledger: Ledger, player: str) -> None:
    """Drop the rows of an estimate, a total or an average that stand among the bidders."""
    codes, names = distinct_values(ledger.frame[player])
    found = np.asarray(names.astype(str).str.lower().str.fullmatch(NOT_A_BIDDER), bool)
    if found.any():
        ledger.drop(np.append(found, False)[codes], f"not bids but {listed(names[found], 3)}")


def own_firms(me: str, names: pd.Index, where: str) -> Array:
    """Find the user's firm.

    Args:
        me: Its name. Letter case, spacing and a legal form such as "Inc." may differ.
        names: The firms' names.
        where: Where the names come from, for the message.

    Returns:
        For each name, whether it is that firm's.

    Raises:
        ValueError: If none is.
    """
    everyone = names.astype(object).append(
        pd.Index([DistinctCells(pd.Series([me])).text.get(0, "")])
    )
    without_form = everyone.str.casefold().str.replace(LEGAL_FORM, "", regex=True)
    plain = plain_names(without_form)
    found = np.asarray(plain[:-1] == plain[-1])
    if names.empty:
        raise ValueError(f"me is {me!r}, but {where} names nobody")
    if not found.any():
        closest = ", ".join(map(repr, get_close_matches(me, list(names), n=5, cutoff=0)))
        raise ValueError(f"me is {me!r}, who is not in {where}; the closest are {closest}")
    return found
