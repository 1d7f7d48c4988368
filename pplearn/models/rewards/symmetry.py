"""Finds out whether a zero-sum game treats both seats alike, so that every row counts twice."""

from itertools import combinations

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.data.counts import Counts
from pplearn.models.rewards.observations import Scale
from pplearn.models.rewards.smooth import SKETCHED_CELLS, sketch
from pplearn.models.variables import positions
from pplearn.models.views import ACTIONS, CONTEXT, SWAPPED, TYPES, grids, group, recount, thinned

LEAST_PAIRS = 12  # of logged cells that mirror each other; fewer could agree by luck
MANY_PAIRS = 1500  # show by themselves what a fit would, if most logged cells are in one
SIGNIFICANT = 3.5  # standard deviations by which pairs may disagree, over twelve groupings
DECISIVE = 8.0  # the evidence to gain: what halving the cost of choosing a kernel gives anyway
ROUNDING = 1e-6  # of the rewards' deviation: exact rewards may have been stored in single precision


def _counterparts(first: Grid, second: Grid) -> Array | None:
    """For each code of one grid, the other's in the same position. None if the grids differ."""
    ours, theirs = positions(first).T, positions(second).T
    if ours.shape != theirs.shape:
        return None
    if not len(ours):
        return np.arange(len(first))
    our_order, their_order = np.lexsort(ours), np.lexsort(theirs)
    if not np.allclose(ours[:, our_order], theirs[:, their_order]):
        return None
    return their_order[our_order.argsort()]


def _mirror_codes(counts: Counts) -> list[Array] | None:
    """The cell that each logged one becomes when the players change seats."""
    axes = grids(counts.spec)
    codes = {CONTEXT: counts.codes[CONTEXT]}
    for axis in (*TYPES, *ACTIONS):
        source = SWAPPED[axis]
        counterparts = _counterparts(axes[source], axes[axis])
        if counterparts is None:
            return None
        codes[axis] = counterparts.astype(counts.codes[axis].dtype)[counts.codes[source]]
    return [codes[axis] for axis in sorted(codes)]


def _mirrored(counts: Counts, total: float) -> Counts:
    """The log with each row's mirror image, whose reward is ``total`` less the row's."""
    means = counts.mean(0)
    images = _mirror_codes(counts) or []
    return recount(
        counts.spec,
        codes=[np.concatenate(pair) for pair in zip(counts.codes, images, strict=True)],
        visits=np.tile(counts.visits, 2),
        means=np.concatenate([means, total - means]),
        scatter=np.tile(counts.scatter(0), 2),
    )


def _pairs(counts: Counts, images: list[Array]) -> tuple[Array, Array]:
    """The indices of the logged cells whose images were logged too, and of those images."""
    cells = len(counts.visits)
    _, places = group([np.concatenate(pair) for pair in zip(counts.codes, images, strict=True)])
    logged = np.full(2 * cells, -1)
    logged[places[:cells]] = np.arange(cells)
    partners = logged[places[cells:]]
    first = np.flatnonzero(partners >= np.arange(cells))
    return first, partners[first]


def _pairs_agree(counts: Counts, first: Array, second: Array, total: float) -> bool:
    """Whether mirrored cells' rewards add up to ``total``, as far as the noise allows."""
    means = counts.mean(0)
    excess = means[first] + means[second] - total
    repeats = counts.rows - len(means)
    noise = counts.scatter(0).sum() / max(repeats, 1)
    rounding = ROUNDING * Scale.of(counts).unit
    if noise <= rounding**2:
        return bool(np.abs(excess).max() <= rounding)
    variances = noise * (1 / counts.visits[first] + 1 / counts.visits[second])
    variances[first == second] *= 2
    scores = excess / np.sqrt(variances)
    # The pairs one by one, and then summed wherever an advantage of one seat would pile up.
    singles = [[axis] for axis in (CONTEXT, *TYPES, *ACTIONS)]
    codes = [code[first] for code in counts.codes]
    for axes in [SWAPPED, *combinations((*TYPES, *ACTIONS), 2), *singles]:
        _, groups = group([codes[axis] for axis in axes])
        squares = np.bincount(groups, scores) ** 2 / np.bincount(groups)
        # Wilson and Hilferty's cube root makes a ratio of mean squares nearly normal.
        spread = np.sqrt(2 / 9 * (1 / len(squares) + 1 / repeats))
        if np.cbrt(squares.mean()) > 1 + SIGNIFICANT * spread:
            return False
    return True


def symmetrised(counts: Counts, rng: np.random.Generator) -> Counts:
    """The log with its mirror image, if it shows that the seats' rewards are alike.

    Cells that mirror each other must agree. With noise and few such cells, the Gaussian process
    must also find the rows clearly likelier that way.

    Args:
        counts: A log of two players.
        rng: Chooses the cells to compare, if there are many.

    Returns:
        ``counts`` itself if the game is general-sum, or may not be symmetric.
    """
    spec = counts.spec
    if spec.constant_sum is None:
        return counts
    images = _mirror_codes(counts)
    if images is None:
        return counts
    first, second = _pairs(counts, images)
    if np.count_nonzero(first != second) < LEAST_PAIRS:
        return counts
    # A reward such as the chance of winning is symmetric about the middle of its range.
    totals = [spec.constant_sum, sum(spec.reward_ranges[0])]
    agreeing = [total for total in totals if _pairs_agree(counts, first, second, total)]
    if not agreeing:
        return counts
    well_paired = len(first) >= max(MANY_PAIRS, len(counts.visits) / 4)
    if not (spec.deterministic or well_paired):
        sample = thinned(counts, SKETCHED_CELLS, rng)
        scale = Scale.of(sample)
        alike = sketch(_mirrored(sample, agreeing[0]), scale).evidence / 2
        if alike < sketch(sample, scale).evidence + DECISIVE:
            return counts
    return _mirrored(counts, agreeing[0])
