"""Policies for games of several moves. Each holds only its own player's histories."""

from abc import abstractmethod
from functools import cached_property
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, distribution
from ppenvs.core.spec import Spec
from ppenvs.core.views import StagedLayout, View, nearest_legal
from ppenvs.engine.stages import InformationStates
from ppenvs.engine.stages.branching import draw, true_cells
from ppenvs.engine.stages.information import UNKNOWN, find_histories
from ppenvs.policies.base import Policy
from ppenvs.policies.function import PolicyFunction, ask, settled
from ppenvs.policies.markov import average_over_histories, markov_cells

OBSERVATIONS_AT_ONCE = 4096
"""Observations that are built together for a function, which keeps them to a few megabytes."""


class StagedPolicy(Policy):
    """What one seat does, given its type and all that it has done and been told."""

    @abstractmethod
    def choose(self, view: View) -> Array:
        """The probabilities ``[n, A]`` of the actions, which are 0 where they are illegal."""

    @cached_property
    def layout(self) -> StagedLayout:  # type: ignore[override]
        """Where the parts of an environment's observation lie."""
        return StagedLayout(self.spec)

    def tabulate(self, information: InformationStates) -> Array:
        """The probabilities ``[1, X, A]`` at a seat's information states."""
        table = 1.0 * information.legal
        if len(table) > 1:
            table[1:] = self._expected_choice(information.view(slice(1, None)))
        return table[None]

    def _expected_choice(self, view: View) -> Array:
        return self.choose(view)

    @cached_property
    def markov_table(self) -> Array:
        """The probabilities ``[H, S, A]`` in an episodic environment that shows no history."""
        raise ValueError("this policy needs the history; make the environment with history=True")

    def action_probabilities(self, observation: ArrayLike) -> Array:
        """Each action's probability at an environment's observation.

        Args:
            observation: One observation ``[size]``, or a batch ``[n, size]``.

        Returns:
            The probabilities ``[A]`` or ``[n, A]``.

        Raises:
            ValueError: The observation is another game's or another seat's.
        """
        cells = markov_cells(self.layout, observation)
        if cells is not None:
            return self.markov_table[cells].copy()
        view = self.layout.decode(observation)
        if view.seat != self.player:
            raise ValueError(
                f"this policy was made for player {self.player}, "
                "but the observation is another seat's"
            )
        view.legal[~view.legal.any(axis=1), 0] = True  # once the episode is over
        chances = self.choose(view)
        return chances if np.ndim(observation) == 2 else chances[0]

    def act(
        self, observation: ArrayLike, rng: np.random.Generator | int | None = None
    ) -> int | Array:
        """Draw a legal action for an observation or a batch, as ``Policy.act`` describes."""
        chances = self.action_probabilities(observation)
        actions = draw(np.atleast_2d(chances), np.random.default_rng(rng).bit_generator)
        return actions if chances.ndim == 2 else int(actions[0])

    def at(self, contexts: Array) -> NoReturn:
        """A context and a type do not fix a choice here, so this raises ``ValueError``."""
        raise ValueError(
            "a policy for several moves also needs the history; "
            "use act(observation) or action_probabilities(observation)"
        )


class StagedUniformPolicy(StagedPolicy):
    """Every legal action equally often."""

    kind = "staged_uniform"

    def choose(self, view: View) -> Array:
        """Equal probabilities ``[n, A]`` of the legal actions."""
        return _uniform(view.legal)

    def tabulate(self, information: InformationStates) -> Array:
        """The same ``[1, X, A]`` at a seat's information states, whose histories it can skip."""
        return _uniform(information.legal)[None]

    def arrays(self) -> dict[str, Array]:
        """None."""
        return {}


class TreePolicy(StagedPolicy):
    """A table with a row for each information state, and an index of the player's own histories.

    At a history that it does not know, it plays the legal actions equally often. ``TreePolicy.of``
    builds one from a tree.

    Args:
        spec: The description of the game or the log.
        player: The seat.
        table: The probabilities ``[1, X, A]``, which are copied.
        keys: The key ``[H]`` of each history, as in ``InformationStates``.
        states: The row ``[H]`` of each history, or 0 where there is no choice.
        game: The name of the game that the policy was made for, if that is known.

    Raises:
        ValueError: The arrays do not fit together, or the rows are not distributions.
    """

    kind = "tree"

    def __init__(
        self,
        spec: Spec,
        player: int,
        table: ArrayLike,
        keys: Array,
        states: Array,
        game: str | None = None,
    ) -> None:
        super().__init__(spec, player, game)
        self.table = distribution("the policy", table)
        self.keys = keys
        self.states = states
        shape = (1, int(states.max()) + 1, len(spec.actions[self.player]))
        if self.table.shape != shape or keys.shape != states.shape:
            raise ValueError(
                f"player {player}'s policy must have shape {shape} "
                f"(1, information states, actions), not {self.table.shape}"
            )

    @classmethod
    def of(cls, spec: Spec, information: InformationStates, table: ArrayLike) -> "TreePolicy":
        """The policy with this table. Probability on a masked action goes to the nearest legal one.

        Args:
            spec: The description of the game or the log.
            information: The seat's information states, ``tree.information[seat]``.
            table: The probabilities ``[1, X, A]``.

        Returns:
            The policy.

        Raises:
            ValueError: The table has the wrong shape, or its rows are not distributions.
        """
        policy = cls(spec, information.seat, table, information.keys, information.rows)
        policy.table = on_legal(policy.table[0], information.legal)[None]
        return policy

    def choose(self, view: View) -> Array:
        """The table's rows ``[n, A]`` for these histories."""
        histories = find_histories(self.keys, self.layout, view)
        states = np.where(histories == UNKNOWN, 0, self.states[histories])
        chances = self.table[0].take(states, axis=0)
        unlisted = np.flatnonzero(states == 0)
        chances[unlisted] = _uniform(view.legal[unlisted])
        return on_legal(chances, view.legal)

    def tabulate(self, information: InformationStates) -> Array:
        """The probabilities ``[1, X, A]`` at a seat's information states."""
        same_histories = np.array_equal(self.keys, information.keys)
        if same_histories and np.array_equal(self.states, information.rows):
            return on_legal(self.table[0], information.legal)[None]
        return super().tabulate(information)

    @cached_property
    def markov_table(self) -> Array:
        """The table, averaged over the histories that end in each step and state."""
        return average_over_histories(self.layout, self.keys, self.table[0, self.states])

    def arrays(self) -> dict[str, Array]:
        """The table and its index."""
        return {"table": self.table, "keys": self.keys, "states": self.states}


class StagedFunctionPolicy(StagedPolicy):
    """A function from one observation to an action or to the probabilities of the actions.

    It is asked only where there is a choice. A masked action plays as the nearest legal one.

    Args:
        spec: The description of the game.
        player: The seat.
        function: The function.

    Attributes:
        sampled: Whether ``tabulate`` has had to average answers that vary.
    """

    kind = "function"

    def __init__(self, spec: Spec, player: int, function: PolicyFunction) -> None:
        super().__init__(spec, player)
        self.function = function
        self.sampled = False

    def choose(self, view: View) -> Array:
        """One answer ``[n, A]`` for each of these histories."""
        chances = 1.0 * view.legal
        free = np.flatnonzero(view.legal.sum(axis=1) > 1)
        for start in range(0, len(free), OBSERVATIONS_AT_ONCE):
            block = free[start : start + OBSERVATIONS_AT_ONCE]
            observations = self.layout.observations(view.take(block))
            chances[block] = ask(self.function, observations, chances.shape[1], self.layout.actions)
        return on_legal(chances, view.legal)

    def _expected_choice(self, view: View) -> Array:
        table, averaged = settled(lambda: self.choose(view))
        self.sampled |= averaged
        return table

    def arrays(self) -> dict[str, Array]:
        """A function has none, so this raises ``ValueError``."""
        raise ValueError("a function cannot be saved as a policy; save a TreePolicy of its table")


def on_legal(chances: Array, legal: Array) -> Array:
    """Probabilities ``[n, A]`` with that of each masked action moved to the nearest legal one."""
    rows, actions = true_cells((chances > 0) & ~legal)
    if not len(rows):
        return chances
    moved = chances * legal
    np.add.at(moved, (rows, nearest_legal(legal[rows], actions)), chances[rows, actions])
    return moved


def _uniform(legal: Array) -> Array:
    return legal / (legal @ np.ones(legal.shape[1]))[:, None]
