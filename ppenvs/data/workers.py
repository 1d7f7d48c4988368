"""Runs one job for each shard, on this machine's cores or on a cluster."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any, TypeVar

T = TypeVar("T")

MOST_THREADS = 4  # each holds a shard in memory


def ordered_map(
    job: Callable[[Any], T], items: Sequence[Any], executor: Executor | None = None
) -> Iterator[T]:
    """``map(job, items)``, with only a few results waiting in memory. By default it uses threads."""
    if executor is None and len(items) == 1:
        yield job(items[0])
        return
    threads = min(MOST_THREADS, os.cpu_count() or 1)
    ahead = threads + 1 if executor is None else 64
    pending: deque[Future[T]] = deque()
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
