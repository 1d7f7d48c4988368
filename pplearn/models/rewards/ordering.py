"""Puts codes and labels that come in no order on a line, so that similar ones share strength.

A first order comes from each level's profile: how its rewards differ from others', alone and
against every level of each other axis. A coarse fit then moves each level to the place that
explains its rows best. The new order is kept only if the evidence pays for having chosen it.
"""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations
from math import lgamma
from typing import NamedTuple

import numpy as np
from scipy.optimize import linear_sum_assignment

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, ProductGrid, spaced_codes
from ppenvs.core.progress import working
from ppenvs.data.counts import Counts, flat_index
from pplearn.models.rewards.observations import Scale
from pplearn.models.rewards.smooth import SmoothRegression, sketch
from pplearn.models.rewards.terms import Points
from pplearn.models.variables import positions
from pplearn.models.views import ACTIONS, AXES, OWN_TYPE, TYPES, grids, thinned

MOST_LEVELS = 128  # a longer axis has too few rows at a level to place it
COMPARED_CELLS = 2**14  # give each of 128 levels as many cells
PROFILED_CELLS = 2**16  # give each pair of such levels 4
SIGNIFICANT = 3.0  # standard deviations of a pattern, as up to 15 are looked for
SWEEPS = 4  # of backfitting, after which the profiles' order has settled
PRIOR_ROWS = 3.0  # shrink an entry of a profile, which is about a third as large as a row's noise
COMPONENTS = 3  # of the profiles that are kept; the rest is mostly noise
DISORDERED = 0.6  # an axis in order seldom passes this, and one of four shuffled ones nearly must
PROMISING = 0.25  # of an order's cost, that a first order must gain: those that paid had over half
ROUNDS = 4  # of moving levels, each of which takes a fit
MIRRORED_LEVELS = 16  # of each axis, at which a fit is compared with its mirror image

Ranks = dict[int, Array]
"""For some axes, each code's place on the line."""


def _short_axes(counts: Counts) -> list[int]:
    return [axis for axis, size in enumerate(counts.spec.shape) if 1 < size <= MOST_LEVELS]


def _groups(axes: list[int]) -> list[tuple[int, ...]]:
    return [*combinations(axes, 1), *combinations(axes, 2)]


def _has_pattern(counts: Counts) -> bool:
    """Whether the mean rewards vary by more than chance with some axis, or some pair of axes."""
    deviations = counts.mean(0) - counts.mean(0).mean()
    for axes in _groups(_short_axes(counts)):
        cells = counts.total(axes, np.ones(len(deviations)))
        squares = counts.total(axes, deviations)[cells > 0] ** 2 / cells[cells > 0]
        freedom = len(squares) - 1
        if squares.sum() > deviations.var() * (freedom + SIGNIFICANT * np.sqrt(2 * freedom)):
            return True
    return False


def _profiles(counts: Counts) -> dict[int, Array]:
    """For each short axis, ``[levels, features]``: its part of a fit by tables of two axes."""
    shape = counts.spec.shape
    axes = _short_axes(counts)
    groups = _groups(axes)
    effects = {each: np.zeros([shape[axis] for axis in each]) for each in groups}
    rows = {each: counts.total(each) + PRIOR_ROWS for each in groups}
    errors = counts.mean(0) - counts.sums[0].sum() / counts.rows
    levels = {
        each: flat_index([counts.codes[axis] for axis in each], effects[each].shape)
        for each in groups
    }
    for _ in range(SWEEPS):
        for each in groups:
            errors += effects[each].take(levels[each])
            sums = np.bincount(levels[each], counts.visits * errors, rows[each].size)
            effects[each] = sums.reshape(rows[each].shape) / rows[each]
            errors -= effects[each].take(levels[each])

    profiles = {}
    for axis in axes:
        parts = []
        for each in groups:
            if axis in each:
                table = np.moveaxis(effects[each], each.index(axis), 0).reshape(shape[axis], -1)
                parts.append(table / np.sqrt(table.shape[1]))
        profiles[axis] = np.hstack(parts)
    return profiles


def _length(distances: Array, order: Array) -> float:
    return float(distances[order[:-1], order[1:]].sum())


def _untangled(distances: Array, order: Array) -> Array:
    """A path with its best stretch reversed for as long as that shortens it (2-opt)."""
    size = len(order)
    padded = np.pad(distances, (0, 1))  # the ends are joined through a point that costs nothing
    tour = np.array([size, *order, size])
    for _ in range(size**2):
        starts, ends = tour[:-1], tour[1:]
        steps = padded[starts, ends]
        swapped = padded[np.ix_(starts, starts)] + padded[np.ix_(ends, ends)]
        savings = np.triu(steps[:, None] + steps - swapped, 2)
        first, last = np.unravel_index(savings.argmax(), savings.shape)
        if savings[first, last] <= 1e-12 * steps.sum():
            break
        tour[first + 1 : last + 1] = tour[last:first:-1]
    return tour[1:-1]


class Path(NamedTuple):
    """A short path through an axis's profiles.

    Attributes:
        ranks: Each code's place on it.
        disorder: The length of the path in the grid's own order: 0 if it is no longer than this
            one, and 1 if it is as long as a random one.
    """

    ranks: Array
    disorder: float


def _seriate(profile: Array, grid: Grid, logged: Array) -> Path:
    """Order the ``logged`` levels. The others keep their places, since nothing is known of them."""
    given = np.argsort(positions(grid).sum(axis=1), kind="stable")
    known = given[logged[given]]
    left, values, _ = np.linalg.svd(profile[known] - profile[known].mean(axis=0), False)
    points = np.pad(left * values, [(0, 0), (0, COMPONENTS)])[:, :COMPONENTS]
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    angles = np.arctan2(points[:, 0], points[:, 1])
    # A line's profiles lie along the first component, or on an arc around the centre.
    starts = [points[:, 0].argsort(), angles.argsort(), np.mod(angles, 2 * np.pi).argsort()]
    paths = [_untangled(distances, start) for start in starts]
    best = min(paths, key=lambda path: _length(distances, path))

    shortest = _length(distances, best)
    random = distances.sum() / len(known)
    excess = _length(distances, np.arange(len(known))) - shortest
    order = given.copy()
    order[logged[given]] = known[best]
    return Path(order.argsort(), excess / max(random - shortest, 1e-300))


def _suspects(counts: Counts) -> Ranks:
    """A first order for the axes of text, and for those whose own order looks random."""
    paths = {}
    for axis, profile in _profiles(counts).items():
        grid = grids(counts.spec)[axis]
        logged = counts.total([axis]) > 0
        if logged.sum() > 2 and not isinstance(grid, ProductGrid) and grid.values.ndim == 1:
            path = _seriate(profile, grid, logged)
            paths[axis] = path if grid.numeric else path._replace(disorder=1.0)
    if max((path.disorder for path in paths.values()), default=0) < DISORDERED:
        return {}
    # One axis in no order casts doubt on the others, which chance may have left nearly in order.
    return {axis: path.ranks for axis, path in paths.items() if path.disorder > 0}


def _placed(counts: Counts, ranks: Mapping[int, Array]) -> Counts:
    """The same codes, with the ranks as their values."""
    axes = grids(counts.spec)
    for axis, places in ranks.items():
        axes[axis] = Grid(places)
    context, types, actions = AXES.split(axes)
    spec = replace(counts.spec, contexts=context, types=tuple(types), actions=tuple(actions))
    return replace(counts, spec=spec)


def _moved(fit: SmoothRegression, ranks: Ranks) -> Ranks:
    """Each axis's levels in turn, in the places at which the fit explains their rows best."""
    seen = fit.seen
    weights = fit.noise.weights(seen.visits)
    codes = list(seen.points.codes)
    moved = {}
    for axis, places in ranks.items():
        elsewhere = fit.at_every_level(codes, axis)
        misfits = weights[:, None] * (elsewhere - seen.means[:, None]) ** 2
        costs = np.zeros((len(places), len(places)))
        np.add.at(costs, codes[axis], misfits)
        _, stand_ins = linear_sum_assignment(costs)
        codes[axis] = stand_ins[codes[axis]]
        moved[axis] = places[stand_ins]
    return moved


def _refined(counts: Counts, scale: Scale, ranks: Ranks) -> tuple[float, Ranks]:
    """The order that moving levels ends at, after its evidence."""
    for _ in range(ROUNDS):
        moved = _moved(sketch(_placed(counts, ranks), scale, coarse=True), ranks)
        if all(np.array_equal(moved[axis], ranks[axis]) for axis in ranks):
            break
        ranks = moved
    return sketch(_placed(counts, ranks), scale).evidence, ranks


def _reversed(ranks: Ranks, axis: int) -> Ranks:
    return ranks | {axis: ranks[axis].max() - ranks[axis]}


def _types_aligned(counts: Counts, scale: Scale, ranks: Ranks) -> Ranks:
    """With player 0's types running the way that makes the game the more nearly symmetric."""
    shape = counts.spec.shape
    if OWN_TYPE not in ranks or any(shape[i] != shape[j] for i, j in (TYPES, ACTIONS)):
        return ranks
    placed = _placed(counts, ranks)
    orders = [positions(grid).sum(axis=1).argsort() for grid in grids(placed.spec)]
    mesh = np.ix_(*(order[spaced_codes(len(order), MIRRORED_LEVELS)] for order in orders))
    fit = sketch(placed, scale)
    table = fit.values(Points(fit.seen.points.vocabulary, mesh), fit.mean[:, None])[0]

    def asymmetry(rewards: Array) -> float:
        return float(np.var(rewards + rewards.swapaxes(*TYPES).swapaxes(*ACTIONS)))

    better = asymmetry(np.flip(table, OWN_TYPE)) < asymmetry(table)
    return _reversed(ranks, OWN_TYPE) if better else ranks


@working("putting codes in order")
def ordered(counts: Counts, rng: np.random.Generator) -> Counts:
    """The same log, with new values for the axes whose levels it shows to be out of order.

    Args:
        counts: A log of two players, whose grids can be listed.
        rng: Chooses the cells to compare, if there are many.

    Returns:
        Counts with the same codes, or ``counts`` itself if no order is clearly better.
    """
    profiled = thinned(counts, PROFILED_CELLS, rng)
    ranks = _suspects(profiled) if _has_pattern(profiled) else {}
    if not ranks:
        return counts
    sample = thinned(profiled, COMPARED_CELLS, rng)
    scale = Scale.of(sample)
    # Which way the actions run matters, as the reward may jump where they cross.
    turned = [_reversed(ranks, axis) for axis in ACTIONS if axis in ranks]
    starts = [ranks, *turned[:1]]
    given = sketch(sample, scale).evidence
    cost = sum(lgamma(len(places) + 1) for places in ranks.values())
    promising = given + PROMISING * cost
    if all(sketch(_placed(sample, start), scale).evidence < promising for start in starts):
        return counts
    results = [_refined(sample, scale, start) for start in starts]
    evidence, ranks = max(results, key=lambda result: result[0])
    if evidence - cost <= given:
        return counts
    return _placed(counts, _types_aligned(sample, scale, ranks))
