"""Signs that a log's episodes, or a seat's types, are copies of a few draws."""

from collections.abc import Sequence
from math import log

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.dataset import Dataset
from pplearn.guarantees.columns import codes, groups, ranks, raw, shuffle_within

COINCIDENCE = 1e-3  # counts that share a factor less often than this by chance are copies
FEWEST_DEALS = 20  # equal deals in a row that no prior worth playing would give
MOST_AFFILIATION = 0.9  # values more correlated than this may well recur together
RECURRENCE = 5  # times chance; normal values with that correlation recur 2.3 times as often
RECURRING_SHARE = 0.05  # equal pairs for each row, which add a tenth to a mean's variance
RECURS = 0.3  # of the usual count of a recurring value: such values show where a grid lies
MANY_TIMES = 8  # a value that recurs less often has few copies among the held-out rows
FEW_DRAWS_SHARE = 0.2  # of the rows: one rival of five, if the seats were dealt at random
DIGITS = 6  # after the leading one, to which a value is read
CROWDED = 0.25  # of a value's rows: with more at the next steps, it recurs by chance
SPARSE = 4.0  # steps of their last digit between recurring values; a grid in full use has 1
ROUND_LEVELS = 20  # values on a scale of no more steps are round, however few of them occur
EVEN_GAPS = 0.5  # share of the neighbouring gaps that are alike on a grid; random ones have 0.05
ALIKE = 1.1  # the ratio of two gaps that are alike, which allows for rounding
MORE_LEVELS = 4  # times as many types as a seat's, which show that the scale has others


def copies_of_each_row(data: Dataset) -> int:
    """How many times over every row is in ``data``, where that is no coincidence, or else 1."""
    visits = data.counts().visits
    factorial_design = len(visits) == data.spec.cells and np.ptp(visits) == 0
    if factorial_design or np.gcd.reduce(visits) == 1:
        return 1
    rows = data.to_arrow()
    repeats = rows.group_by(rows.column_names).aggregate([([], "count_all")])["count_all"]
    factor = int(np.gcd.reduce(np.asarray(repeats)))
    # Given their total, all but one of the counts are each a multiple of it once in ``factor``.
    return factor if (len(repeats) - 1) * log(factor) > -log(COINCIDENCE) else 1


def one_deal(spec: Spec, rows: pa.Table) -> bool:
    """Whether all ``rows`` have the same context and types, though the game has others."""
    if len(rows) < FEWEST_DEALS or all(spec.shape[axis] == 1 for axis in spec.axes.state):
        return False
    names = ["context", *(f"type_{seat}" for seat in range(spec.players))]
    return not any(np.ptp(codes(rows, name)) for name in names)


def _equal_pairs(first: Array, second: Array) -> int:
    """The pairs of rows that agree in both columns. Rows with one common value do not count."""
    differ = first != second
    if not differ.any():
        return 0
    sizes = np.bincount(groups(first[differ], second[differ]))
    return int(sizes @ (sizes - 1)) // 2


def values_recur_together(rows: pa.Table) -> bool:
    """Whether two seats' binned types come in the same exact pairs again and again.

    That is a sign of sessions or copies wherever their ``rows`` stand in the log.
    """
    if not {"raw_type_0", "raw_type_1"} <= set(rows.column_names):
        return False
    first, second = raw(rows, "type_0"), raw(rows, "type_1")
    seen = _equal_pairs(first, second)
    by_chance = _equal_pairs(first, second[shuffle_within(codes(rows, "context"))])
    if seen <= RECURRENCE * by_chance + max(RECURRING_SHARE * len(rows), FEWEST_DEALS):
        return False
    return abs(np.corrcoef(ranks(first), ranks(second))[0, 1]) < MOST_AFFILIATION


def are_few_draws(values: Array) -> bool:
    """Whether many ``values`` recur at points that are not round, nor spaced like a grid."""
    if not np.ptp(values):
        return False
    unit = 10 ** np.floor(np.log10(np.abs(values).max()) - DIGITS)
    digits = np.sort(np.round(values / unit).astype(np.int64))
    levels, counts = np.unique(digits, return_counts=True)
    often = counts[counts >= MANY_TIMES]
    if not len(often):
        return False
    recurring = counts >= RECURS * np.median(often.repeat(often))
    levels, counts = levels[recurring], counts[recurring]
    step = np.gcd.reduce(levels)
    # In a long log any value may recur by chance, but then so do its neighbours.
    near = digits.searchsorted(levels + step, "right") - digits.searchsorted(levels - step)
    alone = near < (1 + CROWDED) * counts
    levels, counts = levels[alone], counts[alone]
    if len(levels) < 2 or counts[counts >= MANY_TIMES].sum() < FEW_DRAWS_SHARE * len(values):
        return False
    return not (_are_list_prices(levels, step) or _are_regular(levels, step))


def _are_list_prices(levels: Array, step: int) -> bool:
    """Whether multiples of ``step`` are all like 2, 25 and 500, or all like 19.99 and 49."""
    leading_digits = [str(abs(level)).rstrip("0") for level in levels.tolist()]
    all_round = all(digits[1:] in ("", "5") for digits in leading_digits)
    return all_round or not np.any((levels + step) % (10 * step))


def _are_regular(levels: Array, step: int) -> bool:
    """Whether sorted multiples of ``step`` are round, close together or evenly spaced."""
    if len(levels) == 2:  # which have only their distance from 0 to compare their gap with
        levels = np.union1d(levels, 0)
    gaps = np.diff(levels) / step
    if len(gaps) < 2 or gaps.sum() <= ROUND_LEVELS or np.median(gaps) < SPARSE:
        return True
    alike = np.abs(np.diff(np.log(gaps))) < log(ALIKE)
    return bool(alike.mean() >= EVEN_GAPS)


def types_are_few_draws(spec: Spec, rows: pa.Table, seats: Sequence[int]) -> bool:
    """Look for a seat whose types are a few draws from a fine scale, each kept for many episodes.

    That shows in any order of the rows. Round or evenly spaced values are taken to be the only
    ones that there are, and so are those of a log in which no seat has many more.

    Args:
        spec: The log's spec.
        rows: The episodes.
        seats: The seats to test.

    Returns:
        Whether there is such a seat.
    """
    used = [len(np.unique(codes(rows, f"type_{seat}"))) for seat in range(spec.players)]
    for seat in seats:
        grid, name = spec.types[seat], f"type_{seat}"
        if grid.edges is not None:
            values = raw(rows, name)
        elif grid.values.dtype.kind in "iuf" and MORE_LEVELS * used[seat] <= max(used):
            values = grid.take(codes(rows, name))
        else:
            continue
        if values.ndim == 1 and are_few_draws(values.astype(float)):
            return True
    return False
