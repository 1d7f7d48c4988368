"""What any action would have earned under known rules, in episodes whose contexts are features."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.format import row_codes
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.vectors import by_part
from ppenvs.policies.features import FeaturePolicy
from pplearn.models.features.coarse import Coarsening
from pplearn.models.profit.replay import Replay, raw_values
from pplearn.models.profit.rivals import Rivals
from pplearn.models.profit.vector_replay import VectorReplay

NO_TABLE = np.zeros(0)  # for a replay that ignores its table
REPLAYED_ENTRIES = 2**20  # rows times actions whose probabilities are held at once
TABULATED_CELLS = 2**24  # rows times types times actions, which are replayed in about half a second


def _pay(
    spec: Spec, rules: KnownRules, seat: int, types: Sequence[Array], actions: Sequence[Array]
) -> Array:
    """``rules.pay`` for raw values whose last axis, on a grid of vectors, holds the parts."""
    values = [by_part(column, spec.types[0]) for column in types]
    bids = [by_part(column, spec.actions[0]) for column in actions]
    return rules.pay(seat, values, bids)


def pooled_replay(replay: Replay) -> Replay:
    """The same replay, as if the context never changed."""
    column = replay.rows.schema.get_field_index("context")
    rows = replay.rows.set_column(column, "context", [np.zeros(len(replay.rows), np.int8)])
    return replace(replay, spec=replace(replay.spec, contexts=Grid([0])), rows=rows)


@dataclass(frozen=True)
class PolicyReplay(Replay):
    """The replay of one policy that has no table, so the methods ignore theirs.

    Attributes:
        played: The policy.
    """

    played: FeaturePolicy

    def rewards(self, table: Array, rival_action: float | None = None) -> Array:
        """``[episodes]``: what the policy would have earned against the logged bids."""
        spec, rows = self.spec, self.rows
        contexts, type_codes, _ = spec.axes.split(row_codes(spec, rows))
        types = raw_values(rows, "type", spec.types)
        actions = raw_values(rows, "action", spec.actions)
        total = np.zeros(len(rows))
        step = max(REPLAYED_ENTRIES // len(self.actions), 1)
        for seat, start in product(self.seats, range(0, len(rows), step)):
            block = slice(start, start + step)
            chances = self.played.rows(contexts[block], type_codes[seat][block])
            episodes, choices = np.nonzero(chances)
            held = [column[block][episodes] for column in types]
            made = [column[block][episodes] for column in actions]
            made[seat] = self.actions[choices]
            paid = _pay(spec, self.rules, seat, held, made)
            total[block] += np.bincount(episodes, paid * chances[episodes, choices])
        return total / len(self.seats)

    def floor(self, table: Array) -> float:
        """The least that the policy can earn in an episode, whatever the context."""
        kind = VectorReplay if self.rules.several_parts else Replay
        tabular = kind(self.spec, self.rules, self.player, self.rows)
        return tabular.floor(self.played.playable[None])


def rewards_by_summary(
    spec: Spec, rules: KnownRules, coarsening: Coarsening, rivals: Rivals, rows: pa.Table
) -> Array:
    """Replay each level of type and action, and average by the summary of the rivals' bids.

    Args:
        spec: The log's grids.
        rules: Its rules.
        coarsening: The levels.
        rivals: The seat and its summary, on the levels.
        rows: Episodes in random order.

    Returns:
        ``[X, A, S]``, which is 0 at a summary that none of the rows has.
    """
    seat = rivals.seat
    own_types = coarsening.types[seat].grid.values.astype(float)
    own_bids = spec.actions[seat].take(coarsening.actions[seat].codes).astype(float)
    _, _, action_codes = spec.axes.split(coarsening.levels(row_codes(spec, rows)))
    summaries = rivals.summarise(action_codes)
    types, actions = raw_values(rows, "type", spec.types), raw_values(rows, "action", spec.actions)
    table = np.zeros((len(own_types), len(own_bids), len(rivals.grid)))
    most = max(TABULATED_CELLS // table.size, 1)
    for summary in np.unique(summaries):
        episodes = np.flatnonzero(summaries == summary)[:most]
        held = [column[episodes, None, None] for column in types]
        made = [column[episodes, None, None] for column in actions]
        held[seat], made[seat] = own_types[:, None], own_bids
        table[:, :, summary] = _pay(spec, rules, seat, held, made).mean(axis=0)
    return table
