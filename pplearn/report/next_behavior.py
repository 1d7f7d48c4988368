"""The behaviour to log next, as plain values and as rows for people."""

import numpy as np

from pplearn.offline.advice import NextBehavior
from pplearn.report.policies import describe, likely_play
from pplearn.report.text import Row

MOST_LISTED = 2**16  # entries of one table in JSON, which take about a megabyte


def behavior_facts(behavior: NextBehavior) -> dict[str, object]:
    """The purpose, and unless they are very large, the weighted tables that ``generate`` takes."""
    listed = all(policy.table.size <= MOST_LISTED for policy in behavior.policies)
    profiles = [[weight, [policy.table for policy in profile]] for weight, profile in behavior]
    return {"purpose": behavior.purpose, "behavior": profiles if listed else None}


def behavior_rows(behavior: NextBehavior, player: int, most: int) -> list[Row]:
    """Tabulate one seat's part in each profile.

    Args:
        behavior: The behaviour.
        player: The seat.
        most: The most rows, which are spread over the seat's types.

    Returns:
        The rows. There are none for several moves or several contexts, which need too many.
    """
    spec = behavior.policies[player].spec
    if spec.stages or len(spec.contexts) > 1:
        return []
    types, actions = spec.types[player], spec.actions[player].values
    rows: list[Row] = []
    for code in np.unique(np.linspace(0, len(types) - 1, most).round().astype(int)):
        row: dict[str, object] = {"type": describe(types, code)} if len(types) > 1 else {}
        for number, (weight, profile) in enumerate(behavior):
            title = f"player {player} in {'another' if number else 'some'} {weight:.0%}"
            title = title if len(behavior) > 1 else f"player {player}"
            row[title] = likely_play(actions, profile[player].table[0, code])
        rows.append(row)
    return rows
