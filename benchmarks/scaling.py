"""Time the public functions and commands on a small input, a usual one and ten times that.

    python benchmarks/scaling.py [AREA ...] [--match TEXT] [--cpu]

The cases of an area are the ``CASES`` of ``scaling_AREA.py``. Each runs in a new process, which
first runs the small input once so that imports are not timed. The peak is that process's, with
the making of its inputs.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from markdown import print_table

AREAS = {
    "data": "Files, datasets and environments",
    "solvers": "Games, solutions and scores",
    "learner": "Learners of zero-sum games",
    "profit": "Learners of profit and of several moves",
    "claims": "Certificates and field logs",
    "features": "Feature contexts, sweeps and the catalogue",
    "online": "Online learning",
    "reports": "Commands, reports and policies",
}
SIZE_NAMES = ("Small", "Usual", "Ten times")


@dataclass(frozen=True)
class Case:
    """One call, at three sizes.

    Attributes:
        call: What is timed, as the table shows it.
        unit: What a size counts, such as "rows".
        sizes: The small size, the usual one, and about ten times that.
        prepare: Makes the input of a size, in an empty working folder, and returns the function
            to time, which takes no arguments.
    """

    call: str
    unit: str
    sizes: tuple[int, int, int]
    prepare: Callable[[int], Callable[[], object]]


def cpu_time() -> float:
    """The seconds that this process and its finished children have computed for."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def seconds(case: Case, size: int, clock: Callable[[], float]) -> float:
    """How long one call takes."""
    home = Path.cwd()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["PPLEARN_CACHE"] = str(Path(folder, "cache"))
        os.chdir(folder)
        call = case.prepare(size)
        began = clock()
        call()
        taken = clock() - began
        os.chdir(home)
    return taken


def shown(taken: float) -> str:
    """A time, to two digits."""
    if taken >= 0.995:
        return f"{taken:.2g} s" if taken < 99.5 else f"{taken:.0f} s"
    return f"{float(f'{1000 * taken:.2g}'):g} ms"


def measure(area: str, number: int, cpu: bool) -> dict[str, str]:
    """The table's row for one case."""
    case = import_module(f"scaling_{area}").CASES[number]
    clock = cpu_time if cpu else time.perf_counter
    seconds(case, case.sizes[0], clock)
    sizes = " / ".join(f"{size:,}" for size in case.sizes)
    row = {"Call": case.call, "Sizes": f"{sizes} {case.unit}"}
    for name, size in zip(SIZE_NAMES, case.sizes, strict=True):
        row[name] = shown(seconds(case, size, clock))
    processes = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    kilobytes = max(resource.getrusage(who).ru_maxrss for who in processes)
    return row | {"Peak": f"{kilobytes * 1024 / 1e9:.2f} GB"}


def rows(area: str, match: str, cpu: bool) -> Iterator[dict[str, str]]:
    """A row for each case of an area whose call has the text ``match``."""
    for number, case in enumerate(import_module(f"scaling_{area}").CASES):
        if match in case.call:
            with ProcessPoolExecutor(1, max_tasks_per_child=1) as process:
                yield process.submit(measure, area, number, cpu).result()


def main() -> None:
    """Print a table for each area."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("areas", nargs="*", default=list(AREAS), help=", ".join(AREAS))
    parser.add_argument("--match", default="", help="only the calls that have this text")
    parser.add_argument("--cpu", action="store_true", help="CPU time in place of wall time")
    args = parser.parse_args()
    for area in args.areas:
        print(f"## {AREAS[area]}\n")
        print_table(rows(area, args.match, args.cpu))


if __name__ == "__main__":
    main()
