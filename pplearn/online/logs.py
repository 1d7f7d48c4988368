"""Reads the tables from which a bandit or an MDP is warm-started."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, finite


def read_columns(log: Any, sizes: Mapping[str, int | None]) -> list[Array]:
    """The columns named in ``sizes``, as codes below each size (None: any numbers).

    ``log`` is a DataFrame, a dict of columns, a Parquet or CSV file, or rows with these columns in order.
    """
    names = ", ".join(sizes)
    if isinstance(log, str | os.PathLike):
        import pandas as pd

        log = pd.read_csv(log) if os.fspath(log).lower().endswith(".csv") else pd.read_parquet(log)
    if hasattr(log, "keys"):
        if missing := [name for name in sizes if name not in log]:
            raise ValueError(f"the log has no column {missing[0]!r}; it needs {names}")
        table = finite("the log", [log[name] for name in sizes])
    elif isinstance(log, list | tuple | np.ndarray):
        table = finite("the log", log).T
    else:
        raise ValueError(
            f"this problem's log is a table with the columns {names}, not {type(log).__name__}"
        )
    if table.ndim != 2 or len(table) != len(sizes) or not table.size:
        raise ValueError(f"the log must have one or more rows of {names}")
    columns = []
    for (name, size), column in zip(sizes.items(), table, strict=True):
        if size is not None and (column.min() < 0 or column.max() >= size or (column % 1).any()):
            raise ValueError(f"the log's {name} must be whole numbers from 0 to {size - 1}")
        columns.append(column if size is None else column.astype(np.int64))
    return columns


def count_cells(
    codes: Sequence[Array], shape: tuple[int, ...], weights: Array | None = None
) -> tuple[Array, Array]:
    """The distinct rows of the columns ``codes``, and how often each occurs."""
    keys, owners = np.unique(np.ravel_multi_index(tuple(codes), shape), return_inverse=True)
    return np.transpose(np.unravel_index(keys, shape)), np.bincount(owners, weights).astype(
        np.int64
    )
