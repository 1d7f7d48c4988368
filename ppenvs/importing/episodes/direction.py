"""Stops an import whose rules, or whose types and actions, are the wrong way round."""

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.words import words_of
from ppenvs.mechanisms import Mechanism

COST_WORDS = {"cost", "costs", "kosten", "coût", "coste", "costo"}
TYPE_WORDS = COST_WORDS | {"value", "values", "valuation"}
BID_WORDS = {"bid", "bids", "ask", "offer"}
LEAST_BIDS = 10
"""Bids or auctions that it takes to show which way round they are."""
NEARLY_ALL = 0.95
"""A pattern in this share of the bids is the market's rule, and not some bidders' mistake."""


def other_rules(mechanism: Mechanism) -> str:
    """The advice to turn the rules round."""
    if mechanism.sells(0):
        return "If the highest bid wins, the rules are first_price or second_price"
    return "If the lowest bid wins, as in a tender, the rules are procurement"


def require_no_costs_in_sale(types: Array, bids: Array, name: str, mechanism: Mechanism) -> None:
    """Refuse a sale in which nearly every bid is above a cost, as the asks of a tender are.

    Args:
        types: ``[m]``: each bidder's type, or NaN.
        bids: ``[m]``: its bid, or NaN.
        name: The title of the types' column.
        mechanism: The declared rules, under which all seats buy or all sell.

    Raises:
        ValueError: If so many do that the rules are more likely the wrong way round.
    """
    if mechanism.sells(0) or mechanism.losers_pay or not COST_WORDS & set(words_of(name).split()):
        return
    above = (bids > types)[(bids > 0) & (types > 0)]
    if len(above) >= LEAST_BIDS and above.mean() >= NEARLY_ALL:
        raise ValueError(
            f"{above.mean():.0%} of the bids are above {name!r}, but under these rules the highest "
            f"bid wins and pays. {other_rules(mechanism)}. If the rules are right, set "
            f"missing={{{name!r}: []}} to declare these amounts real"
        )


def check_for_swap(types: pd.Series, bids: pd.Series, mechanism: Mechanism) -> list[str]:
    """Look at a log in which nearly every bid would lose money by winning.

    Args:
        types: One seat's values or costs.
        bids: Its bids.
        mechanism: The declared rules.

    Returns:
        A note for the receipt if the log is such, and otherwise none.

    Raises:
        ValueError: If the columns' titles show that they are swapped.
    """
    margins = bids.to_numpy() - types.to_numpy()
    losing = margins < 0 if mechanism.sells(0) else margins > 0
    if len(losing) < LEAST_BIDS or losing.mean() < NEARLY_ALL:
        return []
    fault = f"{losing.mean():.0%} of the bids would lose money by winning at that price"
    type_words, bid_words = (set(words_of(str(column.name)).split()) for column in (types, bids))
    if type_words & BID_WORDS and bid_words & TYPE_WORDS and not bid_words & BID_WORDS:
        raise ValueError(
            f"{fault}, so types and actions look swapped; give {bids.name!r} as types and "
            f"{types.name!r} as actions"
        )
    return [f"{fault}. Check the rules, and that types and actions are not swapped."]


def require_best_marked(
    marked: Array, bids: Array, auctions: Array, name: str, mechanism: Mechanism
) -> None:
    """Refuse a log in which a column that is not imported marks the worst bids as the winners.

    Args:
        marked: ``[m]``: whether the column marks each bid.
        bids: ``[m]``: the bids, or NaN.
        auctions: ``[m]``: each one's auction.
        name: The column's title.
        mechanism: The declared rules.

    Raises:
        ValueError: If it does so in most auctions whose bids differ, and hardly ever the best.
    """
    scores = pd.Series(np.where(bids > 0, -bids if mechanism.sells(0) else bids, np.nan))
    worst = scores.groupby(auctions).transform("min")
    best = scores.groupby(auctions).transform("max")
    telling = marked & scores.notna() & (worst < best)
    if telling.sum() < LEAST_BIDS:
        return
    # The mark passes over void bids, so it need not be at the very end.
    mostly_worst = (scores == worst)[telling].mean() > 0.5
    if mostly_worst and (scores < best)[telling].mean() >= NEARLY_ALL:
        end = "highest" if mechanism.sells(0) else "lowest"
        raise ValueError(
            f"{name!r} marks the {end} bid of most auctions, which loses under these rules. "
            f"{other_rules(mechanism)}; if not, remove that column"
        )
