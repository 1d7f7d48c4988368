"""Refuses a policy that a replay shows to earn clearly less than the logged bids, for its bins."""

from collections.abc import Callable

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.rounding import rounding_loss
from pplearn.models.profit.replay import Replay
from pplearn.task import NoAdviceError, Task

RUINOUS_LOSS = 0.1
"""The share of the logged profits past which a loss to the bins is worse than no advice."""
JUDGED_EPISODES = 5000
"""Episodes by which a policy is judged, which place a profit to a few percent."""
USUAL_RULES = ("first_price", "procurement", "second_price", "all_pay")
"""Those that are looked for behind a column of rewards."""
EXPLAINED = 0.8
"""The share of the rewards, and of those other than 0, that such rules must give. Ties and a
reserve make the rest."""
ROUNDED = 0.01
"""The share of a reward by which the file may have rounded it."""


def _is_coarse(replay: Replay) -> bool:
    """Whether the steps of the player's grids are about as wide as the logged margins."""
    spec, seat = replay.spec, replay.player
    grids = spec.types[seat], spec.actions[seat]
    return rounding_loss(replay.rules, replay.types, replay.bids, grids) > RUINOUS_LOSS


def _shortfall(replay: Replay, table: Array) -> str | None:
    """What a policy would have earned beside the logged bids, if that is clearly less."""
    logged, earned = replay.logged_rewards().mean(), replay.rewards(table).mean()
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
    sample = replay.sample(JUDGED_EPISODES)
    if not replay.rules.plain_profit or not _is_coarse(sample):
        return
    shortfall = _shortfall(sample, sample.best_response())
    if shortfall:
        raise NoAdviceError(
            f"{shortfall}: import the file again with bins=20 (--bins 20), which is raised as far "
            "as it needs, or as a field log"
        )


def _explains(replay: Replay) -> bool:
    """Whether the rules give the rewards that the player was paid."""
    logged = np.asarray(replay.rows[f"reward_{replay.player}"])
    paid = logged != 0
    replayed = replay.rules.pay(replay.player, replay.types, replay.bids)
    agree = np.isclose(replayed, logged, ROUNDED)
    return bool(paid.any() and min(agree.mean(), agree[paid].mean()) >= EXPLAINED)


def require_no_ruin(task: Task, table: Array, kind: Callable[..., Replay] = Replay) -> None:
    """Refuse a policy for a log without rules, if its rewards follow rules under which it loses.

    Args:
        task: The log and the seat.
        table: The policy ``[C, X, A]``.
        kind: What makes a replay of it.

    Raises:
        NoAdviceError: If the bins are to blame for such a loss.
    """
    spec = task.spec
    grids = spec.types + spec.actions
    amounts = all(grid.numeric and grid.values.ndim == 1 for grid in grids)
    if spec.objective != "profit" or not amounts or all(grid.edges is None for grid in grids):
        return
    rows = task.data.head(min(len(task.data), JUDGED_EPISODES)).to_arrow()
    for name in USUAL_RULES:
        replay = kind(spec, KnownRules(name, {}), task.player, rows)
        shortfall = _explains(replay) and _is_coarse(replay) and _shortfall(replay, table)
        if shortfall:
            raise NoAdviceError(
                f"{shortfall}. The rewards follow the {name} rules, so import the file again with "
                f"rules={name!r} (--rules {name}) in place of reward"
            )
