"""Runs one job for each shard, on this machine's cores or on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 4
"""Each holds a shard in memory, and more gain little, as parts of each job hold Python's lock."""
JOBS_AHEAD = 64
"""Jobs that a user's executor has at once: enough for a small cluster, in bounded memory."""


def ordered_map(
    job: Callable[[Item], Result],
    items: Sequence[Item],
    executor: Executor | None = None,
    discard: Callable[[Result], None] | None = None,
) -> Generator[Result, None, None]:
    """``map(job, items)`` on an executor, by default threads, with few results left waiting.

    If it is closed early, or a job fails, ``discard`` gets each result that nobody took.
    """
    if executor is None and len(items) == 1:
        yield job(items[0])
        return
    threads = min(MOST_THREADS, os.cpu_count() or 1)
    ahead = threads + 1 if executor is None else JOBS_AHEAD
    pending: deque[Future[Result]] = deque()
    with ExitStack() as stack:
        pool = executor or stack.enter_context(ThreadPoolExecutor(threads))
        try:
            for item in items:
                pending.append(pool.submit(job, item))
                if len(pending) >= ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                if not future.cancel() and discard is not None:
                    future.add_done_callback(partial(_discard_result, discard))


def _discard_result(discard: Callable[[Result], None], future: Future[Result]) -> None:
    if not future.cancelled() and future.exception() is None:
        discard(future.result())
