"""``benchmark``: datasets × learners × sizes × seeds."""

import os
import uuid
import warnings
from collections.abc import Iterable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from tqdm import tqdm

from ppenvs.core.checks import TooLargeError, number, whole_number
from ppenvs.core.files import PathLike, replacing
from pplearn.report.sweep import sweep_page
from pplearn.sweeps import journal, sandbox, statistics
from pplearn.sweeps.cells import Cell, failure
from pplearn.sweeps.cluster import cluster
from pplearn.sweeps.entrants import Log, as_learners, as_logs

DATASETS = ("first_price/relative-8x8-*",)
LEARNERS = ("auto", "ppa_exact", "plug_in", "cloning")
SIZES = (1000, 10_000, 100_000)
SEEDS = 5
TIMEOUT = 600.0
FOLDER = "pplearn-benchmark"
MOST_CELLS = 10**6
OUTCOME = {
    "status": "string",
    "score": "float64",
    "normalized": "float64",
    "seconds": "float64",
    "error": "string",
    "traceback": "string",
}


@dataclass(frozen=True, repr=False)
class Sweep:
    results: pd.DataFrame
    """One row for each cell, as in ``folder/results.parquet``."""
    folder: Path
    reused: int
    """How many cells an earlier run had finished."""

    @property
    def leaderboard(self) -> pd.DataFrame:
        return statistics.leaderboard(self.results)

    @property
    def curves(self) -> pd.DataFrame:
        return statistics.curves(self.results)

    def __repr__(self) -> str:
        return f"<Sweep of {len(self.results):,} cells in {self.folder}>"


def benchmark(
    datasets: Any = DATASETS,
    learners: Any = LEARNERS,
    sizes: int | Iterable[int] | None = None,
    seeds: int | Iterable[int] = SEEDS,
    out: PathLike = FOLDER,
    *,
    player: int = 0,
    timeout: float = TIMEOUT,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: bool = False,
) -> Sweep:
    """Fit every learner to every sample, score it exactly, and write ``results.parquet`` and ``report.html``.

    ``datasets`` are catalogue ids, patterns of ids, or folders of generated datasets. ``learners`` are methods
    of ``fit``, ``module:function``, or functions ``learner(data, player, seed) -> policy``, listed or in a
    dictionary by name. ``seeds`` is how many, or which. Each cell runs in a child process for at most
    ``timeout`` seconds, on ``workers`` cores or on the Dask cluster at ``scheduler``. Cells that ``out``
    already has for the same rows and code are reused.
    """
    timeout = number("timeout", timeout, 0, 10**7, strict=True)
    if workers is not None and scheduler is not None:
        raise ValueError("give either a number of local workers or a scheduler, not both")
    workers = _cores() if workers is None else whole_number("workers", workers, 1, 1024)
    cells, folder = _cells(datasets, learners, sizes, seeds, player), Path(out)
    table, report = outputs = folder / "results.parquet", folder / "report.html"
    if not (folder / journal.NAME).exists() and (
        foreign := [path for path in outputs if path.exists()]
    ):
        raise ValueError(
            f"{foreign[0]} is not a sweep's own, and would be replaced; choose another folder"
        )
    with cluster(scheduler) as executor, journal.open_journal(folder) as book:
        for path in outputs:  # they may be of other settings; the journal keeps their results
            path.unlink(missing_ok=True)
        due = [cell for cell in cells if not book.settled(cell.key, timeout)]
        with tqdm(
            total=len(cells), initial=len(cells) - len(due), leave=False, disable=not progress
        ) as bar:
            _run(due, book, executor, workers, timeout, bar)
        results = _results(cells, book)
        with replacing(table) as temporary:
            results.to_parquet(temporary, index=False)
        sweep_page(results, {cell.log.name: cell.log.rows for cell in cells}).save(report)
    if len(failed := results[results.status != "ok"]):
        first = failed.iloc[0]
        cause = f"{first.learner} on {first.dataset}: {first.error}"
        message = f"{len(failed)} of {len(results)} cells have no score; {cause}"
        warnings.warn(message, stacklevel=2)
    return Sweep(results, folder, len(cells) - len(due))


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _distinct(name: str, values: Any, low: int, high: int) -> list[int]:
    listed = sorted(
        {
            whole_number(name, value, low, high)
            for value in (values if isinstance(values, Iterable) else [values])
        }
    )
    if not listed:
        raise ValueError(f"a sweep needs {name}")
    return listed


def _sizes(log: Log, sizes: list[int] | None) -> list[int]:
    if sizes and sizes[-1] > log.rows:
        raise ValueError(f"{log.name} has {log.rows:,} rows, fewer than the size {sizes[-1]:,}")
    return sizes or [size for size in SIZES if size <= log.rows] or [log.rows]


def _cells(datasets: Any, learners: Any, sizes: Any, seeds: Any, player: int) -> list[Cell]:
    """Learner by learner and dataset by dataset, so that a child process loads each only once."""
    seeds = (
        seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds, 1, MOST_CELLS))
    )
    seeds = _distinct("a seed", seeds, 0, 2**32 - 1)
    sizes = None if sizes is None else _distinct("a size", sizes, 1, 10**12)
    learners = as_learners(learners)
    samples = [
        (log, size, log.spec.seat(player))
        for log in as_logs(datasets)
        for size in _sizes(log, sizes)
    ]
    if (count := len(learners) * len(samples) * len(seeds)) > MOST_CELLS:
        raise TooLargeError(f"a sweep has at most {MOST_CELLS:,} cells, not {count:,}; split it")
    return [
        Cell(log, each, size, seed, seat)
        for each in learners
        for log, size, seat in samples
        for seed in seeds
    ]


def _run(
    cells: Sequence[Cell],
    book: journal.Journal,
    executor: Executor | None,
    workers: int,
    timeout: float,
    bar: Any,
) -> None:
    sweep = uuid.uuid4().hex
    with ExitStack() as stack:
        if executor is None:
            executor = ThreadPoolExecutor(workers)  # each thread only waits for a child process
            stack.callback(executor.shutdown, cancel_futures=True)
            stack.callback(sandbox.close, sweep)
        futures = {executor.submit(cell.run, sweep, timeout): cell.key for cell in cells}
        for future in as_completed(futures):
            try:
                record = future.result()
            except CancelledError:  # the cluster is gone
                raise
            except (
                Exception
            ) as error:  # such as a cell that took several of the cluster's workers with it
                record = failure("crashed", error)
            book.add(futures[future], record)
            bar.update()


def _results(cells: Sequence[Cell], book: journal.Journal) -> pd.DataFrame:
    rows = [
        {
            "dataset": cell.log.name,
            "learner": cell.learner.name,
            "size": cell.size,
            "seed": cell.seed,
            "player": cell.player,
            "objective": cell.log.spec.objective,
            "metric": "exploitability" if cell.log.spec.zero_sum else "nash_conv",
        }
        | {name: book.records[cell.key].get(name) for name in OUTCOME}
        for cell in cells
    ]
    return pd.DataFrame(rows).astype(OUTCOME)
