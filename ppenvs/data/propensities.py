"""How likely the behaviour was to take each logged action, which importance weights divide by."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, normalize
from ppenvs.data.behaviors import Behaviors
from ppenvs.data.format import row_codes
from ppenvs.data.provenance import Provenance, Segment
from ppenvs.data.replay import replay
from ppenvs.data.row_format import RowFormat
from ppenvs.data.step_rows import StepRows
from ppenvs.engine.stages import Stages
from ppenvs.policies import ActionSampler, Behavior, Policy, StagedPolicy
from ppenvs.policies.function import settled

WHY_UNKNOWN = {
    "generated": "they were played by a function, or their behaviour was not stored with them",
    "logged": "a logger sees what agents do, and not how likely that was",
    "imported": "they were imported",
    "unknown": "nothing says who played them",
}
"""For each origin of rows."""

Step = tuple[Array, Array]
"""Some rows ``[m]``, and their actions' probabilities ``[profiles, m, seats]``."""


def known_behaviors(provenance: Provenance, behaviors: Behaviors) -> dict[str | None, Behavior]:
    """The behaviour of each label in ``provenance``.

    Raises:
        ValueError: If one is not known.
    """
    known: dict[str | None, Behavior] = {}
    for segment, first in zip(provenance.segments, provenance.boundaries, strict=False):
        behavior = known.get(segment.played_by) or behaviors.find(segment.played_by)
        if behavior is None:
            raise ValueError(_unknown(segment, first))
        known[segment.played_by] = behavior
    return known


def steady_seats(behaviors: Iterable[Behavior]) -> list[int]:
    """The seats that have one policy in every profile, among those with tables or uniform play."""

    def same(first: Policy, other: Policy) -> bool:
        kinds = {first.kind, other.kind}
        if kinds == {"uniform"}:
            return True
        # A table that was stored and read again may differ in its last digits.
        return kinds <= {"uniform", "table"} and np.allclose(first.table, other.table, 1e-12, 0)

    profiles = [profile for behavior in behaviors for _, profile in behavior]
    by_seat = enumerate(zip(*profiles, strict=True))
    return [seat for seat, own in by_seat if all(same(own[0], other) for other in own)]


def _unknown(segment: Segment, first: int) -> str:
    episodes = f"episodes {first:,} to {first + segment.rows - 1:,}"
    advice = "" if segment.imported else "if you know it, pass it as behavior=, or else "
    return (
        f"the behaviour of {episodes} is not known, as {WHY_UNKNOWN[segment.origin]}; "
        f"{advice}estimate it, for instance with the method cloning of pplearn.fit"
    )


def logged_probabilities(
    row_format: RowFormat,
    protocol: Stages | None,
    batches: Iterable[pa.RecordBatch],
    provenance: Provenance,
    behaviors: dict[str | None, Behavior],
    groups: Sequence[Sequence[int]],
) -> Array:
    """The probability that each group of seats acts as it did in each row.

    Args:
        row_format: The log's.
        protocol: The log's, if it has several moves.
        batches: Its rows.
        provenance: Their origin.
        behaviors: The behaviour of each label in ``provenance``.
        groups: The seats of each group.

    Returns:
        ``[rows, groups]``.
    """
    parts = []
    start = 0
    for batch in batches:
        table = pa.Table.from_batches([batch])
        edges = np.append(row_format.first_rows(table), len(table))  # of the episodes
        origin = provenance.slice(start, start + len(edges) - 1)
        start += origin.rows
        spans = pairwise(edges[origin.boundaries])
        for segment, (low, high) in zip(origin.segments, spans, strict=True):
            behavior = behaviors[segment.played_by]
            rows = table[low:high]
            if protocol is None:
                steps = _one_move(row_format, rows, behavior)
            else:
                steps = _several_moves(protocol, cast(StepRows, row_format), rows, behavior)
            parts.append(_mixed(steps, len(rows), behavior, groups))
    return np.concatenate(parts)


def _mixed(
    steps: Iterable[Step], count: int, behavior: Behavior, groups: Sequence[Sequence[int]]
) -> Array:
    """An episode draws its profile once, so a group's earlier actions tell which it was.

    The profiles' weights follow Bayes' rule, as in Kuhn's theorem. An episode's probabilities then
    multiply to the mixture's probability of all the group's actions.
    """
    probabilities = np.empty((count, len(groups)))
    weights = np.tile([weight for weight, _ in behavior], (count + 1, len(groups), 1))
    for rows, chances in steps:
        together = np.stack([chances[:, :, seats].prod(axis=2).T for seats in groups], axis=1)
        joint = weights[rows] * together  # [m, groups, profiles]
        probabilities[rows] = joint.sum(axis=2)
        weights[rows + 1] = normalize(joint)  # the episodes' first rows have all been read
    return probabilities


def _one_move(row_format: RowFormat, table: pa.Table, behavior: Behavior) -> Iterator[Step]:
    spec = row_format.spec
    codes = row_codes(spec, table)
    contexts, types, actions = spec.axes.split(codes)
    chances = np.empty((len(behavior), len(table), spec.players))
    for start in range(0, len(table), ActionSampler.BLOCK):
        block = slice(start, start + ActionSampler.BLOCK)
        for index, (_, profile) in enumerate(behavior):
            for seat, policy in enumerate(profile):
                answer = partial(policy.rows, contexts[block], types[seat][block])
                chances[index, block, seat] = _chance_of(actions[seat][block], policy, answer)
    yield np.arange(len(table)), chances


def _several_moves(
    protocol: Stages, row_format: StepRows, table: pa.Table, behavior: Behavior
) -> Iterator[Step]:
    for rows, before, move, _ in replay(protocol, row_format, table):
        chances = np.empty((len(behavior), len(rows), protocol.players))
        for index, (_, profile) in enumerate(behavior):
            for seat, policy in enumerate(profile):
                answer = partial(cast(StagedPolicy, policy).choose, before.view(seat))
                chances[index, :, seat] = _chance_of(move.actions[seat], policy, answer)
        yield rows, chances


def _chance_of(actions: Array, policy: Policy, answer: Callable[[], Array]) -> Array:
    """The entries ``[n]`` of a policy's answer ``[n, A]`` at these actions."""
    table = settled(answer)[0] if policy.kind == "function" else answer()
    return table[np.arange(len(actions)), actions]


def overall_behavior(provenance: Provenance, behaviors: Behaviors) -> Behavior:
    """The behaviours of all a log's rows as one mixture, weighted by their shares of the rows.

    Raises:
        ValueError: If one is not known.
    """
    known = known_behaviors(provenance, behaviors)
    rows = dict.fromkeys(known, 0)
    for segment in provenance.segments:
        rows[segment.played_by] += segment.rows
    mixture = []
    for label, count in rows.items():
        share = count / provenance.rows
        mixture += [(share * weight, list(profile)) for weight, profile in known[label]]
    return mixture
