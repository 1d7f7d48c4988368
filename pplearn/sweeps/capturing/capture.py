"""A learner as it stands in the caller, in a form from which another process rebuilds it.

A pickle holds a function of a module by its name alone, so the child's fresh import would lose
every setting that was changed at run time, and would pick up edits that were never reloaded. A
capture therefore also holds each value that the learner can reach in the user's modules.
"""

import pickle
import sys
from argparse import Namespace
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from types import FunctionType, ModuleType, SimpleNamespace

from pplearn.sweeps.capturing import values
from pplearn.sweeps.capturing.bindings import Binding, Step, UserModule
from pplearn.sweeps.capturing.fingerprints import digest
from pplearn.sweeps.capturing.origins import (
    OWN_PACKAGES,
    imported_files,
    is_library_file,
    is_users,
    own_modules,
    package_of,
    source_file,
)
from pplearn.sweeps.capturing.patches import patched_names

CALLERS = ("pplearn.cli", "pplearn.report", "pplearn.sweeps")
"""The parts of this project that no learner uses."""
READS_ARGV = {"argv", "parse_args", "parse_known_args"}
IMPORTS_BY_TEXT = {"import_module", "__import__", "modules"}
LOOKS_UP_BY_TEXT = {"globals", "eval", "exec"}


@dataclass(frozen=True)
class Capture:
    """An object, with the state of the modules on which it depends.

    Attributes:
        payload: The object's pickle.
        libraries: What was changed at run time in libraries' modules.
        modules: The user's modules that it uses.
        bindings: What it can reach in those.
        texts: The strings in its code and its values, which may name files or variables.
        fingerprint: The digest of all of this.
    """

    payload: bytes
    libraries: tuple[Binding, ...]
    modules: tuple[UserModule, ...]
    bindings: tuple[Binding, ...]
    texts: frozenset[str]
    fingerprint: str

    def restore(self) -> None:
        """Import the modules in this process, and give them the caller's state.

        Raises:
            ValueError: If a module's files differ here, or its state cannot be matched.
        """
        unpickled: dict[int, object] = {}
        for binding in self.libraries:
            if binding.module == "sys":  # a module may parse its arguments as it is imported
                binding.restore(unpickled)
        for module in self.modules:
            module.load()
        for binding in (*self.libraries, *self.bindings):
            binding.restore(unpickled)

    def unpickle(self) -> object:
        """A fresh copy of the object, once ``restore`` has run."""
        return pickle.loads(self.payload)


def capture(
    target: object, home: str, name: str | None = None, untouched: Collection[str] = ()
) -> Capture:
    """Capture an object and everything of the user's that it can reach.

    Args:
        target: What to send. If it cannot be pickled, pickle's own error is raised.
        home: The module that defines it, whose package counts as the user's even if installed.
        name: Its name in that module, if ``target`` holds only a ``ByName`` for it.
        untouched: Modules that were imported only for this. If it reaches no others, then nothing
            was changed at run time, and each process keeps what its own import makes.

    Returns:
        The capture.
    """
    payload = values.pickled(target)
    walk = _Walk(home)
    target_digest = walk.meet(target)
    walk.use_module(home)
    if name is not None:
        walk.bind_global(home, name)
    walk.finish()

    modules = [UserModule.of(module) for module in sorted(walk.modules)]
    libraries = [each for each in walk.bindings.values() if each.module not in walk.modules]
    users = [each for each in walk.bindings.values() if each.module in walk.modules]
    if walk.modules <= set(untouched):
        users = []
    state = sorted(digest(each.module, each.path, each.digest) for each in users + libraries)
    fingerprint = digest(target_digest, [module.code for module in modules], state)
    texts = frozenset(walk.texts)
    return Capture(payload, tuple(libraries), tuple(modules), tuple(users), texts, fingerprint)


class _Walk:
    """Follows references from a learner through the user's functions, classes and modules."""

    def __init__(self, home: str) -> None:
        package = package_of(home)
        shipped = package in OWN_PACKAGES or package in sys.stdlib_module_names
        self._packages = () if shipped else (package,)
        self.modules: set[str] = set()
        self.bindings: dict[tuple[str, tuple[Step, ...]], Binding] = {}
        self.texts: set[str] = set()
        self._names: set[str] = set()  # every name and attribute in the user's code
        self._libraries: set[str] = set()
        self._pending: list[values.Definition] = []
        self._visited: dict[int, object] = {}
        self._pickles: dict[int, tuple[object, str, bytes | None]] = {}

    def meet(self, value: object) -> str:
        """The value's digest. What it refers to is noted for ``finish``."""
        digester = values.Digester()
        try:
            return digester.digest(value)
        finally:
            self._pending += digester.definitions
            self.texts |= digester.texts
            for cached in digester.cached:
                if self._is_users(cached.__module__) and self._is_new(cached):
                    self._bind_cached(cached)

    def finish(self) -> None:
        """Visit all that was met, and then look for changes in the libraries."""
        self._visit_pending()
        if self._names & IMPORTS_BY_TEXT:
            self._follow_texts()
        for module in sorted({*own_modules(), *self._used_libraries()}):
            if not module.startswith(CALLERS):
                for name in patched_names(module):
                    self.bind_global(module, name)
        self._visit_pending()
        if self._names & READS_ARGV:
            self.bind_global("sys", "argv")

    def use_module(self, module: str) -> None:
        """Note a module's files, and the whole state of the user's modules that it imports."""
        is_script = module == "__main__" and source_file(module) is not None
        if module in self.modules or not (is_script or self._is_users(module)):
            return
        self.modules.add(module)
        for imported, file in imported_files(module).items():
            is_ancestor = f"{module}.".startswith(f"{imported}.")
            if not is_ancestor and source_file(imported) == file:
                self._pending.append(sys.modules[imported])

    def bind_global(self, module: str, name: str) -> None:
        """Hold the value of a name in a module, if it has one."""
        namespace = vars(sys.modules[module])
        if name in namespace and not (name.startswith("__") and name.endswith("__")):
            self._bind(module, (name,), namespace[name])

    def _is_users(self, module: object) -> bool:
        return isinstance(module, str) and is_users(module, self._packages)

    def _is_new(self, value: object) -> bool:
        if id(value) in self._visited:
            return False
        self._visited[id(value)] = value
        return True

    def _bind(self, module: str, path: tuple[Step, ...], value: object) -> None:
        if (module, path) in self.bindings:
            return
        first_time = id(value) not in self._pickles
        if first_time:
            try:
                self._pickles[id(value)] = (value, self.meet(value), values.pickled(value))
            except Exception:  # objects refuse to be pickled with errors of every kind
                self._pickles[id(value)] = (value, type(value).__qualname__, None)
        _, value_digest, payload = self._pickles[id(value)]
        self.bindings[module, path] = Binding(module, path, value_digest, payload)
        if payload is None and first_time:
            for step, part in self._parts(value):
                self._bind(module, (*path, step), part)

    def _parts(self, value: object) -> Iterator[tuple[Step, object]]:
        """The parts of a value that cannot be pickled whole, such as settings beside a lock."""
        kind = type(value)
        if isinstance(value, dict):
            yield from [((key,), item) for key, item in value.items() if isinstance(key, str | int)]
        elif isinstance(value, list | tuple):
            yield from [((position,), item) for position, item in enumerate(value)]
        elif kind in (SimpleNamespace, Namespace) or self._is_users(kind.__module__):
            self._pending.append(kind)
            yield from getattr(value, "__dict__", {}).items()

    def _visit_pending(self) -> None:
        while self._pending:
            definition = self._pending.pop()
            if not self._is_new(definition):
                continue
            if isinstance(definition, ModuleType):
                self._visit_module(definition)
            elif isinstance(definition, FunctionType):
                self._visit_function(definition)
            elif isinstance(definition, type):
                self._visit_class(definition)

    def _visit_module(self, module: ModuleType) -> None:
        name = module.__name__
        if self._is_users(name):
            self.use_module(name)
            for member in values.members(module):
                self.bind_global(name, member)
        elif source_file(name) is not None:
            self._libraries.add(name)
        elif "__path__" in vars(module):  # a folder of modules without an __init__.py
            self._pending += [each for each in vars(module).values() if type(each) is ModuleType]

    def _visit_class(self, kind: type) -> None:
        module = kind.__module__
        if not self._is_users(module):
            self._libraries.add(module)
        elif values.is_importable(kind):
            self.use_module(module)
            self._pending += kind.__bases__
            for name, value in values.members(kind).items():
                self._bind(module, (*kind.__qualname__.split("."), name), value)

    def _visit_function(self, function: FunctionType) -> None:
        if not self._is_users(function.__module__):
            self._libraries.add(function.__module__)
        elif values.is_importable(function):
            path = tuple(function.__qualname__.split("."))
            self._bind_function(function.__module__, path, function)

        home = function.__globals__.get("__name__", "")
        in_module = self._is_users(home) and vars(sys.modules[home]) is function.__globals__
        if not in_module and is_library_file(function.__code__.co_filename):
            return
        self._follow_imports(function)
        names = values.global_names(function)
        if in_module:
            self.use_module(home)
            for name in names:
                self.bind_global(home, name)
            if LOOKS_UP_BY_TEXT.intersection(names):
                self._pending.append(sys.modules[home])
        elif "globals" in names:
            raise ValueError(f"{function.__name__} calls globals(), so what it reads is not known")

    def _bind_function(self, module: str, path: tuple[Step, ...], function: FunctionType) -> None:
        self.use_module(module)
        for attribute in ("__code__", "__defaults__", "__kwdefaults__", "__dict__"):
            self._bind(module, (*path, attribute), getattr(function, attribute))
        for position, value in values.closed_over(function).items():
            self._bind(module, (*path, "__closure__", (position,), "cell_contents"), value)

    def _bind_cached(self, cached: FunctionType) -> None:
        """A function under ``functools.cache`` is pickled by name, whatever it wraps."""
        wrapped = vars(cached)["__wrapped__"]
        if isinstance(wrapped, FunctionType) and values.is_importable(cached):
            path = (*cached.__qualname__.split("."), "__wrapped__")
            self._bind_function(cached.__module__, path, wrapped)
            self._pending.append(wrapped)

    def _follow_imports(self, function: FunctionType) -> None:
        """Note the modules that a function may import as it runs."""
        for code in values.nested_code(function.__code__):
            self._names.update(code.co_names)
            for name in values.imports(code):
                if name in sys.modules and package_of(name) not in sys.stdlib_module_names:
                    self._pending.append(sys.modules[name])

    def _follow_texts(self) -> None:
        """Visit the user's modules whose names the learner holds as text, whole or in part."""
        starts = tuple(text for text in self.texts if text)
        for name, module in list(sys.modules.items()):
            if name.startswith(starts) and self._is_users(name):
                self._pending.append(module)
        self._visit_pending()

    def _used_libraries(self) -> set[str]:
        """The installed modules that were met, and those inside them that the code names."""
        found: set[str] = set()
        pending = [name for name in self._libraries if isinstance(name, str)]
        while pending:
            module = pending.pop()
            standard = package_of(module) in sys.stdlib_module_names or module == "__main__"
            if module in sys.modules and not (standard or self._is_users(module)):
                found.add(module)
                pending += {f"{module}.{name}" for name in self._names} & sys.modules.keys()
        return found
