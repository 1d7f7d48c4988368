"""A Markov decision process as a game of several moves with one player."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, Json
from ppenvs.core.views import Move, Position
from ppenvs.engine.stages import StagedGame, Stages
from ppenvs.engine.stages.rules import Actions, Transition
from ppenvs.episodic.mdp import Mdp

STATE = "code"
"""The name of the state's one field, and of the signal that announces it."""


def _listed(possible: Array) -> list[int] | None:
    """A mask of moves, as ``MdpStages`` takes it."""
    return None if possible.all() else np.flatnonzero(possible).tolist()


class MdpStages(Stages):
    """The protocol of an ``Mdp``. Every action is legal, and chance's outcome is the next state.

    Args:
        shape: The numbers of steps, states and actions.
        moves: The moves that the rules allow, as flat indices into a table ``[H, S, A, S]``, or
            None for all.
        start: The state in which an episode begins.
        ends: States in which an episode stops early.
    """

    kind = "mdp"

    def __init__(
        self, shape: Sequence[int], moves: ArrayLike | None, start: int, ends: Sequence[int]
    ) -> None:
        steps, states, actions = shape
        sizes = {STATE: states}
        super().__init__([[0]], [np.arange(actions)], steps, sizes, sizes, outcomes=states)
        self._possible = np.full((steps, states, actions, states), moves is None)
        if moves is not None:
            self._possible.flat[np.asarray(moves)] = True
        self._start = start
        self._is_end = np.isin(np.arange(states), ends)

    @cached_property
    def arguments(self) -> Json:  # type: ignore[override]
        """What rebuilds the protocol."""
        return {
            "shape": list(self._possible.shape[:-1]),
            "moves": _listed(self._possible),
            "start": self._start,
            "ends": np.flatnonzero(self._is_end).tolist(),
        }

    def start(self, types: Sequence[Array]) -> Position:
        """The position before the first step, which is in the rules' own first state."""
        at = super().start(types)
        return at._replace(state={STATE: np.full(at.size, self._start)})

    def legal(self, at: Position) -> list[ArrayLike]:
        """Every action."""
        return [True]

    def possible(self, at: Position, actions: Actions) -> Array:
        """The next states that the rules allow."""
        return self._possible[at.step, at.state[STATE], actions[0]]

    def move(self, at: Position, actions: Actions, outcome: Array) -> Transition:
        """The outcome becomes the state, and the player is told it."""
        return {STATE: outcome}, {STATE: outcome}, self._is_end[outcome]


@dataclass(frozen=True)
class _Truth:
    """An ``Mdp``'s transitions, and what its moves pay at some weights ``[d]``."""

    mdp: Mdp
    weights: Array

    def chance(self, at: Position, actions: Actions) -> Array:
        return self.mdp.transitions[at.step, at.state[STATE], actions[0]]

    def pay(self, move: Move) -> list[Array]:
        index = move.at.step, move.at.state[STATE], move.actions[0], move.outcome
        return [self.mdp.amounts[index] * self.weights[self.mdp.features[index]]]


def mdp_game(mdp: Mdp, weights: ArrayLike) -> StagedGame:
    """Build the game that ``generate``, ``solve`` and ``evaluate`` take for an ``Mdp``.

    Args:
        mdp: The rules.
        weights: ``[d]``: each feature's weight. Or ``[episodes, d]``: the weights that an episode
            can have, of which the game pays the mean.

    Returns:
        A game of one player.

    Raises:
        ValueError: If the weights do not fit the rules.
    """
    rows = np.array([mdp.weights(row) for row in np.atleast_2d(weights)])
    return varying_game(mdp, rows.mean(axis=0), rows.min(axis=0), rows.max(axis=0))


def varying_game(mdp: Mdp, means: Array, lows: Array, highs: Array) -> StagedGame:
    """The game that pays the ``means``, and whose range covers any weights within the bounds."""
    shape = (mdp.steps, mdp.states, mdp.actions)
    protocol = MdpStages(shape, _listed(mdp.possible), mdp.start, mdp.ends)
    payments = [mdp.amounts * weights[mdp.features] for weights in (lows, highs)]
    least = -_greatest_total(mdp, -np.minimum(*payments))
    greatest = _greatest_total(mdp, np.maximum(*payments))
    truth = _Truth(mdp, means)
    game = StagedGame(
        protocol, None, truth.pay, truth.chance, reward_range=(least, greatest), zero_sum=False
    )
    game.spec = replace(game.spec, deterministic=bool((lows == highs).all()))
    return game


def _greatest_total(mdp: Mdp, rewards: Array) -> float:
    """The most that an episode can pay, if the moves pay ``rewards`` ``[H, S, A, S]``."""
    totals = np.zeros(mdp.states)
    for step in reversed(range(mdp.steps)):
        reachable = np.where(mdp.possible[step], rewards[step] + totals, -np.inf)
        totals = reachable.max(axis=(1, 2))
        totals[list(mdp.ends)] = 0
    return float(totals[mdp.start])
