"""The default learner of zero-sum logs. ``docs/learner.md`` describes it.

It returns the policy with the best expected worst case: the rival is assumed to know which of the
plausible games is the real one, and to best-respond in it. Doubt therefore costs in proportion to
how far a rival could use it, and not, as with a bonus, in every cell alike.
"""

from functools import partial
from math import prod

import numpy as np

from ppenvs.core.checks import Array, require_memory
from ppenvs.core.progress import counted
from pplearn.models.behavior import hardly_varied, logged_policy
from pplearn.models.views import AXES, context_cells
from pplearn.models.zero_sum.estimate import Sample, estimate, sample_contexts, worst_cases
from pplearn.models.zero_sum.fitting import posterior_of
from pplearn.models.zero_sum.posterior import PosteriorModel
from pplearn.offline.features import need, worst_case
from pplearn.solvers.minimax import minimax
from pplearn.solvers.regret import own_q
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Learned, Task

BLOCK_CELLS = 2**22  # that are solved at once: 32 MB, and a few copies
TOLERANCE = 2e-4  # of the rewards' deviation: below what a million noisy rows can tell
COMPARED_CELLS = 2**21  # over the draws in which the policy is compared with the logged one
RISK = 2.0  # deviations of the gain over the logged policy that are allowed for
HARMLESS = 0.004  # of the mean rewards' span: a loss against the logged policy that may be risked
GAIN_AT_STAKE = 0.25  # and so may this share of the expected gain
COMPETENT = 0.03  # of that span, in regret: equilibrium logs had under 0.02, and habits over 0.033
UNTRIED_ERROR = 0.2  # of that span: at half of this, a formula still talked an expert's log down


def _minimax_table(model: PosteriorModel) -> Array:
    """``[C, X, A]``: the model's minimax policy, found for a block of contexts at a time."""
    spec = model.counts.spec
    step = max(1, BLOCK_CELLS // (model.worlds * context_cells(spec)))
    contexts = np.arange(len(spec.contexts))
    tables = []
    for block in counted("solving the learned game", np.split(contexts, contexts[step::step])):
        tolerance = TOLERANCE * model.rewards.scale.unit * len(block)
        tables.append(minimax(model.payoff(block), tolerance).policies[model.seat])
    return np.concatenate(tables)


def _doubt_of_untried(model: PosteriorModel, sample: Sample, table: Array) -> float:
    """The error to allow for in a policy's untried actions, if competent players passed them by.

    Players who choose well among their own actions probably left the others out for a reason.
    """
    contexts, span = sample.contexts, model.rewards.range.span
    untried = model.risks.supports[0].unseen(contexts) * table[contexts]
    share = np.einsum("cxa,cxy,c->", untried, model.beliefs(contexts), sample.weights)
    if UNTRIED_ERROR * share < HARMLESS / RISK:
        return 0.0
    logged = [logged_policy(model.counts, seat)[contexts] for seat in (0, 1)]
    game = model.mean_game(contexts)
    regret = 0.0
    for seat, policy in enumerate(logged):
        q = own_q(game, seat, logged[1 - seat])
        best_tried = np.where(policy > 0, q, -np.inf).max(axis=2)
        regret += (best_tried - (policy * q).sum(axis=2)).sum(axis=1) @ sample.weights
    return float(UNTRIED_ERROR * share * span) if regret < COMPETENT * span else 0.0


def _trust(model: PosteriorModel, table: Array, logged: Array) -> float:
    """The largest share of a policy that can replace the logged one at no real risk of a loss.

    A worst case is concave in the policy, so a share of the change risks at most that share of
    the loss.
    """
    sample = sample_contexts(model, COMPARED_CELLS, model.rng)
    games = model.draws_within(COMPARED_CELLS, sample.contexts, sample.draws, model.rng)
    ours, theirs = (worst_cases(games, each[sample.contexts]) for each in (table, logged))
    gains = (ours - theirs) @ sample.weights
    deviation = np.hypot(gains.std(), _doubt_of_untried(model, sample, table))
    at_risk = RISK * deviation - gains.mean()
    allowed = HARMLESS * model.rewards.range.span + GAIN_AT_STAKE * max(gains.mean(), 0)
    return 1.0 if at_risk <= allowed else float(allowed / at_risk)


def learn(model: PosteriorModel) -> tuple[Array, float]:
    """Solve a posterior's game, and mix in the logged policy as far as the gain is in doubt.

    Args:
        model: The posterior.

    Returns:
        The policy ``[C, X, A]``, and the share of it that is the logged policy.
    """
    counts = model.counts
    table = _minimax_table(model)
    seen = counts.total(AXES.observation(model.seat))[:, :, None] > 0
    logged = np.where(seen, logged_policy(counts, model.seat), table)
    if hardly_varied(counts, model.seat) or model.risks.learned_nothing:
        return logged, 1.0
    trust = _trust(model, table, logged)
    return trust * table + (1 - trust) * logged, 1 - trust


@one_blas_thread()
def auto(task: Task) -> Learned:
    """Learn the minimax policy of a posterior over the game, as far as it is safe to.

    Args:
        task: A zero-sum log, and a seat.

    Returns:
        The policy. For contexts that are features, it is a function of them.

    Raises:
        TooLargeError: If the policy's table does not fit in memory.
    """
    if need.for_worst_case(task):
        return worst_case.learn(task)
    entries = prod(task.spec.policy_shape(task.player))
    require_memory(48.0 * entries, "a table of every context's policy", "use fewer contexts")
    model = posterior_of(task)
    table, logged_share = learn(model)
    details = model.risks.details(table.__getitem__) | {
        "imitated": logged_share == 1,
        "logged_share": logged_share,
        "terms": len(model.rewards.formula.terms),
        "residual_deviation": model.rewards.residual_deviation,
        "noise_deviation": model.rewards.noise_deviation,
    }
    return Learned(
        table, estimate=partial(estimate, task, table.__getitem__, model), details=details
    )
