"""The two games that a learner can solve in a round: Dig-DEC's, and optimistic E2D's."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from pplearn.online.problems.base import Stage
from pplearn.online.saddle.interior import RoundSolution, solve_round
from pplearn.online.saddle.objectives import AirObjective, MatrixObjective

LEAST_WEIGHT = 1e-100
"""The floor on ρ. The games divide by ρ and take its logarithm, and its square is still a float."""
LEAST_LOG_WEIGHT = -250
"""Just below the logarithm of the floor. Clipping here keeps ``exp`` from underflowing."""


def floored_softmax(scores: Array) -> Array:
    """Turn scores into weights, none of which is zero.

    Args:
        scores: A vector of log weights, up to a constant.

    Returns:
        Their softmax, raised to at least ``LEAST_WEIGHT``.
    """
    weights = np.exp(np.maximum(scores - scores.max(), LEAST_LOG_WEIGHT))
    return np.maximum(weights / weights.sum(), LEAST_WEIGHT)


class RoundGame(ABC):
    """One stage's game between the learner and an adversary. All payoffs are times η.

    Args:
        stage: The decision.
        infosets: ``[Φ]``: the indices of the infosets that are still considered.
        members: ``[Φ, n]``: their models.
        eta: The learning rate η, in the inverse of the rewards' units.
        divergence: ``"squared"`` or ``"average"``.
        weight: The divergence's weight w, for all arms or ``[K]`` for each.

    Attributes:
        own_values: ``[Φ, n]``: V_M(π_φ), what each atom earns with its infoset's policy.
        regrets: ``[Φ, n, K]``: V_M(π_φ) − V_M(π).
    """

    def __init__(
        self,
        stage: Stage,
        infosets: Array,
        members: Array,
        eta: float,
        divergence: str,
        weight: Array | float,
    ) -> None:
        self.stage = stage
        self._infosets = infosets
        self._members = members
        self._divergence = divergence
        self._weight = weight
        self._has_penalty = np.any(weight)
        self._values = eta * (stage.values - stage.values.min())
        self.own_values = self._values[members, stage.policies[infosets, None]]
        self.regrets = self.own_values[..., None] - self._values[members]
        self._start: tuple[Array, Array] | None = None

    def penalty(self, rho: Array) -> Array | float:
        """Compute the weighted divergence w E_{φ~ρ} D(φ, M, π).

        Args:
            rho: ``[Φ]``: a distribution over the infosets.

        Returns:
            ``[Φ, n, K]``, or 0 if the weight is.
        """
        if not self._has_penalty:
            return 0.0
        over_all_infosets = np.zeros(len(self.stage.policies))
        over_all_infosets[self._infosets] = rho
        by_model = self.stage.divergence(self._divergence, over_all_infosets)
        return self._weight * by_model[self._members]

    @abstractmethod
    def solve(self, rho: Array, tolerance: float) -> RoundSolution:
        """Find the saddle point, starting from the last one.

        Args:
            rho: ``[Φ]``: a distribution over the infosets, with no zero.
            tolerance: The duality gap to reach, times η.

        Returns:
            The solution and its bounds.
        """

    @abstractmethod
    def rho_gradient(self, rho: Array, solution: RoundSolution) -> Array:
        """Differentiate the game's value in ρ, leaving out the penalty.

        Args:
            rho: ``[Φ]``: a distribution over the infosets.
            solution: The saddle point at ``rho``.

        Returns:
            ``[Φ]``: the gradient.
        """


class InformationGame(RoundGame):
    """Dig-DEC's payoff: regret, less the information gained about the infoset, less the penalty."""

    @cached_property
    def objective(self) -> AirObjective:
        """The objective, which also gives the posterior."""
        return AirObjective(self.stage.likelihood, self._members)

    def solve(self, rho: Array, tolerance: float) -> RoundSolution:
        linear = self.regrets - self.penalty(rho)
        solution = solve_round(self.objective, linear, rho, tolerance, self._start)
        self._start = solution.p, solution.nu / rho[:, None]
        return solution

    def rho_gradient(self, rho: Array, solution: RoundSolution) -> Array:
        return solution.nu.sum(axis=1) / rho


class OptimisticGame(RoundGame):
    """Optimistic E2D's payoff: the value that ρ predicts, less the arm's, less the penalty."""

    objective = MatrixObjective()

    def solve(self, rho: Array, tolerance: float) -> RoundSolution:
        predicted = rho @ self.own_values[:, 0]
        linear = predicted - self._values[self._members] - self.penalty(rho)
        # A matrix game needs ρ only to weight the solver's barrier, which is best left even.
        uniform = np.full(len(rho), 1 / len(rho))
        solution = solve_round(self.objective, linear, uniform, tolerance, self._start)
        self._start = solution.p, solution.nu
        return solution

    def rho_gradient(self, rho: Array, solution: RoundSolution) -> Array:
        return self.own_values[:, 0]
