"""Local Q-values under a critic and beliefs, equations 12 and 13, on a minibatch of contexts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.progress import counted
from ppenvs.core.spec import Spec
from ppenvs.engine import blocks
from ppenvs.payoffs import DensePayoff
from pplearn.models.interfaces import Beliefs, Model, Rewards
from pplearn.models.views import OWN_TYPE, RIVAL_TYPE, context_cells, every_code

TABLE_CELLS = 2**24  # 128 MB, with as much again while it is weighted
PRECISE_CELLS = 2**20  # a larger table leaves the cache, and is twice as quick in single precision
NEGLIGIBLE = 1e-20  # a probability whose products could be denormal there, which are slow


class CriticModel(Model):
    """The game of any beliefs and any critic, with rewards scaled and clipped to [-1, 1].

    Args:
        spec: A zero-sum game.
        seat: The learner's seat.
        beliefs: The fitted beliefs.
        rewards: The learner's pessimistic reward.
    """

    def __init__(self, spec: Spec, seat: int, beliefs: Beliefs, rewards: Rewards) -> None:
        self.spec = spec
        self.seat = seat
        self.beliefs = beliefs
        self.rewards = rewards

    def reward(self, codes: Sequence[Array]) -> Array:
        """Seat 0's reward at cells whose codes broadcast together."""
        low, high = self.spec.reward_ranges[self.seat]
        scaled = (2 * self.rewards.lower(codes) - (low + high)) / (high - low or 1.0)
        return (-scaled if self.seat else scaled).clip(-1, 1)

    def table(self, axes: Sequence[Array]) -> Array:
        """Seat 0's reward at every combination of these codes on the five axes."""
        table = np.empty([len(axis) for axis in axes])
        for index, mesh in counted("tabulating the critic", list(blocks(axes))):
            table[index] = self.reward(mesh)
        return table

    def payoff(self, contexts: Array | None = None) -> DensePayoff:
        """Seat 0's payoff, in which each context weighs 1."""
        axes = every_code(self.spec, contexts)
        return DensePayoff.from_tables(self.beliefs(axes[self.spec.axes.context]), self.table(axes))


class LocalValues(ABC):
    """Each player's own Q-values in a model.

    Args:
        model: The fitted game.
        contexts: The codes of the contexts to train on.

    Attributes:
        beliefs: ``[contexts, X0, X1]``.
        marginals: For each seat, its types' distribution ``[contexts, X]``.
    """

    def __init__(self, model: CriticModel, contexts: Array) -> None:
        self.beliefs = model.beliefs(contexts)
        self.marginals = [self.beliefs.sum(axis=RIVAL_TYPE), self.beliefs.sum(axis=OWN_TYPE)]

    def __call__(self, batch: Array, policies: Sequence[Array]) -> list[Array]:
        """Each seat's Q-values ``[B, X, A]``, given both seats' policies in a batch of contexts."""
        first, second = self._rewards(batch, policies)
        return [first, -second]

    @abstractmethod
    def _rewards(self, batch: Array, policies: Sequence[Array]) -> list[Array]:
        """Seat 0's mean reward ``[B, X, A]`` at each seat's choices, against the other's policy."""


class ExactValues(LocalValues):
    """Q-values from the table of every context."""

    def __init__(self, model: CriticModel, contexts: Array) -> None:
        super().__init__(model, contexts)
        cells = len(contexts) * context_cells(model.spec)
        self._precision = np.float32 if cells > PRECISE_CELLS else np.float64
        self._payoff = model.payoff(contexts).astype(self._precision)

    def _rewards(self, batch: Array, policies: Sequence[Array]) -> list[Array]:
        payoff = self._payoff if len(batch) == len(self.beliefs) else self._payoff.select(batch)
        values = []
        for seat, marginal in enumerate(self.marginals):
            chances = np.where(marginal[batch] > 0, marginal[batch], np.inf)
            rival = policies[1 - seat]
            if self._precision is np.float32:
                rival = np.where(rival > NEGLIGIBLE, rival, 0).astype(np.float32)
            values.append(payoff.against(seat, rival) / chances[:, :, None])
        return values
