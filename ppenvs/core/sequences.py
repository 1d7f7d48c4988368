"""The strategy set of a player who moves several times, and remembers all that it saw and did."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.decisions import Decisions


class TreeDecisions(Decisions):
    """A tree of information states, in the sequence form (von Stengel, 1996).

    A *sequence* is an information state and an action there, numbered state × A + action. State 0
    is the root, whose only legal action is 0, so sequence 0 stands for no choice yet. The other
    states are sorted by how many choices the player has made before them.

    Args:
        legal: The legal actions ``[X, A]``.
        parents: The sequence ``[X]`` that comes just before each state. The root's is not read.
        levels: The states after no choice, after one, and so on. The root is in none of them.
    """

    def __init__(self, legal: Array, parents: Array, levels: list[slice]) -> None:
        states, actions = legal.shape
        super().__init__((1, states, actions), legal)
        self.parents = parents
        self.levels = levels

    def plan(self, policy: Array) -> Array:
        """Multiplies the probabilities from the root down."""
        plan = np.array(policy, order="C")
        by_sequence = plan.reshape(-1)
        for states in self.levels:
            plan[0, states] *= by_sequence[self.parents[states], None]
        return plan

    def action_values(self, q: Array, policy: Array) -> Array:
        """Adds each state's expected value to the sequence before it, from the leaves up."""
        values = np.array(q, order="C")
        for states in reversed(self.levels):
            expected = np.einsum("xa,xa->x", values[0, states], policy[0, states])
            np.add.at(values.reshape(-1), self.parents[states], expected)
        return values

    def best_action_values(self, q: Array) -> Array:
        """Adds each state's best value to the sequence before it, from the leaves up."""
        values = np.ascontiguousarray(self.masked(q, -np.inf))
        for states in reversed(self.levels):
            np.add.at(values.reshape(-1), self.parents[states], values[0, states].max(axis=-1))
        return values

    def best_value(self, q: Array) -> Array:
        """The value of the root."""
        return self.best_action_values(q)[:, 0, 0].astype(float)
