"""The container of a policy file: a NumPy archive of plain arrays, with a JSON header."""

import json
import zipfile
from collections.abc import Mapping
from typing import BinaryIO

import numpy as np

from ppenvs.core.checks import Array, Json
from ppenvs.core.files import PathLike, replacing

FORMAT_VERSION = 1


def write_archive(
    path: PathLike, header: Json, arrays: Mapping[str, Array], compress: bool = True
) -> None:
    """Write ``header`` and ``arrays`` under exactly this name, whole or not at all."""
    text = json.dumps({"format": FORMAT_VERSION, **header}).encode()
    contents: dict = {"header": np.frombuffer(text, np.uint8), **arrays}
    save = np.savez_compressed if compress else np.savez
    with replacing(path) as temporary, open(temporary, "wb") as file:
        save(file, **contents)


def read_archive(file: BinaryIO) -> tuple[Json, dict[str, Array]]:
    """Read what ``write_archive`` wrote. No pickle is ever loaded.

    Args:
        file: The open file.

    Returns:
        The header and the arrays.

    Raises:
        ValueError: The file is no archive, or is of a newer format.
    """
    if not zipfile.is_zipfile(file):
        raise ValueError("it is empty, cut short or another kind of file")
    file.seek(0)
    with np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
    header = json.loads(arrays.pop("header").tobytes())
    if header["format"] > FORMAT_VERSION:
        raise ValueError(f"its format version {header['format']} is newer; upgrade pplearn")
    return header, arrays
