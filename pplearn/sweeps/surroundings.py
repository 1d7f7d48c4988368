"""The caller's folder and environment variables, which a cluster's workers do not inherit."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

from pplearn.sweeps.sandbox import FIXED_VARIABLES

VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
OF_THE_MACHINE = {
    "CUDA_VISIBLE_DEVICES",
    "HOME",
    "HOSTNAME",
    "LD_LIBRARY_PATH",
    "PATH",
    "PPLEARN_CACHE",
    "PYTHONPATH",
    "TEMP",
    "TMP",
    "TMPDIR",
    "USER",
    *FIXED_VARIABLES,
}
"""Variables that are right only for the machine on which they were set."""


@dataclass(frozen=True)
class Surroundings:
    """Where a learner runs. Only variables that it names are sent, as others may be secrets.

    Attributes:
        folder: The caller's working folder.
        names: The texts in the learner that may name a variable, or with a final underscore the
            start of some.
        variables: The caller's values of those that are set.
    """

    folder: str
    names: frozenset[str]
    variables: tuple[tuple[str, str], ...]

    @classmethod
    def here(cls, texts: Iterable[str]) -> "Surroundings":
        """The surroundings in this process of a learner that holds these texts."""
        names = frozenset(filter(VARIABLE_NAME.fullmatch, texts))
        variables = [(name, os.environ[name]) for name in _named(names)]
        return cls(os.getcwd(), names, tuple(variables))

    def enter(self) -> None:
        """Give them to this process. A machine without that folder stays where it is."""
        with suppress(OSError):
            os.chdir(self.folder)
        for name in _named(self.names):
            del os.environ[name]
        os.environ.update(self.variables)


def _named(names: frozenset[str]) -> list[str]:
    """The variables of this process that are among these names or start with one."""
    prefixes = tuple(name for name in names if name.endswith("_") and name.strip("_"))
    candidates = sorted(os.environ.keys() - OF_THE_MACHINE)
    return [name for name in candidates if name in names or name.startswith(prefixes)]
