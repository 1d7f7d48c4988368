"""What a policy on grids would have earned, against what the logged play did earn."""

from math import prod

import numpy as np

from pplearn.claims import Estimate
from pplearn.guarantees.review import Review
from pplearn.models.profit.replay import raw_values
from pplearn.offline.fitting import Result, fit
from pplearn.offline.profit import replay_class
from pplearn.report.logged import SAMPLED_ROWS, sampled_rows
from pplearn.report.names import Names
from pplearn.report.numbers import Format, percent
from pplearn.report.page import Page
from pplearn.report.sections import EARNED, is_small, one_made
from pplearn.report.text import how_many

MOST_MULTIPLE = 20  # a greater one says only that the logged reward was near zero
MOST_REPLAYED_ENTRIES = 2**23  # of a policy's table, which then takes 64 MB


def _replayed_gains(result: Result) -> np.ndarray | None:
    """What the policy earns over the logged bid in each auction, ``[N]``, if it can be replayed."""
    task, rules = result.task, Review.of(result.task).rules
    if rules is None or len(task.data) > SAMPLED_ROWS:
        return None
    if prod(task.spec.policy_shape(task.player)) > MOST_REPLAYED_ENTRIES:
        return None
    replay = replay_class(rules)(task.spec, rules, task.player, sampled_rows(result))
    return replay.rewards(result.coded_policy.table) - replay.logged_rewards()


def _largest_gain(result: Result, gains: np.ndarray) -> str:
    """A sentence on one auction that makes much of the replayed ``gains``, if there is one."""
    task, top = result.task, int(gains.argmax())
    types = raw_values(sampled_rows(result), "type", task.spec.types)
    parts = np.atleast_1d(types[task.player][top])
    own = f"{Names.of(result).type} {' / '.join(map(Format.for_prices(parts), parts))}"
    which = f"In a replay of the log, one auction (number {top + 1:,} of those kept, with {own})"
    return one_made(which, gains[top] / gains.sum())


def _in_a_replay(result: Result, estimated_gain: float, money: Format) -> str:
    """What a replay of the logged auctions themselves adds to the estimated gain.

    The estimate is of an average auction, while the logged profit holds the log's luck. So the
    two can differ in one direction where the same auctions, replayed, differ in the other.
    """
    gains = _replayed_gains(result)
    if gains is None or money(abs(gains.mean())) == money(0):
        return ""
    gain, sentences = float(gains.mean()), ""
    if gain * estimated_gain < 0:
        luck, side = ("luckier", "more") if gain > 0 else ("less lucky", "less")
        sentences = (
            f" The logged auctions were {luck} than average: replayed against the very same "
            f"bids, the advice earns {money(abs(gain))} {side} {Names.of(result).unit} than was "
            "really earned."
        )
    return sentences + (_largest_gain(result, gains) if gain > 0 else "")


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
    return sentence + _in_a_replay(result, gain, money)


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
