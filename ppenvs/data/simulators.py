"""Plays the shards of ``generate``. Each has its own stream, so any worker gives the same rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.continuous import ContinuousSpec
from ppenvs.core.sampling import Bits, Categorical, stream
from ppenvs.data.continuous_rows import ContinuousRows
from ppenvs.data.folder import stage
from ppenvs.data.format import Header, MoveRows
from ppenvs.data.provenance import Provenance, Segment
from ppenvs.data.shards import Shard
from ppenvs.data.step_rows import StepRows
from ppenvs.data.stored_game import behavior_label
from ppenvs.data.streams import generated_id
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame, play
from ppenvs.policies import ActionSampler, Behavior, StagedPolicy

BLOCK_ROWS = 2**16
"""Episodes drawn at a time, which stay in the cache. It is part of what a seed means."""
BLOCK_EPISODES = 2**14
"""The same for episodes of several moves, which have more columns."""
BLOCK_CHOICES = 2**22
"""Those episodes times the actions or outcomes of a step, whose weights then take 32 megabytes."""


class Job(NamedTuple):
    """One shard to play.

    Attributes:
        stream_number: The number of its stream under the seed.
        episodes: How many it has.
        first: The number of its first episode, in a format that numbers them.
    """

    stream_number: int
    episodes: int
    first: int


class Simulator(ABC):
    """Plays a game under a behaviour.

    Attributes:
        most_rows: The most rows that an episode takes.
        row_bytes: What a row takes in memory.
        played_by: The behaviour's label.
    """

    most_rows: int
    row_bytes: int

    def __init__(self, behavior: Behavior, seed: int) -> None:
        self.seed = seed
        self._profile_count = len(behavior)
        self._chooser = Categorical(np.array([weight for weight, _ in behavior]))
        self.played_by = behavior_label(behavior)

    def provenance(self, job: Job) -> Provenance:
        """The origin of the job's rows."""
        segment = Segment(job.episodes, "generated", self.played_by, self._profile_count)
        return Provenance.single(segment, generated_id(self.seed, job.stream_number))

    @abstractmethod
    def play(self, job: Job) -> pa.Table:
        """The job's rows."""

    def stage(self, folder: Path, header: Header, job: Job) -> Shard:
        """Play the job, and write its rows as a shard that readers do not see yet."""
        return stage(folder, header, self.play(job), self.provenance(job), job.first)


class OneMoveSimulator(Simulator):
    """Plays a game of one move."""

    def __init__(self, game: Game, behavior: Behavior, seed: int) -> None:
        super().__init__(behavior, seed)
        self.game = game
        self.most_rows = 1
        is_continuous = isinstance(game.spec, ContinuousSpec)
        self._row_format = ContinuousRows(game.spec) if is_continuous else MoveRows(game.spec)
        self.row_bytes = np.dtype(",".join(self._row_format.letters)).itemsize
        self._profiles = [list(map(ActionSampler, profile)) for _, profile in behavior]

    def play(self, job: Job) -> pa.Table:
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
            tables.append(self._row_format.table(places))
        return pa.concat_tables(tables)

    def _block(self, bits: Bits, episodes: int) -> list[Array]:
        contexts, types = self.game.state_prior.sample(bits, episodes)
        codes = [contexts, *types, *self._actions(bits, contexts, types)]
        return codes + self.game.draw_rewards(bits, codes)

    def _actions(self, bits: Bits, contexts: Array, types: Sequence[Array]) -> list[Array]:
        if len(self._profiles) == 1:
            seats = zip(self._profiles[0], types, strict=True)
            return [sampler.draw(bits, contexts, own_types) for sampler, own_types in seats]

        chosen = self._chooser.draw(bits, len(contexts))
        actions = [np.empty_like(own_types) for own_types in types]
        for index, profile in enumerate(self._profiles):
            rows = np.flatnonzero(chosen == index)
            for sampler, own_types, column in zip(profile, types, actions, strict=True):
                column[rows] = sampler.draw(bits, contexts[rows], own_types[rows])
        return actions


def _pooled_array(length: int, dtype: np.dtype[np.generic]) -> Array:
    """Arrow's pool reuses the last shard's memory, where NumPy would fault in fresh pages."""
    return np.frombuffer(pa.allocate_buffer(length * dtype.itemsize), dtype)


class StagedSimulator(Simulator):
    """Plays a game of several moves from its rules, so that it needs no tree."""

    def __init__(self, game: StagedGame, behavior: Behavior, seed: int) -> None:
        super().__init__(behavior, seed)
        self.game = game
        self._row_format = StepRows(game.spec)
        self.most_rows = self._row_format.steps
        self.row_bytes = 8 + np.dtype(",".join(self._row_format.letters)).itemsize
        widest = max(game.layout.actions, game.protocol.sizes.outcomes)
        self._block_episodes = max(1, min(BLOCK_EPISODES, BLOCK_CHOICES // widest))
        self._profiles = [cast(list[StagedPolicy], profile) for _, profile in behavior]

    def play(self, job: Job) -> pa.Table:
        bits = stream(self.seed, job.stream_number)
        tables = []
        for start in range(0, job.episodes, self._block_episodes):
            episodes = min(self._block_episodes, job.episodes - start)
            tables.append(self._block(bits, episodes, job.first + start))
        return pa.concat_tables(tables)

    def _block(self, bits: Bits, episodes: int, first: int) -> pa.Table:
        chosen = self._chooser.draw(bits, episodes)
        steps = []
        for index, profile in enumerate(self._profiles):
            own = np.flatnonzero(chosen == index)
            choosers = [policy.choose for policy in profile]
            for played in play(self.game, choosers, bits, len(own)) if len(own) else ():
                columns = [*self._row_format.codes(played.move), *played.rewards]
                steps.append((own[played.episodes], columns))
        return self._row_format.table_of_steps(steps, episodes, first)
