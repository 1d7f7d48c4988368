"""Policies that are functions of a numeric context, so that they act in contexts never seen."""

import copy
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, finite
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.policies.policy import Policy

BLOCK_ENTRIES = 2**20


@dataclass(frozen=True)
class ContextFeatures:
    """Products of Legendre polynomials of a context's components, each scaled from its ``span`` to [-1, 1]."""

    span: Array
    """``[2, components]``: the least and the greatest values."""
    degrees: Array
    """``[features, components]``."""

    def __call__(self, contexts: Array) -> Array:
        """``[n, features]``. A context outside the span counts as the nearest one inside it."""
        low, high = self.span
        scaled = (2 * (contexts - low) / np.where(high > low, high - low, 1) - 1).clip(-1, 1)
        powers = np.polynomial.legendre.legvander(scaled, int(self.degrees.max()))
        return powers[:, np.arange(len(low)), self.degrees].prod(axis=2)


class NetworkPolicy(Policy):
    """The mean of several softmax networks' probabilities. With one layer, they are log-linear policies.

    Layer i of the T networks is ``weights_i`` ``[T, inputs, outputs]`` and ``biases_i`` ``[T, outputs]``,
    with ReLU between layers. The last layer gives a logit for each type and action.
    """

    kind = "network"

    def __init__(
        self,
        spec: Spec,
        player: int,
        span: Array,
        degrees: Array,
        game: str | None = None,
        **layers: Array,
    ) -> None:
        super().__init__(spec, player, game)
        self.features = ContextFeatures(finite("the contexts' span", span), degrees)
        self._arrays = {name: np.asarray(values, np.float32) for name, values in layers.items()}
        self.layers = [
            (self._arrays[f"weights_{i}"], self._arrays[f"biases_{i}"])
            for i in range(len(layers) // 2)
        ]
        _, self._types, self._actions = spec.policy_shape(player)
        widths = [
            len(degrees),
            *(biases.shape[-1] for _, biases in self.layers[:-1]),
            self._types * self._actions,
        ]
        shapes = [(weights.shape[1:], biases.shape[1:]) for weights, biases in self.layers]
        if shapes != [((inputs, outputs), (outputs,)) for inputs, outputs in pairwise(widths)]:
            raise ValueError("the network's layers do not fit its features, types and actions")
        if not all(np.isfinite(values).all() for values in self._arrays.values()):
            raise ValueError("the network holds NaN or infinite values")

    def _mean(self, contexts: Array, outputs: slice = slice(None)) -> Array:
        """The probabilities ``[n, types, A]`` at raw contexts, for the types whose logits are ``outputs``."""
        *hidden, (weights, biases) = self.layers
        layers = [*hidden, (weights[:, :, outputs], biases[:, outputs])]
        step = max(1, BLOCK_ENTRIES // max(biases.size for _, biases in layers))
        blocks = []
        for start in range(0, len(contexts), step):
            values = self.features(contexts[start : start + step]).astype(np.float32).T
            for index, (weights, biases) in enumerate(layers):
                values = (
                    weights.mT @ (np.maximum(values, 0) if index else values) + biases[:, :, None]
                )
            logits = values.reshape(len(values), -1, self._actions, values.shape[2])
            odds = np.exp((logits - logits.max(axis=2, keepdims=True)).clip(-60))
            blocks.append(
                (odds / odds.sum(axis=2, keepdims=True))
                .sum(axis=0, dtype=np.float64)
                .transpose(2, 0, 1)
            )
        totals = np.concatenate(blocks)
        return totals / totals.sum(axis=2, keepdims=True)

    def at(self, contexts: Array) -> Array:
        return self._mean(self.spec.contexts.features(contexts))

    def rows(self, contexts: Array, types: Array) -> Array:
        rows = np.empty((len(types), self._actions))
        for code in np.unique(types).tolist():
            outputs = slice(code * self._actions, (code + 1) * self._actions)
            rows[types == code] = self._mean(
                self.spec.contexts.features(contexts[types == code]), outputs
            )[:, 0]
        return rows

    def at_raw(self, context: Any) -> Array:
        low, high = self.features.span
        if context is None and len(self.spec.contexts) == 1:
            context = low
        point = finite("the context", context).reshape(-1)
        if point.shape != low.shape:
            raise ValueError(
                f"a context has {len(low)} feature(s), but {context!r} has {len(point)}"
            )
        if (np.abs(point - (low + high) / 2) > high - low + 1e-9 * np.abs(high)).any():
            raise ValueError(
                f"the context {context!r} is far outside the known ones, {low.tolist()} to {high.tolist()}"
            )
        return self._mean(point[None])[0]

    def over(self, contexts: Grid) -> Policy:
        if not contexts.numeric or contexts.features([0]).shape[1] != self.features.span.shape[1]:
            return self
        moved = copy.copy(self)
        moved.spec = replace(self.spec, contexts=contexts)
        for cached in ("table", "layout"):
            vars(moved).pop(cached, None)
        return moved

    def arrays(self) -> dict[str, Array]:
        return {"span": self.features.span, "degrees": self.features.degrees, **self._arrays}
