"""The payoff matrix of a small game of two players, as its log shows it."""

import numpy as np

from ppenvs.core.checks import Array
from pplearn.offline.fitting import Result
from pplearn.report.labels import context_label, labels
from pplearn.report.names import Names, yours
from pplearn.report.numbers import DASH, Format
from pplearn.report.page import Page
from pplearn.report.text import Row

MOST_ACTIONS = 8  # of each player, whose columns still fit across a printed page
MOST_MATRICES = 4  # more contexts share one matrix, since each would be mostly empty
FEW_ROWS = 10  # a mean of fewer is marked as unsure


def _payoffs(result: Result, visits: Array) -> tuple[Array, Array]:
    """The count ``[A, A']`` of each pair of actions, and its mean rewards ``[A, A', seats]``."""
    task = result.task
    spec, counts, seats = task.spec, task.counts, (task.player, 1 - task.player)
    axes = [spec.axes.action(seat) for seat in seats]
    times = counts.total(axes, visits)
    paid = seats[:1] if spec.zero_sum else seats
    totals = np.stack([counts.total(axes, visits * counts.mean(seat)) for seat in paid], axis=-1)
    return times, totals / np.maximum(times, 1)[..., None]


def _matrix(result: Result, times: Array, means: Array, money: Format) -> list[Row]:
    """A row for each of the player's actions, and a column for each of the rival's."""
    spec, player, names = result.task.spec, result.task.player, Names.of(result)
    rivals = labels(spec.actions[1 - player])
    corner = f"{yours(names.action)} ↓ their {Names.of(result, 1 - player).action} →"
    rows: list[Row] = []
    for index, label in enumerate(labels(spec.actions[player])):
        row = {corner: label}
        for rival, paid, count in zip(rivals, means[index], times[index], strict=True):
            text = " / ".join(map(money, paid))
            marked = f"* {text}" if count < FEW_ROWS else text
            row[rival] = marked if count else DASH
        rows.append(row)
    return rows


def add_matrix(page: Page, result: Result) -> None:
    """Tabulate what each pair of actions paid, if the game is small enough.

    Args:
        page: The page.
        result: A fit to a log of one move on grids.
    """
    spec, counts, names = result.task.spec, result.task.counts, Names.of(result)
    if spec.players != 2 or max(map(len, spec.actions)) > MOST_ACTIONS:
        return
    visits = {"": counts.visits}
    if 1 < len(spec.contexts) <= MOST_MATRICES:
        visits = {}
        for context in counts.contexts()[0]:
            title = f"{names.context}: {context_label(spec.contexts, context)}"
            visits[title] = counts.visits * (counts.codes[spec.axes.context] == context)
    payoffs = {title: _payoffs(result, each) for title, each in visits.items()}

    sentences = [f"The payoff matrix shows your mean {names.reward} in the log."]
    if not spec.zero_sum:
        sentences.append("The rival's follows the stroke.")
    if max(map(len, spec.types)) > 1:
        sentences.append("Each mean is over all that the players knew in private.")
    if len(spec.contexts) > MOST_MATRICES:
        sentences.append(f"It is not split by {names.context}.")
    page.heading("What each pair of choices paid")
    page.text(" ".join(sentences))
    money = Format.for_amounts([means for _, means in payoffs.values()])
    for title, (times, means) in payoffs.items():
        page.table(_matrix(result, times, means, money), title)
    if any(times.min() < FEW_ROWS for times, _ in payoffs.values()):
        few = f"fewer than {FEW_ROWS} {names.episode}s"
        page.note(f"A star marks a mean of {few}, and a dash a pair that was never logged.")
