"""Deals and settles episodes one at a time, for the PettingZoo and the single-seat environment."""

from collections.abc import Sequence
from operator import index
from typing import Any

import numpy as np
from gymnasium import spaces

from ppenvs.core.checks import Array
from ppenvs.core.observations import Layout
from ppenvs.core.sampling import Bits
from ppenvs.engine import Game
from ppenvs.policies import ActionSampler, FunctionPolicy


def vector_space(size: int) -> spaces.Box:
    return spaces.Box(0.0, 1.0, (size,), np.float32)


def action_code(action: Any, count: int, agent: str) -> int:
    """``action`` as an integer below ``count``."""
    try:
        code = index(
            action.item() if isinstance(action, np.ndarray) and action.size == 1 else action
        )
    except TypeError:
        code = -1
    if not 0 <= code < count:
        raise ValueError(
            f"{agent}'s action must be an integer from 0 to {count - 1}, not {action!r}"
        )
    return code


class Dealer:
    """Draws states in growing blocks, because one draw at a time would cost more than the episode."""

    BLOCK_ENTRIES = 2**18

    def __init__(self, game: Game, rivals: dict[int, ActionSampler] | None = None) -> None:
        self.game = game
        self._rivals = rivals or {}
        # A function may change its mind between episodes, as in self-play, so it is asked only when due.
        self._asks_late = any(
            isinstance(rival.policy, FunctionPolicy) for rival in self._rivals.values()
        )
        self.layout = Layout(game.spec)
        self.state: tuple[int, ...] = ()
        """The codes of the current context and types."""
        self.row: tuple[Any, ...] = ()
        """The last settled episode, in the order of a dataset's columns."""
        self._sizes = game.spec.shape[game.players + 1 :]
        self._largest = max(1, min(4096, self.BLOCK_ENTRIES // self.layout.size))
        self.restart(None)

    def restart(self, bits: Bits | None) -> None:
        """Forget what was drawn ahead, and draw from ``bits`` (None: fresh entropy) from now on."""
        self._bits = bits
        self._ahead: list[Any] = []
        self._block = 1

    def _stream(self) -> Bits:
        self._bits = self._bits or np.random.PCG64()
        return self._bits

    def _draw_rivals(self, contexts: Array, types: Sequence[Array]) -> list[list[int]]:
        drawn = [
            rival.draw(self._stream(), contexts, types[seat])
            for seat, rival in self._rivals.items()
        ]
        actions: list[list[int]] = np.transpose(drawn).tolist()
        return actions

    def _refill(self) -> None:
        game, count, bits = self.game, self._block, self._stream()
        self._block = min(4 * count, self._largest)
        contexts, types = game.state_prior.sample(bits, count)
        states = zip(*(codes.tolist() for codes in (contexts, *types)), strict=True)
        views = zip(
            *(self.layout.observations(i, contexts, x) for i, x in enumerate(types)), strict=True
        )
        cells = [0] * count
        if game.lookup is not None:
            cells = np.ravel_multi_index((contexts, *types), game.state_prior.shape).tolist()
        noise = (
            np.transpose(game.draw_noise(bits, count)).tolist() if game.noise else [None] * count
        )
        moves = (
            self._draw_rivals(contexts, types)
            if self._rivals and not self._asks_late
            else [None] * count
        )
        self._ahead = list(zip(states, views, cells, noise, moves, strict=True))

    def deal(self) -> Any:
        """Start an episode, and return each seat's observation."""
        if not self._ahead:
            self._refill()
        self.state, views, self._cell, self._noise, self._moves = self._ahead.pop()
        return views

    def rival_actions(self) -> list[int]:
        """What the rivals do in this episode, in the order of their seats."""
        if self._moves:
            return list(self._moves)
        context, *types = np.array(self.state)[:, None]
        return self._draw_rivals(context, types)[0]

    def settle(self, actions: Sequence[int]) -> list[float]:
        """Each seat's reward. An action past a seat's last, which padding allows, means its last."""
        cell, codes = self._cell, []
        for action, size in zip(actions, self._sizes, strict=True):
            code = action if action < size else size - 1
            codes.append(code)
            cell = cell * size + code
        lookup = self.game.lookup
        if lookup is None:
            rewards = self.game.mean_reward([*self.state, *codes])
        else:
            rewards = [table.item(cell) for table in lookup]
        if self._noise:
            rewards = [reward + noise for reward, noise in zip(rewards, self._noise, strict=True)]
        self.row = (*self.state, *codes, *rewards)
        return rewards

    def full_state(self) -> Array:
        context, *types = np.array(self.state)[:, None]
        return self.layout.states(context, types)[0]

    def __getstate__(self) -> dict[str, Any]:
        """A copy keeps the current episode, and draws its own stream after it."""
        return vars(self) | {"_bits": None, "_ahead": [], "_block": 1}
