"""The parts of a log on grids that a report shows."""

from typing import cast

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.grids import middle_codes, spaced_codes
from pplearn.offline.fitting import Result

SAMPLED_ROWS = 200_000  # which are plenty for a share or a picture
MANY_CONTEXTS = 64  # more than a long table can list
FEW_VISITS = 5  # rows in a context, on average, which are too few to show its play


def sampled_rows(result: Result) -> pa.Table:
    """As many rows as a page needs, from all over the log of ``result``, which may be sorted."""
    data, shared = result.task.data, result.task.shared
    if "sampled rows" not in shared:
        sample = data if len(data) <= SAMPLED_ROWS else data.sample(SAMPLED_ROWS)
        shared["sampled rows"] = sample.to_arrow()
    return cast(pa.Table, shared["sampled rows"])


def contexts_seldom_repeat(result: Result) -> bool:
    """Whether the log of ``result`` has many contexts, and hardly any rows in each."""
    contexts, rows = result.task.counts.contexts()
    return len(contexts) > MANY_CONTEXTS and rows.mean() < FEW_VISITS


def shown_contexts(result: Result, most: int) -> Array:
    """The codes of the ``most`` busiest contexts of ``result``, or a spread of equally busy."""
    contexts, rows = result.task.counts.contexts()
    if len(contexts) <= most or contexts_seldom_repeat(result):
        return contexts[middle_codes(len(contexts), most)]
    least = np.sort(rows)[-most]
    busier, level = contexts[rows > least], contexts[rows == least]
    return np.union1d(busier, level[middle_codes(len(level), most - len(busier))])


def shown_observations(result: Result, most: int) -> tuple[Array, Array]:
    """Some contexts of ``result`` and a spread of its types, for ``most`` rows at most."""
    for_each = most if len(result.task.spec.contexts) == 1 else most // 2
    types = result.own_types[spaced_codes(len(result.own_types), for_each)]
    return shown_contexts(result, most // len(types)), types


def own_seats(result: Result) -> list[int]:
    """The seats whose logged play is like the player's: all, in a file of interchangeable ones."""
    task = result.task
    pooled = task.spec.symmetric and task.data.provenance.imports
    return list(range(task.spec.players)) if pooled else [task.player]


def logged_counts(result: Result, context: int | None) -> Array:
    """``[X, A]``: how often the player of ``result`` took each action in a ``context``, or all."""
    spec, counts, player = result.task.spec, result.task.counts, result.task.player
    contexts, types, actions = spec.axes.split(counts.codes)
    here = slice(None) if context is None else np.flatnonzero(contexts == context)
    times = np.zeros((len(spec.types[player]), len(spec.actions[player])))
    for seat in own_seats(result):
        np.add.at(times, (types[seat][here], actions[seat][here]), counts.visits[here])
    return times
