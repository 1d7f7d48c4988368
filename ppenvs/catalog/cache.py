"""Builds the catalogue's datasets into the user's cache, and checks them at every opening."""

import hashlib
import os
import shutil
from pathlib import Path

import numpy as np
import platformdirs
from filelock import FileLock

from ppenvs.catalog.base import Entry
from ppenvs.core.warning import warn
from ppenvs.data.dataset import Dataset, open_dataset
from ppenvs.data.format import DatasetError, reward_columns
from ppenvs.data.generation import generate
from ppenvs.data.stored_game import describe_game
from ppenvs.engine import Game

REWARD_STEP = 2.0**-20
"""Rewards are hashed to the nearest multiple of this. It is far above the last place of a float,
in which machines disagree for such functions as tanh, and far below any difference that matters."""


def content_hash(data: Dataset) -> str:
    """The SHA-256 of the codes and the rounded rewards, in order, however they are sharded."""
    rewards = reward_columns(data.spec)
    digests = {name: hashlib.sha256() for name in data.header.row_format.columns}
    for batch in data.batches(list(digests)):
        for name, digest in digests.items():
            column = np.asarray(batch[name])
            if name in rewards:
                column = np.rint(column / REWARD_STEP)
            digest.update(column.astype("<i4").data)
    by_column = b"".join(digest.digest() for digest in digests.values())
    return hashlib.sha256(by_column).hexdigest()


def cache_folder() -> Path:
    """``$PPLEARN_CACHE``, or else the user's cache folder for pplearn."""
    chosen = os.environ.get("PPLEARN_CACHE")
    if chosen:
        return Path(chosen).expanduser().absolute()
    return platformdirs.user_cache_path("pplearn", appauthor=False)


def _sound(entry: Entry, game: Game, folder: Path) -> Dataset | None:
    """The dataset in ``folder``, if it has the entry's rows and its ``game``."""
    try:
        data = open_dataset(folder)
        same_game = describe_game(data.game()) == describe_game(game)
        if same_game and len(data) == entry.rows and content_hash(data) == entry.hash:
            return data
    except (ValueError, FileNotFoundError):
        pass
    return None


def fetch(entry: Entry) -> Dataset:
    """The entry's dataset, built if it is absent or damaged. Other processes wait for the build.

    Raises:
        DatasetError: If the rows that this installation builds miss their hash.
        ValueError: If a user's game has taken the name of one that the entry needs.
    """
    game = entry.build()
    folder = cache_folder() / "datasets" / entry.id
    data = _sound(entry, game, folder)
    if data is not None:
        return data

    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_name(f"_{folder.name}.lock")):
        data = _sound(entry, game, folder)
        if data is not None:
            return data
        staging = folder.with_name(f"_{folder.name}.partial")
        shutil.rmtree(staging, ignore_errors=True)  # a build that was killed
        generate(game, staging, entry.rows, entry.behavior(), entry.seed)
        if _sound(entry, game, staging) is None:
            shutil.rmtree(staging)
            raise DatasetError(
                f"this installation does not reproduce the rows of {entry.id}; reinstall pplearn"
            )
        if folder.exists():
            warn(f"the cached copy of {entry.id} was damaged or changed, so it was built again")
            shutil.rmtree(folder)
        staging.rename(folder)
    return open_dataset(folder).with_game(game)
