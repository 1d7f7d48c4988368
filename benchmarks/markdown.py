"""Tables that can be pasted into the docs."""

from collections.abc import Mapping, Sequence
from typing import Any


def markdown(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [list(rows[0]), ["---"] * len(rows[0]), *(row.values() for row in rows)]
    cells = (
        (f"{value:.2g}" if isinstance(value, float) else str(value) for value in line)
        for line in lines
    )
    return "\n".join(f"| {' | '.join(line)} |" for line in cells) + "\n"
