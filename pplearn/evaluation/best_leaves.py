"""The first best of a market of several moves: the denominator of its efficiency."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.engine.stages import StagedGame


def best_leaves(surplus: StagedGame) -> Array:
    """The expected surplus if each deal of types got the best outcome that the rules allow.

    Args:
        surplus: The game that pays each player its ``surplus`` account.

    Returns:
        ``[1]``, for the game's one context.
    """
    levels = surplus.tree.levels
    marks = [np.zeros(len(level.turn)) for level in levels]
    marks[0] += levels[0].parent
    deals = surplus.tree.total(marks).astype(int)
    best = np.full(levels[0].at.size, -np.inf)
    np.maximum.at(best, deals, surplus.returns.sum(axis=0))
    return np.array([surplus.deal_odds(levels[0].at) @ best])
