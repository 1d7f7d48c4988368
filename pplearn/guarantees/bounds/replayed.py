"""A bound against the logged rivals under known rules, from replaying held-out episodes."""

from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array
from pplearn.claims import Assumption, Bounds, Certifier
from pplearn.guarantees.assumptions import OF_EVERY_BOUND
from pplearn.guarantees.bounds.betting import best_bet, mean_at_least
from pplearn.guarantees.bounds.departures import after_departures, owed_to_wins
from pplearn.guarantees.checks.selection import best_rival_bids
from pplearn.guarantees.holdout import Holdout
from pplearn.models.profit.replay import Replay

PILOT_ROWS = 50_000  # training rows that choose the bet; more would not change it
CAP_ERRORS = 3  # about the bound's own margin on 30% of the rows, so the cap binds only on luck


@dataclass(frozen=True)
class ReplayCertifier(Certifier):
    """Bounds a policy's mean reward against the logged rivals, on raw values.

    Attributes:
        training: The replay of the rows that the learner saw.
        holdout: The episodes that it did not see.
        table: The policy ``[C, X, A]``.
    """

    training: Replay
    holdout: Holdout
    table: Array

    assumes = OF_EVERY_BOUND | {Assumption.STEADY_RIVALS}
    worst_case = False

    def floor(self) -> float:
        return self.training.floor(self.table)

    def obstacle(self) -> str | None:
        return self.holdout.obstacle()

    def owed_to_extra_wins(self) -> float:
        review = self.holdout.review
        if not review.unranked_weights:
            return 0.0
        rewards = self.training.on(review.untrusted).rewards(self.table)
        return owed_to_wins(rewards, review.unranked_weights)

    def bounds(self, delta: float) -> Bounds:
        floor, seen = self.floor(), self.training.rows
        sample = seen.take(np.arange(0, len(seen), 1 + len(seen) // PILOT_ROWS))
        pilot = self.training.on(sample).rewards(self.table)
        held = self.training.on(self.holdout.held).rewards(self.table)
        value = mean_at_least(held, floor, delta, best_bet(pilot, floor, len(held), delta))
        # Lowering a bound keeps it valid, and this stops a lucky holdout from outbidding the log.
        both = np.concatenate([pilot, held])
        cap = float(both.mean() - CAP_ERRORS * both.std() / np.sqrt(len(both)))
        value, review = min(value, cap), self.holdout.review
        if review.untrusted is not None:
            in_turn = self.training.on(review.untrusted)
            rival = best_rival_bids(in_turn.spec, in_turn.rules, in_turn.rows, in_turn.player)
            value = after_departures(review, value, in_turn.rewards(self.table), delta, rival)
        return Bounds(value, basis=self.holdout.basis())
