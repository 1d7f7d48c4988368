"""Reward schedules: what each feature is worth in each episode."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, choice, finite, whole_number

Schedule = Callable[[int, np.random.Generator], Any]
"""From the episode's number, counted from 0, to its weights."""

SCHEDULES = ("stochastic", "steady", "adversarial")
FIXED, EARLY, LATE = (1.0, 0.6, 0.3), (0.9, 0.1, 0.1), (0.1, 0.9, 0.5)
SWITCH_AT = 0.3


def stretched(profile: tuple[float, ...], dimension: int) -> Array:
    """``profile``, interpolated to ``dimension`` features."""
    return np.interp(np.linspace(0, 1, dimension), np.linspace(0, 1, len(profile)), profile)


@dataclass(frozen=True)
class Cycle:
    """The rows of a table in turn."""

    rows: Array

    def __call__(self, episode: int, rng: np.random.Generator) -> Array:
        return self.rows[episode % len(self.rows)]


@dataclass(frozen=True)
class Coins:
    """Independent weights of 0 or 1, whose means change at episode ``switch``."""

    early: Array
    late: Array
    switch: float

    def __call__(self, episode: int, rng: np.random.Generator) -> Array:
        means = self.early if episode < self.switch else self.late
        return 1.0 * (rng.random(len(means)) < means)


def as_schedule(schedule: Any, dimension: int, episodes: int) -> Schedule:
    """A schedule from its name, from weights ``[d]`` or ``[episodes, d]``, or from a function."""
    episodes = whole_number("episodes", episodes)
    if callable(schedule):
        return schedule
    if not isinstance(schedule, str):
        rows = np.atleast_2d(finite("the schedule", schedule)).copy()
        if rows.ndim != 2 or rows.shape[1] != dimension or not len(rows):
            raise ValueError(
                f"a schedule has {dimension} weights for each episode, not shape {rows.shape}"
            )
        return Cycle(rows)
    if choice("schedule", schedule, SCHEDULES) == "stochastic":
        return Cycle(stretched(FIXED, dimension)[None])
    switch = SWITCH_AT * episodes if schedule == "adversarial" else 0
    return Coins(stretched(EARLY, dimension), stretched(LATE, dimension), switch)
