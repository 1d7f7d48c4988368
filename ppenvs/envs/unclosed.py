"""Completes the overwrites of loggers that a program never closes, if it runs to its end.

Nothing then shows that the run was whole, since the program may have caught an error on the way.
So the old dataset is kept in a subfolder, and neither can be lost. A folder that was written to
since is left as it is, because those rows are newer than the logger's.
"""

import dis
import logging
import sys
import threading
from pathlib import Path
from types import FrameType

from ppenvs.data.shards import has_shards
from ppenvs.data.writer import Writer

_LOG = logging.getLogger("ppenvs")


class UnclosedOverwrites:
    """The writers of this process that have rows, and have yet to replace their folder's."""

    def __init__(self) -> None:
        self._writers: dict[Path, set[Writer]] = {}
        self._program: FrameType | None = None

    def add(self, writer: Writer) -> None:
        """Note a writer that is getting rows, if it is to replace a dataset."""
        if writer.successor is None:
            return
        self._writers.setdefault(writer.folder.path, set()).add(writer)
        self._program = _outermost_frame() or self._program

    def discard(self, writer: Writer) -> None:
        """Forget a writer that was closed, whether or not its run succeeded."""
        self._writers.get(writer.folder.path, set()).discard(writer)

    def supersede(self, folder: Path) -> None:
        """Give up the earlier runs in a folder, which a new logger is to overwrite."""
        for writer in self._writers.pop(folder, ()):
            report_unfinished(writer)

    def forget(self) -> None:
        """After a fork: the writers are the parent's."""
        self._writers = {}

    def settle(self) -> None:
        """At the end of the process, finish each overwrite or say why it was not finished."""
        writers = [writer for waiting in self._writers.values() for writer in waiting]
        self.forget()
        finished = writers if self._ran_to_end() else []
        due = [writer for writer in finished if writer.finds_folder_unchanged()]
        for writer in due:
            kept = writer.finish(keep_old=True)
            if kept is not None:
                _LOG.warning(
                    "%s was overwritten by a logger that was never closed, so its old rows were "
                    "kept in %s",
                    writer.folder.path,
                    kept,
                )
        for writer in writers:
            report_unfinished(writer)

    def _ran_to_end(self) -> bool:
        """Python tells an exit handler of no ``sys.exit``, but the outermost frame shows one."""
        if self._program is None or hasattr(sys, "last_value"):
            return False
        last_instruction = self._program.f_code.co_code[self._program.f_lasti]
        return dis.opname[last_instruction].startswith("RETURN_")


def _outermost_frame() -> FrameType | None:
    """The frame that runs the program. No other is kept, since it would keep its loggers alive."""
    frame = sys._current_frames().get(threading.main_thread().ident or 0)
    while frame is not None and frame.f_back is not None:
        frame = frame.f_back
    return frame


def report_unfinished(writer: Writer) -> None:
    """Say where the rows of a writer are, if they were to replace a dataset and did not."""
    if writer.successor is not None and has_shards(writer.successor.path):
        _LOG.warning(
            "%s keeps its old rows, because the logger that was to overwrite them did not finish. "
            "Its own rows are a dataset in %s",
            writer.folder.path,
            writer.successor.path,
        )
