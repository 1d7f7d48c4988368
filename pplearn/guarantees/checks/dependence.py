"""Tests whether each player's action depends only on what it sees: the context and its own type.

If so, shuffling a player's actions among the rows in which it saw the same changes no
distribution. Each statistic is held against that shuffle.
"""

from math import log, sqrt

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from pplearn.guarantees.columns import codes, groups, places_and_sizes, ranks, raw, trend

FALSE_ALARM = 6e-6  # of one statistic; so small that it also covers the slicing of binned values
BIN_FALSE_ALARM = 0.005  # that test is exact, and a dependence that it misses biases the bound
SHUFFLES = 20  # enough for a deviation to within about a sixth
DEVIATIONS = 7  # √(2 log(1 / FALSE_ALARM)) is 4.9; the rest allows for estimating the deviation
MOST_ROWS = 30_000  # which take about half a second
RUNS = 100  # a longer log is sampled in this many runs of like contexts
MOST_SHUFFLED_SEATS = 4  # later seats get only the quick test for a trend
NEIGHBOURS = 8  # rows that count as having the same value of a binned type


def _slices(outer: Array, values: Array, size: int) -> Array:
    """Each group of ``outer`` cut into slices of about ``size`` rows with adjacent ``values``."""
    places = np.lexsort((values, outer)).argsort()
    return groups(outer, places // size)


def _observations(rows: pa.Table, seat: int, within: Array) -> Array:
    """A code for what the seat saw. Bins are cut finer, because the player saw the raw value."""
    seen = groups(within, codes(rows, "context"))
    if "raw_context" in rows.column_names:
        seen = _slices(seen, raw(rows, "context"), int(sqrt(len(rows))))
    seen = groups(seen, codes(rows, f"type_{seat}"))
    if f"raw_type_{seat}" in rows.column_names:
        seen = _slices(seen, raw(rows, f"type_{seat}"), NEIGHBOURS)
    return seen


def _crowding(keys: Array) -> float:
    """2 Σ n log n over the distinct keys: the part of a G statistic that a shuffle changes."""
    _, sizes = places_and_sizes(keys)
    return float(2 * sizes @ np.log(sizes))


def _pattern(strata: Array, actions: Array, rival_type: Array, rival_action: Array) -> bool:
    """Whether the action goes with a rival's type or action in any way, in or across strata."""
    rng = np.random.default_rng(0)
    order = np.argsort(strata, kind="stable")
    width = np.int64(actions.max() + 1)
    states = groups(strata, rival_type)
    partners = [rival_type, rival_action, states, groups(states, rival_action)]
    keys = [partner[order] * width for partner in partners]
    strata, actions = strata[order], actions[order]

    def statistics(played: Array) -> list[float]:
        by_type, by_action, by_state, by_cell = (_crowding(key + played) for key in keys)
        return [by_type, by_action, by_state, by_cell - by_state]

    shuffles = (np.argsort(strata + rng.random(len(strata))) for _ in range(SHUFFLES))
    shuffled = np.array([statistics(actions[shuffle]) for shuffle in shuffles])
    # A G statistic has a gamma-like tail, so its threshold has a linear term too.
    margin = DEVIATIONS * shuffled.std(axis=0, ddof=1) - 2 * log(FALSE_ALARM)
    return bool((statistics(actions) > shuffled.mean(axis=0) + margin).any())


def _sample(rows: pa.Table) -> pa.Table:
    """Whole runs of one context, so that a log of many contexts keeps its repeats."""
    if len(rows) <= MOST_ROWS:
        return rows
    ties = np.random.default_rng(0).random(len(rows))
    by_context = np.lexsort((ties, codes(rows, "context")))
    length = MOST_ROWS // RUNS
    starts = np.linspace(0, len(rows) - length, RUNS).astype(np.int64)
    return rows.take(by_context[np.unique(starts[:, None] + np.arange(length))])


def informed_seat(spec: Spec, rows: pa.Table, within_clusters: bool = False) -> int | None:
    """Look for a seat whose actions go with a rival's action or type.

    Args:
        spec: The log's spec.
        rows: Independent rows, or rows that are so within each cluster.
        within_clusters: Whether to compare only rows of the same cluster.

    Returns:
        The first such seat, or None.
    """
    rows = _sample(rows)
    seats = range(spec.players)
    types = [codes(rows, f"type_{seat}") for seat in seats]
    actions = [codes(rows, f"action_{seat}") for seat in seats]
    within = codes(rows, "cluster") if within_clusters else np.zeros(len(rows), np.int64)
    for seat in seats:
        seen = _observations(rows, seat, within)
        others = types[:seat] + types[seat + 1 :] + actions[:seat] + actions[seat + 1 :]
        if trend(seen, actions[seat], others, FALSE_ALARM):
            return seat
        rival = (seat + 1) % spec.players
        if seat >= MOST_SHUFFLED_SEATS:
            continue
        if _pattern(seen, actions[seat], types[rival], actions[rival]):
            return seat
    return None


def acts_within_bins(spec: Spec, rows: pa.Table, seat: int) -> bool:
    """Whether a seat's action follows the raw value inside a bin of its type or the context.

    Args:
        spec: The log's spec.
        rows: Independent rows.
        seat: The seat.

    Returns:
        True if it does, so that a bin's rewards for an action come from only a part of the bin.
    """
    rows = _sample(rows)
    contexts, types = codes(rows, "context"), codes(rows, f"type_{seat}")
    actions = ranks(raw(rows, f"action_{seat}"))
    names = [name for name in ("context", f"type_{seat}") if f"raw_{name}" in rows.column_names]
    values = [ranks(raw(rows, name)) for name in names]
    if values and trend(groups(contexts, types), actions, values, BIN_FALSE_ALARM):
        return True
    # A context of several columns keeps no raw values. An action that follows one of them from
    # bin to bin is taken to follow it within a bin too.
    grid = spec.contexts
    binned = [grid.names.index(name) for name in grid.parts]
    parts = [ranks(grid.take(contexts)[:, index].astype(float)) for index in binned]
    return bool(parts) and trend(groups(types), actions, parts, BIN_FALSE_ALARM)
