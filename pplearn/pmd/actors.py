"""Actors: the KL-proximal step of Algorithm 3 (lines 10 and 11), for tables and functions."""

from abc import ABC, abstractmethod
from itertools import combinations_with_replacement
from math import comb, isqrt, prod

import numpy as np
from scipy.special import log_softmax

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import ProductGrid
from ppenvs.core.spec import Spec
from ppenvs.payoffs import require_table
from ppenvs.policies import ContextFeatures, NetworkPolicy, Policy, TablePolicy
from pplearn.solvers.hedge import softmax

MOST_STORED = 2**24  # parameters over all iterates (64 MB); past it, evenly spaced ones are kept
MOST_DEGREE = 10  # higher polynomials of one feature ring between the logged contexts


class Actor(ABC):
    """One player's policy during training. It starts uniform.

    A batch is an array ``[B]`` of indices into ``contexts``.

    Args:
        spec: The game.
        seat: The player's seat.
        contexts: The codes of the contexts to train on.
        rng: The source of any randomness.
    """

    def __init__(self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator) -> None:
        self.spec = spec
        self.seat = seat
        self.contexts = contexts
        self.shape = (len(spec.types[seat]), len(spec.actions[seat]))

    @abstractmethod
    def probabilities(self, batch: Array) -> Array:
        """The current policy in a batch of contexts, ``[B, X, A]``."""

    @abstractmethod
    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        """Move to the policy π that minimises the mean of KL(π ‖ current) - ⟨π, gains⟩.

        Args:
            batch: ``[B]``: the contexts.
            weights: ``[B, X]``: each observation's share of the mean.
            gains: ``[B, X, A]``: the Q-values times the step size.
        """

    @abstractmethod
    def record(self) -> None:
        """Count the current policy towards the average."""

    @abstractmethod
    def average(self) -> Policy:
        """The mean of the recorded policies' probabilities."""


class TabularActor(Actor):
    """A logit for every observation and action. The step is exact."""

    def __init__(self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator) -> None:
        super().__init__(spec, seat, contexts, rng)
        require_table(spec.policy_shape(seat))
        self._logits = np.zeros((len(contexts), *self.shape))
        self._current = softmax(self._logits)
        self._total = np.zeros(self._logits.shape)

    def probabilities(self, batch: Array) -> Array:
        """The current policy in a batch of contexts, ``[B, X, A]``."""
        return self._current[batch]

    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        """Add the gains to the logits of the batch's contexts, and leave the others."""
        self._logits[batch] += gains
        self._current[batch] = softmax(self._logits[batch])

    def record(self) -> None:
        """Count the current policy towards the average."""
        self._total += self._current

    def average(self) -> Policy:
        """The mean of the recorded policies; uniform in contexts that were not trained on."""
        table = np.ones(self.spec.policy_shape(self.seat))
        table[self.contexts] = self._total
        return TablePolicy(self.spec, self.seat, normalize(table))


def _polynomial_features(spec: Spec, most: int) -> ContextFeatures:
    """The context's monomials up to the highest degree that gives at most ``most``, or 1."""
    grid = spec.contexts
    if not grid.numeric:
        raise ValueError(
            "this actor needs numeric contexts, and the log's are text; use actor='tabular'"
        )
    known = grid.features([0, len(grid) - 1]) if isinstance(grid, ProductGrid) else grid.features()
    varying = np.flatnonzero(np.ptp(known, axis=0)).tolist()
    degree = 1
    while degree < MOST_DEGREE and comb(len(varying) + degree + 1, degree + 1) <= most:
        degree += 1
    powers = [
        np.bincount(np.array(chosen, int), minlength=known.shape[1])
        for total in range(degree + 1)
        for chosen in combinations_with_replacement(varying, total)
    ]
    span = np.array([known.min(axis=0), known.max(axis=0)])
    return ContextFeatures(span, np.array(powers))


class ParametricActor(Actor):
    """A policy that is a function of up to ``most_features`` polynomials of the context.

    Attributes:
        inputs: ``[contexts, features]``: those polynomials in the contexts to train on.
    """

    def __init__(
        self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator, most_features: int
    ) -> None:
        super().__init__(spec, seat, contexts, rng)
        self._features = _polynomial_features(spec, most_features)
        self.inputs = self._features(spec.contexts.features(contexts))
        self._iterates: list[list[Array]] = []
        self._recorded = 0
        self._stride = 1

    @abstractmethod
    def parameters(self) -> list[Array]:
        """Each layer's weights ``[inputs, outputs]`` and then its biases."""

    def record(self) -> None:
        """Count the current policy towards the average."""
        if self._recorded % self._stride == 0:
            iterate = [np.array(part, np.float32) for part in self.parameters()]
            self._iterates.append(iterate)
            if len(self._iterates) * sum(part.size for part in iterate) > MOST_STORED:
                self._iterates = self._iterates[::2]
                self._stride *= 2
        self._recorded += 1

    def average(self) -> Policy:
        """The mean of the recorded policies' probabilities."""
        layers = {}
        for index, parts in enumerate(zip(*self._iterates, strict=True)):
            layer, is_bias = divmod(index, 2)
            layers[f"{'biases' if is_bias else 'weights'}_{layer}"] = np.stack(parts)
        features = self._features
        return NetworkPolicy(
            self.spec, self.seat, features.span, features.degrees, game=None, **layers
        )


class LogLinearActor(ParametricActor):
    """Each type and action has a logit that is linear in the context's features.

    The step starts from the least-squares fit to the tabular step's logits, weighted by the
    probabilities. It then takes ``refinements`` preconditioned gradient steps on the objective.
    """

    MOST_FEATURES = 48  # all the quadratics of eight features
    MOST_CURVATURE = 2**20  # entries of the matrices that each step inverts
    FLOOR = 1e-4  # the weight of an action that is no longer played, so that it can come back
    DAMPING = 1e-3  # keeps the step bounded in directions that a batch leaves undetermined

    def __init__(
        self, spec: Spec, seat: int, contexts: Array, rng: np.random.Generator, refinements: int = 3
    ) -> None:
        logits = len(spec.types[seat]) * len(spec.actions[seat])
        affordable = isqrt(self.MOST_CURVATURE // logits)
        most_features = min(self.MOST_FEATURES, affordable, len(contexts))
        super().__init__(spec, seat, contexts, rng, most_features)
        self.refinements = refinements
        self.theta = np.zeros((self.inputs.shape[1], prod(self.shape)))

    def parameters(self) -> list[Array]:
        """The weights ``[features, X·A]``, and biases of zero."""
        return [self.theta, np.zeros(self.theta.shape[1])]

    def _log_policy(self, batch: Array) -> Array:
        logits = self.inputs[batch] @ self.theta
        return log_softmax(logits.reshape(-1, *self.shape), axis=2)

    def probabilities(self, batch: Array) -> Array:
        """The current policy in a batch of contexts, ``[B, X, A]``."""
        return np.exp(self._log_policy(batch))

    def _inverse_curvature(self, inputs: Array, mass: Array) -> Array:
        """``[X·A, features, features]``: each logit's inverse Gram matrix under ``mass``."""
        batch, size = inputs.shape
        mass = mass.reshape(batch, -1)
        products = (inputs[:, :, None] * inputs[:, None, :]).reshape(batch, -1)
        curvature = (mass.T @ products).reshape(-1, size, size)
        damping = self.DAMPING * mass.sum(axis=0) + 1e-30
        return np.linalg.inv(curvature + damping[:, None, None] * np.eye(size))

    def step(self, batch: Array, weights: Array, gains: Array) -> None:
        """Move towards the tabular step's policy, as far as the features allow."""
        inputs = self.inputs[batch]
        current = self._log_policy(batch)
        target = log_softmax(current + gains, axis=2)
        mass = weights[:, :, None] * (np.exp(np.maximum(current, target)) + self.FLOOR)
        inverse = self._inverse_curvature(inputs, mass)

        def move(pull: Array) -> None:
            gradient = pull.reshape(len(batch), -1).T @ inputs
            self.theta += (inverse @ gradient[:, :, None])[:, :, 0].T

        move(mass * (target - current))
        for _ in range(self.refinements):
            current = self._log_policy(batch)
            policy = np.exp(current)
            error = target - current
            centred = error - (policy * error).sum(axis=2, keepdims=True)
            move(weights[:, :, None] * policy * centred)
