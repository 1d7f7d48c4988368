"""Matplotlib figures, drawn without pyplot so that they need no screen and share no state."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, spaced_codes
from ppenvs.core.spec import Spec
from pplearn.report.text import cell

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#666666", "#882255")
MOST_PANELS = 4
MOST_LABELS = 16


def plain(label: Any) -> str:
    """A label that Matplotlib will not read as mathematics."""
    return cell(label).replace("$", r"\$")


def panels(count: int = 1, columns: int = 2, **sharing: Any) -> tuple[Figure, list[Any]]:
    """A figure of ``count`` lightly ruled axes."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(
        (min(6.5 * columns, 10), (3.8 if columns < 3 else 2.8) * rows), layout="constrained"
    )
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for unused in axes[count:]:
        unused.remove()
    for axis in axes[:count]:
        axis.spines[["top", "right"]].set_visible(False)
        axis.grid(alpha=0.25)
        axis.set_prop_cycle(color=COLORS)
    return figure, axes[:count]


def positions(grid: Grid) -> Array:
    """Where a grid's values lie on an axis: numbers at themselves, and anything else at its code."""
    return grid.values.astype(float) if is_scale(grid) else np.arange(len(grid))


def shown_contexts(spec: Spec) -> Array:
    """The codes of a few contexts, spread over all of them."""
    return spaced_codes(len(spec.contexts), MOST_PANELS)


def is_scale(grid: Grid) -> bool:
    return grid.numeric and grid.values.ndim == 1


def _label(axis: Any, grid: Grid) -> None:
    """Names some of a grid's values, on an axis that runs over its codes."""
    codes = spaced_codes(len(grid), MOST_LABELS)
    tilt = {"rotation": 25, "ha": "right"} if axis.axis_name == "x" else {}
    axis.set_ticks(codes, [plain(grid.take(code))[:20] for code in codes], fontsize="small", **tilt)


def policy_maps(spec: Spec, player: int, tables: Mapping[str, Array]) -> Figure:
    """Each policy's probabilities ``[X, A]``, for types or actions that lie on no scale."""
    figure, axes = panels(len(tables), 3)
    figure.set_figheight(1.2 * figure.get_figheight())
    for axis, (name, table) in zip(axes, tables.items(), strict=True):
        image = axis.imshow(
            table.T, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", interpolation="nearest"
        )
        _label(axis.xaxis, spec.types[player])
        _label(axis.yaxis, spec.actions[player])
        axis.set(xlabel="private type", ylabel="action", title=plain(name))
        axis.grid(False)
    figure.colorbar(image, ax=axes, label="probability", shrink=0.6)
    return figure


def bid_curves(
    spec: Spec, player: int, contexts: Array, tables: Mapping[str, Array], reference: str
) -> Figure:
    """Each policy's mean action against the type. ``tables`` are ``[len(contexts), X, A]``."""
    figure, axes = panels(len(contexts), sharey=True)
    types, actions = positions(spec.types[player]), positions(spec.actions[player])
    for index, (axis, context) in enumerate(zip(axes, contexts, strict=True)):
        for name, table in tables.items():
            style = (
                {"color": "black", "linestyle": "--", "zorder": 3}
                if name == reference
                else {"marker": "o"}
            )
            axis.plot(types, table[index] @ actions, label=plain(name), markersize=4, **style)
        axis.set(xlabel="private type", ylabel="mean action")
        if len(spec.contexts) > 1:
            axis.set_title(f"context {plain(spec.contexts.take(context))}"[:60], fontsize="medium")
    axes[0].legend(frameon=False)
    return figure
