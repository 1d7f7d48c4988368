"""The record of finished cells, from which a sweep resumes."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Required, TypedDict

from filelock import FileLock, Timeout

from pplearn.sweeps.capturing.fingerprints import digest
from pplearn.sweeps.inputs import CallersInputs

NAME = "_journal.jsonl"


class CellOutcome(TypedDict, total=False):
    """How a cell ended.

    Attributes:
        status: ``ok``, ``failed``, ``crashed`` or ``timeout``.
        score: The exploitability or NashConv, in the game's units.
        normalized: That score over uniform play's.
        exact: False if the score rests on sampled contexts or on a policy's sampled actions.
        seconds: The CPU time of the fit, or the time limit that it ran into.
        error: What went wrong, on one line.
        traceback: Where it went wrong.
        inputs: The state of each file and variable that the learner had read.
        value_at_least: The certified bound on the value of the scored seat's policy.
        exploitability_at_most: The certified bound on its exploitability, where there is one.
        certified: False if those bounds are only the reward range's.
        files: The policies and certificates, on their way from the cell's process to the disk.
        saved: The folder that holds them, within the sweep's.
    """

    status: Required[str]
    score: float
    normalized: float
    exact: bool
    seconds: float
    error: str
    traceback: str
    inputs: dict[str, str]
    value_at_least: float
    exploitability_at_most: float | None
    certified: bool
    files: dict[str, bytes]
    saved: str


class Journal:
    """One line for each cell that has ended, under any settings.

    Args:
        file: Open for reading and appending. A line that is cut short or damaged is skipped.
    """

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._outcomes: defaultdict[str, list[CellOutcome]] = defaultdict(list)
        file.seek(0)
        for line in file:
            with suppress(ValueError, TypeError):
                key, outcome, checksum = json.loads(line)
                if checksum == digest(key, outcome):
                    self._outcomes[key].append(outcome)

    def add(self, key: str, outcome: CellOutcome) -> None:
        """Record how the cell with this key ended, and return once that is on the disk."""
        line = json.dumps([key, outcome, digest(key, outcome)])
        self._file.write(b"\n" + line.encode())
        self._file.flush()
        os.fsync(self._file.fileno())
        self._outcomes[key].append(outcome)

    def settled(self, key: str, timeout: float, inputs: CallersInputs) -> CellOutcome | None:
        """The latest outcome of a cell that running it again would only repeat.

        Args:
            key: The cell's key.
            timeout: The seconds that it would be given.
            inputs: The files and variables that it would find.

        Returns:
            A score, or a timeout that was at least as long. Other failures deserve another try.
        """
        for outcome in reversed(self._outcomes.get(key, [])):
            waited = outcome["status"] == "timeout" and outcome["seconds"] >= timeout
            if (outcome["status"] == "ok" or waited) and inputs.match(outcome.get("inputs", {})):
                return outcome
        return None


@contextmanager
def open_journal(folder: Path) -> Iterator[Journal]:
    """Hold a folder's journal, which only one sweep may do at a time.

    Args:
        folder: The sweep's folder, which is made if need be.

    Yields:
        The journal.

    Raises:
        ValueError: If another sweep holds it.
    """
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / "_lock").acquire(timeout=0)
    except Timeout:
        raise ValueError(
            f"another sweep is running in {folder}; wait for it, or choose another folder"
        ) from None
    with held, open(folder / NAME, "a+b") as file:
        yield Journal(file)
