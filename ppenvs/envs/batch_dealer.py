"""Plays many episodes of a game of several moves at once, each at a step of its own."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.sampling import Bits
from ppenvs.core.views import nearest_legal
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.cohorts import Cohort
from ppenvs.engine.stages import StagedGame
from ppenvs.engine.stages.branching import draw
from ppenvs.envs.staged_dealer import Row
from ppenvs.policies import StagedPolicy


class _Group(NamedTuple):
    """The copies ``[n]`` whose episodes began together, and those episodes."""

    copies: Array
    cohort: Cohort

    def where(self, kept: Array) -> "_Group":
        if kept.all():
            return self
        index = np.flatnonzero(kept)
        return _Group(self.copies[index], self.cohort.take(index))


class BatchDealer:
    """One seat's episodes in many copies. The rules are called once for the copies at each step.

    Args:
        game: The game.
        copies: The number of copies.
        player: The seat that is not a rival's.
        rivals: The other seats' policies.
    """

    def __init__(
        self, game: StagedGame, copies: int, player: int, rivals: Mapping[int, StagedPolicy]
    ) -> None:
        self._game = game
        self._player = player
        self._rivals = rivals
        self._row_format = row_format = StepRows(game.spec)
        self._groups: list[_Group] = []
        size = 8.0 * copies * row_format.numbers_an_episode()
        require_memory(size, f"{copies:,} copies' episodes", "use fewer copies")
        shape = (row_format.steps, copies)
        self._columns = [np.empty(shape, letter) for letter in row_format.letters]
        self._lengths = np.zeros(copies, np.int64)
        self._types = np.zeros((copies, game.players), np.int64)

    def drop(self, mask: Array) -> int:
        """End the episodes of the copies in ``mask``, and say how many had taken a step."""
        begun = 0
        for copies, cohort in self._groups:
            if cohort.at.step:
                begun += int(np.count_nonzero(mask[copies]))
        self._keep([group.where(~mask[group.copies]) for group in self._groups])
        return begun

    def _keep(self, groups: list[_Group]) -> None:
        self._groups = [group for group in groups if len(group.copies)]

    def deal(self, bits: Bits, copies: Array, observations: Array, masks: Array) -> None:
        """Start an episode in each of ``copies``, and write what the seat sees in their rows."""
        if not len(copies):
            return
        types = self._game.deal(bits, len(copies)).types
        group = _Group(copies, Cohort.start(self._game.protocol, types))
        self._groups.append(group)
        self._lengths[copies] = 0
        self._types[copies] = np.transpose(types)
        self._show(group, observations, masks)

    def _show(self, group: _Group, observations: Array, masks: Array) -> None:
        observations[group.copies] = group.cohort.observations(self._player)
        masks[group.copies] = group.cohort.action_masks(self._player)

    def step(
        self, bits: Bits, actions: Array, observations: Array, masks: Array, rewards: Array
    ) -> Array:
        """Play a step of every episode, and write the seat's results in the copies' rows.

        Returns:
            The copies whose episodes have ended.
        """
        ended = [np.empty(0, np.int64)]
        continuing = []
        for copies, cohort in self._groups:
            chosen = self._actions(bits, cohort, actions[copies])
            move, paid = self._game.advance(bits, cohort.at, chosen)
            parts = [*self._row_format.codes(move), *paid]
            for column, part in zip(self._columns, parts, strict=True):
                column[cohort.at.step, copies] = part
            self._lengths[copies] += 1
            rewards[copies] = self._own(paid)

            group = _Group(copies, cohort.after(move))
            self._show(group, observations, masks)
            ended.append(copies[move.done])
            continuing.append(group.where(~move.done))
        self._keep(continuing)
        return np.sort(np.concatenate(ended))

    def _own(self, by_seat: Sequence[Array]) -> Array:
        """The agent's part of what there is for each seat."""
        return by_seat[self._player]

    def _actions(self, bits: Bits, cohort: Cohort, own: Array) -> tuple[Array, ...]:
        actions = []
        for seat, legal in enumerate(cohort.legal):
            if seat == self._player:
                actions.append(nearest_legal(legal, own))
            elif np.count_nonzero(legal) == len(legal):
                actions.append(legal.argmax(axis=1))
            else:
                actions.append(draw(self._rivals[seat].choose(cohort.view(seat)), bits))
        return tuple(actions)

    def columns(self, copies: Array) -> tuple[list[Array], Array]:
        """The rows so far of these copies' latest episodes, and each episode's number of rows."""
        lengths = self._lengths[copies]
        owners = np.repeat(copies, lengths)
        steps = np.arange(len(owners)) - np.repeat(lengths.cumsum() - lengths, lengths)
        places = steps * len(self._lengths) + owners
        return [column.take(places) for column in self._columns], lengths

    def episode(self, copy: int) -> tuple[list[int], list[Row]]:
        """The types of a copy's latest episode, and its rows so far."""
        columns, _ = self.columns(np.array([copy]))
        rows = zip(*(column.tolist() for column in columns), strict=True)
        return self._types[copy].tolist(), list(rows)


class AllSeatsDealer(BatchDealer):
    """A dealer with no rivals, whose arrays have an axis over the seats after that of the copies.

    Args:
        game: The game.
        copies: The number of copies.

    Attributes:
        states: ``[copies, state_size]``: the full state behind each copy's latest observations.
    """

    def __init__(self, game: StagedGame, copies: int) -> None:
        super().__init__(game, copies, 0, {})
        self.states = np.zeros((copies, game.layout.state_size), np.float32)

    def _show(self, group: _Group, observations: Array, masks: Array) -> None:
        copies, cohort = group
        for seat in range(self._game.players):
            observations[copies, seat] = cohort.observations(seat)
            masks[copies, seat] = cohort.action_masks(seat)
        self.states[copies] = self._game.layout.states(cohort.at)

    def _own(self, by_seat: Sequence[Array]) -> Array:
        return np.stack(by_seat, axis=1)

    def _actions(self, bits: Bits, cohort: Cohort, own: Array) -> tuple[Array, ...]:
        return tuple(map(nearest_legal, cohort.legal, own.T))
