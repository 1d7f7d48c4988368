"""A mechanism whose bids or values have several parts, on the grids of an imported log."""

from collections.abc import Sequence
from math import comb, prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.lattices import falling_grid, product_grid
from ppenvs.core.limits import MOST_IMPORTED_VECTORS
from ppenvs.core.sampling import stream, uniform
from ppenvs.mechanisms.base import PROBED_LEVELS, Mechanism, Parts, as_parts

MOST_SEARCHED_CELLS = 2**22
"""Pairs of an own bid and a mix of the rivals' that a search tries, in about a second."""
BLOCK_CELLS = 2**16
"""Such pairs that stay in the cache."""


def by_part(amounts: Array, grid: Grid) -> Parts:
    """Raw values as rules take them: a tuple along the last axis, if ``grid`` holds vectors."""
    if grid.values.ndim == 1:
        return amounts
    return tuple(np.moveaxis(amounts, -1, 0))


def rates(mechanism: Mechanism, seat: int, types: Parts, terms: int) -> Array:
    """What a unit of each of the mechanism's ``terms`` adds to a seat's profit.

    Args:
        mechanism: The mechanism.
        seat: The seat.
        types: Its types ``[X]``, or a tuple of their parts.
        terms: The number of terms: the parts of a share, and the payment.

    Returns:
        ``[X, terms]``.
    """
    sign = -1.0 if mechanism.sells(seat) else 1.0
    worths = [sign * part for part in as_parts(mechanism.values(seat, types), terms - 1)]
    return np.stack(np.broadcast_arrays(*worths, -1.0), axis=-1)


def _game_bids(mechanism: Mechanism, players: int) -> list[Array]:
    """Each seat's bids ``[A, parts]`` in a small game, which show the form of an allowed bid."""
    levels = PROBED_LEVELS if len(mechanism.bid_parts) < 4 else 2  # many parts multiply
    return [mechanism.bid_grid(seat, levels).features() for seat in range(players)]


def bids_fall(mechanism: Mechanism, players: int) -> bool:
    """Whether the mechanism's bids are all those in which no part exceeds the one before it."""
    for bids in _game_bids(mechanism, players):
        parts = bids.shape[1]
        complete = len(bids) == comb(len(np.unique(bids)) + parts - 1, parts)
        if not complete or (np.diff(bids) > 0).any():
            return False
    return True


def allowed_bids(mechanism: Mechanism, players: int, levels: Sequence[Array]) -> Array | None:
    """Every bid that the mechanism allows with these levels, as its game would list them.

    Args:
        mechanism: The mechanism.
        players: The number of seats.
        levels: The increasing amounts that each part may take.

    Returns:
        ``[A, parts]``. None if they are too many, or the game's bids have a constraint of their
        own, such as a budget.
    """
    parts = len(levels)
    if bids_fall(mechanism, players):
        pooled = np.unique(np.concatenate(levels))
        if comb(len(pooled) + parts - 1, parts) > MOST_IMPORTED_VECTORS:
            return None
        return falling_grid(pooled, mechanism.bid_parts or ["bid"]).features()
    for bids in _game_bids(mechanism, players):
        if len(bids) != prod(len(np.unique(part)) for part in bids.T):
            return None
    if prod(map(len, levels)) > MOST_IMPORTED_VECTORS:
        return None
    return product_grid(levels).features()


def terms_against(
    mechanism: Mechanism, seat: int, grid: Grid, own: Array, rivals: Sequence[Array]
) -> Array:
    """A seat's terms for some of its bids, against some mixes of its rivals'.

    Args:
        mechanism: The mechanism.
        seat: The seat.
        grid: The bids, which all seats share.
        own: The codes ``[A]`` of the seat's bids.
        rivals: The codes ``[n]`` of each rival's bids.

    Returns:
        ``[terms, n, A]``.
    """
    codes = [column[:, None] for column in rivals]
    codes.insert(seat, own[None])
    amounts = grid.values.astype(float)
    return mechanism.terms(seat, [by_part(amounts[column], grid) for column in codes])


def _rival_mixes(bids: int, rivals: int, most: int) -> Array:
    """Codes ``[rivals, n]``: every mix, or else those that are all alike and a scattering."""
    if bids**rivals <= most:
        return np.indices([bids] * rivals).reshape(rivals, -1)
    alike = np.tile(np.arange(bids), (rivals, 1))
    scattered = (bids * uniform(stream(0), rivals * most)).astype(int)
    return np.hstack([alike, scattered.reshape(rivals, most)])


def profit_ends(
    mechanism: Mechanism, seat: int, players: int, grid: Grid, types: Parts, played: Array
) -> Array:
    """Bound a seat's profit over its rivals' bids on a grid.

    Args:
        mechanism: The mechanism.
        seat: The seat.
        players: The number of seats.
        grid: The bids, which all seats share.
        types: The seat's types ``[X]``, or a tuple of their parts.
        played: A mask ``[X, A]`` of the bids that each type may make.

    Returns:
        The least and the greatest profit ``[2]``. They hold for every mix of the rivals' bids if
        there are few enough to try, and are otherwise the result of a search.
    """
    own = np.flatnonzero(played.any(axis=0))
    mixes = _rival_mixes(len(grid), players - 1, MOST_SEARCHED_CELLS // len(own))
    count = len(terms_against(mechanism, seat, grid, own, list(mixes[:, :1])))
    by_type = rates(mechanism, seat, types, count)

    # No share is negative, so the profit rises with each rate.
    lowest = np.array([by_type[played[:, bid]].min(axis=0) for bid in own])
    highest = np.array([by_type[played[:, bid]].max(axis=0) for bid in own])
    low, high = np.inf, -np.inf
    step = max(BLOCK_CELLS // len(own), 1)
    for start in range(0, mixes.shape[1], step):
        terms = terms_against(mechanism, seat, grid, own, list(mixes[:, start : start + step]))
        low = np.minimum(low, np.einsum("tna,at->na", terms, lowest).min())
        high = np.maximum(high, np.einsum("tna,at->na", terms, highest).max())
    return np.array([low, high])
