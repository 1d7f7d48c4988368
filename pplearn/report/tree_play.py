"""Pictures of how a game of several moves is played: who does what, by step and type."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.engine.stages import Stages
from ppenvs.engine.stages.tree import Tree
from ppenvs.games.bargaining import SIDES, Bargaining
from pplearn.models.trees.visits import TreeLog
from pplearn.models.trees.worlds import q_values, trembling
from pplearn.report.figures import HeatMap, Picture
from pplearn.report.labels import labels
from pplearn.report.names import BARGAINERS_TYPES, seat_name
from pplearn.report.numbers import Format
from pplearn.report.page import Page

REACHED = 0.005
"""A type that comes to a step less often than this, given the type, is drawn as never there."""
MOST_MAPS = 12


class SeatPlay(NamedTuple):
    """How one seat plays.

    Attributes:
        source: Where that comes from, in a word.
        table: Its policy ``[1, X, A]``.
        arrivals: How often ``[X]`` it comes to each information state, in any unit.
    """

    source: str
    table: Array
    arrivals: Array

    @classmethod
    def logged(cls, log: TreeLog, seat: int) -> "SeatPlay":
        """What ``seat`` did in ``log``."""
        return cls("logged", log.cloned(seat), log.choices[seat][0].sum(axis=1))

    @classmethod
    def learned(cls, tree: Tree, reach: Array, tables: Sequence[Array], seat: int) -> "SeatPlay":
        """What a seat would do in a profile, even after the moves that its rivals never make.

        Args:
            tree: The tree.
            reach: Chance's probability ``[L]`` of each leaf.
            tables: Each seat's policy ``[1, X, A]``.
            seat: The seat.

        Returns:
            Its play.
        """
        shaky, own = trembling(tree, tables), tree.decisions[seat]
        values = own.action_values(q_values(tree, reach, seat, shaky), shaky[seat])
        return cls("learned", tables[seat], (values * own.plan(shaky[seat]))[0].sum(axis=1))


@dataclass(frozen=True)
class Play:
    """How all the seats play.

    Attributes:
        spec: The game's spec.
        protocol: Its protocol.
        seats: Each seat's play.
    """

    spec: Spec
    protocol: Stages
    seats: Sequence[SeatPlay]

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
        _, table, arrivals = self.seats[seat]
        sums = np.zeros((count, table.shape[-1]))
        np.add.at(sums, groups, arrivals[states, None] * table[0, states])
        totals = sums.sum(axis=1)
        return sums / np.where(totals > 0, totals, np.nan)[:, None], totals

    def states(self, seat: int, step: int) -> Array:
        """The information states of ``seat`` at ``step``."""
        return 1 + np.flatnonzero(self.protocol.tree.information[seat].steps[1:] == step)

    def by_type(self, seat: int, step: int) -> Array:
        """What each type of ``seat`` does ``[types, A]`` at ``step``, or NaN if never there."""
        states = self.states(seat, step)
        own, count = self.protocol.tree.information[seat], len(self.spec.types[seat])
        shares, totals = self.average(seat, states, own.types[states], count)
        firsts = 1 + np.flatnonzero(own.parents[1:] == 0)
        _, of_type = self.average(seat, firsts, own.types[firsts], count)
        shares[totals < REACHED * of_type] = np.nan
        return shares


def _step_charts(play: Play) -> Iterator[HeatMap]:
    """A map for each step at which a seat chooses, or just one for a seat without types."""
    spec, steps = play.spec, range(play.protocol.sizes.steps)
    for seat, (source, _, _) in enumerate(play.seats):
        actions = labels(spec.actions[seat])
        chosen = {step: play.by_type(seat, step) for step in steps if len(play.states(seat, step))}
        chosen = {step: shares for step, shares in chosen.items() if not np.isnan(shares).all()}
        who = f"{seat_name(seat).capitalize()} ({source})"
        if len(spec.types[seat]) == 1 and chosen:
            shares = np.vstack(list(chosen.values()))
            yield HeatMap(who, "step", [str(step + 1) for step in chosen], actions, shares)
            continue
        for step, shares in list(chosen.items())[: max(MOST_MAPS // spec.players, 1)]:
            types = labels(spec.types[seat])
            yield HeatMap(f"{who}, step {step + 1}", "private type", types, actions, shares)


def _round_charts(play: Play, protocol: Bargaining, number: int) -> tuple[HeatMap, HeatMap]:
    """The offers of a round, counted from 0, and the chance that each is accepted."""
    step = number if protocol.alternating else 2 * number
    offerer, answerer = protocol.mover(step), protocol.mover(step + 1)
    prices = list(map(Format.for_prices(protocol.prices), protocol.prices))

    def chart(seat: int, verb: str, rows: list[str], shares: Array) -> HeatMap:
        title = f"Round {number + 1}: the {SIDES[seat]} {verb} ({play.seats[seat].source})"
        across = f"the {SIDES[seat]}'s {BARGAINERS_TYPES[seat]}"
        return HeatMap(title, across, labels(play.spec.types[seat]), rows, shares)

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


def _draw(charts: Sequence[HeatMap]) -> Picture:
    picture = Picture()
    for chart in charts:
        if not np.isnan(chart.shares).all():
            picture.heat_map(chart)
    return picture


def add_play(page: Page, play: Play) -> None:
    """Show on ``page`` who does what in ``play``."""
    protocol = play.protocol
    if not isinstance(protocol, Bargaining):
        charts = list(_step_charts(play))[:MOST_MAPS]
        page.heading("Who does what")
        caption = "The chance of each action, over the histories that the play comes to."
        if charts:
            page.figure(_draw(charts), f"{caption} Grey marks a type that is never there.")
        return
    charts = []
    for number in range(min(protocol.rounds, MOST_MAPS // 2)):
        charts += _round_charts(play, protocol, number)
    page.heading("Who offers and accepts what")
    caption = (
        "For each round, the price that each type offers if the talks come so far, and the chance "
        "that each type accepts each price. Grey marks what never happens."
    )
    page.figure(_draw(charts), caption)
