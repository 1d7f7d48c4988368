"""The vector environment of a game of one move: many episodes in a few array operations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from ppenvs.core.checks import Array
from ppenvs.core.continuous import layout_of
from ppenvs.core.observations import Layout
from ppenvs.engine import Game
from ppenvs.envs import rendering
from ppenvs.envs.continuous_dealer import new_dealer
from ppenvs.envs.copies import EPISODES_AHEAD, SeatCopies
from ppenvs.envs.dealer import Dealer
from ppenvs.envs.seat import rival_samplers
from ppenvs.envs.spaces import Info, VectorStep

TABLE_ENTRIES = 2**20
"""Up to this many numbers, which stay in the cache, observations are copied from a table of all."""


class OneMoveCopies(SeatCopies):
    """Every step ends an episode in each copy, and returns the next episodes' observations."""

    layout: Layout

    def __init__(
        self,
        num_envs: int,
        game: Game,
        player: int,
        opponent: object,
        render_mode: str | None,
        autoreset_mode: AutoresetMode | str,
    ) -> None:
        layout = layout_of(game.spec)
        super().__init__(num_envs, game, layout, player, render_mode, autoreset_mode)
        self._types = len(game.spec.types[self.player])
        self._actions = len(game.spec.actions[self.player])
        self._views = self._every_view()
        self._blank = np.broadcast_to(np.float32(0), (*self._shape, layout.size))
        self._padding = layout.padding_masks
        self._rivals = rival_samplers(self.game, self.player, opponent)

        self._state: list[Array] = []  # the context's and the types' codes
        self._draws: list[Array] = []  # the stream and the position that dealt each state
        self._shown: list[Array] = []
        self._dealers: dict[int, Dealer] = {}  # of the copies that have seeds of their own

    def _every_view(self) -> Array | None:
        """The table of all the seat's observations, if it is small."""
        contexts = len(self.game.spec.contexts)
        if contexts * self._types * self.layout.size > TABLE_ENTRIES:
            return None
        return self.layout.every_observation(self.player, np.arange(contexts))

    def _played(self, actions: Array) -> Array:
        """What the seat's ``actions`` count as. A padded one means the seat's last."""
        return np.minimum(self._checked(actions), self._actions - 1)

    def _begin_stream(self, stream_id: int) -> None:
        self._stream_ids = np.full(self.num_envs, stream_id)
        self._dealt = 0

    def _seed_copy(self, copy: int, seed: int) -> None:
        self._dealers[copy] = new_dealer(self.game, self._rivals, EPISODES_AHEAD // self.num_envs)
        self._dealers[copy].seed(seed)

    def _share_stream(self) -> None:
        self._dealers = {}

    def _restart(self, mask: Array | None) -> tuple[Array, Info]:
        self._deal(mask)
        self._shown = self._state
        return self._masked_observations(), self._info()

    def _own(self, by_seat: Sequence[Array] | Array) -> Array:
        """The agent's part of what there is for each seat, as a new array."""
        return by_seat[self.player].copy()

    def _info(self) -> Info:
        return {} if self._padding is None else self._mask_info(self._own(self._padding))

    def _deal(self, mask: Array | None = None) -> None:
        """Start an episode in the copies of ``mask``, or in all."""
        contexts, types = self.game.state_prior.sample(self._shared_stream(), self.num_envs)
        state = [contexts, *types]
        draws = [self._stream_ids, np.arange(self._dealt, self._dealt + self.num_envs)]
        self._dealt += self.num_envs
        for copy, dealer in self._dealers.items():
            if mask is None or mask[copy]:
                dealer.deal()
                for column, code in zip(state, dealer.state, strict=True):
                    column[copy] = code

        if mask is None:
            self._ended.fill(False)
        else:
            state = _blend(mask, state, self._state)
            draws = _blend(mask, draws, self._draws)
            self._ended &= ~mask
        self._state = state
        self._draws = draws

    def _observations(self) -> Array:
        contexts, *types = self._state
        if self._views is None:
            return self.layout.observations(self.player, contexts, types[self.player])
        return self._views.take(contexts * self._types + types[self.player], axis=0)

    def _masked_observations(self) -> Array:
        observations = self._observations()
        observations[self._ended] = 0
        return observations

    def _moves(self, actions: Array) -> list[Array]:
        """Each seat's action ``[copies]``."""
        own = self._played(actions)
        bits = self._shared_stream()
        contexts, *types = self._state
        moves = [rival.draw(bits, contexts, types[seat]) for seat, rival in self._rivals.items()]
        moves.insert(self.player, own)
        return moves

    def _settle(self, actions: Array) -> Array:
        """Play every copy's episode, and return the seat's rewards."""
        moves = self._moves(actions)
        own = moves[self.player]
        rewards = self.game.draw_rewards(self._shared_stream(), [*self._state, *moves])
        draws = [column.copy() for column in self._draws] if self._dealers else self._draws
        self.record = [*self._state, *moves, *rewards, *draws]

        for copy, dealer in self._dealers.items():
            if not self._ended[copy]:
                dealer.settle_against_rivals(self.player, own.item(copy))
                for column, value in zip(self.record, dealer.record, strict=True):
                    column[copy] = value
        self._shown = self.record[: -len(self._draws)]
        return self._own(rewards)

    def step(self, actions: Array) -> VectorStep:
        """Play one move in every copy.

        Args:
            actions: ``[copies]``: the codes of the seat's actions.

        Returns:
            The observations, rewards, terminations, truncations and info, as Gymnasium has them.

        Raises:
            ValueError: If an action is outside the space, or there has been no reset.
        """
        self._require_started()
        nowhere = np.zeros(self.num_envs, bool)
        if self.autoreset_mode is AutoresetMode.NEXT_STEP:
            rewards = self._settle_or_deal(actions)
            return self._masked_observations(), rewards, self._ended.copy(), nowhere, self._info()

        rewards = self._settle(actions)
        self._deal()
        info = self._info() | {
            "final_obs": self._blank,
            "_final_obs": ~nowhere,
            "final_info": {},
            "_final_info": ~nowhere,
        }
        return self._observations(), rewards, ~nowhere, nowhere, info

    def _settle_or_deal(self, actions: Array) -> Array:
        """A step under ``NextStep``: copies that have ended are reset, and the others play."""
        waiting = self._ended.copy()
        if waiting.all():
            self._deal()
            self._shown = self._state
            return np.zeros(self._shape)

        rewards = self._settle(actions)
        if waiting.any():
            rewards[waiting] = 0
            self.record = [column[~waiting] for column in self.record]
            self._deal(waiting)
        self._ended = ~waiting
        return rewards

    def render(self) -> Any:
        """One frame for each copy: its last settled episode, or its state after a reset."""
        if self.render_mode is None:
            return None
        episodes = zip(*self._shown, strict=True)
        return tuple(rendering.render(self.render_mode, self.game, each) for each in episodes)


def _blend(mask: Array, new: Sequence[Array], old: Sequence[Array]) -> list[Array]:
    return [np.where(mask, fresh, kept) for fresh, kept in zip(new, old, strict=True)]
