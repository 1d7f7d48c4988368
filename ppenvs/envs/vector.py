"""A native Gymnasium vector environment: many single-seat episodes in a few array operations."""

from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ppenvs.core.checks import Array, require_memory, whole_number
from ppenvs.core.observations import Layout
from ppenvs.core.sampling import set_apart
from ppenvs.engine import Game
from ppenvs.envs import rendering
from ppenvs.envs.dealer import vector_space
from ppenvs.envs.seat import rival_samplers
from ppenvs.games.registry import as_game

TABLE_ENTRIES = 2**20  # up to this size, observations are copied from a table of all of them


class VectorSeatEnv(VectorEnv[Array, Array, Array]):
    """Every step ends an episode in each copy and returns the next episodes' observations.

    With ``autoreset_mode="NextStep"``, which some wrappers demand, every second step is only a reset.
    """

    def __init__(
        self,
        num_envs: int = 1,
        game: Game | str = "first_price",
        player: int = 0,
        opponent: Any = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.SAME_STEP,
        **arguments: Any,
    ) -> None:
        self.game = as_game(game, **arguments)
        self.num_envs = whole_number("num_envs", num_envs)
        self.player = self.game.spec.seat(player)
        self.render_mode = rendering.checked_mode(render_mode)
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        if self.autoreset_mode is AutoresetMode.DISABLED:
            raise ValueError("autoreset_mode must be 'SameStep' or 'NextStep'")
        self.metadata = rendering.METADATA | {"autoreset_mode": self.autoreset_mode}
        self.layout = layout = Layout(self.game.spec)
        require_memory(
            32.0 * num_envs * layout.size, f"{num_envs:,} copies' observations", "use fewer copies"
        )
        self.single_observation_space = vector_space(layout.size)
        self.single_action_space = spaces.Discrete(layout.actions)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.columns: list[Array] = []
        """The episodes that the last step settled, as a dataset's columns."""
        self._rivals = rival_samplers(self.game, player, opponent)
        contexts, self._types, self._actions = self.game.spec.policy_shape(player)
        small = contexts * self._types * layout.size <= TABLE_ENTRIES
        self._views = layout.every_observation(player, np.arange(contexts)) if small else None
        self._blank = np.broadcast_to(np.float32(0), (self.num_envs, layout.size))
        self._state: list[Array] = []
        self._resetting = False

    def _deal(self) -> Array:
        contexts, types = self.game.state_prior.sample(self.np_random.bit_generator, self.num_envs)
        self._state, self._resetting = [contexts, *types], False
        if self._views is None:
            return self.layout.observations(self.player, contexts, types[self.player])
        return self._views.take(contexts * self._types + types[self.player], axis=0)

    def reset(
        self, *, seed: int | list[int] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if isinstance(seed, list | tuple):
            self.np_random = np.random.default_rng(seed)
        else:
            super().reset(seed=seed)
        if seed is not None:
            set_apart(self.np_random.bit_generator)
        self.columns = []
        return self._deal(), {}

    def _checked(self, actions: Any) -> Array:
        codes = np.asarray(actions)
        if codes.shape != (self.num_envs,) or codes.dtype.kind not in "iu":
            raise ValueError(
                f"actions must be {self.num_envs} integers, not {codes.dtype} of shape {codes.shape}"
            )
        if codes.min() < 0 or codes.max() >= self.layout.actions:
            wrong = codes[(codes < 0) | (codes >= self.layout.actions)][0]
            raise ValueError(
                f"an action must be an integer from 0 to {self.layout.actions - 1}, not {wrong}"
            )
        return np.minimum(codes.astype(np.int32), self._actions - 1)

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        if not self._state:
            raise ValueError("no episode is under way; call reset() first")
        never = np.zeros(self.num_envs, bool)
        if self._resetting:
            self.columns = []
            return self._deal(), np.zeros(self.num_envs), never, never.copy(), {}
        own, bits, (contexts, *types) = (
            self._checked(actions),
            self.np_random.bit_generator,
            self._state,
        )
        moves = [rival.draw(bits, contexts, types[seat]) for seat, rival in self._rivals.items()]
        moves.insert(self.player, own)
        rewards = self.game.draw_rewards(bits, [*self._state, *moves])
        self.columns = [*self._state, *moves, *rewards]
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._resetting = True
            return self._blank.copy(), rewards[self.player].copy(), ~never, never, {}
        info = {
            "final_obs": self._blank,
            "_final_obs": ~never,
            "final_info": {},
            "_final_info": ~never,
        }
        return self._deal(), rewards[self.player].copy(), ~never, never, info

    def render(self) -> Any:
        """One frame for each copy: its last settled episode, or its first state."""
        if self.render_mode is None:
            return None
        episodes = zip(*(self.columns or self._state), strict=True)
        return tuple(rendering.render(self.render_mode, self.game, episode) for episode in episodes)

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the current episodes, and draws its own stream after them."""
        return vars(self) | {"_np_random": None, "_np_random_seed": None}
