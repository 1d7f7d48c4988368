"""Makes a log's seats ones that a player could take, and says so on the receipt."""

from collections.abc import Sequence

from ppenvs.importing.arguments import Columns
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.grids import ranking
from ppenvs.importing.grids.sides import seat_buyer
from ppenvs.importing.receipt import Ledger
from ppenvs.mechanisms import KnownRules


def in_real_seats(
    log: Log,
    ledger: Ledger,
    columns: Columns,
    known: KnownRules | None,
    symmetric: bool | None,
    buyer: str | None,
    views: Sequence[Log],
) -> tuple[Log, bool]:
    """Make the seats ones that a player could take.

    Args:
        log: The episodes.
        ledger: Where the note goes.
        columns: The role of each column.
        known: The declared rules, if any.
        symmetric: What the user said of the seats, if anything.
        buyer: Who buys, if the user said.
        views: The log with each single number that may rank the seats, such as a part of a bid.

    Returns:
        The log with those seats, and whether the file's were a ranking.

    Raises:
        ValueError: If only the user can tell who sits where.
    """
    if known and not known.mechanism.alike:
        if known.mechanism.sells(0) == known.mechanism.sells(1):
            return log, False
        log = seat_buyer(log, columns, buyer)
        ledger.notes.append(f"Seat 0 ({log.seats[0] or 'anyone'}) buys from seat 1.")
        return log, False
    found = [ranking.ranked_seats(view, columns, symmetric, known is not None) for view in views]
    seats = max(found, key=len)
    if not seats:
        return log, False
    ledger.notes.append(
        f"Seats {seats[0]} to {seats[-1]} followed the bids or the outcome, so they were a ranking "
        "and not players. Each episode's players were dealt to them at random."
    )
    return ranking.deal(log, seats), True
