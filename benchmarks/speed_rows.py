"""The stopwatch and the rows of speed.py's table."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

Answer = TypeVar("Answer")

UNITS = {"s": 1, "ms": 1e-3, "µs": 1e-6, "ns": 1e-9}
ENOUGH_SECONDS = 4
"""A call is not repeated once it has taken this long in all, by when noise matters little."""


class Clock:
    """Wall time, or for a busy machine CPU time, in which threads gain nothing."""

    cpu = False

    @classmethod
    def now(cls) -> float:
        """Seconds from an arbitrary start. CPU time includes that of finished child processes."""
        if not cls.cpu:
            return time.perf_counter()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime


@dataclass(frozen=True)
class Row:
    """The text of one line of the table, and whether it ``met`` its target."""

    work: str
    ours: str
    against: str = ""
    result: str = ""
    target: str = ""
    met: bool = True

    def cells(self) -> dict[str, str]:
        """The text under each heading."""
        return {
            "Work": self.work,
            "pplearn": self.ours,
            "Against": self.against,
            "Result": self.result,
            "Target": self.target if self.met else f"{self.target} **missed**",
        }


def duration(seconds: float) -> str:
    """Three significant digits, in the largest unit that fits."""
    unit = next((unit for unit, size in UNITS.items() if seconds >= size), "ns")
    rounded = float(f"{seconds / UNITS[unit]:.3g}")
    return f"{rounded:g} {unit}"


def versus(work: str, ours: float, rivals: dict[str, float], target: float | None = None) -> Row:
    """Our time against the quickest of ``rivals``, which should be ``target`` times as long."""
    name = min(rivals, key=rivals.__getitem__)
    ratio = rivals[name] / ours
    return Row(
        work,
        ours=duration(ours),
        against=f"{name}, {duration(rivals[name])}",
        result=f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2f}×",
        target=f"≥ {target:,g}×" if target else "",
        met=ratio >= (target or 0),
    )


def timed(
    call: Callable[..., Answer], prepare: Callable[[], object] | None = None, runs: int = 7
) -> tuple[float, Answer]:
    """The least time of ``call()`` or ``call(prepare())`` in up to ``runs``, and its answer."""
    times: list[float] = []
    while len(times) < runs and sum(times) < ENOUGH_SECONDS:
        arguments = [prepare()] if prepare else []
        start = Clock.now()
        answer = call(*arguments)
        times.append(Clock.now() - start)
    return min(times), answer


def require(condition: object, what: str) -> None:
    """Stops the benchmark if a check of the answers fails."""
    if not condition:
        raise SystemExit(f"the answers disagree: {what}")
