"""Makes a module in a child process, which imported it afresh, hold what the caller's holds."""

import pickle
import sys
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import Any

from pplearn.sweeps.capturing.fingerprints import digest_files
from pplearn.sweeps.capturing.origins import import_root, imported_files
from pplearn.sweeps.capturing.values import Digester

Step = str | tuple[object]
"""The name of an attribute, or a 1-tuple that holds the key or position of an item."""


@dataclass(frozen=True)
class UserModule:
    """A module of the user's that a learner comes from or uses.

    Attributes:
        name: Its dotted name.
        root: The folder from which it is imported.
        code: The digest of its file and of those that it imports.
    """

    name: str
    root: str
    code: str

    @classmethod
    def of(cls, name: str) -> "UserModule":
        """The imported module of this name, as its files stand."""
        files = imported_files(name)
        files.pop("__main__", None)  # a script's functions travel whole
        return cls(name, str(import_root(name)), digest_files(files.values()))

    def load(self) -> None:
        """Import the module in this process.

        Raises:
            ValueError: If its files here are not those that the sweep started with.
        """
        if self.name == "__main__":
            sys.path.append(self.root)
            return
        if self.root not in sys.path:
            sys.path.insert(0, self.root)
        import_module(self.name)
        if UserModule.of(self.name).code != self.code:
            raise ValueError(
                f"this worker's {self.name} differs from the one that started the sweep"
            )


@dataclass(frozen=True)
class Binding:
    """A value that the caller holds at some place in a module.

    Attributes:
        module: The module's dotted name.
        path: The steps from the module to the value.
        digest: The value's digest, or the name of its type if it cannot be pickled.
        payload: The value's pickle. None for a lock, an open file or the like, of which each
            process keeps the one that its own import made.
    """

    module: str
    path: tuple[Step, ...]
    digest: str
    payload: bytes | None

    def restore(self, unpickled: dict[int, object]) -> None:
        """Put the value in its place in this process, unless an equal one is there.

        Args:
            unpickled: The values restored so far, by the ids of their pickles, so that an object
                which has two names stays one object.

        Raises:
            ValueError: If another value is there, and the caller's cannot be brought here.
        """
        *way, last = self.path
        owner: object = import_module(self.module)
        try:
            for step in way:
                owner = _follow(owner, step)
        except (AttributeError, LookupError, TypeError):
            raise self._refusal() from None
        if self._is_at(owner, last):
            return
        if self.payload is None:
            raise self._refusal()
        if id(self.payload) not in unpickled:
            unpickled[id(self.payload)] = pickle.loads(self.payload)
        _assign(owner, last, unpickled[id(self.payload)])

    def _is_at(self, owner: object, step: Step) -> bool:
        try:
            value = _follow(owner, step)
            if self.payload is None:
                return type(value).__qualname__ == self.digest
            return Digester().digest(value) == self.digest
        except Exception:  # nothing is there, or something that cannot be pickled
            return False

    def _refusal(self) -> ValueError:
        steps = [f".{step}" if isinstance(step, str) else f"[{step[0]!r}]" for step in self.path]
        return ValueError(
            f"{self.module}{''.join(steps)} is not what importing the module makes, and cannot be "
            "sent to another process; build it inside the learner, or reload the module"
        )


def _follow(owner: Any, step: Step) -> object:
    if not isinstance(step, str):
        return owner[step[0]]
    if isinstance(owner, ModuleType | type):
        return vars(owner)[step]  # a method as it was defined, not bound
    return getattr(owner, step)


def _assign(owner: Any, step: Step, value: object) -> None:
    if not isinstance(step, str):
        owner[step[0]] = value
    elif isinstance(owner, ModuleType | type):
        setattr(owner, step, value)
    else:
        object.__setattr__(owner, step, value)  # a frozen dataclass too
