"""The arrays that lie beside a dataset's shards: a user's game, and its protocol."""

import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.files import replacing

TABLES_PATTERN = "_game-*.npz"


def write_arrays(folder: Path, label: str, arrays: Callable[[], Mapping[str, Array]]) -> None:
    """Keep some arrays under a digest of their content. They are computed only if it is new."""
    path = folder / TABLES_PATTERN.replace("*", label)
    if not path.exists():
        contents: dict[str, Any] = dict(arrays())
        with replacing(path) as temporary, open(temporary, "wb") as file:
            np.savez(file, **contents)


def read_arrays(folder: Path, label: str) -> dict[str, Array]:
    """The arrays that ``write_arrays`` kept, in their order, or a ``ValueError`` if damaged."""
    path = folder / TABLES_PATTERN.replace("*", label)
    try:
        with np.load(path, allow_pickle=False) as archive:
            return dict(archive)
    except FileNotFoundError:
        raise FileNotFoundError(f"{path} is missing; copy it along with the shards") from None
    except (ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is damaged: {error}") from None
