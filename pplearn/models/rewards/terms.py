"""The vocabulary of the regression: factors made from variables, and products of factors.

A cost is minus the log of prior odds, so a term joins a model only if it adds that much to the log
marginal likelihood. Each cost is about the log of the number of choices that were open.
"""

from collections.abc import Container, Sequence
from functools import reduce
from itertools import combinations_with_replacement
from math import log, prod
from typing import Literal, NamedTuple

import numpy as np
from scipy.special import eval_legendre

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from pplearn.models.variables import Contest, Index, variables
from pplearn.models.views import ACTIONS

MOST_DEGREE = 7  # enough to pass through any values on eight levels
FEW_LEVELS = 64  # up to here a level has enough rows for a coefficient of its own
CACHED_ENTRIES = 2**23  # 64 MB of factors' values

TERM_COST = 1.0  # having one more term at all
VARIABLE_COST = 1.3  # choosing among about four variables
PAIR_COST = 0.5  # more for a power of a sum or difference, which plain powers can also make
STEP_COST = 2.0  # more for a step, besides choosing its place: few rules have one off parity
TABLE_COST = 1.5  # for each variable that indexes a table
REUSE_COST = 1.5  # the most that a factor costs once another term has paid for it

Kind = Literal["power", "above", "below", "equal"]
STEPS: tuple[Kind, Kind] = ("above", "below")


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
            return eval_legendre(int(self.at), values)
        if self.kind == "equal":
            return (values == self.at) * 1.0
        lead = values - self.at if self.kind == "above" else self.at - values
        return (1 + np.sign(lead)) / 2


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

    def factor_cost(self, factor: Factor) -> float:
        """What a factor costs the first time that it is used."""
        variable = self.variables[factor.variable]
        cost = VARIABLE_COST
        if variable.is_feature:
            cost += log(self._features) / 2
        if factor.kind == "power":
            return cost + PAIR_COST * (not variable.is_plain) + factor.at - 1
        if variable.parity is not None:
            if factor.at == variable.parity and factor.kind != "equal":
                return cost
            step = np.diff(variable.levels).min()
            if abs(factor.at - variable.parity) < 0.505 * step:  # ties go to one side
                return cost + 1
        return cost + STEP_COST + log(len(variable.levels))

    def cost(self, term: Term, paid: Container[Factor] = ()) -> float:
        """What a term costs, given the factors that other terms have ``paid`` for."""
        if term == Term():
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

    def values(self, index: int) -> Array:
        """The values of the variable at this place in the vocabulary."""
        if index not in self._values:
            self._values[index] = self.vocabulary.variables[index](self.codes)
        return self._values[index]

    def factor(self, factor: Factor) -> Array:
        """A factor's values."""
        if factor not in self._factors:
            if len(self._factors) * prod(self.shape) > CACHED_ENTRIES:
                self._factors.clear()
            self._factors[factor] = factor(self.values(factor.variable))
        return self._factors[factor]

    def columns(self, terms: Sequence[Term]) -> Array:
        """``[cells, terms]``: the product of each term's factors."""
        rows = np.empty((len(terms), *self.shape))
        for row, term in zip(rows, terms, strict=True):
            row[...] = reduce(np.multiply, map(self.factor, term.factors), np.ones(()))
        return rows.reshape(len(terms), prod(self.shape)).T

    def level(self, table: Sequence[int]) -> Array:
        """Each cell's joint level of some variables."""
        joint = np.zeros((), np.int64)
        for index in table:
            variable = self.vocabulary.variables[index]
            if index not in self._levels:
                self._levels[index] = variable.cuts.searchsorted(self.values(index))
            joint = joint * len(variable.levels) + self._levels[index]
        return joint
