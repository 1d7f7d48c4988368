"""Local Q-values under a critic and beliefs, equations 12 and 13, on a minibatch of contexts."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.spec import Spec
from ppenvs.engine import blocks
from ppenvs.payoffs import DensePayoff
from ppenvs.policies import draw_rows
from pplearn.models.interfaces import Beliefs, Model, Rewards
from pplearn.models.views import OWN_TYPE, RIVAL_TYPE, context_cells, every_code

TABLE_CELLS = 2**24  # 128 MB, with as much again while it is weighted
SAMPLED_CELLS = 2**18  # for each player in each iteration, which keeps one to some milliseconds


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

    def payoff(self, contexts: Array | None = None) -> DensePayoff:
        """Seat 0's payoff, in which each context weighs 1."""
        axes = every_code(self.spec, contexts)
        table = np.empty([len(axis) for axis in axes])
        for index, mesh in blocks(axes):
            table[index] = self.reward(mesh)
        return DensePayoff.from_tables(self.beliefs(axes[self.spec.axes.context]), table)


class LocalValues:
    """Each player's own Q-values in a model.

    They are exact while the contexts' tables fit. Otherwise the rival's type and action are drawn.

    Args:
        model: The fitted game.
        contexts: The codes of the contexts to train on.
        rng: The source of those draws.

    Attributes:
        marginals: For each seat, its types' distribution ``[contexts, X]``.
        exact: Whether the tables fit.
    """

    def __init__(self, model: CriticModel, contexts: Array, rng: np.random.Generator) -> None:
        self._model = model
        self._contexts = contexts
        self._rng = rng
        self._beliefs = model.beliefs(contexts)
        self.marginals = [self._beliefs.sum(axis=RIVAL_TYPE), self._beliefs.sum(axis=OWN_TYPE)]
        self.exact = len(contexts) * context_cells(model.spec) <= TABLE_CELLS
        self._payoff = model.payoff(contexts) if self.exact else None

    def __call__(self, batch: Array, policies: Sequence[Array]) -> list[Array]:
        """Each seat's Q-values ``[B, X, A]``, given both seats' policies in a batch of contexts."""
        if self._payoff is None:
            first, second = (self._sampled(seat, batch, policies[1 - seat]) for seat in (0, 1))
            return [first, -second]
        payoff = self._payoff if len(batch) == len(self._contexts) else self._payoff.select(batch)
        values = []
        for seat, marginal in enumerate(self.marginals):
            chances = np.where(marginal[batch] > 0, marginal[batch], np.inf)
            values.append(payoff.against(seat, policies[1 - seat]) / chances[:, :, None])
        return [values[0], -values[1]]

    def _sampled(self, seat: int, batch: Array, rival: Array) -> Array:
        """Seat 0's mean reward ``[B, X, A]`` at ``seat``'s choices, against drawn rivals."""
        _, types, actions = self._model.spec.policy_shape(seat)
        bits = self._rng.bit_generator
        samples = max(1, SAMPLED_CELLS // prod((len(batch), types, actions)))
        observations = np.arange(len(batch) * types).repeat(samples)
        beliefs = normalize(self._beliefs[batch].mT if seat else self._beliefs[batch])
        rival_types = draw_rows(beliefs.reshape(len(batch) * types, -1)[observations], bits)
        rival_actions = draw_rows(rival[observations // types, rival_types], bits)

        # The codes broadcast to [B, X, A, samples].
        drawn = (len(batch), types, 1, samples)
        context = self._contexts[batch].reshape(-1, 1, 1, 1)
        ours = np.arange(types)[:, None, None], np.arange(actions)[:, None]
        theirs = rival_types.reshape(drawn), rival_actions.reshape(drawn)
        (x0, a0), (x1, a1) = (theirs, ours) if seat else (ours, theirs)
        return self._model.reward([context, x0, x1, a0, a1]).mean(axis=-1)
