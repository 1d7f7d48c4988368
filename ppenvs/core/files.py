"""Writing files so that they are either whole or absent."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PathLike = str | os.PathLike[str]


@contextmanager
def staging(folder: Path, target: Path) -> Iterator[Path]:
    """Write a file that ends whole on the disk, or absent.

    Args:
        folder: Where to put it.
        target: The name that it will later take, for an error's message.

    Yields:
        A path that readers of ``folder``, pandas included, pass over.
    """
    path = folder / f"_partial-{uuid.uuid4().hex}"
    try:
        yield path
        with open(path, "rb+") as file:
            os.fsync(file.fileno())  # which is also when a full disk may be reported
    except BaseException as error:
        path.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.errno:
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from None
        raise


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Write a file that takes another's place only once the block has succeeded.

    Args:
        path: The final name. Its folder is made if need be.

    Yields:
        A temporary path beside it.

    Raises:
        IsADirectoryError: ``path`` is a folder.
    """
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give a file name")
    target.parent.mkdir(parents=True, exist_ok=True)
    with staging(target.parent, target) as temporary:
        yield temporary
    try:
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
