"""Runs one job for each shard, on this machine's cores or on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

MOST_THREADS = 4
"""Each holds a shard in memory, and more gain little, as parts of each job hold Python's lock."""
JOBS_AHEAD = 64
"""Jobs that a user's executor has at once: enough for a small cluster, in bounded memory."""


def ordered_map(
    job: Callable[[Item], Result], items: Sequence[Item], executor: Executor | None = None
) -> Iterator[Result]:
    """``map(job, items)`` on an executor, by default threads, with few results left waiting."""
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
                future.cancel()
