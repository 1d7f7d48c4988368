"""Distributions over the public context and the private types.

A seed's rows depend on how each prior draws, so neither the draws nor the constants may change.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod

import numpy as np

from ppenvs.core.axes import Axes
from ppenvs.core.checks import Array, TooLargeError, normalize, require_memory
from ppenvs.core.limits import MOST_SAMPLED_CONTEXTS
from ppenvs.core.sampling import Bits, Categorical, invert, uniform

JOINT_DRAW = 2**14
"""Up to this many combinations of types, one draw from their joint table is the quicker."""
LAZY_BLOCK = 4096
"""Contexts whose priors are built at once, which keeps their tables to a few megabytes."""

States = tuple[Array, list[Array]]
"""Codes of the context and of each player's type."""


class Prior(ABC):
    """What chance deals at the start of an episode.

    Attributes:
        shape: ``[C, X0, X1, ...]``.
    """

    shape: tuple[int, ...]

    @abstractmethod
    def table(self) -> Array:
        """The dense table, which sums to 1, or a ``TooLargeError``."""

    @abstractmethod
    def marginal(self, player: int) -> Array:
        """The probability ``[C, X]`` of each of a player's observations."""

    @abstractmethod
    def select(self, contexts: Array) -> "Prior":
        """The prior in which these contexts are equally likely, each with its types as before."""

    @abstractmethod
    def sample_contexts(self, bits: Bits, count: int) -> Array:
        """The codes ``[count]`` of independent contexts."""

    @abstractmethod
    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        """Each player's type codes ``[n]``, drawn given the context codes ``[n]``."""

    def sample_each(self, bits: Bits) -> list[Array]:
        """Each player's type codes ``[C]``: one draw in every context."""
        return self.sample_types(bits, np.arange(self.contexts))

    def sample(self, bits: Bits, count: int) -> States:
        """The context codes ``[count]`` of independent episodes, and each player's type codes."""
        contexts = self.sample_contexts(bits, count)
        return contexts, self.sample_types(bits, contexts)

    @property
    def contexts(self) -> int:
        """The number of contexts."""
        return self.shape[0]

    @property
    def types(self) -> tuple[int, ...]:
        """Each player's number of types."""
        return self.shape[1:]


class _Listed(Prior):
    """A prior whose contexts can be listed."""

    @cached_property
    def _context_sampler(self) -> Categorical:
        return Categorical(self.marginal(0).sum(axis=1))

    def sample_contexts(self, bits: Bits, count: int) -> Array:
        """A single context takes nothing from the stream."""
        if self.contexts == 1:
            return np.zeros(count, np.int32)
        return self._context_sampler.draw(bits, count)


class TablePrior(_Listed):
    """Any prior, as a dense table.

    Args:
        table: The probabilities ``[C, X0, X1, ...]``. The array becomes read-only.
    """

    def __init__(self, table: Array) -> None:
        self._table = table
        self._table.flags.writeable = False
        self.shape = table.shape

    def table(self) -> Array:
        """The table itself."""
        return self._table

    def marginal(self, player: int) -> Array:
        """Sums over the rivals' types."""
        axes = Axes(players=len(self.types))
        rivals = [axes.type(seat) for seat in range(axes.players) if seat != player]
        return self._table.sum(axis=tuple(rivals))

    def select(self, contexts: Array) -> Prior:
        """These contexts' tables, each scaled to the same total."""
        given_context = normalize(self._table[contexts].reshape(len(contexts), -1))
        return TablePrior(given_context.reshape(-1, *self.types) / len(contexts))

    @cached_property
    def _profiles(self) -> tuple[Categorical, Array]:
        """A sampler of combinations of types, and each player's code in each combination."""
        codes = np.indices(self.types, np.int32).reshape(len(self.types), -1)
        return Categorical(self._table.reshape(self.contexts, -1)), codes

    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        """One draw for all the players together."""
        sampler, codes = self._profiles
        rows = contexts if self.contexts > 1 else None
        return list(codes.take(sampler.draw(bits, len(contexts), rows), axis=1))


class MixturePrior(_Listed):
    """Types that are independent given the context and a hidden factor.

    Its size grows with the number of players, and not exponentially. Independent types have Z = 1.

    Args:
        weights: The probability ``[C, Z]`` of each context and value of the factor.
        conditionals: Each player's distribution of types given both, broadcast to ``[C, Z, X]``.
    """

    def __init__(self, weights: Array, conditionals: Sequence[Array]) -> None:
        types = [conditional.shape[-1] for conditional in conditionals]
        self.weights = weights
        self.conditionals = [
            np.broadcast_to(conditional, (*weights.shape, size))
            for conditional, size in zip(conditionals, types, strict=True)
        ]
        self.shape = (len(weights), *types)

    @cached_property
    def _dense(self) -> TablePrior:
        contexts, factors = self.weights.shape
        size = 8.0 * prod(self.shape[:-1]) * (self.shape[-1] + factors)
        what = f"a prior table of shape {self.shape}"
        require_memory(size, what, "use fewer players, types or contexts")
        *firsts, last = self.conditionals
        joint = self.weights[:, :, None]  # [C, Z, the types so far]
        for conditional in firsts:
            joint = joint[:, :, :, None] * conditional[:, :, None, :]
            joint = joint.reshape(contexts, factors, -1)
        return TablePrior((joint.mT @ last).reshape(self.shape))

    def table(self) -> Array:
        """The mixture multiplied out, once."""
        return self._dense.table()

    def marginal(self, player: int) -> Array:
        """Sums over the hidden factor."""
        return (self.weights[:, None, :] @ self.conditionals[player])[:, 0]

    def select(self, contexts: Array) -> Prior:
        """These contexts' mixtures, each scaled to the same total."""
        weights = normalize(self.weights[contexts]) / len(contexts)
        return MixturePrior(weights, [conditional[contexts] for conditional in self.conditionals])

    @cached_property
    def _samplers(self) -> tuple[Categorical, list[Categorical]]:
        return Categorical(self.weights), list(map(Categorical, self.conditionals))

    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        """One joint draw where the types are few, and else the factor and then each player's."""
        if prod(self.types) <= JOINT_DRAW:
            return self._dense.sample_types(bits, contexts)
        factor_sampler, type_samplers = self._samplers
        factors = factor_sampler.draw(bits, len(contexts), contexts)
        rows = contexts * self.weights.shape[1] + factors
        return [sampler.draw(bits, len(rows), rows) for sampler in type_samplers]

    def sample_each(self, bits: Bits) -> list[Array]:
        """The draws of ``sample_types``, without building tables that would be used only once."""
        contexts = np.arange(self.contexts)
        weights = normalize(self.weights)
        points = uniform(bits, self.contexts)
        types = []
        if prod(self.types) > JOINT_DRAW:
            factors, _ = invert(weights, points)
            for conditional in self.conditionals:
                drawn, _ = invert(conditional[contexts, factors], uniform(bits, self.contexts))
                types.append(drawn)
            return types
        # One point picks the whole combination: what is left of it picks the next player's type.
        for conditional in self.conditionals:
            drawn, points = invert(np.einsum("cz,czx->cx", weights, conditional), points)
            weights = weights * conditional[contexts, :, drawn]
            types.append(drawn)
        return types


class LazyPrior(Prior):
    """Equally likely contexts, too many to list.

    Args:
        shape: ``[C, X0, X1, ...]``.
        build: From a few contexts' codes to the prior over just those.
    """

    def __init__(self, shape: tuple[int, ...], build: Callable[[Array], Prior]) -> None:
        self.shape = shape
        self._build = build

    def select(self, contexts: Array) -> Prior:
        """Builds these contexts' prior."""
        return self._build(contexts)

    @cached_property
    def _listed(self) -> Prior:
        if self.contexts > MOST_SAMPLED_CONTEXTS:
            raise TooLargeError(
                f"this game has {self.contexts:,} contexts, too many to list; "
                "work on a sample of them, game.sample_contexts(count)"
            )
        return self._build(np.arange(self.contexts))

    def table(self) -> Array:
        """The table, if the contexts can be listed after all."""
        return self._listed.table()

    def marginal(self, player: int) -> Array:
        """The marginal, if the contexts can be listed after all."""
        return self._listed.marginal(player)

    def sample_contexts(self, bits: Bits, count: int) -> Array:
        """Uniform codes, from 64 bits each."""
        return (bits.random_raw(count) % np.uint64(self.contexts)).astype(np.int64)

    def sample_types(self, bits: Bits, contexts: Array) -> list[Array]:
        """Builds the contexts' priors a block at a time."""
        blocks = np.split(contexts, range(LAZY_BLOCK, len(contexts), LAZY_BLOCK))
        drawn = [self._build(block).sample_each(bits) for block in blocks]
        return [np.concatenate(column) for column in zip(*drawn, strict=True)]
