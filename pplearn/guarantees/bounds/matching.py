"""A bound against the logged rivals without the rules, from logged rewards in like situations.

Held-out episodes supply the situations in turn, and the policy draws an action for each. The reward
is taken from a held-out row with that situation and action, and no row is used twice. Where none is
left, it is minus infinity. So the rewards are independent draws of the policy's own, or less.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.sampling import Categorical, stream
from ppenvs.data.format import row_codes
from pplearn.claims import Assumption, Bounds, Certifier, Estimate
from pplearn.guarantees.assumptions import OF_EVERY_BOUND, OF_LOGGED_REWARDS
from pplearn.guarantees.bounds.betting import mean_at_least
from pplearn.guarantees.bounds.departures import after_departures, owed_to_wins
from pplearn.guarantees.holdout import Holdout
from pplearn.guarantees.review import Review


def _match(wanted: Sequence[Array], logged: Sequence[Array], rewards: Array, reuse: bool) -> Array:
    """The k-th request for some codes gets the k-th reward logged with them.

    With ``reuse``, each combination of codes is logged once, and every request gets its reward.
    """
    requests = pd.DataFrame(dict(enumerate(wanted)))
    supply = pd.DataFrame(dict(enumerate(logged)))
    if not reuse:
        for frame in (requests, supply):
            frame["turn"] = frame.groupby(list(frame), sort=False).cumcount()
    matched = requests.merge(supply.assign(reward=rewards), how="left")
    return matched["reward"].fillna(-np.inf).to_numpy()


@dataclass(frozen=True)
class MatchingCertifier(Certifier):
    """Bounds a policy's mean reward against the logged rivals, by matching held-out episodes.

    Attributes:
        review: The log's review.
        holdout: The episodes that the learner did not see.
        table: The policy ``[C, X, A]``.
        estimate: Computes a model's estimate of the value, which caps the bound.
    """

    review: Review
    holdout: Holdout
    table: Array
    estimate: Callable[[], Estimate]

    assumes = OF_EVERY_BOUND | OF_LOGGED_REWARDS | {Assumption.STEADY_RIVALS}
    worst_case = False

    def floor(self) -> float:
        task = self.review.task
        return task.spec.reward_ranges[task.player][0]

    def obstacle(self) -> str | None:
        return self.holdout.obstacle()

    def _situations(self, rows: pa.Table) -> tuple[list[Array], list[Array]]:
        """The codes ``[n]`` of each axis: as logged, and with an action that the policy draws."""
        task, axes = self.review.task, self.review.task.spec.axes
        logged = row_codes(task.spec, rows)
        seen = tuple(logged[axis] for axis in axes.observation(task.player))
        observations = np.ravel_multi_index(seen, self.table.shape[:2])
        wanted = list(logged)
        drawn = Categorical(self.table).draw(stream(task.seed, 1), len(rows), observations)
        wanted[axes.action(task.player)] = drawn
        return logged, wanted

    def _by_cell(self) -> Array:
        """Rewards that match the whole situation, rivals included."""
        task, held = self.review.task, self.holdout.held
        logged, wanted = self._situations(held)
        if task.spec.deterministic:
            return _match(wanted, task.counts.codes, task.counts.mean(task.player), reuse=True)
        return _match(wanted, logged, self._rewards(held), reuse=False)

    def _by_own_play(self) -> Array | None:
        """Rewards that match only what the player saw, or None where that is not valid.

        It needs actions that were independent of the rivals': throughout, or within each stage.
        """
        task, held = self.review.task, self.holdout.held
        if self.review.actions_independent:
            stages = []
        elif all(segment.profiles == 1 for segment in task.data.provenance.segments):
            stages = [self.holdout.stages()]
        else:
            return None
        logged, wanted = (self._own_play(codes) for codes in self._situations(held))
        return _match([*stages, *wanted], [*stages, *logged], self._rewards(held), reuse=False)

    def _rewards(self, rows: pa.Table) -> Array:
        return np.asarray(rows[f"reward_{self.review.task.player}"], float)

    def _own_play(self, codes: Sequence[Array]) -> tuple[Array, ...]:
        task = self.review.task
        return tuple(codes[axis] for axis in task.spec.axes.policy(task.player))

    def _cells_in_turn(self, rows: pa.Table) -> Array:
        """``[n]``: the mean reward of the policy's cell in each row, plus the row's own luck."""
        task, counts = self.review.task, self.review.task.counts
        logged, wanted = self._situations(rows)
        means = counts.mean(task.player)
        luck = self._rewards(rows) - _match(logged, counts.codes, means, reuse=True)
        return np.maximum(_match(wanted, counts.codes, means, reuse=True), self.floor()) + luck

    def _own_play_in_turn(self, rows: pa.Table) -> Array:
        """``[n]``: the mean reward of the policy's own play, plus each row's share in that mean.

        These are the terms of the doubly robust estimate (Dudík, Langford and Li, 2011).
        """
        played = self._own_play(row_codes(self.review.task.spec, rows))
        rewards = self._rewards(rows)
        visits, totals = np.zeros((2, *self.table.shape))
        np.add.at(visits, played, 1)
        np.add.at(totals, played, rewards)
        means = np.where(visits > 0, totals / np.maximum(visits, 1), self.floor())
        seen = played[:-1]
        importance = self.table[played] * visits.sum(axis=-1)[seen] / visits[played]
        return (self.table * means).sum(axis=-1)[seen] + importance * (rewards - means[played])

    def owed_to_extra_wins(self) -> float:
        review = self.review
        if not review.unranked_weights:
            return 0.0
        return owed_to_wins(self._own_play_in_turn(review.untrusted), review.unranked_weights)

    def bounds(self, delta: float) -> Bounds:
        ways = [(self._by_cell(), self._cells_in_turn)]
        by_own_play = self._by_own_play()
        if by_own_play is not None:
            ways.append((by_own_play, self._own_play_in_turn))
        values, rows = [], self.review.untrusted
        for rewards, in_turn in ways:
            value = mean_at_least(rewards, self.floor(), delta / len(ways))
            if rows is not None and value > self.floor():
                value = after_departures(self.review, value, in_turn(rows), delta)
            values.append(value)
        # Lowering a bound keeps it valid, and this stops it from contradicting the estimate.
        return Bounds(min(max(values), self.estimate().value), basis=self.holdout.basis())
