"""The layout of observations and states: flat float32 vectors that every MARL library accepts."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, finite
from ppenvs.core.grids import ProductGrid
from ppenvs.core.spec import Spec


class Layout:
    """An observation is ``[context | own type | seat]`` and a state is ``[context | every type]``.

    Each part is one-hot, except that a context made of features gives the features, scaled to [0, 1].
    Seats are padded to the same number of types and of actions. A padded action means the seat's last.
    """

    def __init__(self, spec: Spec) -> None:
        self.spec = spec
        grid = spec.contexts
        self._featured = isinstance(grid, ProductGrid)
        if isinstance(grid, ProductGrid):
            self._low = np.array([axis.values.min() for axis in grid.axes])
            self._span = np.array([np.ptp(axis.values) or 1.0 for axis in grid.axes])
        width = len(self._low) if self._featured else len(grid)
        self.types = max(map(len, spec.types))
        self.actions = max(map(len, spec.actions))
        self.context_columns = slice(0, width)
        self.type_columns = slice(width, width + self.types)
        self.seat_columns = slice(width + self.types, width + self.types + spec.players)
        self.size: int = self.seat_columns.stop
        self.state_size = width + self.types * spec.players

    def _encode(self, size: int, contexts: Array, hot: Sequence[Any]) -> Array:
        vectors = np.zeros((len(contexts), size), np.float32)
        if self._featured:
            vectors[:, self.context_columns] = (
                self.spec.contexts.features(contexts) - self._low
            ) / self._span
        rows = np.arange(len(contexts))
        for column in hot if self._featured else (contexts, *hot):
            vectors[rows, column] = 1
        return vectors

    def observations(self, seat: int, contexts: Array, types: Array) -> Array:
        """What ``seat`` sees, ``[n, size]``, for columns of codes."""
        hot = [types + self.type_columns.start, seat + self.seat_columns.start]
        return self._encode(self.size, contexts, hot)

    def every_observation(self, seat: int, contexts: Array) -> Array:
        """What ``seat`` sees in these contexts with each of its types, ``[n·X, size]``."""
        count = len(self.spec.types[seat])
        return self.observations(
            seat, np.repeat(contexts, count), np.tile(np.arange(count), len(contexts))
        )

    def states(self, contexts: Array, types: Sequence[Array]) -> Array:
        """The full state, ``[n, state_size]``, for columns of codes."""
        hot = [
            codes + (self.type_columns.start + seat * self.types)
            for seat, codes in enumerate(types)
        ]
        return self._encode(self.state_size, contexts, hot)

    def decode(self, observation: Any) -> tuple[Array, Array, Array]:
        """The codes of the context, the type and the seat in one observation, or in each of a batch."""
        vectors = finite("the observation", observation)
        if vectors.ndim not in (1, 2) or vectors.shape[-1] != self.size:
            raise ValueError(
                f"an observation of this game has {self.size} entries, but this one has shape {vectors.shape}"
            )
        grid, context = self.spec.contexts, vectors[..., self.context_columns]
        if isinstance(grid, ProductGrid):
            raw = context * self._span + self._low
            digits = [
                np.abs(raw[..., [k]] - axis.values).argmin(axis=-1)
                for k, axis in enumerate(grid.axes)
            ]
            contexts = np.ravel_multi_index(tuple(digits), grid.sizes)
        else:
            contexts = context.argmax(axis=-1)
        types, seats = (
            vectors[..., part].argmax(axis=-1) for part in (self.type_columns, self.seat_columns)
        )
        return np.asarray(contexts), np.asarray(types), np.asarray(seats)
