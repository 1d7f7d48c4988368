"""Dig-DEC, after Liu, Wei and Zimmert (2026), and the optimistic E2D of Foster et al. (2023) that it improves on."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from ppenvs.core.checks import Array, choice, number
from pplearn.online.estimators import ESTIMATORS, make_estimator
from pplearn.online.guarded import GuardedLearner, require_stochastic
from pplearn.online.objectives import InformationGame, OptimisticGame, RoundGame, softmax
from pplearn.online.problem import Feedback, Problem

MOST_CACHED_CELLS = 2**24


@dataclass(frozen=True)
class Certificate:
    """Bounds on the value of a round's game, in the problem's units."""

    lower: float
    upper: float

    @property
    def gap(self) -> float:
        return self.upper - self.lower


class SaddleLearner(GuardedLearner):
    """Algorithm 1: solve a game at ρ, draw an arm from its solution, and update ρ."""

    game: ClassVar[type[RoundGame]]
    _rho: Array

    def __init__(
        self,
        problem: Problem,
        rounds: int = 2000,
        seed: int | None = 0,
        *,
        estimator: str = "squared",
        eta: float | None = None,
        tolerance: float | None = None,
        log: Any = None,
        guard: bool = True,
    ) -> None:
        super().__init__(problem, rounds, seed, guard)
        self.estimator = choice("estimator", estimator, ESTIMATORS)
        if estimator == "average" and problem.contexts > 1:
            raise ValueError(
                "the average estimator holds one arm for an epoch, which types do not allow; use squared"
            )
        usual_eta, usual_tolerance = self.defaults()
        self.eta = usual_eta / problem.span if eta is None else number("eta", eta, 0, strict=True)
        self.tolerance = (
            usual_tolerance * problem.span
            if tolerance is None
            else number("tolerance", tolerance, 0, strict=True)
        )
        self.certificate: Certificate | None = None
        """The latest round's."""
        self.start(log)
        if log is not None and problem.adversarial:
            # The adversary may not repeat itself, so the log's best policies get no more than a head start.
            returns = np.broadcast_to(problem.logged_returns(log), len(problem.members))[self._live]
            self._rho = softmax(
                np.log(0.98 * softmax(np.log(self._rho) + self.eta * returns) + 0.02 * self._rho)
            )

    @abstractmethod
    def defaults(self) -> tuple[float, float]:
        """η and the tolerance, for rewards that span 1."""

    @abstractmethod
    def scores(self, arm: int, loss: Array | float) -> Array:
        """The next log ρ, up to a constant, given the epoch's weighted loss."""

    @property
    def rho(self) -> Array:
        """The distribution over infosets."""
        return np.bincount(self._live, self._rho, len(self.problem.members))

    def begin(self, belief: Array) -> None:
        weights = belief[self.problem.laws[self.problem.members]]
        self._live = np.flatnonzero(weights.any(axis=1))
        weights, members = weights[self._live], self.problem.members[self._live]
        likeliest = np.take_along_axis(members, weights.argmax(axis=1)[:, None], axis=1)
        self._members = np.where(weights > 0, members, likeliest)
        self._rho = softmax(np.log(weights.max(axis=1)))
        self._estimator = make_estimator(self.estimator, self.problem.stage(), self.rounds)
        self._games: dict[int, Any] = {}
        self._epoch: list[Feedback] = []

    def decide(self, context: int) -> int:
        if self._epoch:
            return self.arm
        if context not in self._games:
            stage = self.problem.stage(context)
            if len(self._games) * stage.likelihood.size > MOST_CACHED_CELLS:
                self._games.clear()
            kind, weight = self._estimator.divergence, self._estimator.weight(stage)
            self._games[context] = self.game(
                stage, self._live, self._members, self.eta, kind, weight
            )
        self._game = self._games[context]
        self._saddle = self._game.solve(self._rho, self.eta * self.tolerance)
        self.certificate = Certificate(self._saddle.lower / self.eta, self._saddle.upper / self.eta)
        return self.draw(self._saddle.p)

    def update(self, context: int, arm: int, feedback: Feedback) -> None:
        estimator = self._estimator
        self._epoch.append(feedback)
        if len(self._epoch) == estimator.epoch:
            loss = estimator.loss(self._game.stage, arm, self._epoch, self._live, self._rho)
            self._rho = softmax(self.scores(arm, estimator.rate * loss))
            self._epoch = []


class DigDec(SaddleLearner):
    """Explores by information gain alone, so that the rewards may be adversarial.

    ``estimator`` is ``"squared"`` (Bellman error, on two timescales), ``"average"`` (the split-sample product),
    ``"scaled"`` (a sharper squared error for one-step problems) or ``"none"`` (plain AIR). A smaller ``eta``
    explores more, and ``tolerance`` bounds each round's duality gap; both are in the problem's units.
    ``log`` is earlier play, which narrows the class and sets the first ρ.
    If the outcomes refute every model, the learner warns and, with ``guard``, stops relying on the class.
    """

    game = InformationGame
    upper_total = 0.0
    """The sum of the certificates' upper bounds. Expected regret is at most this plus Est / η."""

    def defaults(self) -> tuple[float, float]:
        eta, slack = (0.5, 2.0) if self.problem.adversarial else (0.2, 0.2)
        return min(1.0, eta * np.sqrt(2000 / self.rounds)), slack / max(self.rounds, 2000)

    def begin(self, belief: Array) -> None:
        super().begin(belief)
        self.upper_total = 0.0
        self._errors = np.zeros(self._members.shape)

    def estimation_error(self, model: int) -> float:
        """Est so far, if ``model`` has been the truth throughout. Only a simulation knows which that is."""
        require_stochastic(self.problem, "estimation_error")
        if not (errors := self._errors[self._members == model]).size:
            raise ValueError(f"model {model!r} is not among those that the learner considers")
        return float(errors[0])

    def update(self, context: int, arm: int, feedback: Feedback) -> None:
        self.upper_total += self._saddle.upper / self.eta
        self._errors += self._game.regrets @ self._saddle.p - self._saddle.gains.reshape(
            self._errors.shape
        )
        super().update(context, arm, feedback)

    def scores(self, arm: int, loss: Array | float) -> Array:
        air, inertia = self._game.objective, self._estimator.inertia
        posteriors = sum(
            air.log_posterior(self._saddle.nu, arm, one.outcome) for one in self._epoch
        )
        return (inertia * np.log(self._rho) + posteriors - loss) / (inertia + len(self._epoch))


class OptimisticE2D(SaddleLearner):
    """Explores by optimism, and sees only mean rewards. It takes ``DigDec``'s arguments and a stochastic problem."""

    game = OptimisticGame

    def defaults(self) -> tuple[float, float]:
        require_stochastic(self.problem, "optimistic E2D")
        if self.estimator == "none":
            raise ValueError(
                "optimistic E2D learns only through its estimator; choose squared or average"
            )
        return 0.5 / np.sqrt(self.rounds), 1e-3 * min(1, np.sqrt(2000 / self.rounds))

    def scores(self, arm: int, loss: Array | float) -> Array:
        return np.log(self._rho) - loss + len(self._epoch) * self._game.promised[:, 0]
