"""Keeps a policy from earning clearly less than the logged bids because of its bins."""

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.mechanisms.rounding import rounding_loss
from ppenvs.policies import Policy, TablePolicy
from pplearn.guarantees.holdout import Holdout
from pplearn.models.profit.hindsight import MOST_EPISODES, Hindsight, may_hide_an_auction
from pplearn.models.profit.replay import Replay
from pplearn.task import NoAdviceError, Task

RUINOUS_LOSS = 0.1
"""The share of the logged profits past which a loss to the bins is worse than no advice."""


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
    sample = replay.sample(MOST_EPISODES)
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


def _hindsight(task: Task, holdout: Holdout) -> Hindsight | None:
    """That of the rows which a learner may see, if they show an auction."""
    if not may_hide_an_auction(task.spec):
        return None
    return Hindsight.of(task.spec, task.player, pa.Table.from_batches(holdout.training()))


def _error(differences: Array) -> float:
    return float(differences.std() / np.sqrt(len(differences)))


def _refuse_ruin(hindsight: Hindsight, earned: Array) -> None:
    """Raise ``NoAdviceError`` if earnings ``[n]`` are ruinous by more than their noise."""
    logged, rules = hindsight.logged.mean(), hindsight.rules
    if _shortfall(earned.mean() + _error(earned - hindsight.logged), logged):
        raise NoAdviceError(
            f"{_shortfall(earned.mean(), logged)}. The rewards follow the {rules} rules, or nearly "
            f"so: import the file again with rules={rules!r} (--rules {rules}) in place of reward, "
            "with any reserve or fee in settings, and any commission counted in the types"
        )


def require_no_ruin(task: Task, holdout: Holdout, policy: Policy, equilibrium: bool) -> None:
    """Refuse a policy for a binned log without rules, if the auction that it shows would ruin it.

    Args:
        task: The log and the seat.
        holdout: The learner's split of the log.
        policy: The policy.
        equilibrium: Whether it is meant for rivals who adapt, so that it may well earn less than
            the logged bids. It must still lose no money.

    Raises:
        NoAdviceError: If it is ruinous.
    """
    hindsight = _hindsight(task, holdout)
    if hindsight is None:
        return
    earned = hindsight.earnings(policy)
    if not equilibrium or earned.mean() < 0:
        _refuse_ruin(hindsight, earned)


def better_on_bins(task: Task, holdout: Holdout, table: Array, equilibrium: bool) -> Array | None:
    """Replace a table for a binned log without rules, if its bins have misled the learner.

    Args:
        task: The log and the seat.
        holdout: The learner's split of the log.
        table: The learned policy ``[C, X, A]``.
        equilibrium: As in ``require_no_ruin``.

    Returns:
        The best response among the logged actions if that earns more, or None to keep the table.

    Raises:
        NoAdviceError: If both earn clearly less than the logged bids.
    """
    hindsight = _hindsight(task, holdout)
    if hindsight is None:
        return None
    earned = hindsight.earnings(TablePolicy(task.spec, task.player, table))
    if equilibrium and earned.mean() >= 0:
        return None
    replaced = hindsight.of_best_tried(table)
    _refuse_ruin(hindsight, max(earned, replaced, key=np.mean))
    if replaced.mean() <= earned.mean():
        return None
    return hindsight.best_tried(table, np.arange(len(earned)))
