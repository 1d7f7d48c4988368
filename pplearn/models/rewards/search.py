"""Grows a regression term by term, for as long as the marginal likelihood pays for each.

A candidate is a term in the model, or a part of one, times one more factor or one table. All
candidates are screened roughly from sums by level, and the best single terms are then scored
exactly. After Tipping and Faul (2003), a column's *quality* is its weighted product with the
errors, and its *sparsity* is the weighted square of the part of it that the model lacks.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from ppenvs.payoffs import PAIRS
from pplearn.models.rewards.observations import Noise, Observations
from pplearn.models.rewards.regression import MOST_VARIANCE, Regression
from pplearn.models.rewards.terms import REUSE_COST, Factor, Points, Term, Vocabulary, factor_table
from pplearn.models.views import ACTIONS, CONTEXT, TYPES

# These bound the time, to about half a second. The suite's rules take at most half of the rounds,
# terms and factors.
MOST_ROUNDS = 24
EARLY_CELLS = 2**12  # on which a formula grows, before a few more rounds see all the cells
MOST_LATE_ROUNDS = 5
MOST_SINGLES = 96
MOST_FACTORS = 5
MOST_PARENTS = 96
MOST_TABLE_PARENTS = 24
MOST_SEEDED_PAIRS = 15
MOST_TABLE_VARIABLES = 8
LARGEST_TABLE = 1024  # of three variables or more
MOST_TABLE_LEVELS = 128  # of two variables, whose table has as many entries as the cells searched
MOST_OTHER_ENTRIES = 320  # in all the tables but the largest; a solve is cubic in them
SHORTLIST = 96

NEGLIGIBLE = 1e-6  # of the rewards' variance: averaged over cells, below the solver's tolerance
LEAST_PROGRESS = 0.05  # of an exact log's errors, which each of two rounds running must remove

PATIENCE = 5.0  # a term that costs this much more must gain e times as much to go first
LEAST_SHARE = 0.05  # of a round's best gain; a smaller one may vanish once the noise is refitted
# A large table slows every later solve, and one that only mops up a formula's errors adds noise.
LARGE_TABLE = 512
LEAST_TABLE_SHARE = 0.2  # of the cells' residuals, which it must explain
PARENT_SHARE = 0.9  # of a candidate's overlap with its parent that is discounted; 1 divides by 0


class Proposal(NamedTuple):
    """Terms to add, each with its prior variance, and the evidence that they gain."""

    variances: dict[Term, float]
    gain: float


class Parents(NamedTuple):
    """Terms to extend, with their values ``[cells, terms]`` in single precision."""

    terms: list[Term]
    columns: Array


class LevelSums:
    """Adds cells up by their joint level, for several tables in one pass."""

    def __init__(self, points: Points, tables: Sequence[tuple[int, ...]]) -> None:
        self.sizes = np.array([points.vocabulary.size(Term(table=each)) for each in tables])
        self.starts = self.sizes.cumsum() - self.sizes
        places = np.array(list(map(points.level, tables))) + self.starts[:, None]
        self._places = places.ravel("F").astype(np.int32)
        self._ends = np.arange(0, places.size + 1, len(tables), dtype=np.int32)

    def __call__(self, weights: Array, columns: Array) -> Array:
        """``[levels of all the tables, K]``: the weighted sums of ``columns [cells, K]``."""
        entries = np.repeat(weights.astype(columns.dtype), len(self.sizes))
        shape = self.sizes.sum(), len(weights)
        summing = sparse.csc_array((entries, self._places, self._ends), shape)
        return np.asarray(summing @ columns, float)


def _gain(quality: Array, sparsity: Array) -> Array:
    """The log marginal likelihood that one column adds at its best prior variance."""
    ratio = np.maximum(quality**2 / sparsity, 1)
    return (ratio - 1 - np.log(ratio)) / 2


def _factors_of(model: Regression) -> set[Factor]:
    return {factor for term in model.terms for factor in term.factors}


def _tables(vocabulary: Vocabulary, cells: int) -> list[tuple[int, ...]]:
    """The sets of variables that may index a table."""
    variables = dict(enumerate(vocabulary.variables))
    plain = [i for i, v in variables.items() if v.is_plain and len(v.levels) <= MOST_TABLE_LEVELS]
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
        most = cells if len(table) <= 2 else min(LARGEST_TABLE, cells)
        return 2 < vocabulary.size(Term(table=table)) <= most

    return list(filter(allowed, found))


def _affordable(model: Regression, sizes: Array, explained: Array) -> Array:
    """Which tables may join a model, given their sizes and the χ² that they would explain."""
    held = model.sizes[model.design.singles :]
    largest = held.max(initial=0)
    has_room = held.sum() + np.minimum(sizes, largest) - largest <= MOST_OTHER_ENTRIES
    # The first large table needs no room: the small ones that stood in for it will be pruned.
    earns = explained > LEAST_TABLE_SHARE * model.noise.residual * model.weights.sum()
    return np.where(sizes > LARGE_TABLE, earns & (largest <= LARGE_TABLE), has_room)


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


class Factors(NamedTuple):
    """All of one variable's factors, the powers first.

    Attributes:
        factors: The factors.
        costs: ``[factors]``: what each costs at first.
        shapes: ``[factors, levels]``: their values.
        powers: How many are powers.
    """

    factors: list[Factor]
    costs: Array
    shapes: Array
    powers: int

    @classmethod
    def of(cls, vocabulary: Vocabulary, index: int) -> "Factors":
        """Those of the variable at this place in the vocabulary."""
        factors = vocabulary.factors(index)
        costs = np.array([vocabulary.factor_cost(factor) for factor in factors])
        shapes = factor_table(factors, vocabulary.variables[index].levels)
        return cls(factors, costs, shapes, sum(factor.kind == "power" for factor in factors))

    def screen(self, quality: Array, sparsity: Array, paid: set[Factor]) -> Array:
        """``[factors, parents]``: rough gains less costs, from sums ``[levels, parents]``."""
        total = sparsity.sum(axis=0) + 1e-12
        overlap = (self.shapes @ sparsity) ** 2 / total
        lacking = self.shapes**2 @ sparsity - PARENT_SHARE * overlap + 1e-6 * total
        reused = np.array([factor in paid for factor in self.factors])
        costs = np.where(reused, self.costs.clip(max=REUSE_COST), self.costs)
        return _gain(self.shapes @ quality, lacking) - costs[:, None]


class Search:
    """Rounds of adding terms to a regression on some cells.

    Args:
        seen: The cells.
        factors: Those of each variable.
    """

    def __init__(self, seen: Observations, factors: Sequence[Factors]) -> None:
        self.seen = seen
        self.factors = factors
        self.points = seen.points
        self.vocabulary = vocabulary = seen.points.vocabulary
        self.tables = _tables(vocabulary, len(seen.means))
        self.seeds = _seeds(vocabulary)
        self._by_variable = LevelSums(self.points, [(index,) for index in range(len(factors))])
        self._by_table = LevelSums(self.points, self.tables) if self.tables else None

    def _parents(self, model: Regression) -> Parents:
        """The model's products of factors, those less any one factor, and the seeds."""
        products = [Term(term.factors) for term in model.terms]
        for term in model.terms:
            if term.factors:
                products += map(Term, combinations(term.factors, len(term.factors) - 1))
        cheapest = sorted(dict.fromkeys(products), key=self.vocabulary.cost)
        short = [term for term in cheapest if len(term.factors) < MOST_FACTORS]
        terms = list(dict.fromkeys(short[:MOST_PARENTS] + self.seeds))
        return Parents(terms, np.ascontiguousarray(self.points.columns(terms), np.float32))

    def _shortlist(self, model: Regression, parents: Parents) -> list[Term]:
        """The most promising single terms, each screened as if only its parent were in the model.

        Each parent and variable offer their best power, and their best other factor.
        """
        paid = _factors_of(model)
        parent_costs = np.array([self.vocabulary.cost(term, paid) for term in parents.terms])
        sums = self._by_variable
        qualities = np.split(sums(model.weights * model.errors, parents.columns), sums.starts[1:])
        sparsities = np.split(sums(model.weights, parents.columns**2), sums.starts[1:])
        offers: list[tuple[list[Factor], Array]] = []  # factors, and which one each parent offers
        scores = []
        for own, quality, sparsity in zip(self.factors, qualities, sparsities, strict=True):
            gains = own.screen(quality, sparsity, paid)
            for kind in (slice(own.powers), slice(own.powers, None)):
                if own.factors[kind]:
                    offers.append((own.factors[kind], gains[kind].argmax(axis=0)))
                    scores.append(gains[kind].max(axis=0) - parent_costs)
        best = []
        for place in np.argsort(-np.ravel(scores), kind="stable")[:SHORTLIST].tolist():
            offer, parent = divmod(place, len(parents.terms))
            factors, chosen = offers[offer]
            best.append(parents.terms[parent].times(factors[chosen[parent]]))
        return [term for term in dict.fromkeys(best + parents.terms) if term not in model.variances]

    def _singles(self, model: Regression, candidates: list[Term]) -> Proposal:
        """The best candidates, each scored exactly given the model and those before it."""
        columns = self.points.columns(candidates)
        weighted = columns * model.weights[:, None]
        overlap = model.design.project(weighted)
        explained = model.covariance.times(overlap)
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
        sums, best = self._by_table, Proposal({}, 0.0)
        if sums is None:
            return best
        costs = np.array([self.vocabulary.cost(term) for term in parents.terms])
        cheapest = np.argsort(costs, kind="stable")[:MOST_TABLE_PARENTS]
        columns = parents.columns.take(cheapest, axis=1)
        squares = sums(model.weights * model.errors, columns) ** 2
        sparsity = sums(model.weights, columns**2)
        excess = np.add.reduceat(squares - sparsity, sums.starts)
        variances = excess / (np.add.reduceat(sparsity**2, sums.starts) + 1e-300)
        variances = variances.clip(0, MOST_VARIANCE)
        by_level = np.repeat(variances, sums.sizes, axis=0)
        signal = by_level * sparsity
        gains = np.add.reduceat(squares * by_level / (1 + signal) - np.log1p(signal), sums.starts)

        gains *= _affordable(model, sums.sizes[:, None], gains)
        for row, column in np.argwhere(gains / 2 > costs[cheapest]):
            term = Term(parents.terms[cheapest[column]].factors, self.tables[row])
            gain = gains[row, column] / 2 - self.vocabulary.cost(term)
            if gain > best.gain and term not in model.variances:
                best = Proposal({term: variances[row, column]}, gain)
        return best

    def _additions(self, model: Regression) -> dict[Term, float]:
        parents = self._parents(model)
        singles = self._singles(model, self._shortlist(model, parents))
        table = self._table(model, parents)
        return table.variances if table.gain > singles.gain else singles.variances

    def grown(self, model: Regression, rounds: int) -> Regression:
        """A regression on this search's cells, after at most so many rounds."""
        visited = set()
        errors = [np.inf, np.inf]  # the residual's variance before each round
        for _ in range(rounds):
            residual = model.noise.residual
            stalled = self.seen.deterministic and residual > (1 - LEAST_PROGRESS) ** 2 * errors[-2]
            if stalled or _is_exact(model) or frozenset(model.terms) in visited:
                break
            visited.add(frozenset(model.terms))
            errors.append(residual)
            additions = self._additions(model)
            if not additions:
                break
            model = _settled(self.seen, model.variances | additions, model.noise)
        return model


def _is_exact(model: Regression) -> bool:
    return model.noise.residual + model.noise.row <= NEGLIGIBLE


def _settled(seen: Observations, variances: dict[Term, float], noise: Noise) -> Regression:
    """The regression on those of these terms that earn their cost."""
    model = Regression(seen, variances, noise)
    kept = model.pruned()
    if len(kept) == len(model.terms):
        return model
    return Regression(seen, kept, model.noise, passes=1)


def simplest_formula(seen: Observations) -> Regression:
    """The regression on the lines in the types and the actions that earn their cost."""
    lines = seen.points.vocabulary.polynomials(1, contexts=False)
    return _settled(seen, dict.fromkeys(lines, 1.0), Noise.fit(seen, seen.means, freedom=1))


@working("finding a formula for the rewards")
def find_formula(seen: Observations) -> Regression:
    """The regression on some cells that the search ends at."""
    vocabulary = seen.points.vocabulary
    if not vocabulary.variables:
        return simplest_formula(seen)
    factors = [Factors.of(vocabulary, index) for index in range(len(vocabulary.variables))]
    few = seen.thinned(EARLY_CELLS)
    model = Search(few, factors).grown(simplest_formula(few), MOST_ROUNDS)
    if few is seen:
        return model
    model = _settled(seen, model.variances, model.noise)
    return model if _is_exact(model) else Search(seen, factors).grown(model, MOST_LATE_ROUNDS)
