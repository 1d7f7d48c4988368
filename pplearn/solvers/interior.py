"""The minimax linear program, by Mehrotra's (1992) primal-dual interior-point method.

It solves a batch of matrices at once, and each observation may have its own number of actions. It
converges to the centre of the optimal face, so equally good actions share the probability.
"""

from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory
from ppenvs.core.progress import working
from pplearn.solvers.mehrotra import (
    MOST_ITERATIONS,
    PATIENCE,
    ROUNDING_GAP,
    PrimalDual,
    predict_and_correct,
    warm_start,
)
from pplearn.solvers.newton import Groupings, NewtonSystem, times
from pplearn.solvers.threads import one_blas_thread

TYPICAL_ITERATIONS = 14
"""What a gap of 1e-9 takes, at almost any size."""
LEAST_COMPLEMENTARITY = 1e-20
"""Of the largest entry. Going on below this, far past float64's digits, would only underflow."""
LOOSEST_TOLERANCE = 1e9
"""Of the largest entry. Any policy meets it, and the cap keeps the division from overflowing."""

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
    return warm_start(guessed, uniform, gaps / (uniform_gaps + 1e-300)), guessed, gaps


def _follow_path(
    matrices: Array, groups: Groupings, tolerances: Array, guess: Sequence[Array]
) -> tuple[Array, Array]:
    """The best policies ``[C, N]`` met on the central path, and their gaps ``[C]``."""
    policies, best, best_gaps = _start(matrices, groups, guess)
    count = len(policies)
    losses = _losses(matrices, groups, policies)
    point = PrimalDual.start(policies, losses)

    active = np.arange(count)
    idle = np.zeros(count, int)
    for _ in range(MOST_ITERATIONS):
        gaps = np.vecdot(point.policies, losses)
        idle = np.where(point.is_stalled(gaps, best_gaps[active]), idle + 1, 0)
        better = gaps < best_gaps[active]
        best[active[better]] = point.policies[better]
        best_gaps[active[better]] = gaps[better]

        going = (best_gaps > tolerances)[active]
        going &= (idle < PATIENCE) & (point.complementarity > LEAST_COMPLEMENTARITY)
        if not going.any():
            break
        if not going.all():
            active, idle = active[going], idle[going]
            matrices, losses = matrices[going], losses[going]
            point = PrimalDual(point.policies[going], point.slacks[going])

        system = NewtonSystem(matrices, point.slacks / point.policies, groups)
        policies, slacks = predict_and_correct(point, losses, system.solve, groups.seats)
        del system  # which frees its matrices before the next are made
        point = PrimalDual(policies / groups.observations.pooled(policies), slacks)
        losses = _losses(matrices, groups, point.policies)
    return best, best_gaps
