"""The Gymnasium view of an episodic Markov decision process."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, cast

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.sampling import set_apart
from ppenvs.engine.stages import StagedGame
from ppenvs.envs.positions import Openings
from ppenvs.envs.seat import generator_stream
from ppenvs.envs.single import SingleSeatEnv
from ppenvs.envs.spaces import vector_space
from ppenvs.envs.staged_dealer import Row, StagedDealer
from ppenvs.episodic.game import STATE, varying_game
from ppenvs.episodic.mdp import Mdp
from ppenvs.episodic.schedules import ScheduleLike, as_schedule, weight_statistics

NO_TYPE = (0,)


class ScheduledDealer(StagedDealer):
    """Pays each episode of an ``Mdp`` at weights of its own.

    Attributes:
        weights: ``[d]``: the current episode's.
        state: The current state.
    """

    def __init__(self, game: StagedGame, mdp: Mdp, observed: bool) -> None:
        super().__init__(Openings(game, observed))
        self.weights = np.zeros(mdp.dimension)
        self.state = mdp.start
        self._mdp = mdp
        self._start, _ = self._openings.find([np.array(NO_TYPE)])

    def begin_with(self, weights: Array, points: list[float], draw: tuple[int, int]) -> None:
        """Start an episode with these weights, and a number from 0 to 1 for each step's chance."""
        self.weights = weights
        self.state = self._mdp.start
        self.begin(self._start, 0, NO_TYPE, points, None, draw)

    def pay(self, codes: Row, means: Row) -> Row:
        step, _, state, action, self.state = codes
        move = (step, state, action, self.state)
        return (self._mdp.amounts.item(move) * self.weights.item(self._mdp.features.item(move)),)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_start": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._start, _ = self._openings.find([np.array(NO_TYPE)])


class EpisodicEnv(SingleSeatEnv):
    """Plays an ``Mdp``. Each episode's weights show only through the rewards.

    Args:
        mdp: The rules.
        schedule: Where each episode's weights come from: ``"stochastic"`` (fixed weights),
            ``"steady"`` (independent weights of 0 or 1), ``"adversarial"`` (the same, with means
            that switch), weights ``[d]`` or ``[episodes, d]``, or a function of the episode's
            number and a generator.
        episodes: The length of the run. The adversarial schedule switches after 30% of it.
        render_mode: None, ``ansi`` or ``rgb_array``.
        history: Whether to give the observations and infos of any game of several moves. By
            default an observation is only the step and the state.

    Attributes:
        game: The game of one player that pays the mean weights of the run. Those of a function
            are not known, so its game pays weights of 1, and a log does not name that game.

    Raises:
        ValueError: If ``mdp`` is not an ``Mdp``, or the schedule does not fit it.
    """

    dealer: ScheduledDealer

    def __init__(
        self,
        mdp: Mdp,
        schedule: ScheduleLike = "stochastic",
        episodes: int = 2000,
        render_mode: str | None = None,
        history: bool = False,
    ) -> None:
        if not isinstance(mdp, Mdp):
            raise ValueError(f"expected an Mdp, not {type(mdp).__name__}")
        self.mdp = mdp
        self.schedule = as_schedule(schedule, mdp.dimension, episodes)
        self.history = history
        statistics = weight_statistics(self.schedule, episodes)
        self.pays_its_game = statistics is not None
        game = varying_game(mdp, *(statistics or [np.ones(mdp.dimension)] * 3))
        if not self.pays_its_game:
            game.spec = replace(game.spec, deterministic=False, range_declared=False)
        super().__init__(game, render_mode=render_mode)
        if not history:
            self.observation_space = vector_space(mdp.observation_size)
        self._episode = 0
        self._generator: np.random.Generator | None = None  # the one that the stream's id is of

    def _new_dealer(self, opponent: object) -> ScheduledDealer:
        return ScheduledDealer(cast(StagedGame, self.game), self.mdp, self.history)

    def _seen(self, dealer: StagedDealer) -> tuple[Array, dict[str, Any]]:
        if self.history:
            return super()._seen(dealer)
        return self.mdp.observation(len(dealer.rows), self.dealer.state), {}

    @property
    def weights(self) -> Array:
        """``[d]``: the latest episode's. They are for evaluation: a learner must not look."""
        return self.dealer.weights

    def state_of(self, observation: ArrayLike) -> int:
        """Decode one of this environment's observations.

        Args:
            observation: As ``reset`` or ``step`` gave it.

        Returns:
            Its state.
        """
        if not self.history:
            return self.mdp.state(observation)
        layout = self.dealer.layout
        _, signals = layout.split_events(layout.decode(observation).events[0])
        return int([self.mdp.start, *signals[STATE]][-1])

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        """Start an episode.

        Args:
            seed: Restarts the schedule and the random stream. The stream is set apart from that
                of an agent with the same seed.
            options: ``{"set_apart": False}`` draws from ``numpy.random.default_rng(seed)``
                itself, for a caller that keeps its own draws apart.

        Returns:
            The first observation, and the info.
        """
        if seed is not None:
            gymnasium.Env.reset(self, seed=seed)
            self._episode = 0
            if options is None or options.get("set_apart", True):
                set_apart(self.np_random.bit_generator)
        rng = self.np_random
        if rng is not self._generator:
            self._generator = rng
            _, self._stream_id = generator_stream(rng)
        weights = self.mdp.weights(self.schedule(self._episode, rng))
        # Drawn in full, so that the same seed gives the same weights whatever is played.
        points = rng.random(size=(self.mdp.steps,)).tolist()
        self.dealer.begin_with(weights, points, (self._stream_id, self._episode))
        self._episode += 1
        self._playing = True
        return self._seen(self.dealer)

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the current episode, and draws its own stream after it."""
        return vars(self) | {"_np_random": None, "_np_random_seed": None, "_generator": None}


class BuiltEnv(EpisodicEnv):
    """Plays the ``Mdp`` that a subclass's ``build`` makes, so that ``gymnasium.make`` can name it.

    It takes ``build``'s arguments as keywords, in place of ``EpisodicEnv``'s ``mdp``.
    """

    build: Callable[..., Mdp]

    def __init__(
        self,
        schedule: ScheduleLike = "stochastic",
        episodes: int = 2000,
        render_mode: str | None = None,
        history: bool = False,
        **rules: object,
    ) -> None:
        super().__init__(self.build(**rules), schedule, episodes, render_mode, history)
