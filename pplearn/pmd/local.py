"""Local Q-values under a critic and beliefs, equations 12 and 13, on a minibatch of contexts."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.engine import blocks
from ppenvs.payoffs import DensePayoff
from ppenvs.policies import draw_rows
from pplearn.pmd.belief_classes import Belief
from pplearn.pmd.critics import Envelope
from pplearn.task import Task

TABLE_CELLS = 2**24
SAMPLED_CELLS = 2**18  # for each player in each iteration


class LocalValues:
    """Each player's own Q-values, with the learner's pessimistic reward scaled and clipped to [-1, 1].

    They are exact while the contexts' tables fit. Otherwise the rival's type and action are sampled.
    """

    def __init__(
        self,
        task: Task,
        envelope: Envelope,
        belief: Belief,
        contexts: Array,
        rng: np.random.Generator,
    ) -> None:
        self._task, self._envelope, self._contexts, self._rng = task, envelope, contexts, rng
        self._beliefs = belief(contexts)
        self.marginals = [self._beliefs.sum(axis=2), self._beliefs.sum(axis=1)]
        shape = (len(contexts), *task.spec.shape[1:])
        self._payoff = None
        if prod(shape) <= TABLE_CELLS:
            table = np.empty(shape)
            for index, mesh in blocks([contexts, *map(np.arange, shape[1:])]):
                table[index] = self._reward(mesh)
            self._payoff = DensePayoff.from_tables(self._beliefs, table)

    def _reward(self, codes: Sequence[Array]) -> Array:
        low, high = self._task.spec.reward_ranges[self._task.player]
        return ((2 * self._envelope.lower(codes) - (low + high)) / (high - low or 1.0)).clip(-1, 1)

    def __call__(self, batch: Array, policies: Sequence[Array]) -> list[Array]:
        if self._payoff is None:
            values = [self._sampled(seat, batch, policies[1 - seat]) for seat in (0, 1)]
        else:
            payoff = (
                self._payoff if len(batch) == len(self._contexts) else self._payoff.select(batch)
            )
            weights = [np.where(m[batch] > 0, m[batch], np.inf)[:, :, None] for m in self.marginals]
            values = [payoff.against(seat, policies[1 - seat]) / weights[seat] for seat in (0, 1)]
        return [q if seat == self._task.player else -q for seat, q in enumerate(values)]

    def _sampled(self, seat: int, batch: Array, rival: Array) -> Array:
        (_, types, actions), bits = self._task.spec.policy_shape(seat), self._rng.bit_generator
        size = (len(batch), types, 1, max(1, SAMPLED_CELLS // (len(batch) * types * actions)))
        rows = np.arange(len(batch) * types).repeat(size[3])
        beliefs = normalize(self._beliefs[batch].mT if seat else self._beliefs[batch])
        their_types = draw_rows(beliefs.reshape(-1, beliefs.shape[2])[rows], bits)
        their_actions = draw_rows(rival[rows // types, their_types], bits)
        ours = np.arange(types)[:, None, None], np.arange(actions)[:, None]
        theirs = their_types.reshape(size), their_actions.reshape(size)
        (x0, a0), (x1, a1) = (theirs, ours) if seat else (ours, theirs)
        return self._reward([self._contexts[batch].reshape(-1, 1, 1, 1), x0, x1, a0, a1]).mean(
            axis=3
        )
