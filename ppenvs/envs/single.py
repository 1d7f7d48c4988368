"""The Gymnasium view: one seat learns, and the rivals follow given policies."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ppenvs.core.checks import Array
from ppenvs.core.sampling import set_apart
from ppenvs.data.streams import seeded_id
from ppenvs.engine import Game
from ppenvs.envs import rendering
from ppenvs.envs.dealer import Dealer, action_code, vector_space
from ppenvs.envs.seat import generator_stream, rival_samplers
from ppenvs.games.registry import as_game


class SingleSeatEnv(gymnasium.Env[Array, Any]):
    """One seat of a game, which is what ``gymnasium.make`` gives. An episode is one step.

    Args:
        game: A game, or its registered name.
        player: The seat that the agent takes.
        opponent: The rivals' policy, or a list with one for each: a ``Policy``, a table
            ``[C, X, A]`` or a function of the rival's observation. None is uniform.
        render_mode: None, ``ansi`` or ``rgb_array``.
        **arguments: For ``make_game``, if ``game`` is a name.
    """

    metadata = rendering.METADATA

    def __init__(
        self,
        game: Game | str = "first_price",
        player: int = 0,
        opponent: object = None,
        render_mode: str | None = None,
        **arguments: Any,
    ) -> None:
        self.game = as_game(game, **arguments)
        self.player = self.game.spec.seat(player)
        self.render_mode = rendering.checked_mode(render_mode)
        self.dealer = Dealer(self.game, rival_samplers(self.game, player, opponent))
        self.layout = self.dealer.layout
        self.observation_space = vector_space(self.layout.size)
        self.action_space = spaces.Discrete(self.layout.actions)
        self._playing = False

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's generator. Episodes come from it once it is seeded or set."""
        return super().np_random

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._np_random = generator
        self._np_random_seed = -1  # Gymnasium's mark for a seed that is not known
        bits, stream_id = generator_stream(generator)
        self.dealer.restart(set_apart(bits), stream_id)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Deal an episode.

        Args:
            seed: Start this seed's episodes. With None, the current stream goes on.
            options: Not used.

        Returns:
            The seat's observation, and an empty info.
        """
        if seed is not None:
            super().reset(seed=seed)
            self.dealer.restart(set_apart(self.np_random.bit_generator), seeded_id(seed))
        self._playing = True
        return self.dealer.deal()[self.player], {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Play the episode's one move.

        Args:
            action: The code of the seat's action.

        Returns:
            An observation of zeros, the reward, True for terminated, False, and an empty info.

        Raises:
            ValueError: If the action is outside the space, or no episode is under way.
        """
        if not self._playing:
            raise ValueError("no episode is under way; call reset() first")
        code = action_code(action, self.layout.actions, self.game.agents[self.player])
        rewards = self.dealer.settle_against_rivals(self.player, code)
        self._playing = False
        return np.zeros(self.layout.size, np.float32), rewards[self.player], True, False, {}

    def render(self) -> Any:
        """Show a spectator the current episode, as text or as an array ``[height, width, 3]``."""
        episode = self.dealer.state if self._playing else self.dealer.row
        return rendering.render(self.render_mode, self.game, episode)
