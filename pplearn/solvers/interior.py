"""The minimax linear program, by Mehrotra's (1992) primal-dual interior-point method.

It solves a batch of matrices at once, and each observation may have its own number of actions. It
converges to the centre of the optimal face, so equally good actions share the probability.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory
from ppenvs.core.progress import working
from pplearn.solvers.newton import Groupings, NewtonSystem, PrimalDual, times
from pplearn.solvers.threads import one_blas_thread

TYPICAL_ITERATIONS = 14
"""What a gap of 1e-9 takes, at almost any size."""
MOST_ITERATIONS = 100
"""A backstop, several times what degenerate games take."""
PATIENCE = 4
"""Iterations without progress, once only rounding can be in the way."""
LEAST_COMPLEMENTARITY = 1e-20
"""Of the largest entry. Going on below this, far past float64's digits, would only underflow."""
ROUNDING_GAP = 1e-13
"""Of the largest entry. A gap above this is not the fault of rounding."""
LOOSEST_TOLERANCE = 1e9
"""Of the largest entry. Any policy meets it, and the cap keeps the division from overflowing."""

START_SLACK = 0.3
"""The slacks start above the losses by this share of the gap: inside, yet nearly feasible."""
WARM_MIX = 0.5
WARM_POWER = 0.75
LEAST_MIX = 1e-6
"""A guess is mixed with WARM_MIX × (its gap / uniform play's) ** WARM_POWER of uniform play, and at
least LEAST_MIX. Less jams on the boundary when the guess lacks an action, and more wastes it."""
LEAST_REMAINDER = 1e-4
"""The predictor is never trusted to leave less than this share of the gap."""
BOUNDARY_CAUTION = 25
"""A step stops short of the boundary by the predictor's remainder over this: by 4% at most."""

THREADED_FROM = 1000
"""Actions. Below this, waking BLAS's threads costs more than they save."""
BYTES_PER_ENTRY = 56.0
"""Seven float64 arrays of the matrix's size are alive at the peak."""
CALL_SECONDS = 1e-4
MATRIX_SECONDS = 8e-6
ENTRY_SECONDS = 5e-9
FLOPS = 4e10
"""An iteration's costs on one core: NumPy's overhead, LAPACK's for each matrix, the passes over an
entry, and the rate of the product and the factorisation."""


def seconds(count: int, height: int, width: int) -> float:
    """Roughly how long ``interior_point`` takes. Only ratios of such figures matter.

    Args:
        count: The number of matrices.
        height: The rows of each.
        width: The columns of each.

    Returns:
        Seconds on one core.
    """
    small, large = sorted((height, width))
    factoring = small**2 * (large + small / 3) / FLOPS
    each = factoring + small * large * ENTRY_SECONDS + MATRIX_SECONDS
    return TYPICAL_ITERATIONS * (CALL_SECONDS + count * each)


def fits(height: int, width: int) -> bool:
    """Whether there is room to solve one matrix of ``height`` rows and ``width`` columns."""
    return fits_in_memory(BYTES_PER_ENTRY * height * width)


@working("a linear program")
def interior_point(
    matrices: Array, sizes: Sequence[Array], tolerances: Array, guess: Sequence[Array]
) -> list[Array]:
    """Solves each matrix to its own tolerance, or as far as rounding allows.

    Args:
        matrices: ``[C, rows, columns]``, whose rows maximise.
        sizes: For each player, the number of actions at each of its observations.
        tolerances: The gap ``[C]`` to reach in each.
        guess: Flat policies like those returned, which save iterations, or an empty list.

    Returns:
        The flat policies ``[C, rows]`` and ``[C, columns]``.
    """
    _, height, width = matrices.shape
    if width > height:  # the factored matrix is as wide as the columns, so let them be the fewer
        swapped = interior_point(-matrices.mT, sizes[::-1], tolerances, guess[::-1])
        return swapped[::-1]

    largest = np.maximum(np.abs(matrices).max(axis=(-2, -1)), 1e-300)
    matrices = np.divide(matrices, largest[:, None, None], order="C")
    tolerances = np.minimum(tolerances, LOOSEST_TOLERANCE * largest) / largest
    groups = Groupings.from_sizes(*sizes)
    with one_blas_thread() if width < THREADED_FROM else nullcontext():
        policies, gaps = _follow_path(matrices, groups, tolerances, guess)
        jammed = gaps > np.maximum(tolerances, ROUNDING_GAP)
        if guess and jammed.any():  # a warm start can stick on the boundary
            policies[jammed], _ = _follow_path(matrices[jammed], groups, tolerances[jammed], ())
    return np.hsplit(policies, [height])


def _losses(matrices: Array, groups: Groupings, policies: Array) -> Array:
    """``[C, N]``: what each action loses against the best one at its observation."""
    _, height, _ = matrices.shape
    row_gains = times(matrices, policies[:, height:])
    column_gains = -times(matrices.mT, policies[:, :height])
    gains = np.concatenate([row_gains, column_gains], axis=-1)
    best = groups.observations.max(gains)
    return groups.observations.spread(best) - gains


def _start(
    matrices: Array, groups: Groupings, guess: Sequence[Array]
) -> tuple[Array, Array, Array]:
    """Policies ``[C, N]`` to start from, and the best policies known with their gaps ``[C]``."""
    count, height, width = matrices.shape
    uniform = 1 / groups.observations.pooled(np.ones((count, height + width)))
    uniform_gaps = np.vecdot(uniform, _losses(matrices, groups, uniform))
    if not guess:
        return uniform, uniform.copy(), uniform_gaps
    guessed = np.concatenate(guess, axis=-1) + 1e-30  # an observation may have no weight at all
    guessed /= groups.observations.pooled(guessed)
    gaps = np.vecdot(guessed, _losses(matrices, groups, guessed))
    mix = WARM_MIX * (gaps / (uniform_gaps + 1e-300)) ** WARM_POWER
    mix = np.clip(mix, LEAST_MIX, 1)
    return guessed + mix[:, None] * (uniform - guessed), guessed, gaps


def _follow_path(
    matrices: Array, groups: Groupings, tolerances: Array, guess: Sequence[Array]
) -> tuple[Array, Array]:
    """The best policies ``[C, N]`` met on the central path, and their gaps ``[C]``."""
    policies, best, best_gaps = _start(matrices, groups, guess)
    count, variables = policies.shape
    losses = _losses(matrices, groups, policies)
    padding = START_SLACK * np.vecdot(policies, losses)[:, None] / variables
    point = PrimalDual(policies, losses + padding / policies)

    active = np.arange(count)
    idle = np.zeros(count, int)
    for _ in range(MOST_ITERATIONS):
        gaps = np.vecdot(point.policies, losses)
        complementarity = point.complementarity
        better = gaps < best_gaps[active]
        halved = gaps < best_gaps[active] / 2
        best[active[better]] = point.policies[better]
        best_gaps[active[better]] = gaps[better]

        # A true gap far above the complementarity is made of rounding errors.
        rounding_rules = complementarity <= gaps / 10
        idle = np.where(rounding_rules & ~halved, idle + 1, 0)
        going = (best_gaps > tolerances)[active]
        going &= (idle < PATIENCE) & (complementarity > LEAST_COMPLEMENTARITY)
        if not going.any():
            break
        if not going.all():
            active, idle = active[going], idle[going]
            matrices, losses = matrices[going], losses[going]
            point = PrimalDual(point.policies[going], point.slacks[going])

        point = _predict_and_correct(matrices, groups, point, losses)
        losses = _losses(matrices, groups, point.policies)
    return best, best_gaps


def _predict_and_correct(
    matrices: Array, groups: Groupings, point: PrimalDual, losses: Array
) -> PrimalDual:
    """One iteration. A trial step straight at the solution shows how much centring is needed."""
    _, variables = losses.shape
    system = NewtonSystem(matrices, point, losses, groups)
    predictor = system.direction(0.0)
    predicted = system.step(predictor, 1.0)

    complementarity = point.complementarity
    remainder = np.clip(predicted.complementarity / complementarity, LEAST_REMAINDER, 1)[:, None]
    gaps = np.maximum(complementarity, np.vecdot(point.policies, losses))
    centre = remainder**3 * gaps[:, None] / variables  # Mehrotra's rule
    second_order = predictor.policies * predictor.slacks
    corrector = system.direction((centre - second_order) / point.policies)

    policies, slacks = system.step(corrector, 1 - remainder / BOUNDARY_CAUTION)
    policies /= groups.observations.pooled(policies)
    return PrimalDual(policies, slacks)
