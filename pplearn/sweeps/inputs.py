"""What a learner reads besides its rows: files, folders and environment variables.

An input is named ``kind:name``, and has a state, which is a digest or one of the words below.
"""

import os
import stat
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path

from pplearn.sweeps.capturing.fingerprints import digest, digest_files

# The kinds of input.
FILE = "file"
"""A file that the learner opened."""
PATH = "path"
"""A path that it looked at, or a file that a library opened for its own purposes."""
MENTION = "mention"
"""A file that it names, which compiled code may have read unseen."""
LISTING = "listing"
VARIABLE = "variable"
VARIABLE_NAMES = "variables"
WORKING_FOLDER = "cwd"
OUTSIDE = "outside"
"""Another program or the network, whose answers cannot be checked."""

ABSENT = "absent"
UNKNOWN = "unknown"
"""The state of an input that cannot be checked, or that the learner itself went on to write."""
CHANGED = "changed"
"""The state of an input that something else changed between two readings."""

Inputs = Mapping[str, str]


@lru_cache(maxsize=4096)  # far more files than a learner's settings and weights
def _contents(path: str, stamp: tuple[int, ...]) -> str:
    return digest_files([Path(path)])


def _path_state(path: str) -> str:
    status = os.stat(path)
    if stat.S_ISDIR(status.st_mode):
        return digest(os.path.realpath(path))  # a link such as ``latest`` may be moved
    if not stat.S_ISREG(status.st_mode):  # reading a pipe would use it up
        return UNKNOWN
    stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return _contents(path, stamp)


def state_of(key: str, environment: Mapping[str, str]) -> str:
    """The present state of an input.

    Args:
        key: ``kind:name``.
        environment: The environment variables. Only digests of their values are returned, as the
            journal must hold no secret.

    Returns:
        The state.
    """
    kind, _, name = key.partition(":")
    try:
        if kind in (FILE, PATH, MENTION):
            return _path_state(name)
        if kind == LISTING:
            return digest(sorted(os.listdir(name)))
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    except (OSError, ValueError) as error:
        return type(error).__name__
    if kind == VARIABLE:
        return digest(name, environment[name]) if name in environment else ABSENT
    if kind == VARIABLE_NAMES:
        return digest(sorted(environment))
    if kind == WORKING_FOLDER:
        return digest(os.getcwd())
    return UNKNOWN


class CallersInputs:
    """The inputs as the caller of a sweep has them. Each keeps the state in which it is first seen.

    Args:
        environment: The variables that the caller would give to a child process.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._states: dict[str, str] = {}

    def _state(self, key: str) -> str:
        if key not in self._states:
            self._states[key] = state_of(key, self._environment)
        return self._states[key]

    def match(self, inputs: Inputs) -> bool:
        """Whether a learner that read these inputs is known to find them the same today."""
        return all(state != UNKNOWN and state == self._state(key) for key, state in inputs.items())

    def other_file(self, inputs: Inputs, remote: bool) -> str | None:
        """A file whose contents a cell saw otherwise than the caller, so that its score is wrong.

        Args:
            inputs: What the cell read.
            remote: Whether it ran on a cluster, where a file that it looked for may be missing.

        Returns:
            The file's path, or None.
        """
        for key, state in inputs.items():
            kind, _, path = key.partition(":")
            missed = remote and kind == PATH and state == ABSENT and os.path.isfile(path)
            differs = kind == FILE and state != UNKNOWN and state != self._state(key)
            if missed or differs:
                return path
        return None
