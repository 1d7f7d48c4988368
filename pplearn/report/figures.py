"""Matplotlib figures, drawn without pyplot so that they need no screen and share no state."""

import math
from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, spaced_codes
from ppenvs.core.spec import Spec
from pplearn.report.text import cell

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#666666", "#882255")
"""Mostly Okabe and Ito's palette, which colour-blind readers can tell apart."""

# Sizes in inches. The widest figure fills a report's column of text.
PANEL_WIDTH = 6.5
FIGURE_WIDTH = 10
PANEL_HEIGHT = 3.8
NARROW_PANEL_HEIGHT = 2.8

# As much as stays legible at those sizes.
MOST_PANELS = 4
MOST_LABELS = 16
LABEL_CHARACTERS = 20
TITLE_CHARACTERS = 60


def plain(label: object) -> str:
    """A label that Matplotlib will not read as mathematics."""
    return cell(label).replace("$", r"\$")


def panels(
    count: int = 1, columns: int = 2, *, sharex: bool = False, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """A figure of lightly ruled panels.

    Args:
        count: The number of panels.
        columns: The most panels side by side.
        sharex: Whether they share their horizontal axis.
        sharey: Whether they share their vertical axis.

    Returns:
        The figure, and its panels in reading order.
    """
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    width = min(PANEL_WIDTH * columns, FIGURE_WIDTH)
    height = PANEL_HEIGHT if columns < 3 else NARROW_PANEL_HEIGHT
    figure = Figure((width, height * rows), layout="constrained")
    grid = figure.subplots(rows, columns, squeeze=False, sharex=sharex, sharey=sharey)
    axes = list(grid.flat)
    for unused in axes[count:]:
        unused.remove()
    for panel in axes[:count]:
        panel.spines[["top", "right"]].set_visible(False)
        panel.grid(alpha=0.25)
        panel.set_prop_cycle(color=COLORS)
    return figure, axes[:count]


def is_scale(grid: Grid) -> bool:
    """Whether a grid's values are single numbers, which can lie along an axis."""
    return grid.numeric and grid.values.ndim == 1


def positions(grid: Grid) -> Array:
    """Where a grid's values lie on an axis: numbers at themselves, anything else at its code."""
    return grid.values.astype(float) if is_scale(grid) else np.arange(len(grid))


def shown_contexts(spec: Spec) -> Array:
    """The codes of a few contexts, spread over all of them."""
    return spaced_codes(len(spec.contexts), MOST_PANELS)


def _label(axis: Axis, grid: Grid) -> None:
    """Name some of a grid's values, on an axis that runs over its codes."""
    codes = spaced_codes(len(grid), MOST_LABELS)
    labels = [plain(grid.take(code))[:LABEL_CHARACTERS] for code in codes]
    if isinstance(axis, XAxis):
        axis.set_ticks(codes, labels, fontsize="small", rotation=25, ha="right")
    else:
        axis.set_ticks(codes, labels, fontsize="small")


def policy_maps(spec: Spec, player: int, tables: Mapping[str, Array]) -> Figure:
    """Heat maps of policies in one context, for types or actions that lie on no scale.

    Args:
        spec: The game's grids.
        player: The seat of the policies.
        tables: Each policy's probabilities ``[types, actions]``, by its name.

    Returns:
        A figure with a panel for each policy.
    """
    figure, axes = panels(len(tables), 3)
    figure.set_figheight(1.2 * figure.get_figheight())  # room for the tilted labels
    for panel, (name, table) in zip(axes, tables.items(), strict=True):
        image = panel.imshow(
            table.T, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", interpolation="nearest"
        )
        _label(panel.xaxis, spec.types[player])
        _label(panel.yaxis, spec.actions[player])
        panel.set(xlabel="private type", ylabel="action", title=plain(name))
        panel.grid(False)
    figure.colorbar(image, ax=axes, label="probability", shrink=0.6)
    return figure


def draw_curves(panel: Axes, across: Array, curves: Mapping[str, Array], reference: str) -> None:
    """Plot named ``curves`` over ``across`` on ``panel``, with the ``reference`` dashed."""
    for name, heights in curves.items():
        if name == reference:
            panel.plot(across, heights, label=plain(name), color="black", linestyle="--", zorder=3)
        else:
            panel.plot(across, heights, label=plain(name), marker="o", markersize=4)


def bid_curves(
    spec: Spec, player: int, contexts: Array, tables: Mapping[str, Array], reference: str
) -> Figure:
    """Each policy's mean action against the private type.

    Args:
        spec: The game's grids.
        player: The seat of the policies.
        contexts: The codes of the contexts to draw.
        tables: Each policy's probabilities ``[len(contexts), types, actions]``, by its name.
        reference: The name of the policy that is drawn as a dashed black line.

    Returns:
        A figure with a panel for each context.
    """
    figure, axes = panels(len(contexts), sharey=True)
    types = positions(spec.types[player])
    actions = positions(spec.actions[player])
    for index, (panel, context) in enumerate(zip(axes, contexts, strict=True)):
        means = {name: table[index] @ actions for name, table in tables.items()}
        draw_curves(panel, types, means, reference)
        panel.set(xlabel="private type", ylabel="mean action")
        if len(spec.contexts) > 1:
            title = f"context {plain(spec.contexts.take(context))}"
            panel.set_title(title[:TITLE_CHARACTERS], fontsize="medium")
    axes[0].legend(frameon=False)
    return figure
