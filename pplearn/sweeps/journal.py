"""The record of finished cells, from which a sweep resumes."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from pplearn.sweeps.cells import Record
from pplearn.sweeps.fingerprints import digest

NAME = "_journal.jsonl"


class Journal:
    """One line for each cell that has ended, under any settings. A line that is cut short or damaged is skipped."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.records: dict[str, Record] = {}
        file.seek(0)
        for line in file:
            with suppress(ValueError, TypeError):
                key, record, check = json.loads(line)
                if check == digest(key, record):
                    self.records[key] = record

    def add(self, key: str, record: Record) -> None:
        """Returns once the line is on the disk."""
        self._file.write(b"\n" + json.dumps([key, record, digest(key, record)]).encode())
        self._file.flush()
        os.fsync(self._file.fileno())
        self.records[key] = record

    def settled(self, key: str, timeout: float) -> bool:
        """Whether a cell has a score, or has already had this long. Other failures deserve another try."""
        record = self.records.get(key, {"status": None})
        return bool(
            record["status"] == "ok"
            or (record["status"] == "timeout" and record["seconds"] >= timeout)
        )


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """The folder's journal, which only one sweep holds at a time."""
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "_lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"another sweep is running in {folder}; wait for it, or choose another folder"
        ) from None
    with held, open(folder / NAME, "a+b") as file:
        yield Journal(file)
