"""Grows a regression term by term, for as long as the marginal likelihood pays for each.

A candidate is a term in the model, or a part of one, times one more factor or one table. All candidates
are screened roughly from sums by level, and the best single terms are then scored exactly.
"""

from itertools import combinations

import numpy as np
from scipy import sparse

from ppenvs.core.checks import Array
from ppenvs.payoffs import PAIRS
from pplearn.models.regression import LEAST_VARIANCE, Noise, Observations, Posterior
from pplearn.models.terms import REUSE, Factor, Term, Vocabulary

MOST_ROUNDS = 24
MOST_SINGLES = 96
MOST_TABLE_ENTRIES = 1280
MOST_FACTORS = 5
MOST_PARENTS = 96
TABLE_PARENTS = 24
SHORTLIST = 96
PATIENCE = 5.0  # a term that costs this much more must gain e times as much to go first


def _gain(q: Array, s: Array) -> Array:
    """The log marginal likelihood that one column adds at its best prior variance (Tipping and Faul)."""
    z = np.maximum(q**2 / s, 1)
    return (z - 1 - np.log(z)) / 2


def _factors_of(model: Posterior) -> set[Factor]:
    return {factor for term in model.terms for factor in term.factors}


def _tables(vocabulary: Vocabulary, cells: int) -> list[tuple[int, ...]]:
    """The sets of variables that may index a table."""
    variables = vocabulary.variables
    plain = [
        i
        for i, variable in enumerate(variables)
        if len(variable.parts) == 1 and len(variable.levels) <= 64
    ]
    if len(plain) > 6:
        plain = [i for i in plain if variables[i].axes != {0}][:8]
    found: list[tuple[int, ...]] = [
        (i,) for i, v in enumerate(variables) if 0 not in v.axes or len(v.parts) == 1
    ]
    found += [
        *combinations(plain, 2),
        *combinations(plain, 3),
    ]
    for i, variable in enumerate(variables):  # a sum or difference of types, against the actions
        if variable.axes == {1, 2}:
            found.append((i, *(j for j in plain if variables[j].axes <= {3, 4})))

    def allowed(table: tuple[int, ...]) -> bool:
        axes = {axis for index in table for axis in variables[index].axes} - {0}
        fits = not vocabulary.factored or any(axes <= set(pair) for pair in PAIRS)
        return fits and 2 < vocabulary.size(Term((), table)) <= min(1024, cells)

    return list(filter(allowed, found))


class Search:
    """In what follows, q is a column's weighted product with the errors, and s its weighted square.

    ``pulls`` and ``masses`` hold each parent's contributions to those, cell by cell.
    """

    def __init__(self, seen: Observations) -> None:
        self.seen = seen
        self.points = points = seen.points
        self.vocabulary = vocabulary = points.vocabulary
        indices, cells = range(len(vocabulary.variables)), len(seen.means)
        self.factors = [vocabulary.factors(index) for index in indices]
        self.costs = [
            vocabulary.thrift * np.array([vocabulary.factor_cost(factor) for factor in each])
            for each in self.factors
        ]
        self.shapes = [
            np.array([factor(variable.levels) for factor in each])
            for each, variable in zip(self.factors, vocabulary.variables, strict=True)
        ]
        self.tables = _tables(vocabulary, cells)
        self._by_level = {
            table: sparse.csc_array(
                (np.ones(cells), points.level(table), np.arange(cells + 1)),
                (vocabulary.size(Term((), table)), cells),
            )
            for table in {*self.tables, *((index,) for index in indices)}
        }
        lines = [
            Term((Factor(i, "power", 1),)) for i in indices if 0 not in vocabulary.variables[i].axes
        ]
        pairs = [
            term
            for term in vocabulary.polynomials(2, contexts=False, gated=False)
            if len(term.factors) == 2
        ]
        self.seeds = list(
            dict.fromkeys([Term(), *lines, *vocabulary.polynomials(1, contexts=False), *pairs[:15]])
        )
        """Terms that can be parents before they are in the model, since an interaction may hide its parts."""

    def _parents(self, terms: list[Term]) -> list[Term]:
        whole = [Term(term.factors) for term in terms]
        parts = [
            Term(rest)
            for term in terms
            if term.factors
            for rest in combinations(term.factors, len(term.factors) - 1)
        ]
        found = sorted(dict.fromkeys(whole + parts), key=self.vocabulary.cost)
        found = [term for term in found if len(term.factors) < MOST_FACTORS][:MOST_PARENTS]
        return list(dict.fromkeys(found + self.seeds[:MOST_PARENTS]))

    def _shortlist(
        self, model: Posterior, parents: list[Term], pulls: Array, masses: Array
    ) -> list[Term]:
        """The most promising single terms, each screened as if only its own parent were in the model."""
        paid = _factors_of(model)
        parent_costs = np.array([self.vocabulary.cost(parent, paid) for parent in parents])
        ranked = []
        for index, (shapes, costs) in enumerate(zip(self.shapes, self.costs, strict=True)):
            pull, mass = self._by_level[index,] @ pulls, self._by_level[index,] @ masses
            total = mass.sum(axis=0) + 1e-12
            s = shapes**2 @ mass - (shapes @ mass) ** 2 / total * 0.9 + 1e-6 * total
            scores = _gain(shapes @ pull, s) - costs[:, None] - parent_costs
            for row in (row for row, factor in enumerate(self.factors[index]) if factor in paid):
                scores[row] += max(costs[row] - REUSE * self.vocabulary.thrift, 0)
            powers = sum(factor.kind == "power" for factor in self.factors[index])
            for offset, block in ((0, scores[:powers]), (powers, scores[powers:])):
                for column, row in enumerate(block.argmax(axis=0) if len(block) else ()):
                    ranked.append((block[row, column], column, self.factors[index][offset + row]))
        ranked.sort(key=lambda entry: -entry[0])
        best = [parents[column].times(factor) for _, column, factor in ranked[:SHORTLIST]]
        return [term for term in dict.fromkeys(best + parents) if term not in model.variances]

    def _singles(self, model: Posterior, candidates: list[Term]) -> tuple[dict[Term, float], float]:
        """The best candidates, each scored exactly given the model and those before it, and their gain."""
        columns = self.points.columns(candidates)
        weighted = columns * model.weights[:, None]
        overlap, own = model.design.project(weighted), np.einsum("ij,ij->j", columns, weighted)
        explained = model.covariance @ overlap
        q, s = weighted.T @ model.errors, own - np.einsum("ij,ij->j", overlap, explained)
        paid = _factors_of(model)
        costs = np.array([self.vocabulary.cost(term, paid) for term in candidates])
        room = min(MOST_SINGLES - model.design.dense.shape[1], 4 + len(model.terms) // 2)
        chosen: dict[Term, float] = {}
        gains: list[float] = []
        directions = np.zeros((0, len(candidates)))
        while len(chosen) < room:
            scores = np.where(s > 1e-8 * own, _gain(q, np.maximum(s, 1e-12)) - costs, 0)
            best = int((scores * np.exp(-costs / PATIENCE)).argmax())
            if scores[best] <= 0.05 * max(gains, default=0):
                break
            variance = chosen[candidates[best]] = min((q[best] ** 2 - s[best]) / s[best] ** 2, 100)
            gains.append(scores[best])
            shared = (
                weighted.T @ columns[:, best]
                - overlap.T @ explained[:, best]
                - directions[:, best] @ directions
            )
            scale = np.sqrt(s[best] + 1 / variance)
            directions = np.vstack([directions, shared / scale])
            q, s = q - directions[-1] * q[best] / scale, s - directions[-1] ** 2
            s[best] = 0
        return chosen, sum(gains)

    def _table(
        self, model: Posterior, parents: list[Term], pulls: Array, masses: Array
    ) -> tuple[dict[Term, float], float]:
        """The most promising table, and roughly what it gains."""
        room = MOST_TABLE_ENTRIES - (model.sizes.sum() - model.design.dense.shape[1])
        best: tuple[dict[Term, float], float] = {}, 0.0
        for table in self.tables:
            if self.vocabulary.size(Term((), table)) > room:
                continue
            q, s = self._by_level[table] @ pulls, self._by_level[table] @ masses
            variances = ((q**2 - s).sum(axis=0) / ((s**2).sum(axis=0) + 1e-300)).clip(0, 100)
            gains = (q**2 * variances / (1 + variances * s) - np.log1p(variances * s)).sum(
                axis=0
            ) / 2
            for column in np.flatnonzero(gains > best[1]):
                term = Term(parents[column].factors, table)
                if (gain := gains[column] - self.vocabulary.cost(term)) > best[
                    1
                ] and term not in model.variances:
                    best = {term: variances[column]}, gain
        return best

    def _additions(self, model: Posterior) -> dict[Term, float]:
        parents = self._parents(model.terms)
        columns = np.ascontiguousarray(self.points.columns(parents))
        pulls, masses = (
            columns * (model.weights * model.errors)[:, None],
            columns**2 * model.weights[:, None],
        )
        candidates = self._shortlist(model, parents, pulls, masses)
        singles, gain = self._singles(model, candidates) if candidates else ({}, 0.0)
        few = np.argsort([self.vocabulary.cost(parent) for parent in parents], kind="stable")[
            :TABLE_PARENTS
        ]
        table, table_gain = self._table(
            model, [parents[i] for i in few], pulls.take(few, axis=1), masses.take(few, axis=1)
        )
        return table if table_gain > gain else singles

    def run(self, complete: bool = False) -> Posterior:
        """A ``complete`` log leaves nothing to predict, so it gets only the simplest terms."""
        start = dict.fromkeys(self.vocabulary.polynomials(1, contexts=False), 1.0)
        model = self._settled(start, Noise.fit(self.seen, self.seen.means, 1))
        visited = set()
        for _ in range(MOST_ROUNDS if self.vocabulary.variables and not complete else 0):
            exact = model.noise.residual + model.noise.row <= 3 * LEAST_VARIANCE
            if (
                exact
                or frozenset(model.terms) in visited
                or not (additions := self._additions(model))
            ):
                break
            visited.add(frozenset(model.terms))
            model = self._settled(model.variances | additions, model.noise)
        return model

    def _settled(self, variances: dict[Term, float], noise: Noise) -> Posterior:
        """The posterior of those of these terms that earn their cost."""
        model = Posterior(self.seen, variances, noise)
        kept = model.pruned()
        return (
            Posterior(self.seen, kept, model.noise, passes=1)
            if len(kept) < len(model.terms)
            else model
        )
