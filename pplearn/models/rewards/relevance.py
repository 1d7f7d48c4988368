"""Whether a reward depends on the context or a rival's type. If not, its table is far smaller."""

from dataclasses import replace

import numpy as np

from ppenvs.data.counts import Counts
from pplearn.models.views import group

SIGNIFICANT = 3.0  # standard deviations, since seven groupings are tried
LEAST_REPEATED = 0.5  # the share of rows that must have another to be compared with


def matters(view: Counts, axis: int) -> bool:
    """Whether player 0's reward may depend on an axis.

    Residuals from the mean over the axis are summed in groups that share a place on it. An effect
    makes them agree.

    Args:
        view: A log of two players.
        axis: The axis in question.

    Returns:
        False only if the log has compared rows that differ on this axis alone, and their rewards
        differ as if by chance.
    """
    others = [other for other in range(len(view.codes)) if other != axis]
    rows = view.pooled(others)
    if view.visits @ (rows > view.visits) < LEAST_REPEATED * view.rows:
        return True
    mean = view.mean(0)
    residuals = mean - replace(view, visits=view.sums[0]).pooled(others) / rows
    residuals[np.abs(residuals) < 1e-9 * np.abs(mean).max()] = 0
    squares = view.visits * residuals**2 + view.scatter(0)

    actions = [view.spec.axes.action(seat) for seat in (0, 1)]
    for partners in ([], *([other] for other in others), actions, others):
        _, groups = group([view.codes[each] for each in (axis, *partners)])
        totals = np.bincount(groups, view.visits * residuals)
        chance = np.bincount(groups, squares)
        if totals @ totals - chance.sum() > SIGNIFICANT * np.sqrt(2 * chance @ chance):
            return True
    return False
