"""Opens a dataset by its path, or by its id in the catalogue."""

import os

from ppenvs.catalog.cache import fetch
from ppenvs.catalog.entries import ENTRIES, ID_PATTERN, select
from ppenvs.core.files import PathLike
from ppenvs.core.progress import working
from ppenvs.core.warning import warn
from ppenvs.data.dataset import Dataset, open_dataset


@working("loading")
def load_dataset(path: PathLike | Dataset) -> Dataset:
    """Open a dataset. Its rows are read when something needs them.

    It warns if the folder's writer did not finish, or if a shard is a copy of another.

    Args:
        path: A dataset's folder, one of its shards, or an id in the catalogue, which is built on
            first use. A ``Dataset`` is returned as it is.

    Returns:
        The dataset.

    Raises:
        FileNotFoundError: If there is nothing at the path.
        DatasetError: If a shard is missing, damaged, foreign or of a newer format.
    """
    if isinstance(path, Dataset):
        return path
    if not isinstance(path, str | os.PathLike):
        raise ValueError(
            f"expected a dataset or its path, not {type(path).__name__}; import_log reads a table"
        )
    if not (isinstance(path, str) and _means_an_id(path)):
        return open_dataset(path)
    if os.path.exists(path):
        advice = f"{path} means the catalogue's dataset; for the folder, write ./{path}"
        warn(advice)
    return fetch(select(path)[0])


def _means_an_id(text: str) -> bool:
    """A misspelt id counts too, so that its error can name the closest one."""
    looks_like_one = ID_PATTERN.fullmatch(text) is not None
    return text in ENTRIES or (looks_like_one and not os.path.exists(text))
