"""Sets some independent episodes aside, so that a policy can be certified on rows that it never saw."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.data import counts
from pplearn.guarantees.assumptions import Review, clustered
from pplearn.task import Task

SHARE = 0.3
LEAST_HELD = 10
MOST_HELD = 250_000


class Holdout:
    """Which rows are held out depends on the seed and on their positions or clusters, and on nothing else.

    None are where nothing could be certified anyway.
    """

    def __init__(self, task: Task, review: Review) -> None:
        self._data, self._independent = task.data, review.independent
        units = len(review.independent)
        size = min(int(SHARE * units), MOST_HELD)
        self.size = 0 if review.obstacle or size < LEAST_HELD else size
        self._order = np.random.default_rng([task.seed, 1]).choice(units, self.size, replace=False)

    def _marked(self, batches: Iterator[pa.RecordBatch]) -> Iterator[tuple[pa.RecordBatch, Array]]:
        positions, start = np.sort(self._order), 0
        for batch in batches:
            held = np.zeros(len(batch), bool)
            held[positions[slice(*positions.searchsorted([start, start + len(batch)]))] - start] = (
                True
            )
            start += len(batch)
            yield batch, held

    @cached_property
    def held(self) -> pa.Table:
        """The held-out rows, in random order."""
        rows = pa.Table.from_batches(
            [batch.filter(held) for batch, held in self._marked(self._independent.batches())]
        )
        return rows.take(self._order.argsort().argsort())

    def training(self) -> Iterator[pa.RecordBatch]:
        """Every other row, less those that share a cluster with a held-out one."""
        if not clustered(self._data):
            return (batch.filter(~held) for batch, held in self._marked(self._data.batches()))
        clusters = np.asarray(self.held["cluster"])
        return (
            batch.filter(~np.isin(batch["cluster"], clusters)) for batch in self._data.batches()
        )

    def counts(self) -> counts.Counts:
        """The counts of the training rows."""
        spec = self._data.spec
        tallies = (counts.tally(spec, batch) for batch in self.training() if len(batch))
        return counts.to_counts(spec, counts.merge(spec, tallies))
