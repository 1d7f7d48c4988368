"""What to log for a bound against the logged rivals, in a game of one move.

That bound needs rows with the actions of the policy that will be learned later, and it is only as
tight as the scarcest of them allows. So no action that such a policy may take gets fewer rows than
uniform play would give it.
"""

from collections.abc import Callable
from typing import cast

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from ppenvs.data.counts import Counts, counted_columns, tally, to_counts
from ppenvs.data.dataset import Dataset
from pplearn.guarantees.holdout import Holdout
from pplearn.models.smoothing import frequencies
from pplearn.offline.designs.profiles import Design
from pplearn.task import Task

REFITS = 4  # on random halves of the rows, which show how far the policy may yet move
MOST_REFITTED = 100_000  # rows; fewer only make the policy look less sure than it is
EXPLORATION = 0.4  # of its uniform share, that an unlikely action keeps so that it is still learned


def _relearned(task: Task, holdout: Holdout) -> list[Array]:
    """The policies that the learner gives for random halves of the rows that it saw."""
    learn = cast(Callable[[Counts], Array], task.shared["relearn"])
    rows = pa.Table.from_batches(holdout.training()).select(counted_columns(task.spec))
    rng = np.random.default_rng([task.seed, 2])
    size = min((len(rows) + 1) // 2, MOST_REFITTED)
    tables = []
    for _ in counted("learning again from half of the log", range(REFITS)):
        chosen = rows.take(rng.choice(len(rows), size, replace=False))
        (half,) = chosen.combine_chunks().to_batches()
        tables.append(learn(to_counts(task.spec, tally(task.spec, half))))
    return tables


def _in_contention(task: Task, tables: list[Array]) -> Array:
    """Marks ``[C, X, A]`` on the actions that some policy takes, and on those between or beside."""
    taken = np.any(tables, axis=0)
    grid = task.spec.actions[task.player]
    if not grid.numeric or grid.values.ndim > 1:
        return taken
    places = grid.values.argsort().argsort()
    least = np.where(taken, places, len(grid)).min(axis=2, keepdims=True)
    most = np.where(taken, places, 0).max(axis=2, keepdims=True)
    return (least - 1 <= places) & (places <= most + 1)


def _as_logged(data: Dataset, counts: Counts) -> list[Array]:
    """Each seat's policy. Only an exact copy lets the bound match rows across the stages."""
    steady = data.steady_seats()
    tables = []
    for seat in range(data.spec.players):
        if seat in steady:
            _, profile = data.behavior()[0]
            tables.append(profile[seat].table)
        else:
            tables.append(frequencies(counts.total(data.spec.axes.policy(seat))))
    return tables


def for_logged_rivals(task: Task, table: Array, holdout: Holdout, data: Dataset) -> Design:
    """Move the player's rows from actions that are out of contention to those that it will take.

    Args:
        task: A log of one move, which a learner of profit has learned from.
        table: The learned policy ``[C, X, A]``.
        holdout: The learner's split. The rows that certify must not shape what is logged.
        data: The log as it was given.

    Returns:
        One profile, in which the rivals play as logged.
    """
    policies = [table, *_relearned(task, holdout)]
    kept = np.where(_in_contention(task, policies), 1, EXPLORATION) / table.shape[2]
    freed = 1 - kept.sum(axis=2, keepdims=True)
    tables = _as_logged(data, holdout.counts())
    tables[task.player] = kept + freed.clip(0) * np.mean(policies, axis=0)
    return [tables]
