"""The vector environment of a game of several moves."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ppenvs.core.checks import Array
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.stages import StagedGame
from ppenvs.envs import rendering
from ppenvs.envs.batch_dealer import BatchDealer
from ppenvs.envs.copies import EPISODES_AHEAD, SeatCopies
from ppenvs.envs.positions import Openings
from ppenvs.envs.seat import may_change
from ppenvs.envs.spaces import Info, VectorStep
from ppenvs.envs.staged_dealer import Row, StagedDealer, staged_rivals

MOST_COPIES_IN_TURN = 128
"""Up to this many copies, looking up each one's move is quicker than calling the rules for all."""


class StagedCopies(SeatCopies):
    """Each copy is at a step of its own, and ``info["action_mask"]`` has their legal actions.

    A copy with a seed of its own has a dealer of its own. So do all of a few copies of a small
    game. The rest are played in a batch.
    """

    def __init__(
        self,
        num_envs: int,
        game: StagedGame,
        player: int,
        opponent: object,
        render_mode: str | None,
        autoreset_mode: AutoresetMode | str,
    ) -> None:
        super().__init__(num_envs, game, game.layout, player, render_mode, autoreset_mode)
        self._openings = Openings(game)
        self._rivals = staged_rivals(game, self.player, opponent)
        self._batch = self._new_batch(game)
        self._row = np.dtype(",".join(StepRows(game.spec).letters + "qq"))

        self._in_turn = self._is_quicker_in_turn()
        self._dealers: dict[int, StagedDealer] = {}
        self._seeded = np.zeros(self.num_envs, bool)  # the copies with seeds of their own
        self._observations = np.zeros((*self._shape, self.layout.size), np.float32)
        self._masks = np.zeros((*self._shape, self.layout.actions), np.int8)
        self._share_stream()

    def _new_batch(self, game: StagedGame) -> BatchDealer:
        policies = {seat: rival.policy for seat, rival in self._rivals.items()}
        return BatchDealer(game, self.num_envs, self.player, policies)

    def _is_quicker_in_turn(self) -> bool:
        starts = self._openings.listed
        are_few = self.num_envs <= MOST_COPIES_IN_TURN
        are_fixed = not any(may_change(rival.policy) for rival in self._rivals.values())
        return are_few and are_fixed and bool(starts and starts.is_listed_to_the_end())

    def _new_dealer(self) -> StagedDealer:
        steps = self._openings.game.layout.steps
        return StagedDealer(self._openings, self._rivals, EPISODES_AHEAD // self.num_envs // steps)

    def _begin_stream(self, stream_id: int) -> None:
        self._stream_id = stream_id
        self._finished = 0
        for copy, dealer in self._dealers.items():
            if not self._seeded[copy]:
                dealer.restart(self._bits, stream_id)

    def _share_stream(self) -> None:
        self._give_up(np.ones(self.num_envs, bool))
        self._seeded[:] = False
        in_turn = range(self.num_envs if self._in_turn else 0)
        self._dealers = {copy: self._new_dealer() for copy in in_turn}
        if self._generator is not None:
            self._begin_stream(self._stream_id)

    def _seed_copy(self, copy: int, seed: int) -> None:
        if copy not in self._dealers:
            self._dealers[copy] = self._new_dealer()
        self._dealers[copy].seed(seed)
        self._seeded[copy] = True

    def _give_up(self, mask: Array) -> None:
        """Count the episodes that a reset of the copies in ``mask`` cuts short."""
        self.abandoned += self._batch.drop(mask)
        for copy, dealer in self._dealers.items():
            if mask[copy] and dealer.playing:
                self.abandoned += bool(dealer.rows)
                dealer.playing = False

    def _restart(self, mask: Array | None) -> tuple[Array, Info]:
        if mask is None:
            mask = np.ones(self.num_envs, bool)
        self._give_up(mask)
        self._deal(np.flatnonzero(mask))
        return self._observations.copy(), self._mask_info(self._masks)

    def _deal(self, copies: Array) -> None:
        bits = self._shared_stream()
        self._ended[copies] = False
        batched = []
        for copy in copies.tolist() if self._dealers else ():
            if copy in self._dealers:
                self._dealers[copy].deal()
                self._show(copy)
            else:
                batched.append(copy)
        if self._dealers:
            copies = np.array(batched, np.int64)
        self._batch.deal(bits, copies, self._observations, self._masks)

    def _show(self, copy: int) -> None:
        dealer = self._dealers[copy]
        self._observations[copy] = dealer.observations[self.player]
        self._masks[copy] = dealer.masks[self.player]

    def _play(self, actions: Array) -> Array:
        """Play a step of every episode that is under way, and return the seat's rewards."""
        bits = self._shared_stream()
        rewards = np.zeros(self._shape)
        finished = []
        if len(self._dealers) < self.num_envs:
            ended = self._batch.step(bits, actions, self._observations, self._masks, rewards)
            self._ended[ended] = True
            finished += [self._batch_columns(ended)] if len(ended) else []
        if self._dealers:
            rows = self._play_in_turn(actions.tolist(), rewards)
            table = np.array(rows, self._row)
            finished += [[table[name] for name in self._row.names or ()]] if rows else []
        if len(finished) == 1:
            (self.record,) = finished
        elif finished:
            self.record = list(map(np.concatenate, zip(*finished, strict=True)))
        return rewards

    def _batch_columns(self, ended: Array) -> list[Array]:
        """The shared stream's episodes take their positions in the order in which they end."""
        columns, lengths = self._batch.columns(ended)
        positions = np.repeat(np.arange(len(ended)) + self._finished, lengths)
        self._finished += len(ended)
        return [*columns, np.full(len(positions), self._stream_id), positions]

    def _play_in_turn(self, actions: list[int], rewards: Array) -> list[Row]:
        """Step the copies that have dealers, and return the rows of the episodes that end."""
        rows: list[Row] = []
        for copy, dealer in self._dealers.items():
            if not dealer.playing:
                continue
            rewards[copy] = dealer.step_against_rivals(self.player, actions[copy])[self.player]
            self._show(copy)
            if dealer.playing:
                continue
            self._ended[copy] = True
            draw = dealer.draw
            if not self._seeded[copy]:
                draw = (self._stream_id, self._finished)
                self._finished += 1
            rows += [(*row, *draw) for row in dealer.rows]
        return rows

    def step(self, actions: Array) -> VectorStep:
        """Play one step in every copy.

        Args:
            actions: ``[copies]``: the codes of the seat's actions. A masked one plays as the
                nearest legal code, and as the lower on a tie.

        Returns:
            The observations, rewards, terminations, truncations and info, as Gymnasium has them.

        Raises:
            ValueError: If an action is outside the space, or there has been no reset.
        """
        self._require_started()
        waiting = np.flatnonzero(self._ended)
        rewards = self._play(self._checked(actions))
        self._ended[waiting] = False
        terminated = self._ended.copy()

        final: Info = {}
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            self._deal(waiting)
        else:
            ended = np.flatnonzero(terminated)
            last_seen = np.zeros(self._observations.shape, np.float32)
            last_seen[ended] = self._observations[ended]
            final = {
                "final_obs": last_seen,
                "_final_obs": terminated.copy(),
                "final_info": {},
                "_final_info": terminated.copy(),
            }
            self._deal(ended)
        nowhere = np.zeros(self.num_envs, bool)
        info = self._mask_info(self._masks) | final
        return self._observations.copy(), rewards, terminated, nowhere, info

    def render(self) -> Any:
        """One frame for each copy, with its episode so far."""
        if self.render_mode is None:
            return None
        self._require_started()
        frames = []
        for copy in range(self.num_envs):
            dealer = self._dealers.get(copy)
            types, rows = (dealer.types, dealer.rows) if dealer else self._batch.episode(copy)
            frames.append(rendering.render_steps(self.render_mode, self.game, types, rows))
        return tuple(frames)
