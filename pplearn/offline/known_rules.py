"""The equilibrium of known rules under the log's distribution of types."""

from dataclasses import replace
from math import prod
from typing import cast

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.grids import Grid
from ppenvs.core.priors import Prior, TablePrior
from ppenvs.data.counts import Counts
from ppenvs.engine import Game
from ppenvs.mechanisms.named import Mechanism
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.models.beliefs import Beliefs
from pplearn.models.replay import type_ends
from pplearn.models.type_priors import type_prior, types_alike
from pplearn.solvers.general import equilibrium
from pplearn.solvers.minimax import minimax

MOST_POINTS = 128  # finer grids are solved on this many of their types and actions
MOST_ENTRIES = 2**20  # of one player's policy


def _beliefs(counts: Counts, symmetric: bool) -> Prior:
    if counts.spec.players > 2:
        return type_prior(counts, symmetric)
    table = Beliefs(counts).tables(np.arange(counts.spec.shape[0]), 1, np.random.default_rng(0))[0]
    table = table + table.mT if symmetric else table
    return TablePrior(table / table.sum())


def solve_rules(
    counts: Counts, mechanism: Mechanism, tolerance: float
) -> tuple[list[Array], float]:
    """Each player's equilibrium policy, and the gap that was reached. All seats share their grids."""
    spec, players = counts.spec, counts.spec.players
    types, actions = spec.types[0], spec.actions[0].values.astype(float)
    groups = np.arange(len(types)) * min(len(types), MOST_POINTS) // len(types)
    kept = np.linspace(0, len(actions) - 1, min(len(actions), MOST_POINTS)).round().astype(int)
    bids = actions[kept]
    if (
        mechanism.name == "lottery" and players > 2
    ):  # its payoff needs even steps; the nearest action stands in
        bids = np.linspace(0, actions[-1], len(kept))
        kept = np.abs(bids[:, None] - actions).argmin(axis=1)
    grid = Grid(np.bincount(groups, types.values) / np.bincount(groups))
    if prod(shape := (len(spec.contexts), len(grid), len(kept))) > MOST_ENTRIES:
        raise TooLargeError(
            f"an equilibrium with policies of shape {shape} would take too long; use fewer bins"
        )
    codes = tuple(
        groups[code] if 1 <= axis <= players else code for axis, code in enumerate(counts.codes)
    )
    coarse = replace(counts, spec=replace(spec, types=(grid,) * players), codes=codes)
    symmetric = spec.symmetric or (mechanism.alike and types_alike(coarse))
    game = Game(
        _beliefs(coarse, symmetric),
        mechanism.rules,
        np.arange(len(spec.contexts)),
        [grid] * players,
        [bids] * players,
        objective=spec.objective,
        symmetric=symmetric,
    )
    if spec.zero_sum:
        saddle = minimax(cast(TwoPlayerPayoff, game.payoff(0)), tolerance)
        tables, gap = list(saddle.policies), saddle.gap
    else:
        lows, highs = type_ends(types)
        ends = (
            lows[groups.searchsorted(np.arange(len(grid)))],
            highs[np.bincount(groups).cumsum() - 1],
        )
        allowed = [mechanism.sensible(seat, *ends, actions[kept]) for seat in range(players)]
        tables, gap = equilibrium(
            [game.payoff(seat) for seat in range(players)], tolerance, symmetric, allowed
        )
    placed = np.eye(len(actions))[kept]
    return [table[:, groups] @ placed for table in tables], gap
