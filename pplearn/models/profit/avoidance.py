"""The actions that a log's player kept away from, as opposed to those that chance left out.

A model that fits every logged reward cannot see a fine that the player knew of. Nor need the
declared range show it, so the only sign of one is the gap that it leaves in the log.
"""

from collections.abc import Iterator
from math import ceil, sqrt

import numpy as np
from scipy.special import pdtrc

from ppenvs.core.checks import Array

FALSE_ALARMS = 1e-4  # the chance that a table of uniform play is taken for a narrow one
DEVIATIONS = 3.0  # by which the gaps must exceed their estimate, which is rough in a small log
HOLE_SURPRISE = 1.5
"""Nats by which a block of gaps must be rarer than 1 in the number of cells. Uniform play
often leaves such a block, but seldom where a policy would play: it adds at most 5% to regret."""
SLOPES = (0, 0.25, 0.5, 0.75, 1)
"""Of the blocks that are sought, since a limit may rise with the type. At 1 it crosses the grid."""
MOST_LINES = 1024  # that are searched one by one, in a third of a second; more are added up
BAND = 3  # neighbouring types, whose rows together fill the gaps of chance but not those of a limit


def _gaps_beyond_uniform(rows: Array) -> bool:
    """Whether ``rows`` ``[observations, A]`` have more empty cells than uniform play leaves."""
    totals, actions = rows.sum(axis=1), rows.shape[1]
    gaps = np.count_nonzero(rows == 0)
    expected = actions * np.sum((1 - 1 / actions) ** totals)
    # A small log must leave some gaps. The others are nearly a Poisson count, or vary less.
    forced = np.maximum(actions - totals, 0).sum()
    return bool(gaps > forced and pdtrc(gaps - forced - 1, expected - forced) < FALSE_ALARMS)


def _gaps_beyond_exploring(rows: Array) -> bool:
    """Whether they have more than a player leaves who explores now and then.

    Such a player logs many cells once or twice, and those tell how many it missed. Chao's estimate
    is right if its chances are even. This is twice that, which is right if they are drawn at random
    from all distributions, and it allows for observations of unequal frequency.
    """
    totals = rows.sum(axis=1)
    rest = np.sort(rows, axis=1)[:, :-1]  # the commonest action may be a habit, and no exploration
    empty, once, twice = (np.count_nonzero(rest == count, axis=1) for count in range(3))
    gaps, singles, doubles = empty.sum(), once.sum(), twice.sum() + 1
    by_chance = singles / doubles * (once @ (totals - 1)) / (empty @ totals)
    expected = gaps * by_chance
    # Where any cell is that rare, a few gaps are no surprise, however low the estimate is.
    least = float(once.any() or twice.any())
    variance = max(expected, least) + expected**2 * (4 / max(singles, 1) + 1 / doubles)
    return bool(gaps > expected + DEVIATIONS * sqrt(variance))


def _is_narrow(rows: Array) -> bool:
    """Whether chance fails to explain the empty cells of ``rows`` ``[observations, A]``."""
    rows = rows[rows.any(axis=1)]
    return _gaps_beyond_uniform(rows) and _gaps_beyond_exploring(rows)


def _rectangles(empty: Array) -> Iterator[tuple[Array, Array, Array]]:
    """For each line of ``empty`` ``[K, X, A]``, the tallest empty rectangle above each cell.

    Every empty rectangle that cannot grow is among them.

    Yields:
        The first line, the first action and the action after the last, each ``[K, A]``.
    """
    tables, lines, width = empty.shape
    places = np.arange(width)
    top, left = np.zeros((2, tables, width), int)
    right = np.full((tables, width), width)
    for line in range(lines):
        here = empty[:, line]
        starts = np.maximum.accumulate(np.where(here, 0, places + 1), axis=1)
        ends = np.minimum.accumulate(np.where(here, width, places)[:, ::-1], axis=1)[:, ::-1]
        top = np.where(here, top, line + 1)
        left = np.where(here, np.maximum(left, starts), 0)
        right = np.where(here, np.minimum(right, ends), width)
        yield top, left, right


def _surprising_blocks(empty: Array, surprises: Array, least: float) -> Array:
    """Mark the empty rectangles ``[K, X, A]`` whose ``surprises`` ``[K, X]`` reach ``least``."""
    above = np.pad(surprises.cumsum(axis=1), [(0, 0), (1, 0)])
    marks = np.zeros(empty.shape, bool)
    for line, (top, left, right) in enumerate(_rectangles(empty)):
        by_action = above[:, [line + 1]] - np.take_along_axis(above, top, axis=1)
        found = np.nonzero(by_action * (right - left) >= least)
        blocks = zip(found[0], top[found], left[found], right[found], strict=True)
        for table, first, start, end in set(blocks):
            marks[table, first : line + 1, start:end] = True
    return marks


def _holes(rows: Array) -> Array:
    """Mark the blocks of neighbouring empty cells in ``rows`` ``[K, X, A]`` that are no chance.

    A limit leaves its gaps side by side, which shows it in a log too small to show their number.
    """
    tables, lines, width = rows.shape
    if lines > MOST_LINES:
        band = ceil(lines / MOST_LINES)
        by_band = np.add.reduceat(rows, np.arange(0, lines, band), axis=1)
        return _holes(by_band).repeat(band, axis=1)[:, :lines]
    empty, totals = rows == 0, rows.sum(axis=2)
    holes = np.zeros(rows.shape, bool)
    # The commonest action may be a habit, which says nothing of how gaps are filled.
    share = np.mean(np.sort(rows[totals > 0])[:, :-1] == 0) if width > 1 else 0
    if not share:
        return holes
    # If cells were filled at random, a line's would be empty with the chance exp(-surprise).
    surprises = -np.log(share) * totals / totals[totals > 0].mean()
    least = np.log(rows.size) + HOLE_SURPRISE
    for slope in SLOPES:
        # Each line is shifted, so that a slanted block becomes a rectangle.
        shifts = np.linspace(slope * (width - 1), 0, lines).round().astype(int)
        places = np.arange(lines)[:, None], shifts[:, None] + np.arange(width)
        slanted = np.zeros((tables, lines, width + shifts[0]), bool)
        slanted[:, *places] = empty
        holes |= _surprising_blocks(slanted, surprises, least)[:, *places]
    return holes


def _is_rare(rows: Array) -> Array:
    """Where there are fewer rows than actions, which lie along the last axis."""
    return rows.sum(axis=-1, keepdims=True) < rows.shape[-1]


def _within_limits(rows: Array) -> Array:
    """The actions that each type or context took, from its ``rows`` ``[K, A]``.

    A rare one also gets those taken on both sides of it. Its neighbours on one side alone may lie
    across a limit.
    """
    taken = rows > 0
    below = np.logical_or.accumulate(taken)
    above = np.logical_or.accumulate(taken[::-1])[::-1]
    return np.where(_is_rare(rows), below & above, taken)


def avoided_actions(rows: Array, trials: Array) -> Array:
    """Find the actions that a player kept away from.

    Args:
        rows: ``[C, X, A]``: the logged rows with each action at each observation.
        trials: ``[C, X, A]``: those, with the rows that a rare observation borrows from its like.

    Returns:
        A mask ``[C, X, A]``. It is empty if chance explains the gaps in the log, and it leaves
        every observation at least one action.
    """
    by_type, by_context = rows.sum(axis=0), rows.sum(axis=1)
    by_observation = rows.reshape(-1, rows.shape[2])
    by_band = np.add.reduceat(by_type, np.arange(0, len(by_type), BAND))
    if not any(map(_is_narrow, (by_observation, by_type, by_band, by_context))):
        holes = _holes(rows)
        if len(rows) > 1:
            holes |= _holes(by_type[None]) | _holes(by_context[None])[0, :, None]
        return holes & ~holes.all(axis=2, keepdims=True)
    within = _within_limits(by_type) & _within_limits(by_context)[:, None]
    borrowed = _is_rare(rows) & within & (trials >= 1)
    tried = (rows > 0) | borrowed
    likeliest = trials == trials.max(axis=2, keepdims=True)
    return ~np.where(tried.any(axis=2, keepdims=True), tried, likeliest)
