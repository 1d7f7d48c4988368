"""A finite model class, in the form that the online learners read.

An *infoset* is a set of models that share a policy and its predictions, and an *atom* is one
model in one infoset. A *law* is the part of a model that the environment cannot change: all of it
in a stochastic problem, and the transitions in a hybrid one, where an adversary sets the rewards.

Shapes are written with M models, L laws, Φ infosets of n atoms each, O outcomes, H steps, J reward
features, and K arms (a bandit's arms, a game's actions or an MDP's policies). Rewards and values
are in the problem's own units.
"""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array

if TYPE_CHECKING:
    import pandas as pd
    from gymnasium import Env

    from ppenvs.data.dataset import Dataset
    from ppenvs.policies import Policy
    from pplearn.evaluation.scoring import Opponents

LogLike: TypeAlias = (
    "Dataset | pd.DataFrame | Mapping[str, ArrayLike] | ArrayLike | str | os.PathLike[str]"
)
"""Earlier play: a game's dataset, a bandit's table, either for an MDP, or the path of one."""

Truth: TypeAlias = "int | Opponents | Env"
"""A model's index, a bandit's table ``[K, O]``, a game's opponent, or an episodic environment."""

REWARD_TOLERANCE = 1e-6
"""Rewards within this share of their range are equal, which admits those stored as float32."""
MOST_CACHED_CELLS = 2**24
"""Likelihood entries (128 MB) that a cache keeps over contexts before it starts afresh."""
PREDICTION_DIGITS = 12
"""Predictions of order 1 that agree to so many decimals differ only by rounding."""


class Moves(NamedTuple):
    """Steps of an MDP. As a tuple, they index any table ``[H, S, A, S]``.

    Attributes:
        steps: Each move's step, from 0.
        states: The state in which it was made.
        actions: Its action.
        next_states: The state that it led to.
    """

    steps: Array
    states: Array
    actions: Array
    next_states: Array

    @property
    def decisions(self) -> tuple[Array, Array, Array]:
        """The index of these moves in a table ``[H, S, A]``."""
        return self.steps, self.states, self.actions


_EMPTY = np.empty(0, np.int64)


class Feedback(NamedTuple):
    """What one round showed.

    Attributes:
        outcome: Its index on the outcome axis, or None if the class does not list it.
        reward: The round's whole reward.
        moves: An MDP's moves, each part ``[H]``. Empty in a bandit or a game.
        rewards: ``[H]``: the reward of each move. Empty in a bandit or a game.
    """

    outcome: int | None
    reward: float
    moves: Moves = Moves(_EMPTY, _EMPTY, _EMPTY, _EMPTY)
    rewards: Array = _EMPTY


class OutcomeCount(NamedTuple):
    """How often one outcome came up in one situation, and what each law says of it.

    Attributes:
        cell: The situation, such as an arm. Outcomes in a cell have one distribution.
        outcome: What came up.
        alternatives: How many outcomes the cell has.
        chances: ``[L]``: each law's chance of this one.
        times: How often it came up.
    """

    cell: Hashable
    outcome: Hashable
    alternatives: int
    chances: Array
    times: int = 1


class Chooser(Protocol):
    """What a problem needs of a learner in order to play a round with it.

    Attributes:
        context: The latest round's context.
    """

    context: int

    def choose(self, observation: ArrayLike | None = None) -> int:
        """Return the arm to play."""

    def observe(self, outcome: ArrayLike) -> None:
        """Learn from the result."""

    def play(self, env: "Env") -> float:
        """Play one round in ``env``, and return its reward."""


SimulatedRound = Callable[[Chooser], Array]
"""Plays a learner for one round. Returns ``[K]``: every arm's true expected reward in it."""


class Stage(ABC):
    """The decision of one round. A problem has one for each context.

    Attributes:
        likelihood: ``[M, K, O]``: each outcome's chance.
        values: ``[M, K]``: each arm's expected reward.
        policies: ``[Φ]``: each infoset's arm.
        lows: ``[K]``: each arm's least reward.
        highs: ``[K]``: each arm's greatest reward.
        span: The width of the range of one round's reward.
        steps: H.
    """

    likelihood: Array
    values: Array
    policies: Array
    lows: Array
    highs: Array
    span: float
    steps = 1

    @property
    def arms(self) -> int:
        """The number K of arms."""
        return len(self.lows)

    @abstractmethod
    def feedback(self, arm: int, outcome: ArrayLike, rng: np.random.Generator) -> Feedback:
        """Check and encode a round's result.

        Args:
            arm: The arm that was played.
            outcome: What the user passed to ``observe``.
            rng: For a stage that rounds rewards at random.

        Returns:
            The result, as the learners read it.

        Raises:
            ValueError: If ``outcome`` is not a result of this kind of problem.
        """

    @abstractmethod
    def divergence(self, kind: str, rho: Array) -> Array:
        """Compute the paper's E_{φ~ρ} D(φ, M, π), the Bellman error of the infosets.

        Args:
            kind: ``"squared"`` for D_sq, or ``"average"`` for D_av.
            rho: ``[Φ]``: a distribution over infosets.

        Returns:
            ``[M, K]``: the mean error if the model is true and the arm is played.
        """

    @abstractmethod
    def residuals(self, arm: int, feedback: Feedback) -> Array:
        """Compute the paper's ℓ_h(φ; o), the Bellman residuals of one round.

        Args:
            arm: The arm that was played.
            feedback: Its result.

        Returns:
            ``[Φ, H, J]``: each infoset's prediction less its target, scaled to be of order 1.
        """

    def backup_residuals(self, feedback: Feedback) -> Array:
        """Compute the residuals that each law's Bellman backup of each infoset would have had.

        Only a stage of several steps has them.

        Args:
            feedback: A round's result.

        Returns:
            ``[Φ, L, H, J]``, on the scale of ``residuals``.
        """
        raise NotImplementedError

    def predicted_part(self, arm: int, feedback: Feedback) -> tuple[Hashable, Array]:
        """Pick out the part of a result on which the laws can be tested.

        Args:
            arm: The arm that was played.
            feedback: Its result.

        Returns:
            That part, and ``[L]``: each law's chance of it.
        """
        if feedback.outcome is None:
            return None, np.zeros(len(self.likelihood))
        return feedback.outcome, self.likelihood[:, arm, feedback.outcome]


class Problem(ABC):
    """A finite class of models, one of which should be true.

    ``bandit``, ``one_shot``, ``stochastic_mdp`` and ``hybrid_mdp`` build one.

    Attributes:
        members: ``[Φ, n]``: each infoset's models. A smaller infoset repeats some.
        span: The width of the range of one round's reward.
        contexts: In how many situations the learner can be asked to choose.
        adversarial: Whether an adversary sets the rewards.
    """

    members: Array
    span: float
    contexts = 1
    adversarial = False

    @cached_property
    def laws(self) -> Array:
        """``[M]``: each model's law."""
        return np.arange(self.members.max() + 1)

    @abstractmethod
    def stage(self, context: int = 0) -> Stage:
        """Look up the decision that the learner faces.

        Args:
            context: The context's code.

        Returns:
            The class's predictions in that context.
        """

    def context(self, observation: ArrayLike | None) -> int:
        """Decode an observation.

        Args:
            observation: What the user passed to ``choose``.

        Returns:
            The context's code.

        Raises:
            ValueError: If it is not an observation of this problem.
        """
        if observation is not None:
            raise ValueError("this problem has no contexts, so choose() takes no observation")
        return 0

    def play(self, learner: Chooser, env: "Env") -> float:
        """Play one episode.

        Args:
            learner: Chooses, and then observes the result.
            env: A Gymnasium environment of this problem.

        Returns:
            The episode's reward.

        Raises:
            ValueError: For a bandit, which has no environment.
        """
        raise ValueError("a bandit has no environment; call choose() and observe(outcome)")

    def as_policy(self, chances: Callable[[int], Array]) -> "Policy":
        """Turn a learner's choices into a policy of the problem's game.

        Args:
            chances: From a context's code to ``[K]``: each arm's chance there.

        Returns:
            The policy.

        Raises:
            ValueError: For a bandit, which is no game.
        """
        raise ValueError("a bandit is no game, so its learner has no policy; call chances()")

    @abstractmethod
    def count_outcomes(self, log: LogLike) -> Iterator[OutcomeCount]:
        """Read a log as evidence about the laws.

        Args:
            log: Earlier play.

        Yields:
            A count for each distinct cell and outcome.

        Raises:
            ValueError: If it is not a log of this problem.
        """

    def log_caveat(self, log: LogLike) -> str | None:
        """Say why a log may misrepresent the truth, so that it must refute no law.

        Args:
            log: Earlier play.

        Returns:
            The reason, or None if its origin shows none.
        """
        return None

    def logged_returns(self, log: LogLike) -> Array:
        """Estimate what the adversary's logged rewards were worth.

        Args:
            log: Earlier play.

        Returns:
            ``[Φ]``: what each infoset's policy would have earned over the whole log. Zero in a
            stochastic problem, whose laws already fix the rewards.
        """
        return np.zeros(len(self.members))

    @abstractmethod
    def simulate(self, truth: Truth, seed: int) -> SimulatedRound:
        """Set up a simulation.

        Args:
            truth: What holds in it, inside the class or not.
            seed: Fixes its draws.

        Returns:
            The function that plays a round.
        """

    @abstractmethod
    def sample_log(self, truth: Truth, episodes: int, seed: int) -> LogLike:
        """Draw a log of uniformly random play.

        Args:
            truth: What holds in it, inside the class or not.
            episodes: Its length.
            seed: Fixes its draws, which differ from those of a simulation with that seed.

        Returns:
            The log.
        """


def require_problem(problem: object) -> None:
    """Refuse anything but a ``Problem``.

    Args:
        problem: What the user passed as one.

    Raises:
        ValueError: If it is something else.
    """
    if not isinstance(problem, Problem):
        raise ValueError(
            "expected a problem, such as pplearn.online.bandit builds, "
            f"not {type(problem).__name__}"
        )


def require_stochastic(problem: Problem, method: str) -> None:
    """Refuse a problem whose rewards an adversary sets.

    Args:
        problem: The problem.
        method: The name of what needs stochastic rewards, for the message.

    Raises:
        ValueError: If the problem is adversarial.
    """
    if problem.adversarial:
        raise ValueError(f"{method} needs stochastic rewards; for a hybrid MDP use DigDec or EXP3")


def group_equal(predictions: Array) -> Array:
    """Group the models that predict the same.

    Args:
        predictions: ``[M, ...]``, scaled to be of order 1.

    Returns:
        ``[groups, n]``: each group's models, as ``stack_groups`` pads them.
    """
    groups: dict[bytes, list[int]] = {}
    for model, prediction in enumerate(predictions):
        rounded = prediction.round(PREDICTION_DIGITS) + 0.0  # adding zero turns -0.0 into 0.0
        groups.setdefault(rounded.tobytes(), []).append(model)
    return stack_groups(list(groups.values()))


def stack_groups(groups: Sequence[Sequence[int] | Array]) -> Array:
    """Make one table of groups whose sizes differ.

    Args:
        groups: Each group's members.

    Returns:
        ``[groups, n]``, in which a group of fewer than n repeats its members.
    """
    size = max(len(group) for group in groups)
    return np.array([np.resize(group, size) for group in groups])


def stack_arms(tables: Sequence[Array]) -> Array:
    """Make one likelihood of arms whose numbers of outcomes differ.

    Args:
        tables: For each arm, ``[M, outcomes]``: each outcome's chance.

    Returns:
        ``[M, K, O]``, padded with impossible outcomes.
    """
    models = len(tables[0])
    most_outcomes = max(table.shape[1] for table in tables)
    likelihood = np.zeros((models, len(tables), most_outcomes))
    for arm, table in enumerate(tables):
        likelihood[:, arm, : table.shape[1]] = table
    return likelihood
