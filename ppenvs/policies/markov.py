"""Lets a policy act on an episodic environment's own observation: the step and the state alone."""

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite, normalize
from ppenvs.core.spec import Spec
from ppenvs.core.views import StagedLayout
from ppenvs.engine.stages.information import key_radix

LEAST_WEIGHT = 1e-100
"""Of a history that the policy avoids. It counts only where no other leads to the same state."""


def markov_states(spec: Spec) -> int:
    """The number of states, if the game has one player who is told the state. Otherwise 0."""
    stages = spec.stages
    if stages is None or tuple(map(len, spec.types)) != (1,):
        return 0
    if len(stages.state) != 1 or stages.signals != stages.state:
        return 0
    (states,) = stages.state.values()
    return states


def markov_cells(layout: StagedLayout, observation: ArrayLike) -> tuple[Array, Array] | None:
    """The steps and the states of observations ``[steps taken | state]``. None for any other."""
    states = markov_states(layout.spec)
    width = layout.steps + 1
    if not states or np.shape(observation)[-1:] != (width + states,):
        return None
    vectors = finite("the observation", observation)
    steps = vectors[..., :width].argmax(axis=-1)
    return np.minimum(steps, layout.steps - 1), vectors[..., width:].argmax(axis=-1)


def average_over_histories(layout: StagedLayout, keys: Array, chances: Array) -> Array:
    """Merge the histories that end in one step and state.

    Each counts in proportion to the probability that the policy takes its actions. So a policy
    that ignores the history, or that is optimal, loses nothing.

    Args:
        layout: The game's.
        keys: The key ``[n]`` of each history, as in ``InformationStates``.
        chances: The policy's probabilities ``[n, A]`` there.

    Returns:
        The probabilities ``[H, S, A]``, which are even where no history ends.
    """
    table = np.zeros((layout.steps, markov_states(layout.spec), layout.actions))
    table[0] = chances[0]  # the one empty history
    successors, events = np.divmod(keys, key_radix(layout))
    earlier = successors - 1
    weights = np.ones(len(keys))
    stop = 1
    for step in range(1, layout.steps):
        start, stop = stop, int(earlier.searchsorted(stop))
        histories = np.arange(start, stop)
        actions, signals = layout.split_events(events[histories])
        (states,) = signals.values()
        before = earlier[histories]
        weights[histories] = weights[before] * chances[before, actions]
        shares = weights[histories, None] + LEAST_WEIGHT
        np.add.at(table[step], states, shares * chances[histories])
    table[~table.any(axis=-1)] = 1
    return normalize(table)
