"""What an import read, kept and dropped. It is stored in the dataset's header."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ppenvs.core.checks import printable

MOST_LISTED = 1000  # runs of row numbers stored for one reason
MOST_PRINTED = 12


class Ledger:
    """The rows that are still kept. Dropping some is only possible with a reason."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.frame = frame
        self.read = len(frame)
        self.dropped: list[dict[str, Any]] = []

    def drop(self, unwanted: Any, reason: str) -> None:
        unwanted = np.asarray(unwanted)
        rows = np.sort(self.frame.index[unwanted])
        if len(rows):
            starts = np.flatnonzero(np.diff(rows, prepend=-2) > 1)
            runs = np.stack([rows[starts], rows[np.append(starts[1:], 0) - 1]], axis=1)
            self.dropped.append(
                {"reason": reason, "count": len(rows), "rows": runs[:MOST_LISTED].tolist()}
            )
            self.frame = self.frame[~unwanted]
        if self.frame.empty:
            raise ValueError(
                f"no row is left: the last {len(rows):,} are {reason}"
                if self.read
                else "there are no rows"
            )

    def receipt(self) -> dict[str, Any]:
        return {"rows_read": self.read, "rows_kept": len(self.frame), "dropped": self.dropped}


def listed(items: Sequence[Any], most: int = MOST_PRINTED) -> str:
    return ", ".join(map(str, items[:most])) + (", ..." if len(items) > most else "")


def receipt_lines(receipt: Mapping[str, Any]) -> list[str]:
    """The receipt in words."""
    lines = [
        f"Read {receipt['rows_read']:,} rows and kept {receipt['rows_kept']:,}, "
        f"which make {receipt['episodes']:,} episodes."
    ]
    for drop in receipt["dropped"]:
        rows = listed(
            [first if first == last else f"{first}-{last}" for first, last in drop["rows"]]
        )
        lines.append(f"Dropped {drop['count']:,} row(s), {drop['reason']}: {rows}")
    lines.append(
        "Seats: " + ", ".join(f"{seat} is {name}" for seat, name in enumerate(receipt["seats"]))
    )
    for name, edges in receipt["bins"].items():
        lines.append(
            f"Binned {name} into {len(edges) - 1} at {listed([f'{edge:.10g}' for edge in edges], 65)}"
        )
    return [printable(line) for line in lines + receipt["notes"]]
