"""Runs a function in a child process, which may crash or hang without harm to the caller.

Children are kept for the next call under the same key. They are plain subprocesses: multiprocessing's would
run the user's script again, and a Dask worker may not start those.
"""

import faulthandler
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

IDLE_SECONDS = 10
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
START = "import sys; sys.path[:] = sys.argv[1:]; from pplearn.sweeps.sandbox import serve; serve()"

Key = tuple[str, str]
"""A group, which ``close`` ends together, and what sets a child apart within it."""


class CrashError(Exception):
    """The child ended before it answered."""


def _relay(stream: IO[bytes], messages: "queue.SimpleQueue[Any]") -> None:
    with suppress(EOFError, OSError, pickle.UnpicklingError), stream:
        while True:
            messages.put(pickle.load(stream))


def _kill_group(pid: int) -> None:
    """End a child and whatever it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


class Child:
    def __init__(self, key: Key) -> None:
        self.key = key
        self.expiry: threading.Timer | None = None
        """Set while the child is idle."""
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | ONE_THREAD | {"PYTHONHASHSEED": "0"},
            start_new_session=True,  # so that Ctrl-C reaches only the caller, and does not look like a crash
        )
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        threading.Thread(
            target=_relay, args=(self._process.stdout, self._answers), daemon=True
        ).start()

    def call(self, job: Callable[[], Any], timeout: float) -> Any:
        """What ``job()`` returns there. Raises ``TimeoutError`` or ``CrashError`` if it does not return."""
        deadline = time.monotonic() + timeout
        with suppress(OSError):  # a child that has ended is reported below
            pickle.dump((pickle.dumps(job), timeout), self._process.stdin)
            self._process.stdin.flush()
        while (status := self._process.poll()) is None:
            with suppress(queue.Empty):
                return self._answers.get(timeout=0.1)
            if time.monotonic() > deadline:
                raise TimeoutError(f"stopped after {timeout:g} s")
        cause = (
            f"signal {-status} ({signal.strsignal(-status)})"
            if status < 0
            else f"exit status {status}"
        )
        raise CrashError(f"the process ended with {cause}")

    def end(self) -> None:
        with _LOCK:
            if self not in _CHILDREN:
                return
            _CHILDREN.remove(self)
        _kill_group(self._process.pid)
        self._process.wait()
        with suppress(OSError):
            self._process.stdin.close()

    def end_if_idle(self) -> None:
        with _LOCK:
            if self.expiry is not None:
                self.expiry.cancel()
                self.end()


_CHILDREN: list[Child] = []
_CLOSED: set[str] = set()
_LOCK = threading.RLock()


def _borrow(key: Key) -> Child:
    with _LOCK:
        if key[0] in _CLOSED:
            raise CrashError("the sweep was stopped")
        for child in _CHILDREN:
            if child.key == key and child.expiry is not None:
                child.expiry.cancel()
                child.expiry = None
                return child
        for child in _CHILDREN.copy():
            child.end_if_idle()
        _CHILDREN.append(Child(key))
        return _CHILDREN[-1]


@contextmanager
def borrowed(key: Key) -> Iterator[Child]:
    """An idle or a new child. It is ended if the block raises."""
    child = _borrow(key)
    try:
        yield child
    except BaseException:
        child.end()
        raise
    with _LOCK:
        child.expiry = threading.Timer(IDLE_SECONDS, child.end_if_idle)
        child.expiry.daemon = True
        child.expiry.start()


def close(group: str) -> None:
    """End this process's children of a group, busy or not, and start no more."""
    with _LOCK:
        _CLOSED.add(group)
        for child in [child for child in _CHILDREN if child.key[0] == group]:
            child.end()


def serve() -> None:
    """The child's life: run each job that arrives, and end as soon as the caller is gone."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a job prints goes to stderr
    jobs: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        _relay(requests, jobs)
        _kill_group(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job, timeout = jobs.get()
        faulthandler.dump_traceback_later(
            timeout + 60, exit=True
        )  # for an orphan that never lets ``listen`` run
        answer = pickle.loads(job)()
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        pickle.dump(answer, answers)
        answers.flush()
