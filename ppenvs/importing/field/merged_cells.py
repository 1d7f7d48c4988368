"""Completes a report that writes an auction's key and details only on its first row."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.importing.cleaning.cells import DistinctCells, is_numeric
from ppenvs.importing.reading.table import Table
from ppenvs.importing.words import plain_title

LEAST_BLANK = 0.25
"""The share of rows without a key below which they are slips, and not the report's style."""
MOST_REPEATED = 0.02
"""The share of written keys that may repeat, as after a page break."""


def _is_blank(column: pd.Series) -> Array:
    if is_numeric(column) or column.dtype.kind == "M":
        return np.asarray(column.isna())
    cells = DistinctCells(column)
    return np.asarray(np.append(cells.text.isna(), True)[cells.codes])


def _carried(column: pd.Series, starts: Array, used: Array) -> pd.Series:
    """The column with each blank cell filled from above, but from no row before a start."""
    blank = _is_blank(column)
    rows = np.arange(len(column))
    sources = np.maximum.accumulate(np.where(~blank | starts, rows, 0))
    return column.iloc[np.where(used, sources, rows)].set_axis(column.index)


def unmerge(
    table: Table, key: Sequence[str], shared: Sequence[str], filters: Sequence[str]
) -> Table:
    """Carry cells down to the other rows of their auction, so that a filter sees them too.

    Args:
        table: The table as it was read.
        key: The columns that identify an auction.
        shared: The columns on which an auction's rows agree.
        filters: The columns by which rows are chosen. They are carried only where the key is.
    """
    frame = table.frame
    if not key or frame.empty:
        return table
    keyless = _is_blank(frame[key[-1]])
    filtered = [name for name in shared if name in filters]
    if keyless.mean() < LEAST_BLANK and not filtered:
        return table

    used = ~np.all([_is_blank(column) for _, column in frame.items()], axis=0)
    nowhere = np.zeros(len(frame), bool)
    keys = pd.DataFrame({name: _carried(frame[name], nowhere, used) for name in key})
    written = keys[~keyless & used]
    written = written[written[key[-1]].astype(str).map(plain_title) != plain_title(key[-1])]
    merged = keyless[used].mean() >= LEAST_BLANK and written.duplicated().mean() <= MOST_REPEATED
    if not merged:
        starts = frame[key].astype(str).ne(frame[key].astype(str).shift()).any(axis=1).to_numpy()
        details = {name: _carried(frame[name], starts, used) for name in filtered}
        return replace(table, frame=frame.assign(**details))

    details = {name: _carried(frame[name], ~keyless, used) for name in [*shared, *filters]}
    note = f"{', '.join(key)} is written once for each auction, so it was carried down."
    frame = frame.assign(**details | dict(keys.items()))
    return replace(table, frame=frame, notes=[*table.notes, note])
