"""What a log shows about itself that the checks of a bound need to know."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import numpy as np
import pandas as pd

from ppenvs.core.checks import Json
from ppenvs.core.spec import Spec
from ppenvs.data.import_record import DeclaredRules, TypeStatus
from ppenvs.importing.arguments import Columns
from ppenvs.importing.cleaning.cells import comparable
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.words import words_of

NEARLY_ALL = 0.99
"""Types that are equal this often are one column, entered twice with a few slips."""
CLEAR_LEAD = 4
"""Deviations of a correlation by which a later seat's action must follow a shared type more closely
than the first's to be its owner, so that chance never decides."""


@dataclass(frozen=True)
class Findings:
    """The part of a header that fills the attributes of ``ImportRecord`` with these names."""

    types: Sequence[TypeStatus]
    filters: Sequence[str]
    actions_declared: bool = False
    binned: list[str] = field(default_factory=list)
    ranked_seats: bool = False
    suspected_copies: bool = False


def header_details(
    receipt: Json, columns: Columns, found: Findings, rules: DeclaredRules | None
) -> Json:
    """The ``details`` of an import's header, from which ``ImportRecord`` is read."""
    details = {"receipt": receipt, "columns": asdict(columns), "findings": asdict(found)}
    if rules is not None:
        details["rules"] = asdict(rules)
    return details


def binned_roles(spec: Spec) -> list[str]:
    """Those of ``context``, ``types`` and ``actions`` in which some column is binned."""
    contexts = (spec.contexts, *spec.contexts.parts.values())
    roles = {"context": contexts, "types": spec.types, "actions": spec.actions}
    return [role for role, grids in roles.items() if any(g.edges is not None for g in grids)]


def type_statuses(log: Log, under_rules: bool) -> list[TypeStatus]:
    """For each seat, whether its type is logged, declared absent or unknown.

    Seats with the same types were given one player's for want of the others'. Those belong to the
    seat that is named like them, as ``our_bid`` is like ``our_cost``, or else to the one whose
    action follows them most closely.

    Args:
        log: The episodes. If they have no types, the user declared that there are none.
        under_rules: Whether types are money, so that a column of zeros is only a filler.
    """
    if not log.types:
        return ["absent"] * log.players
    sample = log.sample()
    types = [column.to_numpy() for column in sample.types]
    statuses: list[TypeStatus] = ["logged"] * log.players
    varies = [(values != values[0]).any() for values in types]
    for seat, values in enumerate(types):
        if not varies[seat]:
            if under_rules and values[0] == 0 and any(varies):
                statuses[seat] = "unknown"
            continue
        sharing = [s for s, other in enumerate(types) if (other == values).mean() >= NEARLY_ALL]
        if len(sharing) > 1 and seat != _owner(sample, sharing):
            statuses[seat] = "unknown"
    return statuses


def _owner(log: Log, seats: list[int]) -> int:
    titles = {log.types[seat].name for seat in seats}
    if len(titles) == 1:
        words = set(words_of(str(titles.pop())).split())
        namesakes = [s for s in seats if words & set(words_of(str(log.actions[s].name)).split())]
        if len(namesakes) == 1:
            return namesakes[0]
    closeness = np.zeros(len(seats))
    types = pd.Series(comparable(log.types[seats[0]])).rank()
    for place, seat in enumerate(seats):
        actions = pd.Series(comparable(log.actions[seat])).rank()
        closeness[place] = abs(actions.corr(types)) if actions.nunique() > 1 else 0.0
    closeness[0] += CLEAR_LEAD / np.sqrt(len(log))
    return seats[closeness.argmax()]
