"""Builds the catalogue's datasets into the user's cache, and checks them whenever they are opened."""

import hashlib
import os
import shutil
import warnings
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from ppenvs.catalog.entries import ROWS, Entry
from ppenvs.data.dataset import Dataset, open_dataset
from ppenvs.data.format import DatasetError, code_columns, reward_columns
from ppenvs.data.generation import generate

REWARD_STEP = 2.0**-20


def content_hash(data: Dataset) -> str:
    """SHA-256 of the rows in order, however they are split into shards.

    It covers every code exactly and every reward to the nearest ``REWARD_STEP``, because processors and
    releases of NumPy disagree in the last place of such functions as tanh.
    """
    digests = {
        name: hashlib.sha256() for name in code_columns(data.spec) + reward_columns(data.spec)
    }
    for batch in data.batches(list(digests)):
        for name, digest in digests.items():
            column = np.asarray(batch[name])
            digest.update(
                (np.rint(column / REWARD_STEP) if name.startswith("reward") else column)
                .astype("<i4")
                .data
            )
    return hashlib.sha256(b"".join(digest.digest() for digest in digests.values())).hexdigest()


def cache_folder() -> Path:
    chosen = os.environ.get("PPLEARN_CACHE")
    return (
        Path(chosen).expanduser().absolute()
        if chosen
        else platformdirs.user_cache_path("pplearn", False)
    )


def _sound(entry: Entry, folder: Path) -> Dataset | None:
    """The dataset in ``folder``, if it is the entry's."""
    try:
        data = open_dataset(folder)
        made = data.header.game or {}
        same_game = (made.get("name"), made.get("arguments")) == (
            entry.recipe.game,
            entry.recipe.arguments,
        )
        return (
            data if same_game and len(data) == ROWS and content_hash(data) == entry.hash else None
        )
    except (DatasetError, FileNotFoundError):
        return None


def fetch(entry: Entry) -> Dataset:
    """The entry's dataset. One process builds it while the others wait, and a damaged copy is built again."""
    folder = cache_folder() / "datasets" / entry.id
    if (data := _sound(entry, folder)) is not None:
        return data
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"_{folder.name}.lock")):
        if (data := _sound(entry, folder)) is not None:
            return data
        staging = folder.with_name(f"_{folder.name}.partial")
        shutil.rmtree(staging, ignore_errors=True)  # a build that was killed
        generate(entry.recipe.build(), staging, ROWS, entry.behavior(), entry.seed)
        if _sound(entry, staging) is None:
            shutil.rmtree(staging)
            raise DatasetError(
                f"this installation does not reproduce the rows of {entry.id}; reinstall pplearn"
            )
        if folder.exists():
            warnings.warn(
                f"the cached copy of {entry.id} was damaged or changed, so it was built again",
                stacklevel=3,
            )
            shutil.rmtree(folder)
        staging.rename(folder)
    return open_dataset(folder)
