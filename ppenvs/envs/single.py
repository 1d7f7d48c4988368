"""The Gymnasium view: one seat learns, and the rivals follow given policies."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ppenvs.core.checks import Array
from ppenvs.core.sampling import set_apart
from ppenvs.engine import Game
from ppenvs.envs import rendering
from ppenvs.envs.dealer import Dealer, action_code, vector_space
from ppenvs.envs.seat import rival_samplers
from ppenvs.games.registry import as_game


class SingleSeatEnv(gymnasium.Env[Array, Any]):
    """``opponent`` is a Policy, an array or a function of the rival's observation; by default, uniform."""

    metadata = rendering.METADATA

    def __init__(
        self,
        game: Game | str = "first_price",
        player: int = 0,
        opponent: Any = None,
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

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=seed)
            self.dealer.restart(set_apart(self.np_random.bit_generator))
        self._playing = True
        return self.dealer.deal()[self.player], {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise ValueError("no episode is under way; call reset() first")
        code = action_code(action, self.layout.actions, self.game.agents[self.player])
        actions = self.dealer.rival_actions()
        actions.insert(self.player, code)
        self._playing = False
        return (
            np.zeros(self.layout.size, np.float32),
            self.dealer.settle(actions)[self.player],
            True,
            False,
            {},
        )

    def render(self) -> Any:
        return rendering.render(
            self.render_mode, self.game, self.dealer.state if self._playing else self.dealer.row
        )
