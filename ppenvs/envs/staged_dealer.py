"""Plays the episodes of a game of several moves one at a time, for the environments."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.sampling import uniform
from ppenvs.core.views import View
from ppenvs.engine.stages import StagedGame
from ppenvs.envs.dealer import BLOCK_ENTRIES, LARGEST_BLOCK, DrawsAhead
from ppenvs.envs.positions import Openings, Positions
from ppenvs.envs.seat import may_change, rival_policies
from ppenvs.policies import StagedPolicy

Row = tuple[Any, ...]
"""A step, as the codes and then the rewards of a log's row."""

MOST_REMEMBERED_CHOICES = 2**16
"""Information states at which a rival's probabilities are kept: about 30 megabytes."""


class Rival:
    """A seat that the environment plays. A fixed policy is asked once in each information state.

    Args:
        policy: The seat's policy.
    """

    def __init__(self, policy: StagedPolicy) -> None:
        self.policy = policy
        self._remembers = not may_change(policy)
        self._thresholds: dict[tuple[int, ...], list[float]] = {}

    def choose(self, known: tuple[int, ...], positions: Positions, index: int, point: float) -> int:
        """The action at ``point``, from 0 to 1, when the seat has the type and events ``known``."""
        thresholds = self._thresholds.get(known)
        if thresholds is None:
            thresholds = self._ask(known, positions.cohort.legal[self.policy.player][index])
            if self._remembers and len(self._thresholds) < MOST_REMEMBERED_CHOICES:
                self._thresholds[known] = thresholds
        return bisect_right(thresholds, point * thresholds[-1])

    def _ask(self, known: tuple[int, ...], legal: Array) -> list[float]:
        chances = legal
        if np.count_nonzero(legal) > 1:
            own_type, *events = known
            history = np.array([events], np.int64)
            view = View(self.policy.player, np.array([own_type]), history, legal[None])
            (chances,) = self.policy.choose(view)
        thresholds: list[float] = chances.cumsum(dtype=float).tolist()
        return thresholds


def staged_rivals(game: StagedGame, player: int, opponent: object) -> dict[int, Rival]:
    """The seats other than ``player``, given the ``opponent`` of a Gymnasium environment."""
    policies = rival_policies(game, player, opponent)
    return {seat: Rival(cast(StagedPolicy, policy)) for seat, policy in policies.items()}


class StagedDealer(DrawsAhead):
    """Deals an episode and plays its steps.

    All of an episode's random numbers are drawn when it is dealt, so a seed deals the same types
    whatever is played.

    Args:
        openings: The game's first positions. Dealers that share them share the listed moves.
        rivals: The seats that the dealer plays itself.
        largest_block: The most episodes to draw ahead.

    Attributes:
        game: The game.
        layout: How observations and states are encoded.
        playing: Whether an episode is under way.
        observations: ``[seats, size]``: a new array after every step.
        types: Each seat's type in the current episode.
        rows: The current episode's steps so far.
        draw: The id of the stream that drew the current episode, and its position there.
        record: The last finished episode: its ``rows`` and its ``draw``.
        abandoned: How many episodes were given up after a step and before their end.
    """

    def __init__(
        self,
        openings: Openings,
        rivals: Mapping[int, Rival] | None = None,
        largest_block: int = LARGEST_BLOCK,
    ) -> None:
        self.game = game = openings.game
        self.layout = game.layout
        self.playing = False
        self.types: Sequence[int] = ()
        self.rows: list[Row] = []
        self.record: tuple[Any, ...] = ()
        self.abandoned = 0
        self._known: dict[int, tuple[int, ...]] = {}  # each rival's type and events
        self._openings = openings
        self._rivals = dict(rivals or {})
        self._numbers = game.layout.steps * (1 + len(self._rivals))
        super().__init__(min(largest_block, BLOCK_ENTRIES // max(self._numbers, self.layout.size)))

    def _refill(self) -> None:
        game = self.game
        count, draws = self._next_block()
        bits = self._stream()
        types = game.deal(bits, count).types
        positions, indices = self._openings.find(types)
        points = uniform(bits, count * self._numbers).reshape(count, -1).tolist()
        noise = [None] * count
        if game.noise:
            noise = np.transpose(game.draw_noise(bits, count)).tolist()
        dealt = np.transpose(types).tolist()
        starts = [positions] * count
        self._ahead = zip(starts, indices, dealt, points, noise, draws, strict=True)

    def deal(self) -> None:
        """Start an episode. One that is under way is never recorded."""
        episode = next(self._ahead, None)
        if episode is None:
            self._refill()
            episode = next(self._ahead)
        self.begin(*episode)

    def begin(
        self,
        positions: Positions,
        index: int,
        types: Sequence[int],
        points: list[float],
        noise: Sequence[float] | None,
        draw: tuple[int, int],
    ) -> None:
        """Start an episode that has been drawn.

        Args:
            positions: Where it starts.
            index: Its place among them.
            types: Each seat's type.
            points: Numbers from 0 to 1 for the rivals and then for chance, at each step in turn.
            noise: What is added to each seat's last reward, or None.
            draw: The id of the stream that drew it, and its position there.
        """
        if self.playing and self.rows:
            self.abandoned += 1
        self.playing = True
        self.rows = []
        self.types = types
        self.draw = draw
        self._positions = positions
        self._index = index
        self._points = points[::-1]
        self._noise = noise
        if self._rivals:
            self._known = {seat: (types[seat],) for seat in self._rivals}
        if self._openings.observed:
            self.observations = positions.observations[index]

    @property
    def masks(self) -> Sequence[Array]:
        """Each seat's legal actions. The arrays are shared, so hand out copies."""
        return self._positions.masks[self._index]

    def step_against_rivals(self, seat: int, action: int) -> Sequence[float]:
        """``step``, with the rivals' policies playing every other seat."""
        positions = self._positions
        actions = []
        for rival_seat, rival in self._rivals.items():
            point = self._points.pop()
            actions.append(rival.choose(self._known[rival_seat], positions, self._index, point))
        actions.insert(seat, action)
        return self.step(actions)

    def step(self, actions: Sequence[int]) -> Sequence[float]:
        """Play a step, and return each seat's reward. A masked action plays as a legal one."""
        positions = self._positions
        index = self._index
        moves = positions.moves
        span = None if moves is None else moves.spans.get((index, *actions))
        if moves is None or span is None:
            actions = positions.played_as(index, actions)
            moves = moves or self._openings.moves_of(positions, index, actions)
            span = moves.spans[index, *actions]
        first, last = span
        move = bisect_right(moves.thresholds, self._points.pop(), first, last)

        self._positions = following = moves.following
        self._index = index = moves.targets[move]
        self.playing = not following.done[index]
        if self._openings.observed:
            self.observations = self.observations + moves.changes[move]
        for seat in self._rivals:
            self._known[seat] += (moves.events[move][seat],)

        codes = moves.codes[move]
        rewards = self.pay(codes, moves.rewards[move])
        self.rows.append(codes + rewards)
        if not self.playing:
            self.record = (self.rows, self.draw)
        return rewards

    def pay(self, codes: Row, means: Row) -> Row:
        """Each seat's reward for the step with these ``codes``, which has just been taken."""
        if self.playing or not self._noise:
            return means
        return tuple(mean + noise for mean, noise in zip(means, self._noise, strict=True))

    def full_state(self) -> Array:
        """The current types, step and state, encoded."""
        if not self.types:
            raise ValueError("there is no state before reset()")
        return self._positions.states[self._index].copy()

    def __getstate__(self) -> dict[str, object]:
        state = super().__getstate__()
        if self.types:
            state |= {"_positions": self._positions.alone(self._index), "_index": 0}
        return state
