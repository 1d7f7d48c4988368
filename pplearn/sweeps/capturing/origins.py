"""Whose code a module is: the user's, an installed library's, or this project's."""

import ast
import os
import sys
import sysconfig
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

import ppenvs

OWN_PACKAGES = ("ppenvs", "pplearn")
OWN_FOLDERS = (Path(ppenvs.__path__[0]), Path(__file__).parents[2])
INSTALLED = ("site-packages", "dist-packages")
STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def package_of(module: str) -> str:
    """The first part of a module's dotted name."""
    return module.partition(".")[0]


def own_modules() -> list[str]:
    """The modules of ppenvs and pplearn that have been imported."""
    return [name for name in list(sys.modules) if package_of(name) in OWN_PACKAGES]


@cache
def is_library_file(path: str) -> bool:
    """Whether a file belongs to Python, to an installed package or to this project."""
    folders = tuple(f"{folder}{os.sep}" for folder in (STANDARD_LIBRARY, *OWN_FOLDERS))
    installed = any(part in INSTALLED for part in path.split(os.sep))
    return installed or path.startswith((*folders, "<frozen "))


def source_file(module: str) -> Path | None:
    """The Python file of a module that has been imported, if it has one."""
    namespace = getattr(sys.modules.get(module), "__dict__", {})
    file = namespace.get("__file__")
    if isinstance(file, str) and file.endswith(".py") and os.path.isfile(file):
        return Path(file).absolute()
    return None


def is_users(module: str, packages: Collection[str] = ()) -> bool:
    """Whether an imported module is the user's own, which another process can import too.

    Args:
        module: Its dotted name.
        packages: Packages that count as the user's even if they are installed.

    Returns:
        False for a library, and for a script or notebook, whose functions travel whole.
    """
    file = source_file(module)
    if file is None or module == "__main__":
        return False
    return package_of(module) in packages or not is_library_file(str(file))


def import_root(module: str) -> Path | None:
    """The entry of ``sys.path`` under which an imported module lies, if it has a file."""
    file = source_file(module)
    if file is None:
        return None
    depth = module.count(".") + (file.name == "__init__.py")
    return file.parents[depth]


@contextmanager
def importing_from_source() -> Iterator[None]:
    """Inside this block, the user's modules are compiled afresh when they are imported.

    Python trusts cached bytecode if the source has the same size and was changed in the same
    second, which is so when a script rewrites ``RATE = 1`` as ``RATE = 2`` between two sweeps.
    """
    from_cache = SourceFileLoader.get_code

    def get_code(loader: SourceFileLoader, fullname: str) -> CodeType | None:
        if is_library_file(loader.path):
            return from_cache(loader, fullname)
        return loader.source_to_code(loader.get_data(loader.path), loader.path)

    SourceFileLoader.get_code = get_code  # type: ignore[method-assign, assignment]
    try:
        yield
    finally:
        SourceFileLoader.get_code = from_cache  # type: ignore[method-assign]


def _imported_names(file: Path, root: Path) -> Iterator[tuple[str, ...]]:
    """The parts of each dotted name that a file may import, inside functions too."""
    package = file.parent.relative_to(root).parts
    try:
        tree = ast.parse(file.read_bytes())
    except SyntaxError:  # a file that is never really imported
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield tuple(alias.name.split("."))
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) + 1 - node.level] if node.level else ()
            if node.module:
                base += tuple(node.module.split("."))
            for alias in node.names:
                yield (*base, alias.name)


def imported_files(module: str) -> dict[str, Path]:
    """A module's file, and every file beside it that it imports, directly or not.

    Args:
        module: The name of an imported module. If it is installed, only its own package counts.

    Returns:
        The files by their modules' names, in the order of the names.
    """
    file = source_file(module)
    root = import_root(module)
    if file is None or root is None:
        return {}
    found = {module: file}
    pending = [tuple(module.split(".")), *_imported_names(file, root)]
    while pending:
        parts = pending.pop()
        other_library = root.name in INSTALLED and parts[0] != package_of(module)
        if other_library or parts[0] in OWN_PACKAGES:
            continue
        for depth in range(1, len(parts) + 1):
            name = ".".join(parts[:depth])
            stem = root.joinpath(*parts[:depth])
            for candidate in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if name not in found and candidate.is_file():
                    found[name] = candidate
                    pending += _imported_names(candidate, root)
    return dict(sorted(found.items()))
