"""Dig-DEC, after Liu, Wei and Zimmert (2026), and the optimistic E2D of Foster et al. (2023).

Both follow Algorithm 1 of the former: solve a game at ρ, the distribution over infosets, draw an
arm from its solution, and update ρ. They differ in the game and in the update.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from ppenvs.core.checks import Array, choice, number
from pplearn.online.learners.estimators import ESTIMATORS, make_estimator
from pplearn.online.learners.guarded import GuardedLearner
from pplearn.online.problems.base import (
    MOST_CACHED_CELLS,
    Feedback,
    LogLike,
    Problem,
    Stage,
    require_stochastic,
)
from pplearn.online.saddle.rounds import (
    InformationGame,
    OptimisticGame,
    RoundGame,
    floored_softmax,
)

# The defaults below are for rewards that span 1. They were chosen on the built-in instances at
# this horizon, and η is scaled to others by 1/√T, as the bounds on regret are.
TUNED_ROUNDS = 2000
STOCHASTIC_ETA = 0.2
"""A larger η keeps forgetting what was learned, and a smaller one makes bad luck dear."""
HYBRID_ETA = 0.5
"""The same trade, struck on the hybrid instances."""
STOCHASTIC_TOTAL_GAP = 0.2
"""What inexact solves may add to the bound on regret over a whole run."""
HYBRID_TOTAL_GAP = 2.0
"""Larger, since a hybrid class has more regret and dearer solves."""
E2D_ETA = 0.5
"""Optimistic E2D's η, times √T."""
E2D_GAP = 1e-3
"""Optimistic E2D's tolerance. Its regret grows as √T, so the gaps' sum may too."""

LOGGED_SHARE = 0.98
"""The first ρ's weight on what was best in a hybrid log. An adversary need not repeat itself, and
the rest lets any policy come back at a cost of log 50 in estimation error."""

GameKind = TypeVar("GameKind", bound=RoundGame)


@dataclass(frozen=True)
class ValueBounds:
    """Certified bounds on the value of a game, in the units of the rewards.

    Attributes:
        lower: What the adversary's distribution guarantees it.
        upper: The most that the learner's distribution concedes.
    """

    lower: float
    upper: float

    @property
    def gap(self) -> float:
        """The duality gap."""
        return self.upper - self.lower

    @property
    def value(self) -> float:
        """The midpoint, which is within half the gap of the game's value."""
        return (self.lower + self.upper) / 2


class SaddleLearner(GuardedLearner, Generic[GameKind]):
    """The loop that ``DigDec`` and ``OptimisticE2D`` share. ``DigDec`` describes the arguments.

    Attributes:
        certificate: The bounds on the latest round's game. None before the first choice.
    """

    game_kind: type[GameKind]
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
        log: "LogLike | None" = None,
        guard: bool = True,
    ) -> None:
        super().__init__(problem, rounds, seed, guard)
        self.estimator = choice("estimator", estimator, ESTIMATORS)
        if estimator == "average" and problem.contexts > 1:
            raise ValueError(
                "the average estimator holds one arm for an epoch, which types do not allow; "
                "use squared"
            )
        unit_eta, unit_tolerance = self._defaults()
        self.eta = unit_eta / problem.span
        if eta is not None:
            self.eta = number("eta", eta, 0, strict=True)
        self.tolerance = unit_tolerance * problem.span
        if tolerance is not None:
            self.tolerance = number("tolerance", tolerance, 0, strict=True)
        self.certificate: ValueBounds | None = None
        self.start(log)
        if log is not None and problem.adversarial:
            self._favour_logged_rewards(log)

    @abstractmethod
    def _defaults(self) -> tuple[float, float]:
        """η and the tolerance, for rewards that span 1. Refuses what the method cannot play."""

    @abstractmethod
    def _next_log_rho(self, arm: int, loss: Array | float) -> Array:
        """``[Φ]``: the next log ρ, up to a constant, given c times the epoch's loss."""

    @property
    def rho(self) -> Array:
        """``[Φ]``: the distribution over the problem's infosets."""
        return np.bincount(self._infosets, self._rho, len(self.problem.members))

    def _favour_logged_rewards(self, log: LogLike) -> None:
        returns = self.problem.logged_returns(log)[self._infosets]
        tilted = floored_softmax(np.log(self._rho) + self.eta * returns)
        mixture = LOGGED_SHARE * tilted + (1 - LOGGED_SHARE) * self._rho
        self._rho = floored_softmax(np.log(mixture))

    def begin(self, belief: Array) -> None:
        problem = self.problem
        atom_beliefs = belief[problem.laws[problem.members]]
        self._infosets = np.flatnonzero(atom_beliefs.any(axis=1))
        atom_beliefs = atom_beliefs[self._infosets]
        members = problem.members[self._infosets]
        # A dropped model gives its place to its infoset's likeliest, so the table stays full.
        likeliest = members[np.arange(len(members)), atom_beliefs.argmax(axis=1)]
        self._members = np.where(atom_beliefs > 0, members, likeliest[:, None])
        self._rho = floored_softmax(np.log(atom_beliefs.max(axis=1)))
        self._estimator = make_estimator(self.estimator, problem.stage(), self.rounds)
        self._games: dict[int, GameKind] = {}
        self._epoch: list[Feedback] = []

    def _game_in(self, context: int) -> GameKind:
        """The context's game, which is kept so that each solve can start from the last."""
        if context not in self._games:
            stage = self.problem.stage(context)
            if len(self._games) * stage.likelihood.size > MOST_CACHED_CELLS:
                self._games.clear()
            self._games[context] = self._new_game(stage)
        return self._games[context]

    def _new_game(self, stage: Stage) -> GameKind:
        divergence = self._estimator.divergence
        weight = self._estimator.divergence_weight(stage)
        return self.game_kind(stage, self._infosets, self._members, self.eta, divergence, weight)

    def method_chances(self, context: int) -> Array:
        stage = self.problem.stage(context)
        if self._epoch:
            return np.eye(1, stage.arms, self.arm)[0]
        # A game remembers its last solution, so the one that is in use is left alone.
        return self._new_game(stage).solve(self._rho, self.eta * self.tolerance).p

    def decide(self, context: int) -> int:
        if self._epoch:  # an epoch holds its first arm
            return self.arm
        self._game = self._game_in(context)
        solution = self._game.solve(self._rho, self.eta * self.tolerance)
        self._solution = solution
        self.certificate = ValueBounds(solution.lower / self.eta, solution.upper / self.eta)
        return self.draw(solution.p)

    def update(self, context: int, arm: int, feedback: Feedback) -> None:
        estimator = self._estimator
        self._epoch.append(feedback)
        if len(self._epoch) < estimator.epoch:
            return
        loss = estimator.loss(self._game.stage, arm, self._epoch, self._infosets, self._rho)
        self._rho = floored_softmax(self._next_log_rho(arm, estimator.loss_weight * loss))
        self._epoch = []


class DigDec(SaddleLearner[InformationGame]):
    """The learner of the dual information gain decision-estimation coefficient (Dig-DEC).

    It explores by information gain alone, with no optimism, so the rewards may be adversarial.

    Args:
        problem (Problem): The model class.
        rounds (int): The horizon that the learner plans for. It can be played for longer.
        seed (int | None): Fixes its draws.
        estimator (str): ``"squared"`` (the squared Bellman error), ``"average"`` (the
            split-sample product), ``"scaled"`` (a sharper squared error for one step) or ``"none"``
            (the plain algorithmic information ratio).
        eta (float | None): The learning rate η, in the inverse of the rewards' units. A smaller
            one explores more. The default follows the horizon and the range of the rewards.
        tolerance (float | None): Each round's duality gap, in the rewards' units.
        log (LogLike | None): Earlier play, which narrows the class and sets the first ρ.
        guard (bool): Whether to stop relying on the class if the outcomes refute every model.
            The learner gives a ``MisspecifiedWarning`` either way.

    Attributes:
        upper_total: The sum of the certificates' upper bounds. Expected regret is at most this
            plus the estimation error Est divided by η.

    Raises:
        ValueError: If an option is out of range, or the estimator or the log does not suit the
            problem.
    """

    game_kind = InformationGame
    upper_total = 0.0

    def _defaults(self) -> tuple[float, float]:
        if self.problem.adversarial:
            tuned_eta, total_gap = HYBRID_ETA, HYBRID_TOTAL_GAP
        else:
            tuned_eta, total_gap = STOCHASTIC_ETA, STOCHASTIC_TOTAL_GAP
        eta = tuned_eta * np.sqrt(TUNED_ROUNDS / self.rounds)
        return min(1.0, eta), total_gap / max(self.rounds, TUNED_ROUNDS)

    def begin(self, belief: Array) -> None:
        super().begin(belief)
        self.upper_total = 0.0
        self._estimation_errors = np.zeros(self._members.shape)

    def estimation_error(self, model: int) -> float:
        """Compute Est, the sum over the rounds of the information gain and the divergence.

        Args:
            model: The model that has been true throughout, which only a simulation knows.

        Returns:
            Est so far, in nats.

        Raises:
            ValueError: If the problem is hybrid, or the learner has dropped this model.
        """
        require_stochastic(self.problem, "estimation_error")
        errors = self._estimation_errors[self._members == model]
        if not errors.size:
            raise ValueError(f"model {model!r} is not among those that the learner considers")
        return float(errors[0])

    def update(self, context: int, arm: int, feedback: Feedback) -> None:
        solution = self._solution
        self.upper_total += solution.upper / self.eta
        # An atom's payoff is its regret less this round's part of its Est.
        payoffs = solution.atom_payoffs.reshape(self._members.shape)
        self._estimation_errors += self._game.regrets @ solution.p - payoffs
        super().update(context, arm, feedback)

    def _next_log_rho(self, arm: int, loss: Array | float) -> Array:
        log_posteriors = sum(
            self._game.objective.log_posterior(self._solution.nu, arm, feedback.outcome)
            for feedback in self._epoch
        )
        prior_weight = self._estimator.prior_weight
        total = prior_weight * np.log(self._rho) + log_posteriors - loss
        return total / (prior_weight + len(self._epoch))


class OptimisticE2D(SaddleLearner[OptimisticGame]):
    """Optimistic estimation-to-decisions (E2D), which explores by optimism and sees only means.

    It takes ``DigDec``'s arguments, with a stochastic problem and any estimator but ``"none"``.
    """

    game_kind = OptimisticGame

    def _defaults(self) -> tuple[float, float]:
        require_stochastic(self.problem, "optimistic E2D")
        if self.estimator == "none":
            raise ValueError(
                "optimistic E2D learns only through its estimator; choose squared or average"
            )
        tolerance = E2D_GAP * min(1, np.sqrt(TUNED_ROUNDS / self.rounds))
        return E2D_ETA / np.sqrt(self.rounds), tolerance

    def _next_log_rho(self, arm: int, loss: Array | float) -> Array:
        optimism = len(self._epoch) * self._game.own_values[:, 0]
        return np.log(self._rho) - loss + optimism
