"""The numbers that a reward may depend on.

Nothing here knows a game's name. The variables are the values of the context, the types and the
actions, and the sums and differences that economic rules tend to turn on.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import inf, prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, ProductGrid, spaced_codes
from ppenvs.core.spec import Spec
from pplearn.models.views import (
    ACTIONS,
    CONTEXT,
    OWN_ACTION,
    OWN_TYPE,
    RIVAL_ACTION,
    RIVAL_TYPE,
    TYPES,
    grids,
)

MOST_LEVELS = 512  # a finer variable is binned for steps and tables, to bound the search's time
MOST_THRESHOLD_LEVELS = 96  # likewise for an action against a context, as there are many such
# How fast a threshold on the actions may move with the context, in spans of each. Neighbours are
# close enough that the nearest one misplaces the threshold by about a tenth of the actions' span.
SLOPES = (-1, -0.7, -0.5, -0.3, -0.15, 0.15, 0.3, 0.5)
INDEX_SLOPES = (-0.3, 0.3)  # fewer, because there may be several indices
SAME_UNITS = (0.2, 20)  # ratios of spans within which a context may be in the actions' units
CONTEST_LEVELS = 12  # of each of its four parts, from which a contest's own levels are taken
DECIMALS = 9  # values that agree this far are equal, whatever rounding their sums met


def _numbers(column: Array) -> Array:
    """A column's values as numbers. Text counts by its sorted position."""
    try:
        numbers = column.astype(float)
    except ValueError:
        numbers = np.full(len(column), np.nan)
    if np.isfinite(numbers).all():
        return numbers
    return np.unique(column, return_inverse=True)[1].astype(float)


def coordinates(grid: Grid) -> list[Array]:
    """A number for each code of each component of a grid. Bare codes are spread over [0, 1]."""
    if isinstance(grid, ProductGrid):
        return [coordinates(axis)[0] for axis in grid.axes]
    columns = []
    for column in grid.values.reshape(len(grid), -1).T:
        numbers = _numbers(column)
        distinct = np.unique(numbers)
        if np.array_equal(distinct, np.arange(len(distinct))):
            numbers = numbers / (numbers.max() or 1)
        columns.append(numbers)
    return columns


def _thinned(levels: Array, most: int = MOST_LEVELS) -> Array:
    """At most ``most`` of some sorted levels, the ends among them."""
    return levels[spaced_codes(len(levels), most)]


@dataclass(frozen=True, eq=False)
class Component:
    """One component of one axis's values.

    Attributes:
        axis: The axis.
        values: The component's value at each of its levels.
        stride: The number of consecutive codes that share a level.
    """

    axis: int
    values: Array
    stride: int = 1

    def __call__(self, codes: Sequence[Array]) -> Array:
        """The values at cells with these codes."""
        return self.values[codes[self.axis] // self.stride % len(self.values)]

    def scaled(self, codes: Sequence[Array]) -> Array:
        """The same, moved onto [-1, 1]."""
        return 2 * (self(codes) - self.values.min()) / np.ptp(self.values) - 1


def components(grid: Grid, axis: int) -> list[Component]:
    """The components of the grid of ``axis`` that are not constant."""
    sizes = grid.sizes if isinstance(grid, ProductGrid) else ()
    return [
        Component(axis, values, stride=prod(sizes[place + 1 :]))
        for place, values in enumerate(coordinates(grid))
        if np.ptp(values) > 0
    ]


def positions(grid: Grid) -> Array:
    """``[levels, components]``: a listed grid's values, each component centred and spanning 1."""
    codes = [np.arange(len(grid))]
    columns = [component(codes) for component in components(grid, axis=0)]
    points = np.reshape(columns, (len(columns), len(grid))).T
    return (points - points.mean(axis=0)) / np.ptp(points, axis=0)


class Variable:
    """A component, or ``first + weight * second``, scaled to [-1, 1].

    Attributes:
        parts: Each component with its weight.
        axes: The axes that it depends on.
        levels: Its sorted values, or some of them if there are many.
        cuts: The midpoints between the levels.
        parity: Where the two sides of a difference are equal. None for any other variable.
    """

    def __init__(
        self,
        first: "Component | Index",
        second: "Component | Index | None" = None,
        weight: float = -1,
    ) -> None:
        self.parts = [(first, 1.0)] if second is None else [(first, 1.0), (second, weight)]
        self.axes = frozenset(part.axis for part, _ in self.parts)
        addends = [scale * _thinned(np.unique(part.values)) for part, scale in self.parts]
        raw = np.unique(reduce(np.add.outer, addends))
        self._middle = (raw[-1] + raw[0]) / 2
        self._half = (raw[-1] - raw[0]) / 2
        most = MOST_THRESHOLD_LEVELS if self.is_threshold else MOST_LEVELS
        self.levels = _thinned(np.unique(self._scaled(raw)), most)
        self.cuts = (self.levels[1:] + self.levels[:-1]) / 2
        is_difference = second is not None and weight == -1
        self.parity = float(self._scaled(np.zeros(()))) if is_difference else None

    @cached_property
    def step(self) -> float:
        """The least distance between two levels."""
        return float(np.diff(self.levels).min())

    @property
    def is_plain(self) -> bool:
        """Whether it has one part."""
        return len(self.parts) == 1

    @property
    def is_feature(self) -> bool:
        """Whether it depends on the context alone."""
        return self.axes == {CONTEXT}

    @property
    def is_threshold(self) -> bool:
        """Whether it sets an action against the context."""
        return CONTEXT in self.axes and not self.is_plain

    def _scaled(self, raw: Array) -> Array:
        return np.round((raw - self._middle) / self._half, DECIMALS)

    def __call__(self, codes: Sequence[Array]) -> Array:
        """The values at cells with these codes."""
        addends = [weight * part(codes) for part, weight in self.parts]
        return self._scaled(reduce(np.add, addends))


def score_parts(own_type: Array, action: Array) -> Array:
    """``[3, ...]``: what a player's score is a weighted sum of."""
    return np.array(np.broadcast_arrays(action, own_type, own_type * action))


class Contest(Variable):
    """Player 0's score less the rival's, scaled to lie within [-1, 1].

    Args:
        parts: The two types and then the two actions.
        weights: ``[3]``: the weights of the ``score_parts``.
    """

    def __init__(self, parts: Sequence[Component], weights: Array) -> None:
        self.parts = [(part, 1.0) for part in parts]
        self.axes = frozenset(part.axis for part in parts)
        self.parity = 0.0
        self._components = parts
        self._weights = weights
        codes = [part.stride * spaced_codes(len(part.values), CONTEST_LEVELS) for part in parts]
        values = np.unique(self(np.ix_(np.arange(1), *codes)))
        self.levels = np.union1d(_thinned(values, MOST_THRESHOLD_LEVELS), [self.parity])
        self.cuts = (self.levels[1:] + self.levels[:-1]) / 2

    def __call__(self, codes: Sequence[Array]) -> Array:
        """The values at cells with these codes."""
        x0, x1, a0, a1 = (part.scaled(codes) for part in self._components)
        ours = np.tensordot(self._weights, score_parts(x0, a0), 1)
        theirs = np.tensordot(self._weights, score_parts(x1, a1), 1)
        return np.round((ours - theirs) / (2 * np.abs(self._weights).sum()), DECIMALS)


class Index:
    """A weighted sum of the context's features, kept within the values that it has at ``codes``."""

    axis = CONTEXT

    def __init__(
        self, features: Sequence[Variable], weights: Array, codes: Sequence[Array]
    ) -> None:
        self._parts = [pair for pair in zip(features, weights, strict=True) if pair[1]]
        self.values = np.array([-inf, inf])
        self.values = _thinned(np.unique(self(codes)))

    def __call__(self, codes: Sequence[Array]) -> Array:
        """The values at cells with these codes."""
        total = sum(weight * feature(codes) for feature, weight in self._parts)
        return np.clip(total, self.values[0], self.values[-1])


def _thresholds(action: Component, context: Component | Index) -> list[Variable]:
    """An action against a context that may set a threshold on it, such as a reserve price."""
    unit = np.ptp(action.values) / np.ptp(context.values)
    if isinstance(context, Index):
        return [Variable(action, context, slope * unit) for slope in INDEX_SLOPES]
    slopes = [slope * unit for slope in SLOPES]
    if SAME_UNITS[0] < unit < SAME_UNITS[1] and unit != 1:
        slopes.append(-1)
    return [Variable(action, context, slope) for slope in slopes]


def variables(spec: Spec, factored: bool = False, indices: Sequence[Index] = ()) -> list[Variable]:
    """The variables of a game of two.

    Args:
        spec: The game.
        factored: Whether to keep to those that leave a payoff a sum of Kronecker terms.
        indices: Sums of the context's features that were found to matter.
    """
    parts = [components(grid, axis) for axis, grid in enumerate(grids(spec))]
    found = [Variable(component) for axis in parts for component in axis]
    found += map(Variable, indices)

    differences = [(OWN_TYPE, OWN_ACTION), (RIVAL_TYPE, RIVAL_ACTION), ACTIONS, TYPES]
    pairs = [(*pair, -1) for pair in differences] + [(*TYPES, 1), (*ACTIONS, 1)]
    if not factored:
        pairs += [(OWN_TYPE, RIVAL_ACTION, -1), (RIVAL_TYPE, OWN_ACTION, -1)]
    for first, second, sign in pairs:
        if len(parts[first]) == len(parts[second]):
            matched = zip(parts[first], parts[second], strict=True)
            found += [Variable(one, other, sign) for one, other in matched]

    # With up to three contexts, steps in the context do the same work as thresholds.
    few_features = len(parts[CONTEXT]) <= 2 and len(spec.contexts) > 3
    setters: Sequence[Component | Index] = parts[CONTEXT] if few_features else indices
    for context in setters:
        for axis in ACTIONS:
            if parts[axis]:
                found += _thresholds(parts[axis][0], context)
    return found
