"""Distributions over the public context and the private types."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, normalize, require_memory
from ppenvs.core.sampling import Bits, Categorical, invert, uniform

States = tuple[Array, list[Array]]
"""Codes of the context and of each player's type."""


class Prior(ABC):
    shape: tuple[int, ...]
    """``[C, X0, X1, ...]``."""

    @abstractmethod
    def table(self) -> Array:
        """The dense table, which sums to 1."""

    @abstractmethod
    def marginal(self, player: int) -> Array:
        """The probability ``[C, X]`` of each of a player's observations."""

    @abstractmethod
    def select(self, contexts: Array) -> "Prior":
        """The prior in which these contexts are equally likely and keep their beliefs."""

    @abstractmethod
    def sample_contexts(self, bits: Bits, count: int) -> Array: ...

    @abstractmethod
    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]: ...

    def sample_each(self, bits: Bits) -> list[Array]:
        """One draw of the types in every context."""
        return self.sample_types(bits, np.arange(self.shape[0]))

    def sample(self, bits: Bits, count: int) -> States:
        contexts = self.sample_contexts(bits, count)
        return contexts, self.sample_types(bits, contexts)


class _Listed(Prior):
    """A prior whose contexts can be listed."""

    @cached_property
    def _contexts(self) -> Categorical:
        return Categorical(self.marginal(0).sum(axis=1))

    def sample_contexts(self, bits: Bits, count: int) -> Array:
        return self._contexts.draw(bits, count) if self.shape[0] > 1 else np.zeros(count, np.int32)


class TablePrior(_Listed):
    """Any prior, as a dense table."""

    def __init__(self, table: Array) -> None:
        self._table = table
        self._table.flags.writeable = False
        self.shape = table.shape

    def table(self) -> Array:
        return self._table

    def marginal(self, player: int) -> Array:
        return self._table.sum(
            axis=tuple(axis for axis in range(1, len(self.shape)) if axis != player + 1)
        )

    def select(self, contexts: Array) -> Prior:
        beliefs = normalize(self._table[contexts].reshape(len(contexts), -1))
        return TablePrior(beliefs.reshape(-1, *self.shape[1:]) / len(contexts))

    @cached_property
    def _profiles(self) -> tuple[Categorical, Array]:
        codes = np.indices(self.shape[1:], np.int32).reshape(len(self.shape) - 1, -1)
        return Categorical(self._table.reshape(self.shape[0], -1)), codes

    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        profiles, codes = self._profiles
        drawn = profiles.draw(bits, len(contexts), contexts if self.shape[0] > 1 else None)
        return list(codes.take(drawn, axis=1))


class MixturePrior(_Listed):
    """Types that are independent given the context and a hidden factor, so linear in the players.

    ``weights`` is the probability ``[C, Z]`` of each context and factor, and ``conditionals[i]`` is
    player i's type distribution ``[C, Z, X]`` given both. Independent types have Z = 1.
    """

    JOINT_DRAW = 2**14  # a joint table this small is the quicker to draw from

    def __init__(self, weights: Array, conditionals: Sequence[Array]) -> None:
        self.weights = weights
        self.conditionals = [
            np.broadcast_to(p, (*weights.shape, p.shape[-1])) for p in conditionals
        ]
        self.shape = (len(weights), *(p.shape[-1] for p in conditionals))

    @cached_property
    def _dense(self) -> TablePrior:
        *firsts, last = self.conditionals
        size = 8.0 * prod(self.shape[:-1]) * (self.shape[-1] + self.weights.shape[1])
        require_memory(
            size, f"a prior table of shape {self.shape}", "use fewer players, types or contexts"
        )
        joint = self.weights[:, :, None]
        for conditional in firsts:
            joint = (joint[:, :, :, None] * conditional[:, :, None, :]).reshape(
                *self.weights.shape, -1
            )
        return TablePrior((joint.transpose(0, 2, 1) @ last).reshape(self.shape))

    def table(self) -> Array:
        return self._dense.table()

    def marginal(self, player: int) -> Array:
        return (self.weights[:, None, :] @ self.conditionals[player])[:, 0]

    def select(self, contexts: Array) -> Prior:
        weights = normalize(self.weights[contexts]) / len(contexts)
        return MixturePrior(weights, [p[contexts] for p in self.conditionals])

    @cached_property
    def _factors(self) -> tuple[Categorical, list[Categorical]]:
        return Categorical(self.weights), [Categorical(p) for p in self.conditionals]

    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        if prod(self.shape[1:]) <= self.JOINT_DRAW:
            return self._dense.sample_types(bits, contexts)
        factors, types = self._factors
        rows = contexts * self.weights.shape[1] + factors.draw(bits, len(contexts), contexts)
        return [conditional.draw(bits, len(rows), rows) for conditional in types]

    def sample_each(self, bits: Bits) -> list[Array]:
        """The draws of ``sample_types``, without building tables that would be used only once."""
        count, weights, types = self.shape[0], normalize(self.weights), []
        contexts, points = np.arange(count), uniform(bits, count)
        if prod(self.shape[1:]) > self.JOINT_DRAW:
            factors, _ = invert(weights, points)
            return [
                invert(p[contexts, factors], uniform(bits, count))[0] for p in self.conditionals
            ]
        for conditional in self.conditionals:
            drawn, points = invert(np.einsum("cz,czx->cx", weights, conditional), points)
            weights = weights * conditional[contexts, :, drawn]
            types.append(drawn)
        return types


class LazyPrior(Prior):
    """Equally likely contexts, too many to list. ``build(codes)`` gives the prior over a few of them."""

    BLOCK = 4096
    MOST_LISTED = 2**20

    def __init__(self, shape: tuple[int, ...], build: Callable[[Array], Prior]) -> None:
        self.shape = shape
        self._build = build

    def select(self, contexts: Array) -> Prior:
        return self._build(contexts)

    @cached_property
    def _listed(self) -> Prior:
        if self.shape[0] > self.MOST_LISTED:
            raise TooLargeError(
                f"this game has {self.shape[0]:,} contexts, too many to list; "
                "work on a sample of them, game.sample_contexts(count)"
            )
        return self._build(np.arange(self.shape[0]))

    def table(self) -> Array:
        return self._listed.table()

    def marginal(self, player: int) -> Array:
        return self._listed.marginal(player)

    def sample_contexts(self, bits: Bits, count: int) -> Array:
        return (bits.random_raw(count) % np.uint64(self.shape[0])).astype(np.int64)

    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        blocks = np.split(contexts, range(self.BLOCK, len(contexts), self.BLOCK))
        drawn = [self._build(block).sample_each(bits) for block in blocks]
        return [np.concatenate(column) for column in zip(*drawn, strict=True)]
