"""Plays a game in bulk and logs it."""

from concurrent.futures import Executor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from ppenvs.core.checks import Array, require_memory, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.sampling import Bits, Categorical, stream
from ppenvs.data.dataset import Dataset, load_dataset
from ppenvs.data.format import SHARD_ROWS, Header, to_table
from ppenvs.data.provenance import Provenance, Segment
from ppenvs.data.stored_game import behavior_label, describe_behavior
from ppenvs.data.streams import generated_id
from ppenvs.data.workers import ordered_map
from ppenvs.data.writer import Writer
from ppenvs.engine import Game
from ppenvs.games.registry import as_game
from ppenvs.policies import (
    ActionSampler,
    Behavior,
    FunctionPolicy,
    Policy,
    TablePolicy,
    as_behavior,
)

BLOCK_ROWS = 2**16  # small enough to stay in the cache; part of what a seed means, like SHARD_ROWS
MOST_EPISODES = 10**11


class Simulator:
    """Plays shards of episodes. Each has its own stream, so the rows do not depend on who plays them."""

    def __init__(self, game: Game, behavior: Behavior, seed: int) -> None:
        self.game = game
        self.seed = seed
        self.profiles = [[ActionSampler(policy) for policy in profile] for _, profile in behavior]
        self.chooser = Categorical(np.array([weight for weight, _ in behavior]))
        self.played_by = behavior_label(behavior)

    def provenance(self, shard: tuple[int, int]) -> Provenance:
        number, rows = shard
        segment = Segment(rows, "generated", self.played_by, len(self.profiles))
        return Provenance.single(segment, generated_id(self.seed, number))

    def _block(self, bits: Bits, count: int) -> list[Array]:
        contexts, types = self.game.state_prior.sample(bits, count)
        if len(self.profiles) == 1:
            actions = [
                sampler.draw(bits, contexts, x)
                for sampler, x in zip(self.profiles[0], types, strict=True)
            ]
        else:
            chosen = self.chooser.draw(bits, count)
            actions = [np.empty(count, np.int32) for _ in types]
            for index, profile in enumerate(self.profiles):
                rows = np.flatnonzero(chosen == index)
                for sampler, x, column in zip(profile, types, actions, strict=True):
                    column[rows] = sampler.draw(bits, contexts[rows], x[rows])
        codes = [contexts, *types, *actions]
        return codes + self.game.draw_rewards(bits, codes)

    def __call__(self, shard: tuple[int, int]) -> pa.Table:
        number, rows = shard
        bits = stream(self.seed, number)
        columns: list[Array] = []
        tables = []
        for start in range(0, rows, BLOCK_ROWS):
            block = self._block(bits, min(BLOCK_ROWS, rows - start))
            # Arrow's pool reuses the last shard's memory, where NumPy would fault in fresh pages.
            columns = columns or [
                np.frombuffer(pa.allocate_buffer(rows * a.itemsize), a.dtype) for a in block
            ]
            places = [column[start : start + BLOCK_ROWS] for column in columns]
            for place, values in zip(places, block, strict=True):
                place[:] = values
            tables.append(to_table(self.game.spec, places))
        return pa.concat_tables(tables)


@dataclass(frozen=True)
class _Staging:
    simulator: Simulator
    writer: Writer

    def __call__(self, shard: tuple[int, int]) -> Path:
        return self.writer.stage(self.simulator(shard), self.simulator.provenance(shard))


def generate(
    game: Game | str,
    path: PathLike | None = None,
    episodes: int = 10_000,
    behavior: Any = None,
    seed: int = 0,
    *,
    append: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    executor: Executor | None = None,
) -> Dataset:
    """Log ``episodes`` of a game to the folder ``path``, in bounded memory; with no path, keep them in memory.

    ``behavior`` is one policy for each player (None is uniform), or ``[(weight, profile), ...]`` to draw a
    profile for each episode. Where ``path`` already holds a dataset, pass ``append=True`` (same game only;
    the new rows are independent of the old, even under the same seed) or ``overwrite=True``.
    """
    game, episodes, seed = (
        as_game(game),
        whole_number("episodes", episodes, 1, MOST_EPISODES),
        whole_number("seed", seed, 0),
    )
    profiles = [
        (weight, list(map(_tabulated, profile))) for weight, profile in as_behavior(game, behavior)
    ]
    header = Header.of(game, behavior=describe_behavior(profiles), seed=seed)
    simulator = Simulator(game, profiles, seed)
    sizes = [min(SHARD_ROWS, episodes - start) for start in range(0, episodes, SHARD_ROWS)]
    if path is None:
        require_memory(
            16.0 * game.players * episodes, f"a log of {episodes:,} episodes", "give a path"
        )
        shards = list(enumerate(sizes))
        tables = list(ordered_map(simulator, shards, executor))
        provenance = Provenance.join([simulator.provenance(shard) for shard in shards])
        return Dataset(header, tables, provenance=provenance, game=game)
    writer = Writer(path, header, game, append=append, overwrite=overwrite)
    shards = list(enumerate(sizes, writer.earlier_shards))
    staging = ordered_map(_Staging(simulator, writer), shards, executor)
    writer.publish_all(
        tqdm(staging, "generating", len(shards), leave=False, unit="shard", disable=not progress)
    )
    return load_dataset(writer.folder).with_game(game)


def _tabulated(policy: Policy) -> Policy:
    """A function as a table where that is small, so that it is not called once for every row."""
    contexts, types, _ = policy.spec.policy_shape(policy.player)
    if isinstance(policy, FunctionPolicy) and contexts * types <= 2**14:
        return TablePolicy(policy.spec, policy.player, policy.table)
    return policy
