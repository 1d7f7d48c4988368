"""What the integer codes of contexts, types and actions mean."""

import re
from collections.abc import Mapping, Sequence
from math import prod
from typing import Any
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, Values, finite, require_memory

Codes = Array | int
"""Positions on a grid."""
Context = Values | tuple[Values, ...]
"""A raw context, or the components of one that is a vector."""


def spaced_codes(size: int, most: int) -> Array:
    """At most ``most`` of the codes below ``size``, evenly spaced, the ends among them."""
    return np.unique(np.linspace(0, size - 1, most).astype(np.int64))


def _as_imported(label: str) -> str:
    """Without stray spaces, a whole number's .0 or a date's midnight."""
    return re.sub(r"(?<=\d)([ T]00:00:00)?(\.0+)?$", "", normalize("NFC", label).strip())


class Grid:
    """A finite list of values: numbers or text ``[N]``, or vectors ``[N, K]``.

    ``edges`` (``[N + 1]``) says that each value stands for a bin, closed on the left. ``names`` labels
    the components of vectors, and ``parts`` has the grid of each component that was binned.
    """

    def __init__(
        self,
        values: Any,
        edges: Any = None,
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
        return self._values

    @property
    def numeric(self) -> bool:
        return self._values.dtype.kind in "iufb"

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Grid) and self.to_json() == other.to_json())

    def take(self, codes: Any) -> Array:
        """The values of ``codes``; vectors add a last axis."""
        return np.asarray(self._values[codes])

    def raw(self, codes: Any, wrap: Any = np.asarray) -> Any:
        """The values of ``codes`` as rules take them: a vector is a tuple of its components."""
        values = self.take(codes)
        if values.ndim == getattr(codes, "ndim", 0):
            return wrap(values)
        return tuple(map(wrap, np.moveaxis(values, -1, 0)))

    def features(self, codes: Any = slice(None)) -> Array:
        """The values of ``codes`` as floats ``[n, K]``. The grid must be numeric."""
        values = self.take(codes).astype(np.float64)
        return values.reshape(len(values), -1)

    def code(self, value: Any, what: str = "value") -> int:
        """The code of a raw value: its bin, its label, or the nearest number on the grid.

        A number more than one step (or a tenth of the span) beyond the ends is an error.
        """
        if value is None:
            raise ValueError(f"give a {what}: there are {len(self):,} to choose from")
        if self.parts and np.shape(value) == (len(self.names),):
            parts = map(self.parts.get, self.names)
            value = [
                x if p is None else p.take(p.code(x, what)).item()
                for p, x in zip(parts, value, strict=True)
            ]
        if not self.numeric or (self._values.dtype == bool and isinstance(value, str)):
            return self._label_code(value, what)
        points = self.features()
        point = finite(f"the {what}", value).reshape(-1)
        if point.shape != points.shape[1:]:
            raise ValueError(
                f"a {what} has {points.shape[1]} component(s), but {value!r} has {point.size}"
            )
        ends = points if self.edges is None else self.edges[:, None]
        low, high = ends.min(axis=0), ends.max(axis=0)
        slack = (high - low) / min(10, max(len(ends) - 1, 1)) + 1e-9 * np.abs(high)
        if (point < low - slack).any() or (point > high + slack).any():
            span = f"{low.squeeze().tolist()} to {high.squeeze().tolist()}"
            raise ValueError(f"the {what} {value!r} is far outside the known values, {span}")
        if self.edges is not None:
            return int(np.searchsorted(self.edges[1:-1], point[0], side="right"))
        return int(
            (((points - point) / np.where(high > low, high - low, 1)) ** 2).sum(axis=1).argmin()
        )

    def _label_code(self, value: Any, what: str) -> int:
        label = np.asarray(value).astype(str)
        if label.shape == self._values.shape[1:]:
            labels = self._values.astype(str, copy=False)
            for spelling in (label, np.vectorize(_as_imported)(label)):
                found = np.flatnonzero((labels == spelling).reshape(len(self), -1).all(axis=1))
                if len(found):
                    return int(found[0])
        more = " and more" if len(self) > 8 else ""
        raise ValueError(
            f"unknown {what} {value!r}; the known ones are {self._values[:8].tolist()}{more}"
        )

    def select(self, codes: Array) -> "Grid":
        """The grid of just these codes."""
        return Grid(self.take(codes), names=self.names, parts=self.parts)

    def to_json(self) -> dict[str, Any]:
        edges = None if self.edges is None else self.edges.tolist()
        stored = {"values": self._values.tolist(), "edges": edges, "names": list(self.names)}
        return stored | (
            {"parts": {name: part.to_json() for name, part in self.parts.items()}}
            if self.parts
            else {}
        )

    @staticmethod
    def from_json(stored: dict[str, Any]) -> "Grid":
        if "levels" in stored:
            return ProductGrid(**stored)
        parsed: dict[str, Any] = {
            "parts": {name: Grid(**part) for name, part in stored.get("parts", {}).items()}
        }
        return Grid(**stored | parsed)


class ProductGrid(Grid):
    """Every combination of some numeric features' levels: far too many contexts to list.

    A code is the mixed-radix number of the levels, with the last feature varying fastest.
    """

    MOST = 2**52  # codes stay exact in a float64

    def __init__(self, levels: Sequence[Any], names: Sequence[str] = ()) -> None:
        self.axes = [Grid(finite("a feature's levels", axis).reshape(-1)) for axis in levels]
        self.sizes = tuple(len(axis) for axis in self.axes)
        if not self.axes or prod(self.sizes) > self.MOST:
            raise ValueError(
                f"features must give from 1 to 2**52 contexts, not levels of sizes {self.sizes}"
            )
        self.edges, self.parts = None, {}
        self.names = tuple(names) or tuple(str(index) for index in range(len(self.axes)))

    @property
    def values(self) -> Array:
        size = 24.0 * len(self) * len(self.axes)
        require_memory(
            size, f"a list of {len(self):,} contexts", "read the context_* columns instead"
        )
        return self.take(np.arange(len(self)))

    @property
    def numeric(self) -> bool:
        return True

    def __len__(self) -> int:
        return prod(self.sizes)

    def take(self, codes: Any) -> Array:
        if isinstance(codes, slice):
            return self.values[codes]
        digits = np.unravel_index(codes, self.sizes)
        return np.stack(
            [axis.take(digit) for axis, digit in zip(self.axes, digits, strict=True)], axis=-1
        )

    def code(self, value: Any, what: str = "value") -> int:
        point = finite(f"the {what}", value).reshape(-1)
        if len(point) != len(self.axes):
            raise ValueError(
                f"a {what} has {len(self.axes)} features, but {value!r} has {len(point)}"
            )
        digits = [axis.code(float(x), what) for axis, x in zip(self.axes, point, strict=True)]
        return int(np.ravel_multi_index(digits, self.sizes))

    def to_json(self) -> dict[str, Any]:
        return {"levels": [axis.values.tolist() for axis in self.axes], "names": list(self.names)}


GridLike = Grid | ArrayLike
"""A grid, or its values."""


def as_grid(values: Any) -> Grid:
    return values if isinstance(values, Grid) else Grid(values)
