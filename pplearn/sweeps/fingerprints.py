"""Digests of the code and files behind a result, so that a sweep reuses only what it would compute again."""

import ast
import hashlib
import io
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import cloudpickle

import ppenvs
import pplearn

INSTALLED = ("site-packages", "dist-packages")
OURS = ("ppenvs", "pplearn")


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def digest_files(paths: Iterable[Path]) -> str:
    digests = []
    for path in paths:
        with open(path, "rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return digest(*digests)


@cache
def own_code() -> str:
    """The digest of ppenvs and pplearn themselves."""
    folders = [Path(package.__path__[0]) for package in (ppenvs, pplearn)]
    return digest_files(path for folder in folders for path in sorted(folder.rglob("*.py")))


def import_root(module: str) -> Path | None:
    """The entry of ``sys.path`` under which an imported module lies, unless it has no source file."""
    file = Path(getattr(sys.modules.get(module), "__file__", None) or "")
    if file.suffix != ".py" or not file.is_file():
        return None
    return file.absolute().parents[module.count(".") + (file.name == "__init__.py")]


def _imports(file: Path, root: Path) -> Iterator[tuple[str, ...]]:
    """The dotted names that a file may import, inside functions too."""
    package = file.parent.relative_to(root).parts
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # a file that is never really imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (tuple(alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += tuple(node.module.split(".")) if node.module else ()
            yield from ((*base, alias.name) for alias in node.names)


def source_files(module: str) -> list[Path]:
    """An imported module's file, and every file beside it that it imports, directly or not.

    Of an installed module, only its own package counts. A script's own file is left out, since its functions
    travel whole.
    """
    root = import_root(module)
    if root is None:
        return []
    own, parts = Path(sys.modules[module].__file__ or "").absolute(), tuple(module.split("."))
    found, names = {own}, [parts, *_imports(own, root)]
    while names:
        name = names.pop()
        if name[0] in OURS or (root.name in INSTALLED and name[0] != parts[0]):
            continue
        for stem in (root.joinpath(*name[: depth + 1]) for depth in range(len(name))):
            for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if file not in found and file.is_file():
                    found.add(file)
                    names += _imports(file, root)
    return sorted(found - {own} if module == "__main__" else found)


def pack(function: Any) -> tuple[bytes, set[str]]:
    """A function as cloudpickle sends it, and the user's own modules to which it refers."""
    names: set[str] = set()

    class Watcher(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> None:
            if isinstance(part, ModuleType | FunctionType | type):
                names.add(part.__name__ if isinstance(part, ModuleType) else str(part.__module__))

    Watcher(packed := io.BytesIO()).dump(function)
    roots = {
        name: import_root(name)
        for name in names
        if name.split(".")[0] not in (*sys.stdlib_module_names, *OURS)
    }
    return packed.getvalue(), {
        name for name, root in roots.items() if root and root.name not in INSTALLED
    }
