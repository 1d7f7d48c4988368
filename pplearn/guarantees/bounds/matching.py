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
from ppenvs.data.format import code_columns
from pplearn.claims import Assumption, Bounds, Certifier, Estimate
from pplearn.guarantees.assumptions import OF_EVERY_BOUND, OF_LOGGED_REWARDS
from pplearn.guarantees.bounds.betting import mean_at_least
from pplearn.guarantees.bounds.departures import after_departures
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
        logged = [np.asarray(rows[name]) for name in code_columns(task.spec)]
        seen = tuple(logged[axis] for axis in axes.observation(task.player))
        observations = np.ravel_multi_index(seen, self.table.shape[:2])
        wanted = list(logged)
        drawn = Categorical(self.table).draw(stream(task.seed, 1), len(rows), observations)
        wanted[axes.action(task.player)] = drawn
        return logged, wanted

    def _sequences(self) -> list[Array]:
        """Rewards that match the whole situation, rivals included, and only what the player saw.

        The second kind is valid only if the player's actions were independent of the rivals':
        throughout, or else within each stage.
        """
        task, held = self.review.task, self.holdout.held
        logged, wanted = self._situations(held)
        rewards = np.asarray(held[f"reward_{task.player}"])
        if task.spec.deterministic:
            counts = task.counts
            sequences = [_match(wanted, counts.codes, counts.mean(task.player), reuse=True)]
        else:
            sequences = [_match(wanted, logged, rewards, reuse=False)]
        own_axes = task.spec.axes.policy(task.player)
        own_play, request = ([codes[axis] for axis in own_axes] for codes in (logged, wanted))
        if self.review.actions_independent:
            sequences.append(_match(request, own_play, rewards, reuse=False))
        elif all(segment.profiles == 1 for segment in task.data.provenance.segments):
            stages = self.holdout.stages()
            sequences.append(_match([stages, *request], [stages, *own_play], rewards, reuse=False))
        return sequences

    def _in_turn(self, rows: pa.Table, usual: float) -> Array:
        """``[n]``: about what the policy earns in each of ``rows``, with the mean ``usual``.

        It varies with the mean reward of the policy's cell, if that was logged, and with the luck
        that the row itself had.
        """
        task, counts = self.review.task, self.review.task.counts
        logged, wanted = self._situations(rows)
        means = counts.mean(task.player)
        luck = np.asarray(rows[f"reward_{task.player}"]) - _match(logged, counts.codes, means, True)
        rewards = _match(wanted, counts.codes, means, reuse=True)
        known = np.isfinite(rewards)
        if known.any():
            luck += np.where(known, rewards - rewards[known].mean(), 0)
        return np.asarray(usual + luck - luck.mean())

    def bounds(self, delta: float) -> Bounds:
        floor, sequences = self.floor(), self._sequences()
        value = max(mean_at_least(rewards, floor, delta / len(sequences)) for rewards in sequences)
        # Lowering a bound keeps it valid, and this stops it from contradicting the estimate.
        usual, rows = self.estimate().value, self.review.untrusted
        value = min(value, usual)
        if rows is not None:
            value = after_departures(self.review, value, self._in_turn(rows, usual), delta)
        return Bounds(value, basis=self.holdout.basis())
