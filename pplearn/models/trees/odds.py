"""Odds that are pooled across situations, as far as the counts allow.

The same model serves the deal, chance's moves and the rivals' logged choices. Its first layer has
even odds, or one weight an outcome. Its second splits the situations into groups, and gives each a
Dirichlet prior around the first. The marginal likelihood chooses the features to split by, and the
prior's strength. M is the number of situations, and O that of the outcomes.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from ppenvs.core.checks import Array, normalize
from pplearn.models.trees.features import combine

STRENGTHS = 4.0 ** np.arange(-2, 8)
"""Of a prior, in counts: from nearly certain outcomes to nearly no difference between groups."""
LEAST_EVIDENCE = 3.0
"""The log likelihood ratio that a split needs. Odds of 20 to 1 seldom come by chance."""
MOST_SPLITS = 6
"""Each takes a pass over the features, and few games have more that matter."""
WEIGHT_ROUNDS = 30
"""Of the iteration for the outcomes' weights, which gains a digit every few rounds."""


class OddsFit(NamedTuple):
    """One fit of the odds.

    Attributes:
        evidence: The logarithm of the counts' marginal likelihood.
        groups: Each situation's group ``[M]``.
        odds: Each situation's odds ``[M, O]``.
        strength: How many counts the prior is worth.
    """

    evidence: float
    groups: Array
    odds: Array
    strength: float


def _group_sums(groups: Array, counts: Array) -> Array:
    sums = np.zeros((groups.max() + 1, counts.shape[1]))
    seen = counts.any(axis=1)
    np.add.at(sums, groups[seen], counts[seen])
    return sums


def _log_likelihood(counts: Array, odds: Array) -> float:
    seen = counts > 0
    return float(counts[seen] @ np.log(odds[seen]))


def _weighted(counts: Array, possible: Array) -> Array:
    """Odds in proportion to one weight an outcome, as when cards leave a deck (Luce's model)."""
    wins = counts.sum(axis=0) + 1
    weights = np.ones(counts.shape[1])
    for _ in range(WEIGHT_ROUNDS):
        exposure = (counts.sum(axis=1) / (possible @ weights)) @ possible
        weights = wins / (exposure + 1 / weights.mean())
    return normalize(possible * weights)


def _split(counts: Array, parent: OddsFit, columns: Sequence[Array]) -> OddsFit:
    """The best layer around a parent, with a group for each combination of some columns."""
    groups, firsts = combine(columns)
    sums = _group_sums(groups, counts)
    centres = parent.odds[firsts]
    seen = sums > 0
    totals = sums.sum(axis=1)
    priors = STRENGTHS[:, None] * centres[seen]
    evidences = (gammaln(priors + sums[seen]) - gammaln(priors)).sum(axis=1)
    strengths = STRENGTHS[:, None]
    evidences += (gammaln(strengths) - gammaln(strengths + totals[totals > 0])).sum(axis=1)
    strength = float(STRENGTHS[evidences.argmax()])
    odds = normalize(sums + strength * centres)
    return OddsFit(float(evidences.max()), groups, odds[groups], strength)


class PooledOdds:
    """The odds of some outcomes in each of M situations.

    Args:
        counts: How often ``[M, O]`` each outcome came.
        possible: The outcomes ``[M, O]`` that can come.
        columns: Codes ``[M]`` on which the odds may depend.

    Attributes:
        mean: The odds ``[M, O]``.
    """

    def __init__(self, counts: Array, possible: Array, columns: Sequence[Array]) -> None:
        self._counts = counts
        self._possible = possible
        masks, firsts = combine(list(possible.T))
        self._roots = _first_layer(counts, possible[firsts], masks)
        self._layer = self._refined(columns)
        self.mean = self._layer.odds

    def _refined(self, columns: Sequence[Array]) -> OddsFit:
        """Split the groups by the best column, for as long as one helps."""
        best = self._roots
        no_column = np.zeros(len(self._counts), np.int64)
        for _ in range(MOST_SPLITS):
            options = []
            for column in (no_column, *columns):
                options.append(_split(self._counts, self._roots, [best.groups, column]))
            finer = max(options, key=lambda layer: layer.evidence)
            if finer.evidence < best.evidence + LEAST_EVIDENCE:
                break
            best = finer
        return best

    def draw(self, rng: np.random.Generator) -> Array:
        """Plausible odds ``[M, O]``, from ``rng``.

        A group's odds are as uncertain as its own counts leave them, even where the fit found
        that they agree with another group's.
        """
        layer = self._layer
        _, firsts = np.unique(layer.groups, return_index=True)
        pooled = np.bincount(self._roots.groups, self._counts.sum(axis=1))
        borrowed = np.minimum(layer.strength, pooled[self._roots.groups[firsts]] + 1)
        sizes = np.bincount(layer.groups, self._counts.sum(axis=1)) + borrowed
        weights = rng.gamma(sizes[:, None] * layer.odds[firsts])
        return normalize(weights + 1e-12 * self._possible[firsts])[layer.groups]


class SituationOdds(PooledOdds):
    """Pooled odds with a third layer, in which each situation has odds of its own.

    A skilled player tells apart situations that no few columns do. The layer is as strong as a
    group's other situations are good at predicting each one's counts.

    Args:
        counts: How often ``[M, O]`` each outcome came.
        possible: The outcomes ``[M, O]`` that can come.
        columns: Codes ``[M]`` on which the groups may depend.

    Attributes:
        sizes: How many counts ``[M]`` a situation's odds rest on, with those that it borrows.
    """

    def __init__(self, counts: Array, possible: Array, columns: Sequence[Array]) -> None:
        super().__init__(counts, possible, columns)
        layer = self._layer
        others = _group_sums(layer.groups, counts)[layer.groups] - counts
        from_others = normalize(others + layer.strength * self._roots.odds)
        own = _split(counts, layer._replace(odds=from_others), [np.arange(len(counts))])
        borrowed = np.minimum(own.strength, others.sum(axis=1) + layer.strength)
        self._strength = own.strength
        self.mean = own.odds
        self.sizes = counts.sum(axis=1) + borrowed

    def draw(self, rng: np.random.Generator) -> Array:
        """Plausible odds ``[M, O]``, around a draw of each group's."""
        weights = rng.gamma(self._counts + self._strength * super().draw(rng))
        return normalize(weights + 1e-12 * self.mean)


def _first_layer(counts: Array, masks: Array, groups: Array) -> OddsFit:
    """Even odds, or one weight an outcome if that pays for its parameters.

    Args:
        counts: ``[M, O]``.
        masks: The distinct sets ``[G, O]`` of possible outcomes.
        groups: Each situation's set ``[M]``.
    """
    sums = _group_sums(groups, counts)
    even = normalize(1.0 * masks)
    weighted = _weighted(sums, 1.0 * masks)
    free_weights = max(int(masks.any(axis=0).sum()) - 1, 0)
    price = free_weights * np.log(1 + sums.sum() / masks.shape[1]) / 2
    evidence = _log_likelihood(sums, weighted) - price
    strength = float(masks.shape[1])
    if evidence > _log_likelihood(sums, even):
        return OddsFit(evidence, groups, weighted[groups], strength)
    return OddsFit(_log_likelihood(sums, even), groups, even[groups], strength)
