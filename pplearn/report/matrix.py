"""The payoff matrix of a small game of two players, as its log shows it."""

import numpy as np

from pplearn.offline.fitting import Result
from pplearn.report.names import Names, context_label, labels
from pplearn.report.numbers import DASH, Format
from pplearn.report.page import Page
from pplearn.report.policies import busiest_contexts
from pplearn.report.text import Row

MOST_ACTIONS = 8  # of each player, whose columns still fit across a printed page
MOST_MATRICES = 4
FEW_ROWS = 10  # a mean of fewer is marked as unsure


def _matrix(result: Result, context: int, money: Format) -> list[Row]:
    """A row for each of the player's actions, and a column for each of the rival's."""
    task, names = result.task, Names.of(result)
    spec, counts, seats = task.spec, task.counts, (task.player, 1 - task.player)
    axes = [spec.axes.action(seat) for seat in seats]
    visits = counts.visits * (counts.codes[spec.axes.context] == context)
    times = counts.total(axes, visits)
    paid = seats[:1] if spec.zero_sum else seats
    totals = np.stack([counts.total(axes, visits * counts.mean(seat)) for seat in paid], axis=-1)

    own, rivals = (labels(spec.actions[seat]) for seat in seats)
    rows: list[Row] = []
    for index, label in enumerate(own):
        row = {f"your {names.action} ↓ their {names.rival_action} →": label}
        for rival, total, count in zip(rivals, totals[index], times[index], strict=True):
            means = " / ".join(map(money, total / max(count, 1)))
            row[rival] = DASH if not count else f"* {means}" if count < FEW_ROWS else means
        rows.append(row)
    return rows


def add_matrix(page: Page, result: Result, money: Format) -> None:
    """Tabulate what each pair of actions paid, if the game is small enough.

    Args:
        page: The page.
        result: A fit to a log of one move on grids.
        money: The page's format for mean rewards.
    """
    spec, names = result.task.spec, Names.of(result)
    if spec.players != 2 or max(map(len, spec.actions)) > MOST_ACTIONS:
        return
    page.heading("What each pair of choices paid")
    theirs = "" if spec.zero_sum else ", and after the stroke the rival's"
    over = ", over all that the players knew in private" if max(map(len, spec.types)) > 1 else ""
    page.text(f"The payoff matrix: your mean {names.reward} in the log{theirs}{over}.")
    several = len(spec.contexts) > 1
    contexts = busiest_contexts(result, MOST_MATRICES)
    marks = ""
    for context in contexts:
        rows = _matrix(result, context, money)
        title = f"{names.context}: {context_label(spec.contexts, context)}" if several else ""
        page.table(rows, title)
        marks += "".join(str(text) for row in rows for text in list(row.values())[1:])
    if "*" in marks or DASH in marks:
        page.note(f"A star marks a mean of fewer than {FEW_ROWS}, and a dash a pair never logged.")
    if len(contexts) < len(spec.contexts):
        page.note(f"These are the busiest {len(contexts)} of {len(spec.contexts):,} contexts.")
