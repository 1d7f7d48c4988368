"""The plain facts about a dataset."""

from typing import Any

from ppenvs.data.dataset import Dataset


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
    }
