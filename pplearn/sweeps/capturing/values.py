"""Pickles of Python values, and digests of them that are equal wherever the values are.

The bytes of a pickle will not do as a digest: they depend on the order of sets, on which strings
are shared, on file names and on random labels that cloudpickle gives to classes.
"""

import dis
import hashlib
import io
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, reduce
from pathlib import PurePath
from pkgutil import resolve_name
from types import CodeType, FunctionType, ModuleType
from typing import Any

import cloudpickle

from pplearn.sweeps.capturing.fingerprints import digest

PER_PROCESS = ("os:environ", "random:_inst", "numpy.random.mtrand:_rand")
"""Objects that stand for those of whichever process uses them. Each cell seeds the generators."""

HEAP_TYPE = 1 << 9  # the flag of a class that was made at run time and is not built in

CachedFunction = type(cache(len))
Definition = ModuleType | FunctionType | type


class ByName:
    """Stands for an object, which the process that unpickles it imports for itself.

    Args:
        name: ``module:attribute``.
    """

    def __init__(self, name: str) -> None:
        self.name = name

    def __reduce__(self) -> tuple[object, ...]:
        return resolve_name, (self.name,)


def _per_process() -> dict[int, ByName]:
    return {id(resolve_name(name)): ByName(name) for name in PER_PROCESS}


class _Pickler(cloudpickle.Pickler):
    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self._per_process = _per_process()

    def reducer_override(self, value: object) -> object:
        if id(value) in self._per_process:
            return self._per_process[id(value)].__reduce__()
        return super().reducer_override(value)


def pickled(value: object) -> bytes:
    """A value as cloudpickle sends it, closures and a notebook's functions included."""
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


def is_importable(definition: FunctionType | type) -> bool:
    """Whether a pickle holds only the name of a function or class, and none of its contents."""
    if isinstance(definition, type) and not definition.__flags__ & HEAP_TYPE:
        return True
    if definition.__module__ == "__main__":
        return False
    module = sys.modules.get(definition.__module__)
    try:
        return reduce(getattr, definition.__qualname__.split("."), module) is definition
    except AttributeError:
        return False


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """A function's code, and that of every function, class and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def _operands(code: CodeType, *operations: str) -> list[str]:
    instructions = dis.get_instructions(code)
    return [each.argval for each in instructions if each.opname in operations]


def imports(code: CodeType) -> list[str]:
    """The modules that the import statements in this code name."""
    return _operands(code, "IMPORT_NAME")


def global_names(function: FunctionType) -> list[str]:
    """The names that a function looks up in its module or among the builtins, in order."""
    names: set[str] = set()
    for code in nested_code(function.__code__):
        names.update(_operands(code, "LOAD_GLOBAL", "LOAD_NAME"))
    return sorted(names)


def closed_over(function: FunctionType) -> dict[int, object]:
    """The values in a function's closure, by their positions there."""
    values = {}
    for position, cell in enumerate(function.__closure__ or ()):
        with suppress(ValueError):  # a variable that has not been assigned yet
            values[position] = cell.cell_contents
    return values


def members(namespace: ModuleType | type) -> dict[str, object]:
    """What a module or class defines, without the special names that Python fills in."""
    return {
        name: value
        for name, value in sorted(vars(namespace).items())
        if name != "_abc_impl" and (not name.startswith("__") or isinstance(value, FunctionType))
    }


class Digester:
    """Digests what a pickle would hold of a value, and notes what it meets on the way.

    Attributes:
        definitions: The modules, functions and classes that were met.
        cached: The functions under ``functools.cache`` that were met.
        texts: The strings and paths that were met.
    """

    def __init__(self) -> None:
        self.definitions: list[Definition] = []
        self.cached: list[Any] = []
        self.texts: set[str] = set()
        self._per_process = _per_process()
        self._digests: dict[int, str] = {}
        self._kept: list[object] = []  # so that no id is used twice

    def digest(self, value: object) -> str:
        """The digest of a value.

        Args:
            value: Anything that can be pickled. For anything else, pickle's own error is raised.

        Returns:
            Text that differs between values that differ.
        """
        if type(value) is str:
            self.texts.add(value)
        if value is None or type(value) in (bool, int, float, complex, str):
            return repr(value)
        if id(value) not in self._digests:
            self._kept.append(value)
            self._digests[id(value)] = f"cycle to {len(self._digests)}"
            self._digests[id(value)] = digest(*self._parts(value))
        return self._digests[id(value)]

    def _parts(self, value: object) -> list[str]:
        if isinstance(value, Definition):
            self.definitions.append(value)
        if type(value) is CachedFunction:
            self.cached.append(value)
        if isinstance(value, PurePath):
            self.texts.add(str(value))

        if isinstance(value, ModuleType):
            return ["module", value.__name__]
        if isinstance(value, FunctionType | type) and is_importable(value):
            return ["imported", value.__module__, value.__qualname__]
        if type(value) is bytes or type(value) is bytearray:
            return [type(value).__name__, hashlib.sha256(value).hexdigest()]
        if type(value) is set or type(value) is frozenset:
            return [type(value).__name__, *sorted(map(self.digest, value))]
        return [type(value).__name__, *map(self.digest, self._contents(value))]

    def _contents(self, value: object) -> list[object]:
        if type(value) is list or type(value) is tuple:
            return list(value)
        if type(value) is dict:
            return [*value.keys(), *value.values()]
        if isinstance(value, CodeType):
            return _code_contents(value)
        if isinstance(value, FunctionType):
            return _function_contents(value)
        if isinstance(value, type):
            return [value.__qualname__, value.__bases__, members(value)]
        return _reduced(self._per_process.get(id(value), value))


def _code_contents(code: CodeType) -> list[object]:
    """What code does, without the file and the lines where it was written."""
    signature = (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount, code.co_flags)
    names = " ".join([*code.co_names, "|", *code.co_varnames, "|", *code.co_freevars])
    return [code.co_code, code.co_exceptiontable, code.co_consts, signature, names]


def _function_contents(function: FunctionType) -> list[object]:
    namespace = function.__globals__
    used = {name: namespace[name] for name in global_names(function) if name in namespace}
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, *defaults, vars(function), closed_over(function), used]


def _reduced(value: object) -> list[object]:
    """The parts from which pickle would rebuild an object."""
    reducer = _Pickler.dispatch_table.get(type(value))
    parts = reducer(value) if reducer else value.__reduce_ex__(4)  # the last to give plain bytes
    if isinstance(parts, str):  # a name, as of a function under functools.cache
        return [getattr(value, "__module__", None), parts]
    return [list(part) if isinstance(part, Iterator) else part for part in parts]
