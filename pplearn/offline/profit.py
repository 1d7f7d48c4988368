"""Learners for a player's own reward, with any number of players. ``docs/general-sum.md`` explains them.

Both learn on 70% of the log. The rest certifies the policy's mean reward against rivals who behave
as logged.
"""

from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from math import inf

import numpy as np
import pyarrow as pa
from scipy.special import ndtri, stdtrit

from ppenvs.core.checks import Array, normalize
from ppenvs.mechanisms.named import Mechanism
from ppenvs.policies import Policy, TablePolicy
from pplearn.claims import Certificate, Estimate
from pplearn.guarantees.assumptions import review
from pplearn.guarantees.betting import best_bet, mean_at_least
from pplearn.guarantees.dependence import informed_seat
from pplearn.guarantees.holdout import Holdout
from pplearn.guarantees.worst_case import Answers
from pplearn.models.replay import Replay
from pplearn.solvers.solving import GENERAL_TOLERANCE, warn_if_missed
from pplearn.task import Learned, Task

FOLDS = 5
MOST_CROSS_VALIDATED = (
    20_000  # rows; on more, a policy's fit to its own training rows hardly flatters it
)
PILOT_ROWS = 50_000
NEGLIGIBLE = 1e-3  # a smaller probability is left over from the solver's path
WORST_CASE = "worst case over every rival policy on the same grids"
AGAINST_LOGGED = (
    "mean reward an episode against rivals who behave as logged and do not react to the policy"
)


class Study(ABC):
    """One log, split in two, and a way to work out what a policy would have earned in it."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.review = review(task, replayed="rules" in task.data.header.details)
        self.holdout = Holdout(task, self.review)

    @abstractmethod
    def best_response(self) -> Array: ...

    @abstractmethod
    def equilibrium(self, tolerance: float) -> tuple[list[Array], float]: ...

    @abstractmethod
    def bound(self, table: Array) -> float:
        """What the policy's mean reward exceeds with probability 1 - delta, from the held-out rows."""

    @abstractmethod
    def estimate(self, table: Array, responded: bool) -> Estimate:
        """``responded`` says that the policy is ``best_response``'s, which fits its training rows best."""

    def policy(self, table: Array) -> Policy:
        return TablePolicy(self.task.spec, self.task.player, table)

    def _interval(self, value: float, error: float, source: str) -> Estimate:
        units, (low, high) = (
            len(self.review.independent),
            self.task.spec.reward_ranges[self.task.player],
        )
        margin = float(stdtrit(units - 1, 1 - self.task.delta / 2) * error) if units > 1 else inf
        label = f"The policy's {AGAINST_LOGGED}, from {source}."
        if self.review.correlated:
            label += " The logged players' actions were correlated, so if rivals do react, this may be far too high."
        return Estimate(value, max(value - margin, low), min(value + margin, high), label)

    def certify(self, table: Array) -> Certificate:
        task, text = self.task, self.review.text
        low = task.spec.reward_ranges[task.player][0] if task.spec.range_declared else -inf
        if not self.holdout.size:
            why = (
                self.review.obstacle
                or "There are too few independent episodes to certify anything."
            )
            return Certificate(low, None, task.delta, f"{why} {text}", trivial=True)
        value = max(self.bound(table), low)
        scope = (
            f"The bound is on the policy's {AGAINST_LOGGED}, and on nothing else. "
            f"It comes from {self.holdout.size:,} episodes that the learner did not see."
        )
        return Certificate(value, None, task.delta, f"{scope} {text}", trivial=value <= low)

    def learned(self, table: Array, responded: bool, **details: float) -> Learned:
        details["held_out"] = self.holdout.size
        return Learned(
            self.policy(table),
            partial(self.certify, table),
            partial(self.estimate, table, responded),
            details,
        )


class KnownRules(Study):
    def __init__(self, task: Task) -> None:
        super().__init__(task)
        self.mechanism = Mechanism(
            **task.data.header.details["rules"], objective=task.spec.objective
        )
        self.replay = Replay(
            task.spec, self.mechanism, task.player, pa.Table.from_batches(self.holdout.training())
        )

    def best_response(self) -> Array:
        return self.replay.best_response()

    def equilibrium(self, tolerance: float) -> tuple[list[Array], float]:
        from pplearn.offline.known_rules import solve_rules

        return solve_rules(self.holdout.counts(), self.mechanism, tolerance)

    def policy(self, table: Array) -> Policy:
        return self.replay.policy(table)

    def bound(self, table: Array) -> float:
        floor, training = self.replay.floor(table), self.replay.rows
        samples = (
            training.take(np.arange(0, len(training), 1 + len(training) // PILOT_ROWS)),
            self.holdout.held,
        )
        pilot, held = (self.replay.on(rows).rewards(table) for rows in samples)
        bound = mean_at_least(
            held, floor, self.task.delta, best_bet(pilot, floor, len(held), self.task.delta)
        )
        # Lowering a bound keeps it valid. This stops a lucky draw of held-out rows from outbidding the whole log.
        both = np.concatenate([pilot, held])
        return max(floor, min(bound, float(both.mean() - 3 * both.std() / np.sqrt(len(both)))))

    def estimate(self, table: Array, responded: bool) -> Estimate:
        rows = self.task.data.to_arrow()
        units = (
            np.asarray(rows["cluster"]) if "cluster" in rows.column_names else np.arange(len(rows))
        )
        rewards, count = self.replay.on(rows).rewards(table), int(units.max()) + 1
        if responded and FOLDS <= len(rows) <= MOST_CROSS_VALIDATED:
            folds = (units if count >= FOLDS else np.arange(len(rows))) % FOLDS
            for scored in (folds == fold for fold in range(FOLDS)):
                refitted = self.replay.on(rows.filter(~scored)).best_response()
                rewards[scored] = self.replay.on(rows.filter(scored)).rewards(refitted)
        value = float(rewards.mean())
        error = np.sqrt(
            np.square(np.bincount(units, rewards - value)).sum() * count / max(count - 1, 1)
        ) / len(rows)
        return self._interval(
            value, error, f"replaying the log under the {self.mechanism.name} rules"
        )

    def certify_worst_case(self, tables: list[Array]) -> Certificate:
        """Zero-sum: half of delta bounds the policy's worst case, and half the rival's, and so the game's value."""
        task, (low, high) = self.task, self.task.spec.reward_ranges[self.task.player]
        if not self.holdout.size:
            return replace(self.certify(tables[task.player]), exploitability_at_most=high - low)
        held = [replace(self.replay, player=seat, rows=self.holdout.held) for seat in (0, 1)]
        bounds = [
            Answers(replay, table).at_least(task.delta / 2)
            for replay, table in zip(held, tables, strict=True)
        ]
        value, text = (
            max(bounds[task.player], low),
            f"The value is the policy's {WORST_CASE}. {self.review.text}",
        )
        return Certificate(value, max(-sum(bounds), 0.0), task.delta, text, trivial=value <= low)

    def estimate_worst_case(self, tables: list[Array]) -> Estimate:
        rows = self.review.independent.to_arrow()
        rows = rows.take(np.random.default_rng(self.task.seed).permutation(len(rows)))
        low, high, error = Answers(self.replay.on(rows), tables[self.task.player]).bracket()
        margin = float(ndtri(1 - self.task.delta / 2)) * error
        label = f"The policy's {WORST_CASE}, from replaying the log under the {self.mechanism.name} rules."
        return Estimate((low + high) / 2, low - margin, high + margin, label)


class UnknownRules(Study):
    def __init__(self, task: Task) -> None:
        from pplearn.offline.unknown_rules import Model

        super().__init__(task)
        self.model = Model(self.holdout.counts(), task.player, task.seed, self.review.correlated)

    def best_response(self) -> Array:
        return self.model.best_response()

    def equilibrium(self, tolerance: float) -> tuple[list[Array], float]:
        from pplearn.offline.unknown_rules import solve_estimated

        return solve_estimated(self.model, self.task.seed, tolerance)

    def bound(self, table: Array) -> float:
        from pplearn.guarantees.matching import matched_rewards

        task, held = self.task, self.holdout.held
        profiles = task.data.header.details.get("behavior")
        independent = (
            len(profiles) == 1
            if isinstance(profiles, list)
            else informed_seat(task.spec, held) is None
        )
        sequences, floor = (
            matched_rewards(task, held, table, independent),
            task.spec.reward_ranges[task.player][0],
        )
        bound = max(
            mean_at_least(rewards, floor, task.delta / len(sequences)) for rewards in sequences
        )
        return min(
            bound, self.model.value(table, len(self.review.independent))[0]
        )  # lowering it keeps it valid

    def estimate(self, table: Array, responded: bool) -> Estimate:
        value, error = self.model.value(table, len(self.review.independent))
        return self._interval(value, error, "a regression on the logged rewards")


def _study(task: Task) -> Study:
    return KnownRules(task) if "rules" in task.data.header.details else UnknownRules(task)


def uncertified(task: Task) -> Certificate:
    """For another learner's policy on a general-sum log."""
    low = task.spec.reward_ranges[task.player][0] if task.spec.range_declared else -inf
    why = "This learner saw every episode, so none is left to certify it. Methods auto and best_response hold some out."
    return Certificate(low, None, task.delta, why, trivial=True)


def best_response(task: Task) -> Learned:
    """The policy with the highest pessimistic reward against rivals who behave as logged."""
    study = _study(task)
    return study.learned(study.best_response(), responded=True)


def equilibrium(task: Task) -> Learned:
    """The player's policy in an equilibrium of the game in which each player has its own pessimistic reward."""
    study = _study(task)
    tolerance = GENERAL_TOLERANCE * max(high - low for low, high in task.spec.reward_ranges)
    tables, gap = study.equilibrium(tolerance)
    warn_if_missed(gap, 10 * tolerance)
    tables = [
        normalize(np.where(t >= NEGLIGIBLE * t.max(axis=2, keepdims=True), t, 0.0)) for t in tables
    ]
    learned = study.learned(tables[task.player], responded=False, gap=gap)
    if isinstance(study, KnownRules) and task.spec.zero_sum:
        certify, estimate = (
            partial(study.certify_worst_case, tables),
            partial(study.estimate_worst_case, tables),
        )
        return replace(learned, certify=certify, estimate=estimate)
    return learned
