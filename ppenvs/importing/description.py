"""What is stored beside an import's codes: its raw values, and the receipt's bins and notes."""

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.importing.cells import key_codes
from ppenvs.importing.log import Log
from ppenvs.importing.receipt import listed
from ppenvs.mechanisms import KnownRules

MOST_LISTED_ACTIONS = 24
"""Actions that the receipt spells out, which fill two lines."""


def binned_roles(spec: Spec) -> list[str]:
    """Those of ``context``, ``types`` and ``actions`` in which some column is binned."""
    contexts = (spec.contexts, *spec.contexts.parts.values())
    roles = {"context": contexts, "types": spec.types, "actions": spec.actions}
    return [role for role, grids in roles.items() if any(g.edges is not None for g in grids)]


def bin_edges(log: Log, spec: Spec, with_actions: bool) -> dict[str, list[float]]:
    """The edges of the binned columns. Where one column's differ by seat, each has an entry."""
    named: dict[str, Grid] = dict(spec.contexts.parts)
    if len(log.context) == 1:
        named[str(log.context[0].name)] = spec.contexts
    roles = [(log.types, spec.types), (log.actions if with_actions else [], spec.actions)]
    for columns, grids in roles:
        for seat, column in enumerate(columns):
            split = column.name == columns[seat - 1].name and grids[seat] is not grids[seat - 1]
            named[f"{column.name} of seat {seat}" if split else str(column.name)] = grids[seat]
    return {name: grid.edges.tolist() for name, grid in named.items() if grid.edges is not None}


def optional_columns(log: Log, spec: Spec) -> dict[str, Array]:
    """The format's ``raw_*`` columns, for what was binned, and ``cluster``."""
    optional = {}
    roles = ("type", log.types, spec.types), ("action", log.actions, spec.actions)
    for role, columns, grids in roles:
        for seat, column in enumerate(columns):
            if grids[seat].edges is not None:
                optional[f"raw_{role}_{seat}"] = column.to_numpy(np.float64)
    if spec.contexts.edges is not None:
        optional["raw_context"] = log.context[0].to_numpy(np.float64)
    if log.cluster:
        optional["cluster"] = pd.factorize(key_codes(log.cluster))[0].astype(np.int32)
    return optional


def notes(log: Log, spec: Spec, rules: KnownRules | None, actions_declared: bool) -> list[str]:
    """The receipt's sentences on how the log will be read."""
    sentences = []
    if rules:
        actions = [f"{action:.10g}" for action in spec.actions[0].values]
        choices = f"{len(actions):,} actions from {actions[0]} to {actions[-1]}"
        if len(actions) <= MOST_LISTED_ACTIONS:
            choices += f": {listed(actions, MOST_LISTED_ACTIONS)}"
        sentences.append(
            f"Rewards were worked out from the {rules.name} rules, "
            f"and a policy may choose among {choices}."
        )
    elif spec.zero_sum:
        sentences.append(
            f"The two rewards always add up to {spec.constant_sum:g}, so the log is zero-sum."
        )
    if spec.symmetric:
        sentences.append("The seats are treated as interchangeable.")
    if not log.types:
        sentences.append("As declared, the players knew only the context, and so does a policy.")
    if not rules and not actions_declared:
        sentences.append("No action_values were given, so a fit covers only the logged actions.")
    if not spec.range_declared:
        sentences.append(
            "No reward_range was given, so a fit gives estimates but no certified bound."
        )
    return sentences
