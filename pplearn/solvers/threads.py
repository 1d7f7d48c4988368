"""Keeps BLAS on one thread while small matrices are being factored."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from threading import Lock
from typing import Any

_lock = Lock()
_limits: list[Any] = []  # one entry for each caller; the first restores the user's setting


@cache
def _libraries() -> Any:
    import scipy.linalg  # noqa: F401  (SciPy has a BLAS of its own, which must be loaded to be found)
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The setting belongs to the process, so among overlapping callers the last to leave restores it."""
    with _lock:
        _limits.append(None if _limits else _libraries().limit(limits=1))
    try:
        yield
    finally:
        with _lock:
            if limit := _limits.pop():
                limit.restore_original_limits()
