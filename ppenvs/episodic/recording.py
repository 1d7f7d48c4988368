"""Plays whole episodes of an episodic environment, and logs them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple, SupportsInt

import gymnasium
import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import require_memory, whole_number
from ppenvs.core.progress import counted
from ppenvs.episodic.env import EpisodicEnv
from ppenvs.episodic.mdp import Mdp

if TYPE_CHECKING:
    import pandas as pd

BYTES_PER_ROW = 300.0
"""A row is held as a tuple of Python numbers, and then again in the DataFrame."""
ACTION_STREAM = 1
"""Joined to the seed, it gives the logged actions other draws than the environment's."""


class Transition(NamedTuple):
    """One step of an episode.

    Attributes:
        state: The state in which the agent acted.
        action: The action's index.
        reward: What the step paid.
        next_state: The state that it led to.
    """

    state: int
    action: int
    reward: float
    next_state: int


def rollout(
    env: gymnasium.Env, mdp: Mdp, act: Callable[[int, int], SupportsInt]
) -> list[Transition]:
    """Play one episode.

    Args:
        env: An episodic environment, perhaps wrapped.
        mdp: Rules that decode its observations.
        act: From the step and the state to the action.

    Returns:
        A transition for each step that was taken.
    """
    decode: Callable[[ArrayLike], int] = mdp.state
    base = env.unwrapped
    if isinstance(base, EpisodicEnv) and base.history:
        decode = base.state_of
    observation, _ = env.reset()
    state = decode(observation)
    transitions = []
    for step in range(mdp.steps):
        action = int(act(step, state))
        observation, reward, terminated, truncated, _ = env.step(action)
        next_state = decode(observation)
        transitions.append(Transition(state, action, float(reward), next_state))
        if terminated or truncated:
            break
        state = next_state
    return transitions


def record(env: gymnasium.Env, episodes: int, seed: int = 0) -> "pd.DataFrame":
    """Log episodes in which each of the rules' choices is equally likely.

    Args:
        env: An episodic environment, perhaps wrapped.
        episodes: How many to play.
        seed: Fixes the actions and the environment's draws.

    Returns:
        A row a step, with the columns ``episode``, ``step``, ``state``, ``action``, ``reward``
        and ``next_state``.

    Raises:
        ValueError: If ``env`` is not episodic, or the log would not fit in memory.
    """
    import pandas as pd

    unwrapped = getattr(env, "unwrapped", None)
    mdp = getattr(unwrapped, "mdp", None)
    if not isinstance(mdp, Mdp):
        raise ValueError(
            f"record needs an episodic environment, such as ppenvs/Campaign-v0, not {env}"
        )
    episodes = whole_number("episodes", episodes)
    seed = whole_number("seed", seed, 0)
    require_memory(BYTES_PER_ROW * episodes * mdp.steps, "this log", "record fewer episodes")
    rng = np.random.default_rng([seed, ACTION_STREAM])
    env.reset(seed=seed, options={"set_apart": False})

    def random_choice(step: int, state: int) -> int:
        scores = rng.random(mdp.actions) + mdp.choices[step, state]
        return int(scores.argmax())

    rows = []
    for episode in counted("recording episodes", range(episodes)):
        for step, transition in enumerate(rollout(env, mdp, random_choice)):
            rows.append((episode, step, *transition))
    return pd.DataFrame(rows, columns=["episode", "step", *Transition._fields])
