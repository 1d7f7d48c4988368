"""Holds a logger's latest rows, and gets them to the disk however the process ends."""

import atexit
import copy
import logging
import multiprocessing
import multiprocessing.util
import os
import signal
import threading
import weakref
from contextlib import suppress
from types import FrameType
from typing import cast

from ppenvs.data.folder import holds_a_lock
from ppenvs.data.provenance import Provenance, Segment, fresh_label
from ppenvs.data.row_format import PlayedRows
from ppenvs.data.streams import Streams
from ppenvs.data.writer import Writer, fresh_token
from ppenvs.envs.buffers import Buffer
from ppenvs.envs.unclosed import UnclosedOverwrites, report_unfinished

SAVE_SECONDS = 4.0
"""How long a row waits to be saved. A kill may cost ten seconds, and this leaves six of them for
the write on a busy machine. Rewriting a nearly full shard takes a twentieth of this."""

_LOG = logging.getLogger("ppenvs")
_RECORDERS: "weakref.WeakSet[Recorder]" = weakref.WeakSet()
_UNCLOSED = UnclosedOverwrites()
_WRITING = threading.RLock()
"""Held during any recorder's write, so that neither a fork nor the process's end splits one."""


class Recorder:
    """The rows of the shard that a logger is filling.

    A timer saves them while the shard fills, each time to the same file, so a slow run leaves no
    more files than a quick one. A copy, or a forked process, starts a shard of its own.

    To add whole episodes, put their rows in ``buffer``, and call ``attend`` if its length has
    reached ``alarm``. A method for that would cost a tenth of an episode's time. A row is the codes
    and the rewards, and then the id of its episode's stream and the position there.

    Args:
        writer: Where the shards go.
        shard_rows: The rows in a full shard.
        kind: The class of the buffer.
        is_copy: Whether it was copied from another recorder.

    Attributes:
        cut_short: Whether the environment has given up episodes that were under way.
    """

    def __init__(
        self, writer: Writer, shard_rows: int, kind: type[Buffer], is_copy: bool = False
    ) -> None:
        self.cut_short = False
        self._row_format = cast(PlayedRows, writer.header.row_format)
        self._letters = self._row_format.letters + "qq"
        self._kind = kind
        self._writer = writer
        self._shard_rows = shard_rows
        self._is_copy = is_copy
        self._failed = False
        self._start_afresh()
        _RECORDERS.add(self)
        if not is_copy and writer.successor is not None:
            _UNCLOSED.supersede(writer.folder.path)
        # Arrow imports pandas for its first table, which would take the timer's thread many
        # seconds beside a busy agent.
        self._row_format.table(self.buffer.columns()[:-2])

    def _start_afresh(self) -> None:
        self.buffer: Buffer = self._kind(self._letters)
        self.alarm = 0
        self._has_begun = False
        self._token = fresh_token()
        self._source = fresh_label()
        self._saved = (self._token, 0)
        self._timer: threading.Timer | None = None

    def attend(self) -> None:
        """Write the shard if it is full, and otherwise see that the new rows are saved soon."""
        if not self._has_begun:
            self._has_begun = True
            _UNCLOSED.add(self._writer)
        capacity = self._shard_rows * self.buffer.row_length
        if len(self.buffer) >= capacity:
            self.flush()
            return
        _guard_worker()
        self.alarm = capacity
        self._timer = threading.Timer(SAVE_SECONDS, _save_on_time, [weakref.ref(self)])
        self._timer.daemon = True
        with suppress(RuntimeError):  # no thread starts while Python exits, which saves the rows
            self._timer.start()

    def save(self, final: bool = False) -> None:
        """Write the shard as it stands, and keep it open. Any thread may do this."""
        with _WRITING:
            progress = (self._token, len(self.buffer))
            if not self.buffer or (progress == self._saved and not final):
                return
            *columns, streams, positions = self.buffer.columns()
            table = self._row_format.table(columns)
            if self._row_format.numbered:
                firsts = self._row_format.first_rows(table)
                streams, positions = streams[firsts], positions[firsts]
            segment = Segment(len(streams), "logged", source=self._source, cut_short=self.cut_short)
            provenance = Provenance((segment,), Streams.merged(streams, positions))
            staged = self._writer.stage(table, provenance, self._token)
            self._writer.grow(staged, self._token, self._shard_rows, final)
            self._saved = progress

    def flush(self) -> None:
        """Write the shard, and begin the next."""
        with _WRITING:
            self.save(final=True)
            # In one statement: new rows under the old token would replace the shard just written.
            self.buffer, self._token = self._kind(self._letters), fresh_token()

    def close(self, succeeded: bool) -> None:
        """Write what is held. If the run succeeded, it replaces a dataset that it was to."""
        with _WRITING:
            self._stop_timer()
            newly_failed = not (succeeded or self._failed)
            self._failed |= newly_failed
            self.give_up()
            self.flush()
            if not self._failed:
                self._writer.finish()
            elif newly_failed and self._has_begun:
                report_unfinished(self._writer)

    def give_up(self) -> None:
        """See that this run replaces no dataset unless it is closed."""
        _UNCLOSED.discard(self._writer)

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self.alarm = 0

    def __del__(self) -> None:
        all_saved = not self.buffer or self._saved == (self._token, len(self.buffer))
        if all_saved and (self._failed or self._writer.successor is None):
            return
        if holds_a_lock():  # the garbage collector has interrupted a write in this thread
            threading.Thread(target=self._drop).start()
        else:
            self._drop()

    def _drop(self) -> None:
        # SuperSuit's workers answer close() by dropping their copies, and never close them.
        self._stop_timer()
        if self._is_copy and multiprocessing.parent_process() is not None:
            self.close(succeeded=True)
        else:
            self.save()

    def __reduce__(self) -> tuple[type["Recorder"], tuple[object, ...]]:
        return Recorder, (self._writer, self._shard_rows, self._kind, True)

    def leave_parent(self) -> None:
        """After a fork: the rows held so far are the parent's to write."""
        self._writer = copy.copy(self._writer)
        self._start_afresh()


def _save_on_time(reference: "weakref.ref[Recorder]") -> None:
    recorder = reference()
    if recorder is None:
        return
    recorder.alarm = 0  # before the rows are read, so that any later row starts a new timer
    try:
        recorder.save()
    except (OSError, ValueError) as error:
        _LOG.warning("A logger could not save its rows, and keeps them in memory: %s", error)


def _save_all() -> None:
    for recorder in list(_RECORDERS):
        try:
            recorder.save()
        except (OSError, ValueError) as error:
            recorder.give_up()
            _LOG.error("A logger's last rows could not be saved: %s", error)
    with _WRITING:
        _UNCLOSED.settle()


_guarded_processes: set[int] = set()


def _guard_worker() -> None:
    """``multiprocessing`` skips ``atexit`` in its workers, and ends a pool's with SIGTERM."""
    if os.getpid() in _guarded_processes or multiprocessing.parent_process() is None:
        return
    _guarded_processes.add(os.getpid())
    multiprocessing.util.Finalize(None, _save_all, exitpriority=0)
    in_main_thread = threading.current_thread() is threading.main_thread()
    if in_main_thread and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _on_termination)


def _on_termination(number: int, frame: FrameType | None) -> None:
    """The signal may have interrupted a write, so another thread waits for it and then saves."""

    def save_and_end() -> None:
        with _WRITING:
            try:
                _save_all()
            finally:
                os.kill(os.getpid(), number)

    signal.signal(number, signal.SIG_DFL)
    threading.Thread(target=save_and_end).start()


def _after_fork() -> None:
    global _WRITING
    _WRITING = threading.RLock()
    _UNCLOSED.forget()
    for recorder in _RECORDERS:
        recorder.leave_parent()


atexit.register(_save_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=lambda: _WRITING.acquire(),
        after_in_parent=lambda: _WRITING.release(),
        after_in_child=_after_fork,
    )
