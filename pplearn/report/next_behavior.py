"""What to log next, in words and tables, for a terminal or a page."""

from math import prod
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.grids import Grid
from ppenvs.policies.staged import StagedUniformPolicy
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.gaps import Cell, Gaps, can_list, find_gaps
from pplearn.guarantees.review import Review
from pplearn.offline.advice import NextBehavior, obstacle
from pplearn.offline.fitting import Result
from pplearn.report.labels import play_rows
from pplearn.report.names import Names, yours
from pplearn.report.numbers import Format, percent
from pplearn.report.page import Page
from pplearn.report.sections import is_small
from pplearn.report.text import Block, Row

MOST_LISTED = 2**16  # entries of one table in JSON, which take about a megabyte
FIGURES = {"rows": "times logged", "cost": "taken off the bound"}
"""The titles of a gap's figures."""


def gaps_of(result: Result) -> Gaps | None:
    """What the log of ``result`` lacks, or None where a list of single cases would not help."""
    task, certifier = result.task, result.certifier
    if task.spec.stages or not can_list(task.data) or not certifier.worst_case:
        return None
    is_mostly_gaps = prod(task.spec.policy_shape(1 - task.player)) > len(task.data)
    if is_mostly_gaps or violation(Review.of(task), certifier.assumes):
        return None
    return find_gaps(task, result.coded_policy)


def _shown(grid: Grid, value: object) -> object:
    """A value of a grid, with its numbers as the rest of the page has them."""
    if grid.values.dtype.kind not in "iuf":
        return value
    return " / ".join(map(Format.for_prices(grid.values), np.atleast_1d(cast(ArrayLike, value))))


def _in_own_words(result: Result, cell: Cell) -> Row:
    """A gap under the names of the user's columns."""
    spec, player = result.task.spec, result.task.player
    own, rival = Names.of(result), Names.of(result, 1 - player)
    columns = {
        "own_type": (yours(own.type), spec.types[player]),
        "own_action": (yours(own.action), spec.actions[player]),
        "rival_type": (f"their {rival.type}", spec.types[1 - player]),
        "rival_action": (f"their {rival.action}", spec.actions[1 - player]),
    }
    row: dict[str, object] = {}
    for name, value in cell.items():
        if name in columns:
            title, grid = columns[name]
            row[title] = _shown(grid, value)
        elif name == "context":
            row[own.context] = value
        elif name == "share_never_logged":
            row["share of your play that never met it"] = percent(cast(float, value))
        else:
            row[FIGURES[name]] = value
    return row


def gap_blocks(result: Result, gaps: Gaps) -> list[Block]:
    """The ``gaps`` in the log of ``result``, as sentences and tables."""
    blocks: list[Block] = []
    if gaps.unobserved:
        blocks.append(
            f"Of the rival's {gaps.deviation_count:,} choices, {gaps.unobserved_count:,} were "
            "never logged against some of the advised play, so the certificate assumes the worst "
            "there. These matter most:"
        )
        blocks.append([_in_own_words(result, cell) for cell in gaps.unobserved])
    else:
        blocks.append("Every choice of the rival's was logged against all the advised play.")
    if gaps.costly:
        blocks.append("These cases take the most off the certified bound, so log them next:")
        blocks.append([_in_own_words(result, cell) for cell in gaps.costly])
    return blocks


def behavior_blocks(result: Result) -> list[Block]:
    """The purpose of the ``next_behavior`` of ``result``, and the player's part in it."""
    behavior, names = result.next_behavior, Names.of(result)
    policies = {}
    for number, (weight, profile) in enumerate(behavior):
        title = f"{names.action} to try"
        if len(behavior) > 1:
            title += f" in {weight:.0%} of {names.episode}s"
        policies[f"in another {weight:.0%}" if number else title] = profile[result.task.player]
    rows = play_rows(policies, names.context, names.type)
    return [behavior.purpose, rows] if rows else [behavior.purpose]


def behavior_facts(behavior: NextBehavior) -> dict[str, object]:
    """The purpose, and unless they are very large, the weighted tables that ``generate`` takes."""
    if isinstance(behavior.policies[0], StagedUniformPolicy):  # which has no table
        return {"purpose": behavior.purpose, "behavior": [[1.0, [None] * len(behavior.policies)]]}
    listed = all(policy.table.size <= MOST_LISTED for policy in behavior.policies)
    profiles = [[weight, [policy.table for policy in profile]] for weight, profile in behavior]
    return {"purpose": behavior.purpose, "behavior": profiles if listed else None}


def add_next_steps(page: Page, result: Result) -> None:
    """Add to ``page`` what to log next to tighten the certificate of ``result``, if any would."""
    if obstacle(result.task, result.certifier):
        return
    page.heading("What to try next")
    page.text("To tighten the certificate, log more play that tests the advice.")
    if is_small(result):
        page.blocks(behavior_blocks(result))
    gaps = gaps_of(result)
    if gaps:
        page.blocks(gap_blocks(result, gaps))
    page.note("The command pplearn inspect, with --out, saves the play to log next.")
