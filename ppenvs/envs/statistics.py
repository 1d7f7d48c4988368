"""Keeps Gymnasium's vector ``RecordEpisodeStatistics`` right on releases before 1.4.

Those releases take the step after an episode's end for a reset, whatever the environment declares,
and leave its reward out. In a game of one move, every return would then be 0. RLlib
pins such a release, so the wrapper is mended here, for environments of ppenvs only.
"""

import time
from functools import cache, wraps
from typing import Any

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv

FIRST_SOUND_RELEASE = (1, 4)


@cache
def mend_episode_statistics(ours: type[VectorEnv[Any, Any, Any]]) -> None:
    """Make the wrapper count every step of a same-step environment of the class ``ours``."""
    major, minor, *_ = gymnasium.__version__.split(".")
    if (int(major), int(minor)) >= FIRST_SOUND_RELEASE:
        return
    from gymnasium.wrappers.vector import RecordEpisodeStatistics

    original_step = RecordEpisodeStatistics.step

    @wraps(original_step)
    def step(wrapper: Any, actions: Any) -> Any:
        env = wrapper.unwrapped
        if isinstance(env, ours) and env.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP:
            wrapper.episode_returns[wrapper.prev_dones] = 0
            wrapper.episode_lengths[wrapper.prev_dones] = 0
            wrapper.episode_start_times[wrapper.prev_dones] = time.perf_counter()
            wrapper.prev_dones = np.zeros(env.num_envs, bool)
        return original_step(wrapper, actions)

    RecordEpisodeStatistics.step = step  # type: ignore[method-assign,assignment]
