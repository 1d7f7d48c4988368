"""The default learner. ``docs/learner.md`` describes and measures it.

It returns the policy with the best expected worst case: the rival is assumed to know which of the
plausible worlds is the real one, and to best-respond in it. Doubt therefore costs in proportion to how
far a rival could use it, and not, as with a bonus, in every cell alike.
"""

from functools import partial

import numpy as np

from ppenvs.core.checks import require_memory
from ppenvs.core.grids import ProductGrid
from pplearn.models.behavior import logged_policy
from pplearn.models.estimate import estimate
from pplearn.models.posterior import PosteriorModel
from pplearn.solvers.minimax import minimax
from pplearn.task import Learned, Task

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
    model = PosteriorModel(task.counts, task.player, np.random.default_rng(task.seed))
    step = max(1, BLOCK_CELLS // (model.count * model.context_cells))
    blocks = np.split(np.arange(shape[0]), range(step, shape[0], step))
    tolerance = TOLERANCE if model.dense else 3 * TOLERANCE
    table = np.concatenate([minimax(model.payoff(each), tolerance).policies[0] for each in blocks])
    if imitated := model.rewards.guessing:
        logged = task.counts.total([0, 1 + task.player]) > 0
        table[logged] = logged_policy(task.counts, task.player)[logged]
    details = model.describe() | {"imitated": imitated}
    return Learned(
        table, estimate=partial(estimate, task, table.__getitem__, model), details=details
    )
