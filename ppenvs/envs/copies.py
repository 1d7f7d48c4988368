"""What the vector environments share: their spaces, their seeds and the checks of their input."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from math import prod
from numbers import Integral
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, require_memory, whole_number
from ppenvs.core.observations import Layout
from ppenvs.core.sampling import Bits, set_apart
from ppenvs.core.views import StagedLayout
from ppenvs.data.streams import seeded_id
from ppenvs.engine import Game
from ppenvs.envs import rendering
from ppenvs.envs.seat import generator_stream
from ppenvs.envs.spaces import Info, action_space, observation_space
from ppenvs.envs.statistics import mend_episode_statistics

EPISODES_AHEAD = 2**18
"""Episodes that the copies with seeds of their own may draw ahead in all: about 150 megabytes."""

Seeds = int | Sequence[int | None] | Array | None


class SeatCopies(VectorEnv[Array, Array, Array], ABC):
    """Copies of one seat of a game. ``vector_env`` describes the arguments.

    Attributes:
        record: The rows of the episodes that ended last, as columns in the order of a dataset's,
            and then the id of the stream that drew each row's episode and its position there.
        abandoned: How many episodes were given up after a step and before their end.
    """

    def __init__(
        self,
        num_envs: int,
        game: Game,
        layout: Layout | StagedLayout,
        player: int,
        render_mode: str | None,
        autoreset_mode: AutoresetMode | str,
    ) -> None:
        mend_episode_statistics(SeatCopies)
        self.game = game
        self.num_envs = whole_number("num_envs", num_envs)
        self.player = self.game.spec.seat(player)
        self.render_mode = rendering.checked_mode(render_mode)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if self.autoreset_mode is AutoresetMode.DISABLED:
            raise ValueError("autoreset_mode must be 'SameStep' or 'NextStep'")
        self.metadata = rendering.METADATA | {"autoreset_mode": self.autoreset_mode}

        self.layout = layout
        self._shape = self._actions_shape()
        size = 32.0 * prod(self._shape) * layout.size  # the space's bounds, and a few batches
        require_memory(size, f"{self.num_envs:,} copies' observations", "use fewer copies")
        self.single_observation_space, self.single_action_space = self._single_spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        self.record: list[Array] = []
        self.abandoned = 0
        self._started = False
        self._ended = np.zeros(self.num_envs, bool)  # the copies that wait for a reset
        self._generator: np.random.Generator | None = None

    def _actions_shape(self) -> tuple[int, ...]:
        """The shape of a step's actions and of its rewards."""
        return (self.num_envs,)

    def _single_spaces(self) -> tuple[spaces.Space[Any], spaces.Space[Any]]:
        """The spaces of one copy's observations and actions."""
        return observation_space(self.layout), action_space(self.layout)

    def _mask_info(self, masks: Array) -> Info:
        """An info with a copy of ``masks``, which broadcast to a row for each action of a step."""
        rows = np.broadcast_to(masks, (*self._shape, self.layout.actions))
        return {"action_mask": rows.copy(), "_action_mask": np.ones(self.num_envs, bool)}

    def _shared_stream(self) -> Bits:
        """The stream of the copies that have no seed of their own. It follows ``np_random``."""
        if self._generator is not self.np_random:
            self._generator = self.np_random
            self._bits, stream_id = generator_stream(self._generator)
            self._begin_stream(stream_id)
        return self._bits

    @abstractmethod
    def _begin_stream(self, stream_id: int) -> None:
        """Count the shared stream's episodes afresh."""

    @abstractmethod
    def _seed_copy(self, copy: int, seed: int) -> None:
        """Give a copy the stream of a single-seat environment with this seed."""

    @abstractmethod
    def _share_stream(self) -> None:
        """Make every copy draw from the shared stream."""

    @abstractmethod
    def _restart(self, mask: Array | None) -> tuple[Array, Info]:
        """Deal to the copies of ``mask``, or to all, and return what ``reset`` does."""

    def _seed(self, seed: Seeds, mask: Array | None) -> None:
        if isinstance(seed, Integral) and mask is None:
            super().reset(seed=int(seed))
            self._generator = self.np_random
            self._bits = set_apart(self._generator.bit_generator)
            self._begin_stream(seeded_id(int(seed)))
            self._share_stream()
            return

        if isinstance(seed, Integral):
            seed = range(int(seed), int(seed) + self.num_envs)
        if not isinstance(seed, Sequence | np.ndarray) or len(seed) != self.num_envs:
            raise ValueError(f"seed must be an integer, or a list of {self.num_envs}, not {seed!r}")
        for copy, own_seed in enumerate(seed):
            if own_seed is not None and (mask is None or mask[copy]):
                self._seed_copy(copy, own_seed)

    def reset(self, *, seed: Seeds = None, options: Info | None = None) -> tuple[Array, Info]:
        """Deal new episodes.

        Args:
            seed: An integer seeds one stream for all the copies, which is the quickest. A list
                gives each copy a stream of its own, and one with None in it goes on as it was.
            options: With ``reset_mask``, a boolean array ``[copies]``, only those are reset. An
                integer seed then means ``seed + i`` for copy i.

        Returns:
            The observations ``[copies, size]``, and the info.

        Raises:
            ValueError: If the seeds or the mask do not fit the copies.
        """
        mask = self._reset_mask(options or {})
        if seed is not None:
            self._seed(seed, mask)
        self._started = True
        return self._restart(mask)

    def _reset_mask(self, options: Info) -> Array | None:
        """The copies to reset, or None for all."""
        if "reset_mask" not in options:
            return None
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, and not all False")
        if mask.all():
            return None
        if not self._started:
            raise ValueError("the first reset() must be of every copy")
        return mask

    def _checked(self, actions: ArrayLike) -> Array:
        codes = np.asarray(actions)
        count = self.layout.actions
        if codes.shape != self._shape or codes.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be {' × '.join(map(str, self._shape))} integers, "
                f"not {codes.dtype} of shape {codes.shape}"
            )
        if codes.min() < 0 or codes.max() >= count:
            wrong = codes[(codes < 0) | (codes >= count)][0]
            raise ValueError(f"an action must be an integer from 0 to {count - 1}, not {wrong}")
        return codes.astype(np.int32)

    def _require_started(self) -> None:
        if not self._started:
            raise ValueError("no episode is under way; call reset() first")

    def __getstate__(self) -> dict[str, object]:
        """A copy keeps the current episodes, and draws its own stream after them."""
        return vars(self) | {"_np_random": None, "_np_random_seed": None, "_generator": None}
