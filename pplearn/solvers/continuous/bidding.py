"""A seat's bids at many of its types, and the distributions of scores that follow."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil, log, sqrt

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.continuous_prior import TiltedUniform, as_observed
from ppenvs.core.sampling import stream
from ppenvs.policies.bidders import Bidder, UniformBidder

RANDOM_DRAWS = 2**18
"""Calls of a random function: about a second of them, for a bracket near 2e-3 of the types."""
RANDOM_RISK = 1e-4
"""The chance that one random function's true distribution lies outside its band."""
END_QUANTILE = 1e-9
"""How far inside the support the outer types are, since a formula may divide by 0 at an end."""


@dataclass(frozen=True, eq=False)
class Scores:
    """A distribution on finitely many scores.

    Attributes:
        points: ``[k]``: the scores, which do not decrease.
        cumulative: ``[k + 1]``: 0, and then the probability of the points up to each.
    """

    points: Array
    cumulative: Array

    @classmethod
    def even(cls, points: Array) -> "Scores":
        """The distribution in which each of ``points`` is as likely as any other."""
        return cls(np.sort(points), np.linspace(0, 1, len(points) + 1))

    def below(self, scores: Array) -> Array:
        """The probability of a score below each of ``scores``."""
        return self.cumulative[self.points.searchsorted(scores, "left")]

    def at_most(self, scores: Array) -> Array:
        """The probability of a score at or below each of ``scores``."""
        return self.cumulative[self.points.searchsorted(scores, "right")]


def best_of(rivals: Sequence[Scores]) -> Scores:
    """The distribution of the highest of the ``rivals``' independent scores."""
    groups = []
    for rival, count in Counter(rivals).items():
        groups.append(Scores(rival.points, rival.cumulative**count))
    if len(groups) == 1:
        return groups[0]
    # The distribution function is the product of theirs, which falls by a factor at each point.
    points = np.concatenate([group.points for group in groups])
    factors = np.concatenate([group.cumulative[:-1] / group.cumulative[1:] for group in groups])
    order = points.argsort(kind="stable")
    falling = factors[order[::-1]].cumprod()
    return Scores(points[order], np.append(falling[::-1], 1.0))


@dataclass(frozen=True, eq=False)
class Bidding:
    """One seat's play, as a quadrature rule over its types.

    Attributes:
        worths: ``[k]``: the nodes.
        scores: ``[k]``: the score at each.
        weights: ``[k]``: the probability of each.
        lax: A distribution of scores that the true one is nowhere below.
        keen: One that it is nowhere above.
        is_sample: Whether the scores are random draws.
    """

    worths: Array
    scores: Array
    weights: Array
    lax: Scores
    keen: Scores
    is_sample: bool = False

    @classmethod
    def of(cls, bidder: Bidder, types: TiltedUniform, cells: int) -> "Bidding":
        """Ask a bidder for its bids.

        Args:
            bidder: The policy.
            types: The distribution of its seat's types.
            cells: Into how many equally likely cells to cut them. Within a cell, the bids are
                taken to lie between those at its ends.

        Returns:
            The play.
        """
        spec = bidder.spec
        edges = np.linspace(0, 1, cells + 1)
        if isinstance(bidder, UniformBidder):  # profits are linear in the type, which it ignores
            nodes = np.full(cells + 1, types.mean())
            bids = spec.highest_bid * edges
        elif bidder.is_random:
            return cls._sampled(bidder, types)
        else:
            nodes = as_observed(types.quantile(edges.clip(END_QUANTILE, 1 - END_QUANTILE)))
            bids = bidder.bids(stream(0), nodes)
        scores = spec.sign * bids
        weights = np.full(cells + 1, 1 / cells)
        weights[[0, -1]] /= 2
        lax = Scores.even(np.minimum(scores[:-1], scores[1:]))
        keen = Scores.even(np.maximum(scores[:-1], scores[1:]))
        return cls(spec.sign * nodes, scores, weights, lax, keen)

    @classmethod
    def _sampled(cls, bidder: Bidder, types: TiltedUniform) -> "Bidding":
        """One draw in each cell, with the band of Dvoretzky, Kiefer and Wolfowitz around them.

        The band's extra factor e is for draws that are not identically distributed.
        """
        spec = bidder.spec
        middles = (np.arange(RANDOM_DRAWS) + 0.5) / RANDOM_DRAWS
        nodes = as_observed(types.quantile(middles))
        scores = spec.sign * bidder.bids(stream(0), nodes)
        moved = ceil(sqrt(RANDOM_DRAWS * (1 + log(2 / RANDOM_RISK)) / 2))
        ordered = np.sort(scores)
        lowest, highest = sorted([0.0, spec.sign * spec.highest_bid])
        lax = Scores.even(np.append(ordered[:-moved], np.full(moved, lowest)))
        keen = Scores.even(np.append(ordered[moved:], np.full(moved, highest)))
        weights = np.full(RANDOM_DRAWS, 1 / RANDOM_DRAWS)
        return cls(spec.sign * nodes, scores, weights, lax, keen, is_sample=True)

    @cached_property
    def likely(self) -> Scores:
        """The distribution of the scores at the nodes."""
        order = self.scores.argsort(kind="stable")
        return Scores(self.scores[order], np.append(0.0, self.weights[order].cumsum()))

    @cached_property
    def is_monotone(self) -> bool:
        """Whether the scores never fall, or never rise, from one node to the next."""
        steps = np.diff(self.scores)
        return not self.is_sample and bool((steps >= 0).all() or (steps <= 0).all())

    def equals(self, other: "Bidding") -> bool:
        """Whether ``other`` has the same scores at the same nodes."""
        same_nodes = np.array_equal(self.worths, other.worths)
        return same_nodes and np.array_equal(self.scores, other.scores)

    def part(self, index: int, parts: int) -> "Bidding":
        """Of a sample, the draws from ``index`` on at steps of ``parts``. Otherwise, itself."""
        if not self.is_sample:
            return self
        kept = slice(index, None, parts)
        weights = parts * self.weights[kept]
        return Bidding(self.worths[kept], self.scores[kept], weights, self.lax, self.keen, True)
