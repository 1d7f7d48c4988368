"""What an import read, kept and dropped. It is stored in the dataset's header."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppenvs.core.checks import Json, printable
from ppenvs.core.grids import Grid
from ppenvs.importing.words import listed

MOST_STORED_RUNS = 1000
"""Runs of row numbers that are stored for one reason, so that a header stays small."""
MOST_PRINTED_EDGES = 65
"""The edges of 64 bins. More are no longer read one by one."""
REPLAYED_NOTE = "Rewards were worked out from"
"""How the note begins that names the declared rules and lists the actions."""


class Ledger:
    """The rows that are still kept. Dropping some is only possible with a reason.

    Args:
        frame: The rows that were read, indexed by the numbers that a user sees.

    Attributes:
        frame: The rows that are still kept.
        notes: Sentences for the receipt about what was put right.
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.notes: list[str] = []
        self._read = len(frame)
        self._dropped: dict[str, list[ArrayLike]] = {}

    def replace(self, columns: Mapping[str, pd.Series]) -> None:
        """Put ``columns`` in place of those with the same names."""
        self.frame = self.frame.copy(deep=False)
        for name, column in columns.items():
            self.frame[name] = column

    def drop(self, unwanted: ArrayLike, reason: str) -> None:
        """Drop rows.

        Args:
            unwanted: For each kept row, whether it goes.
            reason: What these rows are, to follow "Dropped 3 row(s), ".

        Raises:
            ValueError: If no row is left.
        """
        unwanted = np.asarray(unwanted)
        if not self._read:
            raise ValueError("there are no rows")
        if unwanted.all():
            raise ValueError(f"no row is left: the last {len(unwanted):,} are {reason}")
        if unwanted.any():
            self._dropped.setdefault(reason, []).append(self.frame.index[unwanted])
            self.frame = self.frame[~unwanted]

    def drop_each(self, unwanted: Mapping[str, ArrayLike]) -> None:
        """Drop rows for several reasons, each of which says of every kept row whether it goes."""
        rows = self.frame.index
        kept = np.ones(len(rows), bool)
        for reason, marked in unwanted.items():
            self._dropped.setdefault(reason, []).append(rows[kept & marked])
            kept &= ~np.asarray(marked)
        self.frame = self.frame[kept]

    def receipt(self, episodes: int, seats: Sequence[str], bins: Mapping[str, Grid]) -> Json:
        """What was read, kept, dropped and put right, as a header stores it.

        Args:
            episodes: How many the kept rows make.
            seats: Who sits in each seat.
            bins: Grids by their columns' names. Those that have no edges are passed over.
        """
        edges = {name: grid.edges.tolist() for name, grid in bins.items() if grid.edges is not None}
        return {
            "rows_read": self._read,
            "rows_kept": len(self.frame),
            "dropped": [_entry(reason, parts) for reason, parts in self._dropped.items()],
            "episodes": episodes,
            "seats": list(seats),
            "bins": edges,
            "notes": self.notes,
        }


def _entry(reason: str, parts: Sequence[ArrayLike]) -> Json:
    """The rows that were dropped for one reason, as runs of a first and a last number."""
    rows = np.sort(np.concatenate(parts))
    breaks = np.diff(rows) > 1
    firsts = rows[np.append(True, breaks)]
    lasts = rows[np.append(breaks, True)]
    runs = np.stack([firsts, lasts], axis=1)[:MOST_STORED_RUNS]
    return {"reason": reason, "count": len(rows), "rows": runs.tolist()}


def dropped_rows(drop: Json) -> str:
    """The numbers of the first rows in one of a receipt's entries for dropped rows, ``drop``."""
    return listed(first if first == last else f"{first}-{last}" for first, last in drop["rows"])


def seats_line(receipt: Json) -> str:
    """Who sits in each seat of a ``receipt``."""
    return "Seats: " + ", ".join(f"{seat} is {name}" for seat, name in enumerate(receipt["seats"]))


def receipt_lines(receipt: Json) -> list[str]:
    """Put a receipt in words.

    Args:
        receipt: The receipt as a dataset's header stores it.

    Returns:
        Lines that are safe to print on a terminal.
    """
    lines = [
        f"Read {receipt['rows_read']:,} rows and kept {receipt['rows_kept']:,}, "
        f"which make {receipt['episodes']:,} episodes."
    ]
    for drop in receipt["dropped"]:
        lines.append(f"Dropped {drop['count']:,} row(s), {drop['reason']}: {dropped_rows(drop)}")
    lines.append(seats_line(receipt))
    for name, edges in receipt["bins"].items():
        shown = listed([f"{edge:.10g}" for edge in edges], MOST_PRINTED_EDGES)
        lines.append(f"Binned {name} into {len(edges) - 1} at {shown}")
    return [printable(line) for line in lines + receipt["notes"]]
