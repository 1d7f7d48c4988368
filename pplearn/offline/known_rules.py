"""The equilibrium of known rules under the log's distribution of types."""

from dataclasses import replace
from math import prod
from typing import cast

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.grids import Grid, GridLike
from ppenvs.core.priors import Prior, TablePrior
from ppenvs.core.progress import counted
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.engine import Game
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.known import merged_ends
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.limits import MOST_EQUILIBRIUM_ENTRIES
from pplearn.models.beliefs import SmoothedBeliefs
from pplearn.models.profit.markups import Markups
from pplearn.models.profit.type_priors import type_prior, types_alike, vector_prior
from pplearn.solvers.general import equilibrium
from pplearn.solvers.minimax import minimax

MOST_POINTS = 128  # finer grids are solved on this many types and actions, a step of under 1%
WIDE_STEP = 3.0  # times the mean step between bids, which only a long tail of the log makes
MOST_TABLED_VECTORS = 64  # types of several parts; more are quicker as a mixture
SHARED_SIZE = 0.5  # of the types' spread, for that of their ratios: a correlation of 0.87 or more
MARKUP_ROUNDS = 30  # of answering the rivals' markups, of which the later half are averaged
MOST_ANSWERED = 15_000  # bids in each round, so that all the rounds take about a second
MARKUP_STEP = 0.5  # of the way to the best answer in each round, since whole steps can cycle


def _prior(counts: Counts, symmetric: bool) -> Prior:
    """The distribution of the types, as the log suggests it."""
    if counts.spec.players > 2:
        return type_prior(counts, symmetric)
    types = counts.spec.types[0]
    if types.values.ndim > 1 and len(types) > MOST_TABLED_VECTORS:
        return vector_prior(counts, symmetric)
    table = SmoothedBeliefs(counts)(np.arange(len(counts.spec.contexts)))
    if symmetric:
        table = table + table.mT
    return TablePrior(table / table.sum())


def _without_wide_steps(bids: Array) -> Array:
    """Some increasing bids, with others put into the steps that are far wider than the rest.

    Nobody gains by beating a tie across such a step, so all would pool on the least keen bid.
    """
    steps = np.diff(bids)
    parts = np.where(steps > WIDE_STEP * steps.mean(), np.ceil(steps / steps.mean()), 1)
    places = np.append(0, parts.cumsum())
    return np.interp(np.arange(places[-1] + 1), places, bids)


def _solved_bids(spec: Spec, rules: KnownRules) -> Array:
    """The bids to solve on."""
    grid = spec.actions[0]
    count = min(len(grid), MOST_POINTS)
    if rules.needs_even_steps(spec.players):
        return np.linspace(0, grid.values[-1], count)
    kept = np.linspace(0, len(grid) - 1, count).round().astype(int)
    bids = grid.values[kept].astype(float)
    return _without_wide_steps(bids) if rules.capped and grid.edges is not None else bids


def _on_actions(table: Array, bids: Array, actions: Array, sensible: Array) -> Array:
    """Move a policy from the bids that were solved on to the nearest sensible actions.

    Args:
        table: ``[C, X, B]``.
        bids: ``[B]``.
        actions: ``[A]``.
        sensible: ``[X, A]``: the actions that each type may take.

    Returns:
        ``[C, X, A]``.
    """
    distances = np.abs(bids[:, None] - actions)
    moved = np.zeros((*table.shape[:2], len(actions)))
    for level, own in enumerate(sensible):
        nearest = np.where(own, distances, np.inf).argmin(axis=1)
        np.add.at(moved[:, level].T, nearest, table[:, level].T)
    return moved


def _merge_types(counts: Counts, merged: Array) -> Counts:
    """The counts in which each type has the code ``merged[type]``."""
    spec = counts.spec
    grid = Grid(np.bincount(merged, spec.types[0].values) / np.bincount(merged))
    contexts, types, actions = spec.axes.split(counts.codes)
    codes = (contexts, *(merged[column] for column in types), *actions)
    return replace(counts, spec=replace(spec, types=(grid,) * spec.players), codes=codes)


def _require_entries(shape: tuple[int, ...], remedy: str) -> None:
    if prod(shape) > MOST_EQUILIBRIUM_ENTRIES:
        raise TooLargeError(
            f"an equilibrium with policies of shape {shape} would take too long; {remedy}"
        )


def _game(counts: Counts, rules: KnownRules, bids: GridLike) -> Game:
    """The rules under the log's distribution of types, with these bids for every seat."""
    spec = counts.spec
    symmetric = spec.symmetric or (rules.mechanism.alike and types_alike(counts))
    return Game(
        _prior(counts, symmetric),
        rules.rules,
        np.arange(len(spec.contexts)),
        spec.types,
        [bids] * spec.players,
        objective=spec.objective,
        symmetric=symmetric,
    )


def _solve_vectors(
    counts: Counts, rules: KnownRules, tolerance: float
) -> tuple[list[Array], float]:
    """Vectors have no order along which to thin them, so the whole grids are solved."""
    spec = counts.spec
    _require_entries(spec.policy_shape(0), "use the method best_response")
    try:
        game = _game(counts, rules, spec.actions[0])
        payoffs = [game.payoff(seat) for seat in range(spec.players)]
    except TooLargeError as error:
        raise TooLargeError(f"{error}, or the method best_response") from error
    return equilibrium(payoffs, tolerance, game.spec.symmetric)


def shares_a_size(markups: Markups) -> bool:
    """Whether the types differ mostly by a size that all seats share, so that markups suit them.

    A grid that is small enough to solve then has steps as wide as a markup, and no copula is
    correlated enough. An all-pay auction is left out, since its equilibrium is then mixed.
    """
    rules, seats = markups.rules, range(markups.spec.players)
    mechanism = rules.mechanism
    all_pay = mechanism.losers_pay and mechanism.pay_as_bid and mechanism.rivals_count_by == "best"
    if all_pay or markups.spec.types[0].edges is None:
        return False
    return all(markups.narrowing(seat, markups.types) < SHARED_SIZE for seat in seats)


def solve_markups(markups: Markups, tolerance: float) -> tuple[list[Array], float]:
    """Find an equilibrium in which each bid is a multiple of the type, on the logged types.

    Args:
        markups: The episodes.
        tolerance: Not used, since the log's own noise sets the precision.

    Returns:
        Each seat's policy ``[C, X, A]``, and what all would gain by answering it once more.
    """
    spec, seats = markups.spec, range(markups.spec.players)
    symmetric = spec.symmetric or markups.seats_alike()
    markups = markups.thinned(MOST_ANSWERED)

    def answers(multiples: Array) -> Array:
        played = markups.bidding(multiples)
        if symmetric:
            return np.array([played.best(seats, caution=0)] * spec.players)
        return np.array([played.best([seat], caution=0) for seat in seats])

    path = [np.ones((spec.players, *spec.policy_shape(0)[:2]))]
    for _ in counted("answering the rivals' markups", range(MARKUP_ROUNDS)):
        path.append(path[-1] + MARKUP_STEP * (answers(path[-1]) - path[-1]))
    multiples = np.mean(path[MARKUP_ROUNDS // 2 :], axis=0)

    rules, types = markups.rules, markups.types
    bids, replies = markups.bidding(multiples).bids, markups.bidding(answers(multiples)).bids
    gap = 0.0
    for seat in seats:
        deviating = [*bids[:seat], replies[seat], *bids[seat + 1 :]]
        gap += max((rules.pay(seat, types, deviating) - rules.pay(seat, types, bids)).mean(), 0)
    return [markups.table(seat, multiples[seat]) for seat in seats], float(gap)


def solve_rules(counts: Counts, rules: KnownRules, tolerance: float) -> tuple[list[Array], float]:
    """Find an equilibrium of declared rules.

    Args:
        counts: The log's counts. All seats share their grids.
        rules: The rules.
        tolerance: The gap to aim for, in the log's currency.

    Returns:
        Each seat's policy ``[C, X, A]``, and the gap that was reached.

    Raises:
        TooLargeError: If the policies would have too many entries.
    """
    if rules.several_parts:
        return _solve_vectors(counts, rules, tolerance)
    spec, seats = counts.spec, range(counts.spec.players)
    types, actions = spec.types[0], spec.actions[0].values.astype(float)
    levels = min(len(types), MOST_POINTS)
    bids = _solved_bids(spec, rules)
    _require_entries((len(spec.contexts), levels, len(bids)), "use fewer bins")
    merged = np.arange(len(types)) * levels // len(types)
    game = _game(_merge_types(counts, merged), rules, bids)
    ends = merged_ends(types, merged)
    if spec.zero_sum:
        saddle = minimax(cast(TwoPlayerPayoff, game.payoff(0)), tolerance)
        tables, gap = list(saddle.policies), saddle.gap
    else:
        allowed = [rules.sensible(seat, *ends, bids) for seat in seats]
        payoffs = [game.payoff(seat) for seat in seats]
        tables, gap = equilibrium(payoffs, tolerance, game.spec.symmetric, allowed)
    placed = [
        _on_actions(tables[seat], bids, actions, rules.sensible(seat, *ends, actions))
        for seat in seats
    ]
    return [table[:, merged] for table in placed], gap
