"""A policy's worst case under known zero-sum rules, by replaying it against each action of the rival."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from pplearn.guarantees.betting import BETS, highest_refuted
from pplearn.models.replay import MOST_REPLAYED, Replay


class Answers:
    """A policy's rewards ``[rows, A']`` had the rival played each action, and what the rival saw in each row."""

    def __init__(self, replay: Replay, table: Array) -> None:
        spec, rival = replace(replay.spec, symmetric=False), 1 - replay.player
        width = np.count_nonzero(table, axis=2).max() * len(replay.actions)
        replay = replace(
            replay, spec=spec, rows=replay.rows.slice(0, MOST_REPLAYED // max(width, 1000))
        )
        self.floor = replay.floor(table)
        self.rewards = np.stack(
            [replay.rewards(table, answer) for answer in replay.actions], axis=1
        )
        rows: pa.Table = replay.rows
        views = np.asarray(rows["context"], np.int64) * len(spec.types[rival]) + np.asarray(
            rows[f"type_{rival}"]
        )
        self.views = np.unique(views, return_inverse=True)[1]

    def _totals(self, values: Array) -> Array:
        return np.stack([np.bincount(self.views, column) for column in values.T], axis=1)

    def at_least(self, delta: float) -> float:
        """A bound that holds with probability 1 - ``delta`` if the policy was learned on other rows.

        The rival's true best response is one fixed policy, so the bets of ``betting.py`` are valid against it.
        Their wealth is at least that against the rival's best answers to these very rows.
        """
        excess = np.maximum(self.rewards - self.floor, 0)

        def wealth(mean: float) -> Array:
            return np.array(
                [
                    [self._totals(np.log1p(bet * (excess / mean - 1))).min(axis=1).sum()]
                    for bet in BETS
                ]
            )

        return self.floor + highest_refuted(wealth, float(excess.max()), delta)

    def bracket(self) -> tuple[float, float, float]:
        """Means that fall below and above the worst case on average, and their standard error.

        The first lets the rival answer the rows that it is scored on, and the second only the other half.
        """
        rows = np.arange(len(self.views))
        halves = [self._totals(self.rewards * (rows % 2 == half)[:, None]) for half in (0, 1)]
        seen = self.rewards[rows, np.add(*halves).argmin(axis=1)[self.views]]
        unseen = self.rewards[rows, np.argmin(halves, axis=2)[1 - rows % 2, self.views]]
        return float(seen.mean()), float(unseen.mean()), float(seen.std() / np.sqrt(len(rows)))
