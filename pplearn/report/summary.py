"""The plain facts about a dataset, and what to know before using a policy learned from it."""

from collections.abc import Sequence

import numpy as np

from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset
from pplearn.guarantees.columns import groups
from pplearn.guarantees.review import Review
from pplearn.guarantees.verdicts import estimate_obstacle
from pplearn.offline.fitting import Result
from pplearn.report.histories import describe_steps, mean_totals

LEAST_MENTIONED = 0.005  # a smaller share would be printed as 0%


def _actions_seen(counts: Counts, seat: int) -> float:
    """The share of a seat's actions that the log shows, at the observation of an average row."""
    axes = counts.spec.axes
    # A cell's share of the rows with its observation and action adds up to 1 for each action.
    shares = counts.visits / counts.pooled(axes.policy(seat))
    shown = shares @ counts.pooled(axes.observation(seat)) / counts.rows
    return float(shown) / len(counts.spec.actions[seat])


def _mean_reward(counts: Counts, seat: int) -> float:
    return float(counts.mean(seat) @ counts.visits) / counts.rows


def describe_dataset(data: Dataset) -> dict[str, object]:
    """The sizes, mean rewards and coverage of ``data``, by name."""
    spec, seats = data.spec, range(data.players)
    facts = {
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
    }
    if spec.stages:
        return facts | describe_steps(data)
    counts = data.counts()
    return facts | {
        "mean_rewards": [_mean_reward(counts, seat) for seat in seats],
        "cells": spec.cells,
        "cells_seen": len(counts.visits),
        "share_of_actions_seen": [_actions_seen(counts, seat) for seat in seats],
    }


def logged_reward(result: Result) -> float:
    """What the logged play earned an episode, in the seats and with the weights of the estimate."""
    task, review = result.task, Review.of(result.task)
    if task.spec.stages:
        rewards, _ = mean_totals(review.representative.data)
        return rewards[task.player]
    seats: Sequence[int] = [task.player]
    if task.spec.symmetric and review.rules:
        seats = range(task.spec.players)
    if not review.clustered:
        return float(np.mean([_mean_reward(task.counts, seat) for seat in seats]))
    rows = task.data.to_arrow([f"reward_{seat}" for seat in seats])
    means = np.mean([np.asarray(column) for column in rows.columns], axis=0)
    clusters = groups(task.data.clusters())
    return float((np.bincount(clusters, means) / np.bincount(clusters)).mean())


def kind_of_policy(result: Result) -> str | None:
    """What kind of answer the policy of ``result`` is, where that may surprise."""
    solution = result.details.get("solution")
    if solution == "dominant":
        return "Under these rules, bid your value: nothing earns more, whatever the rivals do."
    if solution == "imitation":
        return (
            "The log shows no safe way to improve on the logged play, so this policy repeats it, "
            "and plays at random after a history that was never logged."
        )
    if solution == "equilibrium" and not result.task.spec.zero_sum:
        return (
            "This is an equilibrium policy: it expects the rivals to adapt, in the game as learned "
            "from the log. For rivals who will go on as logged, use the method best_response."
        )
    if solution == "best_response" and result.method != "best_response":
        return (
            "The rivals' types are not in the log, so this is the best response to their logged "
            "play, and they may gain by changing it."
        )
    return None


def support(result: Result) -> str | None:
    """How far the policy of ``result`` goes beyond what the log shows, if it does."""
    if result.details.get("learned_nothing"):
        return (
            "The log does not show that any action pays more than another, so this policy has "
            "learned nothing from the rewards."
        )
    if result.details.get("imitated"):
        return (
            "The player hardly ever varied its action, so the log cannot say what another would "
            "pay, and this policy repeats the logged play."
        )
    share = float(result.details.get("outside_support") or 0)
    if share <= LEAST_MENTIONED:
        return None
    return (
        f"{share:.0%} of this policy's play is on actions that the log never tried in the same "
        "situation; what they pay is extrapolated."
    )


def repeats(result: Result) -> str | None:
    """How many episodes ``result`` left out as repeats, if any."""
    count = len(result.data) - len(result.task.data)
    if not count:
        return None
    return f"{count:,} episodes repeat the random draws of others, and were left out."


def doubt(result: Result) -> str | None:
    """A warning that the policy rests on a failed assumption, or seems worse than the log's."""
    task = result.task
    if estimate_obstacle(Review.of(task), result.certifier):
        return (
            "Do not rely on this policy: the log fails an assumption that it rests on, so what it "
            "earns cannot even be estimated."
        )
    if result.estimate is None or result.certifier.worst_case:
        return None
    if result.estimate.high >= logged_reward(result):
        return None
    solution = result.details.get("solution")
    if solution == "equilibrium":
        return (
            "Against rivals who go on as logged, this equilibrium policy is estimated to earn less "
            "than the logged play did. The method best_response answers them."
        )
    if solution == "best_response":
        return "This policy is estimated to earn less than the logged play did."
    return None


def advice(result: Result) -> list[str]:
    """Sentences on what to know before using the policy of ``result``."""
    sentences = (kind_of_policy(result), support(result), repeats(result), doubt(result))
    return [sentence for sentence in sentences if sentence]
