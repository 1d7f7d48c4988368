"""Digests of the code and files behind a result."""

import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from pplearn.sweeps.capturing.origins import OWN_FOLDERS

DIGITS = 32  # 128 bits, so that no two things share a digest by chance


def digest(*parts: object) -> str:
    """A digest of values whose ``repr`` tells them apart and is the same in every process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:DIGITS]


def digest_files(paths: Iterable[Path]) -> str:
    """A digest of the contents of these files, in this order."""
    digests = []
    for path in paths:
        with open(path, "rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").digest())
    return digest(*digests)


@cache
def own_code() -> str:
    """The digest of ppenvs and pplearn themselves."""
    files = []
    for folder in OWN_FOLDERS:
        files += sorted(folder.rglob("*.py"))
    return digest_files(files)


def installation() -> str:
    """The digest of that code, of Python's version, and of each installed package's version."""
    packages = set()
    for folder in sys.path:
        packages |= {record.name for record in Path(folder).glob("*.dist-info")}
    return digest(own_code(), sys.version, sorted(packages))
