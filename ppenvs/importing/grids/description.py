"""What is stored beside an import's codes: its raw values, its receipt and its findings."""

from dataclasses import asdict

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.importing.arguments import Columns
from ppenvs.importing.cleaning.cells import key_codes
from ppenvs.importing.episodes.findings import Findings
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.receipt import REPLAYED_NOTE, Ledger
from ppenvs.importing.words import listed
from ppenvs.mechanisms import KnownRules

MOST_LISTED_ACTIONS = 24
"""Actions that the receipt spells out, which fill two lines."""


def header_details(
    log: Log,
    spec: Spec,
    ledger: Ledger,
    columns: Columns,
    rules: KnownRules | None,
    found: Findings,
) -> dict[str, object]:
    """The ``details`` of an import's header, from which ``ImportRecord`` is read.

    Args:
        log: The episodes.
        spec: Their description.
        ledger: The rows that were kept and dropped.
        columns: The role of each column.
        rules: The declared rules, if any.
        found: What the import found.
    """
    receipt = ledger.receipt() | {
        "episodes": len(log),
        "seats": [name or "anyone" for name in log.seats],
        "bins": _bin_edges(log, spec, with_actions=rules is None),
        "notes": ledger.notes + _notes(spec, rules, found),
    }
    details: dict[str, object] = {
        "receipt": receipt,
        "columns": asdict(columns),
        "findings": asdict(found),
    }
    if rules:
        details["rules"] = {"name": rules.name, "settings": rules.stored_settings}
    return details


def _bin_edges(log: Log, spec: Spec, with_actions: bool) -> dict[str, list[float]]:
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


def _amount(parts: Array) -> str:
    text = ", ".join(f"{part:.10g}" for part in parts)
    return f"({text})" if len(parts) > 1 else text


def _notes(spec: Spec, rules: KnownRules | None, found: Findings) -> list[str]:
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
    elif spec.zero_sum:
        sentences.append(
            f"The two rewards always add up to {spec.constant_sum:g}, so the log is zero-sum."
        )
    if spec.symmetric:
        sentences.append("The seats are treated as interchangeable.")
    if "absent" in found.types:
        sentences.append("As declared, the players knew only the context, and so does a policy.")
    if not rules and not found.actions_declared:
        sentences.append("No action_values were given, so a fit covers only the logged actions.")
    if not spec.range_declared:
        sentences.append(
            "No reward_range was given, so a fit gives estimates but no certified bound."
        )
    return sentences
