"""Places text labels on a line, so that "low", "mid" and "high" share strength as numbers would."""

from dataclasses import replace

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.grids import Grid
from pplearn.models.rewards import RewardPosterior

MOST_CELLS = 2**22
ROUNDS = 3
LABEL_COST = 1.5  # log-likelihood for each position that is learned


def _positions(table: Array, axes: list[int]) -> Array:
    """Each label's place along the main direction in which its rewards differ from other labels'."""
    profiles = np.hstack(
        [np.moveaxis(table, axis, 0).reshape(table.shape[axis], -1) for axis in axes]
    )
    profiles -= profiles.mean(axis=0)
    return np.linalg.eigh(profiles @ profiles.T)[1][:, -1]


def place_labels(critic: RewardPosterior) -> RewardPosterior:
    """A critic of the same log with learned numbers for its labels, if the evidence prefers one."""
    spec = critic.counts.spec
    grids = [spec.contexts, *spec.types, *spec.actions]
    text = [
        axis
        for axis, grid in enumerate(grids)
        if not grid.numeric and grid.values.ndim == 1 and 2 < len(grid) <= 64
    ]
    # Players who share labels share positions, which lets their actions be compared.
    groups = [
        pair for pair in ([1, 2], [3, 4]) if pair[0] in text and grids[pair[0]] == grids[pair[1]]
    ]
    groups += [[axis] for axis in text if not any(axis in pair for pair in groups)]
    to_beat = critic.model.evidence + LABEL_COST * sum(len(grids[axes[0]]) for axes in groups)
    latest = critic
    for _ in range(ROUNDS if groups and spec.cells <= MOST_CELLS else 0):
        table = latest.tables(np.arange(len(spec.contexts))).mean
        for axes in groups:
            for axis in axes:
                grids[axis] = Grid(_positions(table, axes))
        placed = replace(spec, contexts=grids[0], types=tuple(grids[1:3]), actions=tuple(grids[3:]))
        latest = RewardPosterior(
            replace(critic.counts, spec=placed), critic.player, np.random.default_rng(0)
        )
        if latest.model.evidence <= to_beat:
            break
        critic, to_beat = latest, latest.model.evidence + LABEL_COST
    return critic
