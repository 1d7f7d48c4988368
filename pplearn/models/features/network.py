"""A small ReLU network and its training, in NumPy, so that the default learner needs no PyTorch."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.policies.features import activations

MOMENTUM, MEMORY = 0.9, 0.99  # Adam's, with a shorter memory than usual for runs this short
LEAST_LOGIT = -30.0  # below the largest: lower ones make denormal gradients, which are slow


def log_softmax(logits: Array) -> Array:
    """The logarithms of probabilities over the last axis, none far below ``LEAST_LOGIT``."""
    shifted = np.maximum(logits - logits.max(axis=-1, keepdims=True), LEAST_LOGIT)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


class Network:
    """A network whose outputs start at 0, with the state of its optimiser, Adam.

    Args:
        widths: The sizes of the input, the hidden layers and the output.
        rng: The source of the first weights.

    Attributes:
        parameters: Every weight and bias, in one vector of which ``layers`` holds views.
        layers: Each layer's weights ``[inputs, outputs]`` and biases.
    """

    def __init__(self, widths: Sequence[int], rng: np.random.Generator) -> None:
        size = sum((inputs + 1) * outputs for inputs, outputs in pairwise(widths))
        self.parameters, self._gradient, self._mean, self._square = np.zeros((4, size), np.float32)
        self.layers = _views(self.parameters, widths)
        self._gradients = _views(self._gradient, widths)
        for weights, _ in self.layers[:-1]:
            weights[:] = rng.standard_normal(weights.shape) / np.sqrt(len(weights))
        self._steps = 0
        self._values: list[Array] = []

    def __call__(self, inputs: Array) -> Array:
        """The outputs ``[n, outputs]``, at the inputs ``[n, inputs]`` that ``ascend`` will use."""
        self._values = activations(self.layers, inputs)
        return self._values[-1]

    def ascend(self, pull: Array, rate: float, decay: float = 0.0) -> None:
        """Take one step of Adam.

        Args:
            pull: ``[n, outputs]``: the objective's gradient in the latest outputs.
            rate: The learning rate.
            decay: The share of each parameter that is lost, for each unit of the rate.
        """
        pull = pull.astype(np.float32, copy=False)
        for index in reversed(range(len(self.layers))):
            inputs, (of_weights, of_biases) = self._values[index], self._gradients[index]
            np.matmul(inputs.T, pull, out=of_weights)
            pull.sum(axis=0, out=of_biases)
            if index:
                pull = (pull @ self.layers[index][0].T) * (inputs > 0)
        self._steps += 1
        self._mean += (1 - MOMENTUM) * (self._gradient - self._mean)
        self._square += (1 - MEMORY) * (np.square(self._gradient) - self._square)
        unbiased = (1 - MEMORY**self._steps) ** 0.5 / (1 - MOMENTUM**self._steps)
        self.parameters *= 1 - rate * decay
        self.parameters += rate * unbiased * self._mean / (np.sqrt(self._square) + 1e-8)


def _views(vector: Array, widths: Sequence[int]) -> list[tuple[Array, Array]]:
    layers, start = [], 0
    for inputs, outputs in pairwise(widths):
        end = start + (inputs + 1) * outputs
        block = vector[start:end].reshape(inputs + 1, outputs)
        layers.append((block[:-1], block[-1]))
        start = end
    return layers
