"""What the integer codes of contexts, types and actions mean."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from math import prod
from numbers import Number
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, Json, Values, finite, require_memory
from ppenvs.core.limits import MOST_FEATURE_CONTEXTS

Codes = Array | int
"""Positions on a grid."""
Context = Values | tuple[Values, ...]
"""A raw context, or the components of one that is a vector."""

SLACK_STEPS = 10
"""A number may lie a step beyond a grid's ends, or a tenth of its span if that is more. Anything
further is likelier to be in the wrong unit than to be a new case."""
ROUNDING = 1e-9
"""The relative slack that a grid of one value allows."""
LABELS_SHOWN = 8
"""Known labels that fit in one line of an error."""


def spaced_codes(size: int, most: int) -> Array:
    """At most ``most`` of the codes below ``size``, evenly spaced, the ends among them."""
    return np.unique(np.linspace(0, size - 1, most).astype(np.int64))


def middle_codes(size: int, most: int) -> Array:
    """At most ``most`` of the codes below ``size``, one from the middle of each equal stretch."""
    count = min(size, most)
    return (2 * np.arange(count) + 1) * size // (2 * count)


def round_lattice(values: Array, most: int) -> Array:
    """Evenly spaced round numbers, which do not show which of them occurred.

    The step is 1, 2 or 5 times a power of ten: the largest that hits every value, if ``most``
    allows one, and otherwise the smallest that it allows.

    Args:
        values: The numbers ``[n]`` to be covered.
        most: The greatest number of points, which must be over 3.

    Returns:
        Increasing multiples of the step, from at most the least value to at least the greatest.
    """
    low, high = values.min(), values.max()
    least_step = ((high - low) or 1.0) / (most - 3)  # rounding outwards adds a point at each end
    exponent = int(np.floor(np.log10(least_step)))
    powers = 10.0 ** np.arange(exponent, exponent + len(str(most)))  # up to the whole span
    steps = np.outer(powers, [1, 2, 5]).ravel()
    steps = steps[steps >= least_step]
    hitting = [step for step in steps if np.allclose(values / step, np.rint(values / step), rtol=0)]
    step = hitting[-1] if hitting else steps[0]
    first, last = np.round([low / step, high / step], 6)  # so that 0.3 / 0.1 is 3
    multiples = np.arange(np.floor(first), np.ceil(last) + 1)
    return np.round(multiples * step, -exponent)


class Grid:
    """A finite list of values, each known by its position: its code.

    Args:
        values: Numbers or text ``[N]``, or vectors ``[N, K]`` such as bids of several parts.
        edges: If each value stands for a bin, the bins' edges ``[N + 1]``, closed on the left.
        names: The names of the vectors' components.
        parts: The grid of each component that was binned, by its name.

    Raises:
        ValueError: The values are empty, of another shape, or not finite.
    """

    def __init__(
        self,
        values: ArrayLike,
        edges: ArrayLike | None = None,
        names: Sequence[str] = (),
        parts: Mapping[str, "Grid"] | None = None,
    ) -> None:
        array = np.array(values)
        if array.dtype.kind == "O":
            array = np.array(array.tolist())
        if array.ndim not in (1, 2) or array.size == 0:
            raise ValueError(
                f"a grid is a non-empty list of values or of vectors, not shape {array.shape}"
            )
        if array.dtype.kind in "iuf":
            finite("a grid", array)
        elif array.dtype.kind != "b":
            array = array.astype(str)
        array.flags.writeable = False
        self._values = array
        self.edges = None if edges is None else finite("bin edges", edges)
        self.names = tuple(names)
        self.parts = dict(parts or {})

    @property
    def values(self) -> Array:
        """Every value, ``[N]`` or ``[N, K]``. The array is read-only."""
        return self._values

    @property
    def numeric(self) -> bool:
        """Whether the values are numbers or truth values, and not text."""
        return self._values.dtype.kind in "iufb"

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Grid) and self.to_json() == other.to_json())

    def take(self, codes: ArrayLike | slice) -> Array:
        """The values of ``codes``, in their shape. Vectors add a last axis."""
        return np.asarray(self._values[codes])  # type: ignore[index]

    def raw(self, codes: Codes) -> Array | tuple[Array, ...]:
        """The values of ``codes`` as rules take them.

        Args:
            codes: Codes of any shape.

        Returns:
            An array of that shape, or a tuple of them with each component of the vectors.
        """
        values = self.take(codes)
        if values.ndim == getattr(codes, "ndim", 0):
            return values
        return tuple(map(np.asarray, np.moveaxis(values, -1, 0)))

    def features(self, codes: ArrayLike | slice = slice(None)) -> Array:
        """The values of ``codes`` as floats ``[n, K]``. The grid must be numeric."""
        values = self.take(codes).astype(np.float64)
        return values.reshape(len(values), prod(values.shape[1:]))

    def select(self, codes: Array) -> "Grid":
        """The grid of just these codes, with no bins."""
        return Grid(self.take(codes), names=self.names, parts=self.parts)

    def code(self, value: object, what: str = "value") -> int:
        """Find a raw value on the grid.

        Args:
            value: A number, a label or a vector.
            what: What the grid holds, for the error.

        Returns:
            The code of its bin, of its label, or of the nearest number.

        Raises:
            ValueError: The label is unknown, or the number is far beyond the grid's ends.
        """
        if value is None:
            raise ValueError(f"give a {what}: there are {len(self):,} to choose from")
        value = self.in_order(value, what)
        if self.parts:
            value = self._binned(value, what)
        spelled_out = self._values.dtype == bool and isinstance(value, str)
        if spelled_out or not self.numeric:
            return self._label_code(value, what)
        return self._number_code(value, what)

    def in_order(self, value: object, what: str = "value") -> object:
        """Put a vector's components in the grid's order, if they are given by name.

        Args:
            value: Any raw value. A mapping or a row of a table is read by its names, of which it
                may have others too.
            what: What the grid holds, for the error.

        Returns:
            The list of the components, or else ``value`` as it is.

        Raises:
            ValueError: It has names, and lacks one of the grid's.
        """
        keys = set(value.keys()) if hasattr(value, "keys") else set()
        numbered = all(map(str.isdigit, self.names))
        if numbered or not any(isinstance(key, str) for key in keys):
            return value
        if not keys.issuperset(self.names):
            raise ValueError(
                f"a {what} needs {list(self.names)}, but this has {sorted(map(str, keys))}"
            )
        return [cast(Mapping[str, object], value)[name] for name in self.names]

    def _binned(self, value: object, what: str) -> object:
        """A vector with each binned component replaced by its bin's value."""
        components = np.array(value, dtype=object)
        if components.shape != (len(self.names),):
            return value
        for index, name in enumerate(self.names):
            if name in self.parts:
                part = self.parts[name]
                components[index] = part.take(part.code(components[index], what)).item()
        return components.tolist()

    def _number_code(self, value: object, what: str) -> int:
        points = self.features()
        point = finite(f"the {what}", value).reshape(-1)
        if point.shape != points.shape[1:]:
            raise ValueError(
                f"a {what} has {points.shape[1]} component(s), but {value!r} has {point.size}"
            )
        ends = points if self.edges is None else self.edges[:, None]
        low, high = ends.min(axis=0), ends.max(axis=0)
        steps = min(SLACK_STEPS, max(len(ends) - 1, 1))
        slack = (high - low) / steps + ROUNDING * np.abs(high)
        if (point < low - slack).any() or (point > high + slack).any():
            span = f"{low.squeeze().tolist()} to {high.squeeze().tolist()}"
            raise ValueError(f"the {what} {value!r} is far outside the known values, {span}")
        if self.edges is not None:
            return int(np.searchsorted(self.edges[1:-1], point[0], side="right"))
        offsets = (points - point) / np.where(high > low, high - low, 1)
        return int((offsets**2).sum(axis=1).argmin())

    def _label_code(self, value: object, what: str) -> int:
        label = np.asarray(value).astype(str)
        if label.shape == self._values.shape[1:]:
            labels = self._values.astype(str, copy=False)
            for spelling in (label, np.vectorize(_as_imported)(label)):
                matches = (labels == spelling).reshape(len(self), -1).all(axis=1)
                if matches.any():
                    return int(matches.argmax())
        known = self._values[:LABELS_SHOWN].tolist()
        more = " and more" if len(self) > LABELS_SHOWN else ""
        raise ValueError(f"unknown {what} {value!r}; the known ones are {known}{more}")

    def to_json(self) -> Json:
        """The grid as format 1 stores it."""
        stored: Json = {
            "values": self._values.tolist(),
            "edges": None if self.edges is None else self.edges.tolist(),
            "names": list(self.names),
        }
        if self.parts:
            stored["parts"] = {name: part.to_json() for name, part in self.parts.items()}
        return stored

    @staticmethod
    def from_json(stored: Json) -> "Grid":
        """The grid that ``to_json`` stored, of either class."""
        if "levels" in stored:
            return ProductGrid(**stored)
        parts = {name: Grid(**part) for name, part in stored.get("parts", {}).items()}
        return Grid(stored["values"], stored.get("edges"), stored.get("names", ()), parts)


class ProductGrid(Grid):
    """Every combination of some numeric features' levels: far too many contexts to list.

    A code is the mixed-radix number of the levels, with the last feature varying fastest.

    Args:
        levels: Each feature's values.
        names: The features' names. By default they are numbered.

    Attributes:
        axes: Each feature's own grid.
        sizes: Each feature's number of levels.

    Raises:
        ValueError: There are no features, or more than 2⁵² combinations.
    """

    def __init__(self, levels: Sequence[ArrayLike], names: Sequence[str] = ()) -> None:
        self.axes = [Grid(finite("a feature's levels", axis).reshape(-1)) for axis in levels]
        self.sizes = tuple(len(axis) for axis in self.axes)
        if not self.axes or prod(self.sizes) > MOST_FEATURE_CONTEXTS:
            raise ValueError(
                f"features must give from 1 to 2**52 contexts, not levels of sizes {self.sizes}"
            )
        self.edges = None
        self.parts = {}
        self.names = tuple(names) or tuple(str(index) for index in range(len(self.axes)))

    @property
    def values(self) -> Array:
        """Every combination ``[N, K]``, or a ``TooLargeError`` if they do not fit in memory."""
        size = 3 * 8.0 * len(self) * len(self.axes)  # the digits, their values, and the stack
        what = f"a list of {len(self):,} contexts"
        require_memory(size, what, "read the context_* columns instead")
        return self.take(np.arange(len(self)))

    @property
    def numeric(self) -> bool:
        """Features always are."""
        return True

    def __len__(self) -> int:
        return prod(self.sizes)

    def take(self, codes: ArrayLike | slice) -> Array:
        """The vectors of ``codes``, along a new last axis."""
        if isinstance(codes, slice):
            return self.values[codes]
        digits = np.unravel_index(np.asarray(codes), self.sizes)
        features = [axis.take(digit) for axis, digit in zip(self.axes, digits, strict=True)]
        return np.stack(features, axis=-1)

    def code(self, value: object, what: str = "value") -> int:
        """The code of the nearest level of each of a vector's features."""
        point = finite(f"the {what}", self.in_order(value, what)).reshape(-1)
        if len(point) != len(self.axes):
            raise ValueError(
                f"a {what} has {len(self.axes)} features, but {value!r} has {len(point)}"
            )
        pairs = zip(self.axes, point.tolist(), strict=True)
        digits = [axis.code(feature, what) for axis, feature in pairs]
        return int(np.ravel_multi_index(digits, self.sizes))

    def to_json(self) -> Json:
        """The features' levels and names."""
        return {"levels": [axis.values.tolist() for axis in self.axes], "names": list(self.names)}


GridLike = Grid | ArrayLike
"""A grid, or its values."""


def as_grid(values: GridLike) -> Grid:
    """A grid as it is, or the grid of these values."""
    return values if isinstance(values, Grid) else Grid(values)


def seat_grids(name: str, grids: Sequence[GridLike]) -> tuple[Grid, ...]:
    """Each seat's grid, or a ``ValueError`` about the argument ``name`` if it gives sizes."""
    if isinstance(grids, Number) or any(isinstance(grid, Number | str) for grid in grids):
        raise ValueError(
            f"{name} must hold a list of values for each player, as in [[0, 1, 2], [0, 1]], "
            f"not {grids!r}"
        )
    return tuple(map(as_grid, grids))


def _as_imported(label: str) -> str:
    """A label without stray spaces, a whole number's .0 or a date's midnight."""
    tidy = unicodedata.normalize("NFC", label).strip()
    return re.sub(r"(?<=\d)([ T]00:00:00)?(\.0+)?$", "", tidy)
