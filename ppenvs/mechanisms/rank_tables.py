"""A seat's terms against many rivals, with no table over all their bids.

It serves any mechanism that is *additive by rank*: once it is known how many rivals bid below the
seat and how many tie with it, each term is a sum of functions of one rival's bid each, with the
rivals in sorted order. Position auctions, k-th price auctions and average prices all are. Nothing
is declared: ``is_additive`` tries the mechanism on sampled bids.

Start with the lower rivals at the lowest bid and the higher ones just above the seat, and raise
them a level at a time. What the rise to level t adds depends only on how many rivals lie in each of
the four intervals that t and the seat's own bid cut the levels into. So the expected terms are a
sum over pairs of levels and over those counts, whose distribution is multinomial.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from math import comb, factorial, prod

import numpy as np

from ppenvs.core.checks import Array, finite
from ppenvs.core.lattices import divisions
from ppenvs.core.sampling import signed_uniform, stream, uniform
from ppenvs.mechanisms.base import ROUNDING
from ppenvs.mechanisms.bid_tables import BidTable, Terms

INTERVALS = 4
NEGLIGIBLE = 1e-7
"""Of the largest term: a smaller rise is the rounding of a mechanism that was fitted to a log."""
PROFILES_TRIED = 2**13
"""Profiles on which additivity must hold. A fault in 0.2% of them shows all but once in 10⁷."""

Split = tuple[int, ...]
"""The number of rivals in each interval."""


def rank_entries(levels: int, rivals: int) -> int:
    """The entries of a term in a ``RankTable`` with this many ``levels`` of bid and ``rivals``."""
    return levels**2 * comb(rivals + INTERVALS - 1, INTERVALS - 1)


def is_additive(terms: Terms, levels: int, rivals: int) -> bool:
    """Whether a seat's terms are additive by rank, on sampled bids that often tie.

    Args:
        terms: The seat's terms.
        levels: The number of bids, on one increasing grid that all the seats share.
        rivals: The number of its rivals.

    Returns:
        False also if it matters which rival made which bid.
    """
    bits, count = stream(0), PROFILES_TRIED
    centre = uniform(bits, count) * levels
    spread = levels ** uniform(bits, count)
    offsets = signed_uniform(bits, (1 + rivals) * count).reshape(-1, count)
    own, *unsorted = np.floor(centre + spread * offsets).astype(int) % levels
    ranked = np.sort(unsorted, axis=0)[::-1]
    side = np.sign(ranked - own)
    starts = np.where(side < 0, 0, own + side)

    predicted = terms([own, *starts])
    for rank, bid in enumerate(ranked):
        raised = np.where(side == side[rank], bid, starts)
        predicted += terms([own, *raised[: rank + 1], *starts[rank + 1 :]])
        predicted -= terms([own, *raised[:rank], *starts[rank:]])
    actual = terms([own, *unsorted])
    return bool(np.abs(predicted - actual).max() <= ROUNDING * np.abs(actual).max())


class _Rises:
    """What is added to the terms at each of N cuts of the levels into four intervals.

    Args:
        terms: The seat's terms.
        rivals: The number of rivals.
        edges: ``[5, N]``: where each interval starts, and then the number of levels.
        tied: Which interval is the seat's own bid.
        risen: Which interval's rivals have just risen to its start. None gives the whole terms.
        negligible: The most that a split may add and be left out.

    Attributes:
        own: The seat's bid ``[N]`` at each cut.
        added: ``[T, N]`` for each split of the rivals that adds anything.
    """

    def __init__(
        self,
        terms: Terms,
        rivals: int,
        edges: Array,
        tied: int,
        risen: int | None,
        negligible: float = 0.0,
    ) -> None:
        self.own = edges[tied]
        self.tied = tied
        self.added: dict[Split, Array] = {}
        self._edges = edges
        starts = np.minimum(edges[:-1], edges[-1] - 1)
        earlier = starts - (np.arange(INTERVALS) == risen)[:, None]
        is_empty = np.diff(edges, axis=0) == 0
        for split in divisions(rivals, INTERVALS):
            possible = ~is_empty[split > 0].any(axis=0)
            if not possible.any() or (risen is not None and not split[risen]):
                continue
            added = terms([self.own, *starts.repeat(split, axis=0)])
            if risen is not None:
                added -= terms([self.own, *earlier.repeat(split, axis=0)])
            added = finite("a share or a payment", added) * possible
            if np.abs(added).max() > negligible:
                self.added[tuple(split.tolist())] = added

    def expected(self, rivals: Sequence[Array]) -> Array:
        """What each cut adds on average, ``[C, Z, T, N]``, given weights ``[C, Z, A]`` on bids."""
        identical = all(np.array_equal(weights, rivals[0]) for weights in rivals[1:])
        chances = self._multinomial(rivals) if identical else self._convolved(rivals)
        return np.asarray(sum(chance[:, :, None] * self.added[split] for split, chance in chances))

    def _interval_chances(self, weights: Array) -> Array:
        """The chance ``[4, C, Z, N]`` that one rival bids in each interval."""
        below = np.zeros((*weights.shape[:2], weights.shape[2] + 1))
        below[..., 1:] = weights.cumsum(axis=2)
        return np.diff([below.take(edge, axis=2) for edge in self._edges], axis=0)

    def _multinomial(self, rivals: Sequence[Array]) -> Iterator[tuple[Split, Array]]:
        chances = self._interval_chances(rivals[0])
        powers = [np.ones(chances.shape)]
        for _ in rivals:
            powers.append(powers[-1] * chances)
        for split in self.added:
            orders = factorial(len(rivals)) / prod(map(factorial, split))
            factors = [powers[count][interval] for interval, count in enumerate(split) if count]
            yield split, np.asarray(prod(factors, start=orders))

    def _convolved(self, rivals: Sequence[Array]) -> Iterator[tuple[Split, Array]]:
        """Adds the rivals one at a time, and follows only the splits that can come to matter."""
        most = np.max(list(self.added), axis=0).tolist()
        reached: dict[Split, Array] = {(0,) * INTERVALS: np.ones(())}
        for weights in rivals:
            before, reached = reached, {}
            for interval, chance in enumerate(self._interval_chances(weights)):
                for split, so_far in before.items():
                    if split[interval] < most[interval]:
                        grown = (*split[:interval], split[interval] + 1, *split[interval + 1 :])
                        reached[grown] = reached.get(grown, 0.0) + so_far * chance
        return ((split, reached[split]) for split in self.added)


class RankTable(BidTable):
    """The terms of a mechanism that is additive by rank.

    Args:
        terms: The seat's terms.
        levels: The number of bids, on one increasing grid that all the seats share.
        rivals: The number of its rivals.
    """

    def __init__(self, terms: Terms, levels: int, rivals: int) -> None:
        self.terms = len(terms([np.zeros(1, int)] * (1 + rivals)))
        self._levels = levels
        self._rivals = rivals

        def edges(*inner: Array) -> Array:
            return np.array(np.broadcast_arrays(0, *inner, levels))

        own = np.arange(levels)
        self._start = _Rises(terms, rivals, edges(own, own + 1, own + 1), tied=1, risen=None)
        largest = max((np.abs(added).max() for added in self._start.added.values()), default=0.0)
        rises = partial(_Rises, terms, rivals, negligible=NEGLIGIBLE * largest)
        own, level = np.tril_indices(levels, -1)
        own, level = own[level > 0], level[level > 0]
        lower = rises(edges(level, own, own + 1), tied=2, risen=1)
        own, level = np.triu_indices(levels, 2)
        higher = rises(edges(own, own + 1, level), tied=1, risen=3)
        self._rises = [each for each in (self._start, lower, higher) if each.added]
        self.size = sum(added.nbytes for each in self._rises for added in each.added.values())

    def _by_own_bid(self, rises: _Rises, amounts: Array) -> Array:
        """Sums ``[..., N]`` over the cuts of each own bid, to ``[..., A]``."""
        bids, firsts = np.unique(rises.own, return_index=True)
        sums = np.zeros((*amounts.shape[:-1], self._levels))
        sums[..., bids] = np.add.reduceat(amounts, firsts, axis=-1)
        return sums

    def expected(self, rivals: Sequence[Array], pooling: Array | None = None) -> Array:
        """Adds up the expected rises."""
        contexts, factors, _ = np.broadcast_shapes(*(weights.shape for weights in rivals))
        expected = np.zeros((contexts, factors, self.terms, self._levels))
        for rises in self._rises:
            expected += self._by_own_bid(rises, rises.expected(rivals))
        if pooling is None or factors == 1:
            return expected
        return np.einsum("cgz,czta->cgta", pooling, expected)

    def extremes(self, rates: Array) -> tuple[float, float]:
        """Takes the most adverse rise at every level: exact if a rising rival has one effect."""
        return -self._greatest(-rates), self._greatest(rates)

    def _greatest(self, rates: Array) -> float:
        # The first two axes count the rivals who are below the seat, and those who tie with it.
        totals = np.zeros((self._rivals + 1, self._rivals + 1, self._levels))
        for rises in self._rises:
            best: dict[tuple[int, int], Array] = {}
            for split, added in rises.added.items():
                standing = sum(split[: rises.tied]), split[rises.tied]
                floor = -np.inf if rises is self._start else 0.0  # no rival need rise
                best[standing] = np.maximum(best.get(standing, floor), rates @ added)
            for standing, amounts in best.items():
                totals[standing] += self._by_own_bid(rises, amounts)
        return totals.max()
