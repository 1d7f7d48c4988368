"""The layout of observations and states: flat float32 vectors, which every RL library accepts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite
from ppenvs.core.grids import Codes, ProductGrid
from ppenvs.core.spec import Spec


def observed_vectors(observation: ArrayLike, size: int) -> Array:
    """One observation ``[size]`` or a batch ``[n, size]`` as floats, or a ``ValueError``."""
    vectors = finite("the observation", observation)
    if vectors.ndim not in (1, 2) or vectors.shape[-1] != size:
        raise ValueError(
            f"an observation of this game has {size} entries, "
            f"but this one has shape {vectors.shape}"
        )
    return vectors


class Layout:
    """An observation is ``[context | own type | seat]`` and a state is ``[context | every type]``.

    Each part is one-hot, except that a context made of features gives the features, scaled to
    [0, 1]. Seats are padded to the same number of types and of actions. A padded action means the
    seat's last.

    Args:
        spec: The game's description.

    Attributes:
        types: The padded number of types.
        actions: The padded number of actions.
        context_columns: Where the context lies, in an observation and in a state.
        type_columns: Where the player's own type lies in an observation.
        seat_columns: Where its seat lies.
        size: The length of an observation.
        state_size: The length of a state.
    """

    def __init__(self, spec: Spec) -> None:
        spec.require_grids()
        self.spec = spec
        grid = spec.contexts
        self._featured = isinstance(grid, ProductGrid)
        width = len(grid)
        if isinstance(grid, ProductGrid):
            self._low = np.array([axis.values.min() for axis in grid.axes])
            self._span = np.array([np.ptp(axis.values) or 1.0 for axis in grid.axes])
            width = len(grid.axes)
        self.types = max(map(len, spec.types))
        self.actions = max(map(len, spec.actions))
        self.size = width + self.types + spec.players
        self.state_size = width + self.types * spec.players
        self.context_columns = slice(0, width)
        self.type_columns = slice(width, width + self.types)
        self.seat_columns = slice(width + self.types, self.size)

    @cached_property
    def padding_masks(self) -> Array | None:
        """``[seats, actions]``: 1 for a seat's own actions and 0 for padding. None without any."""
        counts = np.array([len(grid) for grid in self.spec.actions])
        if counts.min() == counts.max():
            return None
        return (np.arange(self.actions) < counts[:, None]).astype(np.int8)

    def observations(self, seat: int, contexts: Array, types: Array) -> Array:
        """What ``seat`` sees, ``[n, size]``, for columns ``[n]`` of context and type codes."""
        hot: list[Codes] = [types + self.type_columns.start, seat + self.seat_columns.start]
        return self._encode(self.size, contexts, hot)

    def every_observation(self, seat: int, contexts: Array) -> Array:
        """What ``seat`` sees in these contexts with each of its types, ``[n·X, size]``."""
        count = len(self.spec.types[seat])
        types = np.tile(np.arange(count), len(contexts))
        return self.observations(seat, np.repeat(contexts, count), types)

    def states(self, contexts: Array, types: Sequence[Array]) -> Array:
        """The full state, ``[n, state_size]``, for the contexts' and each seat's codes ``[n]``."""
        starts = range(self.type_columns.start, self.state_size, self.types)
        hot = [codes + start for codes, start in zip(types, starts, strict=True)]
        return self._encode(self.state_size, contexts, hot)

    def decode(self, observation: ArrayLike) -> tuple[Array, Array, Array]:
        """Read observations back into codes.

        Args:
            observation: One observation ``[size]``, or a batch ``[n, size]``.

        Returns:
            The codes of the context, the type and the seat: each a scalar array, or ``[n]``.

        Raises:
            ValueError: The shape is not this game's.
        """
        vectors = observed_vectors(observation, self.size)
        contexts = self._context_codes(vectors[..., self.context_columns])
        types = vectors[..., self.type_columns].argmax(axis=-1)
        seats = vectors[..., self.seat_columns].argmax(axis=-1)
        return np.asarray(contexts), np.asarray(types), np.asarray(seats)

    def _context_codes(self, columns: Array) -> Array:
        grid = self.spec.contexts
        if not isinstance(grid, ProductGrid):
            return columns.argmax(axis=-1)
        features = columns * self._span + self._low
        digits = []
        for index, axis in enumerate(grid.axes):
            distances = np.abs(features[..., [index]] - axis.values)
            digits.append(distances.argmin(axis=-1))
        return np.ravel_multi_index(digits, grid.sizes)

    def _encode(self, size: int, contexts: Array, hot: Sequence[Codes]) -> Array:
        """Vectors ``[n, size]`` with these contexts, and a 1 in each of the columns ``hot``."""
        vectors = np.zeros((len(contexts), size), np.float32)
        rows = np.arange(len(contexts))
        if self._featured:
            features = self.spec.contexts.features(contexts)
            vectors[:, self.context_columns] = (features - self._low) / self._span
        else:
            vectors[rows, contexts] = 1
        for column in hot:
            vectors[rows, column] = 1
        return vectors
