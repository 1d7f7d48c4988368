"""One line on stderr that says what a long call is doing.

Code names its work with ``working`` and counts its loops with ``counted``. The names nest, as in
"learning, fitting rewards 3/12". Nothing is drawn until the outermost work has lasted two seconds,
and the line is wiped when it ends, so quick calls may name their work at no visible cost.
"""

import os
import shutil
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from threading import Lock, Thread, current_thread, main_thread
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from tqdm import tqdm

Item = TypeVar("Item")

QUIET_SECONDS = 2.0
"""Work that ends sooner shows nothing."""
TICK_SECONDS = 0.25
"""The time between two drawings: the clock shows whole seconds, and should not seem to skip."""


@dataclass(eq=False)
class Work:
    """A piece of work in hand.

    Attributes:
        doing: What it is, in a user's words, such as "fitting rewards".
        total: The number of its parts, if that is known.
        done: How many of them are finished. The code that does the work adds to it.
        began: When it began, on the monotonic clock.
    """

    doing: str
    total: int | None = None
    done: int = 0
    began: float = field(default_factory=time.monotonic)

    def __str__(self) -> str:
        has_parts = self.total is not None and self.total > 1
        return f"{self.doing} {self.done:,}/{self.total:,}" if has_parts else self.doing


class _Line:
    """The work in hand on the main thread, outermost first, and the thread that draws it."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Forget everything, as a forked process must: it has no thread that draws."""
        self._nested: list[Work] = []
        self._lock = Lock()
        self._shown = False
        self._drawing = False
        self._bar: tqdm | None = None

    def begin(self, work: Work, show: bool | None) -> None:
        with self._lock:
            if not self._nested:
                self._shown = _is_watched() if show is None else show
            self._nested.append(work)
            if self._shown and not self._drawing:
                self._drawing = True
                Thread(target=self._keep_drawing, daemon=True).start()

    def end(self, work: Work) -> None:
        with self._lock:
            if work in self._nested:
                # A loop that an error abandoned ends with the work around it.
                del self._nested[self._nested.index(work) :]
            if self._bar is not None and not self._nested:
                self._bar.close()
                self._bar = None

    def _keep_drawing(self) -> None:
        while True:
            time.sleep(TICK_SECONDS)
            from tqdm import tqdm  # outside the lock, since it is slow to import

            with self._lock:
                if not (self._nested and self._shown):
                    self._drawing = False
                    return
                elapsed = time.monotonic() - self._nested[0].began
                if elapsed < QUIET_SECONDS:
                    continue
                if self._bar is None:
                    columns, lines = shutil.get_terminal_size()
                    width = columns - 1  # a full line would wrap
                    self._bar = tqdm(bar_format="{desc}", leave=False, ncols=width, nrows=lines)
                doing = ", ".join(map(str, self._nested))
                self._bar.set_description_str(f"{doing} [{tqdm.format_interval(elapsed)}]")


def _is_watched() -> bool:
    """Whether stderr is a terminal or a notebook, and this is not one of a program's workers."""
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is not None and multiprocessing.parent_process() is not None:
        return False
    stream = sys.stderr
    if type(stream).__module__.startswith("ipykernel"):
        return True
    return hasattr(stream, "isatty") and stream.isatty()


_LINE = _Line()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_LINE.reset)


@contextmanager
def working(doing: str, total: int | None = None, *, show: bool | None = None) -> Iterator[Work]:
    """Name the work of a block or, as a decorator, of a function. It costs about 3 microseconds.

    Args:
        doing: What the work is, in a user's words.
        total: The number of its parts, if that is known.
        show: Whether to draw the line. By default it is drawn on a terminal or in a notebook.
            Only the outermost work decides, and only the main thread's work is ever shown.

    Yields:
        The work, to whose ``done`` the block adds.
    """
    work = Work(doing, total)
    if current_thread() is not main_thread():
        yield work
        return
    _LINE.begin(work, show)
    try:
        yield work
    finally:
        _LINE.end(work)


def counted(doing: str, items: Collection[Item]) -> Iterator[Item]:
    """Go through ``items``, as work that is named ``doing`` and has a part for each.

    Use it directly in a ``for`` statement, so that the work ends when the loop does.
    """
    with working(doing, len(items)) as work:
        for item in items:
            yield item
            work.done += 1
