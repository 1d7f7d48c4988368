"""How often a behaviour logs each cell of a two-player game, and ratios of such densities."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, choice, distribution
from ppenvs.core.spec import Described
from ppenvs.engine import Game
from ppenvs.payoffs import require_table
from ppenvs.policies import as_behavior
from pplearn.solvers.solving import solve

if TYPE_CHECKING:  # datasets need PyArrow, which is slow to import
    from ppenvs.data.dataset import Dataset

BehaviorLike: TypeAlias = "Sequence[object] | str | Array | Dataset | None"

NAMED_BEHAVIORS = ("equilibrium", "uniform")
WORKING_COPIES = 16
"""Tables of the game's size that computing coverage holds at its peak, sparse programs included."""


def ratio(target: ArrayLike, logged: ArrayLike) -> Array:
    """Divides by the paper's convention: 0/0 is 0, and anything else over 0 is infinite.

    Args:
        target: Numerators, none negative.
        logged: Denominators that broadcast with them.

    Returns:
        The quotients.
    """
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where(np.greater(target, 0), np.divide(target, logged), 0.0)


def logged_density(game: Game, behavior: BehaviorLike) -> Array:
    """The probability of logging each cell.

    Args:
        game: A game of two players.
        behavior: What ``generate`` takes, one of ``NAMED_BEHAVIORS``, an array that is this density
            already, or a log, whose share of rows in each cell is the density.

    Returns:
        ``[C, X0, X1, A0, A1]``, summing to 1.

    Raises:
        ValueError: If the behaviour does not fit the game, or the table does not fit in memory.
    """
    require_table(game.spec.shape, copies=WORKING_COPIES)
    if isinstance(behavior, np.ndarray) and behavior.shape == game.spec.shape:
        return distribution("the logged density", behavior, axis=None)
    if isinstance(behavior, Described):
        return _shares_of_rows(game, behavior)
    if isinstance(behavior, str):
        uniform = choice("behavior", behavior, NAMED_BEHAVIORS) == "uniform"
        behavior = None if uniform else solve(game).policies
    moves = np.zeros(game.spec.shape)
    for weight, (first, second) in as_behavior(game, behavior):
        moves += np.einsum("cxa,cyb->cxyab", weight * first.table, second.table)
    return game.prior[..., None, None] * moves


def _shares_of_rows(game: Game, log: "Dataset") -> Array:
    if isinstance(log, Game) or log.spec.grids != game.spec.grids:
        raise ValueError("the behavior must be a log with the game's contexts, types and actions")
    counts = log.counts()
    return counts.total(range(len(game.spec.shape))) / counts.rows
