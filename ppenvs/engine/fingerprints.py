"""Short digests that tell a game from others on the same grids.

They cover the prior and the expected rewards. So noise, and how the arguments were spelled, make
no difference. Datasets and policies store them, so their values must never change.
"""

import hashlib
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.priors import Prior
from ppenvs.core.sampling import stream
from ppenvs.engine.cells import probes
from ppenvs.engine.rewards import MeanRewards
from ppenvs.engine.rules import TableRules

SAMPLE_SIZE = 4096
"""States and cells in a sampled fingerprint. A change to 0.2% of them is all but sure to show."""
DECIMALS = 7
"""Sampled rewards are rounded, so that machines whose last digits differ agree."""
QUICKLY_DIGESTED_CELLS = 2**18
"""A table of this size is digested whole in a few milliseconds."""
MOST_DIGESTED_CELLS = 2**25
"""No larger game has a fingerprint of its whole tables, which take a quarter of a gigabyte each."""


def digest(arrays: Iterable[ArrayLike]) -> str:
    """Sixteen hexadecimal digits that depend on the arrays' values, in order."""
    state = hashlib.sha256()
    for array in arrays:
        values = np.ascontiguousarray(array, "<f8") + 0.0  # so that -0.0 is 0.0
        state.update(values.data)
    return state.hexdigest()[:16]


class Fingerprints:
    """The fingerprints of one game under one objective, each computed when first needed.

    Args:
        prior: The game's prior.
        rewards: Its expected rewards.
    """

    def __init__(self, prior: Prior, rewards: MeanRewards) -> None:
        self._prior = prior
        self._rewards = rewards
        self._whole: dict[int, str] = {}

    @cached_property
    def sampled(self) -> str:
        """The digest of a fixed sample of states, and of the rewards in a fixed sample of cells."""
        contexts, types = self._prior.sample(stream(0), SAMPLE_SIZE)
        cells = probes(self._rewards.spec.shape, SAMPLE_SIZE)
        rewards = np.round(self._rewards.at(cells), DECIMALS)
        return digest([contexts, *types, rewards])

    def whole(self, players: int) -> str:
        """The digest of the prior's table and the reward tables of the first ``players`` seats."""
        if players not in self._whole:
            tables = map(self._rewards.table, range(players))
            self._whole[players] = digest([self._prior.table(), *tables])
        return self._whole[players]

    @property
    def quick(self) -> str:
        """One that takes milliseconds. A small table gets a whole one, as any cell may differ."""
        spec, rules = self._rewards.spec, self._rewards.rules
        if isinstance(rules, TableRules):
            tables = len(rules.tables)
            if spec.cells * tables <= QUICKLY_DIGESTED_CELLS:
                return self.whole(tables)
        return self.sampled

    def covers_tables(self, fingerprint: str) -> bool:
        """Whether this is the digest of all the tables, or of player 0's in a zero-sum game."""
        spec = self._rewards.spec
        if spec.cells > MOST_DIGESTED_CELLS:
            return False
        if spec.players == 2 and self.whole(1) == fingerprint:
            opposite = self._rewards.at(probes(spec.shape))
            return bool(np.allclose(opposite[0], -opposite[1]))
        return self.whole(spec.players) == fingerprint
