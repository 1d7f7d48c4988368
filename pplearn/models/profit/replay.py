"""Learning under known rules: any action can be replayed against the rivals' logged ones."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.grids import Grid
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.known import type_ends
from ppenvs.policies import CappedPolicy, Policy, TablePolicy
from ppenvs.policies.truthful import TruthfulPolicy, nearest
from pplearn.models.profit.caution import CAUTION, standard_errors
from pplearn.models.profit.markups import Markups
from pplearn.models.smoothing import across_actions, smooth, totals

TIE = 1e-9  # where the log cannot decide, the action nearest to the value is played
BLOCK_CELLS = 2**16  # pairs of a row and an action that stay in the cache
MOST_REPLAYED = 5 * 10**7  # such pairs in one pass, which take a few seconds
MOST_MARKED_UP = 50_000  # bids from which a markup is learned, to a thousandth of the profit
ENTRY_BYTES = 400.0  # of working memory for each entry of the policy's table
ROWS_TO_REPEAT = 5  # with fewer rows for each action, bids seldom repeat
POOLED_SHARE = 0.2  # of the rows: a mean over fewer follows the type, where bids bunch more


def raw_values(rows: pa.Table, role: str, grids: Sequence[Grid]) -> list[Array]:
    """Read every seat's types or actions in the log's own units.

    Args:
        rows: Episodes of a log with rules.
        role: ``type`` or ``action``.
        grids: Each seat's grid for that role.

    Returns:
        ``[episodes]`` for each seat, or ``[episodes, parts]`` from a grid of vectors.
    """
    columns = []
    for seat, grid in enumerate(grids):
        name = f"{role}_{seat}"
        values = grid.take(rows[name]) if grid.edges is None else rows[f"raw_{name}"]
        columns.append(np.asarray(values, float))
    return columns


class Block(NamedTuple):
    """Some consecutive episodes, with the player in one seat. Raw values are ``[n, 1]``."""

    seat: int
    episodes: slice
    observations: Array
    types: list[Array]
    actions: list[Array]


@dataclass(frozen=True)
class Replay:
    """Logged episodes, with the player's own action open to change.

    Attributes:
        spec: The log's spec.
        rules: The declared rules.
        player: The seat.
        rows: The episodes.
    """

    spec: Spec
    rules: KnownRules
    player: int
    rows: pa.Table

    @property
    def seats(self) -> Sequence[int]:
        """The seats that the player takes in each episode: all, if they are interchangeable."""
        return range(self.spec.players) if self.spec.symmetric else [self.player]

    @property
    def actions(self) -> Array:
        """``[A]``, or ``[A, parts]``: the actions to choose from."""
        return self.spec.actions[self.player].values.astype(float)

    @cached_property
    def types(self) -> list[Array]:
        """Each seat's raw types: ``[episodes]``, or ``[episodes, parts]``."""
        return raw_values(self.rows, "type", self.spec.types)

    @cached_property
    def bids(self) -> list[Array]:
        """Each seat's raw actions, likewise."""
        return raw_values(self.rows, "action", self.spec.actions)

    def on(self, rows: pa.Table) -> Self:
        """The same replay of other ``rows``."""
        return replace(self, rows=rows)

    def sample(self, most: int) -> Self:
        """The same replay of at ``most`` so many episodes, drawn at random."""
        if len(self.rows) <= most:
            return self
        chosen = np.random.default_rng(0).choice(len(self.rows), most, replace=False)
        return self.on(self.rows.take(chosen))

    def markups(self) -> Markups:
        """The episodes, or plenty of them, with the player's bid open to any markup."""
        sample = self.sample(MOST_MARKED_UP // len(self.seats))
        names = ["context", *(f"type_{seat}" for seat in range(self.spec.players))]
        contexts, *codes = (np.asarray(sample.rows[name], np.int64) for name in names)
        return Markups(self.spec, self.rules, contexts, codes, sample.types, sample.bids)

    def _blocks(self, width: int) -> Iterator[Block]:
        """Blocks small enough to replay ``width`` actions in each episode."""
        contexts = np.asarray(self.rows["context"], np.int64)
        step = max(BLOCK_CELLS // width, 1)
        for seat in self.seats:
            own_types = np.asarray(self.rows[f"type_{seat}"])
            observations = contexts * len(self.spec.types[seat]) + own_types
            for start in range(0, len(observations), step):
                part = slice(start, start + step)
                block_types = [column[part, None] for column in self.types]
                block_actions = [column[part, None] for column in self.bids]
                yield Block(seat, part, observations[part], block_types, block_actions)

    def _pay(self, block: Block, own_action: Array, own_type: float | None = None) -> Array:
        """The seat's reward with another action, and perhaps another type."""
        types: list[Array | float] = list(block.types)
        actions = list(block.actions)
        actions[block.seat] = own_action
        if own_type is not None:
            types[block.seat] = own_type
        return np.asarray(self.rules.pay(block.seat, types, actions))

    def rewards(self, table: Array, rival_action: float | None = None) -> Array:
        """Replay a policy.

        Args:
            table: The policy ``[C, X, A]``.
            rival_action: What every rival plays in place of its logged action, if anything.

        Returns:
            ``[episodes]``: what the policy would have earned, on average over its own choice.
        """
        table = table.reshape(-1, len(self.actions))
        support = np.count_nonzero(table, axis=1).max()
        played = np.argsort(-table, axis=1)[:, :support]
        chances = np.take_along_axis(table, played, axis=1)
        total = np.zeros(len(self.rows))
        for block in self._blocks(support):
            if rival_action is not None:
                block = block._replace(actions=[np.array(rival_action)] * self.spec.players)
            paid = self._pay(block, self.actions[played[block.observations]])
            total[block.episodes] += (paid * chances[block.observations]).sum(axis=1)
        return total / len(self.seats)

    def logged_rewards(self) -> Array:
        """``[episodes]``: what the player's seats did earn, on average."""
        return np.asarray(np.mean([self.rows[f"reward_{seat}"] for seat in self.seats], axis=0))

    def _moments(self) -> tuple[Array, Array, Array]:
        """Total up every action's reward, as a slope on the player's own type and an intercept.

        Returns:
            The rows ``[C, X]``; the sums ``[C, X, 3A]`` of the slopes, the intercepts and their
            products; and the sums of the first two's squares, padded to the same shape.
        """
        contexts, types, width = self.spec.policy_shape(self.player)
        size = ENTRY_BYTES * contexts * types * width
        require_memory(size, "a table of every context's profits", "bin the context")
        rows = np.zeros(contexts * types)
        sums = np.zeros((contexts * types, 3 * width))
        squares = np.zeros_like(sums)
        for block in self._blocks(width):
            intercept = self._pay(block, self.actions, own_type=0.0)
            slope = self._pay(block, self.actions, own_type=1.0) - intercept
            seen, index = np.unique(block.observations, return_inverse=True)
            sums[seen] += totals(index, np.hstack([slope, intercept, slope * intercept]), len(seen))
            squares[seen, : 2 * width] += totals(
                index, np.hstack([slope, intercept]) ** 2, len(seen)
            )
            rows[seen] += np.bincount(index)
        shape = (contexts, types, -1)
        return rows.reshape(contexts, types), sums.reshape(shape), squares.reshape(shape)

    def _cautious_rewards(self) -> Array:
        """``[C, X, A]``: each action's mean reward, less ``CAUTION`` standard errors."""
        width = len(self.actions)
        rows, sums, squares = self._moments()
        means, mean_squares, weight = smooth(rows, sums, squares, width)
        slope, intercept, cross = np.split(means, 3, axis=-1)
        slope_square, intercept_square, _ = np.split(mean_squares, 3, axis=-1)
        value = self.spec.types[self.player].values[:, None].astype(float)
        mean = value * slope + intercept
        mean_square = value**2 * slope_square + 2 * value * cross + intercept_square
        errors = standard_errors(mean, mean_square, weight)
        total = rows.sum()
        if self.spec.actions[self.player].edges is not None or total < ROWS_TO_REPEAT * width:
            wins = np.abs(sums[..., :width].sum(axis=(0, 1))) / total
            smoothed = mean @ across_actions(self.actions, wins, total).T
            mean = np.where(weight > POOLED_SHARE * total, smoothed, mean)
        cautious = mean - CAUTION * errors
        margin = np.abs(self.actions - value)
        if self.rules.capped and not self.rules.mechanism.losers_pay:
            # Only a winner pays, so no sensible action loses, and none earns without a margin.
            cautious = cautious.clip(0)
            margin = np.where(margin, margin, margin.max())
        return cautious - TIE * margin

    @working("replaying other bids")
    def best_response(self) -> Array:
        """``[C, X, A]``: the sensible action with the highest cautious reward."""
        markups = self.markups()
        if markups.suit(self.player):
            return markups.table(self.player, markups.best(self.seats))
        sample = self.sample(MOST_REPLAYED // (len(self.actions) * len(self.seats)))
        lows, highs = type_ends(self.spec.types[self.player])
        sensible = self.rules.sensible(self.player, lows, highs, self.actions)
        best = np.where(sensible, sample._cautious_rewards(), -np.inf).argmax(axis=-1)
        return np.eye(len(self.actions))[best]

    def floor(self, table: Array) -> float:
        """The least that the policy ``table`` can earn in an episode, whatever the rivals do."""
        types, played = np.nonzero(table.any(axis=0))
        ends = np.stack(type_ends(self.spec.types[self.player]))[:, types]
        return self.rules.extremes(self.spec, self.player, ends, self.actions[played])[0]

    def policy(self, table: Array) -> Policy:
        """The policy that acts on raw values as ``table`` does on their codes."""
        if self.rules.capped:
            sells = self.rules.mechanism.sells(self.player)
            return CappedPolicy(self.spec, self.player, table, sells)
        return TablePolicy(self.spec, self.player, table)


class TruthfulReplay(Replay):
    """The replay of rules under which the best bid is the raw value, whatever the log shows.

    There is only one policy to replay, so the methods ignore their ``table``.
    """

    def best_response(self) -> Array:
        """``[C, X, A]``: the action nearest to each type's value."""
        bids = nearest(self.actions, self.spec.types[self.player].values)
        return np.tile(np.eye(len(self.actions))[bids], (len(self.spec.contexts), 1, 1))

    def rewards(self, table: Array, rival_action: float | None = None) -> Array:
        """``[episodes]``: what bidding the raw value would have earned against the logged bids."""
        total = np.zeros(len(self.rows))
        for block in self._blocks(1):
            bids = self.actions[nearest(self.actions, block.types[block.seat])]
            total[block.episodes] += self._pay(block, bids)[:, 0]
        return total / len(self.seats)

    def floor(self, table: Array) -> float:
        """Minus the most by which the nearest action can exceed a value."""
        grid = self.spec.types[self.player]
        if grid.edges is None:
            excess = self.actions[nearest(self.actions, grid.values)] - grid.values
        else:
            excess = np.append(np.diff(self.actions) / 2, self.actions[0] - grid.edges[0])
        return -float(excess.max(initial=0))

    def policy(self, table: Array) -> Policy:
        """The policy that bids the raw value."""
        return TruthfulPolicy(self.spec, self.player, table)
