"""Tells the files that pplearn wrote from a user's own, which a command must never replace."""

import csv
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ppenvs.core.files import PathLike, replacing
from ppenvs.policies import load_policy

PAGE_START = (
    b'<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">\n'
    b'<meta name="generator" content="pplearn">\n'
)
CHECKSUM_START = b'<meta name="checksum" content="'
SECOND = 10**9  # in nanoseconds
TICK = 100  # nanoseconds, the finest step of a file's time on Windows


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


def _seal(path: Path) -> int:
    """A fraction of a second, in nanoseconds, that depends on every byte of a file."""
    with open(path, "rb") as file:
        digest = hashlib.file_digest(file, "sha256").digest()
    return int.from_bytes(digest) * TICK % SECOND


@contextmanager
def writing_table(path: PathLike) -> Iterator[Path]:
    """Write a spreadsheet, whole or not at all, so that ``is_own_table`` will know it.

    A CSV file has no place for a mark, so its checksum becomes the fraction of a second in its
    time of modification. An edit or a plain copy changes that time, and a disk that keeps only
    coarse times loses it. The file then counts as the user's, which is the safe side.

    Args:
        path: The file, which is replaced if it exists.

    Yields:
        The temporary path to write to.
    """
    with replacing(path) as temporary:
        yield temporary
        past_second = (temporary.stat().st_mtime_ns // SECOND - 1) * SECOND
        sealed = past_second + _seal(temporary)
        with suppress(OSError):  # some network folders let nobody set a time
            os.utime(temporary, ns=(sealed, sealed))


def write_csv(path: PathLike, rows: Iterable[Iterable[object]]) -> None:
    """Write ``rows`` to ``path`` as ``writing_table`` does, in the form that Excel reads."""
    with (
        writing_table(path) as temporary,
        open(temporary, "w", encoding="utf-8-sig", newline="") as file,
    ):
        csv.writer(file).writerows(rows)


def is_own_table(path: Path) -> bool:
    """Whether a file is just as ``writing_table`` left it."""
    return path.stat().st_mtime_ns % SECOND == _seal(path)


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
