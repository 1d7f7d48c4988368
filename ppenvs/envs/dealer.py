"""Deals and settles episodes one at a time, for the PettingZoo and the single-seat environment."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any, cast

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.continuous import layout_of
from ppenvs.core.sampling import Bits, set_apart, stream
from ppenvs.data.streams import fresh_id, seeded_id
from ppenvs.engine import Game
from ppenvs.engine.rewards import MeanRewards
from ppenvs.engine.rules import Settlements
from ppenvs.envs.seat import may_change
from ppenvs.policies import ActionSampler

LARGEST_BLOCK = 4096
"""Episodes drawn ahead, past which NumPy's overhead no longer shows. Part of what a seed means."""
BLOCK_ENTRIES = 2**18
"""Numbers in a seat's block of observations: a megabyte. Part of what a seed means."""
BLOCK_GROWTH = 4
"""Blocks grow from one episode by this factor, so that a seed for each episode wastes no draws."""


def _backwards(columns: Sequence[Array]) -> Iterator[tuple[Any, ...]]:
    """A block's rows from the last, which is part of what a seed means.

    They are made as they are dealt, since a list of them would keep the garbage collector busy.
    """
    return zip(*(column[::-1].tolist() for column in columns), strict=True)


class DrawsAhead:
    """A stream of episodes, drawn in growing blocks because one draw would cost more than a play.

    Args:
        largest_block: The most episodes to draw ahead.
    """

    def __init__(self, largest_block: int) -> None:
        self._largest = max(1, min(largest_block, LARGEST_BLOCK))
        self.restart(None, 0)

    def seed(self, seed: int) -> None:
        """Deal the episodes of ``seed`` from now on."""
        self.restart(set_apart(stream(seed)), seeded_id(seed))

    def restart(self, bits: Bits | None, stream_id: int) -> None:
        """Forget what was drawn ahead, and draw from ``bits``, or from fresh entropy if None."""
        self._bits = bits
        self._stream_id = stream_id
        self._drawn = 0
        self._ahead: Iterator[Any] = iter(())
        self._block = 1

    def _stream(self) -> Bits:
        if self._bits is None:
            self._bits = np.random.PCG64()
            self._stream_id = fresh_id()
        return self._bits

    def _next_block(self) -> tuple[int, Iterator[tuple[int, int]]]:
        """The size of a new block, and the stream's id and position for each of its episodes."""
        self._stream()
        count = self._block
        self._block = min(BLOCK_GROWTH * count, self._largest)
        positions = range(self._drawn, self._drawn + count)
        self._drawn += count
        return count, zip(repeat(self._stream_id), positions)

    def __getstate__(self) -> dict[str, object]:
        """A copy keeps the current episode, and draws its own stream after it."""
        return vars(self) | {"_bits": None, "_ahead": iter(()), "_block": 1, "_drawn": 0}


class Dealer(DrawsAhead):
    """Deals and settles the episodes of a game of one move.

    Args:
        game: The game.
        rivals: The seats that the dealer plays itself, and their policies.
        largest_block: The most episodes to draw ahead.

    Attributes:
        layout: How observations and states are encoded.
        state: The codes of the current context and types.
        record: The last settled episode: its ``row``, the id of the stream that drew it, and its
            position in that stream.
    """

    def __init__(
        self,
        game: Game,
        rivals: dict[int, ActionSampler] | None = None,
        largest_block: int = LARGEST_BLOCK,
    ) -> None:
        self.game = game
        self.layout = layout_of(game.spec)
        self.state: tuple[int, ...] = ()
        self.record: tuple[float, ...] = ()
        self._rivals = rivals or {}
        self._asks_late = any(may_change(rival.policy) for rival in self._rivals.values())
        _, _, self._action_counts = game.spec.axes.split(game.spec.shape)
        super().__init__(min(largest_block, BLOCK_ENTRIES // self.layout.size))

    @property
    def row(self) -> tuple[float, ...]:
        """The last settled episode, in the order of a dataset's columns."""
        return self.record[:-2]

    def _draw_rivals(self, contexts: Array, types: Sequence[Array]) -> list[Array]:
        bits = self._stream()
        return [rival.draw(bits, contexts, types[seat]) for seat, rival in self._rivals.items()]

    def _refill(self) -> None:
        game = self.game
        count, draws = self._next_block()
        bits = self._stream()

        contexts, types = game.state_prior.sample(bits, count)
        codes = (contexts, *types)
        views = [self.layout.observations(seat, contexts, own) for seat, own in enumerate(types)]
        cells = self._cells(codes)
        noise: Iterable[object] = [None] * count
        moves = noise
        if game.noise:
            noise = _backwards(game.draw_noise(bits, count))
        if self._rivals and not self._asks_late:
            moves = _backwards(self._draw_rivals(contexts, types))

        seen = zip(*(own[::-1] for own in views), strict=True)
        self._ahead = zip(_backwards(codes), seen, cells, noise, moves, draws, strict=True)

    def _cells(self, codes: Sequence[Array]) -> Iterable[Any]:
        """What ``settle`` needs of each of a block's contexts and types, from the last."""
        if self.game.lookup is None:
            return [None] * len(codes[0])
        cells: list[int] = np.ravel_multi_index(codes, self.game.state_prior.shape)[::-1].tolist()
        return cells

    def deal(self) -> Sequence[Array]:
        """Start an episode, and return each seat's observation."""
        episode = next(self._ahead, None)
        if episode is None:
            self._refill()
            episode = next(self._ahead)
        views: Sequence[Array]
        self.state, views, self._cell, self._noise, self._moves, self._draw = episode
        return views

    def settle_against_rivals(self, seat: int, action: float) -> list[float]:
        """``settle``, with the rivals' policies playing every other seat."""
        if self._moves:
            actions = list(self._moves)
        else:
            context, *types = np.array(self.state)[:, None]
            actions = [drawn.item() for drawn in self._draw_rivals(context, types)]
        actions.insert(seat, action)
        return self.settle(actions)

    def settle(self, actions: Sequence[Any]) -> list[float]:
        """Each seat's reward. An action past a seat's last, as padding allows, means its last."""
        cell = self._cell or 0
        codes = []
        for action, count in zip(actions, self._action_counts, strict=True):
            code = action if action < count else count - 1
            codes.append(code)
            cell = cell * count + code
        lookup = self.game.lookup
        if lookup is None:
            rewards = self.game.mean_reward([*self.state, *codes])
        else:
            rewards = [table.item(cell) for table in lookup]
        return self._pay(codes, rewards)

    def _pay(self, actions: Sequence[float], rewards: list[float]) -> list[float]:
        """Add the noise to the mean rewards, and record the episode."""
        if self._noise:
            rewards = [reward + noise for reward, noise in zip(rewards, self._noise, strict=True)]
        self.record = (*self.state, *actions, *rewards, *self._draw)
        return rewards

    def full_state(self) -> Array:
        """The current context and types, encoded."""
        context, *types = np.array(self.state)[:, None]
        return self.layout.states(context, types)[0]


class LargeAuctionDealer(Dealer):
    """Looks up what the bids bring, in an auction with too many types for a table of rewards.

    What winning is worth is worked out for a block of episodes as they are drawn.
    """

    def _cells(self, codes: Sequence[Array]) -> Iterable[Any]:
        self._rewards = cast(MeanRewards, self.game.past_lookup)
        settlements = cast(Settlements, self._rewards.settlements)
        context, *types = self._rewards.raw_values(codes)
        contexts = codes[0]
        worths = [np.zeros(len(contexts)) + own for own in settlements.worths(context, types)]
        rows = (contexts * settlements.by_context)[::-1].tolist()
        return zip(rows, _backwards(worths), strict=True)

    def settle(self, actions: Sequence[Any]) -> list[float]:
        """Each seat's reward. An action past a seat's last, as padding allows, means its last."""
        cell, worths = self._cell
        codes = []
        for seat, count in enumerate(self._action_counts):
            code = actions[seat] if actions[seat] < count else count - 1
            codes.append(code)
            cell = cell * count + code
        settlements: Any = self._rewards.settlements
        rewards = []
        for seat, (shares, prices, rests) in enumerate(settlements.terms):
            gain = worths[seat] - prices.item(cell)
            rewards.append(shares.item(cell) * gain + rests.item(cell))
        if self._rewards.relative:
            margin = rewards[0] - rewards[1]
            rewards = [margin, 0.0 - margin]
        return self._pay(codes, rewards)
