"""What a command prints: text for people, or the same facts as JSON."""

import json
import math
import sys
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, is_dataclass
from typing import Any

from pplearn.report.text import cell


@dataclass(frozen=True)
class Output:
    facts: Any
    text: str
    status: int = 0

    def json(self) -> str:
        return json.dumps(_plain(self.facts), indent=2)


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so those become null."""
    if is_dataclass(value) and not isinstance(value, type):
        value = asdict(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)


def table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Aligned columns under a header."""
    lines = [
        [name.replace("_", " ") for name in rows[0]],
        *([cell(v) for v in row.values()] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def listing(facts: Mapping[str, Any]) -> str:
    """One name and value on each line."""
    width = max(map(len, facts))
    return "\n".join(
        f"{name.replace('_', ' '):{width}}  {cell(value)}" for name, value in facts.items()
    )


def watching() -> bool:
    """Whether progress bars, which go to stderr, have a terminal to draw on."""
    return sys.stderr.isatty()
