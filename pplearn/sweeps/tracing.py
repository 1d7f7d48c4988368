"""Notes the inputs that a learner reads, inside the child process that runs it.

Python's audit events tell of files that are opened and of programs that are started. They are
silent on environment variables and on tests for a file's existence, so those calls are wrapped.
"""

import os
import re
import sys
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from functools import wraps
from importlib.util import source_from_cache
from pathlib import PurePath
from types import FrameType
from typing import Any, Literal

from pplearn.sweeps import inputs
from pplearn.sweeps.capturing.origins import OWN_PACKAGES, is_library_file, package_of

SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")  # they describe the machine, and always change
SHARED_LIBRARY = re.compile(r"\.(so(\.\d+)*|dylib|dll)$")
LISTS = ("os.listdir", "os.scandir")
LEAVES_THE_PROCESS = (
    "os.exec",
    "os.fork",
    "os.posix_spawn",
    "os.spawn",
    "os.system",
    "socket.connect",
    "subprocess.Popen",
)

Cause = Literal["learner", "import", "pplearn"]


class Tracer:
    """Watches this process for the rest of its life. It is of use only in a sweep's child.

    Inputs are never forgotten, since a learner may keep what it read for a later cell.

    Args:
        report: Called with an input's key and state when it is first read, and with a new state,
            or None if it proves to be no input, when that changes.
        packages: Installed packages whose code counts as the learner's own.
    """

    def __init__(
        self, report: Callable[[str, str | None], None], packages: Collection[str]
    ) -> None:
        self._report = report
        self._packages = packages
        self._environment = dict(os.environ)
        self._process = os.getpid()
        self._watching = False
        self._thread = threading.local()
        self._states: dict[str, str] = {}
        self._written: set[str] = set()
        self._made: set[str] = set()  # written from the start, so they hold nothing from outside

        sys.addaudithook(self._guarded(self._audit))
        self._watch_variables()
        self._wrap(os, "stat", self._looked_at)
        self._wrap(os, "lstat", self._looked_at)
        self._wrap(os, "access", self._looked_at)
        self._wrap(os, "getcwd", self._asked_for_folder)
        # Compiled readers, such as Arrow's and HDF5's, pass their paths through these.
        self._wrap(PurePath, "__fspath__", self._mentioned)
        self._wrap(os.path, "expanduser", self._mentioned)

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Note what is read inside this block, in any thread."""
        self._watching = True
        try:
            yield
        finally:
            self._watching = False

    def mention(self, path: str) -> None:
        """Count a file as read, if it exists and has contents, until it proves to be an output."""
        self._guarded(self._mentioned)(path)

    def _guarded(self, handler: Callable[..., None]) -> Callable[..., None]:
        """The handler, made to pass over its own reading and that of a forked process."""

        def guarded(*arguments: object) -> None:
            if not self._watching or getattr(self._thread, "busy", False):
                return
            self._thread.busy = True
            try:
                if os.getpid() == self._process:
                    handler(*arguments)
            finally:
                self._thread.busy = False

        return guarded

    def _wrap(self, owner: object, name: str, handler: Callable[..., None]) -> None:
        """Have a function show its first argument to the handler before it runs."""
        original = getattr(owner, name)
        guarded = self._guarded(handler)

        @wraps(original)
        def wrapper(*arguments: object, **named: object) -> object:
            guarded(*arguments[:1])
            return original(*arguments, **named)

        setattr(owner, name, wrapper)

    def _watch_variables(self) -> None:
        read = self._guarded(self._read_variable)
        listed = self._guarded(self._listed_variables)
        environ: Any = type(os.environ)

        class WatchedEnviron(environ):
            def __getitem__(self, name: str) -> str:
                read(name)
                return super().__getitem__(name)

            def __iter__(self) -> Iterator[str]:
                listed()
                return super().__iter__()

        os.environ.__class__ = WatchedEnviron

    def _cause(self) -> Cause:
        """Who is reading: the learner, a library that is being imported, or pplearn itself."""
        frame: FrameType | None = sys._getframe()
        while frame is not None:
            module = str(frame.f_globals.get("__name__"))
            package = package_of(module)
            if package in self._packages or not is_library_file(frame.f_code.co_filename):
                break
            if frame.f_code.co_name == "<module>":
                return "import"
            if package in OWN_PACKAGES and not module.startswith(__package__):
                return "pplearn"
            frame = frame.f_back
        return "learner"

    def _note(self, kind: str, name: str = "") -> None:
        key = f"{kind}:{name}"
        earlier = self._states.get(key)
        if earlier in (inputs.UNKNOWN, inputs.CHANGED):
            return
        state = inputs.state_of(key, self._environment)
        if state != earlier:
            self._set(key, state if earlier is None else inputs.CHANGED)

    def _set(self, key: str, state: str) -> None:
        self._states[key] = state
        self._report(key, state)

    def _absolute(self, path: object) -> str | None:
        """None for a file descriptor, and for files that cannot be a learner's settings."""
        if not isinstance(path, str | bytes | os.PathLike):
            return None
        text = os.fsdecode(path)
        with suppress(ValueError):
            text = source_from_cache(text)
        absolute = os.path.abspath(text)
        if "__pycache__" in absolute or absolute.startswith(SYSTEM_FOLDERS):
            return None
        if is_library_file(absolute + os.sep):
            parts = absolute.split(os.sep)
            return absolute if any(package in parts for package in self._packages) else None
        if not os.path.isabs(text):
            self._note(inputs.WORKING_FOLDER)
        return absolute

    def _audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._opened(arguments[0], arguments[2])
        elif event == "sqlite3.connect":
            self._looked_at(arguments[0])
        elif event == "os.rename":
            self._wrote(arguments[1], made=True)
        elif event in LISTS:
            self._listed(arguments[0])
        elif _leaves_the_process(event, arguments) and self._cause() == "learner":
            self._note(inputs.OUTSIDE, event)

    def _opened(self, file: object, flags: int) -> None:
        made = bool(flags & (os.O_TRUNC | os.O_EXCL))
        path = self._absolute(file)
        if path is None:
            return
        if not (made or flags & os.O_WRONLY or path in self._made):
            if path in self._written:
                self._set(f"{inputs.FILE}:{path}", inputs.UNKNOWN)
            else:
                self._note(inputs.PATH if self._cause() == "import" else inputs.FILE, path)
        if made or flags & (os.O_WRONLY | os.O_RDWR):
            self._wrote(path, made)

    def _wrote(self, file: object, made: bool) -> None:
        path = self._absolute(file)
        if path is None:
            return
        self._written.add(path)
        if made:
            self._made.add(path)
        if self._states.pop(f"{inputs.MENTION}:{path}", None):
            self._report(f"{inputs.MENTION}:{path}", None)
        for key in (f"{inputs.FILE}:{path}", f"{inputs.PATH}:{path}"):
            if key in self._states:
                self._set(key, inputs.UNKNOWN)

    def _looked_at(self, file: object = None) -> None:
        path = self._absolute(file)
        if path is None or path in self._written:
            return
        # To limit threads, pplearn looks up every shared library that is loaded.
        incidental = SHARED_LIBRARY.search(path) or os.path.isdir(path)
        if not incidental or self._cause() == "learner":
            self._note(inputs.PATH, path)

    def _mentioned(self, file: object = None) -> None:
        if not isinstance(file, str | PurePath):
            return
        if os.path.isfile(file) and os.path.getsize(file):
            path = self._absolute(file)
            if path is not None and path not in self._written:
                self._note(inputs.MENTION, path)

    def _listed(self, folder: object) -> None:
        if _called_by_importlib():  # which lists every folder of sys.path
            return
        path = self._absolute("." if folder is None else folder)
        if path is not None:
            self._note(inputs.LISTING, path)

    def _asked_for_folder(self) -> None:
        if self._cause() == "learner":
            self._note(inputs.WORKING_FOLDER)

    def _read_variable(self, name: str) -> None:
        if f"{inputs.VARIABLE}:{name}" not in self._states and self._cause() != "pplearn":
            self._note(inputs.VARIABLE, name)
            self._mentioned(self._environment.get(name))

    def _listed_variables(self) -> None:
        if self._cause() == "learner":
            self._note(inputs.VARIABLE_NAMES)


def _leaves_the_process(event: str, arguments: tuple[Any, ...]) -> bool:
    if event == "import":  # multiprocessing spawns with no event, but imports a module to do it
        return ".popen_" in arguments[0]
    return event in LEAVES_THE_PROCESS


def _called_by_importlib() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_globals is globals():
        frame = frame.f_back
    return frame is not None and "importlib" in frame.f_code.co_filename
