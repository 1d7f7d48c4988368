"""A Dask cluster as a ``concurrent.futures`` executor, which is all that other code knows of it."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager

from ppenvs.core.warning import warn

CONNECT_SECONDS = 10  # a scheduler that is up answers at once, and Dask's own wait is 30 s


@contextmanager
def cluster(address: str | None) -> Iterator[Executor | None]:
    """Connect to a Dask scheduler.

    Args:
        address: Such as ``tcp://127.0.0.1:8786``, or None for this machine's cores.

    Yields:
        The cluster's executor, or None if there is no address.

    Raises:
        ValueError: If the address is empty or is not text.
        ImportError: If Dask is not installed.
        ConnectionError: If the scheduler does not answer, or drops the work.
    """
    if address is None:
        yield None
        return
    if not isinstance(address, str) or not address.strip():
        raise ValueError(f"a scheduler's address looks like tcp://127.0.0.1:8786, not {address!r}")
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise ImportError(
            'a scheduler needs Dask: run pip install ".[dask]" in pplearn\'s folder'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise ConnectionError(f"no Dask scheduler answers at {address}: {error}") from None
    with client:
        if not client.nthreads():
            message = f"the scheduler at {address} has no workers yet; waiting for one"
            warn(message)
        try:
            yield client.get_executor(pure=False)
        except (CancelledError, KilledWorker) as error:
            # Closing a client that has lost its scheduler logs a page of traceback.
            logger = logging.getLogger("distributed.client")
            logger.disabled = True
            client.close()
            logger.disabled = False
            raise ConnectionError(
                f"the cluster at {address} dropped the work ({type(error).__name__})"
            ) from None
