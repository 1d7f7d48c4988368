"""Sets independent episodes aside, so that a policy can be certified on rows that it never saw."""

from collections.abc import Collection, Iterator
from functools import cached_property
from math import ceil

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.data import counts
from ppenvs.data.dataset import Dataset
from pplearn.claims import Assumption, Bounds, Certifier
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.review import Review

SHARE = 0.3  # a policy gains little from the last third of a log, and a bound needs it
LEAST_HELD = 10  # fewer could hardly lift a bound off its floor
MOST_HELD = 250_000  # more would tighten a bound by under half a percent of a reward's deviation


def _from_each_stage(ends: Array, share: float, rng: np.random.Generator) -> Array:
    """A share of each stage's rows, in random order, out of those that earlier fits held out.

    A policy that such a fit learned, and that later stages played, then owes them nothing.
    """
    chosen = []
    for start, rows in zip(ends[:-1], np.diff(ends), strict=True):
        held_alone = rng.choice(rows, min(int(SHARE * rows), MOST_HELD), replace=False)
        chosen.append(start + held_alone[: ceil(share * rows)])
    return rng.permutation(np.concatenate(chosen))


class Holdout:
    """A split of a log that depends only on the seed and on the rows' positions or clusters.

    Args:
        review: The log's review.
        assumes: What the bound will assume. If the log fails that, nothing is held out.

    Attributes:
        review: That review.
        size: The number of held-out episodes.
    """

    def __init__(self, review: Review, assumes: Collection[Assumption]) -> None:
        self.review = review
        units = len(review.independent)
        size = min(int(SHARE * units), MOST_HELD)
        self.size = 0 if size < LEAST_HELD or violation(review, assumes) else size
        rng = np.random.default_rng([review.task.seed, 1])
        ends = review.independent.provenance.boundaries
        in_stages = len(ends) > 2 and SHARE * np.diff(ends).min() >= LEAST_HELD
        if self.size and review.may_adapt and in_stages:
            self._order = _from_each_stage(ends, self.size / units, rng)
            self.size = len(self._order)
        else:
            self._order = rng.choice(units, self.size, replace=False)

    def _marked(self, data: Dataset) -> Iterator[tuple[pa.RecordBatch, Array]]:
        """Each batch, and which of its rows are held out."""
        positions, start = np.sort(self._order), 0
        for batch in data.batches():
            first, last = positions.searchsorted([start, start + len(batch)])
            held = np.zeros(len(batch), bool)
            held[positions[first:last] - start] = True
            start += len(batch)
            yield batch, held

    @cached_property
    def held(self) -> pa.Table:
        """The held-out rows, in random order."""
        batches = [batch.filter(held) for batch, held in self._marked(self.review.independent)]
        return pa.Table.from_batches(batches).take(self._order.argsort().argsort())

    def stages(self) -> Array:
        """``[size]``: the number of the log's segment that each of the ``held`` rows is in."""
        return self.review.independent.provenance.boundaries.searchsorted(self._order, "right")

    def training(self) -> Iterator[pa.RecordBatch]:
        """Every other row, less those that share a cluster with a held-out one."""
        data = self.review.task.data
        if not self.review.clustered:
            return (batch.filter(~held) for batch, held in self._marked(data))
        clusters = np.asarray(self.held["cluster"])
        return (batch.filter(~np.isin(batch["cluster"], clusters)) for batch in data.batches())

    def counts(self) -> counts.Counts:
        """The counts of the training rows."""
        spec = self.review.task.spec
        tallies = (counts.tally(spec, batch) for batch in self.training() if len(batch))
        return counts.to_counts(spec, counts.merge(spec, tallies))

    def obstacle(self) -> str | None:
        """Why too few episodes are held out for a bound, or None."""
        if self.size:
            return None
        units = "clusters" if self.review.clustered else "episodes"
        return (
            f"A bound needs at least {ceil(LEAST_HELD / SHARE)} independent {units}, and the log "
            f"has {len(self.review.independent)}: log more {units}."
        )

    def basis(self) -> str:
        """A sentence on which rows a bound comes from."""
        return f"The bound comes from {self.size:,} episodes that the learner did not see."


class NothingHeldOut(Certifier):
    """Stands for a learner that used every row of a general-sum log, and so has no bound."""

    assumes = frozenset()
    worst_case = False

    def floor(self) -> float:
        return -np.inf

    def obstacle(self) -> str:
        return (
            "This learner saw every episode, so none is left to certify it: use the method auto "
            "or best_response, which hold some out."
        )

    def bounds(self, delta: float) -> Bounds:
        return Bounds(self.floor())
