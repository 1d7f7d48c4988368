"""The vocabulary of the regression: variables, the factors made from them, and products of factors.

Nothing here knows a game's name. The variables are the context's, types' and actions' own values (text
counts by its sorted position) and the differences and sums that economic rules tend to turn on.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import combinations, combinations_with_replacement
from math import inf, log, prod
from typing import Any, NamedTuple

import numpy as np
from scipy.special import eval_legendre

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, ProductGrid, spaced_codes
from ppenvs.core.spec import Spec

MOST_LEVELS = 512  # a variable with more distinct values is binned for steps and tables
MOST_DEGREE = 7
SLOPES = (-1, -0.7, -0.5, -0.3, -0.15, 0.15, 0.3, 0.5)
INDEX_SLOPES = (-0.3, 0.3)
REUSE = 1.5  # the most that a factor costs once another term has paid for it


def coordinates(grid: Grid) -> list[Array]:
    """A number for each code of each component of a grid. Labels and bare codes are spread over [0, 1]."""
    if isinstance(grid, ProductGrid):
        return [coordinates(axis)[0] for axis in grid.axes]
    columns = []
    for column in grid.values.reshape(len(grid), -1).T:
        try:
            numbers = column.astype(float)
        except ValueError:
            numbers = np.full(len(column), np.nan)
        if not np.isfinite(numbers).all():
            numbers = np.unique(column, return_inverse=True)[1].astype(float)
        counting = np.array_equal(
            np.unique(numbers), np.arange(min(numbers.max() + 1, len(numbers) + 1))
        )
        columns.append(numbers / (numbers.max() or 1) if counting else numbers)
    return columns


@dataclass(frozen=True, eq=False)
class Component:
    """One component of one axis's values."""

    axis: int
    values: Array
    stride: int = 1

    def __call__(self, codes: Sequence[Array]) -> Array:
        return self.values[codes[self.axis] // self.stride % len(self.values)]


def components(grid: Grid, axis: int) -> list[Component]:
    sizes = grid.sizes if isinstance(grid, ProductGrid) else ()
    found = [
        Component(axis, values, prod(sizes[k + 1 :])) for k, values in enumerate(coordinates(grid))
    ]
    return [component for component in found if np.ptp(component.values) > 0]


def _spread(levels: Array, most: int = MOST_LEVELS) -> Array:
    """At most ``most`` of some sorted levels, the ends among them."""
    return levels[spaced_codes(len(levels), most)]


class Variable:
    """A component, or a sum or difference of two, scaled to [-1, 1]."""

    def __init__(
        self,
        first: "Component | Index",
        second: "Component | Index | None" = None,
        sign: float = -1,
    ) -> None:
        self.parts = [(first, 1)] if second is None else [(first, 1), (second, sign)]
        self.axes = frozenset(part.axis for part, _ in self.parts)
        raw = np.unique(
            reduce(
                np.add.outer,
                (weight * _spread(np.unique(part.values)) for part, weight in self.parts),
            )
        )
        self._middle, self._half = (raw[-1] + raw[0]) / 2, (raw[-1] - raw[0]) / 2
        levels = np.unique(self._scaled(raw))
        most = 96 if 0 in self.axes and second is not None else MOST_LEVELS
        self.levels = _spread(levels, most)
        self.cuts = (self.levels[1:] + self.levels[:-1]) / 2
        self.parity = (
            float(self._scaled(np.float64(0))) if second is not None and sign == -1 else None
        )
        """Where the two sides of a difference are equal."""

    def _scaled(self, raw: Any) -> Array:
        return np.round((raw - self._middle) / self._half, 9)

    def __call__(self, codes: Sequence[Array]) -> Array:
        return self._scaled(sum(weight * part(codes) for part, weight in self.parts))


class Index:
    """A weighted sum of the context's features, kept within the values that it has at ``codes``."""

    axis = 0

    def __init__(
        self, features: Sequence[Variable], weights: Array, codes: Sequence[Array]
    ) -> None:
        self._parts = [
            (feature, weight) for feature, weight in zip(features, weights, strict=True) if weight
        ]
        self.values = np.array([-inf, inf])
        self.values = _spread(np.unique(self(codes)))

    def __call__(self, codes: Sequence[Array]) -> Array:
        return np.clip(
            sum(weight * feature(codes) for feature, weight in self._parts), *self.values[[0, -1]]
        )


def variables(spec: Spec, factored: bool = False, indices: Sequence[Index] = ()) -> list[Variable]:
    """With ``factored``, only those that keep a two-player payoff a sum of Kronecker terms."""
    parts = [
        components(grid, axis)
        for axis, grid in enumerate((spec.contexts, *spec.types, *spec.actions))
    ]
    found = [Variable(component) for axis in parts for component in axis]
    found += map(Variable, indices)
    seats, players = range(1, 1 + spec.players), spec.players
    pairs = [(seat, seat + players, -1) for seat in seats]
    if players <= 4:
        pairs += [
            (i + shift, j + shift, -1) for shift in (players, 0) for i, j in combinations(seats, 2)
        ]
    if players == 2:
        pairs += [(1, 2, 1), (3, 4, 1)] + ([] if factored else [(1, 4, -1), (2, 3, -1)])
    for first, second, sign in pairs:
        if len(parts[first]) == len(parts[second]):
            found += [
                Variable(a, b, sign) for a, b in zip(parts[first], parts[second], strict=True)
            ]
    # A context often sets a threshold on the actions, such as a reserve price, in its own units or others.
    for context in parts[0] if len(parts[0]) <= 2 and len(spec.contexts) > 3 else indices:
        for action in (action for axis in parts[1 + players : 3 + players] for action in axis[:1]):
            unit = np.ptp(action.values) / np.ptp(context.values)
            slopes = [slope * unit for slope in (INDEX_SLOPES if indices else SLOPES)]
            if not indices and 0.2 < unit < 20 and unit != 1:
                slopes.append(-1)
            found += [Variable(action, context, slope) for slope in slopes]
    return found


class Factor(NamedTuple):
    """A Legendre polynomial of a variable, a step that is one half at its threshold, or one of its levels."""

    variable: int
    kind: str  # "power", "above", "below" or "equal"
    at: float

    def __call__(self, values: Array) -> Array:
        if self.kind == "power":
            return eval_legendre(int(self.at), values)
        if self.kind == "equal":
            return (values == self.at) * 1.0
        return (1 + np.sign(values - self.at if self.kind == "above" else self.at - values)) / 2


class Term(NamedTuple):
    """A product of factors with one coefficient, or with one for each joint level of the ``table`` variables."""

    factors: tuple[Factor, ...] = ()
    table: tuple[int, ...] = ()

    def times(self, factor: Factor) -> "Term":
        return Term(tuple(sorted((*self.factors, factor))), self.table)


class Vocabulary:
    """The variables of one game, with each term's size and its cost: minus the log of its prior odds."""

    def __init__(
        self, spec: Spec, factored: bool = False, thrift: float = 1.0, indices: Sequence[Index] = ()
    ) -> None:
        self.thrift = thrift
        self.players = spec.players
        self.variables = variables(spec, factored, indices)
        self.factored = factored
        features = sum(variable.axes == {0} for variable in self.variables)
        self._choice = [1.3 + (log(features) / 2 if v.axes == {0} else 0) for v in self.variables]

    def factor_cost(self, factor: Factor) -> float:
        variable, choice = self.variables[factor.variable], self._choice[factor.variable]
        if factor.kind == "power":
            return choice + (len(variable.parts) - 1) * 0.5 + factor.at - 1
        if (
            variable.parity is not None
            and abs(factor.at - variable.parity) <= 1.01 * np.diff(variable.levels).min() / 2
        ):
            return choice + (0 if factor.at == variable.parity and factor.kind != "equal" else 1)
        return choice + 2 + log(len(variable.levels))

    def cost(self, term: Term, paid: Container[Factor] = ()) -> float:
        costs = (
            min(self.factor_cost(factor), REUSE if factor in paid else inf)
            for factor in term.factors
        )
        parts = sum(costs) + 1.5 * len(term.table)
        return self.thrift * (1 + parts) if parts else 0.0

    def size(self, term: Term) -> int:
        return prod(len(self.variables[index].levels) for index in term.table)

    def polynomials(self, degree: int, contexts: bool = True, gated: bool = True) -> list[Term]:
        """Products of the plain variables up to a degree, alone and times who has the higher action."""
        plain = [
            i
            for i, v in enumerate(self.variables)
            if len(v.parts) == 1 and (contexts or v.axes != {0})
        ]
        products = (
            each
            for total in range(degree + 1)
            for each in combinations_with_replacement(plain, total)
        )
        terms = [
            Term(tuple(Factor(i, "power", each.count(i)) for i in sorted(set(each))))
            for each in products
        ]
        gates = [
            Factor(i, kind, v.parity)
            for i, v in enumerate(self.variables)
            if gated and v.parity is not None and min(v.axes) > self.players
            for kind in ("above", "below")
        ]
        return terms + [term.times(gate) for gate in gates[:2] for term in terms]

    def factors(self, index: int) -> list[Factor]:
        """Every factor that a variable can give."""
        variable = self.variables[index]
        levels, cuts = variable.levels.tolist(), variable.cuts.tolist()
        if 0 in variable.axes and len(variable.parts) > 1:
            return [Factor(index, kind, at) for kind in ("above", "below") for at in cuts]
        found = [
            Factor(index, "power", degree)
            for degree in range(1, min(len(levels) - 1, MOST_DEGREE) + 1)
        ]
        ties = levels[1:-1] if variable.parity is not None and len(levels) <= 64 else []
        ties = sorted({*ties, *([variable.parity] if variable.parity in levels else [])})
        found += [Factor(index, kind, at) for kind in ("above", "below") for at in cuts + ties]
        return found + [
            Factor(index, "equal", at) for at in (levels[1:-1] if len(levels) <= 64 else ties)
        ]


class Points:
    """Terms evaluated at some cells. The codes are columns, or an open mesh that broadcasts."""

    def __init__(self, vocabulary: Vocabulary, codes: Sequence[Array]) -> None:
        self.vocabulary = vocabulary
        self.shape = np.broadcast_shapes(*map(np.shape, codes))
        self.codes = codes
        self._values: dict[int, Array] = {}
        self._levels: dict[int, Array] = {}
        self._factors: dict[Factor, Array] = {}

    def values(self, index: int) -> Array:
        if index not in self._values:
            self._values[index] = self.vocabulary.variables[index](self.codes)
        return self._values[index]

    def factor(self, factor: Factor) -> Array:
        if factor not in self._factors:
            if len(self._factors) * prod(self.shape) > 2**23:
                self._factors.clear()
            self._factors[factor] = factor(self.values(factor.variable))
        return self._factors[factor]

    def product(self, term: Term) -> Array:
        """The product of a term's factors."""
        return reduce(np.multiply, map(self.factor, term.factors), np.ones(()))

    def columns(self, terms: Sequence[Term]) -> Array:
        """``[cells, terms]``."""
        rows = np.empty((len(terms), *self.shape))
        for row, term in zip(rows, terms, strict=True):
            row[...] = self.product(term)
        return rows.reshape(len(terms), prod(self.shape)).T

    def level(self, table: Sequence[int]) -> Any:
        """Each cell's joint level of some variables."""
        joint: Any = 0
        for index in table:
            variable = self.vocabulary.variables[index]
            if index not in self._levels:
                self._levels[index] = variable.cuts.searchsorted(self.values(index))
            joint = joint * len(variable.levels) + self._levels[index]
        return joint
