"""From a zero-sum log alone: where a policy is least checked, and so what to log next."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from ppenvs.data.dataset import Dataset
from ppenvs.policies import Policy
from pplearn.guarantees.certificate import Evidence, rival_complexity
from pplearn.task import Task

MOST_CELLS = 2**24
LEAST_SHARE = 1e-3


@dataclass(frozen=True)
class Gaps:
    """Rows of raw values, the most important first."""

    unobserved_count: int
    deviation_count: int
    """The rival's deviations: each of its actions at each observation that the log has."""
    unobserved: list[dict[str, Any]]
    """Deviations that the log never shows against some of the policy's play, and how much of it."""
    costly: list[dict[str, Any]]
    """Cells of the certificate's worst case, and how much their missing rows take off the certified value."""


def _largest(scores: Array, count: int, above: float) -> list[tuple[Any, ...]]:
    order = np.argsort(-scores, axis=None, kind="stable")[:count]
    return list(
        zip(*np.unravel_index(order[scores.ravel()[order] > above], scores.shape), strict=True)
    )


def _dense(counts: Counts, player: int, values: Array, otherwise: float) -> Array:
    """``values`` by cell, with the player's axes first."""
    table = np.full(counts.spec.shape, otherwise)
    table[counts.codes] = values
    return table.transpose(0, 2, 1, 4, 3) if player else table


def can_list(data: Dataset) -> bool:
    """Whether the log is zero-sum, has rewards to learn, and has few enough cells to go through."""
    low, high = data.reward_range
    return (
        data.zero_sum
        and low < high
        and "rules" not in data.header.details
        and data.spec.cells <= MOST_CELLS
    )


def find_gaps(task: Task, policy: Policy, count: int = 8) -> Gaps:
    """For a log that ``can_list`` accepts."""
    spec, counts, player, rival = task.spec, task.counts, task.player, 1 - task.player
    low, high = spec.reward_ranges[player]
    grids = {
        "context": spec.contexts,
        "own_type": spec.types[player],
        "rival_type": spec.types[rival],
        "own_action": spec.actions[player],
        "rival_action": spec.actions[rival],
    }

    def named(names: list[str], codes: tuple[Any, ...]) -> dict[str, Any]:
        pairs = zip(names, codes, strict=True)
        return {
            name: grids[name].take(code).tolist() for name, code in pairs if len(grids[name]) > 1
        }

    visits = _dense(counts, player, counts.visits, 0)
    states = visits.sum(axis=(3, 4)) / counts.rows
    reach = states[..., None] * policy.table[:, :, None, :]
    seen = states.sum(axis=1)[..., None]
    missing = np.einsum("cxya,cxyab->cyb", reach, visits == 0)
    shares = missing / np.where(seen > 0, seen, 1)
    unobserved = [
        named(["context", "rival_type", "rival_action"], at)
        | {"share_never_logged": float(shares[at])}
        for at in _largest(np.where(shares > LEAST_SHARE, missing, 0), count, 0)
    ]

    evidence = Evidence(counts, player, task.delta / 2)
    bound = evidence.bound(policy.table, rival_complexity(counts, player))
    gains = evidence.gains(bound.rate, bound.centre)[1] * counts.rows / evidence.state_rows
    certified, likely = (
        _dense(counts, player, gains, 0),
        _dense(counts, player, evidence.mean, bound.centre),
    )
    worst = np.einsum("cxya,cxyab->cyb", reach, certified).argmin(axis=2)[:, None, :, None, None]
    losses = (high - low) * reach * np.take_along_axis(likely - certified, worst, axis=4)[..., 0]
    costly = []
    for at in _largest(losses, count, 1e-6 * (high - low)):
        cell = (*at, worst[at[0], 0, at[2], 0, 0])
        if not (spec.deterministic and visits[cell]):
            costly.append(
                named(list(grids), cell) | {"rows": int(visits[cell]), "cost": float(losses[at])}
            )
    return Gaps(
        int((shares > LEAST_SHARE).sum()),
        int((seen > 0).sum()) * shares.shape[2],
        unobserved,
        costly,
    )
