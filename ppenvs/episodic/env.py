"""The Gymnasium view of an episodic MDP, and a log of it."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import gymnasium
import numpy as np
from gymnasium import spaces

from ppenvs.core.checks import Array, require_memory, whole_number
from ppenvs.envs.dealer import action_code, vector_space
from ppenvs.episodic.mdp import Mdp
from ppenvs.episodic.schedules import as_schedule

if TYPE_CHECKING:
    import pandas as pd

LOG_COLUMNS = ("episode", "step", "state", "action", "reward", "next_state")


class EpisodicEnv(gymnasium.Env[Array, Any]):
    """Plays ``mdp``. Each episode's weights come from ``schedule``, and show only through the rewards.

    ``schedule`` is ``"stochastic"`` (fixed weights), ``"steady"`` (independent weights of 0 or 1),
    ``"adversarial"`` (the same, with means that switch after 30% of ``episodes``), weights ``[d]`` or
    ``[episodes, d]``, or a function of the episode's number and a generator. A seeded reset restarts it.
    """

    def __init__(self, mdp: Mdp, schedule: Any = "stochastic", episodes: int = 2000) -> None:
        if not isinstance(mdp, Mdp):
            raise ValueError(f"expected an Mdp, not {type(mdp).__name__}")
        self.mdp = mdp
        self.schedule = as_schedule(schedule, mdp.dimension, episodes)
        self.observation_space = vector_space(len(mdp.observation(0, 0)))
        self.action_space = spaces.Discrete(mdp.actions)
        self.weights = np.zeros(mdp.dimension)
        """The latest episode's weights. They are for evaluation: a learner must not look."""
        self._cumulative = mdp.transitions.cumsum(axis=-1)
        self._episode, self._step, self._state, self._playing = 0, 0, mdp.start, False

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        if seed is not None:
            self._episode = 0
        self.weights = self.mdp.weights(self.schedule(self._episode, self.np_random))
        self._episode += 1
        # Drawn in full, so that the same seed gives the same weights whatever is played.
        self._draws: Array = self.np_random.random(size=(self.mdp.steps,))
        self._step, self._state, self._playing = 0, self.mdp.start, True
        return self.mdp.observation(0, self._state), {}

    def step(self, action: Any) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        if not self._playing:
            raise ValueError("no episode is under way; call reset() first")
        mdp = self.mdp
        cell = self._step, self._state, action_code(action, mdp.actions, "the agent")
        cumulative = self._cumulative[cell]
        self._state = int(
            cumulative.searchsorted(self._draws[self._step] * cumulative[-1], "right")
        )
        move = (*cell, self._state)
        reward = float(mdp.amounts[move] * self.weights[mdp.features[move]])
        self._step += 1
        self._playing = self._step < mdp.steps and self._state not in mdp.ends
        return mdp.observation(self._step, self._state), reward, not self._playing, False, {}


def rollout(
    env: Any, mdp: Mdp, act: Callable[[int, int], Any]
) -> list[tuple[int, int, float, int]]:
    """One episode's ``(state, action, reward, next state)`` rows, where the action is ``act(step, state)``."""
    rows, state = [], mdp.state(env.reset()[0])
    for step in range(mdp.steps):
        action = int(act(step, state))
        observation, reward, terminated, truncated, _ = env.step(action)
        rows.append((state, action, float(reward), state := mdp.state(observation)))
        if terminated or truncated:
            break
    return rows


def record(env: Any, episodes: int, seed: int = 0) -> "pd.DataFrame":
    """A log, one row a step, of ``episodes`` in which each of the rules' choices is equally likely."""
    import pandas as pd

    if not isinstance(mdp := getattr(getattr(env, "unwrapped", None), "mdp", None), Mdp):
        raise ValueError(
            f"record needs an episodic environment, such as ppenvs/Campaign-v0, not {env}"
        )
    require_memory(
        300.0 * whole_number("episodes", episodes) * mdp.steps, "this log", "record fewer episodes"
    )
    rng = np.random.default_rng([whole_number("seed", seed, 0), 1])
    env.reset(seed=seed)

    def act(step: int, state: int) -> Any:
        return (rng.random(mdp.actions) + mdp.choices[step, state]).argmax()

    rows = [
        (episode, step, *row)
        for episode in range(episodes)
        for step, row in enumerate(rollout(env, mdp, act))
    ]
    return pd.DataFrame(rows, columns=list(LOG_COLUMNS))
