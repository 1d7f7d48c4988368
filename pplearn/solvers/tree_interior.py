"""The sequence-form linear program, by Mehrotra's (1992) primal-dual interior-point method.

It is the method of ``interior.py``, with the sparse system of ``tree_newton.py`` in place of dense
ones. Both players' plans stand in one vector of ``N`` sequences.
"""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from pplearn.solvers import tree_newton
from pplearn.solvers.mehrotra import (
    MOST_ITERATIONS,
    PATIENCE,
    ROUNDING_GAP,
    PrimalDual,
    predict_and_correct,
    warm_start,
)
from pplearn.solvers.sequence_form import Pair, SequenceForm
from pplearn.solvers.simplices import FlatSimplices
from pplearn.solvers.threads import one_blas_thread
from pplearn.solvers.tree_newton import LEAST_PROBABILITY, TreeSystem

TYPICAL_ITERATIONS = 8
"""From a warm start to a gap of 1e-9, counting the ordering as one."""
LIGHTER_DAMPINGS = (1e-9, 1e-8)
"""For a second and a third attempt. Games with very skewed odds need less than 1e-7."""


def seconds(game: SequenceForm) -> float:
    """Roughly how long ``interior_point`` takes on ``game``, or infinity if there is no room."""
    matrix = game.matrix
    row_lengths = np.concatenate([np.diff(matrix.indptr), np.bincount(matrix.indices)])
    return TYPICAL_ITERATIONS * tree_newton.iteration_seconds(game.trees, row_lengths)


@working("a linear program")
def interior_point(game: SequenceForm, guess: Pair, tolerance: float) -> list[Array]:
    """Solves a tree to a tolerance, or as far as rounding allows.

    Args:
        game: What to solve.
        guess: Each player's policy ``[N]`` to start from.
        tolerance: The gap to reach.

    Returns:
        The best pair of policies ``[N]`` met on the way.
    """
    path = CentralPath(game)
    best, best_gap = _follow_path(game, path, guess, tolerance)
    centres = [tree.centre for tree in game.trees]
    # Damping can stall the last digits, and a warm start can stick on the boundary.
    for start, damping in zip((best, centres), LIGHTER_DAMPINGS, strict=True):
        if best_gap <= max(tolerance, ROUNDING_GAP * path.scale):
            break
        path.damping = damping
        policies, gap = _follow_path(game, path, start, tolerance)
        if gap < best_gap:
            best, best_gap = policies, gap
    return best


def _follow_path(
    game: SequenceForm, path: "CentralPath", guess: Pair, tolerance: float
) -> tuple[list[Array], float]:
    """The best pair of policies met on the way from a ``guess``, and their gap."""
    centre = np.concatenate(game.centres)
    guessed = np.concatenate(game.plans(guess))
    best, best_gap = list(guess), guessed @ path.losses(guessed)
    if best_gap <= tolerance:
        return best, best_gap
    progress = best_gap / max(centre @ path.losses(centre), best_gap)
    plans = np.maximum(warm_start(guessed, centre, progress), LEAST_PROBABILITY)
    losses = path.losses(plans)
    point = PrimalDual.start(plans, losses)

    idle = 0
    with one_blas_thread():
        for _ in range(MOST_ITERATIONS):
            try:
                point = path.advance(point, losses)
            except RuntimeError:  # SuperLU met a pivot that rounding had made 0
                break
            losses = path.losses(point.policies)
            gap = point.policies @ losses
            idle = idle + 1 if point.is_stalled(gap, best_gap) else 0
            if gap < best_gap:
                best, best_gap = game.policies(path.split(point.policies)), gap
            if best_gap <= tolerance or idle == PATIENCE or not np.isfinite(gap):
                break
    return best, best_gap


class CentralPath:
    """Steps towards the solution of a game. A point's ``policies`` hold both plans ``[N]``.

    Args:
        game: What to solve.

    Attributes:
        scale: The size of its rewards.
        damping: That of the Newton system.
    """

    def __init__(self, game: SequenceForm) -> None:
        self._game = game
        self._sizes = [tree.size for tree in game.trees]
        self._seats = FlatSimplices(np.array(self._sizes))
        stakes = game.stakes(game.centres)
        self.scale = max(own[0] for own in stakes)
        self.damping = tree_newton.DAMPING
        slopes = {(0, 1): game.matrix, (1, 0): -game.matrix.T}
        self._system = TreeSystem(game.trees, slopes, stakes)

    def split(self, vector: Array) -> list[Array]:
        """Each player's part of a ``vector`` ``[N]``."""
        return [vector[: self._sizes[0]], vector[self._sizes[0] :]]

    def losses(self, plans: Array) -> Array:
        """What each action loses ``[N]`` against the best one, at these ``plans`` ``[N]``."""
        return np.concatenate(self._game.losses(self.split(plans)))

    def advance(self, point: PrimalDual, losses: Array) -> PrimalDual:
        """One iteration from a ``point``, whose plans have these ``losses`` ``[N]``."""
        self._system.factor(point.slacks / point.policies, self.damping)
        plans, slacks = predict_and_correct(point, losses, self._system.solve, self._seats)
        feasible = self._game.plans(self._game.policies(self.split(plans)))
        return PrimalDual(np.maximum(np.concatenate(feasible), LEAST_PROBABILITY), slacks)
