"""Reward schedules: what each of an MDP's d features is worth in each episode."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, choice, finite, whole_number

Schedule = Callable[[int, np.random.Generator], ArrayLike]
"""From the episode's number, counted from 0, and a generator to the episode's weights ``[d]``."""

ScheduleLike = str | ArrayLike | Schedule
"""A name in ``SCHEDULES``, weights ``[d]`` or ``[episodes, d]``, or a ``Schedule``."""

SCHEDULES = ("stochastic", "steady", "adversarial")

FIXED_WEIGHTS = (1.0, 0.6, 0.3)
"""The stochastic schedule's. They fall with the step, so that waiting has a cost."""
EARLY_MEANS = (0.9, 0.1, 0.1)
"""The adversarial schedule's mean weights before its switch. They favour the first step."""
LATE_MEANS = (0.1, 0.9, 0.5)
"""The mean weights after the switch, and the steady schedule's. They favour another policy."""
SWITCH_SHARE = 0.3
"""The share of episodes before the switch. Under half, so the early policy loses in the end."""


def interpolate(profile: tuple[float, ...], dimension: int) -> Array:
    """Fit a profile of weights to another number of features.

    Args:
        profile: Weights at evenly spaced points from the first feature to the last.
        dimension: The number d of features.

    Returns:
        ``[d]``: the linear interpolation.
    """
    wanted = np.linspace(0, 1, dimension)
    given = np.linspace(0, 1, len(profile))
    return np.interp(wanted, given, profile)


@dataclass(frozen=True)
class CyclicSchedule:
    """The rows of a table in turn.

    Attributes:
        rows: ``[episodes, d]``. After the last row comes the first again.
    """

    rows: Array

    def __call__(self, episode: int, rng: np.random.Generator) -> Array:
        return self.rows[episode % len(self.rows)]


@dataclass(frozen=True)
class BernoulliSchedule:
    """Independent weights of 0 or 1, whose means change once.

    Attributes:
        early: ``[d]``: the means before the switch.
        late: ``[d]``: the means from the switch on.
        switch: The episode at which they change.
    """

    early: Array
    late: Array
    switch: float

    def __call__(self, episode: int, rng: np.random.Generator) -> Array:
        means = self.early if episode < self.switch else self.late
        return (rng.random(len(means)) < means).astype(float)


def weight_statistics(schedule: Schedule, episodes: int) -> tuple[Array, Array, Array] | None:
    """Summarise a schedule.

    Args:
        schedule: What ``as_schedule`` gave.
        episodes: The length of the run.

    Returns:
        ``[d]`` each: the weights' means over the run, their least values and their greatest. None
        for a user's function, which shows them only by being played.
    """
    if isinstance(schedule, CyclicSchedule):
        rows = schedule.rows
        return rows.mean(axis=0), rows.min(axis=0), rows.max(axis=0)
    if isinstance(schedule, BernoulliSchedule):
        early_share = np.ceil(schedule.switch) / episodes
        means = early_share * schedule.early + (1 - early_share) * schedule.late
        return means, np.zeros(len(means)), np.ones(len(means))
    return None


def as_schedule(schedule: ScheduleLike, dimension: int, episodes: int) -> Schedule:
    """Turn any way of giving a schedule into a function.

    Args:
        schedule: A name, weights ``[d]`` or ``[episodes, d]``, or a function.
        dimension: The number d of features.
        episodes: The length of the run, which places the adversarial schedule's switch.

    Returns:
        The function that gives each episode's weights.

    Raises:
        ValueError: If the name is unknown, or the weights have the wrong shape.
    """
    episodes = whole_number("episodes", episodes)
    if callable(schedule):
        return schedule
    if isinstance(schedule, str):
        return _named_schedule(schedule, dimension, episodes)
    rows = np.atleast_2d(finite("the schedule", schedule)).copy()
    if rows.shape[1:] != (dimension,) or not len(rows):
        raise ValueError(
            f"a schedule has {dimension} weights for each episode, not shape {rows.shape}"
        )
    return CyclicSchedule(rows)


def _named_schedule(name: str, dimension: int, episodes: int) -> Schedule:
    if choice("schedule", name, SCHEDULES) == "stochastic":
        weights = interpolate(FIXED_WEIGHTS, dimension)
        return CyclicSchedule(weights[None])
    early = interpolate(EARLY_MEANS, dimension)
    late = interpolate(LATE_MEANS, dimension)
    switch = SWITCH_SHARE * episodes if name == "adversarial" else 0
    return BernoulliSchedule(early, late, switch)
