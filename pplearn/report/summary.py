"""The plain facts about a dataset, and how a policy compares with it."""

from typing import Any

from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset
from pplearn.offline.fitting import Result


def _actions_seen(counts: Counts, seat: int) -> float:
    """The share of a seat's actions that the log shows, at the observation of an average row."""
    pairs = counts.pooled([0, 1 + seat, 1 + counts.spec.players + seat])
    shown = (counts.visits / pairs) @ counts.pooled([0, 1 + seat]) / counts.rows
    return float(shown) / len(counts.spec.actions[seat])


def describe_dataset(data: Dataset) -> dict[str, Any]:
    spec, counts = data.spec, data.counts()
    return {
        "game": data.game_name or "not named",
        "episodes": len(data),
        "players": spec.players,
        "objective": spec.objective,
        "zero_sum": spec.zero_sum,
        "contexts": len(spec.contexts),
        "types": [len(grid) for grid in spec.types],
        "actions": [len(grid) for grid in spec.actions],
        "reward_range": list(data.reward_range),
        "deterministic_rewards": spec.deterministic,
        "mean_rewards": [
            float(counts.mean(seat) @ counts.visits) / len(data) for seat in range(spec.players)
        ],
        "cells": spec.cells,
        "cells_seen": len(counts.visits),
        "share_of_actions_seen": [_actions_seen(counts, seat) for seat in range(spec.players)],
    }


def logged_reward(result: Result) -> float:
    """What the logged play earned an episode, in the seats that the policy's estimate is for."""
    task = result.task
    seats = (
        range(task.spec.players)
        if task.spec.symmetric and "rules" in task.data.header.details
        else [task.player]
    )
    return (
        sum(float(task.counts.mean(seat) @ task.counts.visits) for seat in seats)
        / len(seats)
        / len(task.data)
    )


def advice(result: Result) -> list[str]:
    """What to know before using a policy that was learned for profit."""
    spec = result.task.spec
    if result.method == "auto" and not spec.zero_sum:
        return [
            "This is an equilibrium policy. To answer rivals as they were logged, use the method best_response."
        ]
    if (
        result.method == "best_response"
        and result.estimate
        and result.estimate.high < logged_reward(result)
    ):
        coarse = " Bins may be too coarse: use more, or divide values and bids by each sale's size."
        binned = spec.types[result.task.player].edges is not None
        return ["This policy is estimated to earn less than the logged play did." + coarse * binned]
    return []
