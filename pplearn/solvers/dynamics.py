"""Learning rules that players of a general-sum game follow against each other."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.decisions import Decisions
from ppenvs.payoffs import Payoff
from pplearn.solvers.groups import Groups

CHECK_EVERY = 25
"""Iterations between profiles that are put up for measurement, which costs about two of them."""
AVERAGING = 2
POSITIVE_POWER = 1.5
NEGATIVE_DISCOUNT = 0.5
"""Brown and Sandholm's (2019) choices for discounted regret minimisation: γ = 2, α = 1.5, β = 0."""
RESTARTS = (4, 16, 40)
"""The iterations at which regrets are dropped. Those of wild opening bids would drown all later
ones of a type that rarely wins, and by the last of these the bids are of the right size."""
FORGETTING = 3
"""Iteration t keeps t / (t + FORGETTING) of the logits, so about a run's last quarter counts."""
LEAST_LOGIT = -200
"""Keeps probabilities, and products of a few of them, clear of the slow denormal numbers."""


class LearningRule(ABC):
    """One player's rule for turning each action's advantage into its next policy.

    Args:
        decisions: The player's strategy set.

    Attributes:
        decisions: The same.
        policy: The present policy ``[C, X, A]``, which starts uniform.
    """

    def __init__(self, decisions: Decisions) -> None:
        self.decisions = decisions
        self.policy = decisions.uniform()
        self._total = np.zeros(decisions.shape)

    @abstractmethod
    def update(self, advantages: Array, t: int) -> None:
        """Replaces ``policy`` with a new array.

        Args:
            advantages: ``[C, X, A]``: what each action gains over ``policy``, or 0 if illegal.
            t: The iteration, counted from 1.
        """


class DiscountedRegretMatching(LearningRule):
    """Regret matching with the discounts of discounted CFR, and early restarts."""

    def update(self, advantages: Array, t: int) -> None:
        """Plays in proportion to the positive regrets, and as before where there are none."""
        if t in RESTARTS:
            self._total[:] = 0
        self._total += advantages
        growth = t**POSITIVE_POWER
        self._total *= np.where(self._total > 0, growth / (growth + 1), NEGATIVE_DISCOUNT)
        positive = np.maximum(self._total, 0)
        has_regret = positive.any(axis=-1, keepdims=True)
        self.policy = np.where(has_regret, self.decisions.policy(positive), self.policy)


class OptimisticWeights(LearningRule):
    """Optimistic multiplicative weights that forget, which damps the cycles of mixed equilibria.

    Args:
        decisions: The player's strategy set.
        step: The step size, for advantages scaled by the widest spread seen at an observation.
    """

    def __init__(self, decisions: Decisions, step: float) -> None:
        super().__init__(decisions)
        self._step = step
        self._spread: Array | float = 1e-300

    def update(self, advantages: Array, t: int) -> None:
        """Counts the latest advantages twice, once as a guess at the next."""
        self._spread = np.maximum(self._spread, np.ptp(advantages, axis=-1, keepdims=True))
        push = self._step * advantages / self._spread
        self._total = self._total * t / (t + FORGETTING) + push
        logits = self.decisions.masked(self._total + push, -np.inf)
        logits -= logits.max(axis=-1, keepdims=True)
        self.policy = self.decisions.policy(np.exp(np.maximum(logits, LEAST_LOGIT)))


def self_play(
    payoffs: Sequence[Payoff], rules: Sequence[LearningRule], groups: Groups | None = None
) -> Iterator[tuple[list[Array], list[Array]]]:
    """Lets the players update in turn, without end.

    Args:
        payoffs: Each player's own.
        rules: Each player's, or one that plays every seat of a symmetric game.
        groups: The seats that each of ``rules`` plays, if it is neither of those.

    Yields:
        At every check, the latest and the average policy ``[C, X, A]`` of each of ``rules``.
    """
    groups = groups or Groups.plain(len(payoffs), len(rules))
    plans = [rule.decisions.plan(rule.policy) for rule in rules]
    totals = [np.zeros_like(plan) for plan in plans]
    for t in count(1):
        for group, (seat, rule) in enumerate(zip(groups.leaders, rules, strict=True)):
            q = payoffs[seat].q(seat, groups.seated(plans))
            rule.update(rule.decisions.advantages(q, rule.policy), t)
            plans[group] = rule.decisions.plan(rule.policy)
            totals[group] += t**AVERAGING * plans[group]
        if t % CHECK_EVERY == 0:
            latest = [rule.policy for rule in rules]
            average = [rule.decisions.policy(totals[group]) for group, rule in enumerate(rules)]
            yield latest, average
