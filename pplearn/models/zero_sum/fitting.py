"""Fits the posterior that suits the size of a zero-sum log."""

import numpy as np

from ppenvs.data.counts import Counts
from pplearn.models.rewards.accounts import MOST_TABLED_CELLS
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.views import context_cells, seated_first
from pplearn.models.zero_sum.large import FactoredModel
from pplearn.models.zero_sum.posterior import PosteriorModel, TabledModel
from pplearn.task import Task


def fit_posterior(counts: Counts, player: int, seed: int) -> PosteriorModel:
    """The posterior over the game behind a zero-sum log, with ``player`` moved to seat 0."""
    counts = seated_first(counts, player)
    rng = np.random.default_rng(seed)
    factored = context_cells(counts.spec) > MOST_TABLED_CELLS
    rewards = RewardPosterior(counts, rng, factored, process_cells=np.inf)
    return (FactoredModel if factored else TabledModel)(counts, rewards, rng)


def posterior_of(task: Task) -> PosteriorModel:
    """The posterior for a task's log and seat, which is fitted once for each task."""
    model = task.shared.get("posterior")
    if not isinstance(model, PosteriorModel):
        model = task.shared["posterior"] = fit_posterior(task.counts, task.player, task.seed)
    return model
