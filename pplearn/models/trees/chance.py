"""The deal and chance's moves, with odds that are pooled across histories."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array, normalize
from pplearn.models.trees.features import EdgeFacts, Feature, combine, distinct_features, untried
from pplearn.models.trees.odds import PooledOdds
from pplearn.models.trees.visits import TreeLog, by_level


class _Branches:
    """Pooled odds for a list of branches, each of which is a situation and an outcome."""

    def __init__(
        self, situations: Array, outcomes: Array, visits: Array, features: Sequence[Feature]
    ) -> None:
        self._index = situations, np.unique(outcomes, return_inverse=True)[1]
        shape = tuple(int(codes.max()) + 1 for codes in self._index)
        counts = np.zeros(shape)
        np.add.at(counts, self._index, visits)
        self._possible = np.zeros(shape, bool)
        self._possible[self._index] = True
        each_its_own = np.arange(len(counts))
        columns = [*(feature.codes for feature in features), each_its_own]
        self._odds = PooledOdds(counts, self._possible, columns)
        self._untried = untried(features, counts.sum(axis=1) > 0)

    def odds(self, rng: np.random.Generator | None) -> Array:
        """Each branch's expected probability, or with ``rng`` a plausible one."""
        if rng is None:
            return self._odds.mean[self._index]
        odds = self._odds.draw(rng)
        odds[self._untried] = normalize(rng.gamma(1.0 * self._possible[self._untried]))
        return odds[self._index]


class ChanceModel:
    """How likely each deal and each of chance's outcomes is.

    Types are dealt a seat at a time, so a seat's odds may depend on the earlier seats' types.

    Args:
        log: The log.
        moves: The facts about its tree's edges.
    """

    def __init__(self, log: TreeLog, moves: EdgeFacts) -> None:
        self._tree = log.tree
        self._edges = len(moves.turn)
        types = log.tree.levels[0].at.types
        self._deals = []
        for seat, own in enumerate(types):
            situations, firsts = combine([np.zeros_like(own), *types[:seat]])
            features = distinct_features([earlier[firsts] for earlier in types[:seat]])
            self._deals.append(_Branches(situations, own, log.deals, features))

        self._random = np.flatnonzero(np.bincount(moves.turn)[moves.turn] > 1)
        self._moves = None
        if len(self._random):
            edges = self._random
            situations, firsts = combine([column[edges] for column in moves.situation])
            features = moves.of_situations(edges[firsts])
            self._moves = _Branches(situations, moves.outcome[edges], log.visits[edges], features)

    def reach(self, rng: np.random.Generator | None = None) -> Array:
        """Chance's expected probability ``[L]`` of each leaf, or with ``rng`` a plausible one."""
        prior = np.prod([deal.odds(rng) for deal in self._deals], axis=0)
        odds = np.ones(self._edges)
        if self._moves is not None:
            odds[self._random] = self._moves.odds(rng)
        return self._tree.reach(prior, by_level(self._tree, odds))
