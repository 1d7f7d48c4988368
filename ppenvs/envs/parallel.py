"""The PettingZoo view: every player is an agent."""

from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import parallel_to_aec

from ppenvs.core.checks import Array
from ppenvs.core.sampling import set_apart, stream
from ppenvs.engine import Game
from ppenvs.envs import rendering
from ppenvs.envs.dealer import Dealer, action_code, vector_space
from ppenvs.games.registry import as_game


class GameEnv(ParallelEnv[str, Array, int]):
    """One episode is one simultaneous move. The final observation is all zeros, and infos are empty."""

    def __init__(self, game: Game, render_mode: str | None = None) -> None:
        self.game = game
        self.metadata = rendering.METADATA | {"name": game.name, "is_parallelizable": True}
        self.render_mode = rendering.checked_mode(render_mode)
        self.dealer = Dealer(game)
        self.layout = self.dealer.layout
        self.possible_agents = list(game.agents)
        self.agents: list[str] = []
        self.observation_spaces = {agent: vector_space(self.layout.size) for agent in game.agents}
        self.action_spaces = {agent: spaces.Discrete(self.layout.actions) for agent in game.agents}
        self.state_space = vector_space(self.layout.state_size)
        self._ended, self._truncated = (
            dict.fromkeys(game.agents, True),
            dict.fromkeys(game.agents, False),
        )
        self._blank = np.zeros(self.layout.size, np.float32)

    def observation_space(self, agent: str) -> spaces.Space[Array]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.action_spaces[agent]

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Array], dict[str, dict[str, Any]]]:
        if seed is not None:
            self.dealer.restart(set_apart(stream(seed)))
        self.agents = self.possible_agents.copy()
        observations: dict[str, Array] = {}
        infos: dict[str, dict[str, Any]] = {}
        for seat, view in enumerate(self.dealer.deal()):
            agent = self.agents[seat]
            observations[agent] = view
            infos[agent] = {}
        return observations, infos

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        agents, count, codes = self.agents, self.layout.actions, []
        if not agents:
            raise ValueError("no episode is under way; call reset() first")
        for agent in agents:
            action = actions.get(agent)
            codes.append(
                action
                if type(action) is int and 0 <= action < count
                else action_code(action, count, agent)
            )
        if len(actions) > len(agents):
            raise ValueError(f"actions were given for {list(actions)}, but the agents are {agents}")
        observations, rewards = {}, {}
        infos: dict[str, dict[str, Any]] = {}
        for seat, reward in enumerate(self.dealer.settle(codes)):
            agent = agents[seat]
            observations[agent] = self._blank.copy()
            rewards[agent] = reward
            infos[agent] = {}
        self.agents = []
        return observations, rewards, self._ended.copy(), self._truncated.copy(), infos

    def state(self) -> Array:
        """The context and every type, for centralised training. It stays valid after the last step."""
        if not self.dealer.state:
            raise ValueError("there is no state before reset()")
        return self.dealer.full_state()

    def render(self) -> Any:
        return rendering.render(
            self.render_mode, self.game, self.dealer.state if self.agents else self.dealer.row
        )


def parallel_env(
    game: Game | str = "first_price", render_mode: str | None = None, **arguments: Any
) -> GameEnv:
    """A PettingZoo parallel environment for a Game, or for a name and ``make_game``'s arguments."""
    return GameEnv(as_game(game, **arguments), render_mode)


def aec_env(game: Game | str = "first_price", **arguments: Any) -> AECEnv[str, Array, Any]:
    """``parallel_env`` behind PettingZoo's turn-based interface. No agent sees an earlier one's move."""
    env: AECEnv[str, Array, Any] = parallel_to_aec(parallel_env(game, **arguments))
    return env
