"""Pictures of how a game of several moves is played: who does what, by step and type."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid, spaced_codes
from ppenvs.core.spec import Spec
from ppenvs.engine.stages import Stages
from ppenvs.games.bargaining import SIDES, Bargaining
from pplearn.models.trees.worlds import q_values
from pplearn.report import figures
from pplearn.report.page import Page
from pplearn.report.policies import describe
from pplearn.report.text import Row, cell

TREMBLE = 1e-4
"""Weighs the histories that nobody would reach, so that an answer to every offer can be shown."""
REACHED = 0.005
"""A type that comes to a step less often than this, given the type, is drawn as never there."""
MOST_MAPS = 12
MOST_ANNOTATED = 100
"""Squares of one map that have room for their percentages."""
TYPE_NAMES = ("cost", "value")
"""What each side of a bargain knows."""


class Chart(NamedTuple):
    """One heat map.

    Attributes:
        title: What it shows.
        across: The name of the horizontal axis.
        columns: The label of each column.
        rows: The label of each row.
        shares: ``[columns, rows]``, with NaN where there is nothing to show.
    """

    title: str
    across: str
    columns: list[str]
    rows: list[str]
    shares: Array


class Play:
    """A profile of policies, and how often it comes to each information state.

    Args:
        spec: The game's spec.
        protocol: Its protocol.
        reach: Chance's probability ``[L]`` of each leaf.
        tables: Each seat's policy ``[1, X, A]``.
        sources: Where each of those comes from, in a word.
    """

    def __init__(
        self,
        spec: Spec,
        protocol: Stages,
        reach: Array,
        tables: Sequence[Array],
        sources: Sequence[str],
    ) -> None:
        self.spec = spec
        self.protocol = protocol
        self.tables = tables
        self.sources = sources
        tree = protocol.tree
        pairs = zip(tree.decisions, tables, strict=True)
        shaky = [(1 - TREMBLE) * table + TREMBLE * own.uniform() for own, table in pairs]
        self.arrivals = []
        self.type_shares = []
        for seat, own in enumerate(tree.decisions):
            values = own.action_values(q_values(tree, reach, seat, shaky), shaky[seat])
            arrivals = (values * own.plan(shaky[seat]))[0].sum(axis=1)
            arrivals[0] = 0.0  # the root is no choice
            self.arrivals.append(arrivals)
            information = tree.information[seat]
            first = information.parents == 0
            size = len(spec.types[seat])
            self.type_shares.append(np.bincount(information.types, arrivals * first, size))

    def average(self, seat: int, states: Array, groups: Array, count: int) -> tuple[Array, Array]:
        """Average a seat's policy over groups of information states.

        Args:
            seat: The seat.
            states: The states ``[n]``.
            groups: Each one's group ``[n]``.
            count: The number of groups.

        Returns:
            The probabilities ``[count, A]``, which are NaN in a group that is never reached, and
            how often each group is reached ``[count]``.
        """
        weights = self.arrivals[seat][states]
        sums = np.zeros((count, self.tables[seat].shape[-1]))
        np.add.at(sums, groups, weights[:, None] * self.tables[seat][0, states])
        totals = sums.sum(axis=1)
        return sums / np.where(totals > 0, totals, np.nan)[:, None], totals

    def states(self, seat: int, step: int) -> Array:
        """The information states of ``seat`` at ``step``."""
        return 1 + np.flatnonzero(self.protocol.tree.information[seat].steps[1:] == step)

    def by_type(self, seat: int, step: int) -> Array:
        """What each type of ``seat`` does ``[types, A]`` at ``step``, or NaN if it is never there."""
        states = self.states(seat, step)
        types = self.protocol.tree.information[seat].types[states]
        shares, totals = self.average(seat, states, types, len(self.spec.types[seat]))
        shares[totals < REACHED * self.type_shares[seat]] = np.nan
        return shares


def _labels(grid: Grid) -> list[str]:
    if grid.edges is not None:
        return [describe(grid, code) for code in range(len(grid))]
    return [cell(value) for value in grid.values]


def _step_charts(play: Play) -> Iterator[Chart]:
    """For any game: a map for each step at which a seat chooses, or one for a seat without types."""
    spec, steps = play.spec, range(play.protocol.sizes.steps)
    for seat, source in enumerate(play.sources):
        actions = _labels(spec.actions[seat])
        chosen = {step: play.by_type(seat, step) for step in steps if len(play.states(seat, step))}
        chosen = {step: shares for step, shares in chosen.items() if not np.isnan(shares).all()}
        who = f"Player {seat} ({source})"
        if len(spec.types[seat]) == 1 and chosen:
            shares = np.vstack(list(chosen.values()))
            yield Chart(who, "step", list(map(str, chosen)), actions, shares)
            continue
        for step, shares in list(chosen.items())[: max(MOST_MAPS // spec.players, 1)]:
            types = _labels(spec.types[seat])
            yield Chart(f"{who}, step {step}", "private type", types, actions, shares)


def _round_charts(play: Play, protocol: Bargaining, number: int) -> tuple[Chart, Chart]:
    """The offers of a round, counted from 0, and the chance that each is accepted."""
    step = number if protocol.alternating else 2 * number
    offerer, answerer = protocol.mover(step), protocol.mover(step + 1)
    prices = [cell(price) for price in protocol.prices]

    def chart(seat: int, verb: str, rows: list[str], shares: Array) -> Chart:
        title = f"Round {number + 1}: the {SIDES[seat]} {verb} ({play.sources[seat]})"
        across = f"the {SIDES[seat]}'s {TYPE_NAMES[seat]}"
        return Chart(title, across, _labels(play.spec.types[seat]), rows, shares)

    moves = play.by_type(offerer, step)[:, : protocol.accepts]
    going_on = moves.sum(axis=1, keepdims=True)
    offers = moves / np.where(going_on > REACHED, going_on, np.nan)

    own = protocol.tree.information[answerer]
    states = play.states(answerer, step + 1)
    _, signals = own.layout.split_events(own.view(states).events[:, step])
    groups = own.types[states] * len(prices) + signals["action"]
    types = len(play.spec.types[answerer])
    answers, _ = play.average(answerer, states, groups, types * len(prices))
    accepted = answers[:, protocol.accepts].reshape(types, len(prices))
    return (
        chart(offerer, "offers", [*prices, "walks away"], offers),
        chart(answerer, "accepts", prices, accepted),
    )


def _round_rows(number: int, offers: Chart, accepted: Chart) -> Iterator[Row]:
    """The same in words, with a row for each side and type."""
    for chart, verb in ((offers, "offers"), (accepted, "accepts")):
        for label, shares in zip(chart.columns, chart.shares, strict=True):
            if np.isnan(shares).all():
                continue
            least = 0.5 if chart is accepted else min(0.1, np.nanmax(shares))
            listed = ", ".join(np.array(chart.rows)[shares >= least]) or "nothing"
            what = listed if listed == "walks away" else f"{verb} {listed}"
            yield {"round": number + 1, "who": f"{chart.across} is {label}", "mostly": what}


def _draw(charts: Sequence[Chart], columns: int) -> Figure:
    figure, axes = figures.panels(len(charts), columns)
    rows = -(-len(charts) // columns)
    figure.set_figheight(rows * figures.NARROW_PANEL_HEIGHT)
    for panel, chart in zip(axes, charts, strict=True):
        panel.set_facecolor("0.88")
        shares = chart.shares.T
        panel.imshow(shares, "Blues", vmin=0, vmax=1, aspect="auto", origin="lower")
        for axis, labels in ((panel.xaxis, chart.columns), (panel.yaxis, chart.rows)):
            shown = spaced_codes(len(labels), figures.MOST_LABELS)
            texts = [figures.plain(labels[code])[: figures.LABEL_CHARACTERS] for code in shown]
            axis.set_ticks(shown, texts, fontsize="small")
        if sum(map(len, chart.columns)) > 90 / columns:
            panel.tick_params("x", labelrotation=30)
        panel.set_xlabel(chart.across)
        panel.set_title(chart.title, fontsize="medium")
        panel.grid(False)
        if shares.size <= MOST_ANNOTATED:
            for row, column in np.argwhere(shares >= 0.005):
                share = shares[row, column]
                color = "white" if share > 0.6 else "black"
                panel.text(
                    column, row, f"{share:.0%}", ha="center", va="center", color=color, size=8
                )
    return figure


def add_play(page: Page, play: Play) -> None:
    """Show on ``page`` who does what in ``play``."""
    protocol = play.protocol
    if not isinstance(protocol, Bargaining):
        charts = list(_step_charts(play))[:MOST_MAPS]
        page.heading("Who does what")
        caption = "The chance of each action, over the histories that the play comes to."
        if charts:
            page.figure(_draw(charts, 3), f"{caption} Grey marks a type that is never there.")
        return
    numbers = range(min(protocol.rounds, MOST_MAPS // 2))
    rounds = [_round_charts(play, protocol, number) for number in numbers]
    page.heading("Who offers and accepts what")
    caption = (
        "On the left, the price that each type offers if the talks come so far; grey marks a type "
        "for which they never do. On the right, the chance that each type would accept each price."
    )
    page.figure(_draw([chart for pair in rounds for chart in pair], 2), caption)
    page.table([row for number in numbers for row in _round_rows(number, *rounds[number])])
