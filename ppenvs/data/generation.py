"""Plays a game in bulk and logs it."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from itertools import count

from ppenvs.core.checks import Array, require_memory, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.limits import MOST_EPISODES
from ppenvs.core.progress import working
from ppenvs.data.behaviors import Behaviors, can_be_stored
from ppenvs.data.contents import Contents
from ppenvs.data.dataset import Dataset
from ppenvs.data.format import SHARD_ROWS, DatasetError, Header
from ppenvs.data.provenance import Provenance
from ppenvs.data.shards import Shard
from ppenvs.data.simulators import Job, OneMoveSimulator, Simulator, StagedSimulator
from ppenvs.data.stored_game import describe_behavior
from ppenvs.data.streams import generated_id
from ppenvs.data.workers import ordered_map
from ppenvs.data.writer import Writer
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.games.registry import as_game
from ppenvs.policies.seating import fixed_behavior


def generate(
    game: Game | str,
    path: PathLike | None = None,
    episodes: int = 10_000,
    behavior: Sequence[object] | Array | None = None,
    seed: int = 0,
    *,
    append: bool = False,
    overwrite: bool = False,
    progress: bool | None = None,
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
        progress: Whether to show progress after two seconds. By default it is shown on a terminal
            or in a notebook.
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
    profiles = fixed_behavior(game, behavior)
    header = Header.of(game, behavior=describe_behavior(profiles), seed=seed)
    if isinstance(game, StagedGame):
        simulator: Simulator = StagedSimulator(game, profiles, seed)
    else:
        simulator = OneMoveSimulator(game, profiles, seed)
    behaviors = Behaviors({simulator.played_by: profiles} if can_be_stored(profiles) else {})
    full_shard = max(1, SHARD_ROWS // simulator.most_rows)
    starts = range(0, episodes, full_shard)
    jobs = [Job(n, min(full_shard, episodes - start), start) for n, start in enumerate(starts)]

    if path is None:
        size = float(episodes) * simulator.most_rows * simulator.row_bytes
        require_memory(size, f"a log of {episodes:,} episodes", "give a path")
        tables = []
        with working("generating shards", len(jobs), show=progress) as work:
            for table in ordered_map(simulator.play, jobs, executor):
                tables.append(table)
                work.done += 1
        provenance = Provenance.join([simulator.provenance(job) for job in jobs])
        return Dataset(header, tables, provenance=provenance, game=game, behaviors=behaviors)

    writer = Writer(path, header, game, append=append, overwrite=overwrite, behaviors=behaviors)
    with writer.writing(episodes):
        _write(simulator, writer, jobs, executor, progress)
    return Dataset.of_contents(writer.written()).with_game(game)


class _StreamTakenError(DatasetError):
    """Another writer with the same seed has published a shard's stream first."""


class _UsedStreams:
    """The streams that a folder's generated rows came from, which no new shard may draw again."""

    def __init__(self, seed: int, earlier: Contents) -> None:
        self._seed = seed
        self._ids: set[int] = set()
        self._note(earlier)

    def _note(self, contents: Contents) -> None:
        if contents.provenance is not None:
            self._ids.update(contents.provenance.streams.ids.tolist())

    def _has(self, number: int) -> bool:
        return generated_id(self._seed, number) in self._ids

    def free_numbers(self, first: int) -> Iterator[int]:
        """The numbers of unused streams, from ``first`` on."""
        return (number for number in count(first) if not self._has(number))

    def require_free(self, number: int, others: Contents) -> None:
        """Take note of other writers' shards, and raise if the stream is now in use."""
        self._note(others)
        if self._has(number):
            raise _StreamTakenError


def _write(
    simulator: Simulator,
    writer: Writer,
    jobs: Sequence[Job],
    executor: Executor | None,
    progress: bool | None,
) -> None:
    used = _UsedStreams(simulator.seed, writer.earlier)
    numbers = used.free_numbers(len(writer.earlier.shards))
    jobs = [Job(next(numbers), job.episodes, writer.next_episode + job.first) for job in jobs]
    stage_job = partial(simulator.stage, writer.folder.path, writer.header)
    shards = ordered_map(stage_job, jobs, executor, discard=lambda shard: shard.path.unlink())

    def publish(job: Job, staged: Shard) -> None:
        while True:
            try:
                return writer.publish(staged, partial(used.require_free, job.stream_number))
            except _StreamTakenError:
                job = Job(next(numbers), job.episodes, writer.next_episode)
                staged = stage_job(job)

    with closing(shards), working("generating shards", len(jobs), show=progress) as work:
        for job, staged in zip(jobs, shards, strict=True):
            publish(job, staged)
            work.done += 1
