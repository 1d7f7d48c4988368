"""Model-based intervals for a policy in a zero-sum log: its scores over worlds drawn from the posterior."""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtrit

from ppenvs.core.checks import Array, normalize
from ppenvs.payoffs import DensePayoff
from pplearn.claims import Estimate
from pplearn.models import large
from pplearn.models.posterior import PosteriorModel
from pplearn.solvers.minimax import minimax
from pplearn.task import Task

WORLDS = (8, 64)  # the fewest and the most
SCORED_CELLS = 2**23  # over all worlds and contexts
SOLVED_CELLS = 2**21
WIDENING = (
    2.0  # the posterior is that of a model chosen on the same rows, so it is too sure of itself
)

Table = Callable[[Array], Array]
"""A policy's probabilities in the contexts with these codes."""


def _contexts(model: PosteriorModel, most: int) -> tuple[Array, Array, float]:
    """Logged contexts, their weights, and the number of draws that those weights rest on."""
    contexts, rows = model.beliefs.contexts, model.beliefs.rows
    if len(contexts) <= most:
        return contexts, normalize(rows), rows.sum()
    drawn, repeats = np.unique(
        model.rng.choice(contexts, most, p=normalize(rows)), return_counts=True
    )
    return drawn, repeats / most, most


def _dense_scores(
    model: PosteriorModel, policy: Table, budget: int, solved: bool
) -> tuple[Array, Array, float]:
    """``[worlds, contexts]``: the policy's worst-case value, or with ``solved`` its exploitability."""
    count = int(np.clip(budget // (model.context_cells * len(model.beliefs.contexts)), *WORLDS))
    contexts, weights, draws = _contexts(model, max(4, budget // (count * model.context_cells)))
    worlds = model.draws(contexts, count, model.rng)
    matrices = np.concatenate([world.matrices() for world in worlds])
    payoff = DensePayoff(matrices, (len(matrices), *worlds[0].shape[1:]))
    scores = payoff.against(1, np.tile(policy(contexts), (len(worlds), 1, 1)))
    scores = scores.min(axis=2).sum(axis=1)
    if solved:
        scores = minimax(payoff, 3e-4 * model.rewards.unit * len(scores)).upper - scores
    return scores.reshape(len(worlds), -1), weights, draws


def _large_scores(model: PosteriorModel, policy: Table) -> tuple[Array, Array, float]:
    """Worst-case values in worlds that differ only in their trend and their beliefs."""
    critic, (contexts, weights, draws) = model.rewards, _contexts(model, 4)
    mean = model.beliefs(contexts)
    beliefs = model.beliefs.draws(contexts, WORLDS[0], model.rng, widened=True)
    rival, table = 1, policy(contexts)
    cells = sum(
        payoff.against(rival, table) for payoff in large.cell_payoff(critic, contexts, mean, 0.0)
    )
    scores = [
        (
            large.trend_payoff(critic, contexts, belief, critic.model.mean + error).against(
                rival, table
            )
            + cells
        )
        .min(axis=2)
        .sum(axis=1)
        for belief, error in zip(
            beliefs, critic.model.draws(len(beliefs), model.rng).T, strict=True
        )
    ]
    return critic.centre + critic.unit * np.array(scores), weights, draws


def _interval(scores: Array, weights: Array, draws: float, delta: float) -> tuple[float, float]:
    """The mean over worlds and contexts, and the half-width that doubt about both gives."""
    by_world, by_context = scores @ weights, scores.mean(axis=0)
    mean = by_world.mean()
    variance = WIDENING**2 * by_world.var(ddof=1) + weights @ (by_context - mean) ** 2 / draws
    return float(mean), float(stdtrit(len(scores) - 1, 1 - delta / 2) * np.sqrt(variance))


def estimate(task: Task, policy: Table, model: PosteriorModel | None = None) -> Estimate:
    """Intervals at the nominal level 1 - delta. ``docs/learner.md`` reports how often they really hold."""
    model = model or PosteriorModel(task.counts, task.player, np.random.default_rng(task.seed))
    model.rng = np.random.default_rng([task.seed, 1])
    low, high = task.spec.reward_ranges[task.player]
    # The solver's error, and an outcome so rare that the log may well have missed it.
    slack = 3e-4 * model.rewards.unit + (high - low) / (2 * len(task.data) + 2)
    scores = (
        _dense_scores(model, policy, SCORED_CELLS, False)
        if model.dense
        else _large_scores(model, policy)
    )
    value, width = _interval(*scores, task.delta)
    value, exploitability = min(max(value, low), high), None
    if model.dense:
        gap, gap_width = _interval(*_dense_scores(model, policy, SOLVED_CELLS, True), task.delta)
        exploitability = max(0.0, gap - gap_width - slack), min(high - low, gap + gap_width + slack)
    label = (
        f"A model-based {1 - task.delta:.0%} interval for the policy's worst-case value, from a regression on the "
        "logged rewards. It is no guarantee: it misses whatever the regression gets wrong where nothing was logged."
    )
    return Estimate(
        value,
        max(low, value - width - slack),
        min(high, value + width + slack),
        label,
        exploitability,
    )
