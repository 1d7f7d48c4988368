"""A finite model class, in the form that the online learners read.

Axes: M models, K arms (a bandit's arms, a game's actions or an MDP's policies), O outcomes and Φ infosets.
An infoset is a set of models that share a policy and its predictions, and an atom is one model in one infoset.
A *law* is the part of a model that the environment cannot change: all of it in a stochastic problem, and the
transitions in a hybrid one. Rewards and values are in the problem's own units.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ppenvs.core.checks import Array

if TYPE_CHECKING:
    from pplearn.online.learner import Learner


class Feedback(NamedTuple):
    """What one round showed."""

    outcome: int | None
    """Its index on the outcome axis, or None if the class does not list it."""
    reward: float
    moves: Any = None
    """In an MDP, the steps, states, actions and next states, each ``[H]``."""
    rewards: Any = None
    """In an MDP, each step's."""


class Tally(NamedTuple):
    """How often an ``outcome``, one of ``size``, came up in a ``cell``, and each law's chance of it."""

    cell: Hashable
    outcome: Hashable
    size: int
    chances: Array
    times: int = 1


class Stage(ABC):
    """The decision of one round. A problem has one for each context in which the learner can find itself."""

    likelihood: Array
    """``[M, K, O]``."""
    values: Array
    """``[M, K]``."""
    policies: Array
    """``[Φ]``: each infoset's arm."""
    lows: Array
    highs: Array
    """``[K]``: the least and greatest reward of each arm."""
    span: float
    steps = 1

    @abstractmethod
    def feedback(self, arm: int, outcome: Any, rng: np.random.Generator) -> Feedback:
        """Checks and encodes what the user passed to ``observe``."""

    @abstractmethod
    def divergence(self, kind: str, rho: Array) -> Array:
        """``[M, K]``: the mean under ``rho`` of the ``"squared"`` or ``"average"`` Bellman error."""

    @abstractmethod
    def residuals(self, arm: int, feedback: Feedback) -> Array:
        """``[Φ, H, J]``: each infoset's prediction less its target, for each step and feature."""

    def candidate_residuals(self, feedback: Feedback) -> Array:
        """``[Φ, laws, H, J]``, with each law's backup as the prediction. Needed with more than one step."""
        raise NotImplementedError

    def tally(self, arm: int, feedback: Feedback) -> tuple[Hashable, Array]:
        """The part of the outcome that the laws predict, and each law's chance of it."""
        if feedback.outcome is None:
            return None, np.zeros(len(self.likelihood))
        return feedback.outcome, self.likelihood[:, arm, feedback.outcome]


World = Callable[["Learner"], Array]
"""Plays a learner for one round. Returns every arm's true expected reward in that round."""


class Problem(ABC):
    members: Array
    """``[Φ, n]``: each infoset's models. A smaller infoset repeats some."""
    span: float
    """The width of the range of one round's reward."""
    contexts = 1
    adversarial = False

    @cached_property
    def laws(self) -> Array:
        """``[M]``: each model's law."""
        return np.arange(self.members.max() + 1)

    @abstractmethod
    def stage(self, context: int = 0) -> Stage: ...

    def context(self, observation: Any) -> int:
        """The code of the context in what the user passed to ``choose``."""
        if observation is not None:
            raise ValueError("this problem has no contexts, so choose() takes no observation")
        return 0

    def play(self, learner: "Learner", env: Any) -> float:
        """One episode of a Gymnasium environment. Returns its reward."""
        raise ValueError("a bandit has no environment; call choose() and observe(outcome)")

    @abstractmethod
    def tallies(self, log: Any) -> Iterator[Tally]:
        """A log of earlier play, as evidence about the laws."""

    def logged_returns(self, log: Any) -> Array | float:
        """``[Φ]``: what each infoset's policy would have earned over the log, where the laws do not say."""
        return 0.0

    @abstractmethod
    def world(self, truth: Any, seed: int) -> World:
        """A simulation in which ``truth`` holds."""

    @abstractmethod
    def sample_log(self, truth: Any, episodes: int, seed: int) -> Any:
        """A log of uniformly random play in which ``truth`` holds."""


def partition(predictions: Array) -> tuple[Array, Array]:
    """Groups equal rows. Returns each group's first row, and its rows ``[groups, n]``, repeated to fill."""
    groups: dict[bytes, list[int]] = {}
    for index, row in enumerate(predictions):
        groups.setdefault((row.round(12) + 0.0).tobytes(), []).append(index)
    size = max(map(len, groups.values()))
    members = np.array([np.resize(rows, size) for rows in groups.values()])
    return members[:, 0], members
