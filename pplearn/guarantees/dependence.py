"""Tests whether each player's action depends only on what that player sees: the context and its own type.

If so, shuffling a player's actions among the rows in which it saw the same changes no distribution. Each
statistic is held against that shuffle, at a threshold that an honest log passes about once in 10⁵.
"""

from math import log, sqrt

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec

SURPRISE = 12.0  # minus the log of a statistic's chance of a false alarm
SHUFFLES = 20
MOST_ROWS = 30_000
MOST_SHUFFLED_SEATS = 4
NEIGHBOURS = 8  # rows that count as having the same value of a binned column


def _joint(*columns: Array) -> Array:
    """One code, below the number of rows, for each combination."""
    codes = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes = np.unique(codes * (int(column.max()) + 1) + column, return_inverse=True)[1]
    return codes


def _slices(groups: Array, values: Array, size: int) -> Array:
    """Each group cut into slices of about ``size`` rows that are next to each other in ``values``."""
    return _joint(groups, np.lexsort((values, groups)).argsort() // size)


def _views(rows: pa.Table, seat: int) -> Array:
    """A code for what the seat saw. Bins are cut finer, because the player saw the raw value."""
    views = _joint(np.asarray(rows["context"]))
    if "raw_context" in rows.column_names:
        views = _slices(views, np.asarray(rows["raw_context"]), int(sqrt(len(rows))))
    views = _joint(views, np.asarray(rows[f"type_{seat}"]))
    raw = f"raw_type_{seat}"
    return _slices(views, np.asarray(rows[raw]), NEIGHBOURS) if raw in rows.column_names else views


def _trend(views: Array, own: Array, others: list[Array]) -> bool:
    """Whether the action rises or falls with any other column among equal views, by Bernstein's inequality."""
    sizes = np.bincount(views)

    def centred(codes: Array) -> tuple[Array, Array]:
        residuals = codes - (np.bincount(views, codes) / sizes)[views]
        return residuals, np.bincount(views, residuals**2)

    ours, our_squares = centred(own)
    surprise = SURPRISE + log(len(others))
    for theirs, their_squares in map(centred, others):
        variance = our_squares @ (their_squares / np.maximum(sizes - 1, 1))
        step = np.abs(ours).max() * np.abs(theirs).max()
        if abs(ours @ theirs) > sqrt(2 * surprise * variance) + surprise * step / 3 + 1e-9:
            return True
    return False


def _crowding(keys: Array) -> float:
    """2 Σ n log n over the distinct keys: the part of a G statistic that a shuffle changes."""
    sizes = np.unique(keys, return_counts=True)[1]
    return float(2 * sizes @ np.log(sizes))


def _pattern(
    views: Array, own: Array, rival_type: Array, rival_action: Array, rng: np.random.Generator
) -> bool:
    """Whether the action goes with a rival's type or action in any way, over all views or within them."""
    order, width = np.argsort(views, kind="stable"), int(own.max()) + 1
    keys = [
        rival_type,
        rival_action,
        _joint(views, rival_type),
        _joint(views, rival_type, rival_action),
    ]
    keys, own, views = [key[order] * np.int64(width) for key in keys], own[order], views[order]
    actions = [own, *(own[np.argsort(views + rng.random(len(own)))] for _ in range(SHUFFLES))]
    statistics = np.array([[_crowding(key + action) for key in keys] for action in actions])
    statistics[:, 3] -= statistics[:, 2]
    seen, shuffled = statistics[0], statistics[1:]
    # A G statistic has a gamma-like tail. 7 in place of √24 allows for estimating its deviation.
    return bool(
        (seen > shuffled.mean(axis=0) + 7 * shuffled.std(axis=0, ddof=1) + 2 * SURPRISE).any()
    )


def informed_seat(spec: Spec, rows: pa.Table) -> int | None:
    """A seat whose actions in these independent rows go with a rival's action or type, if there is one."""
    rng = np.random.default_rng(0)
    if (
        len(rows) > MOST_ROWS
    ):  # whole runs of one context, so that a log of many contexts keeps its repeats
        runs = np.lexsort((rng.random(len(rows)), np.asarray(rows["context"])))
        starts = np.linspace(0, len(rows) - MOST_ROWS // 100, 100).astype(np.int64)
        rows = rows.take(runs[np.unique(starts[:, None] + np.arange(MOST_ROWS // 100))])
    types, actions = (
        [np.asarray(rows[f"{kind}_{i}"]) for i in range(spec.players)]
        for kind in ("type", "action")
    )
    for seat, own in enumerate(actions):
        views, rival = _views(rows, seat), (seat + 1) % spec.players
        others = [
            column[i] for column in (types, actions) for i in range(spec.players) if i != seat
        ]
        if _trend(views, own, others):
            return seat
        if seat < MOST_SHUFFLED_SEATS and _pattern(views, own, types[rival], actions[rival], rng):
            return seat
    return None
