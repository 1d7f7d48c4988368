"""Plays a game in bulk and logs it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from ppenvs.core.checks import Array, require_memory, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.limits import MOST_EPISODES
from ppenvs.core.sampling import Bits, Categorical, stream
from ppenvs.data import inference
from ppenvs.data.dataset import Dataset
from ppenvs.data.folder import stage
from ppenvs.data.format import SHARD_ROWS, DatasetError, Header, to_table
from ppenvs.data.provenance import Provenance, Segment
from ppenvs.data.shards import Shard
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

BLOCK_ROWS = 2**16
"""Episodes drawn at a time, which stay in the cache. It is part of what a seed means."""
MOST_TABULATED_OBSERVATIONS = 2**14
"""A function is asked at every observation in advance if there are at most this many, which
takes under a second. It is part of what a seed means."""


class Job(NamedTuple):
    """One shard to play: the number of its stream under the seed, and its episodes."""

    stream_number: int
    episodes: int


class Simulator:
    """Plays shards. Each has its own stream, so the rows do not depend on which worker plays it."""

    def __init__(self, game: Game, behavior: Behavior, seed: int) -> None:
        self.game = game
        self.seed = seed
        self._profiles = [list(map(ActionSampler, profile)) for _, profile in behavior]
        self._chooser = Categorical(np.array([weight for weight, _ in behavior]))
        self._played_by = behavior_label(behavior)

    def provenance(self, job: Job) -> Provenance:
        """The origin of the job's rows."""
        segment = Segment(job.episodes, "generated", self._played_by, len(self._profiles))
        return Provenance.single(segment, generated_id(self.seed, job.stream_number))

    def play(self, job: Job) -> pa.Table:
        """The job's rows."""
        bits = stream(self.seed, job.stream_number)
        columns: list[Array] = []
        tables = []
        for start in range(0, job.episodes, BLOCK_ROWS):
            block = self._block(bits, min(BLOCK_ROWS, job.episodes - start))
            if not columns:
                columns = [_pooled_array(job.episodes, values.dtype) for values in block]
            places = [column[start : start + BLOCK_ROWS] for column in columns]
            for place, values in zip(places, block, strict=True):
                place[:] = values
            tables.append(to_table(self.game.spec, places))
        return pa.concat_tables(tables)

    def stage(self, folder: Path, header: Header, job: Job) -> Shard:
        """Play the job, and write its rows as a shard that readers do not see yet."""
        return stage(folder, header, self.play(job), self.provenance(job))

    def _block(self, bits: Bits, episodes: int) -> list[Array]:
        contexts, types = self.game.state_prior.sample(bits, episodes)
        codes = [contexts, *types, *self._actions(bits, contexts, types)]
        return codes + self.game.draw_rewards(bits, codes)

    def _actions(self, bits: Bits, contexts: Array, types: Sequence[Array]) -> list[Array]:
        if len(self._profiles) == 1:
            seats = zip(self._profiles[0], types, strict=True)
            return [sampler.draw(bits, contexts, own_types) for sampler, own_types in seats]

        chosen = self._chooser.draw(bits, len(contexts))
        actions = [np.empty(len(contexts), np.int32) for _ in types]
        for index, profile in enumerate(self._profiles):
            rows = np.flatnonzero(chosen == index)
            for sampler, own_types, column in zip(profile, types, actions, strict=True):
                column[rows] = sampler.draw(bits, contexts[rows], own_types[rows])
        return actions


def _pooled_array(length: int, dtype: np.dtype[np.generic]) -> Array:
    """Arrow's pool reuses the last shard's memory, where NumPy would fault in fresh pages."""
    return np.frombuffer(pa.allocate_buffer(length * dtype.itemsize), dtype)


def generate(
    game: Game | str,
    path: PathLike | None = None,
    episodes: int = 10_000,
    behavior: Sequence[object] | Array | None = None,
    seed: int = 0,
    *,
    append: bool = False,
    overwrite: bool = False,
    progress: bool = False,
    executor: Executor | None = None,
) -> Dataset:
    """Play a game many times under a fixed behaviour, and log every episode.

    Args:
        game: A game, or its registered name.
        path: The folder to write, in bounded memory. With None, the rows stay in memory.
        episodes: How many to play.
        behavior: One policy for each player, where None is uniform; or
            ``[(weight, profile), ...]``, to draw such a profile for each episode.
        seed: The same seed gives the same rows on every machine.
        append: Add to the dataset in ``path``, which must be of the same game. The new rows are
            independent of the old, even under the same seed.
        overwrite: Replace the dataset in ``path``, once all the new rows are written.
        progress: Show a progress bar.
        executor: Where to play the shards. By default, on this machine's threads.

    Returns:
        The dataset, with any rows that were there before an append.

    Raises:
        DatasetError: If ``path`` holds other files, or a dataset that may not be written to.
        TooLargeError: If there is no ``path`` and the rows do not fit in memory.
    """
    game = as_game(game)
    episodes = whole_number("episodes", episodes, 1, MOST_EPISODES)
    seed = whole_number("seed", seed, 0)
    profiles = [
        (weight, list(map(_tabulated, profile))) for weight, profile in as_behavior(game, behavior)
    ]
    header = Header.of(game, behavior=describe_behavior(profiles), seed=seed)
    simulator = Simulator(game, profiles, seed)
    sizes = [min(SHARD_ROWS, episodes - start) for start in range(0, episodes, SHARD_ROWS)]

    if path is None:
        size = 16.0 * game.players * episodes  # a type, an action and a reward for each seat
        require_memory(size, f"a log of {episodes:,} episodes", "give a path")
        jobs = [Job(number, rows) for number, rows in enumerate(sizes)]
        tables = list(ordered_map(simulator.play, jobs, executor))
        provenance = Provenance.join([simulator.provenance(job) for job in jobs])
        return Dataset(header, tables, provenance=provenance, game=game)

    writer = Writer(path, header, game, append=append, overwrite=overwrite)
    with writer.writing(episodes):
        _write(simulator, writer, sizes, executor, progress)
    return Dataset.of_shards(writer.folder.read().shards).with_game(game)


class _StreamTakenError(DatasetError):
    """Another writer with the same seed has published a shard's stream first."""


class _UsedStreams:
    """The streams that a folder's generated rows came from, which no new shard may draw again."""

    def __init__(self, seed: int, shards: Sequence[Shard]) -> None:
        self._seed = seed
        self._ids: set[int] = set()
        self._note(shards)

    def _note(self, shards: Sequence[Shard]) -> None:
        if shards:
            self._ids.update(inference.of_shards(shards).streams.ids.tolist())

    def _has(self, number: int) -> bool:
        return generated_id(self._seed, number) in self._ids

    def free_numbers(self, first: int) -> Iterator[int]:
        """The numbers of unused streams, from ``first`` on."""
        return (number for number in count(first) if not self._has(number))

    def require_free(self, number: int, others: Sequence[Shard]) -> None:
        """Take note of other writers' shards, and raise if the stream is now in use."""
        self._note(others)
        if self._has(number):
            raise _StreamTakenError


def _write(
    simulator: Simulator,
    writer: Writer,
    sizes: Sequence[int],
    executor: Executor | None,
    progress: bool,
) -> None:
    used = _UsedStreams(simulator.seed, writer.earlier)
    numbers = used.free_numbers(len(writer.earlier))
    jobs = [Job(next(numbers), rows) for rows in sizes]
    stage_job = partial(simulator.stage, writer.folder.path, writer.header)
    shards = ordered_map(stage_job, jobs, executor, discard=lambda shard: shard.path.unlink())
    shown = tqdm(shards, "generating", len(jobs), leave=False, unit="shard", disable=not progress)

    def publish(job: Job, staged: Shard) -> None:
        while True:
            try:
                return writer.publish(staged, partial(used.require_free, job.stream_number))
            except _StreamTakenError:
                job = Job(next(numbers), job.episodes)
                staged = stage_job(job)

    with closing(shards):
        for job, staged in zip(jobs, shown, strict=True):
            publish(job, staged)


def _tabulated(policy: Policy) -> Policy:
    """A function as a table where that is small, so that it is not called once for every row."""
    contexts, types, _ = policy.spec.policy_shape(policy.player)
    if isinstance(policy, FunctionPolicy) and contexts * types <= MOST_TABULATED_OBSERVATIONS:
        return TablePolicy(policy.spec, policy.player, policy.table)
    return policy
