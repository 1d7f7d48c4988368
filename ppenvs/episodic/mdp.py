"""The rules of a small episodic Markov decision process (MDP).

The environment and a learner's model class both read them. Shapes are written with H steps,
S states, A actions, d reward features and K policies.
"""

from math import prod

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, distribution, finite, require_memory, whole_number

BYTES_PER_MOVE = 64.0
"""Building an ``Mdp`` holds about eight float64 tables of the shape ``[H, S, A, S]``."""


class Mdp:
    """An episodic Markov decision process whose rewards are linear in known features.

    A *move* is a step, a state, an action and a next state. It pays its amount times the
    episode's weight of its feature. The weights belong to the environment, not to these rules.

    Args:
        transitions: ``[H, S, A, S]``: the chance of each next state.
        amounts: What each move pays at a weight of 1. Broadcast to ``[H, S, A, S]``.
        features: Each move's feature, as a whole number from 0. Broadcast to ``[H, S, A, S]``.
            By default each step has a feature of its own.
        choices: Marks the actions worth considering, by default all. Broadcast to ``[H, S, A]``.
        possible: Marks the moves that everyone knows the rules to allow, by default all. Broadcast
            to ``[H, S, A, S]``. A learner from a log is told these, and never the transitions.
        start: The state in which an episode begins.
        ends: States in which an episode stops early. They must absorb and pay nothing.

    Attributes:
        steps: H.
        states: S.
        actions: A.
        dimension: d.

    Raises:
        ValueError: If a table has the wrong shape or values, a state has no choice, a move that is
            not possible has a chance, or an end state can be left or pays.
    """

    def __init__(
        self,
        transitions: ArrayLike,
        amounts: ArrayLike,
        features: ArrayLike | None = None,
        *,
        choices: ArrayLike | None = None,
        possible: ArrayLike = True,
        start: int = 0,
        ends: tuple[int, ...] = (),
    ) -> None:
        self.transitions = distribution("the transitions", transitions)
        shape = self.transitions.shape
        if len(shape) != 4 or shape[1] != shape[3]:
            raise ValueError(
                f"the transitions must have shape [steps, states, actions, states], not {shape}"
            )
        self.steps, self.states, self.actions, _ = shape
        self.amounts = _broadcast("the amounts", amounts, shape)

        if features is None:
            features = np.arange(self.steps).reshape(-1, 1, 1, 1)
        codes = _broadcast("the features", features, shape)
        if (codes < 0).any() or (codes % 1).any():
            raise ValueError("the features must be whole numbers from 0")
        self.features = codes.astype(np.int64)
        self.dimension = int(self.features.max()) + 1

        if choices is None:
            choices = True
        marks = _broadcast("the choices", choices, (self.steps, self.states, self.actions))
        self.choices = marks != 0
        if not self.choices.any(axis=-1).all():
            raise ValueError("the choices must leave an action in every step and state")

        self.possible = _broadcast("possible", possible, shape) != 0
        if self.transitions[~self.possible].any():
            raise ValueError("every move that has a chance must be marked as possible")

        self.start = whole_number("start", start, 0, self.states - 1)
        self.ends = tuple(self._end_state(state) for state in ends)

    def _end_state(self, state: int) -> int:
        state = whole_number("an end state", state, 0, self.states - 1)
        can_leave = (self.transitions[:, state, :, state] < 1).any()
        pays = self.amounts[:, state, :, state].any()
        if can_leave or pays:
            raise ValueError(f"the end state {state} must lead only to itself and pay nothing")
        return state

    def feature_table(self) -> Array:
        """Return ``[H, S, A, S, d]``: each move's amount, in the place of its feature."""
        one_hot = self.features[..., None] == np.arange(self.dimension)
        return self.amounts[..., None] * one_hot

    def weights(self, values: ArrayLike) -> Array:
        """Check an episode's weights.

        Args:
            values: ``[d]``: one weight for each feature.

        Returns:
            The weights as floats.

        Raises:
            ValueError: If they are not d finite numbers.
        """
        weights = finite("the weights", values)
        if weights.shape != (self.dimension,):
            raise ValueError(
                f"expected {self.dimension} weights, one for each feature, "
                f"not shape {weights.shape}"
            )
        return weights

    def occupancy(self, policies: Array, transitions: Array | None = None) -> Array:
        """Compute how often deterministic policies visit each state and action.

        Args:
            policies: ``[K, H, S]``: each policy's action in each step and state.
            transitions: ``[H, S, A, S]``, to use in place of the rules' own.

        Returns:
            ``[K, H, S, A]``: the chance of each state and action at each step.
        """
        if transitions is None:
            transitions = self.transitions
        visits = np.zeros((*policies.shape, self.actions))
        at_start = np.arange(self.states) == self.start
        state_chances = np.tile(at_start, (len(policies), 1))
        for step, moves in enumerate(transitions):
            chosen = policies[:, step, :, None] == np.arange(self.actions)
            visits[:, step] = state_chances[..., None] * chosen
            state_chances = np.tensordot(visits[:, step], moves)
        return visits

    def expected_features(self, policies: Array) -> Array:
        """Compute the amount of each feature that deterministic policies expect to earn.

        Args:
            policies: ``[K, H, S]``: each policy's action in each step and state.

        Returns:
            ``[K, d]``. Its product with the weights is each policy's expected return.
        """
        means = np.einsum("hsat,hsatj->hsaj", self.transitions, self.feature_table())
        return np.tensordot(self.occupancy(policies), means, axes=3)

    @property
    def observation_size(self) -> int:
        """The length H + 1 + S of an observation."""
        return self.steps + 1 + self.states

    def observation(self, step: int, state: int) -> Array:
        """Encode what the agent sees.

        Args:
            step: The steps taken so far, from 0 to H.
            state: The current state.

        Returns:
            ``[H + 1 + S]``: the step and then the state, each one-hot.
        """
        vector = np.zeros(self.observation_size, np.float32)
        vector[step] = 1
        vector[self.steps + 1 + state] = 1
        return vector

    def state(self, observation: ArrayLike) -> int:
        """Decode an observation.

        Args:
            observation: ``[H + 1 + S]``, as the environment gives it.

        Returns:
            Its state.

        Raises:
            ValueError: If it has another shape.
        """
        vector = np.asarray(observation)
        if vector.shape != (self.observation_size,):
            raise ValueError(
                f"an observation of these rules has {self.observation_size} entries, "
                f"not shape {vector.shape}"
            )
        return int(vector[self.steps + 1 :].argmax())


def require_room(shape: tuple[int, int, int, int], what: str, advice: str) -> None:
    """Refuse, before they are built, rules that would not fit in memory.

    Args:
        shape: ``(H, S, A, S)``.
        what: Names the rules in the message.
        advice: Says how to make them smaller.

    Raises:
        TooLargeError: If they would not fit.
    """
    moves = prod(float(size) for size in shape)
    require_memory(BYTES_PER_MOVE * moves, what, advice)


def _broadcast(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    array = finite(name, values)
    try:
        return np.broadcast_to(array, shape).copy()
    except ValueError:
        raise ValueError(
            f"{name} must broadcast to shape {shape}, but have shape {array.shape}"
        ) from None
