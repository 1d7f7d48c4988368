"""One seat against the rivals of a log: its environment, and what can be earned there."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.files import PathLike
from ppenvs.data.dataset import Dataset, open_dataset
from ppenvs.engine import Game
from ppenvs.envs.single import SingleSeatEnv
from ppenvs.envs.spaces import Info
from ppenvs.policies import Behavior, Policy, policy_table
from ppenvs.policies.behavior_files import load_behavior, save_behavior

GAME_FOLDER = "game"
RIVALS_FILE = "behavior.npz"


class LoggedRivalsEnv(gymnasium.Env[Array, Any]):
    """One seat, whose rivals follow a profile that is drawn from a behaviour for each episode.

    Args:
        game: The game.
        player: The seat that the agent takes.
        behavior: Weighted profiles. Their policies for ``player`` are not used.
        render_mode: None, ``ansi`` or ``rgb_array``.
    """

    metadata = SingleSeatEnv.metadata

    def __init__(
        self, game: Game, player: int, behavior: Behavior, render_mode: str | None = None
    ) -> None:
        self.game = game
        self.player = player
        self._weights = [weight for weight, _ in behavior]
        rivals = [profile[:player] + profile[player + 1 :] for _, profile in behavior]
        self._seats = [SingleSeatEnv(game, player, each, render_mode) for each in rivals]
        self._current = self._seats[0]
        self.layout = self._current.layout
        self.observation_space = self._current.observation_space
        self.action_space = self._current.action_space
        self.render_mode = render_mode

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Array, Info]:
        """Draw the rivals' profile, and deal an episode as ``SingleSeatEnv`` does."""
        if seed is not None:
            super().reset(seed=seed)
            generators = self.np_random.spawn(len(self._seats))
            for seat, generator in zip(self._seats, generators, strict=True):
                seat.np_random = generator
        self._current = self._seats[self.np_random.choice(len(self._seats), p=self._weights)]
        return self._current.reset()

    def step(self, action: ArrayLike) -> tuple[Array, float, bool, bool, Info]:
        """Play one step, as ``SingleSeatEnv`` does."""
        return self._current.step(action)

    def render(self) -> Any:
        """Show a spectator the current episode."""
        return self._current.render()


def save_rivals(data: Dataset, behavior: Behavior, folder: Path) -> None:
    """Keep in a new folder what ``load_rivals`` needs. One episode of ``data`` carries the game."""
    data.head(1).save(folder / GAME_FOLDER)
    save_behavior(behavior, folder / RIVALS_FILE)


def load_rivals(folder: PathLike, player: int, render_mode: str | None = None) -> LoggedRivalsEnv:
    """The environment of a seat against what ``save_rivals`` kept."""
    game = open_dataset(Path(folder, GAME_FOLDER)).game()
    return LoggedRivalsEnv(game, player, load_behavior(Path(folder, RIVALS_FILE)), render_mode)


def reference_scores(game: Game, player: int, behavior: Behavior) -> tuple[float, float]:
    """What uniform play and a best response earn an episode in a ``LoggedRivalsEnv``, exactly.

    Raises:
        TooLargeError: If the game's payoffs do not fit in memory.
    """
    payoff = game.payoff(player)
    own = game.decisions(player)
    q = np.zeros(own.shape)
    for weight, profile in behavior:
        q += weight * payoff.q(player, _plans(game, player, profile))
    return float(own.value(q, own.uniform()).sum()), float(own.best_value(q).sum())


def _plans(game: Game, player: int, profile: Sequence[Policy]) -> list[Array | None]:
    """Each rival's plan, and None for ``player``."""
    plans: list[Array | None] = [None] * game.players
    for seat, policy in enumerate(profile):
        if seat != player:
            anywhere = policy.made_for(None, None)  # it may be from another game
            plans[seat] = game.decisions(seat).plan(policy_table(game, anywhere, seat))
    return plans
