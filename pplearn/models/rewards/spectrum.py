"""Features for rewards that no short formula fits: products of one wave along each axis.

An axis's waves run from the smoothest to the most wiggly, and a wave's place is called its degree.
A feature may also be signed by a gate, such as who has the higher action, which lets the reward
jump there. A spectrum gives each feature a prior variance, and so defines a Gaussian process.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import combinations, permutations
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from pplearn.models.rewards.terms import Factor, Points
from pplearn.models.variables import positions
from pplearn.models.views import ACTIONS, AXES, OWN_ACTION, RIVAL_ACTION, grids, group

MOST_WAVES = 12  # on an axis; finer shapes are left to the formula and the cells' residuals
MOST_CANDIDATES = 3000  # for each gate: several times what a fit can hold


class Candidates(NamedTuple):
    """Features, and a log-linear model of their prior variances.

    Attributes:
        gates: ``[features]``: each one's gate, where 0 is none.
        degrees: ``[features, axes]``: its wave along each axis.
        baseline: ``[features]``: its log variance before any data.
        traits: ``[features, traits]``: what moves that, each times a standard normal effect.
    """

    gates: Array
    degrees: Array
    baseline: Array
    traits: Array


@dataclass(frozen=True)
class Spectrum:
    """The candidate features of one game.

    Attributes:
        waves: For each axis, ``[levels, waves]``, each with a mean square of 1.
        gates: Steps at which the reward may jump.
        candidates: The products of those.
    """

    waves: Sequence[Array]
    gates: Sequence[Factor]
    candidates: Candidates

    def _signs(self, points: Points) -> list[Array]:
        return [np.ones(()), *(2 * points.factor(gate) - 1 for gate in self.gates)]

    def columns(self, features: Array, dtype: type = float) -> Callable[[Points], Array]:
        """The function that gives some of the candidates ``[cells, features]`` at listed cells."""
        # Many features share their part along the actions, and many share the rest.
        degrees = self.candidates.degrees[features].T
        gates = self.candidates.gates[features]
        (gate, *state_waves), state = group([gates, *degrees[list(AXES.state)]])
        action_waves, action = group(list(degrees[list(ACTIONS)]))
        chosen = zip(self.waves, [*state_waves, *action_waves], strict=True)
        by_level = [waves.T[degree].astype(dtype) for waves, degree in chosen]

        def at(points: Points) -> Array:
            signs = [np.broadcast_to(sign, points.shape) for sign in self._signs(points)]
            along = [each.take(code, 1) for each, code in zip(by_level, points.codes, strict=True)]
            states: Array = np.array(signs, dtype)[gate]
            for axis in AXES.state:
                states *= along[axis]
            rows = states[state]
            rows *= (along[OWN_ACTION] * along[RIVAL_ACTION])[action]
            return rows.T

        return at

    def _by_gate(
        self, points: Points, features: Array, coefficients: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        """Each gate's sign, with its features' degrees ``[axes, K]`` and their coefficients."""
        for gate, sign in enumerate(self._signs(points)):
            own = self.candidates.gates[features] == gate
            if own.any():
                yield sign, self.candidates.degrees[features[own]].T, coefficients[own]

    def tables(self, points: Points, features: Array, coefficients: Array) -> Array:
        """``[count, ...]``: the sums with ``[features, count]`` coefficients, on an open mesh."""
        count = coefficients.shape[1]
        total = np.zeros((count, *points.shape))
        for sign, degrees, own in self._by_gate(points, features, coefficients):
            table = np.zeros((*(degrees.max(axis=1) + 1), count))
            table[tuple(degrees)] = own
            # Each product sums over the first axis, and puts that axis's levels last.
            for waves, codes in zip(self.waves, points.codes, strict=True):
                table = np.tensordot(table, waves[codes.ravel(), : len(table)], (0, 1))
            if sign.ndim:
                table *= sign
            total += table
        return total

    def _along(self, points: Points, axes: Sequence[int], degrees: Iterable[Array]) -> Array:
        """``[..., K]``: at some cells, K products of one wave on each of these axes."""
        chosen = zip(axes, degrees, strict=True)
        factors = (self.waves[axis][:, degree][points.codes[axis]] for axis, degree in chosen)
        return reduce(np.multiply, factors)

    def lines(self, points: Points, features: Array, coefficients: Array, axis: int) -> Array:
        """``[lines, levels]``: the sum with ``[features]`` coefficients, on lines along one axis.

        The codes are ``[1, levels]`` on that axis, and ``[lines, 1]`` on the others.
        """
        others = [other for other in range(len(self.waves)) if other != axis]
        total = np.zeros(points.shape)
        for sign, degrees, own in self._by_gate(points, features, coefficients):
            across = self._along(points, others, degrees[others])[:, 0]
            along = self._along(points, [axis], degrees[[axis]])[0]
            total += sign * (across @ (own * along).T)
        return total

    def products(
        self, points: Points, features: Array, coefficients: Array, tolerance: float
    ) -> list[list[Array]]:
        """A sum of features as a few products of a state's table, the actions' table and a sign.

        The waves are orthonormal, so the singular values of the coefficients, arranged by their
        waves in the state and in the actions, are the products' root mean squares.

        Args:
            points: An open mesh.
            features: ``[features]``: some of the candidates.
            coefficients: ``[features]``.
            tolerance: The root mean square below which a product is left out.

        Returns:
            Each product's factors, which broadcast to the mesh.
        """
        products = []
        for sign, degrees, own in self._by_gate(points, features, coefficients):
            state_waves, rows = group(list(degrees[list(AXES.state)]))
            action_waves, columns = group(list(degrees[list(ACTIONS)]))
            matrix = np.zeros((rows.max() + 1, columns.max() + 1))
            matrix[rows, columns] = own
            left, sizes, right = np.linalg.svd(matrix, full_matrices=False)
            kept = sizes > tolerance
            states = np.inner((left * sizes).T[kept], self._along(points, AXES.state, state_waves))
            actions = np.inner(right[kept], self._along(points, ACTIONS, action_waves))
            signs = [sign] if sign.ndim else []
            products += [[*pair, *signs] for pair in zip(states, actions, strict=True)]
        return products


def _distances(points: Array) -> Array:
    return np.linalg.norm(points[:, None] - points, axis=2)


def _simplest(sizes: Sequence[int]) -> Array:
    """``[features, axes]``: the lowest degrees, for axes with these numbers of waves."""
    degrees = np.indices(sizes).reshape(len(sizes), -1).T
    return degrees[np.argsort(np.prod(degrees + 1, axis=1), kind="stable")[:MOST_CANDIDATES]]


def _total(traits: Array) -> Array:
    return traits.sum(axis=1, keepdims=True)


def _crossed(first: Array, second: Array) -> Array:
    return (first[:, :, None] * second[:, None, :]).reshape(len(first), -1)


def _spline_waves(grid: Grid) -> Array:
    """A constant, the lines, and then a smoothing spline's curves (Demmler and Reinsch, 1975)."""
    size, points = len(grid), positions(grid)
    directions, strengths, _ = np.linalg.svd(points, full_matrices=False)
    lines = np.c_[np.full(size, size**-0.5), directions[:, strengths > 1e-9]]
    remainder = np.eye(size) - lines @ lines.T
    _, curves = np.linalg.eigh(remainder @ _distances(points) ** 3 @ remainder)
    return np.c_[lines, curves[:, ::-1]][:, :size] * np.sqrt(size)


@lru_cache(maxsize=4)
def _candidates(sizes: tuple[int, ...], gate_count: int) -> Candidates:
    simplest = _simplest(sizes)
    gates = np.repeat(np.arange(1 + gate_count), len(simplest))
    degrees = np.tile(simplest, (1 + gate_count, 1))

    axes = np.arange(len(sizes))
    varies = (degrees > 0).astype(np.float32)
    curves = (degrees > 1).astype(np.float32)
    excess = (degrees - 1).clip(0).astype(np.float32)
    logs = np.log1p(excess)
    gate = np.eye(1 + gate_count, dtype=np.float32)[gates]
    subset = np.eye(2 ** len(axes), dtype=np.float32)[(degrees > 0) @ 2**axes]
    pairs = np.transpose([varies[:, i] * varies[:, j] for i, j in combinations(axes, 2)])
    bends = np.transpose([curves[:, i] * varies[:, j] for i, j in permutations(axes, 2)])

    # Each trait comes with the deviation by which games are expected to differ in its effect on a
    # log variance. Broad traits get the most: a game may have no jump at all, and with private
    # values the two types never interact. Traits that multiply a degree get the least.
    deviations = [
        (_total(gate), 3.0),
        (gate, 3.0),
        (pairs, 2.25),
        (subset, 1.5),
        (varies, 1.5),
        (curves, 1.5),
        (_crossed(gate, varies), 1.5),
        (_total(logs), 1.5),
        (logs, 1.0),
        (_total(varies), 1.0),
        (_total(curves), 1.0),
        (_crossed(gate, _total(logs)), 1.0),
        (bends, 0.9),
        (_crossed(gate, curves), 0.9),
        (_crossed(gate, subset), 0.9),
        (_total(excess), 0.4),
        (excess, 0.2),
    ]
    traits = np.hstack([values * deviation for values, deviation in deviations])
    # Before any data, the variances fall as the cube of each degree, and add up to about 1.
    baseline = -2.0 - 1.2 * varies.sum(axis=1) - 3.0 * logs.sum(axis=1) - (gates > 0)
    return Candidates(gates, degrees, baseline.astype(float), traits[:, traits.any(axis=0)])


def make_spectrum(spec: Spec, gates: Sequence[Factor], coarse: bool = False) -> Spectrum:
    """The spectrum of a game, which can learn which axes interact and which are linear.

    Args:
        spec: A game of two whose grids can be listed.
        gates: Steps at which the reward may jump.
        coarse: Whether to keep to the smoother half of each axis's waves.
    """
    waves = []
    for grid in grids(spec):
        most = max(2, len(grid) // 2) if coarse else len(grid)
        waves.append(_spline_waves(grid)[:, : min(most, MOST_WAVES)])
    sizes = tuple(each.shape[1] for each in waves)
    return Spectrum(waves, gates, _candidates(sizes, len(gates)))
