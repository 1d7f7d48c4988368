"""Actors: lines 10 and 11 of Algorithm 3, the KL-proximal step, for tables and for log-linear policies."""

from abc import ABC, abstractmethod
from itertools import combinations_with_replacement
from math import comb, prod
from typing import Any

import numpy as np
from scipy.special import log_softmax

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import ProductGrid
from ppenvs.core.spec import Spec
from ppenvs.payoffs import require_table
from ppenvs.policies import ContextFeatures, NetworkPolicy, Policy, TablePolicy
from pplearn.solvers.hedge import softmax

MOST_STORED = 2**24  # parameters over all iterates, beyond which only evenly spaced ones are kept


class Actor(ABC):
    """One player's policy during training. It starts uniform.

    ``contexts`` holds the codes of the contexts to train on, and a batch is an array of indices into it.
    """

    def __init__(self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator) -> None:
        self.spec = spec
        self.seat = seat
        self.contexts = contexts
        self.shape = spec.policy_shape(seat)[1:]

    @abstractmethod
    def probabilities(self, batch: Array) -> Array:
        """The current policy, ``[B, X, A]``."""

    @abstractmethod
    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        """Minimise the mean, under ``weights`` ``[B, X]``, of KL(π ‖ current) - ⟨π, gains⟩."""

    @abstractmethod
    def record(self) -> None:
        """Count the current policy towards the average."""

    @abstractmethod
    def average(self) -> Policy:
        """The mean of the recorded policies' probabilities."""


class TabularActor(Actor):
    """A logit for every observation and action. The step is exact, and moves only the batch's contexts."""

    def __init__(self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator) -> None:
        super().__init__(spec, seat, contexts, rng)
        require_table(spec.policy_shape(seat))
        self._logits = np.zeros((len(contexts), *self.shape))
        self._current = softmax(self._logits)
        self._total = np.zeros(self._logits.shape)

    def probabilities(self, batch: Array) -> Array:
        return self._current[batch]

    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        self._logits[batch] += gains
        self._current[batch] = softmax(self._logits[batch])

    def record(self) -> None:
        self._total += self._current

    def average(self) -> Policy:
        table = np.ones(self.spec.policy_shape(self.seat))
        table[self.contexts] = self._total
        return TablePolicy(self.spec, self.seat, normalize(table))


class ParametricActor(Actor):
    """A policy that is a function of the context's polynomial features, up to ``most_features`` of them."""

    def __init__(
        self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator, most_features: int
    ) -> None:
        super().__init__(spec, seat, contexts, rng)
        grid = spec.contexts
        if not grid.numeric:
            raise ValueError(
                "this actor needs numeric contexts, and the log's are text; use actor='tabular'"
            )
        known = (
            grid.features([0, len(grid) - 1]) if isinstance(grid, ProductGrid) else grid.features()
        )
        varying = np.flatnonzero(np.ptp(known, axis=0)).tolist()
        degree = max(
            d for d in range(1, 11) if d == 1 or comb(len(varying) + d, d) <= most_features
        )
        products = (
            each
            for total in range(degree + 1)
            for each in combinations_with_replacement(varying, total)
        )
        degrees = np.array(
            [np.bincount(np.array(each, int), minlength=known.shape[1]) for each in products]
        )
        self._features = ContextFeatures(np.array([known.min(axis=0), known.max(axis=0)]), degrees)
        self.inputs = self._features(grid.features(contexts))
        self._iterates: list[list[Array]] = []
        self._seen, self._stride = 0, 1

    @abstractmethod
    def parameters(self) -> list[Array]:
        """Each layer's weights ``[inputs, outputs]`` and then its biases."""

    def record(self) -> None:
        if self._seen % self._stride == 0:
            self._iterates.append([np.array(part, np.float32) for part in self.parameters()])
            if len(self._iterates) * sum(part.size for part in self._iterates[0]) > MOST_STORED:
                self._iterates, self._stride = self._iterates[::2], 2 * self._stride
        self._seen += 1

    def average(self) -> Policy:
        stacked = enumerate(zip(*self._iterates, strict=True))
        layers: dict[str, Any] = {
            f"{('weights', 'biases')[i % 2]}_{i // 2}": np.stack(parts) for i, parts in stacked
        }
        return NetworkPolicy(
            self.spec, self.seat, self._features.span, self._features.degrees, **layers
        )


class LogLinearActor(ParametricActor):
    """Each type and action has a logit that is linear in the context's features.

    The step starts from the least-squares fit to the tabular step's logits, weighted by the probabilities,
    and then takes ``refinements`` preconditioned gradient steps on the objective itself.
    """

    MOST_FEATURES = 48
    FLOOR = 1e-4  # the weight of an action that is no longer played, so that it can come back
    DAMPING = 1e-3

    def __init__(
        self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator, refinements: int = 3
    ) -> None:
        affordable = int((2**20 / prod(spec.policy_shape(seat)[1:])) ** 0.5)
        super().__init__(
            spec, seat, contexts, rng, min(self.MOST_FEATURES, affordable, len(contexts))
        )
        self.refinements = refinements
        self.theta = np.zeros((self.inputs.shape[1], prod(self.shape)))

    def parameters(self) -> list[Array]:
        return [self.theta, np.zeros(self.theta.shape[1])]

    def _log_policy(self, batch: Array) -> Array:
        return log_softmax((self.inputs[batch] @ self.theta).reshape(-1, *self.shape), axis=2)

    def probabilities(self, batch: Array) -> Array:
        return np.exp(self._log_policy(batch))

    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        inputs, current = self.inputs[batch], self._log_policy(batch)
        target, size = log_softmax(current + gains, axis=2), inputs.shape[1]
        mass = (weights[:, :, None] * (np.exp(np.maximum(current, target)) + self.FLOOR)).reshape(
            len(batch), -1
        )
        curvature = (
            mass.T @ (inputs[:, :, None] * inputs[:, None, :]).reshape(len(batch), -1)
        ).reshape(-1, size, size)
        curvature += (self.DAMPING * mass.sum(axis=0) + 1e-30)[:, None, None] * np.eye(size)
        inverse = np.linalg.inv(curvature)

        def move(pull: Array) -> None:
            self.theta += (inverse @ (pull.reshape(len(batch), -1).T @ inputs)[:, :, None])[
                :, :, 0
            ].T

        move(mass * (target - current).reshape(mass.shape))
        for _ in range(self.refinements):
            current = self._log_policy(batch)
            policy, error = np.exp(current), target - current
            move(
                weights[:, :, None] * policy * (error - (policy * error).sum(axis=2, keepdims=True))
            )
