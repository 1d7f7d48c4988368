"""The plain facts about a dataset."""

from typing import Any

from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset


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
        "mean_rewards": [float(counts.mean(seat) @ counts.visits) / len(data) for seat in range(spec.players)],
        "cells": spec.cells,
        "cells_seen": len(counts.visits),
        "share_of_actions_seen": [_actions_seen(counts, seat) for seat in range(spec.players)],
    }
