"""Tells the files that pplearn wrote from a user's own, which a command must never replace."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from ppenvs.catalog.cache import cache_folder
from ppenvs.core.files import PathLike
from ppenvs.policies import load_policy

PAGE_START = (
    b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    b'<meta name="generator" content="pplearn">\n'
)
CHECKSUM_START = b'<meta name="checksum" content="'


def may_replace(path: Path, is_own: Callable[[Path], bool]) -> bool:
    """Whether writing to a path can lose nothing of the user's.

    Args:
        path: Where a result is about to be written.
        is_own: Recognises an earlier result of the same kind.

    Returns:
        True if nothing is there, or an empty file, or an earlier result.
    """
    if not path.exists():
        return True
    if not path.is_file():
        return False
    return path.stat().st_size == 0 or is_own(path)


def _receipt(path: PathLike) -> Path:
    """An empty file in the user's cache, named after the contents of ``path``."""
    with open(path, "rb") as file:
        contents = hashlib.file_digest(file, "sha256").hexdigest()
    return cache_folder() / "written" / contents


def record_table(path: PathLike) -> None:
    """Note that pplearn wrote a CSV file, which has no place for a mark of its own.

    If the cache cannot be written, the file will count as the user's, which is the safe side.

    Args:
        path: The finished file.
    """
    with suppress(OSError):
        receipt = _receipt(path)
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


def is_own_table(path: Path) -> bool:
    """Whether a file has exactly the contents of one that was given to ``record_table``."""
    return _receipt(path).exists()


def is_own_policy(path: Path) -> bool:
    """Whether a file is a saved policy."""
    try:
        load_policy(path)
    except ValueError:
        return False
    return True


def signed(page: bytes) -> bytes:
    """A report's HTML, with a checksum in its head by which a later edit shows."""
    body = page.removeprefix(PAGE_START)
    checksum = hashlib.sha256(body).hexdigest().encode()
    return PAGE_START + CHECKSUM_START + checksum + b'">\n' + body


def is_own_report(path: Path) -> bool:
    """Whether a file is a report that nobody has edited, as far as it has a checksum to tell."""
    with open(path, "rb") as file:
        if file.read(len(PAGE_START)) != PAGE_START:
            return False
        first_line = file.readline()
        body = file.read()
    if not first_line.startswith(CHECKSUM_START):
        return True
    return signed(body) == PAGE_START + first_line + body
