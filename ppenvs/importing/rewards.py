"""An imported log's rewards and their ranges: from its columns, or from known rules."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.format import reward_limits
from ppenvs.engine import declared_ranges
from ppenvs.importing.cells import truths
from ppenvs.importing.coding import BLOCK_ROWS
from ppenvs.mechanisms.named import Mechanism


def numbers(columns: Sequence[pd.Series], why: str) -> list[Array]:
    for column in columns:
        if column.dtype.kind not in "iuf":
            raise ValueError(f"{why}, but {column.name!r} holds labels, such as {column.iloc[0]!r}")
    return [column.to_numpy(np.float64) for column in columns]


def _won(column: pd.Series) -> pd.Series:
    """True pays 1 and false 0."""
    flags = None if column.dtype.kind in "iuf" else truths(column.cat.categories)
    return column if flags is None else pd.Series(1.0 * flags[column.cat.codes])


def from_columns(spec: Spec, columns: Sequence[pd.Series]) -> tuple[Spec, list[Array]]:
    """One column is player 0's reward in a zero-sum game. Two that always have the same sum are zero-sum too."""
    rewards = numbers(list(map(_won, columns)), "rewards must be numbers")
    if len(rewards) == 2 and spec.objective == "relative":
        rewards = [rewards[0] - rewards[1]]
    if len(rewards) == 1:
        rewards.append(0.0 - rewards[0])
    constant_sum = None
    if len(rewards) == 2:
        totals = rewards[0] + rewards[1]
        if np.ptp(totals) <= 1e-12 * np.abs(rewards[0]).max():
            constant_sum = 0.0 if totals.min() <= 0 <= totals.max() else float(f"{totals[0]:.14g}")
    ranges = tuple((float(reward.min()), float(reward.max())) for reward in rewards)
    return replace(
        spec, reward_ranges=ranges, constant_sum=constant_sum, range_declared=False
    ), rewards


def from_rules(
    spec: Spec, mechanism: Mechanism, types: Sequence[Array], actions: Sequence[Array]
) -> tuple[Spec, list[Array]]:
    """The rules applied to the raw values. The ranges cover every action on the grid, logged or not."""
    if mechanism.name in ("all_pay", "lottery") and min(a.min() for a in actions) < 0:
        raise ValueError(
            f"under {mechanism.name} rules an action is a payment, but the log has negative ones"
        )
    rewards = list(np.empty((spec.players, len(types[0]))))
    for start in range(0, len(types[0]), BLOCK_ROWS):
        part = slice(start, start + BLOCK_ROWS)
        for seat, reward in enumerate(rewards):
            reward[part] = mechanism.pay(seat, [x[part] for x in types], [a[part] for a in actions])
    ranges = tuple(mechanism.extremes(spec, seat) for seat in range(spec.players))
    return replace(
        spec, reward_ranges=ranges, constant_sum=0.0 if spec.objective == "relative" else None
    ), rewards


def declare_range(spec: Spec, declared: Any, rewards: Sequence[Array], rows: Array) -> Spec:
    """``spec`` with the user's range, which every reward must lie in. ``rows`` numbers them for the message."""
    ranges = declared_ranges(declared, spec.players, spec.constant_sum)
    for seat, (reward, (low, high)) in enumerate(zip(rewards, ranges, strict=True)):
        least, most = reward_limits(low, high)
        if (outside := (reward < least) | (reward > most)).any():
            first = outside.argmax()
            raise ValueError(
                f"player {seat}'s reward is {reward[first]:g} in row {rows[first, seat]}, outside reward_range "
                f"[{low:g}, {high:g}] like {outside.sum() - 1:,} more; correct the log or widen the range"
            )
    return replace(spec, reward_ranges=ranges, range_declared=True)


def check_deterministic(codes: Sequence[Array], rewards: Sequence[Array], rows: Array) -> None:
    """Refuse the claim that rewards are deterministic if the log contradicts it."""
    cells = pd.DataFrame(np.transpose(rewards)).groupby(list(codes), sort=False)
    errors = np.abs(cells.transform("first").to_numpy() - np.transpose(rewards)).max(axis=1)
    if errors.max() > 1e-9 * np.abs(rewards).max():
        raise ValueError(
            f"rewards are not deterministic: row {rows[errors.argmax(), 0]} has the context, types and actions "
            "of an earlier row but another reward; leave deterministic out"
        )
