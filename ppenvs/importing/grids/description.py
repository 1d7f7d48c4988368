"""What is stored beside an import's codes: its raw values, its receipt and its findings."""

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array, Json
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.data.import_record import DeclaredRules
from ppenvs.importing.arguments import Columns, suits_field
from ppenvs.importing.cleaning.cells import key_codes
from ppenvs.importing.episodes.findings import Findings, header_details
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.receipt import REPLAYED_NOTE, Ledger
from ppenvs.importing.words import listed
from ppenvs.mechanisms import KnownRules

MOST_LISTED_ACTIONS = 24
"""Actions that the receipt spells out, which fill two lines."""


def grid_details(
    log: Log,
    spec: Spec,
    ledger: Ledger,
    columns: Columns,
    rules: KnownRules | None,
    found: Findings,
) -> Json:
    """The ``details`` of the header.

    Args:
        log: The episodes.
        spec: Their description.
        ledger: The rows that were kept and dropped.
        columns: The role of each column.
        rules: The declared rules, if any.
        found: What the import found.
    """
    ledger.notes += _notes(spec, columns, rules, found)
    seats = [name or "anyone" for name in log.seats]
    receipt = ledger.receipt(len(log), seats, _named_grids(log, spec, with_actions=rules is None))
    declared = DeclaredRules(rules.name, rules.stored_settings) if rules else None
    return header_details(receipt, columns, found, declared)


def _named_grids(log: Log, spec: Spec, with_actions: bool) -> dict[str, Grid]:
    """The grids by their columns' names. Where one column's differ by seat, each has an entry."""
    named: dict[str, Grid] = dict(spec.contexts.parts)
    if len(log.context) == 1:
        named[str(log.context[0].name)] = spec.contexts
    roles = [(log.types, spec.types), (log.actions if with_actions else [], spec.actions)]
    for columns, grids in roles:
        for seat, column in enumerate(columns):
            split = column.name == columns[seat - 1].name and grids[seat] is not grids[seat - 1]
            named[f"{column.name} of seat {seat}" if split else str(column.name)] = grids[seat]
    return named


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


def _amount(parts: Array) -> str:
    text = ", ".join(f"{part:.10g}" for part in parts)
    return f"({text})" if len(parts) > 1 else text


def _notes(spec: Spec, columns: Columns, rules: KnownRules | None, found: Findings) -> list[str]:
    """The receipt's sentences on how the log will be read."""
    sentences = []
    unknown = [str(seat) for seat, status in enumerate(found.types) if status == "unknown"]
    if unknown:
        sentences.append(
            f"The types given for seat {', '.join(unknown)} are another seat's or all 0, so they "
            "count as unknown, and only the other seats' best responses can be learned."
        )
    if rules:
        actions = [_amount(action) for action in spec.actions[0].features()]
        choices = f"{len(actions):,} actions from {actions[0]} to {actions[-1]}"
        if len(actions) <= MOST_LISTED_ACTIONS:
            choices += f": {listed(actions, MOST_LISTED_ACTIONS)}"
        sentences.append(
            f"{REPLAYED_NOTE} the {rules.name} rules, and a policy may choose among {choices}."
        )
    elif columns.one_reward:
        sentences.append(
            "With one reward column, what the first player gains the second is taken to lose, so "
            "the log is zero-sum."
        )
    elif spec.zero_sum:
        sentences.append(
            f"The two rewards always add up to {spec.constant_sum:g}, so the log is zero-sum."
        )
    if spec.symmetric:
        sentences.append("The seats are treated as interchangeable.")
    if spec.symmetric and columns.player and rules and suits_field(rules):
        sentences.append(
            "A policy is for any of the bidders. For one of them alone, name it (--me NAME)."
        )
    if "absent" in found.types:
        sentences.append("As declared, the players knew only the context, and so does a policy.")
    if not rules and not found.actions_declared:
        sentences.append(
            "The allowed actions were not listed (action_values), so a fit covers only the "
            "logged ones."
        )
    if not spec.range_declared:
        sentences.append(
            "No reward_range was given, so a fit gives estimates but no certified bound."
        )
    return sentences
