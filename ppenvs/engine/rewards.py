"""Expected rewards by code: the rules, applied to the grids' values, under the objective."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ppenvs.core.checks import Array, Values
from ppenvs.core.grids import Codes, Context
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec
from ppenvs.engine.cells import blocks
from ppenvs.engine.rules import Rules, Settlements, TableRules
from ppenvs.payoffs import require_table

Reward = TypeVar("Reward", Array, Values)


def margins(rewards: Sequence[Reward]) -> list[Reward]:
    """Each of two players' reward under the relative objective: its own less the rival's."""
    margin = rewards[0] * 1.0 - rewards[1]  # NumPy does not subtract booleans
    return [margin, 0.0 - margin]


class MeanRewards:
    """Every player's expected reward in every cell, computed on demand.

    Codes come in the order of ``spec.axes``: the context, each type, then each action.

    Args:
        spec: The grids.
        rules: What each player is paid.
        relative: Whether each of two players gets its own reward less the rival's.
    """

    def __init__(self, spec: Spec, rules: Rules, relative: bool) -> None:
        self.spec = spec
        self.rules = rules
        self.relative = relative
        self._grids = spec.grids
        self._split = spec.axes.split

    def raw_values(self, codes: Sequence[Codes]) -> list[Context]:
        """What the rules take for the codes of the first axes."""
        if self.rules.by_code:
            return list(codes)
        return [grid.raw(code) for grid, code in zip(self._grids, codes, strict=False)]

    def pay(self, values: Sequence[Context]) -> Sequence[Values]:
        """Each player's reward at ``raw_values``."""
        rewards = self.rules(*self._split(values))  # type: ignore[arg-type]
        return margins(rewards) if self.relative else rewards

    def at(self, codes: Sequence[Codes]) -> list[Array]:
        """Each player's reward at codes that broadcast together, in their common shape."""
        shape = np.broadcast_shapes(*map(np.shape, codes))
        rewards = self.pay(self.raw_values(codes))
        return [np.broadcast_to(np.asarray(reward, np.float64), shape) for reward in rewards]

    @cached_property
    def settlements(self) -> Settlements | None:
        """The rules' own, which are built once."""
        return self.rules.settlements(self.spec)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "settlements"}

    def blocks(self) -> Iterator[tuple[tuple[slice, ...], list[Array]]]:
        """Every player's table in blocks of bounded size, each with its slices of the whole."""
        for index, codes in blocks([np.arange(size) for size in self.spec.shape]):
            yield index, self.at(codes)

    @working("listing the rewards")
    def table(self, player: int) -> Array:
        """A player's whole table, or a ``TooLargeError`` if it does not fit in memory."""
        if isinstance(self.rules, TableRules) and not self.relative:
            tables = self.rules.tables
            return tables[player] if player < len(tables) else 0.0 - tables[0]
        require_table(self.spec.shape, copies=1)
        table = np.empty(self.spec.shape)
        for index, rewards in self.blocks():
            table[index] = rewards[player]
        return table
