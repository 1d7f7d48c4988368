"""A policy's worst case under known zero-sum rules, by replaying it against each rival action."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppenvs.core.checks import Array
from pplearn.claims import Assumption, Bounds, Certifier
from pplearn.guarantees.assumptions import OF_EVERY_BOUND
from pplearn.guarantees.bounds.betting import BETS, highest_refuted
from pplearn.guarantees.bounds.departures import after_departures
from pplearn.guarantees.columns import codes, groups
from pplearn.guarantees.holdout import Holdout
from pplearn.models.profit.replay import MOST_REPLAYED, Replay

LEAST_WIDTH = 1000  # caps the rows at 50,000, since the bound passes over them 160 times


class RivalDeviations:
    """What a policy would have earned in each episode, had the rival played each of its actions.

    Args:
        replay: Episodes in random order. Of very many, the first are used.
        table: The policy ``[C, X, A]``.
        whole: Whether to use them all, however many. They may then be in any order.

    Attributes:
        floor: The least that the policy can earn in an episode.
        rewards: ``[episodes, A']``.
        observations: ``[episodes]``: a code for what the rival saw.
    """

    def __init__(self, replay: Replay, table: Array, whole: bool = False) -> None:
        pairs = np.count_nonzero(table, axis=2).max() * len(replay.actions)
        rows = replay.rows.slice(0, None if whole else MOST_REPLAYED // max(pairs, LEAST_WIDTH))
        replay = replace(replay, spec=replace(replay.spec, symmetric=False), rows=rows)
        self.floor = replay.floor(table)
        self.rewards = np.stack([replay.rewards(table, bid) for bid in replay.actions], axis=1)
        self.observations = groups(codes(rows, "context"), codes(rows, f"type_{1 - replay.player}"))

    def _totals(self, values: Array) -> Array:
        """``[observations, A']``: the sums of ``values`` ``[episodes, A']``."""
        return np.stack([np.bincount(self.observations, column) for column in values.T], axis=1)

    def at_least(self, delta: float) -> float:
        """Bound the worst case of a policy that was learned on other rows.

        The rival's true best response is one fixed policy, so the bets of ``betting.py`` are valid
        against it. Their wealth is at least that against the rival's best answers to these rows.

        Args:
            delta: The greatest chance that the bound is false.

        Returns:
            The bound.
        """
        excess = np.maximum(self.rewards - self.floor, 0)

        def log_wealth(mean: float) -> Array:
            totals = (self._totals(np.log1p(bet * (excess / mean - 1))) for bet in BETS)
            return np.array([[total.min(axis=1).sum()] for total in totals])

        return self.floor + highest_refuted(log_wealth, float(excess.max()), delta)

    def against_best_answers(self) -> Array:
        """``[episodes]``: the rewards when the rival answers these very episodes."""
        answers = self._totals(self.rewards).argmin(axis=1)[self.observations]
        return np.asarray(self.rewards[np.arange(len(answers)), answers])

    def bracket(self) -> tuple[float, float, float]:
        """Estimate the worst case from both sides.

        Returns:
            The mean when the rival answers the rows that it is scored on, which is too low on
            average; the mean when it answers the other half, which is too high; and their
            standard error.
        """
        episodes = np.arange(len(self.observations))
        halves = episodes % 2
        even, odd = (self._totals(self.rewards * (halves == half)[:, None]) for half in (0, 1))
        blind_answers = np.argmin([even, odd], axis=2)[1 - halves, self.observations]
        low = self.against_best_answers()
        high = self.rewards[episodes, blind_answers]
        return float(low.mean()), float(high.mean()), float(low.std() / np.sqrt(len(low)))


@dataclass(frozen=True)
class WorstCaseCertifier(Certifier):
    """Bounds a policy's worst case and exploitability under known zero-sum rules.

    Half of delta bounds the policy's worst case, and half the rival's, and so the game's value.

    Attributes:
        training: The replay of the rows that the learner saw.
        holdout: The episodes that it did not see.
        tables: Both seats' policies ``[C, X, A]``.
    """

    training: Replay
    holdout: Holdout
    tables: Sequence[Array]

    assumes = OF_EVERY_BOUND | {Assumption.RIVAL_TYPES_LOGGED}
    worst_case = True

    def floor(self) -> float:
        return self.training.floor(self.tables[self.training.player])

    def obstacle(self) -> str | None:
        return self.holdout.obstacle()

    def bounds(self, delta: float) -> Bounds:
        held, player = self.training.on(self.holdout.held), self.training.player
        ours = RivalDeviations(held, self.tables[player])
        theirs = RivalDeviations(replace(held, player=1 - player), self.tables[1 - player])
        value = ours.at_least(delta / 2)
        gap = max(-theirs.at_least(delta / 2) - value, 0.0)
        # The game's value moves with the policy's, so a departure leaves the gap about the same.
        review = self.holdout.review
        if review.untrusted is not None:
            in_turn = RivalDeviations(held.on(review.untrusted), self.tables[player], whole=True)
            value = after_departures(review, value, in_turn.against_best_answers(), delta / 2)
        return Bounds(value, gap, self.holdout.basis())
