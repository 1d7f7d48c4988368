"""The PettingZoo view: every player is an agent."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from ppenvs.core.checks import Array
from ppenvs.core.continuous import layout_of
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.envs import rendering
from ppenvs.envs.continuous_dealer import new_dealer
from ppenvs.envs.dealer import Dealer
from ppenvs.envs.positions import Openings
from ppenvs.envs.spaces import (
    Info,
    action_bid,
    action_code,
    action_space,
    observation_space,
    state_space,
)
from ppenvs.envs.staged_dealer import StagedDealer
from ppenvs.games.continuous import ContinuousGame
from ppenvs.games.registry import as_game

Infos = dict[str, Info]


class GameEnv(ParallelEnv[str, Array, int]):
    """A game in which every player is an agent.

    Args:
        dealer: Deals and settles the game's episodes.
        render_mode: None, ``ansi`` or ``rgb_array``.
    """

    def __init__(self, dealer: Dealer | StagedDealer, render_mode: str | None) -> None:
        self.game = game = dealer.game
        self.metadata = rendering.METADATA | {"name": game.name, "is_parallelizable": True}
        self.render_mode = rendering.checked_mode(render_mode)
        self.dealer = dealer
        self.layout = dealer.layout
        self.possible_agents = list(game.agents)
        self.agents: list[str] = []
        self.observation_spaces = {agent: observation_space(self.layout) for agent in game.agents}
        self.action_spaces = {agent: action_space(self.layout) for agent in game.agents}
        self.state_space = state_space(self.layout)
        self._count = None if isinstance(game, ContinuousGame) else self.layout.actions
        self._ended = dict.fromkeys(game.agents, True)
        self._truncated = dict.fromkeys(game.agents, False)

    def observation_space(self, agent: str) -> spaces.Space[Array]:
        """The agent's observations, which ``layout`` describes."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space[Any]:
        """The codes of the agent's actions, or the range of a continuous bid."""
        return self.action_spaces[agent]

    def _codes(self, actions: dict[str, Any]) -> list[Any]:
        """Each seat's action, checked."""
        agents = self.agents
        if not agents:
            raise ValueError("no episode is under way; call reset() first")
        count = self._count
        codes = []
        if type(actions) is not dict and not isinstance(actions, Mapping):
            raise ValueError(f"actions must be a dict with an entry for each of {agents}")
        for agent in agents:
            action = actions.get(agent)
            if count is None:
                action = action_bid(action, agent)
            elif type(action) is not int or not 0 <= action < count:
                action = action_code(action, count, agent)
            codes.append(action)
        if len(actions) > len(agents):
            raise ValueError(f"actions were given for {list(actions)}, but the agents are {agents}")
        return codes


class OneMoveEnv(GameEnv):
    """A game whose episode is one simultaneous move.

    Args:
        game: The game.
        render_mode: None, ``ansi`` or ``rgb_array``.
    """

    dealer: Dealer

    def __init__(self, game: Game, render_mode: str | None = None) -> None:
        super().__init__(new_dealer(game), render_mode)
        self._blank = np.zeros(self.layout.size, np.float32)

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Array], Infos]:
        """Deal an episode.

        Args:
            seed: Start this seed's episodes. With None, the current stream goes on.
            options: Not used.

        Returns:
            Each agent's observation, and its empty info.
        """
        if seed is not None:
            self.dealer.seed(seed)
        self.agents = self.possible_agents.copy()
        observations: dict[str, Array] = {}
        infos: Infos = {}
        for seat, view in enumerate(self.dealer.deal()):
            agent = self.agents[seat]
            observations[agent] = view
            infos[agent] = {}
        return observations, infos

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        """Play the episode's one move.

        Args:
            actions: The code of each agent's action, or its continuous bid. A bid outside the
                range counts as the nearer end.

        Returns:
            For each agent: an observation of zeros, its reward, True for terminated, False for
            truncated, and an empty info.

        Raises:
            ValueError: If an action is missing or outside the space, or no episode is under way.
        """
        agents = self.agents
        observations = {}
        rewards = {}
        infos: Infos = {}
        for seat, reward in enumerate(self.dealer.settle(self._codes(actions))):
            agent = agents[seat]
            observations[agent] = self._blank.copy()
            rewards[agent] = reward
            infos[agent] = {}
        self.agents = []
        return observations, rewards, self._ended.copy(), self._truncated.copy(), infos

    def state(self) -> Array:
        """The context and every type, for centralised training. It stays valid after the step."""
        if not self.dealer.state:
            raise ValueError("there is no state before reset()")
        return self.dealer.full_state()

    def render(self) -> Any:
        """Show a spectator the current episode, as text or as an array ``[height, width, 3]``."""
        episode = self.dealer.state if self.agents else self.dealer.row
        return rendering.render(self.render_mode, self.game, episode)


class PaddedEnv(OneMoveEnv):
    """A game of one move whose seats have unequal numbers of actions.

    Every info has the ``action_mask``, at the step too: TorchRL fixes the keys at the reset.
    """

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Array], Infos]:
        observations, _ = super().reset(seed, options)
        return observations, self._infos()

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        *results, _ = super().step(actions)
        return *results, self._infos()

    def _infos(self) -> Infos:
        masks = cast(Array, self.dealer.layout.padding_masks)
        seats = enumerate(self.possible_agents)
        return {agent: {"action_mask": masks[seat].copy()} for seat, agent in seats}


class StagedEnv(GameEnv):
    """A game of several moves. Every agent acts at every step, and one that waits has one action.

    Args:
        game: The game.
        render_mode: None, ``ansi`` or ``rgb_array``.
    """

    dealer: StagedDealer

    def __init__(self, game: StagedGame, render_mode: str | None = None) -> None:
        super().__init__(StagedDealer(Openings(game)), render_mode)

    def _seen(self) -> tuple[dict[str, Array], Infos]:
        """Each agent gets arrays of its own, so that none can reach another's through them."""
        views = self.dealer.observations
        masks = self.dealer.masks
        observations = {}
        infos = {}
        for seat, agent in enumerate(self.possible_agents):
            observations[agent] = views[seat].copy()
            infos[agent] = {"action_mask": masks[seat].copy()}
        return observations, infos

    def reset(
        self, seed: int | None = None, options: Info | None = None
    ) -> tuple[dict[str, Array], Infos]:
        """Deal an episode.

        Args:
            seed: Start this seed's episodes. With None, the current stream goes on.
            options: Not used.

        Returns:
            Each agent's observation, and its info with the ``action_mask``.
        """
        if seed is not None:
            self.dealer.seed(seed)
        self.dealer.deal()
        self.agents = self.possible_agents.copy()
        return self._seen()

    def step(self, actions: dict[str, int]) -> tuple[dict[str, Any], ...]:  # type: ignore[override]
        """Play one step.

        Args:
            actions: The code of each agent's action. A masked one plays as the nearest legal
                code, and as the lower on a tie.

        Returns:
            For each agent: its observation, the step's reward, whether the episode has ended,
            False for truncated, and its info with the ``action_mask``.

        Raises:
            ValueError: If an action is missing or outside the space, or no episode is under way.
        """
        rewards = {}
        for seat, reward in enumerate(self.dealer.step(self._codes(actions))):
            rewards[self.agents[seat]] = reward
        terminated = self._truncated
        if not self.dealer.playing:
            terminated = self._ended
            self.agents = []
        observations, infos = self._seen()
        return observations, rewards, terminated.copy(), self._truncated.copy(), infos

    def state(self) -> Array:
        """Every type, the step and the game's state. It stays valid after the last step."""
        return self.dealer.full_state()

    def render(self) -> Any:
        """Show a spectator the episode so far, as text or as an array ``[height, width, 3]``."""
        dealer = self.dealer
        return rendering.render_steps(self.render_mode, self.game, dealer.types, dealer.rows)


def parallel_env(
    game: Game | str = "first_price", render_mode: str | None = None, **arguments: Any
) -> GameEnv:
    """Make a PettingZoo parallel environment, in which every player is an agent.

    Args:
        game: A game, or its registered name.
        render_mode: None, ``ansi`` or ``rgb_array``.
        **arguments: For ``make_game``, if ``game`` is a name.

    Returns:
        The environment.

    Raises:
        ValueError: If the name or an argument is not known.
    """
    game = as_game(game, **arguments)
    if isinstance(game, StagedGame):
        return StagedEnv(game, render_mode)
    is_padded = layout_of(game.spec).padding_masks is not None
    return (PaddedEnv if is_padded else OneMoveEnv)(game, render_mode)
