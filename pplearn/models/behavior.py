"""What a log's players did."""

from ppenvs.core.checks import Array, normalize
from ppenvs.data.counts import Counts


def logged_policy(counts: Counts, player: int) -> Array:
    """How often each action was logged at each observation, ``[C, X, A]``; uniform if none was."""
    return normalize(counts.total(counts.spec.axes.policy(player)))
