"""The default learner. ``docs/learner.md`` describes and measures it.

It returns the policy with the best expected worst case: the rival is assumed to know which of the
plausible worlds is the real one, and to best-respond in it. Doubt therefore costs in proportion to how
far a rival could use it, and not, as with a bonus, in every cell alike.
"""

from functools import partial

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.grids import ProductGrid
from ppenvs.payoffs import DensePayoff
from pplearn.models import large
from pplearn.models.estimate import estimate
from pplearn.models.model import Model
from pplearn.offline.tabular import logged_policy
from pplearn.solvers.minimax import minimax
from pplearn.task import Learned, Task

CAUTION = 0.5  # posterior deviations taken off every reward
WORLDS = (4, 64)  # the fewest and the most
WORLD_CELLS = 2**23  # over all worlds and contexts, as far as the fewest allow
BLOCK_CELLS = 2**22
TOLERANCE = 1e-4  # of the logged rewards' standard deviation
MOST_LISTED_CELLS = 2**25
MOST_UNSEEN = 0.05  # the chance of meeting a new context, above which a table will not do


def _needs_features(task: Task) -> bool:
    """Whether the contexts are numbers that a policy should be a function of, and not a list to look up."""
    grid = task.spec.contexts
    if not grid.numeric or len(grid) <= 64:
        return False
    if isinstance(grid, ProductGrid) or task.spec.cells > MOST_LISTED_CELLS:
        return True
    return grid.values.ndim > 1 and (task.counts.total([0]) == 1).sum() > MOST_UNSEEN * len(
        task.data
    )


def _against_worlds(model: Model, contexts: Array, count: int) -> Array:
    beliefs, rewards = model.worlds(contexts, count, CAUTION)
    worlds, size, types, _, *actions = rewards.shape
    # The world is one more thing that the rival knows, so it joins the rival's type.
    prior = np.moveaxis(beliefs, 0, 2).reshape(size, types, -1) / (worlds * size)
    payoff = DensePayoff.from_tables(
        prior, np.moveaxis(rewards, 0, 2).reshape(*prior.shape, *actions)
    )
    return minimax(payoff, TOLERANCE * model.critics[0].unit).policies[0]


def _against_mean(model: Model, contexts: Array, count: int) -> Array:
    prior = model.beliefs.tables(contexts, 0, model.rng)[0] * (-1 if model.player else 1)
    return minimax(
        large.mean_payoff(model.critics[0], contexts, prior, CAUTION), 3 * TOLERANCE
    ).policies[model.player]


def auto(task: Task) -> Learned:
    """Picks the learner that the log calls for."""
    spec = task.spec
    if not spec.zero_sum or "rules" in task.data.header.details:
        from pplearn.offline.profit import equilibrium

        return equilibrium(task)
    if _needs_features(task):
        from pplearn.pmd.learner import ppa_pmd

        return ppa_pmd(task)
    shape = spec.policy_shape(task.player)
    require_memory(
        16.0 * np.prod(shape, dtype=float),
        "a table of every context's policy",
        "use fewer contexts",
    )
    model = Model(task.counts, task.player, np.random.default_rng(task.seed))
    count = int(np.clip(WORLD_CELLS // spec.cells, *WORLDS))
    step, learn = (
        max(1, BLOCK_CELLS // (count * model.context_cells)),
        _against_worlds if model.dense else _against_mean,
    )
    blocks = np.split(np.arange(shape[0]), range(step, shape[0], step))
    table = np.concatenate([learn(model, contexts, count) for contexts in blocks])
    if imitated := model.critics[0].guessing:
        logged = task.counts.total([0, 1 + task.player]) > 0
        table[logged] = logged_policy(task.counts, task.player)[logged]
    details = model.describe() | {"imitated": imitated}
    return Learned(
        table, estimate=partial(estimate, task, table.__getitem__, model), details=details
    )
