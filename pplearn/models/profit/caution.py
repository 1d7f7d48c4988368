"""How far doubt counts against an action, in every learner of profit."""

import numpy as np

from ppenvs.core.checks import Array

CAUTION = 0.5
"""Standard errors that are taken off each mean reward: enough to pass over a win that was luck."""


def standard_errors(mean: Array, mean_square: Array, rows: Array) -> Array:
    """Those of some means, given the means of the squares and the rows behind each."""
    return np.asarray(np.sqrt((mean_square - mean**2).clip(0) / rows))
