"""Policies for feature contexts that imitate the log, or that ignore the context."""

from dataclasses import asdict

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.policies.features import Encoding, FeaturePolicy, RawTypes
from pplearn.models.features.coarse import Coarsening
from pplearn.models.features.sample import Sample
from pplearn.offline.features.training import require_few_logits, train
from pplearn.solvers.threads import one_blas_thread
from pplearn.task import Task

POOL = 2048  # contexts, which show a network all that a model of the logged play can hold


def in_every_context(task: Task, table: Array, raw_types: RawTypes = "nearest") -> FeaturePolicy:
    """The policy that plays one context's ``table`` ``[1, X, A]`` in all of a ``task``'s."""
    _, types, actions = table.shape
    logged, _ = task.counts.contexts()
    encoding = asdict(Encoding.of(task.spec.contexts, logged))
    grids = np.arange(types), np.arange(actions), table[0]
    return FeaturePolicy(task.spec, task.player, *grids, raw_types, game=None, **encoding)


@one_blas_thread()
def imitation(task: Task) -> FeaturePolicy:
    """The network that acts as the seat of a ``task`` did in the log."""
    seat, levels = task.player, Coarsening.of(task.spec)
    sample = Sample(levels(task.counts), task.seed)
    allowed = np.ones(sample.spec.policy_shape(seat)[1:], bool)
    require_few_logits(allowed.size)
    inputs = sample.inputs(sample.pool(POOL))
    logged = sample.own_actions(seat)(inputs)

    def gains(batch: slice, policy: Array, progress: float) -> Array:
        return logged[batch] / policy

    arrays = train(sample.encoding, inputs, allowed, gains, np.random.default_rng(task.seed))
    grids = levels.types[seat].of_code, levels.actions[seat].codes, allowed
    return FeaturePolicy(task.spec, seat, *grids, game=None, **arrays)
