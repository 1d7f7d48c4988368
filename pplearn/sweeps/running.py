"""``benchmark``: datasets × learners × sizes × seeds."""

import os
import sys
import uuid
from collections.abc import Generator, Iterable, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pandas as pd

from ppenvs.core.checks import TooLargeError, number, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.progress import working
from ppenvs.core.warning import warn
from pplearn.limits import MOST_SWEEP_CELLS
from pplearn.sweeps import results, sandbox, saved
from pplearn.sweeps.cells import Cell, failure
from pplearn.sweeps.cluster import cluster
from pplearn.sweeps.datasets import GivenDatasets, SweptDataset, as_datasets
from pplearn.sweeps.inputs import CallersInputs
from pplearn.sweeps.journal import CellOutcome, open_journal
from pplearn.sweeps.learners import Arguments, GivenLearners, SweptLearner, as_learners
from pplearn.sweeps.results import Sweep
from pplearn.sweeps.surroundings import Surroundings

# The default sweep, which takes a minute or two on a laptop.
DATASETS = ("first_price/relative-8x8-*",)
LEARNERS = ("auto", "ppa_exact", "plug_in", "cloning")
DEFAULT_TREE_LEARNERS = ("auto", "count_pessimism", "plug_in", "cloning")
"""Those of a sweep that names none, if a log has several moves."""
SIZES = (1000, 10_000, 100_000)
SEEDS = 5
TIMEOUT = 600.0
FOLDER = "pplearn-benchmark"

LONGEST_TIMEOUT = 10**7  # seconds, or four months, which every platform's timers can hold
MOST_WORKERS = 1024  # more than any one machine has cores
LARGEST_SEED = 2**32 - 1  # all that NumPy's global generator takes


def benchmark(
    datasets: GivenDatasets = DATASETS,
    learners: GivenLearners = LEARNERS,
    sizes: int | Iterable[int] | None = None,
    seeds: int | Iterable[int] = SEEDS,
    out: PathLike = FOLDER,
    *,
    options: Arguments | None = None,
    player: int = 0,
    timeout: float = TIMEOUT,
    workers: int | None = None,
    scheduler: str | None = None,
    reuse: bool = True,
    scores_only: bool = False,
    progress: bool | None = None,
) -> Sweep:
    """Fit every learner to every sample, score it in the true game, and write a report.

    Each cell runs in a child process, with the learner as it stands at this call.

    Args:
        datasets: Catalogue ids, patterns of ids, or generated datasets on disk: one, several, or
            a dictionary of them by name.
        learners: One, several, or a dictionary of them by name. Each is a method of ``fit``,
            ``"module:function"``, or a function ``learner(data, player, seed)`` that returns a
            policy or every seat's. To give it arguments, write ``"name(rate=0.1)"``, a pair
            ``(learner, {"rate": 0.1})`` or a ``functools.partial``.
        sizes: The episodes that a learner gets. By default, those of 1,000, 10,000 and 100,000
            that the dataset has.
        seeds: How many seeds, or which.
        out: The folder for ``results.parquet`` and ``report.html``, and to resume from.
        options: Arguments for every learner that takes them, unless it has its own value.
        player: The seat that is scored in zero-sum games.
        timeout: The seconds allowed for each cell.
        workers: The number of local processes. By default, one for each core.
        scheduler: The address of a Dask cluster to use in their place.
        reuse: Whether to take from ``out`` the cells that had the same rows, code, arguments,
            settings, files and environment variables.
        scores_only: Whether to leave out the cells' policies and certificates, which saves time.
        progress: Whether to show progress after two seconds. By default it is shown on a terminal
            or in a notebook.

    Returns:
        The results, in which a cell that failed, crashed or ran out of time says so.

    Raises:
        ValueError: If an argument is invalid, another sweep is running in ``out``, or a file
            there would be replaced that is not a sweep's own.
        ConnectionError: If the cluster does not answer, or drops the work.
    """
    timeout = number("timeout", timeout, 0, LONGEST_TIMEOUT, strict=True)
    if workers is not None and scheduler is not None:
        raise ValueError("give either a number of local workers or a scheduler, not both")
    workers = _cores() if workers is None else whole_number("workers", workers, 1, MOST_WORKERS)
    swept = as_datasets(datasets)
    if learners is LEARNERS and any(dataset.spec.stages for dataset in swept):
        learners = DEFAULT_TREE_LEARNERS
    cells = _cells(as_learners(learners, options), swept, sizes, seeds, player)
    cells = [replace(cell, scores_only=scores_only) for cell in cells]
    folder = Path(out)
    results.check_folder(folder)

    inputs = CallersInputs(sandbox.child_environment())
    with cluster(scheduler) as executor, open_journal(folder) as journal:
        outcomes: dict[str, CellOutcome] = {}
        for cell in cells if reuse else ():
            earlier = journal.settled(cell.key, timeout, inputs)
            if earlier is not None and (scores_only or _has_its_files(earlier, folder)):
                outcomes[cell.key] = earlier
        reused = sum(cell.key in outcomes for cell in cells)
        due = {cell.key: cell for cell in cells if cell.key not in outcomes}

        with (
            working("running cells", len(due), show=progress) as work,
            closing(_run(list(due.values()), executor, workers, timeout)) as finished,
        ):
            for key, outcome in finished:
                outcomes[key] = _checked(outcome, inputs, remote=executor is not None)
                if "files" in outcomes[key]:
                    outcomes[key]["saved"] = saved.write(folder, outcomes[key].pop("files"))
                journal.add(key, outcomes[key])
                work.done += 1

        table = results.results_table(cells, outcomes)
        results.save(folder, table, {cell.dataset.name: cell.dataset.rows for cell in cells})
    _warn_of_failures(table)
    return Sweep(table, folder, reused)


def _has_its_files(outcome: CellOutcome, folder: Path) -> bool:
    """Whether the policies and certificates of an outcome with a score are still in the folder."""
    if outcome["status"] != "ok":
        return True
    return "saved" in outcome and saved.is_whole(folder, outcome["saved"])


def _cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _distinct(name: str, given: int | Iterable[int], low: int, high: int) -> list[int]:
    """One or more whole numbers, in order and without repeats."""
    values = given if isinstance(given, Iterable) else [given]
    listed = list(islice(values, MOST_SWEEP_CELLS + 1))
    if len(listed) > MOST_SWEEP_CELLS:
        raise TooLargeError(f"a sweep has at most {MOST_SWEEP_CELLS:,} cells; split it")
    if not listed:
        raise ValueError(f"a sweep needs {name}")
    return sorted({whole_number(name, value, low, high) for value in listed})


def _sizes(dataset: SweptDataset, sizes: list[int] | None) -> list[int]:
    if sizes is None:
        return [size for size in SIZES if size <= dataset.rows] or [dataset.rows]
    if sizes[-1] > dataset.rows:
        raise ValueError(
            f"{dataset.name} has {dataset.rows:,} rows, fewer than the size {sizes[-1]:,}"
        )
    return sizes


def _cells(
    learners: Sequence[SweptLearner],
    datasets: Sequence[SweptDataset],
    sizes: int | Iterable[int] | None,
    seeds: int | Iterable[int],
    player: int,
) -> list[Cell]:
    """Learner by learner and dataset by dataset, so that a child process loads each only once."""
    if not isinstance(seeds, Iterable):
        seeds = range(whole_number("seeds", seeds, 1, MOST_SWEEP_CELLS))
    seeds = _distinct("a seed", seeds, 0, LARGEST_SEED)
    sizes = None if sizes is None else _distinct("a size", sizes, 1, sys.maxsize)
    samples = [(dataset, size) for dataset in datasets for size in _sizes(dataset, sizes)]
    count = len(learners) * len(samples) * len(seeds)
    if count > MOST_SWEEP_CELLS:
        raise TooLargeError(
            f"a sweep has at most {MOST_SWEEP_CELLS:,} cells, not {count:,}; split it"
        )

    cells = []
    for learner in learners:
        surroundings = Surroundings.here(learner.capture.texts)
        for dataset, size in samples:
            seat = dataset.spec.seat(player)
            cells += [Cell(dataset, learner, surroundings, size, seed, seat) for seed in seeds]
    return cells


def _run(
    cells: Sequence[Cell], executor: Executor | None, workers: int, timeout: float
) -> Generator[tuple[str, CellOutcome], None, None]:
    """Each cell's key and outcome, as it ends. Closing this stops the local cells under way."""
    sweep = uuid.uuid4().hex
    with ExitStack() as stack:
        if executor is None:
            executor = ThreadPoolExecutor(workers)  # each thread only waits for a child process
            stack.callback(executor.shutdown, cancel_futures=True)
            stack.callback(sandbox.close, sweep)
        keys = {executor.submit(cell.run, sweep, timeout): cell.key for cell in cells}
        for future in as_completed(keys):
            try:
                outcome = future.result()
            except CancelledError:  # the cluster is gone
                raise
            except Exception as error:  # such as a cell that took several workers with it
                outcome = failure("crashed", error)
            yield keys[future], outcome


def _checked(outcome: CellOutcome, inputs: CallersInputs, remote: bool) -> CellOutcome:
    """The outcome, or a failure if its score is that of other settings than the caller's."""
    path = inputs.other_file(outcome.get("inputs", {}), remote)
    if path is None or outcome["status"] != "ok":
        return outcome
    cause = "is not the same on the worker" if remote else "changed during the sweep"
    return failure("failed", ValueError(f"the learner reads {path}, which {cause}"))


def _warn_of_failures(table: pd.DataFrame) -> None:
    """Give each learner's first error, as one with no score at all is not on the leaderboard."""
    failed = table[table.status != "ok"]
    if len(failed):
        firsts = failed.drop_duplicates("learner").itertuples()
        causes = "\n".join(f"{cell.learner} on {cell.dataset}: {cell.error}" for cell in firsts)
        warn(f"{len(failed)} of {len(table)} cells have no score; {causes}")
