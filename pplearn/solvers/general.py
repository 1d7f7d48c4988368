"""Approximate Bayes-Nash equilibria of general-sum games with any number of players.

No learning rule is known to converge in every such game. Two that fail on different games take turns, and
whatever they reach is measured against exact best responses.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import count, islice

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.payoffs import Payoff

CHECK_EVERY = 25
TURNS = (40, 40, 80, 160)  # the checks that each rule gets in each turn
POLISH = 0.01  # the first turn aims this far below the tolerance, which settles the types that rarely win
RESTARTS = (4, 16, 40)
LEAST_CHECKS = 3
STEPS = (30.0, 6.0)


def _regret_by_context(q: Array, policy: Array) -> Array:
    return ((q.max(axis=2, keepdims=True) - q) * policy).sum(axis=(1, 2))


def regret(q: Array, policy: Array) -> float:
    """What a best response to the Q-values ``q`` gains over ``policy``."""
    return float(_regret_by_context(q, policy).sum())


class Learner(ABC):
    """One player's rule for turning each action's advantage over its policy into its next policy."""

    def __init__(self, allowed: Array) -> None:
        self.allowed = allowed
        self.total = np.zeros(allowed.shape)
        self.policy = normalize(1.0 * allowed)

    @abstractmethod
    def update(self, advantage: Array, t: int) -> None: ...


class DiscountedMatching(Learner):
    """Regret matching with the discounts of Brown and Sandholm's DCFR. It has no step size.

    The first regrets are dropped: those of wild opening bids would drown all later ones of a type that rarely wins.
    """

    def update(self, advantage: Array, t: int) -> None:
        if t in RESTARTS:
            self.total[:] = 0
        self.total += advantage
        self.total *= np.where(self.total > 0, t**1.5 / (t**1.5 + 1), 0.5)
        positive = np.maximum(self.total, 0) * self.allowed
        self.policy = np.where(
            positive.any(axis=2, keepdims=True), normalize(positive), self.policy
        )


class OptimisticWeights(Learner):
    """Optimistic multiplicative weights that forget. Forgetting damps the cycles of mixed equilibria."""

    def __init__(self, allowed: Array, step: float) -> None:
        super().__init__(allowed)
        self.step = step
        self.scale = np.full((*allowed.shape[:2], 1), 1e-300)

    def update(self, advantage: Array, t: int) -> None:
        self.scale = np.maximum(self.scale, np.ptp(advantage, axis=2, keepdims=True))
        push = self.step * advantage / self.scale
        self.total = self.total * t / (t + 3) + push
        logits = np.where(self.allowed, self.total + push, -np.inf)
        self.policy = normalize(
            np.exp(np.maximum(logits - logits.max(axis=2, keepdims=True), -200)) * self.allowed
        )


def _play(payoffs: Sequence[Payoff], learners: Sequence[Learner]) -> Iterator[list[list[Array]]]:
    """Yields the latest and the average profile at every check. A lone learner plays every seat."""
    copies = len(payoffs) // len(learners)
    policies = [learner.policy for learner in learners]
    sums = [np.zeros_like(policy) for policy in policies]
    for t in count(1):
        for seat, learner in enumerate(learners):
            q = payoffs[seat].q(seat, policies * copies)
            learner.update(q - (q * learner.policy).sum(axis=2, keepdims=True), t)
            policies[seat] = learner.policy
            sums[seat] += t**2 * policies[seat]
        if t % CHECK_EVERY == 0:
            yield [policies * copies, [normalize(total) for total in sums] * copies]


def _gaps(payoffs: Sequence[Payoff], profile: Sequence[Array], masks: Sequence[Array]) -> Array:
    """Each context's total regret, when the seats that have ``masks`` stand for all."""
    total = np.zeros(len(profile[0]))
    for seat, mask in enumerate(masks):
        q = payoffs[seat].q(seat, profile)
        total += _regret_by_context(np.where(mask, q, q.min()), profile[seat])
    return total * len(payoffs) / len(masks)


def equilibrium(
    payoffs: Sequence[Payoff],
    tolerance: float,
    symmetric: bool = False,
    allowed: Sequence[Array] | None = None,
) -> tuple[list[Array], float]:
    """The profile with the least total regret that was met in each context, and that regret.

    ``payoffs[i]`` is player i's own. ``allowed[i]`` marks the actions that it may play at each observation.
    """
    every = [
        np.broadcast_to(allowed[i] if allowed else True, p.policy_shape(i))
        for i, p in enumerate(payoffs)
    ]
    masks = every[:1] if symmetric else every
    runs = [_play(payoffs, [DiscountedMatching(mask) for mask in masks])]
    runs += [_play(payoffs, [OptimisticWeights(mask, step) for mask in masks]) for step in STEPS]
    best = [np.zeros(payoff.policy_shape(seat)) for seat, payoff in enumerate(payoffs)]
    least = np.full(len(best[0]), np.inf)
    for turn, (checks, run) in enumerate((checks, run) for checks in TURNS for run in runs):
        for check, profiles in enumerate(islice(run, checks), 1):
            for profile in profiles:
                gaps = _gaps(payoffs, profile, masks)
                better, least = gaps < least, np.minimum(gaps, least)
                for table, policy in zip(best, profile, strict=True):
                    table[better] = policy[better]
            if check >= LEAST_CHECKS and least.sum() <= tolerance * (1 if turn else POLISH):
                break
        if least.sum() <= tolerance:
            break
    return best, float(_gaps(payoffs, best, every).sum())
