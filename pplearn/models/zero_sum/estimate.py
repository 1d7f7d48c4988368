"""Model-based intervals for a policy in a zero-sum log.

An interval spans the policy's scores in games drawn from the posterior. It is then stretched by as
much as those scores move if the actions that were never tried turn out better or worse.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from ppenvs.core.checks import Array, normalize
from ppenvs.core.progress import counted
from ppenvs.data.counts import Counts
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.claims import Estimate
from pplearn.models.behavior import PolicyAt
from pplearn.models.views import context_cells
from pplearn.models.zero_sum.fitting import posterior_of
from pplearn.models.zero_sum.posterior import PosteriorModel, TabledModel
from pplearn.solvers.minimax import minimax
from pplearn.task import Task

FEWEST_DRAWS, MOST_DRAWS = 8, 64  # give a deviation to a quarter, and to a tenth
FEWEST_CONTEXTS = 4  # that are sampled, so that their spread shows
SCORED_CELLS = 2**23  # over all draws and contexts, which takes a few tenths of a second
SOLVED_CELLS = 2**20  # likewise, where each draw must be solved
LEAST_CELLS = 2**9  # that a context counts as, since a tiny one still takes a solver's set-up
TOLERANCE = 3e-4  # of those solutions, as a share of the rewards' deviation
WIDENING = 1.3  # as the model was chosen on the same rows: with it, 95% held on each kind of log
FULL_CELL = 20  # rows, from which a cell's own variance is known to about a third
MOST_UNEVENNESS = 4.0  # beyond it the noise is in a few cells, which a policy hardly meets


class Sample(NamedTuple):
    """Logged contexts to score a policy in.

    Attributes:
        contexts: ``[n]``: their codes.
        weights: ``[n]``: their shares.
        rows: The number of independent rows that those shares rest on.
        draws: How many games can be drawn in them.
    """

    contexts: Array
    weights: Array
    rows: float
    draws: int


def sample_contexts(model: PosteriorModel, budget: int, rng: np.random.Generator) -> Sample:
    """As many logged contexts, and draws of them, as a ``budget`` of cells allows."""
    contexts, rows = model.beliefs.contexts, model.beliefs.rows
    tables = budget // max(context_cells(model.counts.spec), LEAST_CELLS)
    draws = 2 * int(np.clip(tables // len(contexts), FEWEST_DRAWS, MOST_DRAWS) // 2)
    most = max(FEWEST_CONTEXTS, tables // draws)
    if len(contexts) <= most:
        return Sample(contexts, normalize(rows), rows.sum(), draws)
    drawn, repeats = np.unique(rng.choice(contexts, most, p=normalize(rows)), return_counts=True)
    return Sample(drawn, repeats / most, most, draws)


def worst_cases(games: Sequence[TwoPlayerPayoff], table: Array) -> Array:
    """``[games, n]``: what seat 0's policy ``[n, X, A]`` earns against a best response."""
    return np.array([game.against(1, table).min(axis=2).sum(axis=1) for game in games])


def _scores(
    model: PosteriorModel, games: Sequence[TwoPlayerPayoff], table: Array, solved: bool
) -> Array:
    """``[games, n]``: the policy's worst-case value, or with ``solved`` its exploitability."""
    if not solved:
        return worst_cases(games, table)
    tolerance = TOLERANCE * model.rewards.scale.unit * len(table)
    solving = counted("solving plausible games", games)
    values = np.array([minimax(game, tolerance).upper for game in solving])
    return values - worst_cases(games, table)


def _unevenness(counts: Counts) -> float:
    """The noise's variance in the noisier cells over its mean, which is all that the model uses.

    It is 1 if every cell is as noisy, and about 1.5 for rewards of 0 or 1.
    """
    full = counts.visits >= FULL_CELL
    repeats = counts.visits[full] - 1
    variances = counts.scatter(0)[full] / repeats
    if not variances.any():
        return 1.0
    ratio = np.average(variances**2, weights=repeats) / np.average(variances, weights=repeats) ** 2
    return float(min(ratio, MOST_UNEVENNESS))


def _interval(
    model: PosteriorModel, policy: PolicyAt, delta: float, solved: bool, rng: np.random.Generator
) -> tuple[float, float, float]:
    """The best guess at one of a policy's scores, and the low and high ends of its interval."""
    sample = sample_contexts(model, SOLVED_CELLS if solved else SCORED_CELLS, rng)
    table = policy(sample.contexts)
    drawn = _scores(model, model.draws(sample.contexts, sample.draws, rng), table, solved)
    by_draw, by_context = drawn @ sample.weights, drawn.mean(axis=0)
    mean = by_draw.mean()
    variance = WIDENING**2 * _unevenness(model.counts) * by_draw.var(ddof=1)
    variance += sample.weights @ (by_context - mean) ** 2 / sample.rows
    margin = stdtrit(sample.draws - 1, 1 - delta / 2) * np.sqrt(variance)
    # The solver's error, and an outcome so rare that the log may well have missed it.
    margin += TOLERANCE * model.rewards.scale.unit
    margin += np.ptp(model.counts.spec.reward_ranges[0]) / (2 * model.counts.rows + 2)

    scenarios = _scores(model, model.scenarios(sample.contexts), table, solved) @ sample.weights
    # The worst case is concave, so the mean game's score lies to one side of the draws' mean.
    least, most = sorted([mean, scenarios[0]])
    moves = scenarios - scenarios[0]
    return float(mean), float(least + moves.min() - margin), float(most + moves.max() + margin)


def estimate(task: Task, policy: PolicyAt, model: PosteriorModel | None = None) -> Estimate:
    """Estimate a policy's worst-case value and its exploitability.

    Args:
        task: A zero-sum log, the policy's seat, and the intervals' nominal level 1 - δ.
            ``docs/results/learner.md`` reports how often they really hold.
        policy: The policy's probabilities in any contexts.
        model: The log's posterior, if it has been fitted already.

    Returns:
        The estimate. It has no exploitability if a context's table is too large to hold.
    """
    model = model or posterior_of(task)
    rng = np.random.default_rng([task.seed, 1])
    low, high = task.spec.reward_ranges[task.player]
    value, least, most = np.clip(_interval(model, policy, task.delta, False, rng), low, high)
    exploitability = None
    if isinstance(model, TabledModel):
        _, *ends = np.clip(_interval(model, policy, task.delta, True, rng), 0, high - low).tolist()
        exploitability = (ends[0], ends[1])
    label = (
        f"A model-based {1 - task.delta:.0%} interval for the policy's worst-case value, from a "
        "regression on the logged rewards. It is no guarantee: an action that was never logged "
        "may pay anything."
    )
    return Estimate(float(value), float(least), float(most), label, exploitability)
