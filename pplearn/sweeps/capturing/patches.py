"""Finds what was changed at run time in a library's module, by comparing it with its source."""

import ast
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pplearn.sweeps.capturing.origins import OWN_PACKAGES, own_modules, package_of, source_file


@dataclass(frozen=True)
class _Source:
    """The names that a file binds exactly once, at its top level."""

    constants: dict[str, object]
    functions: list[str]
    imports: dict[str, tuple[str, str]]
    """The module and the name there, for each name that is imported from another."""


def _is_plain(value: object) -> bool:
    if isinstance(value, dict):
        return all(map(_is_plain, value.items()))
    if isinstance(value, list | tuple | set | frozenset):
        return all(map(_is_plain, value))
    return value is None or isinstance(value, int | float | str)


def _bound_names(node: ast.AST) -> Iterator[str]:
    """Each name that importing the module binds, as often as its source does so."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        yield node.name
    elif isinstance(node, ast.alias):
        yield node.asname or node.name
    elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
        yield node.id
    else:
        for child in ast.iter_child_nodes(node):
            yield from _bound_names(child)


def _add_constant(statement: ast.Assign | ast.AnnAssign, constants: dict[str, object]) -> None:
    """Work out an assignment that takes only arithmetic on literals and earlier constants."""
    target = statement.targets[0] if isinstance(statement, ast.Assign) else statement.target
    if not isinstance(target, ast.Name) or statement.value is None:
        return
    if any(isinstance(node, ast.Call | ast.Lambda) for node in ast.walk(statement.value)):
        return
    code = compile(ast.Expression(statement.value), "<constant>", "eval")
    with suppress(NameError, TypeError, AttributeError, LookupError, ArithmeticError):
        value = eval(code, {"__builtins__": {}} | constants)
        if _is_plain(value):
            constants[target.id] = value


@cache
def _read(file: Path) -> _Source:
    tree = ast.parse(file.read_bytes())
    constants: dict[str, object] = {}
    functions = []
    imports = {}
    for statement in tree.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            _add_constant(statement, constants)
        elif isinstance(statement, ast.FunctionDef) and not statement.decorator_list:
            functions.append(statement.name)
        elif isinstance(statement, ast.ImportFrom) and statement.module:
            for alias in statement.names:
                imports[alias.asname or alias.name] = (statement.module, alias.name)

    times = Counter(_bound_names(tree))
    return _Source(
        {name: value for name, value in constants.items() if times[name] == 1},
        [name for name in functions if times[name] == 1],
        {name: origin for name, origin in imports.items() if times[name] == 1},
    )


def patched_names(module: str) -> Iterator[str]:
    """The names in an imported module whose values are not those that its source gives them.

    Args:
        module: Its dotted name.

    Yields:
        Public constants that hold other numbers or text. For a module of this project, also
        functions and imports that were replaced.
    """
    file = source_file(module)
    if file is None:
        return
    source = _read(file)
    namespace = vars(sys.modules[module])
    ours = package_of(module) in OWN_PACKAGES

    for name, written in source.constants.items():
        current = namespace.get(name, written)
        public = not name.startswith("_")
        differs = current != written if _is_plain(current) else ours
        if public and differs:
            yield name
    if not ours:
        return
    for name in source.functions:
        if name in namespace and getattr(namespace[name], "__globals__", None) is not namespace:
            yield name
    for name, (origin, original) in source.imports.items():
        exported = getattr(sys.modules.get(origin), "__dict__", {})
        if name in namespace and namespace[name] is not exported.get(original, namespace[name]):
            yield name


@contextmanager
def undoing_patches() -> Iterator[None]:
    """Put back the names in this project's modules that the block gives other values."""
    earlier = {module: dict(vars(sys.modules[module])) for module in own_modules()}
    try:
        yield
    finally:
        for module in own_modules():
            file = source_file(module)
            originals = earlier.get(module) or (_read(file).constants if file else {})
            for name in list(patched_names(module)):
                if name in originals:
                    setattr(sys.modules[module], name, originals[name])
