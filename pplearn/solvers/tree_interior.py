"""The sequence-form linear program, by Mehrotra's (1992) primal-dual interior-point method.

It is the method of ``interior.py``, with the sparse system of ``tree_newton.py`` in place of dense
ones. Both players' plans stand in one vector of ``N`` sequences.
"""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from pplearn.solvers import interior, tree_newton
from pplearn.solvers.newton import PrimalDual
from pplearn.solvers.sequence_form import Pair, SequenceForm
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
        if best_gap <= max(tolerance, interior.ROUNDING_GAP * path.scale):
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
    mix = max(interior.WARM_MIX * progress**interior.WARM_POWER, interior.LEAST_MIX)
    plans = np.maximum(guessed + mix * (centre - guessed), LEAST_PROBABILITY)
    losses = path.losses(plans)
    padding = interior.START_SLACK * (plans @ losses) / len(plans)
    point = PrimalDual(plans, losses + padding / plans)

    idle = 0
    with one_blas_thread():
        for _ in range(interior.MOST_ITERATIONS):
            try:
                point = path.predict_and_correct(point, losses)
            except RuntimeError:  # SuperLU met a pivot that rounding had made 0
                break
            losses = path.losses(point.policies)
            gap = point.policies @ losses
            # A true gap far above the complementarity is made of rounding errors.
            is_rounding = point.complementarity <= gap / 10 and gap > best_gap / 2
            idle = idle + 1 if is_rounding else 0
            if gap < best_gap:
                best, best_gap = game.policies(path.split(point.policies)), gap
            if best_gap <= tolerance or idle == interior.PATIENCE or not np.isfinite(gap):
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

    def predict_and_correct(self, point: PrimalDual, losses: Array) -> PrimalDual:
        """One iteration from a ``point``, whose plans have these ``losses`` ``[N]``."""
        ratios = point.slacks / point.policies
        self._system.factor(ratios, self.damping)

        def direction(target: Array | float) -> PrimalDual:
            plans = self._system.solve(target - losses)
            return PrimalDual(plans, target - point.slacks - ratios * plans)

        predictor = direction(0.0)
        predicted = self._step(point, predictor, 1.0)
        remainder = float(predicted.complementarity / point.complementarity)
        remainder = min(max(remainder, interior.LEAST_REMAINDER), 1.0)
        gap = max(point.complementarity, point.policies @ losses)
        centre = remainder**3 * gap / len(losses)  # Mehrotra's rule
        second_order = predictor.policies * predictor.slacks
        corrector = direction((centre - second_order) / point.policies)

        plans, slacks = self._step(point, corrector, 1 - remainder / interior.BOUNDARY_CAUTION)
        feasible = self._game.plans(self._game.policies(self.split(plans)))
        return PrimalDual(np.maximum(np.concatenate(feasible), LEAST_PROBABILITY), slacks)

    def _step(self, point: PrimalDual, direction: PrimalDual, fraction: float) -> PrimalDual:
        """Goes at most a full step, and at most ``fraction`` of the way to the boundary."""
        seats = [0, self._sizes[0]]
        plan_falls = -np.minimum.reduceat(direction.policies / point.policies, seats)
        slack_falls = -np.minimum.reduceat(direction.slacks / point.slacks, seats)
        # A player's plan and the rival's slacks belong to one program, and so share a length.
        falls = np.maximum(plan_falls, slack_falls[::-1])
        lengths = 1 / np.maximum(falls / fraction, 1)
        plans = point.policies + lengths.repeat(self._sizes) * direction.policies
        slacks = point.slacks + lengths[::-1].repeat(self._sizes) * direction.slacks
        return PrimalDual(plans, slacks)
