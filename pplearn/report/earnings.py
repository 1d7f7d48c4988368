"""What a policy on grids would have earned, against what the logged play did earn."""

from math import prod

import numpy as np

from pplearn.claims import Estimate
from pplearn.guarantees.review import Review
from pplearn.models.profit.replay import raw_values
from pplearn.offline.fitting import Result, fit
from pplearn.offline.profit import replay_class
from pplearn.report.logged import SAMPLED_ROWS
from pplearn.report.names import Names
from pplearn.report.numbers import Format, percent
from pplearn.report.page import Page
from pplearn.report.sections import EARNED, is_small, one_made
from pplearn.report.text import how_many

MOST_MULTIPLE = 20  # a greater one says only that the logged reward was near zero
MOST_REPLAYED_ENTRIES = 2**23  # of a policy's table, which then takes 64 MB


def _largest_gain(result: Result) -> str:
    """A sentence on one auction that makes much of the gain, where the rules allow a replay."""
    task, rules = result.task, Review.of(result.task).rules
    if rules is None or len(task.data) > SAMPLED_ROWS:
        return ""
    if prod(task.spec.policy_shape(task.player)) > MOST_REPLAYED_ENTRIES:
        return ""
    rows, spec = task.data.to_arrow(), task.spec
    replay = replay_class(rules)(spec, rules, task.player, rows)
    gains = replay.rewards(result.coded_policy.table) - replay.logged_rewards()
    if gains.sum() <= 0:
        return ""
    top = int(gains.argmax())
    parts = np.atleast_1d(raw_values(rows, "type", spec.types)[task.player][top])
    own = f"{Names.of(result).type} {' / '.join(map(Format.for_prices(parts), parts))}"
    which = f"In a replay of the log, one auction (number {top + 1:,} of those kept, with {own})"
    return one_made(which, gains[top] / gains.sum())


def _against_logged(result: Result, estimate: Estimate, logged: float, money: Format) -> str:
    names, episodes = Names.of(result), len(result.task.data)
    gain = estimate.value - logged
    if money(abs(gain)) == money(0):
        return "That is the same as the logged play earned."
    share = f" ({percent(abs(gain) / logged)})" if abs(gain) < MOST_MULTIPLE * logged else ""
    side = "more" if gain > 0 else "less"
    in_all = money.total(episodes * abs(gain))
    sentence = (
        f"That is {money(abs(gain))}{share} {side} {names.unit}, or {in_all} over the "
        f"{how_many(episodes, f'logged {names.episode}')}."
    )
    if estimate.low <= logged <= estimate.high:
        sentence += " The difference is within the estimate's range, so it may be luck."
    return sentence + (_largest_gain(result) if gain > 0 else "")


def _add_worst_case(page: Page, result: Result, value: float, logged: float, money: Format) -> None:
    """A policy's worst case, beside the logged play's own where that is quick to estimate."""
    task, unit = result.task, Names.of(result).unit
    tiles = {f"{unit} with this advice, estimated against the worst rival": money(value)}
    if is_small(result) and result.method != "cloning":
        as_logged = fit(result.data, "cloning", task.player, task.delta, task.seed).estimate
        if as_logged:
            tiles["with the logged play, estimated against its worst rival"] = money(
                as_logged.value
            )
    tiles[f"{unit}, as really earned in the log"] = money(logged)
    page.tiles(tiles)
    page.text(
        "The worst rival knows how you play, and does its best to beat that. The last figure is "
        "against the rival as it really played, who may have been easier."
    )


def add_earnings(page: Page, result: Result, logged: float, money: Format) -> None:
    """Compare a policy's estimated reward with the log's.

    Args:
        page: The page.
        result: The fit.
        logged: The logged play's mean reward.
        money: The page's format for mean rewards.
    """
    estimate, unit = result.estimate, Names.of(result).unit
    page.heading(EARNED)
    own_profit = Review.of(result.task).rules and result.task.spec.objective == "profit"
    if estimate and own_profit and estimate.high < 0:
        page.warnings.append("Against the logged rivals, these bids are estimated to lose money.")
    earned = {f"{unit}, as really earned in the log": money(logged)}
    if estimate is None:
        page.tiles(earned)
        page.text("There is no estimate of what the recommendation would have earned.")
    elif result.certifier.worst_case:
        _add_worst_case(page, result, estimate.value, logged, money)
    else:
        page.tiles({f"{unit} with this advice, estimated": money(estimate.value)} | earned)
        page.text(_against_logged(result, estimate, logged, money))
        if estimate.scope:
            page.text(f"The estimate is {estimate.scope}.")
