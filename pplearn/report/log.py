"""The report of ``pplearn fit``: a policy beside its log. With no true game, nothing is exact."""

from ppenvs.data.field_rows import FIELD
from ppenvs.importing.receipt import receipt_lines
from pplearn.models.trees.visits import TreeLog
from pplearn.offline.fitting import Result
from pplearn.report.field import field_page
from pplearn.report.gaps import add_gaps
from pplearn.report.histories import history_rows, learned_table
from pplearn.report.logged_play import learned_over_logged
from pplearn.report.page import Page
from pplearn.report.policies import policy_rows
from pplearn.report.summary import advice, logged_reward
from pplearn.report.text import Row, cell
from pplearn.report.tree_play import Play, SeatPlay, add_play

CAPTION = (
    "Logged actions (grey, a sample in a large log) and the learned ones, bolder where more "
    "probable."
)


def _span(low: float, high: float) -> str:
    return f"{cell(low)} to {cell(high)}"


def _row(name: str, figure: float | str, kind: str, scope: str = "") -> Row:
    return {"for one episode": name, "figure": figure, "kind": f"{kind}, {scope}".rstrip(", ")}


def _headline_figures(result: Result) -> list[Row]:
    """Every headline number, with what kind of number it is and what it is limited to."""
    certificate, estimate = result.certificate, result.estimate
    level = f"{100 * (1 - result.task.delta):.6g}%"
    rows = []
    if estimate:
        rows.append(_row("The policy's reward", estimate.value, "estimate", estimate.scope))
        interval = f"estimate, a nominal {level} interval"
        rows.append(_row("Its low and high end", _span(estimate.low, estimate.high), interval))
    if estimate and estimate.exploitability:
        ends = _span(*estimate.exploitability)
        rows.append(_row("Its exploitability, low and high end", ends, "estimate", estimate.scope))
    bounds = {
        "The policy's reward is at least": certificate.value_at_least,
        "Its exploitability is at most": certificate.exploitability_at_most,
    }
    for name, bound in bounds.items():
        if bound is not None and not certificate.trivial:
            kind = f"bound, certified with probability {level}"
            rows.append(_row(name, bound, kind, certificate.scope))
    logged = _row("The logged play's reward", logged_reward(result), "estimate, the log's average")
    return [*rows, logged]


def _title(result: Result) -> str:
    task, imports = result.task, result.task.data.provenance.imports
    who = f"player {task.player}"
    if imports and not task.spec.symmetric and imports[0].seats[task.player] != str(task.player):
        who += f" ({imports[0].seats[task.player]})"
    return f"A policy for {who} from {len(task.data):,} logged episodes"


def _add_earnings(page: Page, result: Result) -> None:
    certificate, estimate = result.certificate, result.estimate
    page.heading("What it earns")
    if certificate.trivial:
        page.text(f"Nothing is certified. {certificate.reason}")
    page.table(_headline_figures(result))
    if estimate:
        page.text(f"What is estimated: {estimate.label}")
    if not certificate.trivial:
        page.text(f"What is certified: {certificate.assumptions}")


def _add_policy(page: Page, result: Result) -> None:
    page.heading("Learned and logged actions")
    page.figure(learned_over_logged(result), CAPTION)
    page.heading("The policy")
    rows = policy_rows(result)
    contexts, types, _ = result.policy.spec.policy_shape(result.task.player)
    if len(rows) < contexts * types:
        page.text(f"These are {len(rows)} of {contexts * types:,} rows, from the busiest contexts.")
    page.table(rows)


def _add_tree_policy(page: Page, result: Result) -> None:
    task, log = result.task, TreeLog.of(result.task)
    tables = list(log.clones)
    tables[task.player] = learned_table(result)
    seats = [SeatPlay.logged(log, seat) for seat in range(task.spec.players)]
    seats[task.player] = SeatPlay.learned(log.tree, log.reach, tables, task.player)
    add_play(page, Play(task.spec, task.data.protocol(), seats))
    page.heading("The policy")
    rows, states = history_rows(result)
    if len(rows) < states:
        page.text(f"These are the {len(rows)} of its {states:,} situations that it meets most.")
    page.table(rows)


def log_page(result: Result) -> Page:
    """Report what a policy does, what it is likely to earn, and what that rests on.

    Args:
        result: The fit.

    Returns:
        The page, which ``save`` writes as one HTML file.
    """
    if result.task.data.header.kind == FIELD:
        return field_page(result)
    page = Page(_title(result))
    page.text(f"Method {result.method}; {result.task.spec.describe()}.")
    for sentence in advice(result):
        page.text(sentence)
    _add_earnings(page, result)
    if result.task.spec.stages:
        _add_tree_policy(page, result)
    else:
        _add_policy(page, result)
        add_gaps(page, result)
    for record in result.task.data.provenance.imports:
        page.heading("The import")
        for line in receipt_lines(record.receipt):
            page.text(line)
    return page
