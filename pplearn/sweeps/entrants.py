"""The learners and datasets of a sweep, in a form that travels to another process and is checked there."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stdout
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, TypeVar

import cloudpickle

from ppenvs.catalog.entries import ENTRIES, ROWS, select
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset, load_dataset
from ppenvs.data.stored_game import describe_game
from pplearn.offline.fitting import LEARNERS, method_names
from pplearn.sweeps.fingerprints import (
    digest,
    digest_files,
    import_root,
    own_code,
    pack,
    source_files,
)


@dataclass(frozen=True)
class Module:
    """A module that a user's learner comes from or uses."""

    name: str
    root: str
    """The folder from which it is imported."""
    code: str
    """The digest of its file and of those that it imports."""

    @classmethod
    def of(cls, name: str) -> "Module":
        return cls(name, str(import_root(name) or ""), digest_files(source_files(name)))

    def load(self) -> None:
        if self.root and self.root not in sys.path:
            sys.path.insert(len(sys.path) if self.name == "__main__" else 0, self.root)
        if self.root and self.name != "__main__":
            import_module(self.name)
            if Module.of(self.name).code != self.code:
                raise ValueError(
                    f"this worker's {self.name} differs from the one that started the sweep"
                )


@dataclass(frozen=True)
class Learner:
    name: str
    method: str | bytes
    """A built-in method's name, ``module:function``, or a function as cloudpickle sends it."""
    modules: tuple[Module, ...] = ()
    library: str = field(default_factory=own_code)

    @property
    def fingerprint(self) -> str:
        return digest(self.method, [module.code for module in self.modules], self.library)

    def load(self) -> Any:
        """What ``fit`` takes as its method, provided that this process has the same code as the sweep's."""
        if own_code() != self.library:
            raise ValueError("this worker's pplearn differs from the one that started the sweep")
        for module in self.modules:
            module.load()
        if isinstance(self.method, bytes):
            return cloudpickle.loads(self.method)
        function = resolve_name(
            LEARNERS.get(self.method, self.method)
        )  # so that no fit is timed with its imports
        return self.method if self.method in LEARNERS else function


def _imported(name: str) -> Any:
    """``module:function``, where the module may lie in the current folder."""
    sys.path.insert(0, folder := os.getcwd())
    try:
        with redirect_stdout(sys.stderr):
            return resolve_name(name)
    except (Exception, SystemExit) as error:
        raise ValueError(
            f"cannot import the learner {name}: {type(error).__name__}: {error}"
        ) from None
    finally:
        sys.path.remove(folder)


def _learner(name: str | None, method: Any) -> Learner:
    if isinstance(method, str) and ":" not in method:
        if method not in method_names():
            raise ValueError(
                f"unknown learner {method!r}; choose from {', '.join(method_names())} or module:function"
            )
        return Learner(name or method, method)
    function = _imported(method) if isinstance(method, str) else method
    if not callable(function):
        raise ValueError(
            f"a learner is a function learner(data, player, seed), which {method!r} is not"
        )
    if isinstance(method, str):
        return Learner(name or method, method, (Module.of(method.partition(":")[0]),))
    defined = function.func if isinstance(function, partial) else function
    name = name or getattr(defined, "__name__", type(defined).__name__)
    try:
        packed, used = pack(function)
    except Exception as error:
        raise ValueError(f"the learner {name} cannot be sent to another process: {error}") from None
    return Learner(
        name,
        packed,
        tuple(map(Module.of, sorted({str(getattr(defined, "__module__", "")), *used}))),
    )


@dataclass(frozen=True)
class Log:
    """A dataset whose game is known. A catalogue id has no ``path``: each machine builds it for itself."""

    name: str
    rows: int
    spec: Spec = field(compare=False)
    content: str
    path: Path | None = None
    game: bytes | None = None
    """A registered game travels along, because another process may not have registered it."""
    rules: str = ""
    """The digest of that game as it is registered today."""

    @property
    def fingerprint(self) -> str:
        return digest(self.content, self.rules)

    def load(self) -> Dataset:
        if self.path is None:
            return load_dataset(self.name)
        data = load_dataset(self.path)
        if _shards_digest(data) != self.content:
            raise ValueError(f"{self.path} has changed since the sweep started")
        return data.with_game(cloudpickle.loads(self.game)) if self.game else data


def _shards_digest(data: Dataset) -> str:
    return digest_files(source for source in data.sources if isinstance(source, Path))


def _logs(name: str | None, source: Any) -> list[Log]:
    if isinstance(source, str) and (
        source in ENTRIES or (set(source) & set("*?[") and not Path(source).exists())
    ):
        return [
            Log(entry.id, ROWS, entry.recipe.build().spec, entry.hash) for entry in select(source)
        ]
    data = load_dataset(source)
    if data.path is None:
        raise ValueError(
            "a sweep reads its datasets from disk; save this one first, with data.save(folder)"
        )
    name = name or str(data.path if source is data else source)
    try:
        game = data.game()
    except ValueError as error:
        raise ValueError(f"{name} cannot be scored: {error}") from None
    path = data.path if source is data else Path(source).absolute()
    if not data.game_name:
        return [Log(name, len(data), data.spec, _shards_digest(data), path)]
    rules = describe_game(game)["fingerprint"]
    return [
        Log(name, len(data), data.spec, _shards_digest(data), path, cloudpickle.dumps(game), rules)
    ]


Entrant = TypeVar("Entrant", Learner, Log)


def _gather(what: str, given: Any, build: Callable[[Any, Any], list[Entrant]]) -> list[Entrant]:
    """From one item, several, or a mapping from names to items. An item given twice counts once."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        given = [given]
    pairs = given.items() if isinstance(given, Mapping) else [(None, item) for item in given]
    named: dict[str, Entrant] = {}
    for entrant in (entrant for name, item in pairs for entrant in build(name and str(name), item)):
        if named.setdefault(entrant.name, entrant).fingerprint != entrant.fingerprint:
            raise ValueError(
                f"two {what} are called {entrant.name}; give a dictionary from names to {what}"
            )
    if not named:
        raise ValueError(f"a sweep needs one or more {what}")
    return list(named.values())


def as_learners(given: Any) -> list[Learner]:
    return _gather("learners", given, lambda name, method: [_learner(name, method)])


def as_logs(given: Any) -> list[Log]:
    return _gather("datasets", given, _logs)
