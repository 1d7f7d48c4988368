"""Grows a regression term by term, for as long as the marginal likelihood pays for each.

A candidate is a term in the model, or a part of one, times one more factor or one table. All
candidates are screened roughly from sums by level, and the best single terms are then scored
exactly. After Tipping and Faul (2003), a column's *quality* is its weighted product with the
errors, and its *sparsity* is the weighted square of the part of it that the model lacks.
"""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ppenvs.core.checks import Array
from ppenvs.payoffs import PAIRS
from pplearn.models.rewards.regression import (
    LEAST_VARIANCE,
    MOST_VARIANCE,
    Noise,
    Observations,
    Regression,
)
from pplearn.models.rewards.terms import FEW_LEVELS, REUSE_COST, Factor, Term, Vocabulary
from pplearn.models.views import ACTIONS, CONTEXT, TYPES

# These bound the time, which is about a second for a game of 8 types and 8 actions. The suite's
# rules take at most half of the rounds, terms and factors.
MOST_ROUNDS = 24
MOST_SINGLES = 96
MOST_FACTORS = 5
MOST_PARENTS = 96
MOST_TABLE_PARENTS = 24
MOST_SEEDED_PAIRS = 15
MOST_TABLE_VARIABLES = 8
LARGEST_TABLE = 1024
MOST_TABLE_ENTRIES = 1280
SHORTLIST = 96

PATIENCE = 5.0  # a term that costs this much more must gain e times as much to go first
LEAST_SHARE = 0.05  # of a round's best gain; a smaller one may vanish once the noise is refitted
PARENT_SHARE = 0.9  # of a candidate's overlap with its parent that is discounted; 1 divides by 0


class Proposal(NamedTuple):
    """Terms to add, each with its prior variance, and the evidence that they gain."""

    variances: dict[Term, float]
    gain: float


class Parents(NamedTuple):
    """Terms to extend, and each cell's part ``[cells, terms]`` in their quality and sparsity."""

    terms: list[Term]
    quality: Array
    sparsity: Array


def _gain(quality: Array, sparsity: Array) -> Array:
    """The log marginal likelihood that one column adds at its best prior variance."""
    ratio = np.maximum(quality**2 / sparsity, 1)
    return (ratio - 1 - np.log(ratio)) / 2


def _factors_of(model: Regression) -> set[Factor]:
    return {factor for term in model.terms for factor in term.factors}


def _tables(vocabulary: Vocabulary, cells: int) -> list[tuple[int, ...]]:
    """The sets of variables that may index a table."""
    variables = dict(enumerate(vocabulary.variables))
    plain = [i for i, v in variables.items() if v.is_plain and len(v.levels) <= FEW_LEVELS]
    if len(plain) > 6:  # more than two features of the context would make too many triples
        plain = [i for i in plain if not variables[i].is_feature][:MOST_TABLE_VARIABLES]
    actions = [i for i in plain if variables[i].axes <= set(ACTIONS)]

    found: list[tuple[int, ...]] = [(i,) for i, v in variables.items() if not v.is_threshold]
    found += combinations(plain, 2)
    found += combinations(plain, 3)
    found += [(i, *actions) for i, v in variables.items() if v.axes == set(TYPES)]

    def allowed(table: tuple[int, ...]) -> bool:
        axes = {axis for index in table for axis in variables[index].axes} - {CONTEXT}
        if vocabulary.factored and not any(axes <= set(pair) for pair in PAIRS):
            return False
        return 2 < vocabulary.size(Term(table=table)) <= min(LARGEST_TABLE, cells)

    return list(filter(allowed, found))


def _seeds(vocabulary: Vocabulary) -> list[Term]:
    """Terms that are parents before they are in the model, as an interaction may hide its parts."""
    lines = [
        Term((Factor(index, "power", 1),))
        for index, variable in enumerate(vocabulary.variables)
        if CONTEXT not in variable.axes
    ]
    gated = vocabulary.polynomials(1, contexts=False)
    quadratics = vocabulary.polynomials(2, contexts=False, gated=False)
    pairs = [term for term in quadratics if len(term.factors) == 2]
    seeds = dict.fromkeys([Term(), *lines, *gated, *pairs[:MOST_SEEDED_PAIRS]])
    return list(seeds)[:MOST_PARENTS]


class Search:
    """The search for the terms that explain some cells' mean rewards."""

    def __init__(self, seen: Observations) -> None:
        self.seen = seen
        self.points = seen.points
        self.vocabulary = vocabulary = seen.points.vocabulary
        self.tables = _tables(vocabulary, len(seen.means))
        self.seeds = _seeds(vocabulary)
        # For each variable: its factors, their costs, and their values [factors, levels].
        self.factors: list[list[Factor]] = []
        self.costs: list[Array] = []
        self.shapes: list[Array] = []
        for index, variable in enumerate(vocabulary.variables):
            factors = vocabulary.factors(index)
            self.factors.append(factors)
            self.costs.append(np.array([vocabulary.factor_cost(factor) for factor in factors]))
            self.shapes.append(np.array([factor(variable.levels) for factor in factors]))
        singles = [(index,) for index in range(len(vocabulary.variables))]
        self._by_level = {table: self._summing(table) for table in {*self.tables, *singles}}

    def _summing(self, table: tuple[int, ...]) -> sparse.csc_array:
        """``[levels, cells]``: the matrix that sums the cells at each joint level."""
        cells = len(self.seen.means)
        entries = np.ones(cells), self.points.level(table), np.arange(cells + 1)
        return sparse.csc_array(entries, (self.vocabulary.size(Term(table=table)), cells))

    def _parents(self, model: Regression) -> Parents:
        """The model's products of factors, those less any one factor, and the seeds."""
        products = [Term(term.factors) for term in model.terms]
        for term in model.terms:
            if term.factors:
                products += map(Term, combinations(term.factors, len(term.factors) - 1))
        cheapest = sorted(dict.fromkeys(products), key=self.vocabulary.cost)
        short = [term for term in cheapest if len(term.factors) < MOST_FACTORS]
        terms = list(dict.fromkeys(short[:MOST_PARENTS] + self.seeds))
        columns = np.ascontiguousarray(self.points.columns(terms))
        weighted = columns * model.weights[:, None]
        return Parents(terms, weighted * model.errors[:, None], weighted * columns)

    def _screen(self, index: int, parents: Parents, paid: set[Factor]) -> Array:
        """``[factors, parents]``: rough gains of a variable's factors, less their own costs."""
        shapes = self.shapes[index]
        quality = shapes @ (self._by_level[index,] @ parents.quality)
        by_level = self._by_level[index,] @ parents.sparsity
        total = by_level.sum(axis=0) + 1e-12
        overlap = (shapes @ by_level) ** 2 / total
        sparsity = shapes**2 @ by_level - PARENT_SHARE * overlap + 1e-6 * total
        reused = np.array([factor in paid for factor in self.factors[index]])
        costs = np.where(reused, self.costs[index].clip(max=REUSE_COST), self.costs[index])
        return _gain(quality, sparsity) - costs[:, None]

    def _shortlist(self, model: Regression, parents: Parents) -> list[Term]:
        """The most promising single terms, each screened as if only its parent were in the model.

        Each parent and variable offer their best power, and their best other factor.
        """
        paid = _factors_of(model)
        parent_costs = np.array([self.vocabulary.cost(term, paid) for term in parents.terms])
        offers = []
        for index, factors in enumerate(self.factors):
            scores = self._screen(index, parents, paid) - parent_costs
            powers = sum(factor.kind == "power" for factor in factors)
            for rows in np.split(np.arange(len(factors)), [powers]):
                if len(rows):
                    for column, row in enumerate(rows[scores[rows].argmax(axis=0)]):
                        offers.append((scores[row, column], column, factors[row]))
        offers.sort(key=lambda offer: -offer[0])
        best = [parents.terms[column].times(factor) for _, column, factor in offers[:SHORTLIST]]
        return [term for term in dict.fromkeys(best + parents.terms) if term not in model.variances]

    def _singles(self, model: Regression, candidates: list[Term]) -> Proposal:
        """The best candidates, each scored exactly given the model and those before it."""
        columns = self.points.columns(candidates)
        weighted = columns * model.weights[:, None]
        overlap = model.design.project(weighted)
        explained = model.covariance @ overlap
        norms = np.einsum("ij,ij->j", columns, weighted)
        quality = weighted.T @ model.errors
        sparsity = norms - np.einsum("ij,ij->j", overlap, explained)
        paid = _factors_of(model)
        costs = np.array([self.vocabulary.cost(term, paid) for term in candidates])

        # A model grows by about half in a round, so that its noise is refitted on the way.
        room = min(MOST_SINGLES - model.design.singles, 4 + len(model.terms) // 2)
        chosen: dict[Term, float] = {}
        gains: list[float] = []
        directions = np.zeros((0, len(candidates)))
        while candidates and len(chosen) < room:
            scores = _gain(quality, np.maximum(sparsity, 1e-12)) - costs
            scores[sparsity <= 1e-8 * norms] = 0
            best = int((scores * np.exp(-costs / PATIENCE)).argmax())
            if scores[best] <= LEAST_SHARE * max(gains, default=0):
                break
            variance = (quality[best] ** 2 - sparsity[best]) / sparsity[best] ** 2
            variance = min(variance, MOST_VARIANCE)
            chosen[candidates[best]] = variance
            gains.append(scores[best])

            # Take what the chosen column explains out of the others.
            shared = weighted.T @ columns[:, best] - overlap.T @ explained[:, best]
            shared -= directions[:, best] @ directions
            scale = np.sqrt(sparsity[best] + 1 / variance)
            direction = shared / scale
            directions = np.vstack([directions, direction])
            quality = quality - direction * quality[best] / scale
            sparsity = sparsity - direction**2
            sparsity[best] = 0
        return Proposal(chosen, sum(gains))

    def _table(self, model: Regression, parents: Parents) -> Proposal:
        """The most promising table times one of the cheapest parents, and roughly its gain."""
        costs = [self.vocabulary.cost(term) for term in parents.terms]
        cheapest = np.argsort(costs, kind="stable")[:MOST_TABLE_PARENTS]
        cell_quality = parents.quality.take(cheapest, axis=1)
        cell_sparsity = parents.sparsity.take(cheapest, axis=1)
        room = MOST_TABLE_ENTRIES - (model.sizes.sum() - model.design.singles)
        best = Proposal({}, 0.0)
        for table in self.tables:
            if self.vocabulary.size(Term(table=table)) > room:
                continue
            quality = self._by_level[table] @ cell_quality
            sparsity = self._by_level[table] @ cell_sparsity
            excess = (quality**2 - sparsity).sum(axis=0)
            variances = (excess / ((sparsity**2).sum(axis=0) + 1e-300)).clip(0, MOST_VARIANCE)
            signal = variances * sparsity
            gains = (quality**2 * variances / (1 + signal) - np.log1p(signal)).sum(axis=0) / 2
            for column in np.flatnonzero(gains > best.gain):
                term = Term(parents.terms[cheapest[column]].factors, table)
                gain = gains[column] - self.vocabulary.cost(term)
                if gain > best.gain and term not in model.variances:
                    best = Proposal({term: variances[column]}, gain)
        return best

    def _additions(self, model: Regression) -> dict[Term, float]:
        parents = self._parents(model)
        singles = self._singles(model, self._shortlist(model, parents))
        table = self._table(model, parents)
        return table.variances if table.gain > singles.gain else singles.variances

    def _settled(self, variances: dict[Term, float], noise: Noise) -> Regression:
        """The regression on those of these terms that earn their cost."""
        model = Regression(self.seen, variances, noise)
        kept = model.pruned()
        if len(kept) == len(model.terms):
            return model
        return Regression(self.seen, kept, model.noise, passes=1)

    def run(self, complete: bool = False) -> Regression:
        """The regression that the search ends at.

        Args:
            complete: Whether every cell is known exactly. That leaves nothing to predict, so the
                simplest terms will do.
        """
        start = dict.fromkeys(self.vocabulary.polynomials(1, contexts=False), 1.0)
        model = self._settled(start, Noise.fit(self.seen, self.seen.means, freedom=1))
        if complete or not self.vocabulary.variables:
            return model
        visited = set()
        for _ in range(MOST_ROUNDS):
            exact = model.noise.residual + model.noise.row <= 3 * LEAST_VARIANCE
            if exact or frozenset(model.terms) in visited:
                break
            visited.add(frozenset(model.terms))
            additions = self._additions(model)
            if not additions:
                break
            model = self._settled(model.variances | additions, model.noise)
        return model
