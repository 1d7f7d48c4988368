"""Algorithm 3: estimate beliefs and a pessimistic critic, then run mirror descent on both actors."""

from collections.abc import Callable
from functools import partial
from math import prod
from pkgutil import resolve_name
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, choice, normalize, number, whole_number
from pplearn.claims import Estimate
from pplearn.models.estimate import estimate
from pplearn.models.model import Model
from pplearn.offline.tabular import scaled_rewards
from pplearn.pmd import actors, belief_classes, critics
from pplearn.pmd.local import SAMPLED_CELLS, TABLE_CELLS, LocalValues
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Learned, Task

BATCH = 256
MOST_CONTEXTS = (
    2048  # beyond this many, the minibatches come from a random pool of the logged contexts
)
STEP = 4.0  # the default step size times the standard deviation of the scaled rewards


def _neural(name: str) -> Any:
    return resolve_name(f"pplearn.pmd.neural:{name}")


def _part(name: str, given: Any, makers: dict[str, Callable[[], Any]]) -> Any:
    return given if callable(given) else makers[choice(name, given, makers)]()


def _pool(task: Task, tabular: bool, rng: np.random.Generator) -> tuple[Array, Array]:
    """The codes of the contexts to train on, and how often the log has each."""
    logged, rows = task.counts.contexts()
    shares, shape = rows / len(task.data), task.spec.shape
    most = min(
        MOST_CONTEXTS,
        max(BATCH, TABLE_CELLS // prod(shape[1:])),
        max(16, TABLE_CELLS // prod(shape[1:3])),
    )
    if tabular or len(logged) <= most:
        return logged, shares
    contexts, repeats = np.unique(rng.choice(logged, most, p=shares), return_counts=True)
    return contexts, repeats / most


def _default_actor(task: Task) -> str:
    """A table where it can be trained in every context, or where the contexts are text."""
    grid = task.spec.contexts
    listed = (
        len(grid) <= BATCH
        and grid.values.ndim == 1
        and len(np.unique(task.counts.codes[0])) == len(grid)
    )
    return "tabular" if listed or not grid.numeric else "log_linear"


@one_blas_thread()
def ppa_pmd(
    task: Task,
    critic: Any = None,
    beliefs: Any = "log_linear",
    actor: Any = None,
    features: critics.Features | None = None,
    beta: float | None = None,
    iterations: int = 600,
    step_size: float | None = None,
    batch: int = BATCH,
    device: str = "cpu",
) -> Learned:
    """Each part is a name or an object of ``pplearn.pmd``. ``features`` asks for a linear critic on them.

    ``step_size`` multiplies Q-values scaled to [-1, 1]. A ``batch`` as large as the number of logged
    contexts takes them all in every step.
    """
    task.require_zero_sum("ppa_pmd")
    if features is not None and critic not in (None, "linear"):
        raise ValueError(
            "features are for the linear critic; leave critic out, or pass critic='linear'"
        )
    iterations, batch, rng = (
        whole_number("iterations", iterations),
        whole_number("batch", batch),
        np.random.default_rng(task.seed),
    )
    make_actor = _part(
        "actor",
        actor or _default_actor(task),
        {
            "tabular": lambda: actors.TabularActor,
            "log_linear": lambda: actors.LogLinearActor,
            "neural": lambda: partial(_neural("NeuralActor"), device=device),
        },
    )
    fit_critic = _part(
        "critic",
        critic or ("linear" if features else "selected"),
        {
            "selected": lambda: critics.selected_critic,
            "linear": lambda: critics.LinearCritic(features),
            "neural": lambda: _neural("NeuralCritic")(device),
            "counts": lambda: critics.count_critic,
        },
    )
    fit_beliefs = _part(
        "beliefs",
        beliefs,
        {
            "log_linear": lambda: belief_classes.log_linear_beliefs,
            "empirical": lambda: belief_classes.empirical_beliefs,
        },
    )
    if step_size is None:
        step_size = STEP / max(float(scaled_rewards(task.counts, task.player).std()), 1e-6)
    eta = number("step_size", step_size, 0)
    contexts, shares = _pool(task, make_actor is actors.TabularActor, rng)
    players = [make_actor(task.spec, seat, contexts, rng) for seat in (0, 1)]

    envelope = fit_critic(task, None if beta is None else number("beta", beta, 0))
    values = LocalValues(task, envelope, fit_beliefs(task), contexts, rng)

    if len(contexts) * prod(task.spec.shape[1:]) > TABLE_CELLS:
        batch = min(batch, max(1, SAMPLED_CELLS // max(prod(player.shape) for player in players)))
    chosen, weights = np.arange(len(contexts)), shares
    for _ in range(iterations):
        players[task.player].record()
        if batch < len(contexts):
            chosen, weights = np.unique(
                rng.choice(len(contexts), batch, p=shares), return_counts=True
            )
        local = values(chosen, [player.probabilities(chosen) for player in players])
        for player, marginal, q in zip(players, values.marginals, local, strict=True):
            player.step(chosen, normalize(weights)[:, None] * marginal[chosen], eta * q)
    policy = players[task.player].average()

    def estimated() -> Estimate:
        return estimate(task, policy.at, Model(task.counts, task.player, rng, envelope.regression))

    return Learned(policy, estimate=estimated, details={"beta": envelope.beta, "step_size": eta})
