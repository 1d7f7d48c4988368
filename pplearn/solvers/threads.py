"""Keeps BLAS on one thread while small matrices are being factored."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

_lock = Lock()
_limit = ExitStack()  # closing it restores the user's setting
_callers = 0


@cache
def _libraries() -> "ThreadpoolController":
    # SciPy has a BLAS of its own, which must be loaded to be found.
    import scipy.linalg  # noqa: F401
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A block in which BLAS uses one thread.

    The setting belongs to the process, so among overlapping callers the last to leave restores it.
    """
    global _callers
    with _lock:
        if not _callers:
            _limit.enter_context(_libraries().limit(limits=1))
        _callers += 1
    try:
        yield
    finally:
        with _lock:
            _callers -= 1
            if not _callers:
                _limit.close()
