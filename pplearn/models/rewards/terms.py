"""The vocabulary of the regression: factors made from variables, and products of factors.

A cost is minus the log of prior odds, so a term joins a model only if it adds that much to the log
marginal likelihood. Each cost is about the log of the number of choices that were open.
"""

from collections import defaultdict
from collections.abc import Container, Sequence
from functools import cache, reduce
from itertools import combinations_with_replacement, groupby
from math import log, prod
from typing import Literal, NamedTuple

import numpy as np
from numpy.polynomial.legendre import leg2poly

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from pplearn.models.variables import Contest, Index, variables
from pplearn.models.views import ACTIONS

MOST_DEGREE = 7  # enough to pass through any values on eight levels
FEW_LEVELS = 64  # up to here a level has enough rows for a coefficient of its own
CACHED_ENTRIES = 2**23  # 64 MB of factors' values
TERMS_A_SUM = 4  # with fewer for each sum, it is quicker to write every term out in full

TERM_COST = 1.0  # having one more term at all
VARIABLE_COST = 1.3  # choosing among about four variables
PAIR_COST = 0.5  # more for a power of a sum or difference, which plain powers can also make
STEP_COST = 2.0  # more for a step, besides choosing its place: few rules have one off parity
TABLE_COST = 1.5  # for each variable that indexes a table
REUSE_COST = 1.5  # the most that a factor costs once another term has paid for it

Kind = Literal["power", "above", "below", "equal"]
STEPS: tuple[Kind, Kind] = ("above", "below")


@cache
def _monomials(degree: int) -> list[float]:
    """A Legendre polynomial's coefficients, from the highest power down."""
    return list(leg2poly([0] * degree + [1])[::-1])


def _legendre(degree: int, values: Array) -> Array:
    """By Horner's rule in place, which is several times as quick as SciPy's recurrence."""
    highest, *lower = _monomials(degree)
    total = np.full(np.shape(values), highest)
    for coefficient in lower:
        total *= values
        if coefficient:
            total += coefficient
    return total


def _indicator(kind: Kind, excess: Array) -> Array:
    """A step or a single level, given by how much the variable exceeds its place."""
    if kind == "equal":
        return (excess == 0) * 1.0
    return (1 + np.sign(excess if kind == "above" else -excess)) / 2


class Factor(NamedTuple):
    """A Legendre polynomial of a variable, a step that is ½ at its threshold, or one level.

    Attributes:
        variable: The variable's place in the vocabulary.
        kind: Which of those it is.
        at: The degree, the threshold or the level.
    """

    variable: int
    kind: Kind
    at: float

    def __call__(self, values: Array) -> Array:
        """The factor at these values of its variable."""
        if self.kind == "power":
            return _legendre(int(self.at), values)
        return _indicator(self.kind, values - self.at)


def factor_table(factors: Sequence[Factor], values: Array) -> Array:
    """``[factors, values]``: some factors of one variable, with each run of a kind done at once."""
    rows = []
    for kind, run in groupby(factors, key=lambda factor: factor.kind):
        if kind == "power":
            rows += [factor(values) for factor in run]
        else:
            rows.append(_indicator(kind, values - np.array([[factor.at] for factor in run])))
    return np.vstack(rows)


class Term(NamedTuple):
    """A product of factors, times a coefficient.

    Attributes:
        factors: The factors, sorted.
        table: Variables each of whose joint levels has a coefficient of its own.
    """

    factors: tuple[Factor, ...] = ()
    table: tuple[int, ...] = ()

    def times(self, factor: Factor) -> "Term":
        """This term with one more factor."""
        return Term(tuple(sorted((*self.factors, factor))), self.table)


class Vocabulary:
    """The variables of one game, with each term's size and cost.

    Args:
        spec: A game of two.
        factored: Whether to keep to terms that a Kronecker payoff can hold.
        indices: Sums of the context's features that were found to matter.
        contests: Differences of scores that were found to matter.
    """

    def __init__(
        self,
        spec: Spec,
        factored: bool = False,
        indices: Sequence[Index] = (),
        contests: Sequence[Contest] = (),
    ) -> None:
        self.variables = [*variables(spec, factored, indices), *contests]
        self.factored = factored
        self._features = sum(variable.is_feature for variable in self.variables)
        self._costs: dict[Factor, float] = {}

    def factor_cost(self, factor: Factor) -> float:
        """What a factor costs the first time that it is used."""
        if factor not in self._costs:
            self._costs[factor] = self._cost_of(factor)
        return self._costs[factor]

    def _cost_of(self, factor: Factor) -> float:
        variable = self.variables[factor.variable]
        cost = VARIABLE_COST
        if variable.is_feature:
            cost += log(self._features) / 2
        if factor.kind == "power":
            return cost + PAIR_COST * (not variable.is_plain) + factor.at - 1
        if variable.parity is not None:
            if factor.at == variable.parity and factor.kind != "equal":
                return cost
            if abs(factor.at - variable.parity) < 0.505 * variable.step:  # ties go to one side
                return cost + 1
        return cost + STEP_COST + log(len(variable.levels))

    def cost(self, term: Term, paid: Container[Factor] = ()) -> float:
        """What a term costs, given the factors that other terms have ``paid`` for."""
        if not term.factors and not term.table:
            return 0.0
        total = TERM_COST + TABLE_COST * len(term.table)
        for factor in term.factors:
            cost = self.factor_cost(factor)
            total += min(cost, REUSE_COST) if factor in paid else cost
        return total

    def size(self, term: Term) -> int:
        """The number of a term's coefficients."""
        return prod(len(self.variables[index].levels) for index in term.table)

    def polynomials(self, degree: int, contexts: bool = True, gated: bool = True) -> list[Term]:
        """Products of the plain variables.

        Args:
            degree: The highest total degree.
            contexts: Whether the context's features take part.
            gated: Whether each product also comes times who has the higher action.
        """
        plain = [
            index
            for index, variable in enumerate(self.variables)
            if variable.is_plain and (contexts or not variable.is_feature)
        ]
        terms = []
        for total in range(degree + 1):
            for chosen in combinations_with_replacement(plain, total):
                powers = (Factor(i, "power", chosen.count(i)) for i in sorted(set(chosen)))
                terms.append(Term(tuple(powers)))
        gates = self.higher_action() if gated else []
        return terms + [term.times(gate) for gate in gates for term in terms]

    def higher_action(self) -> list[Factor]:
        """The steps for player 0's action being above and below the rival's, if they compare."""
        for index, variable in enumerate(self.variables):
            if variable.parity is not None and variable.axes == set(ACTIONS):
                return [Factor(index, kind, variable.parity) for kind in STEPS]
        return []

    def factors(self, index: int) -> list[Factor]:
        """Every factor that a variable can give, the powers first."""
        variable = self.variables[index]
        cuts = variable.cuts.tolist()
        if variable.is_threshold:
            return [Factor(index, kind, at) for kind in STEPS for at in cuts]

        levels = variable.levels.tolist()
        inner = levels[1:-1] if len(levels) <= FEW_LEVELS else []
        ties = []
        if variable.parity is not None:
            ties = sorted({*inner, variable.parity}.intersection(levels))
        degrees = range(1, min(len(levels) - 1, MOST_DEGREE) + 1)
        powers = [Factor(index, "power", degree) for degree in degrees]
        steps = [Factor(index, kind, at) for kind in STEPS for at in cuts + ties]
        singled = inner if len(levels) <= FEW_LEVELS else ties
        return powers + steps + [Factor(index, "equal", at) for at in singled]


class Points:
    """Terms evaluated at some cells.

    Args:
        vocabulary: The variables that the terms speak of.
        codes: One array for each axis: columns, or an open mesh that broadcasts.
    """

    def __init__(self, vocabulary: Vocabulary, codes: Sequence[Array]) -> None:
        self.vocabulary = vocabulary
        self.shape = np.broadcast_shapes(*map(np.shape, codes))
        self.codes = codes
        self._values: dict[int, Array] = {}
        self._levels: dict[int, Array] = {}
        self._factors: dict[Factor, Array] = {}
        self._cached = 0

    @property
    def is_mesh(self) -> bool:
        """Whether the codes are an open mesh, in which each varies along its own axis."""
        return len(self.shape) == len(self.codes) and all(
            np.size(code) == size for code, size in zip(self.codes, self.shape, strict=True)
        )

    def values(self, index: int) -> Array:
        """The values of the variable at this place in the vocabulary."""
        if index not in self._values:
            self._values[index] = self.vocabulary.variables[index](self.codes)
        return self._values[index]

    def factor(self, factor: Factor) -> Array:
        """A factor's values."""
        if factor not in self._factors:
            if self._cached > CACHED_ENTRIES:
                self._factors, self._cached = {}, 0
            self._factors[factor] = factor(self.values(factor.variable))
            self._cached += self._factors[factor].size
        return self._factors[factor]

    def select(self, cells: Array | slice) -> "Points":
        """Some of a list of cells."""
        return Points(self.vocabulary, [code[cells] for code in self.codes])

    def product(self, term: Term) -> Array:
        """The product of a term's factors, which broadcasts to the cells."""
        factors = sorted(map(self.factor, term.factors), key=np.size)
        return reduce(np.multiply, factors) if factors else np.ones(())

    def _extent(self, term: Term) -> tuple[int, ...]:
        """The cells' shape, with 1 for the axes along which no factor of a term varies."""
        shapes = [self.factor(factor).shape for factor in term.factors]
        return np.broadcast_shapes((1,) * len(self.shape), *shapes)

    def columns(self, terms: Sequence[Term], shape: tuple[int, ...] | None = None) -> Array:
        """``[cells, terms]``: each term's ``product``, broadcast to the cells or to ``shape``."""
        shape = self.shape if shape is None else shape
        rows = np.empty((len(terms), *shape))
        for place, term in enumerate(terms):
            rows[place] = self.product(term)
        return rows.reshape(len(terms), prod(shape)).T

    def _halves(self, term: Term) -> tuple[Term, Term]:
        """A term as the product of two that share no axis. The second may be the constant."""
        extents = {factor: self._extent(Term((factor,))) for factor in term.factors}
        axes = {factor: set(np.flatnonzero(np.greater(extents[factor], 1))) for factor in extents}
        joined = max(axes.values(), key=len, default=set())
        for _ in term.factors:
            joined = joined.union(*(each for each in axes.values() if each & joined))
        first = tuple(factor for factor in term.factors if axes[factor] <= joined)
        second = tuple(factor for factor in term.factors if factor not in first)
        return Term(first), Term(second)

    def sums(self, terms: Sequence[Term], coefficients: Array) -> Array:
        """``[count, ...]``: the sums of single terms, with coefficients ``[terms, count]``."""
        count, rank = coefficients.shape[1], len(self.shape)
        if not self.is_mesh or len(terms) < TERMS_A_SUM * count:
            return (coefficients.T @ self.columns(terms).T).reshape(count, *self.shape)

        # Terms whose halves span the same axes add up in one matrix product of those halves.
        halves = list(map(self._halves, terms))
        groups = defaultdict(list)
        for place, (first, second) in enumerate(halves):
            groups[self._extent(first), self._extent(second)].append(place)
        interleaved = 1 + np.arange(2 * rank).reshape(2, rank).T.ravel()
        parts: dict[tuple[int, ...], Array] = defaultdict(lambda: np.zeros(()))
        for (first_shape, second_shape), places in groups.items():
            firsts = self.columns([halves[place][0] for place in places], first_shape)
            seconds = self.columns([halves[place][1] for place in places], second_shape)
            part = (coefficients[places].T[:, None] * seconds) @ firsts.T
            part = part.reshape(count, *second_shape, *first_shape).transpose(0, *interleaved)
            shape = np.broadcast_shapes(first_shape, second_shape)
            parts[shape] = parts[shape] + part.reshape(count, *shape)
        total = np.zeros((count, *self.shape))
        for part in parts.values():
            total += part
        return total

    def level(self, table: Sequence[int]) -> Array:
        """Each cell's joint level of some variables."""
        joint = np.zeros((), np.int64)
        for index in table:
            variable = self.vocabulary.variables[index]
            if index not in self._levels:
                self._levels[index] = variable.cuts.searchsorted(self.values(index))
            joint = joint * len(variable.levels) + self._levels[index]
        return joint
