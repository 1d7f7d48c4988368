"""An imported log's rewards and their ranges: from its columns, or from known rules."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.format import reward_limits
from ppenvs.engine import declared_ranges
from ppenvs.importing.arguments import Columns
from ppenvs.importing.cleaning.cells import is_numeric, truths
from ppenvs.importing.episodes.findings import binned_roles
from ppenvs.importing.episodes.log import Log
from ppenvs.importing.grids.bins import BLOCK_ROWS
from ppenvs.importing.grids.coded_log import CodedLog
from ppenvs.importing.grids.coding import Coded
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.vectors import by_part

SUM_ROUNDING = 1e-12
"""How far two rewards' sum may vary, as a share of their size: float error, and no more."""
REWARD_ROUNDING = 1e-9
"""The same for rewards that should be equal, which may have been worked out in different ways."""


def require_numbers(columns: Sequence[pd.Series], why: str) -> None:
    """Raise ``ValueError``, beginning with ``why``, if one of the columns holds labels."""
    for column in columns:
        if not is_numeric(column):
            raise ValueError(f"{why}, but {column.name!r} holds labels, such as {column.iloc[0]!r}")


def reward_for_each_seat(log: Log) -> Log:
    """The log with a column of numbers for each seat's reward.

    True pays 1 and false 0. One column for two players is player 0's in a zero-sum game.

    Raises:
        ValueError: If a column holds other labels.
    """
    rewards = []
    for column in log.rewards:
        flags = None if is_numeric(column) else truths(column.cat.categories)
        if flags is not None:
            column = pd.Series(1.0 * flags[column.cat.codes], name=column.name)
        rewards.append(column)
    require_numbers(rewards, "rewards must be numbers")
    if len(rewards) == 1:
        rewards.append(0.0 - rewards[0])
    return replace(log, rewards=rewards)


def work_out(
    spec: Spec, log: Log, columns: Columns, rules: KnownRules | None, coded: CodedLog
) -> tuple[Spec, list[Array]]:
    """Work out the rewards under the objective.

    Args:
        spec: The log's grids and objective.
        log: The episodes. Without rules, they have a reward for each seat.
        columns: The role of each column.
        rules: The declared rules, if any, which are applied to the raw types and actions.
        coded: The log on its grids, which hold the types and actions of several parts.

    Returns:
        ``spec`` with the rewards' ranges, and each seat's rewards ``[episodes]``. Under rules the
        ranges cover every action on the grid. Otherwise they are only what the log shows.

    Raises:
        ValueError: If an action is a payment and the log has a negative one.
    """
    if rules:
        return _from_rules(spec, log, rules, coded)
    return _from_columns(spec, log, columns.one_reward)


def _from_columns(spec: Spec, log: Log, one_column: bool) -> tuple[Spec, list[Array]]:
    """Two rewards that always have the same sum are zero-sum. One column is relative already."""
    rewards = [column.to_numpy(np.float64) for column in log.rewards]
    if spec.objective == "relative" and not one_column:
        lead = rewards[0] - rewards[1]
        rewards = [lead, 0.0 - lead]
    constant_sum = None
    if len(rewards) == 2:
        totals = rewards[0] + rewards[1]
        if np.ptp(totals) <= SUM_ROUNDING * np.abs(rewards[0]).max():
            around_zero = totals.min() <= 0 <= totals.max()
            constant_sum = 0.0 if around_zero else float(f"{totals[0]:.14g}")
    ranges = tuple((float(reward.min()), float(reward.max())) for reward in rewards)
    spec = replace(spec, reward_ranges=ranges, constant_sum=constant_sum, range_declared=False)
    return spec, rewards


def _amounts(columns: Sequence[pd.Series], coded: Sequence[Coded]) -> list[Array]:
    """Each seat's raw values: ``[episodes]``, or ``[episodes, parts]`` from a grid of vectors."""
    if coded[0].grid.values.ndim == 1:
        return [column.to_numpy(np.float64) for column in columns]
    return [own.grid.features(own.codes) for own in coded]


def _from_rules(
    spec: Spec, log: Log, rules: KnownRules, coded: CodedLog
) -> tuple[Spec, list[Array]]:
    types = _amounts(log.types, coded.types)
    actions = _amounts(log.actions, coded.actions)
    if rules.mechanism.losers_pay and min(bids.min() for bids in actions) < 0:
        raise ValueError(
            f"under {rules.name} rules an action is a payment, but the log has negative ones"
        )
    rewards = list(np.empty((log.players, len(log))))
    for start in range(0, len(log), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        block_types = [by_part(column[block], spec.types[0]) for column in types]
        block_actions = [by_part(column[block], spec.actions[0]) for column in actions]
        for seat, reward in enumerate(rewards):
            reward[block] = rules.pay(seat, block_types, block_actions)
    ranges = tuple(rules.extremes(spec, seat) for seat in range(log.players))
    if rules.several_parts:  # a search among many rivals' bids may have missed a logged mix
        met = map(np.append, ranges, rewards)
        ranges = tuple((float(own.min()), float(own.max())) for own in met)
    constant_sum = 0.0 if spec.objective == "relative" else None
    exact = not binned_roles(spec)
    spec = replace(spec, reward_ranges=ranges, constant_sum=constant_sum, deterministic=exact)
    return spec, rewards


def declare_range(
    spec: Spec, declared: tuple[float, float], rewards: Sequence[Array], rows: Array
) -> Spec:
    """Put the user's range in ``spec``.

    Args:
        spec: The log's description.
        declared: The least and the most that an episode could pay.
        rewards: Each seat's rewards ``[episodes]``.
        rows: ``[episodes, players]``, the rows' numbers for the message.

    Returns:
        The description with that range.

    Raises:
        ValueError: If a reward lies outside it.
    """
    ranges = declared_ranges(declared, spec.players, spec.constant_sum)
    for seat, (reward, (low, high)) in enumerate(zip(rewards, ranges, strict=True)):
        least, most = reward_limits(low, high)
        outside = (reward < least) | (reward > most)
        if outside.any():
            first = outside.argmax()
            raise ValueError(
                f"player {seat}'s reward is {reward[first]:g} in row {rows[first, seat]}, outside "
                f"reward_range [{low:g}, {high:g}] like {outside.sum() - 1:,} more; correct the "
                "log, or widen the range to all that an episode could pay, logged or not"
            )
    return replace(spec, reward_ranges=ranges, range_declared=True)


def declare_deterministic(
    spec: Spec, codes: Sequence[Array], rewards: Sequence[Array], rows: Array
) -> Spec:
    """Put in ``spec`` that equal contexts, types and actions always pay the same.

    Args:
        spec: The log's description.
        codes: The codes ``[episodes]`` of the context, each type and each action.
        rewards: Each seat's rewards ``[episodes]``.
        rows: ``[episodes, players]``, the rows' numbers for the message.

    Returns:
        The description with that declaration.

    Raises:
        ValueError: If a column is binned, or the log contradicts it.
    """
    if binned_roles(spec):
        raise ValueError("binned rewards are never deterministic; leave out deterministic or bins")
    table = np.transpose(rewards)
    firsts = pd.DataFrame(table).groupby(list(codes), sort=False).transform("first")
    errors = np.abs(firsts.to_numpy() - table).max(axis=1)
    if errors.max() > REWARD_ROUNDING * np.abs(table).max():
        raise ValueError(
            f"rewards are not deterministic: row {rows[errors.argmax(), 0]} has the context, types "
            "and actions of an earlier row but another reward; leave deterministic out"
        )
    return replace(spec, deterministic=True)
