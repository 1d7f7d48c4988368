"""The positions of a game of several moves and the moves between them, as Python's lists.

A call of the vectorised rules takes about a hundred times as long as a look-up. So the first time
that an episode reaches a step, all that step's moves are worked out together, for as many steps as
fit in a budget. Past it, the rules are called for the one move that is made, and the latest such
moves are remembered.

Histories that lead to one position share its moves. An observation is a sum of parts for the
position and for each event, so a move changes it by the same vector whatever came before.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.views import nearest_legal
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.cohorts import Cohort
from ppenvs.engine.stages import StagedGame

MOST_LISTED_MOVES = 2**17
"""Moves that one environment lists: about 60 megabytes, and half a second's work."""
MOST_LISTED_NUMBERS = 2**24
"""Numbers in the listed moves' changes of the observations: 64 megabytes."""
MOST_REMEMBERED_MOVES = 2**12
"""Moves past the budget that are kept, with their arrays: about 40 megabytes."""


class Positions:
    """Distinct positions at one step, each with one of the histories that lead to it.

    Args:
        game: The game.
        cohort: The positions and those histories.
        budget: How many moves may be listed from here on.
    """

    def __init__(self, game: StagedGame, cohort: Cohort, budget: int) -> None:
        self.game = game
        self.cohort = cohort
        self._budget = budget
        self._nearest: dict[tuple[int, int, int], int] = {}
        self.done: list[bool] = cohort.done.tolist()

    @cached_property
    def masks(self) -> list[tuple[Array, ...]]:
        """For each position and seat, the legal actions as Gymnasium takes them."""
        seats = range(self.game.players)
        return list(zip(*map(self.cohort.action_masks, seats), strict=True))

    @cached_property
    def observations(self) -> Array:
        """``[positions, seats, size]``: the observations after this object's own histories."""
        seats = range(self.game.players)
        return np.stack([self.cohort.observations(seat) for seat in seats], axis=1)

    @cached_property
    def states(self) -> Array:
        """``[positions, size]``: the full states, as the environments encode them."""
        return self.game.layout.states(self.cohort.at)

    def played_as(self, position: int, actions: Sequence[int]) -> list[int]:
        """The legal action that each seat's action plays as."""
        played = []
        for seat, action in enumerate(actions):
            key = (position, seat, action)
            if key not in self._nearest:
                legal = self.cohort.legal[seat][position]
                is_legal = action < len(legal) and legal[action]
                nearest = action if is_legal else nearest_legal(legal[None], np.array([action]))[0]
                self._nearest[key] = int(nearest)
            played.append(self._nearest[key])
        return played

    @cached_property
    def moves(self) -> "JointMoves | None":
        """Every move from these positions, or None if there are too many to list."""
        if not self._budget:
            return None
        cohort = self.cohort
        playing = np.flatnonzero(~cohort.done)
        choices = [legal[playing].sum(axis=1, dtype=float) for legal in cohort.legal]
        if np.prod(choices, axis=0).sum() > self._budget:
            return None
        origins, actions = _joint_actions(cohort.legal, playing)
        if len(origins) * self.game.protocol.sizes.outcomes > MOST_LISTED_NUMBERS:
            return None
        odds = self.game.odds(cohort.at.take(origins), actions)
        left = self._budget - int(np.count_nonzero(odds))
        return ListedMoves(self, origins, actions, odds, left) if left >= 0 else None

    def moves_of(self, position: int, actions: Sequence[int]) -> "JointMoves":
        """The moves of one joint action, which must be legal, in one of these positions."""
        cohort = self.cohort if len(self.done) == 1 else self.cohort.take(np.array([position]))
        columns = tuple(np.array([actions]).T)
        odds = self.game.odds(cohort.at, columns)
        if np.count_nonzero(odds) == 1:
            return SingleMove(self.game, position, cohort, columns, odds.argmax(axis=1))
        return ListedMoves(self, np.array([position]), columns, odds, budget=0)

    def alone(self, position: int) -> "Positions":
        """One of these positions, with nothing listed."""
        return Positions(self.game, self.cohort.take(np.array([position])), budget=0)

    def is_listed_to_the_end(self) -> bool:
        """Whether every move from here on fits in the budget. They are listed to find out."""
        positions = self
        while not all(positions.done):
            if positions.moves is None:
                return False
            positions = positions.moves.following
        return True


class JointMoves:
    """Joint actions in some positions, and a move for each outcome of chance that may follow.

    Args:
        game: The game.
        before: For each move, an episode that is about to make it.
        actions: For each seat, its action in each move.
        outcomes: Chance's in each.

    Attributes:
        spans: From a position and each seat's action to the first and the last of their moves.
        thresholds: For each move, the chance of it or of an earlier move of the same span.
        codes: For each move, the codes in its row of a log.
        rewards: For each move, each seat's mean reward.
        following: The positions that the moves lead to.
        targets: For each move, its position among them.
    """

    spans: dict[tuple[int, ...], tuple[int, ...]]
    thresholds: list[float]
    following: Positions
    targets: list[int]

    def __init__(
        self, game: StagedGame, before: Cohort, actions: Sequence[Array], outcomes: Array
    ) -> None:
        self._move = move = game.protocol.apply(before.at, actions, outcomes)
        self._before = before
        self._after = before.after(move)
        self.codes = _tuples(StepRows.codes(move))
        self.rewards = _tuples(game.step_rewards(move))

    @cached_property
    def changes(self) -> Array:
        """``[moves, seats, size]``: what each move adds to the observations."""
        layout = self._before.protocol.layout
        return layout.changes(self._move, self._before.legal, self._after.legal)

    @cached_property
    def events(self) -> list[tuple[int, ...]]:
        """For each move, what each seat did and was told."""
        return _tuples([own[:, -1] for own in self._after.events])


class ListedMoves(JointMoves):
    """Any number of moves. Those that lead to one position share it.

    Args:
        positions: Where they are made.
        origins: ``[turns]``: each joint action's position.
        actions: For each seat, ``[turns]``: its action.
        odds: ``[turns, outcomes]``.
        budget: How many moves may be listed after these.
    """

    def __init__(
        self,
        positions: Positions,
        origins: Array,
        actions: tuple[Array, ...],
        odds: Array,
        budget: int,
    ) -> None:
        turns, outcomes = np.nonzero(odds)
        before = positions.cohort.take(origins[turns])
        super().__init__(positions.game, before, [own[turns] for own in actions], outcomes)

        counts = np.count_nonzero(odds, axis=1)
        ends = counts.cumsum()
        keys = _tuples([origins, *actions])
        self.spans = dict(zip(keys, _tuples([ends - counts, ends - 1]), strict=True))
        self.thresholds = odds.cumsum(axis=1)[turns, outcomes].tolist()

        kept, targets = _distinct(self._after)
        self.following = Positions(positions.game, self._after.take(kept), budget)
        self.targets = targets.tolist()


class SingleMove(JointMoves):
    """One joint action that leaves nothing to chance, without the work of listing.

    Args:
        game: The game.
        position: The place of its position among those of the step.
        before: The one episode there.
        actions: For each seat, ``[1]``: its action.
        outcome: ``[1]``: chance's only outcome.
    """

    def __init__(
        self,
        game: StagedGame,
        position: int,
        before: Cohort,
        actions: tuple[Array, ...],
        outcome: Array,
    ) -> None:
        super().__init__(game, before, actions, outcome)
        self.spans = {(position, *(own.item() for own in actions)): (0, 0)}
        self.thresholds = [1.0]
        self.following = Positions(game, self._after, budget=0)
        self.targets = [0]


class Openings:
    """The positions in which a game's episodes start.

    Args:
        game: The game.
        observed: Whether observations will be asked for, which leaves room for fewer moves.

    Attributes:
        listed: Every start, or None if there are too many.
    """

    def __init__(self, game: StagedGame, observed: bool = True) -> None:
        self.game = game
        self.observed = observed
        numbers = game.layout.size if observed else game.layout.actions
        budget = min(MOST_LISTED_MOVES, MOST_LISTED_NUMBERS // (game.players * numbers))
        self._shape = [len(grid) for grid in game.spec.types]
        self._remembered: dict[tuple[Positions, int, tuple[int, ...]], JointMoves] = {}
        self.listed = None
        if np.prod(self._shape, dtype=float) <= budget:
            (prior,) = game.state_prior.table()
            self._dealt = np.flatnonzero(prior)
            cohort = Cohort.start(game.protocol, np.unravel_index(self._dealt, self._shape))
            self.listed = Positions(game, cohort, budget)

    def find(self, types: Sequence[Array]) -> tuple[Positions, list[int]]:
        """Some positions, and the one among them for each of the types ``[n]`` of every seat."""
        if self.listed is None:
            cohort = Cohort.start(self.game.protocol, types)
            return Positions(self.game, cohort, budget=0), list(range(len(cohort)))
        cells = np.ravel_multi_index(tuple(types), self._shape)
        return self.listed, self._dealt.searchsorted(cells).tolist()

    def moves_of(self, positions: Positions, position: int, actions: Sequence[int]) -> JointMoves:
        """``positions.moves_of``, which is looked up if the same move was made lately."""
        key = positions, position, tuple(actions)
        moves = self._remembered.get(key)
        if moves is None:
            if len(self._remembered) >= MOST_REMEMBERED_MOVES:
                self._remembered.clear()
            moves = self._remembered[key] = positions.moves_of(position, actions)
        return moves

    def __reduce__(self) -> tuple[type["Openings"], tuple[StagedGame, bool]]:
        return Openings, (self.game, self.observed)  # a copy lists its own moves


def _tuples(columns: Sequence[Array]) -> list[tuple]:
    return list(zip(*[column.tolist() for column in columns], strict=True))


def _joint_actions(legal: Sequence[Array], origins: Array) -> tuple[Array, tuple[Array, ...]]:
    """Every legal joint action in the positions ``origins``: its position, and each seat's part."""
    actions: list[Array] = []
    for mask in legal:
        rows, own = np.nonzero(mask[origins])
        origins = origins[rows]
        actions = [*(earlier[rows] for earlier in actions), own]
    return origins, tuple(actions)


def _distinct(cohort: Cohort) -> tuple[Array, Array]:
    """One episode for each distinct position, and the place of each episode's among them."""
    columns = [cohort.done, *cohort.at.types, *cohort.at.state.values()]
    rows = np.ascontiguousarray(np.column_stack(columns), np.int64)
    keys = rows.view(f"V{rows.itemsize * len(columns)}").ravel()
    _, kept, places = np.unique(keys, return_index=True, return_inverse=True)
    return kept, places
