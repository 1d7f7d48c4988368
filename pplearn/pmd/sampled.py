"""Unbiased estimates of equations 12 and 13, for games whose tables do not fit in memory.

A coarse game, in which neighbouring types share a band, has a table and so exact Q-values. Only
the true game's difference from it is sampled. That control variate adds no bias, and where rewards
change smoothly with the types it leaves so little noise that a few draws are enough.
"""

from collections.abc import Sequence
from math import ceil, isqrt, prod
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import middle_codes
from ppenvs.core.sampling import invert
from pplearn.models.views import ACTIONS, CONTEXT, SWAPPED, TYPES, every_code
from pplearn.pmd.local import NEGLIGIBLE, CriticModel, LocalValues

SAMPLED_CELLS = 2**18  # for each player in each iteration, without a coarse game
COARSE_CELLS = 2**22  # which each iteration reads in about two milliseconds
MOST_BANDS = 32  # whose types differ so little that the sampling costs nothing more
QUIETER = 1.5  # times less variance than ``SAMPLED_CELLS`` would leave, which the draws aim at
MOST_STRIDE = 16  # iterations between an observation's draws, which is short beside a run
MEMORY = 0.95  # of the variances, which then span ten iterations and follow the policies


class Draws(NamedTuple):
    """A rival's types and actions, ``[n, 1, samples]``."""

    types: Array
    actions: Array


def _draw(beliefs: Array, policies: Array, places: Array, points: Array) -> Draws:
    """Invert the distributions of a rival's type and then its action.

    Args:
        beliefs: ``[n, X']``: the weights of its types, at each of some observations.
        policies: ``[B, X', A']``: its policy in a batch of contexts.
        places: ``[n]``: each observation's place in the batch.
        points: ``[2, n, samples]``: uniform numbers. Like distributions make like draws of them.
    """
    _, count, samples = points.shape
    types, _ = invert(normalize(beliefs).repeat(samples, axis=0), points[0].ravel())
    actions, _ = invert(policies[places.repeat(samples), types], points[1].ravel())
    return Draws(types.reshape(count, 1, samples), actions.reshape(count, 1, samples))


class _CoarseView:
    """One seat's view of the coarse game.

    Args:
        table: ``[C, K, K', A, A']``: seat 0's reward, with this seat's axes before its rival's.
        beliefs: ``[C, X, X']``, likewise.

    Attributes:
        bands: ``[X]``: the band of each of the seat's types.
        beliefs: ``[C, K, X']``: the distribution of the rival's own type, in each band.
    """

    def __init__(self, table: Array, beliefs: Array) -> None:
        _, count, rival_count, _, _ = table.shape
        _, types, rival_types = beliefs.shape
        self.bands = np.arange(types) * count // types
        self._rival_bands = np.arange(rival_types) * rival_count // rival_types
        self.beliefs = normalize(np.eye(count)[self.bands].T @ beliefs)
        self._table = np.ascontiguousarray(table.mT, np.float32)  # [C, K, K', A', A]

    def values(self, batch: Array, rival: Array) -> Array:
        """``[B, X, A]``: the coarse game's Q-values against the policy ``[B, X', A']``."""
        _, count, rival_count, _, actions = self._table.shape
        edges = self._rival_bands.searchsorted(np.arange(1, rival_count))
        beliefs, policies = np.split(self.beliefs[batch], edges, 2), np.split(rival, edges, 1)
        met = np.stack(list(map(np.matmul, beliefs, policies)), axis=2)  # [B, K, K', A']
        met = np.where(met > NEGLIGIBLE, met, 0).astype(np.float32)
        table = self._table if len(batch) == len(self._table) else self._table[batch]
        values = met.reshape(len(batch), count, 1, -1) @ table.reshape(
            len(batch), count, -1, actions
        )
        return values[:, self.bands, 0].astype(float)

    def rewards(self, contexts: Array, types: Array, rival: Draws) -> Array:
        """``[n, A, samples]`` at the observations with these places in the pool and types."""
        own = contexts[:, None], self.bands[types, None]
        return self._table[*own, self._rival_bands[rival.types[:, 0]], rival.actions[:, 0]].mT


def _coarse_views(model: CriticModel, contexts: Array, beliefs: Array) -> list[_CoarseView]:
    """Each seat's view of the finest coarse game that fits, or none if the actions are too many."""
    axes = every_code(model.spec, contexts)
    cells = prod(len(axes[axis]) for axis in (CONTEXT, *ACTIONS))
    bands = min(isqrt(COARSE_CELLS // cells), MOST_BANDS)
    if not bands:
        return []
    for axis in TYPES:
        axes[axis] = middle_codes(len(axes[axis]), bands)
    table = model.table(axes)
    return [_CoarseView(table, beliefs), _CoarseView(table.transpose(SWAPPED), beliefs.mT)]


class SampledValues(LocalValues):
    """Q-values from draws of the rival's type and action, as few as the recent noise allows.

    Args:
        model: The fitted game.
        contexts: The codes of the contexts to train on.
        rng: The source of those draws.
    """

    def __init__(self, model: CriticModel, contexts: Array, rng: np.random.Generator) -> None:
        super().__init__(model, contexts)
        self._model = model
        self._contexts = contexts
        self._rng = rng
        self._coarse = _coarse_views(model, contexts, self.beliefs)
        # The recent variances of a draw, less its like in the coarse game and on its own.
        self._paired_variance = self._plain_variance = 0.0

    @property
    def _variance_left(self) -> float:
        return self._paired_variance / self._plain_variance if self._plain_variance else 1.0

    def _true_rewards(self, seat: int, pooled: Array, types: Array, rival: Draws) -> Array:
        """``[n, A, samples]`` at the observations with these places in the pool and types."""
        actions = np.arange(len(self._model.spec.actions[seat]))
        own = Draws(types[:, None, None], actions[:, None])
        (x0, a0), (x1, a1) = (rival, own) if seat else (own, rival)
        return self._model.reward([self._contexts[pooled, None, None], x0, x1, a0, a1])

    def _estimate(self, seat: int, batch: Array, rival: Array) -> Array:
        _, types, actions = self._model.spec.policy_shape(seat)
        count = len(batch) * types
        samples = max(SAMPLED_CELLS // (count * actions), 1) * min(QUIETER * self._variance_left, 1)
        stride = 1
        if self._coarse:  # with under one sample each, the observations take turns
            stride = int(np.clip(1 / max(samples, 1 / MOST_STRIDE), 1, count))
        places, own = np.divmod(np.arange(self._rng.integers(stride), count, stride), types)
        pooled = batch[places]
        points = self._rng.random((2, len(places), max(ceil(samples), 1)))
        beliefs = self.beliefs.mT if seat else self.beliefs
        drawn = _draw(beliefs[pooled, own], rival, places, points)
        true = self._true_rewards(seat, pooled, own, drawn)
        if not self._coarse:
            return true.mean(axis=2).reshape(len(batch), types, actions)

        coarse = self._coarse[seat]
        values = coarse.values(batch, rival)
        alike = _draw(coarse.beliefs[pooled, coarse.bands[own]], rival, places, points)
        differences = true - coarse.rewards(pooled, own, alike)
        # What a draw adds to every action alike changes no policy, so it is no noise.
        paired = differences.var(axis=1).mean()
        plain = (true - values[places, own, :, None]).var(axis=1).mean()
        self._paired_variance = MEMORY * self._paired_variance + paired
        self._plain_variance = MEMORY * self._plain_variance + plain
        values[places, own] += stride * differences.mean(axis=2)
        return values

    def _rewards(self, batch: Array, policies: Sequence[Array]) -> list[Array]:
        if self._variance_left > 1:  # as where the types' codes are in no order
            self._coarse = []
        return [self._estimate(seat, batch, policies[1 - seat]) for seat in (0, 1)]
