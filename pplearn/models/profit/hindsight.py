"""What each action would have earned in a binned log without rules, under its apparent auction.

An action's logged rewards come from the part of a bin that took it, and from other bids in its own
bin. Only the raw amounts tell what a policy earns by making one exact bid across a bin.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.mechanisms import others
from ppenvs.policies import Policy
from pplearn.models.profit.apparent_auction import apparent_auction
from pplearn.models.profit.replay import raw_values
from pplearn.models.smoothing import totals

MOST_EPISODES = 5000  # that are replayed, which place a profit to a few percent
FOLDS = 5  # of those, each of which judges a policy that was chosen on the others


def may_hide_an_auction(spec: Spec) -> bool:
    """Whether several players bid single amounts for profit, and some amounts are binned."""
    grids = spec.types + spec.actions
    amounts = all(grid.numeric and grid.values.ndim == 1 for grid in grids)
    binned = any(grid.edges is not None for grid in grids)
    return spec.objective == "profit" and spec.players > 1 and amounts and binned


class Hindsight(NamedTuple):
    """Some episodes, with the player's bid open to change.

    Attributes:
        rules: The name of the rules that are most like the auction.
        contexts: ``[n]``: the contexts' codes.
        types: ``[n]``: the codes of the player's types.
        actions: ``[n]``: those of its logged actions.
        rewards: ``[n, A]``: what each action would have earned.
        logged: ``[n]``: what the logged bids earned.
    """

    rules: str
    contexts: Array
    types: Array
    actions: Array
    rewards: Array
    logged: Array

    @classmethod
    def of(cls, spec: Spec, seat: int, rows: pa.Table) -> "Hindsight | None":
        """Replay a log.

        Args:
            spec: Grids that ``may_hide_an_auction``.
            seat: The player's seat.
            rows: The episodes.

        Returns:
            The replay of all or plenty of them, or None if the rewards are not an auction's.
        """
        rows = rows.take(np.random.default_rng(0).permutation(len(rows))[:MOST_EPISODES])
        types = raw_values(rows, "type", spec.types)[seat]
        bids = raw_values(rows, "action", spec.actions)
        rival_bids, logged = np.array(others(bids, seat)), np.asarray(rows[f"reward_{seat}"])
        auction = apparent_auction(types, bids[seat], rival_bids, logged)
        if auction is None:
            return None
        rewards = auction.rewards(types[:, None], spec.actions[seat].values, rival_bids[..., None])
        names = "context", f"type_{seat}", f"action_{seat}"
        contexts, type_codes, actions = (np.asarray(rows[name], np.int64) for name in names)
        return cls(auction.nearest_rules, contexts, type_codes, actions, rewards, logged)

    def earnings(self, policy: Policy) -> Array:
        """``[n]``: what the ``policy`` would have earned."""
        return np.asarray((policy.rows(self.contexts, self.types) * self.rewards).sum(axis=1))

    def best_tried(self, table: Array, episodes: Array) -> Array:
        """Choose among the actions that were logged at each observation.

        Args:
            table: ``[C, X, A]``: what to play at an observation that the episodes lack.
            episodes: Picks those to choose on.

        Returns:
            ``[C, X, A]``: the action that earns the most in them, or of several the commonest.
        """
        pure = np.eye(table.shape[2])
        observations = np.ravel_multi_index((self.contexts, self.types), table.shape[:2])
        rows, sums = (
            totals(observations[episodes], each[episodes], table[..., 0].size).reshape(table.shape)
            for each in (pure[self.actions], self.rewards)
        )
        sums = np.where(rows > 0, sums, -np.inf)
        best = np.where(sums == sums.max(axis=2, keepdims=True), rows, 0).argmax(axis=2)
        return np.where(rows.any(axis=2, keepdims=True), pure[best], table)

    def of_best_tried(self, table: Array) -> Array:
        """``[n]``: what ``best_tried`` earns in episodes that it was not chosen on."""
        folds = np.arange(len(self.logged)) % FOLDS
        earned = np.zeros(len(folds))
        for fold in range(FOLDS):
            chances = self.best_tried(table, folds != fold)[self.contexts, self.types]
            earned += (folds == fold) * (chances * self.rewards).sum(axis=1)
        return earned
