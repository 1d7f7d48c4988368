"""The Gymnasium view: one seat learns, and the rivals follow given policies."""

from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.sampling import set_apart
from ppenvs.data.streams import seeded_id
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.envs import rendering
from ppenvs.envs.continuous_dealer import ContinuousDealer, new_dealer
from ppenvs.envs.dealer import Dealer
from ppenvs.envs.positions import Openings
from ppenvs.envs.seat import generator_stream, rival_samplers
from ppenvs.envs.spaces import (
    Info,
    action_bid,
    action_code,
    action_space,
    observation_space,
)
from ppenvs.envs.staged_dealer import StagedDealer, staged_rivals
from ppenvs.games.registry import as_game


class SingleSeatEnv(gymnasium.Env[Array, Any]):
    """One seat of a game, which is what ``gymnasium.make`` gives.

    In a game of several moves the seat takes every step, and its info has the ``action_mask``.
    So it has where the seats' actions are padded to one number.

    Args:
        game: A game, or its registered name.
        player: The seat that the agent takes.
        opponent: The rivals' policy, or a list with one for each: a ``Policy``, a table
            ``[C, X, A]`` or a function of the rival's observation. None is uniform.
        render_mode: None, ``ansi`` or ``rgb_array``.
        **arguments: For ``make_game``, if ``game`` is a name.

    Attributes:
        pays_its_game: Whether the rewards have the means of ``game``, so that a log may name it.
    """

    metadata = rendering.METADATA
    pays_its_game = True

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
        self.dealer = self._new_dealer(opponent)
        self.layout = self.dealer.layout
        self.observation_space = observation_space(self.layout)
        self.action_space = action_space(self.layout)
        self._playing = False
        self._mask = None
        if isinstance(self.dealer, Dealer) and self.dealer.layout.padding_masks is not None:
            self._mask = self.dealer.layout.padding_masks[self.player]

    def _new_dealer(self, opponent: object) -> Dealer | StagedDealer:
        game = self.game
        if isinstance(game, StagedGame):
            return StagedDealer(Openings(game), staged_rivals(game, self.player, opponent))
        return new_dealer(game, rival_samplers(game, self.player, opponent))

    def _seen(self, dealer: StagedDealer) -> tuple[Array, Info]:
        """The seat's observation and info, in a game of several moves."""
        info = {"action_mask": dealer.masks[self.player].copy()}
        return dealer.observations[self.player].copy(), info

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

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Deal an episode.

        Args:
            seed: Start this seed's episodes. With None, the current stream goes on.
            options: Not used.

        Returns:
            The seat's observation and info.
        """
        if seed is not None:
            super().reset(seed=seed)
            self.dealer.restart(set_apart(self.np_random.bit_generator), seeded_id(seed))
        self._playing = True
        dealer = self.dealer
        if isinstance(dealer, Dealer):
            info = {} if self._mask is None else {"action_mask": self._mask.copy()}
            return dealer.deal()[self.player], info
        dealer.deal()
        return self._seen(dealer)

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, Info]:
        """Play one step.

        Args:
            action: The code of the seat's action. A masked one plays as the nearest legal code,
                and as the lower on a tie. A continuous bid outside the range counts as its
                nearer end.

        Returns:
            The observation, the reward, whether the episode has ended, False for truncated, and
            the info. A game of one move ends with an observation of zeros.

        Raises:
            ValueError: If the action is outside the space, or no episode is under way.
        """
        if not self._playing:
            raise ValueError("no episode is under way; call reset() first")
        agent = self.game.agents[self.player]
        dealer = self.dealer
        code: Any
        if type(dealer) is ContinuousDealer:
            code = action_bid(action, agent)
        else:
            code = action_code(action, self.layout.actions, agent)
        if isinstance(dealer, Dealer):
            reward = dealer.settle_against_rivals(self.player, code)[self.player]
            self._playing = False
            info = {} if self._mask is None else {"action_mask": self._mask.copy()}
            return np.zeros(self.layout.size, np.float32), reward, True, False, info
        reward = dealer.step_against_rivals(self.player, code)[self.player]
        self._playing = dealer.playing
        observation, info = self._seen(dealer)
        return observation, reward, not dealer.playing, False, info

    def render(self) -> Any:
        """Show a spectator the current episode, as text or as an array ``[height, width, 3]``."""
        dealer = self.dealer
        if isinstance(dealer, StagedDealer):
            return rendering.render_steps(self.render_mode, self.game, dealer.types, dealer.rows)
        episode = dealer.state if self._playing else dealer.row
        return rendering.render(self.render_mode, self.game, episode)
