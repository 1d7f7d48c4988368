"""The search for a mechanism behind a log, with as few fits as explain all its seats."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from ppenvs.core.limits import MOST_RANK_ENTRIES
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.mechanisms.rank_tables import rank_entries
from pplearn.models.mechanism.model import MechanismModel
from pplearn.models.mechanism.placing import Placing, placings
from pplearn.models.mechanism.seats import FEW_PARTS, FEW_PROFILES, SeatFit, SeatRows, fit_seats

MOST_CONTEXTS = 16
"""Each context has a table of its own, and the tree may have to branch on them all."""
MOST_TABLE_ENTRIES = 2**24
"""Entries of a term's tables over all contexts, which take a few seconds to fill."""
COMPARED_CELLS = 20_000
"""Cells on which one seat's fit is tried on another. They show a difference in 1 of 1,000."""


def _is_affordable(spec: Spec) -> bool:
    """Whether the tables of a fit would be quick to fill."""
    contexts = len(spec.contexts)
    if contexts > MOST_CONTEXTS:
        return False
    entries = prod(map(len, spec.actions))
    bids = spec.actions[0]
    if entries > FEW_PROFILES and bids.values.ndim == 1 and _same_grids(spec, range(spec.players)):
        by_rank = rank_entries(len(bids), spec.players - 1)
        entries = min(entries, by_rank) if by_rank <= MOST_RANK_ENTRIES else entries
    return contexts * entries <= MOST_TABLE_ENTRIES


def _same_grids(spec: Spec, seats: Sequence[int]) -> bool:
    first = spec.types[seats[0]], spec.actions[seats[0]]
    return all((spec.types[seat], spec.actions[seat]) == first for seat in seats)


def _fits(placing: Placing, scored: bool, rng: np.random.Generator) -> list[SeatFit] | None:
    """One fit for all the seats if that holds, and else as few as explain them."""
    counts, spec = placing.counts, placing.counts.spec
    seats = range(spec.players)
    # With noise, the general model of two players' single numbers weighs its doubt better.
    simple = spec.players == 2 and all(grid.values.ndim == 1 for grid in spec.actions)
    noise_allowed = not (spec.deterministic or simple)
    if _same_grids(spec, seats):
        views = [SeatRows.of(spec, seat, anonymous=True) for seat in seats]
        shared = fit_seats(placing, views, noise_allowed, scored, rng)
        if shared:
            return [replace(shared, view=view) for view in views]
    if spec.symmetric or prod(map(len, spec.actions)) * len(spec.contexts) > MOST_TABLE_ENTRIES:
        return None
    fits: list[SeatFit] = []
    for seat in seats:
        fit = _borrowed(counts, seat, fits, rng)
        view = SeatRows.of(spec, seat, anonymous=False)
        fit = fit or fit_seats(placing, [view], noise_allowed, scored, rng)
        if fit is None:
            return None
        fits.append(fit)
    return fits


def _borrowed(
    counts: Counts, seat: int, earlier: Sequence[SeatFit], rng: np.random.Generator
) -> SeatFit | None:
    """An earlier seat's fit, if it explains this seat's rewards when the two change places."""
    cells = rng.permutation(len(counts.visits))[:COMPARED_CELLS]
    for fit in earlier:
        view = fit.view.exchanged(seat)
        if _same_grids(counts.spec, [fit.view.seat, seat]) and fit.explains(counts, [view], cells):
            return replace(fit, view=view)
    return None


def learn_mechanism(counts: Counts, seat: int, seed: int) -> MechanismModel | None:
    """Learn who gets what and who pays what from a log's rewards.

    Args:
        counts: A log of any number of players.
        seat: The learner's seat. It changes nothing that is fitted, so that policies which are
            learned for the seats one by one belong to the same equilibrium.
        seed: The seed of every random choice.

    Returns:
        The model, or None if the log is of another kind of game or does not pin a mechanism down.
    """
    if not all(grid.numeric for grid in counts.spec.types + counts.spec.actions):
        return None
    attempts = [(placing, False) for placing in placings(counts)]
    parts = sum(grid.features().shape[1] for grid in counts.spec.actions)
    if parts <= FEW_PARTS and prod(map(len, counts.spec.actions)) <= FEW_PROFILES:
        plain, _ = attempts[0]
        attempts.append((plain, True))  # the slowest search comes last
    for placing, scored in attempts:
        affordable = _is_affordable(placing.counts.spec)
        fits = _fits(placing, scored, np.random.default_rng(seed)) if affordable else None
        if fits:
            return MechanismModel(placing, seat, fits, seed)
    return None
