"""The files that a command is about to write. It replaces its own earlier results, and nothing else."""

import zipfile
from collections.abc import Callable
from pathlib import Path

from ppenvs.core.files import PathLike


def _start(path: Path) -> bytes:
    with open(path, "rb") as file:
        return file.read(4096)


def _is_policy(path: Path) -> bool:
    return zipfile.is_zipfile(path) and b"header.npy" in _start(path)


KINDS: dict[str, Callable[[Path], bool]] = {
    "policy": _is_policy,
    "table": lambda path: _start(path).partition(b"\n")[0].endswith(b",probability\r"),
    "report": lambda path: b'<meta name="generator" content="pplearn">' in _start(path),
}


def check_targets(**targets: PathLike | None) -> None:
    """Refuse, before any work is done, to write a result of one of ``KINDS`` over any other file."""
    paths = {kind: Path(path) for kind, path in targets.items() if path}
    if len({path.resolve() for path in paths.values()}) < len(paths):
        raise ValueError(f"the {' and the '.join(paths)} each need a file of their own")
    for kind, path in paths.items():
        if path.exists() and not (
            path.is_file() and (not path.stat().st_size or KINDS[kind](path))
        ):
            raise FileExistsError(
                f"{path} exists and is not a {kind} that pplearn wrote; move it or write elsewhere"
            )
