"""A dataset: full-state rows in Parquet shards or in memory, and the header that describes them."""

import copy
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, Json, TooLargeError, require_memory, whole_number
from ppenvs.core.files import PathLike
from ppenvs.core.progress import working
from ppenvs.core.spec import Described
from ppenvs.core.warning import warn
from ppenvs.data import counts, inference, propensities, subsets
from ppenvs.data.behaviors import Behaviors, HiddenBehaviors
from ppenvs.data.clusters import cluster_numbers
from ppenvs.data.contents import Contents
from ppenvs.data.continuous_rows import ContinuousRows
from ppenvs.data.field import FieldLog
from ppenvs.data.field_rows import FieldSpec, read_field
from ppenvs.data.folder import read_listing
from ppenvs.data.format import (
    ONE_MOVE,
    STEPS,
    Header,
    reward_columns,
    row_format_class,
)
from ppenvs.data.provenance import Provenance
from ppenvs.data.saving import save_rows
from ppenvs.data.sources import Source, hide, source_batches, tally_source
from ppenvs.data.step_rows import StepRows
from ppenvs.data.stored_game import rebuild_game
from ppenvs.data.stored_stages import rebuild_protocol
from ppenvs.data.transitions import step_transitions, transitions
from ppenvs.data.workers import ordered_map
from ppenvs.data.writer import Writer
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame, Stages, load_stages
from ppenvs.policies.seating import Behavior, fixed_behavior

if TYPE_CHECKING:
    import pandas as pd


class Dataset(Described):
    """A log of episodes. Rows on disk are read, and checked, when needed.

    Get one from ``load_dataset``, ``generate`` or ``import_log``. A row is an episode, or in a
    game of several moves a step. Lengths and the numbers that choose rows count whole episodes.

    Args:
        header: The header of the first rows.
        sources: The shards or tables that hold the rows, in order.
        provenance: The origin of the rows. For tables, it is by default told from the header.
        sizes: The number of episodes in each source. For tables, it is by default counted.
        game: The game that paid the rewards, if it is already built.
        behaviors: The behaviours that played the rows. By default, what the header describes.

    Attributes:
        spec: The grids, and whatever else a learner may know.
        provenance: Where every row came from.
        header: The header of the first rows.
        path: The folder that holds the rows, or None for rows in memory.
    """

    def __init__(
        self,
        header: Header,
        sources: Sequence[Source],
        *,
        provenance: Provenance | None = None,
        sizes: Sequence[int] | None = None,
        game: Game | None = None,
        behaviors: Behaviors | None = None,
    ) -> None:
        self.header = header
        self.spec = header.spec
        self.sources = list(sources)
        self.provenance = provenance or inference.of_tables(header, sources)
        self.path = sources[0].parent if isinstance(sources[0], Path) else None
        self._sizes = list(sizes or map(header.row_format.episodes, sources))
        self._episodes = sum(self._sizes)
        self._game = game
        self._played_by = behaviors or Behaviors.stored((), [header])
        self._protocol: Stages | None = None
        self._counted: list[counts.Counts] = []  # a list, so that views of these rows share it

    @classmethod
    def of_contents(cls, contents: Contents) -> "Dataset":
        """The dataset that these ``contents``, of one shard or more, make up."""
        shards, provenance = contents.shards, cast(Provenance, contents.provenance)
        paths = [shard.path for shard in shards]
        sizes = [shard.rows for shard in shards]
        headers = [shard.header for shard in (shards[0], *contents.examples.values())]
        behaviors = Behaviors.stored(provenance.behaviors, headers, paths[0].parent)
        return cls(headers[0], paths, provenance=provenance, sizes=sizes, behaviors=behaviors)

    def __len__(self) -> int:
        return self._episodes

    @property
    def metadata(self) -> Json:
        """The header as it is stored."""
        return self.header.to_json()

    @property
    def game_name(self) -> str | None:
        """The registered name of the game that paid the rewards, if it has one."""
        return (self.header.game or {}).get("name")

    @cached_property
    def field(self) -> FieldLog | None:
        """The auctions of a field log, in money and from the earliest on.

        A log of continuous bids gives them as seat 0 faces them, and any other log gives None.
        """
        row_format = self.header.row_format
        if isinstance(row_format, ContinuousRows):
            return row_format.field(self.to_arrow(), player=0)
        if not isinstance(self.spec, FieldSpec):
            return None
        clusters = self.clusters() if self.provenance.clustered else None
        return read_field(self.spec.terms, self.to_arrow(), clusters)

    def require_kind(self, kind: str, user: str) -> None:
        """Refuse a log of another kind.

        Args:
            kind: The ``header.kind`` that is needed.
            user: What needs it, for the message.

        Raises:
            ValueError: If the log is of another kind.
        """
        if self.header.kind != kind:
            needed = row_format_class(kind).noun
            raise ValueError(f"{user} takes {needed}, and this is {self.header.row_format.noun}")

    def game(self) -> Game:
        """The game that paid the rewards, for evaluation.

        Raises:
            ValueError: If the rows are imported or anonymous, or the game's rules have changed.
        """
        if self._game is None:
            protocol = self._stored_protocol() if self.header.stores_tables else None
            self._game = rebuild_game(self.path, self.spec, self.header.game, protocol)
        return self._game

    def protocol(self) -> Stages:
        """The public rules of a log of several moves: legal moves, announcements and the state.

        It holds nothing of the prior, chance's odds or the payoffs, so anonymous rows have it too.

        Raises:
            ValueError: If the log is of another kind, or its rules were too large to be stored.
        """
        self.require_kind(STEPS, "protocol()")
        protocol = self._stored_protocol()
        if protocol is None:
            raise TooLargeError(
                "this log's rules were too large to be stored with it, so no learner can be told "
                "them; log a game with fewer types, actions, rounds or players"
            )
        return protocol

    def _stored_protocol(self) -> Stages | None:
        """Always built from plain data, since a game's own functions may lead to its truth."""
        record = self.header.protocol
        if self._protocol is None and record is not None:
            if self.path is None and isinstance(self._game, StagedGame):
                self._protocol = load_stages(*self._game.protocol.stored())
            else:
                self._protocol = rebuild_protocol(self.path, record)
        return self._protocol

    def with_game(self, game: Game) -> "Dataset":
        """This dataset, with ``game()`` already built."""
        known = copy.copy(self)
        known._game = game
        return known

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        """Read the rows in order, in bounded memory.

        Args:
            columns: The columns to read. By default, all.

        Yields:
            The next rows, which are whole episodes.

        Raises:
            DatasetError: If a shard is damaged.
        """
        for source, episodes in zip(self.sources, self._sizes, strict=True):
            yield from source_batches(self.header.row_format, source, episodes, columns)

    @working("reading rows")
    def to_arrow(self, columns: Sequence[str] | None = None) -> pa.Table:
        """Read all the rows.

        Args:
            columns: The columns to read. By default, all.

        Returns:
            The rows, with integer codes.

        Raises:
            TooLargeError: If they do not fit in memory.
        """
        self._require_memory(len(self), columns)
        return subsets.as_table(self.batches(columns))

    def _require_memory(self, episodes: int, columns: Sequence[str] | None = None) -> None:
        row_format = self.header.row_format
        share = len(columns or row_format.columns) / len(row_format.columns)
        numbers = episodes * row_format.numbers_an_episode() * share
        size = 16.0 * numbers  # eight bytes a number, and one working copy
        advice = "read it with batches(), or take a smaller head() or sample()"
        require_memory(size, f"a table of {episodes:,} episodes", advice)

    def to_pandas(self) -> "pd.DataFrame":
        """The rows, with integer codes. ``context_values`` and its kin say what the codes mean."""
        return self.to_arrow().to_pandas()

    @working("making transitions")
    def to_arrays(self, player: int | None = None) -> dict[str, Array]:
        """A transition for each row, encoded as the environments encode it.

        Args:
            player: The seat whose view is wanted. By default, all arrays but the states have a
                second axis over the seats.

        Returns:
            ``states``, and D4RL's ``observations``, ``actions``, ``rewards``,
            ``next_observations``, ``terminals`` and ``timeouts``. A log of several moves also
            gives ``next_states``, ``action_masks`` and ``next_action_masks``, and one with padded
            actions the masks.

        Raises:
            ValueError: If it is a field log, which has no environment.
        """
        row_format = self.header.row_format
        if isinstance(row_format, StepRows):
            return step_transitions(self._rules_to_replay(), row_format, self.to_arrow(), player)
        if not isinstance(row_format, ContinuousRows):
            self.require_kind(ONE_MOVE, "to_arrays()")
        return transitions(self.spec, len(self), self.to_arrow, player)

    def _rules_to_replay(self) -> Stages:
        return self._stored_protocol() or cast(StagedGame, self.game()).protocol

    @working("finding the behaviour's probabilities")
    def behavior_probabilities(
        self, player: int | Sequence[int] | None = None, behavior: object = None
    ) -> Array:
        """How likely each logged action was, under the behaviour that played its row.

        Under a mixture of profiles it is the average over them, weighted by how likely each makes
        the same seats' earlier actions. The seats of a mixture do not act independently.

        Args:
            player: A seat; or several, for the probability that they all act as they did. By
                default, each seat on its own.
            behavior: What played all the rows, as ``generate`` takes it, where the log does not
                know.

        Returns:
            ``[rows]``, or ``[rows, players]`` by default.

        Raises:
            ValueError: If some rows' behaviour is not known, or the actions are continuous.
        """
        is_staged = self.header.kind == STEPS
        if not is_staged:
            self.require_kind(ONE_MOVE, "behavior_probabilities()")
        if behavior is None:
            behaviors = propensities.known_behaviors(self.provenance, self._played_by)
        else:
            given = fixed_behavior(self.game(), behavior)
            behaviors = dict.fromkeys(self.provenance.behaviors, given)
        groups = [[seat] for seat in range(self.spec.players)]
        if player is not None:
            groups = [sorted(set(map(self.spec.seat, np.ravel(player).tolist())))]
        self._require_memory(len(self), reward_columns(self.spec))  # which are as large

        protocol = self._rules_to_replay() if is_staged else None
        probabilities = propensities.logged_probabilities(
            self.header.row_format, protocol, self.batches(), self.provenance, behaviors, groups
        )
        return probabilities if player is None else probabilities[:, 0]

    def steady_seats(self) -> list[int]:
        """The seats that are known to have played one table of probabilities in every episode."""
        try:
            behaviors = propensities.known_behaviors(self.provenance, self._played_by)
        except ValueError:
            return []
        return propensities.steady_seats(behaviors.values())

    def behavior(self) -> Behavior:
        """The weighted profiles that played the rows, as ``generate`` takes them.

        The behaviour of each stage of a log is weighted by its share of the episodes.

        Raises:
            ValueError: If some rows' behaviour is not known, the rows are anonymous, or the
                actions are continuous.
        """
        if self.header.kind != STEPS:
            self.require_kind(ONE_MOVE, "behavior()")
        if isinstance(self._played_by, HiddenBehaviors):
            raise ValueError("anonymous rows hide their behaviour; use behavior_probabilities()")
        return propensities.overall_behavior(self.provenance, self._played_by)

    def head(self, rows: int) -> "Dataset":
        """The first episodes, in memory.

        Args:
            rows: How many, from 1 to ``len(data)``.

        Returns:
            A dataset of those episodes.
        """
        rows = whole_number("rows", rows, 1, len(self))
        table = subsets.first_episodes(self.header.row_format, self.batches(), rows)
        return self._in_memory(table, self.provenance.slice(0, rows))

    def sample(self, rows: int, seed: int = 0) -> "Dataset":
        """Distinct episodes spread over the whole log, in memory and in the log's order.

        Args:
            rows: How many, from 1 to ``len(data)``.
            seed: Seeds 0, 1, 2, ... take successive stretches of one fixed shuffle, so they
                share no episode until the log is used up.

        Returns:
            A dataset of those episodes.
        """
        rows = whole_number("rows", rows, 1, len(self))
        first = whole_number("seed", seed, 0) * rows
        self._require_memory(rows)
        return self.take(subsets.shuffled(len(self), first, rows))

    @working("choosing episodes")
    def take(self, rows: ArrayLike) -> "Dataset":
        """Chosen episodes, in memory and in the log's order.

        Args:
            rows: ``[n]``: the episodes' numbers, counted from 0.

        Returns:
            A dataset of those episodes, with their provenance.

        Raises:
            ValueError: If there are no numbers, or one is out of range.
        """
        chosen = np.sort(np.ravel(rows))
        valid = chosen.dtype.kind in "iu" and len(chosen) > 0
        if not valid or chosen[0] < 0 or chosen[-1] >= len(self):
            raise ValueError(f"rows must be one or more whole numbers from 0 to {len(self) - 1}")
        chosen = chosen.astype(np.int64, copy=False)
        self._require_memory(len(chosen))
        table = subsets.chosen_episodes(self.header.row_format, self.batches(), chosen)
        return self._in_memory(table, self.provenance.take(chosen))

    def without_repeats(self) -> "Dataset":
        """The log with each random draw once: itself, unless ``provenance.repeated_rows``."""
        if not self.provenance.repeated_rows:
            return self
        return self.take(self.provenance.fresh_rows())

    def clusters(self) -> Array:
        """``[episodes]``: each episode's cluster, numbered from 0. Two imports never share one.

        An episode that was declared to be in no cluster is a cluster of its own.
        """
        if not self.provenance.clustered:
            return np.arange(len(self))
        row_format = self.header.row_format
        everywhere = all(segment.clustered for segment in self.provenance.segments)
        rows = self.to_arrow(row_format.to_read(["cluster"]) if everywhere else None)
        stored = np.array(rows["cluster"], np.float64)[row_format.first_rows(rows)]
        return cluster_numbers(self.provenance, stored)

    def _in_memory(self, table: pa.Table, provenance: Provenance) -> "Dataset":
        game = self.game() if self.header.stores_tables else self._game
        part = Dataset(self.header, [table], provenance=provenance, game=game)
        part._played_by = self._played_by
        part._protocol = self._stored_protocol()
        return part

    def anonymous(self) -> "Dataset":
        """The same rows, with nothing that names their game, behaviour, seed or folder.

        No row is copied, and counts are shared. An imported log has no game to hide, and keeps
        what its owner declared about it. ``behavior_probabilities`` still answers.
        """
        declared = {} if self.header.game else self.header.details
        header = replace(self.header, game=None, details=declared)
        sized = zip(self.sources, self._sizes, strict=True)
        sources = [hide(header.row_format, source, episodes) for source, episodes in sized]
        view = Dataset(header, sources, provenance=self.provenance.anonymous(), sizes=self._sizes)
        pairs = zip(view.provenance.segments, self.provenance.segments, strict=True)
        labels = {hidden.played_by: shown.played_by for hidden, shown in pairs}
        view._played_by = HiddenBehaviors(self._played_by, labels)
        view._counted = self._counted
        view._protocol = self._stored_protocol()
        return view

    def counts(self, executor: Executor | None = None) -> counts.Counts:
        """Reduce the log to its distinct cells. Memory follows the cells, and not the rows.

        Args:
            executor: Where to count the shards. By default, on this machine's threads.

        Returns:
            Each cell's visits and reward totals, in arrays that cannot be changed.

        Raises:
            ValueError: If the log is not of a game of one move on grids.
        """
        self.require_kind(ONE_MOVE, "counts()")
        if not self._counted:
            sized = list(zip(self.sources, self._sizes, strict=True))
            tally = partial(tally_source, self.header.row_format)
            tallies = ordered_map(tally, sized, executor)
            with working("counting rows"):
                total = counts.merge(self.spec, tallies)
            self._counted.append(counts.to_counts(self.spec, total))
        return self._counted[0]

    def save(self, path: PathLike, *, append: bool = False, overwrite: bool = False) -> "Dataset":
        """Write the rows to a folder.

        Args:
            path: The folder.
            append: Add to the dataset there, which must have the same game, grids, declared rules
                and columns, and none of these episodes.
            overwrite: Replace the dataset there, once all these rows are written.

        Returns:
            The dataset that is then in the folder.

        Raises:
            DatasetError: If the folder holds other files, or a dataset that may not be written to.
        """
        game = self.game() if self.header.stores_tables else None
        protocol = self._stored_protocol()
        writer = Writer(path, self.header, game, append, overwrite, protocol, self._played_by)
        save_rows(writer, self.provenance, self.batches)
        return Dataset.of_contents(writer.written())

    def __repr__(self) -> str:
        return f"<Dataset of {len(self):,} episodes: {self.spec.describe()}>"


def open_dataset(path: PathLike) -> Dataset:
    """Open a dataset's folder or one of its shards. ``load_dataset`` also knows the catalogue.

    Raises:
        FileNotFoundError: If there is nothing at the path.
        DatasetError: If a shard is missing, damaged, foreign or of a newer format.
    """
    location = Path(path).absolute()
    listing = read_listing(path)
    for note in listing.notes:
        warn(note)

    data = Dataset.of_contents(Contents().extended(listing.shards))
    if location.is_dir():
        data.path = location  # an unfinished overwrite may have left shards in a subfolder
    return data
