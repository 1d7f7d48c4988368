"""The report of ``pplearn fit``: a policy beside its log. With no true game, nothing is exact."""

from ppenvs.core.progress import working
from ppenvs.data.field_rows import FIELD
from pplearn.models.trees.visits import TreeLog
from pplearn.offline.fitting import Result
from pplearn.report import sections
from pplearn.report.earnings import add_earnings
from pplearn.report.field import field_page
from pplearn.report.gaps import add_gaps
from pplearn.report.histories import history_rows, learned_table
from pplearn.report.logged_play import learned_over_logged
from pplearn.report.matrix import add_matrix
from pplearn.report.names import Names
from pplearn.report.page import Page
from pplearn.report.recommendation import OTHER_CASES, Recommendation, choice
from pplearn.report.summary import doubt, kind_of_policy, logged_reward, repeats, support
from pplearn.report.text import Row, counted
from pplearn.report.tree_play import Play, SeatPlay, add_play

FIRST_ROWS = 16  # of the policy, which leave what it earns within reach of the first screen
MOST_ROWS = 200  # at the end of the page, which fill five printed sheets


def _tree_lead(result: Result) -> str:
    rows, _ = history_rows(result, 1)
    if not rows:
        return "This player never comes to a choice."
    [row] = rows
    *situation, (_, play), _ = row.items()
    conditions = [f"{name} is {value}" for name, value in situation[:-1]]
    _, history = situation[-1]
    conditions.append(
        "nothing has happened yet" if history == "start" else f"play so far is “{history}”"
    )
    return f"When {' and '.join(conditions)}, {choice(str(play))} {OTHER_CASES}"


def _policy_rows(result: Result, most: int) -> tuple[list[Row], int]:
    """At ``most`` so many of a policy's rows, and how many it has in all."""
    if result.task.spec.stages:
        return history_rows(result, most)
    contexts, types, _ = result.policy.spec.policy_shape(result.task.player)
    return Recommendation(result).rows(most), contexts * types


def _add_recommendation(page: Page, result: Result) -> None:
    page.heading(sections.RECOMMENDATION)
    staged = result.task.spec.stages is not None
    page.lead(_tree_lead(result) if staged else Recommendation(result).lead())
    kind = kind_of_policy(result)
    if kind and result.details.get("solution") != "dominant":  # the lead has said that
        page.text(kind)
    rows, in_all = _policy_rows(result, FIRST_ROWS)
    page.table(rows)
    if len(rows) < in_all:
        page.note(f"These are {len(rows)} of {in_all:,} cases.")
    if staged:
        return
    note = Recommendation(result).table_note()
    if note:
        page.note(note)
    page.figure(*learned_over_logged(result))


def _add_tree_play(page: Page, result: Result) -> None:
    task, log = result.task, TreeLog.of(result.task)
    tables = list(log.clones)
    tables[task.player] = learned_table(result)
    seats = [SeatPlay.logged(log, seat) for seat in range(task.spec.players)]
    seats[task.player] = SeatPlay.learned(log.tree, log.reach, tables, task.player)
    add_play(page, Play(task.spec, task.data.protocol(), seats))


def _add_longer_table(page: Page, result: Result) -> None:
    if result.details.get("solution") == "dominant":
        return
    rows, in_all = _policy_rows(result, MOST_ROWS)
    if len(rows) <= FIRST_ROWS:
        return
    page.heading("The recommendation in detail")
    if len(rows) < in_all:
        page.text(f"These are {len(rows)} of {in_all:,} cases. The policy's CSV file has them all.")
    page.table(rows)


def _title(result: Result) -> str:
    who, game = Names.of(result).who, result.data.game_name
    if result.task.spec.stages or not result.task.data.provenance.imports:
        played = f"play {game}" if game else "play"
        return f"How {who} should {played}" if who else f"How to {played}"
    return Recommendation(result).heading


@working("drawing the report")
def log_page(result: Result) -> Page:
    """Report what to do, what that would have earned, and how far to trust it.

    Args:
        result: The fit.

    Returns:
        The page, which ``save`` writes as one HTML file.
    """
    task = result.task
    if task.data.header.kind == FIELD:
        return field_page(result)
    episodes = counted(len(task.data), f"logged {Names.of(result).episode}")
    page = Page(_title(result), f"Learned from {episodes}.")
    page.warnings += filter(None, [doubt(result)])
    sections.add_notices(page, result)
    page.notices += filter(None, [repeats(result)])
    reach = support(result)
    if reach and result.details.get("learned_nothing"):
        page.warnings.append(reach)
    elif reach:
        page.notices.append(reach)

    logged = logged_reward(result)
    money = sections.money_format(result, logged)
    _add_recommendation(page, result)
    add_earnings(page, result, logged, money)
    page.heading(sections.TRUST)
    sections.add_claims(page, result, money)
    sections.add_small_print(page, result)

    if task.spec.stages:
        _add_tree_play(page, result)
    else:
        add_matrix(page, result)
        add_gaps(page, result)
    _add_longer_table(page, result)
    sections.add_source(page, result)
    return page
