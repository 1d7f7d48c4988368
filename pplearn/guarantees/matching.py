"""Rewards that a policy would have earned, without the rules: each is a logged reward from a like situation.

Held-out episodes supply the situations in turn, and the policy draws an action for each. The reward is taken
from a held-out row with that situation and action, and no row is used twice. Where none is left, it is minus
infinity. So the rewards are independent draws of the policy's own, or less.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.sampling import Categorical, stream
from ppenvs.data.format import code_columns
from pplearn.task import Task


def _match(wanted: Sequence[Array], logged: Sequence[Array], rewards: Array, reuse: bool) -> Array:
    """The k-th request for some codes gets the k-th reward logged with them, or with ``reuse`` the only one."""
    requests, supply = (pd.DataFrame(dict(enumerate(columns))) for columns in (wanted, logged))
    for frame in () if reuse else (requests, supply):
        frame["turn"] = frame.groupby(list(frame), sort=False).cumcount()
    return (
        requests.merge(supply.assign(reward=rewards), how="left")["reward"]
        .fillna(-np.inf)
        .to_numpy()
    )


def matched_rewards(task: Task, held: pa.Table, table: Array, independent: bool) -> list[Array]:
    """One sequence that matches the whole situation, rivals included, and one that matches what the player saw.

    The second is valid only if logged actions are ``independent`` of the rivals', given what the player saw.
    """
    spec, player = task.spec, task.player
    logged = [np.asarray(held[name]) for name in code_columns(spec)]
    rewards, own = np.asarray(held[f"reward_{player}"]), [0, 1 + player, 1 + spec.players + player]
    wanted = list(logged)
    views = logged[0].astype(np.int64) * table.shape[1] + logged[1 + player]
    wanted[own[2]] = Categorical(table).draw(stream(task.seed, 1), len(held), views)
    if spec.deterministic:
        sequences = [_match(wanted, task.counts.codes, task.counts.mean(player), reuse=True)]
    else:
        sequences = [_match(wanted, logged, rewards, reuse=False)]
    if independent:
        sequences.append(
            _match(
                [wanted[axis] for axis in own], [logged[axis] for axis in own], rewards, reuse=False
            )
        )
    return sequences
