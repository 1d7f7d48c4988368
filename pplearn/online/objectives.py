"""The two games that a learner can solve in a round: Dig-DEC's, and optimistic E2D's."""

from abc import ABC, abstractmethod

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.problem import Stage
from pplearn.online.saddle import Air, Objective, Saddle, solve

FLOOR = 1e-100


class RoundGame(ABC):
    """One stage's game among the infosets ``live``, whose models are ``members``. Payoffs are times η."""

    objective: Objective

    def __init__(
        self,
        stage: Stage,
        live: Array,
        members: Array,
        eta: float,
        divergence: str,
        weight: Array | float,
    ) -> None:
        self.stage, self.live, self.members = stage, live, members
        self._divergence, self._weight, self._penalised = divergence, weight, np.any(weight)
        self._values = eta * (stage.values - stage.values.min())
        self.promised = self._values[members, stage.policies[live, None]]
        """``[Φ, n]``: what each atom earns with its infoset's policy."""
        self.regrets = self.promised[..., None] - self._values[members]
        self._start: tuple[Array, Array] | None = None

    def penalty(self, rho: Array) -> Array | float:
        """``[Φ, n, K]``: the weighted divergence of each atom from ``rho``."""
        if not self._penalised:
            return 0.0
        spread = np.zeros(len(self.stage.policies))
        spread[self.live] = rho
        return self._weight * self.stage.divergence(self._divergence, spread)[self.members]

    @abstractmethod
    def solve(self, rho: Array, tolerance: float) -> Saddle:
        """The saddle point at ``rho``, starting from the last one."""

    @abstractmethod
    def slope(self, rho: Array, saddle: Saddle) -> Array:
        """The gradient in ρ of the payoff at ``saddle``, apart from the penalty's."""


class InformationGame(RoundGame):
    """Regret, less the information gained about the infoset, less the divergence."""

    objective: Air

    def __init__(
        self,
        stage: Stage,
        live: Array,
        members: Array,
        eta: float,
        divergence: str,
        weight: Array | float,
    ) -> None:
        super().__init__(stage, live, members, eta, divergence, weight)
        self.objective = Air(stage.likelihood, members)

    def solve(self, rho: Array, tolerance: float) -> Saddle:
        saddle = solve(
            self.objective, self.regrets - self.penalty(rho), rho, tolerance, self._start
        )
        self._start = saddle.p, saddle.nu / rho[:, None]
        return saddle

    def slope(self, rho: Array, saddle: Saddle) -> Array:
        return saddle.nu.sum(axis=1) / rho


class OptimisticGame(RoundGame):
    """The value that ρ promises, less the arm's true value, less the divergence."""

    objective = Objective()

    def solve(self, rho: Array, tolerance: float) -> Saddle:
        linear = rho @ self.promised[:, 0] - self._values[self.members] - self.penalty(rho)
        even = np.full(len(rho), 1 / len(rho))
        saddle = solve(self.objective, linear, even, tolerance, self._start)
        self._start = saddle.p, saddle.nu
        return saddle

    def slope(self, rho: Array, saddle: Saddle) -> Array:
        return self.promised[:, 0]


def softmax(scores: Array) -> Array:
    """Weights in proportion to ``exp(scores)``, none below ``FLOOR``."""
    weights = np.exp(np.maximum(scores - scores.max(), -250))
    return np.maximum(weights / weights.sum(), FLOOR)
