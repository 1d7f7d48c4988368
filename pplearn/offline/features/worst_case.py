"""The policy with the best worst case, in a zero-sum game whose contexts are features."""

from functools import partial

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.progress import counted
from ppenvs.payoffs import DensePayoff
from ppenvs.payoffs.dense import weighted_table
from ppenvs.policies.features import FeaturePolicy
from pplearn.models.features.network import log_softmax
from pplearn.models.features.rewards import MeanRewards
from pplearn.models.features.sample import Sample
from pplearn.models.views import by_own_action, context_cells, every_code
from pplearn.models.zero_sum.estimate import estimate
from pplearn.models.zero_sum.fitting import fit_posterior
from pplearn.models.zero_sum.posterior import PosteriorModel
from pplearn.offline.features.training import BATCH, annealed, train
from pplearn.pmd.learner import ppa_pmd
from pplearn.task import Learned, Task

POOL_CELLS = 2**25  # 128 MB of payoffs
BLOCK_CELLS = 2**20  # that are tabulated at once
MOST_POOL = 2**15  # contexts, each of which the longest training meets a dozen times
MOST_CONTEXT_CELLS = (
    2**17
)  # which leaves 256 contexts, the fewest that show eight features' effects
SOFTNESS = (0.1, 0.003)  # of the rival's best response, first and last, in deviations of the reward


def _matrices(model: PosteriorModel, means: MeanRewards, contexts: Array) -> Array:
    """``[n, X·A, X'·A']``: the beliefs times the mean rewards, less the risks outside the log."""
    spec = model.counts.spec
    _, _, rival_types, _, _ = every_code(spec, contexts)
    sizes = [np.prod(spec.policy_shape(seat)[1:]) for seat in (0, 1)]
    matrices = np.empty((len(contexts), *sizes), np.float32)
    step = max(BLOCK_CELLS // context_cells(spec), 1)
    for start in counted("tabulating contexts", range(0, len(contexts), step)):
        block = contexts[start : start + step]
        rewards = means.tables(block, rival_types)
        rewards = model.risks.with_exceptions(rewards, np.ix_(*every_code(spec, block)))
        rewards -= by_own_action(model.risks.penalty(block))
        matrices[start : start + step] = weighted_table(model.beliefs(block), rewards, np.float32)
    return matrices


def learn(task: Task) -> Learned:
    """Train a network to raise its worst case in the posterior's mean game.

    The rival's best response is softened, so that the worst case has a gradient, and hardens as the
    training goes on. Where too few contexts' tables would fit, PPA-PMD samples their cells instead.

    Args:
        task: A zero-sum log with feature contexts, and a seat.

    Returns:
        The policy, with an estimate of its worst case.
    """
    cells = context_cells(task.spec)
    if cells > MOST_CONTEXT_CELLS and task.spec.contexts.numeric:
        return ppa_pmd(task)
    require_memory(
        12.0 * BATCH * cells, "a batch of contexts' tables", "use fewer types or actions"
    )
    model = fit_posterior(task.counts, task.player, task.seed)
    sample = Sample(model.counts, task.seed)
    pool = sample.pool(int(np.clip(POOL_CELLS // cells, BATCH, MOST_POOL)))
    _, *sizes = sample.spec.shape
    types, rival_types, actions, _ = sizes
    means = MeanRewards(model.rewards, model.counts, sample.encoding, model.rng)
    matrices = _matrices(model, means, pool)
    matrices /= model.rewards.scale.unit

    def gains(batch: slice, policy: Array, progress: float) -> Array:
        payoff = DensePayoff(matrices[batch], (len(policy), *sizes))
        softness = annealed(SOFTNESS, progress) / rival_types
        rival = np.exp(log_softmax(-payoff.against(1, policy) / softness))
        return types * payoff.against(0, rival)

    allowed = np.ones((types, actions), bool)
    arrays = train(sample.encoding, sample.inputs(pool), allowed, gains, model.rng)
    codes = np.arange(types), np.arange(actions)
    policy = FeaturePolicy(task.spec, task.player, *codes, allowed, game=None, **arrays)
    details = model.risks.details(policy.at)
    return Learned(policy, estimate=partial(estimate, task, policy.at, model), details=details)
