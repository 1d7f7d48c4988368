"""Trains a network to earn the most in a pool of contexts, and so to act in all others."""

from collections.abc import Callable, Sequence
from dataclasses import asdict

import numpy as np

from ppenvs.core.checks import Array, TooLargeError
from ppenvs.core.progress import counted
from ppenvs.policies.features import Encoding
from pplearn.limits import MOST_FEATURE_LOGITS
from pplearn.models.features.network import Network, log_softmax

HIDDEN = (128, 128, 128)  # the third layer halves the loss at a sharp threshold
BATCH = 64  # contexts in a step
RATE = 1e-2
WARM_UP = 50  # steps over which the rate rises, while Adam learns the gradients' sizes
DECAY = 0.05  # keeps the network smooth between the pool's contexts
ENTROPY = (0.05, 0.001)  # its first and last weight: early on it keeps every action in play
STEPS = (1500, 6000)  # the fewest that fit an auction, and the most that a random table gains from
PASSES = 24  # over the pool, within those limits
FORBIDDEN = -1e4  # the logit of an action that is not allowed

Gains = Callable[[slice, Array, float], Array]
"""``gains(batch, policy, progress)``: the objective's gradient ``[B, X, A]`` in the probabilities,
about 1 in size, for a slice of the pool and the share of the training that is done."""


def annealed(ends: Sequence[float], progress: float) -> np.float32:
    """A value that moves geometrically from the first of ``ends`` to the last."""
    first, last = ends
    return np.float32(first * (last / first) ** progress)


def require_few_logits(logits: int) -> None:
    """Raise ``TooLargeError`` if a network with so many outputs would take too long to train."""
    if logits > MOST_FEATURE_LOGITS:
        raise TooLargeError(
            f"a policy on feature contexts may have {MOST_FEATURE_LOGITS:,} pairs of a type and an "
            f"action, and this one would have {logits:,}; use fewer types or actions"
        )


def train(
    encoding: Encoding,
    inputs: Array,
    allowed: Array,
    gains: Gains,
    rng: np.random.Generator,
    batch_size: int = BATCH,
) -> dict[str, Array]:
    """Raise an objective by gradient steps on a softmax network.

    Args:
        encoding: What made the inputs.
        inputs: ``[contexts, features]``: the pool, in random order.
        allowed: ``[X, A]``: the actions that each type may take.
        gains: The objective's gradient.
        rng: The source of randomness.
        batch_size: The contexts in a step.

    Returns:
        The encoding and the layers, as ``FeaturePolicy`` takes them.
    """
    network = Network([inputs.shape[1], *HIDDEN, allowed.size], rng)
    offsets = np.where(allowed, 0, FORBIDDEN).astype(np.float32)
    steps = int(np.clip(PASSES * len(inputs) // BATCH, *STEPS))
    starts = rng.integers(1 - batch_size, len(inputs), steps)  # so all contexts are met as often
    for step in counted("training the policy", range(steps)):
        batch = slice(max(starts[step], 0), starts[step] + batch_size)
        progress = step / steps
        log_policy = log_softmax(network(inputs[batch]).reshape(-1, *allowed.shape) + offsets)
        policy = np.exp(log_policy)
        values = gains(batch, policy, progress) - annealed(ENTROPY, progress) * log_policy
        pull = policy * (values - (policy * values).sum(axis=2, keepdims=True))
        rate = RATE * min((step + 1) / WARM_UP, 1) * (1 + np.cos(np.pi * progress)) / 2
        network.ascend(pull.reshape(len(pull), -1), float(rate), DECAY)
    arrays = asdict(encoding)
    for index, (weights, biases) in enumerate(network.layers):
        arrays |= {f"weights_{index}": weights.copy(), f"biases_{index}": biases.copy()}
    return arrays
