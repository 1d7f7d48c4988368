"""The report of ``pplearn fit``: a policy beside its log. With no true game, nothing is exact."""

from ppenvs.core.progress import working
from ppenvs.data.field_rows import FIELD
from pplearn.models.trees.visits import TreeLog
from pplearn.offline.fitting import Result
from pplearn.report import sections
from pplearn.report.earnings import add_earnings
from pplearn.report.field import field_page
from pplearn.report.logged_play import learned_over_logged
from pplearn.report.matrix import add_matrix
from pplearn.report.names import Names
from pplearn.report.next_behavior import add_next_steps
from pplearn.report.page import Page
from pplearn.report.recommendation import Recommendation
from pplearn.report.summary import doubt, kind_of_policy, logged_reward, repeats, support
from pplearn.report.text import how_many
from pplearn.report.tree_play import Play, SeatPlay, add_play

FIRST_ROWS = 16  # of the policy, which leave what it earns within reach of the first screen
MOST_ROWS = 200  # at the end of the page, which fill five printed sheets
IN_CSV = "the policy's CSV file has them all"


def _add_recommendation(page: Page, result: Result, recommendation: Recommendation) -> None:
    page.heading(sections.RECOMMENDATION)
    page.lead(recommendation.lead())
    kind = kind_of_policy(result)
    if kind and result.details.get("solution") != "dominant":  # the lead has said that
        page.text(kind)
    rows = recommendation.rows(FIRST_ROWS)
    page.table(rows)
    others = recommendation.other_cases(len(rows), IN_CSV)
    page.note(f"{others} {recommendation.table_note()}".strip())
    if not result.task.spec.stages:
        page.figure(*learned_over_logged(result))


def _add_tree_play(page: Page, result: Result) -> None:
    task, log = result.task, TreeLog.of(result.task)
    tables = list(log.clones)
    tables[task.player] = result.policy.table
    seats = [SeatPlay.logged(log, seat) for seat in range(task.spec.players)]
    seats[task.player] = SeatPlay.learned(log.tree, log.reach, tables, task.player)
    add_play(page, Play(task.spec, task.data.protocol(), seats))


def _add_longer_table(page: Page, recommendation: Recommendation) -> None:
    rows = recommendation.rows(MOST_ROWS)
    if len(rows) <= FIRST_ROWS:
        return
    page.heading("The recommendation in detail")
    page.blocks(filter(None, [recommendation.other_cases(len(rows), IN_CSV)]))
    page.table(rows)


@working("drawing the report")
def log_page(result: Result) -> Page:
    """Report what to do, what that would have earned, and how far to trust it.

    Args:
        result: The fit.

    Returns:
        The page, which ``save`` writes as one HTML file.

    Raises:
        ValueError: If ``result`` is not what ``fit`` returns.
    """
    sections.require_result(result)
    task = result.task
    if task.data.header.kind == FIELD:
        return field_page(result)
    episodes = how_many(len(task.data), f"logged {Names.of(result).episode}")
    recommendation = Recommendation.of(result)
    page = Page(recommendation.heading, f"Learned from {episodes}.")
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
    _add_recommendation(page, result, recommendation)
    add_earnings(page, result, logged, money)
    page.heading(sections.TRUST)
    sections.add_claims(page, result, money)

    if task.spec.stages:
        _add_tree_play(page, result)
    else:
        add_matrix(page, result)
    add_next_steps(page, result)
    if result.details.get("solution") != "dominant":
        _add_longer_table(page, recommendation)
    sections.add_source(page, result)
    return page
