"""Makes the grids of a log with rules finer, where their steps would eat the bidders' margins."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from math import ceil, isqrt, sqrt

import numpy as np
import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.importing.arguments import GridOptions
from ppenvs.importing.episodes.findings import type_statuses
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.grids.bins import (
    bid_points,
    bin_codes,
    binned_grid,
    nearest_grid,
    ratio_points,
)
from ppenvs.importing.grids.coded_log import CodedLog
from ppenvs.importing.grids.coding import on_grid
from ppenvs.importing.grids.screening import sizes_differ
from ppenvs.importing.receipt import Ledger
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.rounding import rounding_loss

TOLERATED_LOSS = 0.02
"""The share of the logged profits that the user's bins may cost, however little there is to gain.
Learning from a few thousand auctions costs about half as much."""
AIMED_LOSS = 0.005
"""The share that finer grids may cost."""
MOST_COUNTED_LOSS = 0.9
"""A greater share only says that the logged margins were near 0, as where values were bid."""
MOST_STEPS = 512
"""Points of a finer grid, which cover sizes a thousandfold apart in steps of 1.4%."""
MOST_ENTRIES = 2**20
"""Entries of a policy on finer grids, for which a learner needs a few hundred megabytes."""
MOST_TABLED_CONTEXTS = 1000
"""Past so many vectors or numbers, a policy with more entries is a function of the context."""
REPLAYED_PAIRS = 2**18
"""Pairs of a logged bid and an action that are replayed, which takes a few milliseconds."""
JUDGED_EPISODES = 4000
"""Episodes by which grids are judged: enough to place a gain to a few percent of the profit."""

Grids = tuple[Grid, Grid]
"""The grid of the types and that of the bids."""


def _amounts(columns: list[pd.Series]) -> list[Array]:
    return [column.to_numpy(np.float64) for column in columns]


def _gain(log: Log, rules: KnownRules, grids: Grids) -> float:
    """The share by which the best bid for each bin, in hindsight, beats the logged profits."""
    type_grid, bid_grid = grids
    step = ceil(len(log) * log.players * len(bid_grid) / REPLAYED_PAIRS)
    types = [column[::step, None] for column in _amounts(log.types)]
    bids = [column[::step, None] for column in _amounts(log.actions)]
    logged = best = 0.0
    for seat, own in enumerate(types):
        logged += rules.pay(seat, types, bids).sum()
        replayed = rules.pay(seat, types, [*bids[:seat], bid_grid.values, *bids[seat + 1 :]])
        bins = own[:, 0] if type_grid.edges is None else bin_codes(type_grid.edges, own[:, 0])
        best += pd.DataFrame(replayed).groupby(bins).sum().max(axis=1).sum()
    return best / logged - 1 if logged > 0 else np.inf


def _is_outweighed(loss: float, gain: float) -> bool:
    """Whether a policy gains more over the log, as a share of its profits, than the grids cost."""
    return loss / (1 - min(loss, MOST_COUNTED_LOSS)) <= gain


def _has_many_sizes(log: Log) -> bool:
    """Whether the bids show contracts of many sizes, or the types do if each seat has its own."""
    own_types = "unknown" not in type_statuses(log, under_rules=True)
    return sizes_differ(log) or (own_types and sizes_differ(replace(log, actions=log.types)))


class _Refinement:
    """Grids of any fineness for one log. A grid that holds every logged amount stays as it is.

    Args:
        log: The episodes.
        rules: The declared rules.
        grids: The grids that the user's ``bins`` gave.
        by_ratio: Whether contracts differ so much in size that steps must grow with the amounts.
    """

    def __init__(self, log: Log, rules: KnownRules, grids: Grids, by_ratio: bool) -> None:
        self._rules = rules
        self._grids = grids
        self._by_ratio = by_ratio
        self._name = str(log.types[0].name)
        self._types = np.sort(np.concatenate(_amounts(log.types)))
        self._bids = np.sort(np.concatenate(_amounts(log.actions)))

    def _type_grid(self, steps: int) -> Grid:
        given = self._grids[0]
        if self._rules.truthful or (given.edges is None and not self._by_ratio):
            return given
        cuts = ratio_points(self._types, steps + 1) if self._by_ratio else steps
        return binned_grid(self._name, self._types, cuts, money=True)

    def _bid_grid(self, steps: int) -> Grid:
        given = self._grids[1]
        ends = given.values[[0, -1]]
        if self._by_ratio:
            amounts = np.concatenate([ends, self._bids, self._types])
            return nearest_grid(ratio_points(amounts.clip(*ends), steps))
        if given.edges is None:
            return given
        return nearest_grid(bid_points(self._bids, steps, ends))

    def _at(self, steps: int) -> Grids:
        return self._type_grid(steps), self._bid_grid(steps)

    def fine(self, most: int, loss: Callable[[Grids], float]) -> Grids:
        """Grids whose ``loss`` is about ``AIMED_LOSS``, or else those of the ``most`` steps."""
        steps = min(max(map(len, self._grids)), most)
        while steps < most:
            excess = loss(self._at(steps)) / AIMED_LOSS
            if excess <= 1:
                break
            steps = min(ceil(steps * sqrt(excess)), most)
        return self._at(steps)


def _most_steps(contexts: Grid) -> int:
    """The finest grids that a policy can afford. One on many features holds no table of them."""
    has_numbers = contexts.numeric or contexts.values.ndim > 1
    if has_numbers and len(contexts) > MOST_TABLED_CONTEXTS:
        return MOST_STEPS
    return min(MOST_STEPS, isqrt(MOST_ENTRIES // len(contexts)))


def may_refine(log: Log, rules: KnownRules, options: GridOptions) -> bool:
    """Whether the user left the grids of single amounts open, or gave only a number for all."""
    if not rules.plain_profit or options.deterministic or options.action_values is not None:
        return False
    if isinstance(options.bins, Mapping):
        return not any(column.name in options.bins for column in log.types + log.actions)
    return isinstance(options.bins, int | np.integer | None)


def fine_enough(coded: CodedLog, log: Log, rules: KnownRules, ledger: Ledger) -> CodedLog:
    """Refine grids on which a policy could hardly earn what the logged bids did.

    Args:
        coded: The log on the grids that a number of bins gave, or on its own amounts.
        log: The episodes.
        rules: Rules with the profit objective, and with types and bids of one part.
        ledger: It gets a note if the grids change.

    Returns:
        The log on the same grids, or on finer ones.
    """
    grids = coded.types[0].grid, coded.actions[0].grid
    sample = log.take(slice(None, None, ceil(len(log) / JUDGED_EPISODES)))
    values = _amounts(sample.types)
    loss = partial(
        rounding_loss, rules, values, values if rules.truthful else _amounts(sample.actions)
    )
    most = _most_steps(coded.context.grid)
    if rules.truthful:  # its policy needs no learning, and only bids that are near every value
        if loss(grids) <= TOLERATED_LOSS:
            return coded
        by_ratio, most = True, limits.MOST_DISTINCT_VALUES - 1
    else:
        by_ratio = _has_many_sizes(log)
        if not by_ratio and (len(grids[0]) >= most or loss(grids) <= TOLERATED_LOSS):
            return coded
        if not by_ratio and _is_outweighed(loss(grids), _gain(sample, rules, grids)):
            return coded

    types, bids = _Refinement(log, rules, grids, by_ratio).fine(most, loss)
    ledger.notes.append(
        f"Wider steps would eat the bidders' margins, so the grids have {len(types):,} types and "
        f"{len(bids):,} bids."
    )
    return replace(coded, types=on_grid(log.types, types), actions=on_grid(log.actions, bids))
