"""The Gymnasium view of an episodic Markov decision process."""

from typing import Any, SupportsIndex

import gymnasium
import numpy as np
from gymnasium import spaces

from ppenvs.core.checks import Array
from ppenvs.core.sampling import set_apart
from ppenvs.envs.dealer import action_code, vector_space
from ppenvs.episodic.mdp import Mdp
from ppenvs.episodic.schedules import ScheduleLike, as_schedule


class EpisodicEnv(gymnasium.Env[Array, Any]):
    """Plays an ``Mdp``. Each episode's weights show only through the rewards.

    Args:
        mdp: The rules.
        schedule: Where each episode's weights come from: ``"stochastic"`` (fixed weights),
            ``"steady"`` (independent weights of 0 or 1), ``"adversarial"`` (the same, with means
            that switch), weights ``[d]`` or ``[episodes, d]``, or a function of the episode's
            number and a generator.
        episodes: The length of the run. The adversarial schedule switches after 30% of it.

    Attributes:
        weights: ``[d]``: the latest episode's. They are for evaluation: a learner must not look.

    Raises:
        ValueError: If ``mdp`` is not an ``Mdp``, or the schedule does not fit it.
    """

    def __init__(
        self, mdp: Mdp, schedule: ScheduleLike = "stochastic", episodes: int = 2000
    ) -> None:
        if not isinstance(mdp, Mdp):
            raise ValueError(f"expected an Mdp, not {type(mdp).__name__}")
        self.mdp = mdp
        self.schedule = as_schedule(schedule, mdp.dimension, episodes)
        self.observation_space = vector_space(mdp.observation_size)
        self.action_space = spaces.Discrete(mdp.actions)
        self.weights = np.zeros(mdp.dimension)
        self._cumulative = mdp.transitions.cumsum(axis=-1)
        self._episode = 0
        self._step = 0
        self._state = mdp.start
        self._playing = False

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
            The first observation, and an empty info.
        """
        super().reset(seed=seed)
        if seed is not None:
            self._episode = 0
            if options is None or options.get("set_apart", True):
                set_apart(self.np_random.bit_generator)
        self.weights = self.mdp.weights(self.schedule(self._episode, self.np_random))
        self._episode += 1
        # Drawn in full, so that the same seed gives the same weights whatever is played.
        self._draws: Array = self.np_random.random(size=(self.mdp.steps,))
        self._step = 0
        self._state = self.mdp.start
        self._playing = True
        return self.mdp.observation(self._step, self._state), {}

    def step(self, action: SupportsIndex) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        """Take one step.

        Args:
            action: The action's index.

        Returns:
            The observation, the reward, whether the episode has ended, False (nothing is
            truncated) and an empty info.

        Raises:
            ValueError: If no episode is under way, or the action is not one of the rules'.
        """
        if not self._playing:
            raise ValueError("no episode is under way; call reset() first")
        mdp = self.mdp
        code = action_code(action, mdp.actions, "the agent")
        cumulative = self._cumulative[self._step, self._state, code]
        point = self._draws[self._step] * cumulative[-1]
        next_state = int(cumulative.searchsorted(point, "right"))

        move = (self._step, self._state, code, next_state)
        reward = float(mdp.amounts[move] * self.weights[mdp.features[move]])
        self._step += 1
        self._state = next_state
        self._playing = self._step < mdp.steps and next_state not in mdp.ends
        return mdp.observation(self._step, next_state), reward, not self._playing, False, {}
