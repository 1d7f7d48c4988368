"""Decides the grids of a log's context, types and actions, and which seats share one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ppenvs.core import limits
from ppenvs.core.checks import Array
from ppenvs.core.grids import round_lattice
from ppenvs.core.spec import Spec
from ppenvs.importing.arguments import Bins
from ppenvs.importing.cleaning.cells import is_numeric
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.grids.bins import nearest_grid
from ppenvs.importing.grids.coding import (
    Coded,
    cuts_for,
    encode,
    encode_allowed,
    encode_context,
    exact_grid,
    on_grid,
)
from ppenvs.mechanisms import KnownRules


@dataclass(frozen=True)
class CodedLog:
    """A log's columns as a dataset stores them.

    Attributes:
        context: The context.
        types: Each seat's type.
        actions: Each seat's action.
    """

    context: Coded
    types: list[Coded]
    actions: list[Coded]

    @property
    def codes(self) -> list[Array]:
        """The codes of the context, the types and the actions, in that order."""
        return [column.codes for column in (self.context, *self.types, *self.actions)]

    def spec(self, objective: str, symmetric: bool) -> Spec:
        """A description with these grids, and no reward ranges yet."""
        return Spec(
            contexts=self.context.grid,
            types=tuple(column.grid for column in self.types),
            actions=tuple(column.grid for column in self.actions),
            reward_ranges=(),
            objective=objective,
            symmetric=bool(symmetric),
        )


def code_log(
    log: Log,
    bins: Bins,
    rules: KnownRules | None,
    symmetric: bool,
    action_values: Sequence[Sequence[object]] | None,
) -> CodedLog:
    """Put a log on grids.

    Args:
        log: The episodes.
        bins: What the user asked to bin.
        rules: The declared rules, under which all seats share their grids.
        symmetric: Whether the seats are interchangeable, so that they share their grids too.
        action_values: For each seat, every action that was allowed, if the user said.

    Returns:
        The coded columns.

    Raises:
        ValueError: If the columns cannot have the grids that were asked for.
    """
    shared = symmetric or rules is not None
    nothing = Coded.nothing(len(log))
    context = encode_context(log.context, bins) if log.context else nothing
    types = [nothing] * log.players
    if log.types:
        types = _by_seat(log.types, bins, shared, money=rules is not None)
    if action_values is not None:
        return CodedLog(context, types, _declared_actions(log, bins, shared, action_values))
    if rules is None:
        return CodedLog(context, types, _by_seat(log.actions, bins, shared))
    return CodedLog(context, types, _bids(log, bins, rules, symmetric, types[0]))


def _by_seat(
    columns: list[pd.Series],
    bins: Bins,
    shared: bool,
    money: bool = False,
    offered: Array | None = None,
) -> list[Coded]:
    """Three or more seats share the bins of one column even if they are not alike."""
    cuts = [cuts_for(column, bins) for column in columns]
    one_column = len(columns) > 2 and columns[0].name == columns[1].name
    if not shared and not (one_column and cuts[0] is not None and is_numeric(columns[0])):
        return [encode([column], own)[0] for column, own in zip(columns, cuts, strict=True)]
    if len(set(map(is_numeric, columns))) > 1:
        raise ValueError("symmetric seats must all have numbers or all have labels")
    first_asked = next((own for own in cuts if own is not None), None)
    return encode(columns, first_asked, money, offered)


def _bids(log: Log, bins: Bins, rules: KnownRules, symmetric: bool, types: Coded) -> list[Coded]:
    values = [column.to_numpy(np.float64) for column in log.types]
    named = isinstance(bins, Mapping) and any(column.name in bins for column in log.actions)
    if rules.mechanism.truthful and rules.objective == "profit" and not named:
        return _truthful_bids(log, np.concatenate(values), types, symmetric)
    offered = rules.worth_offering(values)
    coded = _by_seat(log.actions, bins, True, money=True, offered=offered)
    if symmetric or coded[0].grid.edges is not None:
        return coded
    # An exact grid would show the rivals' values to whoever holds a policy.
    offered = rules.worth_offering(values, private=True)
    return _by_seat(log.actions, bins, True, money=True, offered=offered)


def _truthful_bids(log: Log, values: Array, types: Coded, symmetric: bool) -> list[Coded]:
    """Where the best bid is one's value, the grid must hold the values or come very close."""
    exact_types = symmetric and types.grid.edges is None
    most = limits.MOST_DISTINCT_VALUES
    offered = types.grid.values if exact_types else round_lattice(np.unique(values), most)
    points = np.union1d(offered, np.concatenate(log.actions))
    if len(points) <= most:
        return on_grid(log.actions, exact_grid(points))
    return on_grid(log.actions, nearest_grid(np.union1d(offered, points[[0, -1]])))


def _declared_actions(
    log: Log, bins: Bins, shared: bool, action_values: Sequence[Sequence[object]]
) -> list[Coded]:
    if isinstance(bins, Mapping) and any(column.name in bins for column in log.actions):
        raise ValueError("actions with action_values cannot be binned; leave out one or the other")
    pairs = zip(log.actions, action_values, strict=True)
    coded = [encode_allowed(column, allowed) for column, allowed in pairs]
    if shared and any(column.grid != coded[0].grid for column in coded):
        raise ValueError(
            "under rules, or with interchangeable seats, every seat has the same action_values"
        )
    return coded
