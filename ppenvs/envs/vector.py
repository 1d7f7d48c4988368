"""A native Gymnasium vector environment: many single-seat episodes in a few array operations."""

from collections.abc import Mapping, Sequence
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
from ppenvs.data.streams import seeded_id
from ppenvs.engine import Game
from ppenvs.envs import rendering
from ppenvs.envs.dealer import Dealer, vector_space
from ppenvs.envs.seat import generator_stream, rival_samplers
from ppenvs.envs.statistics import mend_episode_statistics
from ppenvs.games.registry import as_game

TABLE_ENTRIES = 2**20
"""Up to this many numbers, which stay in the cache, observations are copied from a table of all."""
EPISODES_AHEAD = 2**18
"""Episodes that the copies with seeds of their own may draw ahead in all: about 150 megabytes."""

Seeds = int | Sequence[int | None] | Array | None


class VectorSeatEnv(VectorEnv[Array, Array, Array]):
    """Copies of one seat of a game, which is what ``gymnasium.make_vec`` gives.

    Every step ends an episode in each copy, and returns the next episodes' observations.

    Args:
        num_envs: The number of copies.
        game: A game, or its registered name.
        player: The seat that the agent takes.
        opponent: The rivals' policy, or a list with one for each. None is uniform.
        render_mode: None, ``ansi`` or ``rgb_array``.
        autoreset_mode: ``SameStep``, or for wrappers that demand it ``NextStep``, in which every
            second step is only a reset.
        **arguments: For ``make_game``, if ``game`` is a name.

    Attributes:
        record: The last episodes settled, as columns ``[episodes]`` in the order of a dataset's,
            and then the id of the stream that drew each and its position there.
    """

    def __init__(
        self,
        num_envs: int = 1,
        game: Game | str = "first_price",
        player: int = 0,
        opponent: object = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **arguments: Any,
    ) -> None:
        mend_episode_statistics(VectorSeatEnv)
        self.game = as_game(game, **arguments)
        self.num_envs = whole_number("num_envs", num_envs)
        self.player = self.game.spec.seat(player)
        self.render_mode = rendering.checked_mode(render_mode)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if self.autoreset_mode is AutoresetMode.DISABLED:
            raise ValueError("autoreset_mode must be 'SameStep' or 'NextStep'")
        self.metadata = rendering.METADATA | {"autoreset_mode": self.autoreset_mode}

        self.layout = layout = Layout(self.game.spec)
        size = 32.0 * num_envs * layout.size  # the space's bounds, and a few batches of float32
        require_memory(size, f"{num_envs:,} copies' observations", "use fewer copies")
        self.single_observation_space = vector_space(layout.size)
        self.single_action_space = spaces.Discrete(layout.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        contexts, self._types, self._actions = self.game.spec.policy_shape(player)
        self._views = None
        if contexts * self._types * layout.size <= TABLE_ENTRIES:
            self._views = layout.every_observation(player, np.arange(contexts))
        self._blank = np.broadcast_to(np.float32(0), (self.num_envs, layout.size))
        self._rivals = rival_samplers(self.game, player, opponent)

        self.record: list[Array] = []
        self._state: list[Array] = []  # the context's and the types' codes
        self._draws: list[Array] = []  # the stream and the position that dealt each state
        self._ended = np.zeros(self.num_envs, bool)  # the copies that wait for a reset
        self._shown: list[Array] = []
        self._dealers: dict[int, Dealer] = {}  # of the copies that have seeds of their own
        self._generator: np.random.Generator | None = None

    def _shared_stream(self) -> Bits:
        """The stream of the copies that have no seed of their own. It follows ``np_random``."""
        if self._generator is not self.np_random:
            self._generator = self.np_random
            self._bits, stream_id = generator_stream(self._generator)
            self._begin_stream(stream_id)
        return self._bits

    def _begin_stream(self, stream_id: int) -> None:
        self._stream_ids = np.full(self.num_envs, stream_id)
        self._dealt = 0

    def _seed(self, seed: Seeds, mask: Array | None) -> None:
        if isinstance(seed, Integral) and mask is None:
            super().reset(seed=int(seed))
            self._generator = self.np_random
            self._bits = set_apart(self._generator.bit_generator)
            self._begin_stream(seeded_id(int(seed)))
            self._dealers = {}
            return

        if isinstance(seed, Integral):
            seed = range(int(seed), int(seed) + self.num_envs)
        if not isinstance(seed, Sequence | np.ndarray) or len(seed) != self.num_envs:
            raise ValueError(f"seed must be an integer, or a list of {self.num_envs}, not {seed!r}")
        for copy, own_seed in enumerate(seed):
            if own_seed is not None and (mask is None or mask[copy]):
                dealer = Dealer(self.game, self._rivals, EPISODES_AHEAD // self.num_envs)
                dealer.seed(own_seed)
                self._dealers[copy] = dealer

    def _deal(self, mask: Array | None = None) -> None:
        """Start an episode in the copies of ``mask``, or in all."""
        contexts, types = self.game.state_prior.sample(self._shared_stream(), self.num_envs)
        state = [contexts, *types]
        draws = [self._stream_ids, np.arange(self._dealt, self._dealt + self.num_envs)]
        self._dealt += self.num_envs
        for copy, dealer in self._dealers.items():
            if mask is None or mask[copy]:
                dealer.deal()
                for column, code in zip(state, dealer.state, strict=True):
                    column[copy] = code

        if mask is None:
            self._ended.fill(False)
        else:
            state = _blend(mask, state, self._state)
            draws = _blend(mask, draws, self._draws)
            self._ended &= ~mask
        self._state = state
        self._draws = draws

    def _observations(self) -> Array:
        contexts, *types = self._state
        if self._views is None:
            return self.layout.observations(self.player, contexts, types[self.player])
        return self._views.take(contexts * self._types + types[self.player], axis=0)

    def _masked_observations(self) -> Array:
        observations = self._observations()
        observations[self._ended] = 0
        return observations

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Deal new episodes.

        Args:
            seed: An integer seeds one stream for all the copies, which is the quickest. A list
                gives each copy a stream of its own, and one with None in it goes on as it was.
            options: With ``reset_mask``, a boolean array ``[copies]``, only those are reset. An
                integer seed then means ``seed + i`` for copy i.

        Returns:
            The observations ``[copies, size]``, and an empty info.

        Raises:
            ValueError: If the seeds or the mask do not fit the copies.
        """
        mask = self._reset_mask(options or {})
        if seed is not None:
            self._seed(seed, mask)
        self._deal(mask)
        self._shown = self._state
        return self._masked_observations(), {}

    def _reset_mask(self, options: Mapping[str, Any]) -> Array | None:
        """The copies to reset, or None for all."""
        if "reset_mask" not in options:
            return None
        mask = np.asarray(options["reset_mask"])
        if mask.shape != (self.num_envs,) or mask.dtype != bool or not mask.any():
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, and not all False")
        if mask.all():
            return None
        if not self._state:
            raise ValueError("the first reset() must be of every copy")
        return mask

    def _checked(self, actions: ArrayLike) -> Array:
        codes = np.asarray(actions)
        count = self.layout.actions
        if codes.shape != (self.num_envs,) or codes.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be {self.num_envs} integers, "
                f"not {codes.dtype} of shape {codes.shape}"
            )
        if codes.min() < 0 or codes.max() >= count:
            wrong = codes[(codes < 0) | (codes >= count)][0]
            raise ValueError(f"an action must be an integer from 0 to {count - 1}, not {wrong}")
        return np.minimum(codes.astype(np.int32), self._actions - 1)

    def _settle(self, own: Array) -> Array:
        """Play every copy's episode, and return the seat's rewards."""
        bits = self._shared_stream()
        contexts, *types = self._state
        moves = [rival.draw(bits, contexts, types[seat]) for seat, rival in self._rivals.items()]
        moves.insert(self.player, own)
        rewards = self.game.draw_rewards(bits, [*self._state, *moves])
        draws = [column.copy() for column in self._draws] if self._dealers else self._draws
        self.record = [*self._state, *moves, *rewards, *draws]

        for copy, dealer in self._dealers.items():
            if not self._ended[copy]:
                dealer.settle_against_rivals(self.player, int(own[copy]))
                for column, value in zip(self.record, dealer.record, strict=True):
                    column[copy] = value
        self._shown = self.record[: -len(self._draws)]
        return rewards[self.player].copy()

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        """Play one move in every copy.

        Args:
            actions: ``[copies]``: the codes of the seat's actions.

        Returns:
            The observations, rewards, terminations, truncations and info, as Gymnasium has them.

        Raises:
            ValueError: If an action is outside the space, or there has been no reset.
        """
        if not self._state:
            raise ValueError("no episode is under way; call reset() first")
        nowhere = np.zeros(self.num_envs, bool)
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            rewards = self._settle_or_deal(actions)
            return self._masked_observations(), rewards, self._ended.copy(), nowhere, {}

        rewards = self._settle(self._checked(actions))
        self._deal()
        info = {
            "final_obs": self._blank,
            "_final_obs": ~nowhere,
            "final_info": {},
            "_final_info": ~nowhere,
        }
        return self._observations(), rewards, ~nowhere, nowhere, info

    def _settle_or_deal(self, actions: Array) -> Array:
        """A step under ``NextStep``: copies that have ended are reset, and the others play."""
        waiting = self._ended.copy()
        if waiting.all():
            self._deal()
            self._shown = self._state
            return np.zeros(self.num_envs)

        rewards = self._settle(self._checked(actions))
        if waiting.any():
            rewards[waiting] = 0
            self.record = [column[~waiting] for column in self.record]
            self._deal(waiting)
        self._ended = ~waiting
        return rewards

    def render(self) -> Any:
        """One frame for each copy: its last settled episode, or its state after a reset."""
        if self.render_mode is None:
            return None
        episodes = zip(*self._shown, strict=True)
        return tuple(rendering.render(self.render_mode, self.game, each) for each in episodes)

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the current episodes, and draws its own stream after them."""
        return vars(self) | {"_np_random": None, "_np_random_seed": None, "_generator": None}


def _blend(mask: Array, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return [np.where(mask, fresh, kept) for fresh, kept in zip(new, old, strict=True)]
