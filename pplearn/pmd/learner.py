"""Algorithm 3: fit beliefs and a pessimistic critic, then run mirror descent on both actors."""

from collections.abc import Callable, Sequence
from functools import partial
from math import prod

import numpy as np

from ppenvs.core.checks import Array, choice, normalize, number, whole_number
from ppenvs.core.progress import counted
from ppenvs.core.spec import Spec
from pplearn.models.behavior import Support
from pplearn.models.counted import scaled_rewards
from pplearn.models.interfaces import Beliefs
from pplearn.models.views import context_cells
from pplearn.models.zero_sum.estimate import estimate
from pplearn.pmd.actors import Actor, LogLinearActor, TabularActor
from pplearn.pmd.belief_classes import empirical_beliefs, log_linear_beliefs
from pplearn.pmd.critics import (
    Envelope,
    Features,
    LinearCritic,
    SelectedEnvelope,
    count_critic,
    selected_critic,
)
from pplearn.pmd.local import TABLE_CELLS, CriticModel, ExactValues, LocalValues
from pplearn.pmd.sampled import SAMPLED_CELLS, SampledValues
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Learned, Task

BATCH = 256  # contexts in a step: five for each of the log-linear actor's features
MOST_CONTEXTS = 2048  # past eight batches, a random pool of the logged contexts does as well
LEAST_CONTEXTS = 16  # in that pool, however large a context's table of beliefs is
STEP = 4.0  # over the scaled rewards' deviation: far above the theory's step, which is too slow

ActorClass = Callable[[Spec, int, Array, np.random.Generator], Actor]
CriticClass = Callable[[Task, float | None], Envelope]
BeliefClass = Callable[[Task], Beliefs]


def _default_actor(task: Task) -> str:
    """A table where it can be trained in every context, or where the contexts are text."""
    grid = task.spec.contexts
    if not grid.numeric:
        return "tabular"
    logged, _ = task.counts.contexts()
    listed = len(grid) <= BATCH and grid.values.ndim == 1 and len(logged) == len(grid)
    return "tabular" if listed else "log_linear"


def _actor_class(actor: str | ActorClass, device: str) -> ActorClass:
    if callable(actor):
        return actor
    if choice("actor", actor, ("tabular", "log_linear", "neural")) == "neural":
        from pplearn.pmd.neural import NeuralActor

        return partial(NeuralActor, device=device)
    return TabularActor if actor == "tabular" else LogLinearActor


def _critic_class(
    critic: str | CriticClass | None, features: Features | None, device: str
) -> CriticClass:
    if features is not None and critic not in (None, "linear"):
        raise ValueError(
            "features are for the linear critic; leave critic out, or pass critic='linear'"
        )
    if callable(critic):
        return critic
    name = critic or ("linear" if features else "selected")
    if choice("critic", name, ("selected", "linear", "neural", "counts")) == "neural":
        from pplearn.pmd.neural import NeuralCritic

        return NeuralCritic(device)
    if name == "linear":
        return LinearCritic(features)
    return selected_critic if name == "selected" else count_critic


def _belief_class(beliefs: str | BeliefClass) -> BeliefClass:
    if callable(beliefs):
        return beliefs
    classes = {"log_linear": log_linear_beliefs, "empirical": empirical_beliefs}
    return classes[choice("beliefs", beliefs, classes)]


def _pool(task: Task, tabular: bool, rng: np.random.Generator) -> tuple[Array, Array]:
    """The codes of the contexts to train on, and how often the log has each."""
    logged, rows = task.counts.contexts()
    shares = rows / rows.sum()
    states = prod(map(len, task.spec.types))
    most = min(
        MOST_CONTEXTS,
        max(BATCH, TABLE_CELLS // context_cells(task.spec)),
        max(LEAST_CONTEXTS, TABLE_CELLS // states),
    )
    if tabular or len(logged) <= most:
        return logged, shares
    contexts, repeats = np.unique(rng.choice(logged, most, p=shares), return_counts=True)
    return contexts, repeats / most


def _batch(shares: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Indices of the contexts for one step, and their weights."""
    if size >= len(shares):
        return np.arange(len(shares)), shares
    chosen, repeats = np.unique(rng.choice(len(shares), size, p=shares), return_counts=True)
    return chosen, normalize(repeats)


def _step(
    actors: Sequence[Actor], values: LocalValues, batch: Array, weights: Array, step_size: float
) -> None:
    """Lines 8 to 11: both actors move at once."""
    local = values(batch, [actor.probabilities(batch) for actor in actors])
    for actor, marginal, q in zip(actors, values.marginals, local, strict=True):
        actor.step(batch, weights[:, None] * marginal[batch], step_size * q)


@one_blas_thread()
def ppa_pmd(
    task: Task,
    critic: str | CriticClass | None = None,
    beliefs: str | BeliefClass = "log_linear",
    actor: str | ActorClass | None = None,
    features: Features | None = None,
    beta: float | None = None,
    iterations: int = 600,
    step_size: float | None = None,
    batch: int = BATCH,
    device: str = "cpu",
) -> Learned:
    """Learn by public-private asymmetric policy mirror descent, as ``docs/pmd.md`` describes.

    Args:
        task: A zero-sum log, and the seat to learn.
        critic: A class of rewards, or its name.
        beliefs: A class of beliefs, or its name.
        actor: A class of policies, or its name.
        features: The features of a linear critic, which this asks for.
        beta: The version space's tolerance, in squared reward units.
        iterations: The number of steps.
        step_size: What multiplies the Q-values, which are scaled to [-1, 1].
        batch: The contexts in a step. As many as were logged takes them all every time.
        device: Where neural parts run.

    Returns:
        The mean of the learner's policies over the steps.

    Raises:
        ValueError: If the log is general-sum, or an option is not valid.
    """
    task.require_zero_sum("ppa_pmd")
    fit_critic = _critic_class(critic, features, device)
    fit_beliefs = _belief_class(beliefs)
    make_actor = _actor_class(actor or _default_actor(task), device)
    iterations = whole_number("iterations", iterations)
    batch = whole_number("batch", batch)
    beta = None if beta is None else number("beta", beta, 0)
    if step_size is None:
        step_size = STEP / max(float(scaled_rewards(task.counts, task.player).std()), 1e-6)
    step_size = number("step_size", step_size, 0)

    rng = np.random.default_rng(task.seed)
    contexts, shares = _pool(task, make_actor is TabularActor, rng)
    actors = [make_actor(task.spec, seat, contexts, rng) for seat in (0, 1)]
    envelope = fit_critic(task, beta)
    model = CriticModel(task.spec, task.player, fit_beliefs(task), envelope)
    values: LocalValues
    if len(contexts) * context_cells(task.spec) <= TABLE_CELLS:
        values = ExactValues(model, contexts)
    else:
        values = SampledValues(model, contexts, rng)
        widest = max(prod(each.shape) for each in actors)
        batch = min(batch, max(1, SAMPLED_CELLS // widest))

    for _ in counted("mirror descent", range(iterations)):
        actors[task.player].record()
        _step(actors, values, *_batch(shares, batch, rng), step_size)
    policy = actors[task.player].average()
    details = {"beta": envelope.beta, "step_size": step_size}
    if isinstance(envelope, SelectedEnvelope):
        details |= envelope.risks.details(policy.at)
    else:
        details["outside_support"] = Support(task.counts, task.player).outside(policy.at)
    return Learned(policy, estimate=partial(estimate, task, policy.at), details=details)
