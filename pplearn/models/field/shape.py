"""An increasing function of a standard score: a cubic spline whose slopes are exponentials.

Its knots are evenly spaced in asinh(score ÷ ``CORE``), so they are close where most bids are and
far apart in the tails. Past the outer knots it grows like a logarithm, so that a wild bid has
little pull.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array

CORE = 1.5  # the score within which the knots are about evenly spaced
NORMAL_REACH = 1.5  # in the warped score: the default shape is straight to 3.2 deviations
TABULATED = 8  # points in each cell of the table, which is then within 0.001 of the spline
FAR = 8.0  # in the warped score, past the outer knots: 3,000 times as far out as they are


@dataclass(frozen=True)
class ShapeBasis:
    """The basis of the function. It is 0 at a score of 0.

    Attributes:
        below: The number of cells below a score of 0.
        above: The number above.
        step: The width of a cell, in the warped score.
    """

    below: int
    above: int
    step: float

    @classmethod
    def covering(cls, low: float, high: float, step: float) -> "ShapeBasis":
        """The basis whose cells, of width ``step``, cover the scores from ``low`` to ``high``."""
        below, above = np.ceil(np.arcsinh(np.array([-low, high]) / CORE) / step)
        return cls(int(below), int(above), step)

    @property
    def size(self) -> int:
        """The number of slopes."""
        return self.below + self.above + 2

    @property
    def centres(self) -> Array:
        """``[size]``: the warped score at which each slope counts most."""
        return (np.arange(self.size) - self.below - 0.5) * self.step

    @property
    def normal(self) -> Array:
        """``[size]``: the log slopes of the identity, which gives a normal distribution."""
        return np.log(CORE * self.step * np.cosh(self.centres.clip(-NORMAL_REACH, NORMAL_REACH)))

    @cached_property
    def passed(self) -> Array:
        """``[cells, size]``: what each slope adds in full before a cell, less its part below 0."""
        earlier = np.tri(self.size - 2, self.size, -1)
        at_zero = earlier[self.below].copy()
        at_zero[self.below : self.below + 2] += (5 / 6, 1 / 6)
        return earlier - at_zero

    def table(self, slopes: Array) -> tuple[Array, Array]:
        """Scores ``[k]`` and the function there, close enough to be joined by straight lines."""
        cells = np.arange(-self.below * TABULATED, self.above * TABULATED + 1) / TABULATED
        inner = cells * self.step
        outer = np.linspace(0, FAR, 4 * TABULATED)[1:]
        warped = np.concatenate([inner[0] - outer[::-1], inner, inner[-1] + outer])
        scores = CORE * np.sinh(warped)
        return scores, ShapeAt(self, slopes, scores).heights


class ShapeAt:
    """The function at some scores, and its derivatives.

    Args:
        shape: The basis.
        slopes: ``[size]``: positive.
        scores: ``[n]``: finite.

    Attributes:
        heights: ``[n]``: the function.
        rates: ``[n]``: its derivative in the score.
    """

    def __init__(self, shape: ShapeBasis, slopes: Array, scores: Array) -> None:
        self._shape = shape
        self._slopes = slopes
        self._scores = scores
        positions = np.arcsinh(scores / CORE) / shape.step + shape.below
        inside = positions.clip(0, shape.size - 2 - 1e-9)
        self._cells = inside.astype(np.intp)
        self._outside = positions != inside
        self._into = into = inside - self._cells
        left = 1 - into

        # The three quadratic B-splines that are not 0 in a cell, and their integrals.
        self._bumps = np.stack([left * left / 2, 0.5 + into * left, into * into / 2])
        first = 1 - self._bumps[0] * left / 3
        last = self._bumps[2] * into / 3
        self._areas = np.stack([first, 1 + into - first - last, last])
        self._areas += self._bumps * (positions - inside)
        self._near = np.stack([slopes[offset:][self._cells] for offset in range(3)])

        self.heights = (shape.passed @ slopes)[self._cells] + (self._near * self._areas).sum(axis=0)
        self._per_cell = (self._near * self._bumps).sum(axis=0)
        self._radii = np.sqrt(scores * scores + CORE**2)
        self.rates = self._per_cell / (shape.step * self._radii)

    def bends(self) -> Array:
        """``[n]``: the derivative of log(``rates``) in the score."""
        first, middle, last = self._near
        change = (middle - first) * (1 - self._into) + (last - middle) * self._into
        change[self._outside] = 0
        per_radius = change / (self._per_cell * self._shape.step) - self._scores / self._radii
        return per_radius / self._radii

    def height_gradients(self) -> Array:
        """``[n, size]``: the derivatives of ``heights`` in the log slopes."""
        gradients = (self._shape.passed * self._slopes)[self._cells]
        return self._with_near(gradients, self._near * self._areas)

    def rate_gradients(self) -> Array:
        """``[n, size]``: the derivatives of log(``rates``) in the log slopes."""
        gradients = np.zeros((len(self._cells), self._shape.size))
        return self._with_near(gradients, self._near * self._bumps / self._per_cell)

    def _with_near(self, gradients: Array, parts: Array) -> Array:
        firsts = np.arange(len(self._cells)) * self._shape.size + self._cells
        for offset, part in enumerate(parts):
            gradients.reshape(-1)[firsts + offset] += part
        return gradients
