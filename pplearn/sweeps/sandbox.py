"""Runs a function in a child process, which may crash or hang without harm to the caller.

Children are kept for the next call under the same key. They are plain subprocesses, because
multiprocessing's would run the user's script again, and a Dask worker may not start those.
"""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import IO, Any, TypeVar, cast

IDLE_SECONDS = 10  # a cluster's worker is not told when a sweep ends, so its children expire
POLL_SECONDS = 0.1  # how soon a crash or a timeout is noticed
ORPHAN_SECONDS = 60  # past its timeout, after which a child that nobody has stopped ends itself

FIXED_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "PYTHONHASHSEED": "0",
}
"""Each child has one core, and walks its sets in the same order as every other."""

START = "import sys; sys.path[:] = sys.argv[1:]; from pplearn.sweeps.sandbox import serve; serve()"

Key = tuple[str, str]
"""A group, which ``close`` ends together, and what sets a child apart within it."""
Answer = TypeVar("Answer")


class CrashError(Exception):
    """The child ended before it answered."""


def child_environment() -> dict[str, str]:
    """The environment variables with which a child of this process starts."""
    return os.environ | FIXED_VARIABLES


def _messages(stream: IO[bytes]) -> Iterator[Any]:
    """What is pickled into a pipe, until its other end is closed."""
    with suppress(EOFError, OSError, pickle.UnpicklingError), stream:
        while True:
            yield pickle.load(stream)


def _kill_group(pid: int) -> None:
    """End a child and whatever it started."""
    with suppress(OSError):
        if sys.platform == "win32":
            os.kill(pid, signal.SIGTERM)
        else:
            os.killpg(pid, signal.SIGKILL)


def _ending(status: int) -> str:
    if status < 0:
        return f"signal {-status} ({signal.strsignal(-status)})"
    return f"exit status {status}"


class Child:
    """A process that runs one job at a time.

    Attributes:
        key: The key under which it is borrowed.
        notes: All that its jobs have passed to ``note``, which outlasts a crash or a timeout.
        expiry: The timer that will end it, while it is idle.
    """

    def __init__(self, key: Key) -> None:
        self.key = key
        self.notes: dict[str, str] = {}
        self.expiry: threading.Timer | None = None
        self._process = subprocess.Popen(
            [sys.executable, "-c", START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=child_environment(),
            start_new_session=True,  # so that Ctrl-C reaches only the caller
        )
        self._requests = cast(IO[bytes], self._process.stdin)
        self._answers: SimpleQueue[object] = SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        for name, value in _messages(cast(IO[bytes], self._process.stdout)):
            if name is None:
                self._answers.put(value)
            elif value is None:
                self.notes.pop(name, None)
            else:
                self.notes[name] = value

    def call(self, job: Callable[[], Answer], timeout: float) -> Answer:
        """Run a job in the child.

        Args:
            job: A function that pickle can send.
            timeout: The seconds to wait.

        Returns:
            What the job returns.

        Raises:
            TimeoutError: If it takes longer.
            CrashError: If the child ends first.
        """
        deadline = time.monotonic() + timeout
        with suppress(OSError):  # a child that has ended is reported below
            pickle.dump((pickle.dumps(job), timeout), self._requests)
            self._requests.flush()
        while self._process.poll() is None:
            with suppress(Empty):
                return cast(Answer, self._answers.get(timeout=POLL_SECONDS))
            if time.monotonic() > deadline:
                raise TimeoutError(f"stopped after {timeout:g} s")
        raise CrashError(f"the process ended with {_ending(self._process.returncode)}")

    def end(self) -> None:
        """End the process, and whatever it started."""
        with _LOCK:
            if self not in _CHILDREN:
                return
            _CHILDREN.remove(self)
        _kill_group(self._process.pid)
        self._process.wait()
        with suppress(OSError):
            self._requests.close()

    def end_if_idle(self) -> None:
        """End the process unless it is borrowed."""
        with _LOCK:
            if self.expiry is not None:
                self.expiry.cancel()
                self.end()


_CHILDREN: list[Child] = []
_CLOSED: set[str] = set()
_LOCK = threading.RLock()


def _borrow(key: Key) -> Child:
    group, _ = key
    with _LOCK:
        if group in _CLOSED:
            raise CrashError("the sweep was stopped")
        for child in _CHILDREN:
            if child.key == key and child.expiry is not None:
                child.expiry.cancel()
                child.expiry = None
                return child
        for child in _CHILDREN.copy():
            child.end_if_idle()
        child = Child(key)
        _CHILDREN.append(child)
        return child


@contextmanager
def borrowed(key: Key) -> Iterator[Child]:
    """Borrow a child, which is ended if the block raises.

    Args:
        key: Only a child that was started under the same key is used again.

    Yields:
        An idle child, or a new one.

    Raises:
        CrashError: If the key's group has been closed.
    """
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
        for child in _CHILDREN.copy():
            if child.key[0] == group:
                child.end()


# The rest runs in the child.


@cache
def _pipe_to_caller() -> IO[bytes]:
    return os.fdopen(os.dup(1), "wb")


def _send(name: str | None, value: object) -> None:
    """Send a note, or with no name an answer. One write keeps threads' messages apart."""
    pipe = _pipe_to_caller()
    pipe.write(pickle.dumps((name, value)))
    pipe.flush()


def note(name: str, value: str | None) -> None:
    """From a job, set an entry of the caller's ``Child.notes``, or with None remove it."""
    _send(name, value)


def serve() -> None:
    """The child's life: run each job that arrives, and end as soon as the caller is gone."""
    requests = os.fdopen(os.dup(0), "rb")
    _pipe_to_caller()
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a job prints goes to stderr
    del sys.argv[1:]
    jobs: SimpleQueue[tuple[bytes, float]] = SimpleQueue()

    def listen() -> None:
        for request in _messages(requests):
            jobs.put(request)
        _kill_group(os.getpid())

    threading.Thread(target=listen, daemon=True).start()
    while True:
        job, timeout = jobs.get()
        # A job that holds the interpreter's lock would never let ``listen`` see the caller go.
        faulthandler.dump_traceback_later(timeout + ORPHAN_SECONDS, exit=True)
        answer = pickle.loads(job)()
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
        _send(None, answer)
