"""The parts of a log on grids that a report shows."""

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.grids import spaced_codes
from pplearn.offline.fitting import Result

SAMPLED_ROWS = 200_000  # the first of a log, which are plenty for a share or a picture


def sampled_rows(result: Result) -> pa.Table:
    """As many rows of the log of ``result`` as a page needs."""
    data = result.task.data
    return data.head(min(len(data), SAMPLED_ROWS)).to_arrow()


def busiest_contexts(result: Result, most: int) -> Array:
    """The codes of the ``most`` contexts with the most rows in the log of ``result``, in order."""
    contexts, rows = result.task.counts.contexts()
    return np.sort(contexts[np.argsort(-rows, kind="stable")[:most]])


def shown_observations(result: Result, most: int) -> tuple[Array, Array]:
    """The busiest contexts of ``result`` and a spread of its types, for ``most`` rows at most."""
    types = result.own_types[spaced_codes(len(result.own_types), most)]
    return busiest_contexts(result, most // len(types)), types


def own_seats(result: Result) -> list[int]:
    """The seats whose logged play is like the player's: all, in a file of interchangeable ones."""
    task = result.task
    pooled = task.spec.symmetric and task.data.provenance.imports
    return list(range(task.spec.players)) if pooled else [task.player]


def logged_counts(result: Result, context: int) -> Array:
    """``[X, A]``: how often the player of ``result`` took each action in a ``context``."""
    spec, counts, player = result.task.spec, result.task.counts, result.task.player
    contexts, types, actions = spec.axes.split(counts.codes)
    here = np.flatnonzero(contexts == context)
    times = np.zeros((len(spec.types[player]), len(spec.actions[player])))
    for seat in own_seats(result):
        np.add.at(times, (types[seat][here], actions[seat][here]), counts.visits[here])
    return times
