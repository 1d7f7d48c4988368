"""What a log shows about itself. Each fact is worked out once, and only when something asks."""

from dataclasses import replace
from functools import cached_property
from math import inf
from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.data.dataset import Dataset
from ppenvs.mechanisms import KnownRules
from pplearn.guarantees.checks.clusters import from_each_cluster, nearly_independent_rows
from pplearn.guarantees.checks.dependence import informed_seat
from pplearn.guarantees.checks.grid_order import GridTimeline
from pplearn.guarantees.checks.order import Timeline, tested_rows
from pplearn.guarantees.checks.selection import unranked_weights
from pplearn.guarantees.checks.tree_order import TreeTimeline, episode_rows
from pplearn.task import Task

if TYPE_CHECKING:
    from pplearn.guarantees.checks.field_facts import FieldFacts

MOST_UNSEEN = 0.05  # the chance of a new context, above which a table of the logged ones won't do
FEW_CLUSTERS = 300  # one row from each of fewer would miss even a strong dependence


class Review:
    """The facts about one task's log that its checks and certifiers share.

    Attributes:
        task: The task.
        imports: The imports that made any of the rows.
        rivals: The other seats.
        clustered: Whether the log marks clusters of episodes.
        findings: For each assumption checked so far, by name, why it fails or else None.
    """

    def __init__(self, task: Task) -> None:
        self.task = task
        self.imports = task.data.provenance.imports
        self.rivals = [seat for seat in range(task.spec.players) if seat != task.player]
        self.clustered = task.data.provenance.clustered
        self.findings: dict[str, str | None] = {}

    @classmethod
    def of(cls, task: Task) -> "Review":
        """The one review of ``task``."""
        if "review" not in task.shared:
            task.shared["review"] = cls(task)
        return cast(Review, task.shared["review"])

    @cached_property
    def field(self) -> "FieldFacts | None":
        """What a field log shows about itself. None for any other log."""
        data = self.task.data
        if data.field is None:
            return None
        from pplearn.guarantees.checks.field_facts import FieldFacts  # which is slow to import

        return FieldFacts(data, self.task.seed)

    @property
    def alone(self) -> bool:
        """Whether the player has no rivals, not even those without a seat in a field log."""
        return not self.rivals and not self.field

    @property
    def units(self) -> str:
        """What the user calls the log's episodes."""
        return "auctions" if self.field else "episodes"

    @property
    def reward_range(self) -> tuple[float, float]:
        """The least and the most that the player can earn, as far as that was declared."""
        spec = self.task.spec
        return spec.reward_ranges[self.task.player] if spec.range_declared else (-inf, inf)

    @cached_property
    def rules(self) -> KnownRules | None:
        """The rules that were declared for a log on grids, if any were."""
        declared = self.task.data.provenance.rules
        if declared is None or self.field or self.task.spec.stages:
            return None
        return KnownRules(declared.name, declared.settings, self.task.spec.objective)

    @cached_property
    def independent(self) -> Dataset:
        """The rows that a bound may take for independent: all, or one from each cluster."""
        if not self.clustered:
            return self.task.data
        return from_each_cluster(self.task.data, 1, self.task.seed)

    @cached_property
    def representative(self) -> Task:
        """The task on the rows that an estimate may take for independent.

        Like a bound's, they weigh every cluster alike.
        """
        if not self.clustered:
            return self.task
        data = self.task.data
        thinned = from_each_cluster(data, nearly_independent_rows(data), self.task.seed)
        return replace(self.task, data=thinned)

    @cached_property
    def untrusted(self) -> pa.Table | None:
        """Runs of the independent rows that no known, fixed behaviour played, or None.

        The other rows came from ``generate``, which draws each afresh, so they need no test.
        A field log has its own facts.
        """
        provenance = self.independent.provenance
        unknown = np.array([segment.played_by is None for segment in provenance.segments])
        if self.field or not unknown.any():
            return None
        starts, sizes = provenance.boundaries[:-1], np.diff(provenance.boundaries)
        return episode_rows(self.independent.take(_spread_runs(starts[unknown], sizes[unknown])))

    @cached_property
    def timeline(self) -> Timeline | None:
        """The untrusted rows in their order, or None if there are none."""
        if self.field:
            return None if self.task.data.provenance.one_behavior else self.field.timeline
        if self.untrusted is None:
            return None
        task = self.task
        if task.spec.stages:
            return TreeTimeline(task.spec, self.untrusted, task.player, task.data.protocol().tree)
        return GridTimeline(task.spec, self.untrusted, task.player)

    @cached_property
    def unranked_weights(self) -> list[Array]:
        """Weights of the untrusted rows that undo each weak ranking that an import may have."""
        task, rows = self.task, self.untrusted
        if rows is None or not self.imports or task.spec.stages:
            return []
        return list(unranked_weights(task.spec, self.rules, rows, task.player, self.dropped_share))

    @cached_property
    def unseen_share(self) -> float:
        """The chance of a new context: the share of rows alone in theirs (Good and Turing)."""
        _, rows = self.task.counts.contexts()
        return float(np.count_nonzero(rows == 1) / rows.sum())

    @property
    def meets_new_contexts(self) -> bool:
        """Whether the next episode may well have a context that no logged one had."""
        return self.unseen_share > MOST_UNSEEN

    @property
    def may_adapt(self) -> bool:
        """Whether the rows are in the order of play, and may have followed earlier ones."""
        one_behavior = self.task.data.provenance.one_behavior
        return not self.imports and not self.clustered and not one_behavior

    @cached_property
    def behavior_changes(self) -> bool:
        """Whether some seat's play differs from one stretch of the log to another."""
        seats = range(self.task.spec.players)
        return bool(self.timeline and self.timeline.of_actions(seats, echoes=False))

    @cached_property
    def informed_seat(self) -> int | None:
        """A seat whose actions go with a rival's action or type, if there is one."""
        spec = self.task.spec
        if spec.stages or self.field:  # later actions rightly follow the rivals' earlier ones
            return None
        if not self.imports:
            return None if self.untrusted is None else informed_seat(spec, self.untrusted)
        seat = informed_seat(spec, self.independent.to_arrow())
        if seat is None and self.clustered and len(self.independent) < FEW_CLUSTERS:
            return informed_seat(spec, self.task.data.to_arrow(), within_clusters=True)
        return seat

    @cached_property
    def behaviors(self) -> int:
        """The number of known profiles of policies that played the log."""
        segments = self.task.data.provenance.segments
        profiles = {segment.played_by: segment.profiles or 0 for segment in segments}
        return sum(profiles.values())

    @property
    def actions_independent(self) -> bool:
        """Whether the player's logged actions tell nothing of the rivals', given what it saw."""
        if self.untrusted is None:
            return self.behaviors == 1 or set(self.rivals) <= set(self.task.data.steady_seats())
        return not self.behaviors and not self.behavior_changes and self.informed_seat is None

    @property
    def unknown_types(self) -> list[int]:
        """The seats whose private information is neither in the log nor declared absent."""
        seats = range(self.task.spec.players)
        return [s for s in seats if any(record.types[s] == "unknown" for record in self.imports)]

    @property
    def dropped(self) -> int:
        """The number of episodes that imports dropped for an empty cell."""
        episodes = 0.0
        for record in self.imports:
            rows_each = record.receipt["rows_kept"] / record.receipt["episodes"]
            episodes += sum(record.gaps.values()) / rows_each
        return int(np.ceil(episodes))

    @property
    def dropped_share(self) -> float:
        """Their share of all the episodes."""
        return self.dropped / (self.dropped + len(self.task.data))


def _spread_runs(starts: Array, sizes: Array) -> Array:
    """The positions of the rows to test, among those in some stretches of a log."""
    chosen = tested_rows(int(sizes.sum()))
    offsets = sizes.cumsum() - sizes
    stretches = offsets.searchsorted(chosen, side="right") - 1
    return chosen - offsets[stretches] + starts[stretches]
