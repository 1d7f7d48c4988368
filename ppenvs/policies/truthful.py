"""A policy for rules under which bidding one's value is dominant."""

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.policies.table import TablePolicy


def nearest(actions: Array, values: Array) -> Array:
    """The code of the action nearest to each of ``values``. ``actions`` must be sorted."""
    return np.searchsorted((actions[1:] + actions[:-1]) / 2, values)


class TruthfulPolicy(TablePolicy):
    """Bids the action nearest to a raw value. Its table does so for the value of each type code."""

    kind = "truthful"

    def probabilities(
        self, context: ArrayLike | None = None, type: ArrayLike | None = None
    ) -> Array:
        """Give all the probability to one action.

        Args:
            context: The raw context, or None where there is only one.
            type: The bidder's value, in the log's currency.

        Returns:
            ``[A]``: each action's probability.

        Raises:
            ValueError: If the context or the value is far from the known ones.
        """
        chances = super().probabilities(context, type)
        if type is not None:
            chances[:] = 0
            chances[nearest(self.action_values, np.asarray(type, float))] = 1
        return chances
