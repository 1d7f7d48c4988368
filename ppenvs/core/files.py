"""Writing files so that they are either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


def hidden_name(folder: Path) -> Path:
    """A fresh name that dataset readers, pandas included, pass over."""
    return folder / f"_partial-{uuid.uuid4().hex}"


def sync(path: Path) -> None:
    """Wait until a file is on the disk, which is also when a full disk is reported."""
    with open(path, "rb+") as file:
        os.fsync(file.fileno())


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yields a temporary path that takes the place of ``path`` once the block has succeeded."""
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give a file name")
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = hidden_name(target.parent)
    try:
        yield temporary
        sync(temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
