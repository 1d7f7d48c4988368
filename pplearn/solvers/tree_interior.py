"""The sequence-form linear program, by Mehrotra's (1992) primal-dual interior-point method.

It is the method of ``interior.py``, with a sparse factorisation in place of dense ones. Both
players' plans stand in one vector ``z`` of ``N`` sequences, with the constraints ``C z = c``: at
each of ``G`` states, the sequences add up to their parent. With ``K z`` for the Q-values, and ``D``
for each sequence's slack over its probability, a Newton step solves::

    [ D - K   Cᵀ ] [ step in z      ]   [ target - losses ]
    [  -C     0  ] [ step in values ] = [ 0               ]

The unknowns are eliminated a state at a time, its sequences before its value. No pivot is then 0,
so one order that keeps the factors sparse serves every iteration.
"""

from typing import TYPE_CHECKING

import numpy as np

from ppenvs.core.checks import Array, fits_in_memory
from pplearn.solvers import interior
from pplearn.solvers.newton import PrimalDual
from pplearn.solvers.sequence_form import Pair, SequenceForm
from pplearn.solvers.threads import one_blas_thread

if TYPE_CHECKING:  # SciPy is slow to import
    from scipy.sparse import csc_array
    from scipy.sparse.linalg import SuperLU

DAMPING = 1e-6
"""Of what is at stake at a state: a proximal term that bounds the growth of rounding errors. Any
size from 1e-7 to 1e-4 takes the same number of iterations."""
LEAST_STAKE = 1e-12
"""Of the whole game's. It stands in at a state where nothing is at stake."""
LEAST_PROBABILITY = 1e-100
"""Keeps a plan deep in a tree from underflowing, and its slack from overflowing."""

TYPICAL_ITERATIONS = 8
"""From a warm start to a gap of 1e-9, counting the ordering as one."""
CALL_SECONDS = 2.5e-4
UNKNOWN_SECONDS = 3.5e-7
ENTRY_SECONDS = 5e-8
FLOPS = 3e9
"""An iteration's costs on one core: overhead, for each unknown, for each entry of the matrix, and
the rate of the factorisation."""
BYTES_PER_ENTRY = 400.0
"""The factors have up to about twenty times the matrix's entries, and grow by copying."""


def seconds(game: SequenceForm) -> float:
    """Roughly how long ``interior_point`` takes on ``game``, or infinity if there is no room."""
    matrix = game.matrix
    if not fits_in_memory(BYTES_PER_ENTRY * matrix.nnz):
        return np.inf
    unknowns = sum(tree.size + len(tree.sizes) for tree in game.trees)
    lengths = np.concatenate([np.diff(matrix.indptr), np.bincount(matrix.indices)])
    factoring = np.square(lengths, dtype=float).sum() / FLOPS
    passes = UNKNOWN_SECONDS * unknowns + ENTRY_SECONDS * matrix.nnz
    return TYPICAL_ITERATIONS * (CALL_SECONDS + passes + factoring)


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
    policies, gap = _follow_path(game, path, guess, tolerance)
    if gap <= max(tolerance, interior.ROUNDING_GAP * path.scale):
        return policies
    # A warm start can stick on the boundary.
    uniform = [tree.uniform() for tree in game.trees]
    afresh, fresh_gap = _follow_path(game, path, uniform, tolerance)
    return afresh if fresh_gap < gap else policies


def _follow_path(
    game: SequenceForm, path: "CentralPath", guess: Pair, tolerance: float
) -> tuple[list[Array], float]:
    """The best pair of policies met on the way from a ``guess``, and their gap."""
    uniform = np.concatenate(game.plans([tree.uniform() for tree in game.trees]))
    guessed = np.concatenate(game.plans(guess))
    best, best_gap = list(guess), guessed @ path.losses(guessed)
    if best_gap <= tolerance:
        return best, best_gap
    progress = best_gap / max(uniform @ path.losses(uniform), best_gap)
    mix = max(interior.WARM_MIX * progress**interior.WARM_POWER, interior.LEAST_MIX)
    plans = np.maximum(guessed + mix * (uniform - guessed), LEAST_PROBABILITY)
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
    """

    def __init__(self, game: SequenceForm) -> None:
        self._game = game
        self._sizes = [tree.size for tree in game.trees]
        by_state = game.stakes(game.plans([tree.uniform() for tree in game.trees]))
        stakes = np.concatenate(
            [tree.spread(by_state[seat]) for seat, tree in enumerate(game.trees)]
        )
        self.scale = stakes.max()
        self._damping = DAMPING * np.maximum(stakes, LEAST_STAKE * self.scale)
        self._system = TreeSystem(game)

    def split(self, vector: Array) -> list[Array]:
        """Each player's part of a ``vector`` ``[N]``."""
        return [vector[: self._sizes[0]], vector[self._sizes[0] :]]

    def losses(self, plans: Array) -> Array:
        """What each action loses ``[N]`` against the best one, at these ``plans`` ``[N]``."""
        return np.concatenate(self._game.losses(self.split(plans)))

    def predict_and_correct(self, point: PrimalDual, losses: Array) -> PrimalDual:
        """One iteration from a ``point``, whose plans have these ``losses`` ``[N]``."""
        ratios = point.slacks / point.policies
        self._system.factor(ratios + self._damping)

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


class TreeSystem:
    """The Newton system of ``game``, of which only the diagonal changes."""

    def __init__(self, game: SequenceForm) -> None:
        from scipy.sparse import csc_array

        first, second = game.trees
        sequences = first.size + second.size
        rows, columns, entries = _entries_above_diagonal(game)
        owners = np.concatenate([first.states, len(first.sizes) + second.states])
        owners = np.concatenate([owners, np.arange(owners[-1] + 1)])
        ranks = _elimination_ranks(owners[rows], owners[columns])
        order = np.argsort(ranks[owners], kind="stable")
        places = np.empty(len(order), np.int32)
        places[order] = np.arange(len(order))

        rows, columns, own = places[rows], places[columns], places[:sequences]
        cells = np.concatenate([rows, columns, own]), np.concatenate([columns, rows, own])
        entries = np.concatenate([entries, -entries, np.ones(sequences)])
        self._matrix = csc_array((entries, cells), shape=(len(order), len(order)))
        stored_columns = np.arange(len(order)).repeat(np.diff(self._matrix.indptr))
        diagonal = np.flatnonzero(self._matrix.indices == stored_columns)
        self._diagonal = diagonal[np.argsort(order[order < sequences])]
        self._places = own.astype(int)

    def factor(self, ratios: Array) -> None:
        """Factors the system whose ``D`` has these ``ratios`` ``[N]``."""
        self._matrix.data[self._diagonal] = ratios
        self._factors = _factor(self._matrix, "NATURAL")

    def solve(self, residual: Array) -> Array:
        """The step ``[N]`` in the plans for this ``residual`` ``[N]``."""
        right_side = np.zeros(self._matrix.shape[0])
        right_side[self._places] = residual
        return self._factors.solve(right_side).take(self._places)


def _entries_above_diagonal(game: SequenceForm) -> tuple[Array, Array, Array]:
    """The rows, columns and entries of ``-K`` and ``Cᵀ`` that their negatives mirror."""
    first, second = game.trees
    matrix = game.matrix
    rows = [np.arange(first.size).repeat(np.diff(matrix.indptr))]
    columns = [first.size + matrix.indices]
    entries = [-matrix.data]
    first_sequence, first_value = 0, first.size + second.size
    for tree in game.trees:
        later_states = np.arange(1, len(tree.sizes))
        rows += [first_sequence + np.arange(tree.size), first_sequence + tree.parents[1:]]
        columns += [first_value + tree.states, first_value + later_states]
        entries += [np.ones(tree.size), -np.ones(len(later_states))]
        first_sequence += tree.size
        first_value += len(tree.sizes)
    return np.concatenate(rows), np.concatenate(columns), np.concatenate(entries)


def _elimination_ranks(sources: Array, targets: Array) -> Array:
    """Each state's place in a minimum-degree order of the graph with these edges between states."""
    from scipy.sparse import csc_array

    states = np.arange(targets.max() + 1)
    # SciPy gives its ordering only with a factorisation, which a heavy diagonal makes safe.
    weights = np.concatenate([np.ones(len(sources)), np.full(len(states), 2.0 * len(sources))])
    cells = np.concatenate([sources, states]), np.concatenate([targets, states])
    return _factor(csc_array((weights, cells)), "MMD_AT_PLUS_A").perm_c


def _factor(matrix: "csc_array", ordering: str) -> "SuperLU":
    """Factors a matrix with its pivots on the diagonal."""
    from scipy.sparse.linalg import splu

    options = {"SymmetricMode": True, "Equil": False}
    return splu(matrix, ordering, diag_pivot_thresh=0, relax=1, panel_size=1, options=options)
