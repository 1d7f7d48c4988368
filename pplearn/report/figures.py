"""Matplotlib figures, drawn without pyplot so that they need no screen and share no state.

On a page, each panel is an SVG image of its own, so that panels stack on a phone. Its labels stay
text, which the reader's browser draws in whatever script they are written.
"""

import io
import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.axis import Axis, XAxis
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import Formatter, MaxNLocator
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, printable
from ppenvs.core.grids import Grid, spaced_codes
from pplearn.report.numbers import Format
from pplearn.report.text import RIGHT_TO_LEFT

COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#666666", "#882255")
"""Mostly Okabe and Ito's palette, which colour-blind readers can tell apart."""
SHAPES = {"o": "●", "s": "■", "^": "▲", "D": "◆"}
"""Markers, with their symbols in a key. They tell curves apart once the colours have run out."""

# Sizes in inches. A page's panel fills a phone's width with its labels at about 11 pixels.
PAGE_PANEL = (4.4, 3.1)
ROW_HEIGHT = 0.25
MARGIN = 0.09  # for a browser's font that is a little larger than the one that was measured
LABEL_ROOM = 0.25  # of an axis, for a number beside the longest bar
PANEL_WIDTH = 6.5
FIGURE_WIDTH = 10
PANEL_HEIGHT = 3.8
NARROW_PANEL_HEIGHT = 2.8
DOTS_PER_INCH = 200  # of the clouds of dots and the heat maps, which are stored as pixels

# As much as stays legible at those sizes.
MOST_PANELS = 4
MOST_TICKS = 5
MOST_LABELS = 12
MOST_MARKERS = 20
MOST_ANNOTATED = 8  # columns of a heat map that have room for their percentages
TILTED_ROWS = 3  # the height of tilted labels, in rows
LABEL_CHARACTERS = 26
AXIS_CHARACTERS = 48
LEVEL_CHARACTERS = 36  # of all the labels along a horizontal axis, past which they are tilted

LEFT_TO_RIGHT_MARK = "\u200e"


class Mark(NamedTuple):
    """How one thing is drawn.

    Attributes:
        color: Its colour.
        symbol: What stands for it in the key.
        marker: Matplotlib's name for its marker.
        line: Matplotlib's name for its line's style.
    """

    color: str
    symbol: str = "●"
    marker: str = "o"
    line: str = "-"


LOGGED = Mark("#8a8f98")
LEARNED = Mark(COLORS[1])
REFERENCE = Mark("#000000", "- - -", "", "--")


class HeatMap(NamedTuple):
    """Chances, in a table of squares.

    Attributes:
        title: What it shows.
        across: The name of the horizontal axis.
        columns: The label of each column.
        rows: The label of each row.
        shares: ``[columns, rows]``, with NaN where there is nothing to show.
        up: The name of the vertical axis, if it needs one.
    """

    title: str
    across: str
    columns: Sequence[str]
    rows: Sequence[str]
    shares: Array
    up: str = ""


class _PlainNumbers(Formatter):
    """Ticks that are written like the page's other numbers."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        return Format.for_prices([x])(x)

    def format_ticks(self, values: list[float]) -> list[str]:
        return list(map(Format.for_prices(np.round(values, 12)), values))


class Percents(Formatter):
    """Ticks for shares, in hundredths and with no more decimal places than they need."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        """The label of the tick at ``x``, whatever its position ``pos``."""
        return f"{round(100 * x, 6) + 0.0:,g}%"


def _plain(label: str, most: int) -> str:
    """A label of at ``most`` so many characters, which Matplotlib will not read as mathematics."""
    text = printable(label)
    if len(text) > most:  # labels often differ only at their ends, so the middle goes
        text = f"{text[: most // 2]}…{text[1 - most // 2 :]}"
    return RIGHT_TO_LEFT.sub(rf"\1{LEFT_TO_RIGHT_MARK}", text).replace("$", r"\$")


def _rule(panel: Axes) -> None:
    panel.spines[["top", "right"]].set_visible(False)
    panel.grid(alpha=0.25)
    panel.set_axisbelow(True)
    panel.set_prop_cycle(color=COLORS)


def _name_ticks(axis: Axis, labels: Sequence[str], most: int) -> None:
    """Name at ``most`` so many of the places 0, 1, 2, ... along an axis."""
    places = spaced_codes(len(labels), most)
    texts = [_plain(labels[place], LABEL_CHARACTERS) for place in places]
    axis.set_ticks(places, texts)
    if isinstance(axis, XAxis) and len(texts) * max(map(len, texts)) > LEVEL_CHARACTERS:
        axis.set_ticklabels(texts, rotation=35, rotation_mode="anchor", ha="right")


class Picture:
    """Panels that share a key, for a page.

    Attributes:
        panels: The panels, in reading order.
        key: How each named thing is drawn.
    """

    def __init__(self) -> None:
        self.panels: list[Axes] = []
        self.key: dict[str, Mark] = {}
        self._titles: list[str] = []

    def panel(self, across: str, up: str, title: str = "", rows: int = 0) -> Axes:
        """Add an empty panel.

        Args:
            across: The name of the horizontal axis.
            up: The name of the vertical axis.
            title: Stands over the panel.
            rows: The labels that the vertical axis must have room for.

        Returns:
            The panel.
        """
        width, height = PAGE_PANEL
        figure = Figure((width, max(height, 1 + rows * ROW_HEIGHT)))
        panel = figure.subplots()
        _rule(panel)
        panel.set(xlabel=_plain(across, AXIS_CHARACTERS), ylabel=_plain(up, AXIS_CHARACTERS))
        panel.tick_params(labelsize=9)
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(MOST_TICKS, steps=[1, 2, 5, 10]))
            axis.set_major_formatter(_PlainNumbers())
        self.panels.append(panel)
        self._titles.append(title)
        return panel

    def mark(self, name: str, mark: Mark | None = None) -> Mark:
        """How ``name`` is drawn in every panel: as ``mark``, or else in the next free colour."""
        if name not in self.key:
            shape, hue = divmod(len(self.key), len(COLORS))
            marker = list(SHAPES)[shape % len(SHAPES)]
            self.key[name] = mark or Mark(COLORS[hue], SHAPES[marker], marker)
        return self.key[name]

    def curves(
        self, panel: Axes, across: Array, curves: Mapping[str, Array], reference: str = ""
    ) -> None:
        """Draw curves through several points.

        Args:
            panel: Where.
            across: The points' places ``[n]`` on the horizontal axis.
            curves: The heights ``[n]`` of each curve, by its name.
            reference: The name of one that is drawn as a dashed black line.
        """
        every = math.ceil(len(across) / MOST_MARKERS)
        for name, heights in curves.items():
            color, _, marker, line = self.mark(name, REFERENCE if name == reference else None)
            panel.plot(across, heights, color=color, marker=marker, ls=line, ms=4, markevery=every)

    def bars(
        self,
        across: str,
        labels: Sequence[str],
        lengths: Mapping[str, ArrayLike],
        title: str = "",
        show: Format | None = None,
    ) -> Axes:
        """Add a panel of level bars.

        Args:
            across: What the bars measure.
            labels: The name of each group of bars, from the top.
            lengths: For each name in the key, the length of its bar in each group. One series with
                an empty name stays out of the key.
            title: Stands over the panel.
            show: If given, each bar's length is written beside it in this format.

        Returns:
            The panel.
        """
        panel = self.panel(across, "", title, len(labels))
        thickness = 0.8 / len(lengths)
        for index, (name, series) in enumerate(lengths.items()):
            places = np.arange(len(labels)) + thickness * (index + 0.5) - 0.4
            color = self.mark(name).color if name else COLORS[0]
            drawn = panel.barh(places, series, thickness, color=color)
            if show:
                panel.bar_label(drawn, fmt=show, padding=3, size=9)
                panel.margins(x=LABEL_ROOM)
        _name_ticks(panel.yaxis, labels, len(labels))
        panel.xaxis.set_major_locator(MaxNLocator(MOST_TICKS - 1, steps=[1, 2, 2.5, 5, 10]))
        panel.invert_yaxis()
        panel.grid(False, axis="y")
        return panel

    def heat_map(self, chart: HeatMap) -> None:
        """Add a panel with ``chart``, darker where likelier and grey where it has nothing."""
        tilted = max(map(len, chart.columns)) * len(chart.columns) > LEVEL_CHARACTERS
        room = min(len(chart.rows), MOST_LABELS) + TILTED_ROWS * tilted
        panel = self.panel(chart.across, chart.up, chart.title, room)
        shares = chart.shares.T
        panel.imshow(
            shares, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower", interpolation="nearest"
        )
        panel.set_facecolor("0.88")
        panel.grid(False)
        _name_ticks(panel.xaxis, chart.columns, MOST_LABELS)
        _name_ticks(panel.yaxis, chart.rows, MOST_LABELS)
        if len(chart.columns) > MOST_ANNOTATED or len(chart.rows) > MOST_LABELS:
            return
        for row, column in np.argwhere(shares >= 0.005):
            share = shares[row, column]
            color = "white" if share > 0.6 else "black"
            panel.text(column, row, f"{share:.0%}", ha="center", va="center", color=color, size=8)

    def images(self) -> Iterator[tuple[str, bytes]]:
        """Each panel's title, and its SVG."""
        for title, panel in zip(self._titles, self.panels, strict=True):
            image = io.BytesIO()
            as_text = rc_context({"svg.fonttype": "none", "svg.hashsalt": "pplearn"})
            with as_text, warnings.catch_warnings():
                # Matplotlib's fonts only measure the labels. The browser's fonts draw them.
                warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
                figure = panel.get_figure()
                assert isinstance(figure, Figure)
                # Given the engine, savefig would draw everything twice.
                ConstrainedLayoutEngine(w_pad=MARGIN, h_pad=MARGIN).execute(figure)
                figure.savefig(image, format="svg", dpi=DOTS_PER_INCH, metadata={"Date": None})
            yield title, image.getvalue()


def panels(
    count: int = 1, columns: int = 2, *, sharex: bool = False, sharey: bool = False
) -> tuple[Figure, list[Axes]]:
    """One figure of lightly ruled panels, to save as a file of its own.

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
        _rule(panel)
    return figure, axes[:count]


def is_scale(grid: Grid) -> bool:
    """Whether ``grid`` has several single numbers, which can lie along an axis."""
    return grid.values.dtype.kind in "iuf" and grid.values.ndim == 1 and len(grid) > 1
