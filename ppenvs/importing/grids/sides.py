"""Puts the buyer in the buyer's seat, under rules in which one player buys from another."""

import re
from dataclasses import replace

import numpy as np

from ppenvs.importing.arguments import Columns
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.words import words_of

BUYER_WORDS = re.compile(r"\b(buy\w*|bid|bids|bidder|demand|purchase\w*|customer|consumer)\b")
SELLER_WORDS = re.compile(r"\b(sell\w*|ask\w*|suppl\w*|vendor|producer)\b")
LEAST_SHADING = 0.5
"""How much more often an action must fall on one side of its type than on the other, as a share of
the episodes, to show a side. Random play gives about 0 and sensible play about 1."""


def seat_buyer(log: Log, columns: Columns, buyer: str | None) -> Log:
    """Put the buyer in seat 0 and the seller in seat 1.

    Args:
        log: Episodes of two players, whose types and actions are numbers.
        columns: The role of each column.
        buyer: The buyer's name among the seats, if the user gave it.

    Returns:
        The log, with its seats swapped if need be.

    Raises:
        ValueError: If neither the names nor the play show who buys, or they disagree.
    """
    if buyer is not None:
        if str(buyer) not in log.seats:
            names = " or ".join(repr(name) for name in log.seats if name)
            raise ValueError(f"buyer must be one of the seats ({names}), not {buyer!r}")
        return _swapped(log) if log.seats.index(str(buyer)) else log

    # A buyer bids below its value, and a seller asks above its cost.
    sample = log.sample()
    first, second = (
        np.sign(actions.to_numpy() - types.to_numpy())
        for types, actions in zip(sample.types, sample.actions, strict=True)
    )
    opposed = first * second < 0
    reversed_share = (first[opposed] > 0).mean() if opposed.any() else 0.0
    if len(sample) >= 20 and opposed.mean() > 0.9 and 0.1 < reversed_share < 0.9:
        raise ValueError(
            "the buyer is in the first seat in some episodes and in the second in others; with one "
            "row a player, give the column that says who buys and who sells as player"
        )
    by_play = None
    if second.mean() - first.mean() <= -2 * LEAST_SHADING:
        by_play = 1
    elif first.mean() <= -LEAST_SHADING or second.mean() >= LEAST_SHADING:
        by_play = 0
    by_name = _buyer_by_name(log.seats)
    seat = by_play if by_name is None else by_name
    if columns.player and seat is not None and (by_play != 1 or seat == 1):
        return _swapped(log) if seat else log
    if not columns.player and 1 not in (by_play, by_name):
        return log
    choices = " or ".join(repr(name) for name in log.seats if name)
    remedy = f"set buyer to {choices}" if choices else "give the column of sides as player"
    raise ValueError(f"it is not clear who buys and who sells; {remedy}")


def _buyer_by_name(seats: list[str | None]) -> int | None:
    names = [words_of(name or "") for name in seats]
    if sorted(names) == ["b", "s"]:
        return names.index("b")
    for words, is_seller in ((SELLER_WORDS, True), (BUYER_WORDS, False)):
        matches = [bool(words.search(name)) for name in names]
        if sum(matches) == 1:
            return matches.index(not is_seller)
    return None


def _swapped(log: Log) -> Log:
    return replace(
        log,
        types=log.types[::-1],
        actions=log.actions[::-1],
        seats=log.seats[::-1],
        rows=log.rows[:, ::-1],
    )
