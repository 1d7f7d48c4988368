"""The likelihood of what a log shows of the best rival bids. Every auction is an interval.

With η the probit of winning, an exact bid has the density φ(η) η′, and an interval the probability
Φ(η at its keen end) - Φ(η at its lax end). The curvature leaves out the second derivatives of η,
whose expectation is 0, so it is never negative (the Gauss-Newton method).
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_ndtr

from ppenvs.core.checks import Array
from ppenvs.policies.win_curve import Bunch
from pplearn.models.field.evidence import Evidence
from pplearn.models.field.shape import ShapeAt, ShapeBasis

BLOCK_ROWS = 2048  # whose gradients stay in the processor's cache
LOG_ROOT_TAU = np.log(2 * np.pi) / 2
WIDEST_LOG_SPREAD = 30.0  # a trial step may go anywhere, and exp must not overflow


@dataclass(frozen=True)
class Parameters:
    """Where each part of the model lies in one vector.

    Attributes:
        columns: The number of columns of the design, all of which move the location and the
            competition.
        main: The positions of those that also move the spread.
        shape: The basis of the shape, whose log slopes follow.
        bunches: The bunches, whose log jumps come last.
    """

    columns: int
    main: Array
    shape: ShapeBasis
    bunches: tuple[Bunch, ...] = ()

    @cached_property
    def parts(self) -> dict[str, slice]:
        """The place of the ``location``, ``spread``, ``competition``, ``slopes`` and ``jumps``."""
        sizes = {
            "location": self.columns,
            "spread": len(self.main),
            "competition": self.columns,
            "slopes": self.shape.size,
            "jumps": len(self.bunches),
        }
        stops = np.cumsum(list(sizes.values())).tolist()
        return {
            name: slice(stop - size, stop)
            for (name, size), stop in zip(sizes.items(), stops, strict=True)
        }

    @property
    def size(self) -> int:
        """The length of the vector."""
        return self.parts["jumps"].stop


@dataclass(frozen=True)
class KeennessPoints:
    """One keenness in each of some auctions.

    Attributes:
        design: ``[n, columns]``.
        main: ``[n, main]``: its main columns.
        keenness: ``[n]``.
        passed: ``[n, bunches]``: the share of each bunch that lies below.
    """

    design: Array
    main: Array
    keenness: Array
    passed: Array


class Probits:
    """The probit of winning at some points, and its derivatives in the parameters.

    Args:
        parameters: The parts of the vector.
        vector: The parameters' values.
        points: The points.

    Attributes:
        scores: ``[n]``: the points' standard scores.
        values: ``[n]``: the probits.
    """

    def __init__(self, parameters: Parameters, vector: Array, points: KeennessPoints) -> None:
        self._parameters = parameters
        self._points = points
        part = {name: vector[place] for name, place in parameters.parts.items()}
        log_spreads = points.main @ part["spread"]
        self._spreads = np.exp(log_spreads.clip(-WIDEST_LOG_SPREAD, WIDEST_LOG_SPREAD))
        self.scores = (points.keenness - points.design @ part["location"]) / self._spreads
        self._shape = ShapeAt(parameters.shape, np.exp(part["slopes"]), self.scores)
        self._jumps = np.exp(part["jumps"])
        shifts = points.passed @ self._jumps - points.design @ part["competition"]
        self.values = self._shape.heights + shifts

    def log_rates(self) -> Array:
        """``[n]``: the logarithm of the probit's derivative in keenness."""
        return np.log(self._shape.rates / self._spreads)

    def gradients(self) -> Array:
        """``[n, size]``: the derivatives of ``values``."""
        rates, parts = self._shape.rates, self._parameters.parts
        rows = self._through_scores(rates, rates * self.scores)
        rows[:, parts["competition"]] = -self._points.design
        rows[:, parts["slopes"]] = self._shape.height_gradients()
        rows[:, parts["jumps"]] = self._points.passed * self._jumps
        return rows

    def rate_gradients(self) -> Array:
        """``[n, size]``: the derivatives of ``log_rates``."""
        bends = self._shape.bends()
        rows = self._through_scores(bends, bends * self.scores + 1)
        rows[:, self._parameters.parts["slopes"]] = self._shape.rate_gradients()
        return rows

    def _through_scores(self, by_score: Array, by_narrowing: Array) -> Array:
        points, parts = self._points, self._parameters.parts
        rows = np.zeros((len(by_score), self._parameters.size))
        rows[:, parts["location"]] = points.design * (-by_score / self._spreads)[:, None]
        rows[:, parts["spread"]] = points.main * -by_narrowing[:, None]
        return rows


class Totals:
    """A log likelihood that is being added up, with its gradient and negated second derivatives.

    Args:
        size: The number of parameters.
    """

    def __init__(self, size: int) -> None:
        self.value = 0.0
        self.gradient = np.zeros(size)
        self.curvature = np.zeros((size, size))

    def add(self, rows: Array, slopes: Array, weights: Array | None = None) -> None:
        """Add Σ slope × row to the gradient, and Σ weight × row rowᵀ to the curvature."""
        self.gradient += slopes @ rows
        weighted = rows if weights is None else rows * np.sqrt(weights)[:, None]
        self.curvature += weighted.T @ weighted


def log_density(probits: Array) -> Array:
    """The logarithm of the standard normal density."""
    return -probits * probits / 2 - LOG_ROOT_TAU


def log_between(low: Array, high: Array) -> Array:
    """log(Φ(``high``) - Φ(``low``)), accurately in both tails."""
    flipped = low > -high
    near = log_ndtr(np.where(flipped, -low, high))
    far = log_ndtr(np.where(flipped, -high, low))
    return near + np.log(-np.expm1(np.minimum(far - near, -1e-12)))


def one_sided(probits: Array, side: int) -> tuple[Array, Array, Array]:
    """log Φ(``side`` × ``probits``), its derivative, and its negated second derivative."""
    signed = side * probits
    log_chances = log_ndtr(signed)
    hazards = np.exp(log_density(signed) - log_chances)
    return log_chances, side * hazards, (hazards * (hazards + signed)).clip(0, 1)


class Likelihood:
    """The log likelihood of some evidence.

    Args:
        parameters: The parts of the vector.
        design: ``[n, columns]``.
        evidence: The auctions. A bid in a bunch counts only as being somewhere in that bunch.

    Attributes:
        open_ended: Blocks of the auctions with one finite end, and on which side of it the best
            rival was: 1 for below, -1 for above.
    """

    def __init__(self, parameters: Parameters, design: Array, evidence: Evidence) -> None:
        self.parameters = parameters
        low, high = evidence.low.copy(), evidence.high.copy()
        bunch_starts = []
        for bunch in parameters.bunches:
            starts = bunch.starts(evidence.contracts, evidence.reference, evidence.sign)
            stops = starts + (bunch.stop - bunch.start)
            inside = (low == high) & (low >= starts) & (low <= stops)
            low[inside], high[inside] = starts[inside], stops[inside]
            bunch_starts.append(starts)

        def points(rows: Array, ends: Array) -> KeennessPoints:
            passed = np.empty((len(rows), len(bunch_starts)))
            for index, bunch in enumerate(parameters.bunches):
                passed[:, index] = bunch.passed(ends[rows], bunch_starts[index][rows])
            columns = design[rows]
            return KeennessPoints(columns, columns[:, parameters.main], ends[rows], passed)

        exact = low == high
        bounded = np.isfinite(low) & np.isfinite(high) & ~exact
        self._exact = [points(rows, low) for rows in _blocks(exact)]
        self.open_ended = [(points(rows, high), 1) for rows in _blocks(np.isinf(low))]
        self.open_ended += [(points(rows, low), -1) for rows in _blocks(np.isinf(high))]
        self._bounded = [(points(rows, low), points(rows, high)) for rows in _blocks(bounded)]

    def at(self, vector: Array, derivatives: bool) -> Totals:
        """The log likelihood at ``vector``, with its derivatives if they are asked for."""
        totals = Totals(self.parameters.size)
        for points in self._exact:
            _add_exact(totals, Probits(self.parameters, vector, points), derivatives)
        for points, side in self.open_ended:
            _add_open(totals, Probits(self.parameters, vector, points), side, derivatives)
        for ends in self._bounded:
            low, high = (Probits(self.parameters, vector, points) for points in ends)
            _add_bounded(totals, low, high, derivatives)
        return totals


def _blocks(mask: Array) -> Iterator[Array]:
    rows = np.flatnonzero(mask)
    for start in range(0, len(rows), BLOCK_ROWS):
        yield rows[start : start + BLOCK_ROWS]


def _add_exact(totals: Totals, probits: Probits, derivatives: bool) -> None:
    totals.value += (log_density(probits.values) + probits.log_rates()).sum()
    if derivatives:
        totals.add(probits.gradients(), -probits.values)
        totals.add(probits.rate_gradients(), np.ones(len(probits.values)))


def _add_open(totals: Totals, probits: Probits, side: int, derivatives: bool) -> None:
    """The best rival was below the point if ``side`` is 1, and above it if -1."""
    log_chances, slopes, weights = one_sided(probits.values, side)
    totals.value += log_chances.sum()
    if derivatives:
        totals.add(probits.gradients(), slopes, weights)


def _add_bounded(totals: Totals, low: Probits, high: Probits, derivatives: bool) -> None:
    log_chances = log_between(low.values, high.values)
    totals.value += log_chances.sum()
    if not derivatives:
        return
    at_low = np.exp(log_density(low.values) - log_chances)
    at_high = np.exp(log_density(high.values) - log_chances)
    # As for an exact bid, the curvature is that of a shift of the interval and of its log width.
    lows, highs = low.gradients(), high.gradients()
    widths = np.maximum(high.values - low.values, 1e-12)
    shifts = at_high - at_low
    variances = 1 + at_low * low.values - at_high * high.values - shifts**2
    totals.add((lows + highs) / 2, shifts, (1 - variances).clip(0, 1))
    stretches = (highs - lows) / widths[:, None]
    growth = (at_high + at_low) * widths / 2
    totals.add(stretches, growth, np.maximum(growth, growth**2))
