"""Drawing a policy's actions in bulk."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sampling import Bits, Categorical, draw_rows
from ppenvs.policies.base import Policy
from ppenvs.policies.bidders import Bidder
from ppenvs.policies.table import TablePolicy, UniformPolicy


class ActionSampler:
    """Draws a policy's actions for many episodes at once.

    Args:
        policy: The policy.
    """

    BLOCK = 4096
    """Episodes whose probabilities are held at once, where the policy has to compute them."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._table = None
        if isinstance(policy, Bidder):
            return
        _, self._types, actions = policy.spec.policy_shape(policy.player)
        if isinstance(policy, TablePolicy):
            self._table = Categorical(policy.table)
        elif isinstance(policy, UniformPolicy):
            self._table = Categorical(np.ones(actions))

    def draw(self, bits: Bits, contexts: Array, types: Array) -> Array:
        """Draw one action for each episode.

        Args:
            bits: The source of randomness.
            contexts: The context codes ``[n]``.
            types: The codes ``[n]`` of the player's own type.

        Returns:
            The action codes ``[n]``. With continuous bids, types and actions are amounts.
        """
        if isinstance(self.policy, Bidder):
            return self.policy.bids(bits, types)
        if self._table is None:
            cuts = range(self.BLOCK, len(types), self.BLOCK)
            blocks = zip(np.split(contexts, cuts), np.split(types, cuts), strict=True)
            return np.concatenate([draw_rows(self.policy.rows(*block), bits) for block in blocks])
        if isinstance(self.policy, UniformPolicy):
            return self._table.draw(bits, len(types))
        return self._table.draw(bits, len(types), contexts * self._types + types)
