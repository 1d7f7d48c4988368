"""Learning under known rules: any action can be replayed against the rivals' logged ones."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.mechanisms.named import Mechanism
from ppenvs.policies import CappedPolicy, Policy, TablePolicy
from pplearn.models.smoothing import across_actions, smooth

CAUTION = 0.5  # standard errors taken off each estimated reward
TIE = 1e-9  # where the log cannot decide, the action nearest to the value is played
BLOCK_CELLS = 2**16
MOST_REPLAYED = 5 * 10**7  # pairs of a row and an action


def type_ends(grid: Grid) -> tuple[Array, Array]:
    """The least and the greatest raw value that each code stands for."""
    return (grid.values, grid.values) if grid.edges is None else (grid.edges[:-1], grid.edges[1:])


@dataclass(frozen=True)
class Replay:
    """Logged episodes, with the player's own action open to change."""

    spec: Spec
    mechanism: Mechanism
    player: int
    rows: pa.Table

    @property
    def seats(self) -> range:
        """The seats that the player takes in each episode: all of them, if they are interchangeable."""
        return (
            range(self.spec.players) if self.spec.symmetric else range(self.player, self.player + 1)
        )

    @property
    def actions(self) -> Array:
        return self.spec.actions[self.player].values.astype(float)

    def on(self, rows: pa.Table) -> "Replay":
        return replace(self, rows=rows)

    def _raw(self, role: str, grids: tuple[Grid, ...]) -> list[Array]:
        columns = []
        for seat, grid in enumerate(grids):
            codes = self.rows[f"{role}_{seat}"]
            raw = grid.take(codes) if grid.edges is None else self.rows[f"raw_{role}_{seat}"]
            columns.append(np.asarray(raw, float))
        return columns

    def _blocks(self, width: int) -> Iterator[tuple[int, slice, Array, list[Array], list[Array]]]:
        """For each seat and slice of rows: the code of what the seat saw, and columns of raw types and actions."""
        types, actions = self._raw("type", self.spec.types), self._raw("action", self.spec.actions)
        contexts, step = np.asarray(self.rows["context"], np.int64), max(BLOCK_CELLS // width, 1)
        for seat in self.seats:
            views = contexts * len(self.spec.types[seat]) + np.asarray(self.rows[f"type_{seat}"])
            for start in range(0, len(views), step):
                part = slice(start, start + step)
                yield (
                    seat,
                    part,
                    views[part],
                    [x[part, None] for x in types],
                    [a[part, None] for a in actions],
                )

    def rewards(self, table: Array, answer: float | None = None) -> Array:
        """What the policy ``table`` would have earned in each episode, on average over its own choice.

        With an ``answer``, the rivals play that in place of what they did.
        """
        table, total = table.reshape(-1, len(self.actions)), np.zeros(len(self.rows))
        played = np.argsort(-table, axis=1)[:, : np.count_nonzero(table, axis=1).max()]
        chances = np.take_along_axis(table, played, axis=1)
        for seat, part, views, types, actions in self._blocks(played.shape[1]):
            actions = actions if answer is None else [np.array(answer)] * len(actions)
            actions[seat] = self.actions[played[views]]
            total[part] += (self.mechanism.pay(seat, types, actions) * chances[views]).sum(axis=1)
        return total / len(self.seats)

    def _line(self, seat: int, types: list[Array], actions: list[Array]) -> tuple[Array, Array]:
        """Every action's reward as a slope on the player's own type, and an intercept."""
        actions = [self.actions if i == seat else column for i, column in enumerate(actions)]
        at_zero, at_one = (
            self.mechanism.pay(
                seat, [own if i == seat else column for i, column in enumerate(types)], actions
            )
            for own in (0.0, 1.0)
        )
        return at_one - at_zero, at_zero

    def _cautious_rewards(self) -> Array:
        """``[C, X, A]``: each action's mean reward at each observation, less ``CAUTION`` standard errors."""
        from scipy.sparse import csr_array

        contexts, kinds, width = self.spec.policy_shape(self.player)
        require_memory(
            400.0 * contexts * kinds * width,
            "a table of every context's profits",
            "bin the context",
        )
        rows, sums = np.zeros(contexts * kinds), np.zeros((contexts, kinds, 5 * width))
        for seat, _, views, types, actions in self._blocks(width):
            slope, intercept = self._line(seat, types, actions)
            seen, index = np.unique(views, return_inverse=True)
            members = csr_array((np.ones(len(views)), (index, np.arange(len(views)))))
            sums[np.divmod(seen, kinds)] += members @ np.hstack(
                [slope, intercept, slope * intercept, slope**2, intercept**2]
            )
            rows[seen] += np.bincount(index)
        squares = np.concatenate(
            [sums[..., 3 * width :], np.zeros((contexts, kinds, width))], axis=2
        )
        means, mean_squares, weight = smooth(
            rows.reshape(contexts, kinds), sums[..., : 3 * width], squares, width
        )
        (slope, intercept, cross), (slope_square, intercept_square, _) = (
            np.split(means, 3, 2),
            np.split(mean_squares, 3, 2),
        )
        value = self.spec.types[self.player].values[:, None].astype(float)
        mean = value * slope + intercept
        variance = value**2 * slope_square + 2 * value * cross + intercept_square - mean**2
        if (
            self.spec.actions[self.player].edges is not None or rows.sum() < 5 * width
        ):  # bids seldom repeat
            wins = np.abs(sums[..., :width].sum(axis=(0, 1))) / rows.sum()
            pooled = (
                weight > rows.sum() / 5
            )  # elsewhere the rivals' bids follow the type, and bunch more than these
            mean = np.where(pooled, mean @ across_actions(self.actions, wins, rows.sum()).T, mean)
        cautious, margin = (
            mean - CAUTION * np.sqrt(variance.clip(0) / weight),
            np.abs(self.actions - value),
        )
        if self.mechanism.capped and self.mechanism.name not in ("all_pay", "lottery"):
            # Only a winner pays, so no sensible action loses money, and none earns any without a margin.
            cautious, margin = cautious.clip(0), np.where(margin, margin, margin.max())
        return cautious - TIE * margin

    def best_response(self) -> Array:
        """The sensible action with the highest cautious reward, at each observation."""
        most = MOST_REPLAYED // (len(self.actions) * len(self.seats))
        sample = self
        if len(self.rows) > most:
            sample = self.on(
                self.rows.take(np.random.default_rng(0).choice(len(self.rows), most, replace=False))
            )
        sensible = self.mechanism.sensible(
            self.player, *type_ends(self.spec.types[self.player]), self.actions
        )
        best = np.where(sensible, sample._cautious_rewards(), -np.inf).argmax(axis=2)
        return np.eye(len(self.actions))[best]

    def floor(self, table: Array) -> float:
        """The least that the policy can earn in an episode, whatever the rivals do."""
        kinds, played = np.nonzero(table.any(axis=0))
        ends = np.stack(type_ends(self.spec.types[self.player]))[:, kinds]
        return self.mechanism.extremes(self.spec, self.player, ends, self.actions[played])[0]

    def policy(self, table: Array) -> Policy:
        if self.mechanism.capped:
            return CappedPolicy(self.spec, self.player, table, self.mechanism.sells(self.player))
        return TablePolicy(self.spec, self.player, table)
