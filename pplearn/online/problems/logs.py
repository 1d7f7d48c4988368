"""Reads the logs from which a learner is warm-started."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite
from ppenvs.data.dataset import Dataset, open_dataset
from ppenvs.data.format import DatasetError
from ppenvs.data.manifest import MANIFEST
from pplearn.online.problems.base import LogLike


def as_dataset(log: LogLike) -> Dataset | None:
    """Open a log that is a ppenvs dataset.

    Args:
        log: Earlier play, or its path.

    Returns:
        The dataset, or None if the log is a table.

    Raises:
        DatasetError: If it is a dataset's folder, and is damaged.
    """
    if isinstance(log, Dataset):
        return log
    if not isinstance(log, str | os.PathLike):
        return None
    try:
        return open_dataset(log)
    except DatasetError:
        if Path(log, MANIFEST).exists():
            raise
        return None


def independent_episodes(data: Dataset) -> Dataset:
    """Keep the episodes of a dataset that count as separate evidence.

    Args:
        data: A log of a game.

    Returns:
        Each random draw once, and of each declared cluster one episode, which is picked at random
        but the same every time.
    """
    data = data.without_repeats()
    if not data.provenance.clustered:
        return data
    shuffled = np.random.default_rng(0).permutation(len(data))
    _, firsts = np.unique(data.clusters()[shuffled], return_index=True)
    return data.take(shuffled[firsts])


def read_columns(log: LogLike, sizes: Mapping[str, int | None]) -> list[Array]:
    """Read and check a log's columns.

    Args:
        log: A DataFrame, a dict of columns, a Parquet or CSV file, or rows whose entries are in
            the order of ``sizes``.
        sizes: For each column's name, how many codes it has. None admits any number.

    Returns:
        An array ``[rows]`` for each column.

    Raises:
        ValueError: If the log is empty, lacks a column, or holds a code out of range.
    """
    table = _read_table(log, list(sizes))
    columns = []
    for (name, size), column in zip(sizes.items(), table, strict=True):
        if size is None:
            columns.append(column)
            continue
        if column.min() < 0 or column.max() >= size or (column % 1).any():
            raise ValueError(f"the log's {name} must be whole numbers from 0 to {size - 1}")
        columns.append(column.astype(np.int64))
    return columns


def _read_table(log: LogLike, names: list[str]) -> Array:
    """The log as numbers ``[columns, rows]``."""
    wanted = ", ".join(names)
    if isinstance(log, str | os.PathLike):
        import pandas as pd

        is_csv = os.fspath(log).lower().endswith(".csv")
        log = pd.read_csv(log) if is_csv else pd.read_parquet(log)
    if hasattr(log, "keys"):
        columns = cast(Mapping[str, ArrayLike], log)
        for name in names:
            if name not in columns:
                raise ValueError(f"the log has no column {name!r}; it needs {wanted}")
        table = finite("the log", [columns[name] for name in names])
    elif isinstance(log, list | tuple | np.ndarray):
        table = finite("the log", log).T
    else:
        raise ValueError(
            f"this problem's log is a table with the columns {wanted}, not {type(log).__name__}"
        )
    if table.ndim != 2 or len(table) != len(names) or not table.size:
        raise ValueError(f"the log must have one or more rows of {wanted}")
    return table


def count_cells(
    codes: Sequence[Array], shape: tuple[int, ...], repeats: Array | None = None
) -> tuple[Array, Array]:
    """Count the distinct rows of some columns of codes.

    Args:
        codes: An array ``[rows]`` for each column.
        shape: How many codes each column has.
        repeats: ``[rows]``: how many times each row counts, by default once.

    Returns:
        The distinct rows ``[cells, columns]``, and ``[cells]``: how often each occurs.
    """
    keys = np.ravel_multi_index(tuple(codes), shape)
    distinct, cell_of_row = np.unique(keys, return_inverse=True)
    cells = np.transpose(np.unravel_index(distinct, shape))
    return cells, np.bincount(cell_of_row, repeats).astype(np.int64)
