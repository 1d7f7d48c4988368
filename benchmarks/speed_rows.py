"""The stopwatch and the rows of speed.py's table."""

import resource
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


class Clock:
    """Wall time, or for a busy machine CPU time, in which threads gain nothing."""

    cpu = False

    @classmethod
    def now(cls) -> float:
        if not cls.cpu:
            return time.perf_counter()
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    against: str = ""
    result: str = ""
    target: str = ""
    met: bool = True

    def __str__(self) -> str:
        target = self.target + ("" if self.met else " **missed**")
        return f"| {self.work} | {self.ours} | {self.against} | {self.result} | {target} |"


def duration(seconds: float) -> str:
    unit, scale = next(
        (pair for pair in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)) if seconds >= pair[1]),
        ("ns", 1e-9),
    )
    return f"{float(f'{seconds / scale:.3g}'):g} {unit}"


def versus(work: str, ours: float, rivals: dict[str, float], target: float | None = None) -> Row:
    """Our time against the quickest of ``rivals``."""
    name = min(rivals, key=rivals.__getitem__)
    ratio = rivals[name] / ours
    result = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.2f}×"
    goal = f"≥ {target:,g}×" if target else ""
    return Row(
        work,
        duration(ours),
        f"{name}, {duration(rivals[name])}",
        result,
        goal,
        ratio >= (target or 0),
    )


def timed(
    call: Callable[..., Any], prepare: Callable[[], Any] | None = None, runs: int = 7
) -> tuple[float, Any]:
    """The least time of ``call()`` or ``call(prepare())``, and its answer. Slow calls get fewer runs."""
    times: list[float] = []
    while len(times) < runs and sum(times) < 4:
        arguments = [prepare()] if prepare else []
        start = Clock.now()
        answer = call(*arguments)
        times.append(Clock.now() - start)
    return min(times), answer


def require(condition: Any, what: str) -> None:
    if not condition:
        raise SystemExit(f"the answers disagree: {what}")
