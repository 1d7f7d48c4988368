"""Finds rows that sum up other rows, which spreadsheets put among the data."""

import re
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array

SUMMARY_WORD = re.compile(
    r"((grand|sub)\W?)?(totals?|totale?|sum|summe|gesamt|average|avg|mean|median|min|max|count)\W*"
    r"|(somme|suma|moyenne|mittelwert|durchschnitt|promedio|gemiddelde|totaal|итого)\W*"
    r"|合計|合计|总计|平均",
    re.IGNORECASE,
)
NOTE_OPENING = re.compile(
    r"[*†©]|(sources?|notes?|printed|exported|generated|prepared|quelle|fuente)\b\W", re.IGNORECASE
)
"""How a line begins that is a note, even with no total above it."""
FOOTER_ROWS = 50
"""The last rows, which are searched for a footer. Blank ones may lie between and below."""
ROUNDING = 1e-3
"""How far a total may be from the sum, as a share, since a sheet may save rounded cells."""
LEAST_SUMMED = 3
"""Positive cells in a total. One cell is often the sum of two by chance."""
LEAST_SUMMED_ALONE = 12
"""Positive cells that totals must cover for one column's word to be enough. A grid of whole numbers
would need as many levels for that to happen by chance, and then it is very rare."""
STATISTICS = (np.mean, np.sum, np.median, np.min, np.max, np.std, partial(np.std, ddof=1), len)
"""What spreadsheets put in the rows next to a row of means."""
LEAST_AVERAGED = 8
"""Rows below which the middle one of a table made by hand may well be their mean."""
MEAN_BY_CHANCE = 1e-5
"""A row counts as the means if a real one would come as close to them less often than this.
It is low because that chance allows only for what each column shares with one other."""
MOST_DECIMALS = 9
"""A cell with more decimals was not rounded, and differs from a statistic only by float error."""


def footer_rows(whole: pd.DataFrame) -> tuple[list[int], list[int]]:
    """Find the footer of a table.

    Args:
        whole: Every column of the table. A word that its column holds twice is a label.

    Returns:
        The numbers of the last rows that begin with a word such as "Total" or "Average", and of
        the notes among them, which are rows with one cell of text.
    """
    totals: list[int] = []
    notes: list[int] = []
    lone_cells: list[int] = []
    for row in whole.index[::-1][:FOOTER_ROWS]:
        cells = whole.loc[row]
        filled = [place for place, cell in enumerate(cells) if _is_filled(cell)]
        if not filled:
            continue
        text = cells.iloc[filled[0]]
        if not isinstance(text, str):
            break
        is_total = SUMMARY_WORD.fullmatch(text.strip())
        is_alone = len(filled) == 1 and len(cells) > 1
        if not (is_total or is_alone) or (whole.iloc[:, filled[0]] == text).sum() > 1:
            break
        (totals if is_total else lone_cells).append(row)
        if is_total or NOTE_OPENING.match(text.strip()):
            notes = list(lone_cells)
    return totals, notes


def _is_filled(cell: object) -> bool:
    return bool(cell.strip()) if isinstance(cell, str) else pd.isna(cell) is not True


def total_rows(columns: Sequence[Array]) -> list[int]:
    """The positions of the totals, subtotals and means, whether or not a word marks them.

    Args:
        columns: Columns of numbers, each ``[rows]``, in which NaN is an empty cell.
    """
    if not columns:
        return []
    last = len(columns[0]) - 1
    upside_down = [column[::-1] for column in columns]
    for search in (_statistics_below, _agreed):
        found = search(columns) or [last - position for position in search(upside_down)]
        if found:
            return found
    return []


def _rounding(cell: float) -> float:
    """How far a number may have been moved by rounding it to the decimals that it has."""
    for decimals in range(MOST_DECIMALS):
        if round(cell, decimals) == cell:
            return 0.5 * 10.0**-decimals
    return 10.0**-MOST_DECIMALS * max(abs(cell), 1)


def _shows(row: Array, values: Iterable[float]) -> bool:
    """Whether each filled cell of a row is its value, but for rounding."""
    pairs = zip(row.tolist(), values, strict=True)
    return all(np.isnan(cell) or abs(cell - value) <= _rounding(cell) for cell, value in pairs)


def _filled(column: Array) -> Array:
    return column[~np.isnan(column)]


def _statistics_below(columns: Sequence[Array]) -> list[int]:
    """The positions of some last rows, if one holds the means and the others other statistics."""
    rows = len(columns[0])
    most = min(len(STATISTICS), rows - LEAST_AVERAGED)
    if most < 1:
        return []
    tail = np.column_stack([column[-most:] for column in columns]).astype(np.float64)
    sums, counts = np.transpose([_sum_and_count(column[:-most]) for column in columns])
    for start in range(most):
        footer, first = tail[start:], rows - most + start
        means = sums / np.maximum(counts, 1)
        candidates = [row for row in footer if _shows(row, means) and not np.isnan(row).all()]
        if candidates and _are_statistics(footer, candidates[0], [c[:first] for c in columns]):
            return list(range(first, rows))
        sums += np.nan_to_num(tail[start])
        counts += ~np.isnan(tail[start])
    return []


def _sum_and_count(column: Array) -> tuple[float, int]:
    total = column.sum(dtype=np.float64)
    if not np.isnan(total):
        return total, len(column)
    return np.nansum(column), len(_filled(column))


def _are_statistics(footer: Array, means: Array, columns: Sequence[Array]) -> bool:
    """Whether ``footer`` sums up ``columns``, and its row of ``means`` is no coincidence."""
    filled = [_filled(column) for column in columns]
    if min(map(len, filled)) < 2:
        return False
    chances = list(map(_chance_of, means, filled, _own_deviations(columns)))
    if any(map(_has_extra_decimals, means, filled)):
        chances.append(1 / len(columns[0]))  # that the one such row is this one
    if np.prod(chances) >= MEAN_BY_CHANCE:
        return False
    values = [[float(statistic(column)) for column in filled] for statistic in STATISTICS]
    return all(any(_shows(row, own) for own in values) for row in footer)


def _has_extra_decimals(cell: float, column: Array) -> bool:
    """Whether a ``cell`` has more decimals than any in the ``column``."""
    if np.isnan(cell):
        return False
    for decimals in range(MOST_DECIMALS):
        if (column.round(decimals) == column).all():
            return round(float(cell), decimals) != cell
    return False


def _own_deviations(columns: Sequence[Array]) -> Array:
    """Each column's standard deviation, given the earlier column that foretells it best.

    Where bids follow values, a row with the mean value has the mean bid by no further chance.
    """
    table = pd.DataFrame(np.column_stack(columns).astype(np.float64))
    explained = np.tril(table.corr().fillna(0).to_numpy() ** 2, -1).max(axis=1)
    return table.std(ddof=0).to_numpy() * np.sqrt((1 - explained).clip(0))


def _chance_of(mean: float, column: Array, deviation: float) -> float:
    """About how often a real cell, which varies by ``deviation``, is taken for this ``mean``."""
    levels = np.unique(column)
    if np.isnan(mean) or len(levels) == 1:
        return 1.0
    width = 2 * _rounding(float(mean))
    step = np.diff(levels).min()
    steps = (mean - levels[0]) / step
    if abs(steps - round(steps)) < ROUNDING:  # a round amount may be one of few that are possible
        width = max(width, step)
    as_close = float(np.mean(np.abs(column - mean) <= width / 2))
    return max(as_close, float(width / max(2 * deviation, width)))


def _agreed(columns: Sequence[Array]) -> list[int]:
    """The totals that one long column shows, or that all of several short ones do."""
    findings = [_totals_below(column) for column in columns]
    for column, totals in zip(columns, findings, strict=True):
        if totals and (column > 0).sum() - len(totals) >= LEAST_SUMMED_ALONE:
            return totals
    unanimous = len(findings) > 1 and all(totals == findings[0] for totals in findings)
    return findings[0] if unanimous else []


def _may_end_in_total(column: Array) -> bool:
    """A quick look at the last rows: the sums upwards must meet the last cell or stay under it."""
    total = column[-1]
    sums = np.nancumsum(column[-2 : -FOOTER_ROWS - 2 : -1])
    if not total > 0 or len(sums) < LEAST_SUMMED:
        return False
    doubled = np.isclose(sums, 2 * total, rtol=ROUNDING)  # subtotals count each row again
    return bool(sums[-1] < 2 * total or (np.isclose(sums, total, rtol=ROUNDING) | doubled).any())


def _totals_below(column: Array) -> list[int]:
    """The positions that cut a column into blocks, each followed by its sum, to the very end."""
    if not _may_end_in_total(column):
        return []
    values = np.nan_to_num(column)
    if values.min() < 0:
        return []
    last = len(values) - 1
    sums = values.cumsum()
    if np.isclose(values[last], sums[last] / 3, rtol=ROUNDING):  # a grand total below subtotals
        subtotals = _totals_below(column[:last])
        if subtotals:
            return [*subtotals, last]
    reach = (2 + 2 * ROUNDING) * values.max()
    totals: list[int] = []
    start = 0
    while start <= last:
        before = sums[start] - values[start]
        block = values[start : np.searchsorted(sums, before + reach, side="right")]
        is_sum = np.isclose(block, block.cumsum() - block, rtol=ROUNDING, atol=0)
        is_sum &= (block > 0).cumsum() > LEAST_SUMMED
        if not is_sum.any():
            return []
        totals.append(start + int(is_sum.argmax()))
        start = totals[-1] + 1
    return totals
