"""The policy with the best worst case, in a zero-sum game whose contexts are features."""

from functools import partial
from math import isqrt, prod

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.progress import counted
from ppenvs.core.spec import Spec
from ppenvs.payoffs import DensePayoff
from ppenvs.payoffs.dense import weighted_table
from ppenvs.policies.features import FeaturePolicy
from pplearn.models.features.coarse import MOST_TYPES, Coarsening
from pplearn.models.features.network import log_softmax
from pplearn.models.features.rewards import MeanRewards
from pplearn.models.features.sample import Sample
from pplearn.models.views import by_own_action
from pplearn.models.zero_sum.estimate import estimate
from pplearn.models.zero_sum.fitting import posterior_of
from pplearn.models.zero_sum.posterior import PosteriorModel
from pplearn.offline.features.baselines import imitation
from pplearn.offline.features.training import BATCH, annealed, train
from pplearn.task import Learned, Task

POOL_CELLS = 2**25  # 128 MB of payoffs
POOL = (64, 2**15)  # the fewest contexts that show a trend, and the most that training gains from
CONTEXT_CELLS = 2**17  # to which the types are thinned, so that a pool has 256 contexts
LEAST_TYPES = 12  # that are kept even so: fewer would cost more than a small pool does
STEP_CELLS = 2**21  # that a step of training reads twice, in about two milliseconds
BLOCK_CELLS = 2**21  # that are tabulated at once
SOFTNESS = (0.1, 0.003)  # of the rival's best response, first and last, in deviations of the reward


def _coarsening(spec: Spec) -> Coarsening:
    pairs = prod(len(levels.codes) for levels in Coarsening.of(spec).actions)
    return Coarsening.of(spec, int(np.clip(isqrt(CONTEXT_CELLS // pairs), LEAST_TYPES, MOST_TYPES)))


def _matrices(model: PosteriorModel, means: MeanRewards, levels: Coarsening, pool: Array) -> Array:
    """``[n, X·A, X'·A']``: the beliefs times the mean rewards, less the risks outside the log."""
    (own, rival), (actions, replies) = levels
    axes = [each.codes for each in (own, rival, actions, replies)]
    sizes = len(own.codes) * len(actions.codes), len(rival.codes) * len(replies.codes)
    matrices = np.empty((len(pool), *sizes), np.float32)
    step = max(BLOCK_CELLS // prod(sizes), 1)
    for start in counted("tabulating contexts", range(0, len(pool), step)):
        block = pool[start : start + step]
        rewards = model.risks.with_exceptions(means.tables([block, *axes]), np.ix_(block, *axes))
        rewards -= by_own_action(model.risks.penalty(block)[:, own.codes[:, None], actions.codes])
        beliefs = own.members.T @ model.beliefs(block) @ rival.members
        matrices[start : start + step] = weighted_table(beliefs, rewards, np.float32)
    return matrices


def _minimax(task: Task, model: PosteriorModel) -> FeaturePolicy:
    """The network with the best worst case in the mean game.

    The rival's best response is softened, so that the worst case has a gradient, and hardens as the
    training goes on.
    """
    levels = _coarsening(model.counts.spec)
    sample = Sample(levels(model.counts), task.seed)
    _, *sizes = sample.spec.shape
    types, rival_types, actions, _ = sizes
    cells = prod(sizes)
    pool = sample.pool(int(np.clip(POOL_CELLS // cells, *POOL)))
    require_memory(8.0 * len(pool) * cells, "the tables of some contexts", "use fewer actions")
    means = MeanRewards(model.rewards, model.counts, sample.encoding, model.rng)
    matrices = _matrices(model, means, levels, pool)
    matrices /= model.rewards.scale.unit

    def gains(batch: slice, policy: Array, progress: float) -> Array:
        payoff = DensePayoff(matrices[batch], (len(policy), *sizes))
        softness = annealed(SOFTNESS, progress) / rival_types
        rival = np.exp(log_softmax(-payoff.against(1, policy) / softness))
        return types * payoff.against(0, rival)

    allowed = np.ones((types, actions), bool)
    batch_size = int(np.clip(STEP_CELLS // cells, BATCH // 8, BATCH))
    arrays = train(sample.encoding, sample.inputs(pool), allowed, gains, model.rng, batch_size)
    grids = levels.types[0].of_code, levels.actions[0].codes, allowed
    return FeaturePolicy(task.spec, task.player, *grids, game=None, **arrays)


def learn(task: Task) -> Learned:
    """Learn a minimax policy that is a function of the context's features.

    Args:
        task: A zero-sum log with feature contexts, and a seat.

    Returns:
        The policy, with an estimate of its worst case. It is the logged policy if the rewards do
        not show that it matters what the seat does.

    Raises:
        TooLargeError: If the tables of a few contexts do not fit in memory.
    """
    model = posterior_of(task)
    imitated = model.risks.learned_nothing
    policy = imitation(task) if imitated else _minimax(task, model)
    details = model.risks.details(policy.at) | {"imitated": imitated}
    return Learned(policy, estimate=partial(estimate, task, policy.at, model), details=details)
