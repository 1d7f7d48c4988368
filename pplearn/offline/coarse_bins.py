"""Keeps a policy from earning clearly less than the logged bids because of its bins."""

from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.mechanisms import others
from ppenvs.mechanisms.rounding import rounding_loss
from ppenvs.policies import Policy, TablePolicy
from pplearn.models.behavior import logged_policy
from pplearn.models.profit.apparent_auction import apparent_auction
from pplearn.models.profit.replay import Replay, raw_values
from pplearn.models.smoothing import totals
from pplearn.task import NoAdviceError, Task

RUINOUS_LOSS = 0.1
"""The share of the logged profits past which a loss to the bins is worse than no advice."""
JUDGED_EPISODES = 5000
"""Episodes by which a policy is judged, which place a profit to a few percent."""
FOLDS = 5
"""Of those episodes, each of which judges a policy that was chosen on the others."""


def _shortfall(earned: float, logged: float) -> str | None:
    """The words for a policy's mean profit, if it is clearly less than the logged one."""
    if logged <= 0 or earned >= (1 - RUINOUS_LOSS) * logged:
        return None
    outcome = "lose money"
    if earned > 0:
        outcome = f"earn only {earned / logged:.0%} of what the logged bids did"
    return f"these bins are wider than the bidders' margins, so a policy on them would {outcome}"


def require_fine_grids(replay: Replay) -> None:
    """Refuse grids on which even the best response in hindsight earns clearly less than the log.

    Args:
        replay: A log under its declared rules.

    Raises:
        NoAdviceError: If the bins are to blame for such a loss.
    """
    if not replay.rules.plain_profit:
        return
    sample = replay.sample(JUDGED_EPISODES)
    grids = replay.spec.types[replay.player], replay.spec.actions[replay.player]
    if rounding_loss(sample.rules, sample.types, sample.bids, grids) <= RUINOUS_LOSS:
        return
    earned = sample.rewards(sample.best_response())
    shortfall = _shortfall(earned.mean(), sample.logged_rewards().mean())
    if shortfall:
        raise NoAdviceError(
            f"{shortfall}: import the file again with bins=20 (--bins 20), which is raised as far "
            "as it needs, or as a field log"
        )


class _Hindsight(NamedTuple):
    """What every action would have earned in some episodes, under the auction that they show.

    Attributes:
        rules: The name of the rules that are most like that auction.
        contexts: ``[n]``: the contexts' codes.
        types: ``[n]``: the codes of the player's types.
        rewards: ``[n, A]``.
        logged: ``[n]``: what the logged bids earned.
    """

    rules: str
    contexts: Array
    types: Array
    rewards: Array
    logged: Array

    def earnings(self, policy: Policy) -> Array:
        """``[n]``: what the ``policy`` would have earned."""
        return np.asarray((policy.rows(self.contexts, self.types) * self.rewards).sum(axis=1))

    def best_tried(self, play: Array, episodes: Array) -> Array:
        """The policy that earns the most in some ``episodes``, within the logged ``play``.

        Both are ``[C, X, A]``. Where those episodes cannot decide, it takes the commonest action.
        """
        observations = np.ravel_multi_index((self.contexts, self.types), play.shape[:2])
        sums = totals(observations[episodes], self.rewards[episodes], play[..., 0].size)
        sums = np.where(play > 0, sums.reshape(play.shape), -np.inf)
        best = np.where(sums == sums.max(axis=2, keepdims=True), play, 0).argmax(axis=2)
        return np.eye(play.shape[2])[best]

    def of_best_tried(self, play: Array) -> Array:
        """``[n]``: what ``best_tried`` earns in episodes that it was not chosen on."""
        folds = np.arange(len(self.logged)) % FOLDS
        earned = np.zeros(len(folds))
        for fold in range(FOLDS):
            chances = self.best_tried(play, folds != fold)[self.contexts, self.types]
            earned += (folds == fold) * (chances * self.rewards).sum(axis=1)
        return earned

    def falls_short(self, earned: Array, equilibrium: bool) -> bool:
        """Whether earnings ``[n]`` are below the logged ones, or an ``equilibrium``'s below 0."""
        logged = self.logged.mean()
        return bool(earned.mean() < (min(logged, 0) if equilibrium else logged))

    def require_no_ruin(self, earned: Array) -> None:
        """Raise ``NoAdviceError`` if earnings ``[n]`` are ruinous by more than their noise."""
        error = (earned - self.logged).std() / np.sqrt(len(earned))
        logged = self.logged.mean()
        if _shortfall(earned.mean() + error, logged):
            shortfall = _shortfall(earned.mean(), logged)
            raise NoAdviceError(
                f"{shortfall}. The rewards follow the {self.rules} rules, or nearly so: import the "
                f"file again with rules={self.rules!r} (--rules {self.rules}) in place of reward, "
                "with any reserve or fee in settings, and any commission counted in the types"
            )


def _hindsight(task: Task) -> _Hindsight | None:
    """That of a binned log without rules, or None if its rewards are not an auction's."""
    spec, seat = task.spec, task.player
    grids = spec.types + spec.actions
    amounts = all(grid.numeric and grid.values.ndim == 1 for grid in grids)
    binned = any(grid.edges is not None for grid in grids)
    if spec.objective != "profit" or spec.players < 2 or not amounts or not binned:
        return None
    rows = task.data.sample(min(len(task.data), JUDGED_EPISODES), task.seed).to_arrow()
    types, bids = raw_values(rows, "type", spec.types), raw_values(rows, "action", spec.actions)
    rival_bids, logged = np.array(others(bids, seat)), np.asarray(rows[f"reward_{seat}"])
    auction = apparent_auction(types[seat], bids[seat], rival_bids, logged)
    if auction is None:
        return None
    actions = spec.actions[seat].values
    rewards = auction.rewards(types[seat][:, None], actions, rival_bids[..., None])
    contexts, own_types = (np.asarray(rows[name], np.int64) for name in ("context", f"type_{seat}"))
    return _Hindsight(auction.nearest_rules, contexts, own_types, rewards, logged)


def require_no_ruin(task: Task, policy: Policy, equilibrium: bool) -> None:
    """Refuse a policy for a binned log without rules, if the auction that it shows would ruin it.

    Args:
        task: The log and the seat.
        policy: The policy.
        equilibrium: Whether it is meant for rivals who adapt, so that it may well earn less than
            the logged bids. It must still lose no money.

    Raises:
        NoAdviceError: If it is ruinous.
    """
    hindsight = _hindsight(task)
    if hindsight is None:
        return
    earned = hindsight.earnings(policy)
    if hindsight.falls_short(earned, equilibrium):
        hindsight.require_no_ruin(earned)


def better_on_bins(task: Task, table: Array, equilibrium: bool) -> Array | None:
    """Replace a table for a binned log without rules, if its bins have misled the learner.

    An action's logged rewards come from the part of a bin that took it. The auction that the log
    shows tells what the action earns across the bin.

    Args:
        task: The log and the seat.
        table: The learned policy ``[C, X, A]``.
        equilibrium: As in ``require_no_ruin``.

    Returns:
        The best response among the logged actions, or None to keep the table.

    Raises:
        NoAdviceError: If both earn clearly less than the logged bids.
    """
    hindsight = _hindsight(task)
    if hindsight is None:
        return None
    earned = hindsight.earnings(TablePolicy(task.spec, task.player, table))
    if not hindsight.falls_short(earned, equilibrium):
        return None
    play = logged_policy(task.counts, task.player)
    replaced = hindsight.of_best_tried(play)
    hindsight.require_no_ruin(max(earned, replaced, key=np.mean))
    if replaced.mean() <= earned.mean():
        return None
    return hindsight.best_tried(play, np.arange(len(earned)))
