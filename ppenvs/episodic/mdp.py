"""The rules of a small episodic MDP. The environment and a learner's model class both read them."""

from typing import Any

import numpy as np

from ppenvs.core.checks import Array, distribution, finite, whole_number


class Mdp:
    """H steps over S states and A actions, with rewards that are linear in known features.

    ``transitions[h, s, a, s']`` is the chance of a move. The move pays ``amounts[h, s, a, s']`` times the
    episode's weight of feature ``features[h, s, a, s']``; by default each step has a feature of its own.
    ``choices[h, s, a]`` marks the actions worth considering (by default, all). An episode begins in ``start``
    and stops early in any of the states ``ends``, which must absorb and pay nothing.
    """

    def __init__(
        self,
        transitions: Any,
        amounts: Any,
        features: Any = None,
        *,
        choices: Any = None,
        start: int = 0,
        ends: tuple[int, ...] = (),
    ) -> None:
        self.transitions = distribution("the transitions", transitions)
        shape = self.transitions.shape
        if len(shape) != 4 or shape[1] != shape[3]:
            raise ValueError(
                f"the transitions must have shape [steps, states, actions, states], not {shape}"
            )
        self.steps, self.states, self.actions = shape[:3]
        by_step = np.arange(self.steps).reshape(-1, 1, 1, 1)
        self.amounts = _spread("the amounts", amounts, shape)
        codes = _spread("the features", by_step if features is None else features, shape)
        if (codes < 0).any() or (codes % 1).any():
            raise ValueError("the features must be whole numbers from 0")
        self.features = codes.astype(np.int64)
        self.dimension = int(self.features.max()) + 1
        self.choices = _spread("the choices", True if choices is None else choices, shape[:3]) != 0
        if not self.choices.any(axis=-1).all():
            raise ValueError("the choices must leave an action in every step and state")
        self.start = whole_number("start", start, 0, self.states - 1)
        self.ends = tuple(whole_number("an end state", state, 0, self.states - 1) for state in ends)
        for state in self.ends:
            if (self.transitions[:, state, :, state] < 1).any() or self.amounts[
                :, state, :, state
            ].any():
                raise ValueError(f"the end state {state} must lead only to itself and pay nothing")

    def feature_table(self) -> Array:
        """Each move's feature vector, ``[H, S, A, S, d]``."""
        return self.amounts[..., None] * (self.features[..., None] == np.arange(self.dimension))

    def weights(self, values: Any) -> Array:
        """``values``, checked to be one weight for each feature."""
        weights = finite("the weights", values)
        if weights.shape != (self.dimension,):
            raise ValueError(
                f"expected {self.dimension} weights, one for each feature, not shape {weights.shape}"
            )
        return weights

    def occupancy(self, policies: Array, transitions: Array | None = None) -> Array:
        """The chance ``[K, H, S, A]`` of each state and action under deterministic ``policies[K, H, S]``.

        ``transitions`` stand in for the rules' own.
        """
        visits = np.zeros((*policies.shape, self.actions))
        states = np.tile(np.arange(self.states) == self.start, (len(policies), 1))
        for step, moves in enumerate(self.transitions if transitions is None else transitions):
            visits[:, step] = states[..., None] * (
                policies[:, step, :, None] == np.arange(self.actions)
            )
            states = np.tensordot(visits[:, step], moves)
        return visits

    def expected_features(self, policies: Array) -> Array:
        """``[K, d]``: times the weights, this is each policy's expected return."""
        means = np.einsum("hsat,hsatj->hsaj", self.transitions, self.feature_table())
        return np.tensordot(self.occupancy(policies), means, 3)

    def observation(self, step: int, state: int) -> Array:
        """``[steps taken | state]``, each one-hot."""
        vector = np.zeros(self.steps + 1 + self.states, np.float32)
        vector[step] = vector[self.steps + 1 + state] = 1
        return vector

    def state(self, observation: Any) -> int:
        """The state in an observation."""
        if np.shape(observation) != (size := self.steps + 1 + self.states,):
            raise ValueError(
                f"an observation of these rules has {size} entries, not shape {np.shape(observation)}"
            )
        return int(np.asarray(observation)[self.steps + 1 :].argmax())


def _spread(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    array = finite(name, values)
    try:
        return np.broadcast_to(array, shape).copy()
    except ValueError:
        raise ValueError(
            f"{name} must broadcast to shape {shape}, but have shape {array.shape}"
        ) from None
