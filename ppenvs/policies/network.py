"""Policies that are functions of a numeric context, so that they act in contexts never seen."""

import copy
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.policies.base import Policy

BLOCK_ENTRIES = 2**20
"""Activations of one layer that are held at once: 4 MB."""
LEAST_LOGIT = -60
"""Relative to the largest. Lower ones would give denormal float32 odds, which are slow."""


@dataclass(frozen=True)
class ContextFeatures:
    """Products of Legendre polynomials of a context's components, each scaled to [-1, 1].

    Attributes:
        span: The least and the greatest value of each component, ``[2, components]``.
        degrees: Each feature's degree in each component, ``[features, components]``.
    """

    span: Array
    degrees: Array

    def __call__(self, contexts: Array) -> Array:
        """The features of raw contexts. One outside the span counts as the nearest inside it.

        Args:
            contexts: ``[n, components]``.

        Returns:
            ``[n, features]``.
        """
        low, high = self.span
        width = np.where(high > low, high - low, 1)
        scaled = (2 * (contexts - low) / width - 1).clip(-1, 1)
        powers = np.polynomial.legendre.legvander(scaled, int(self.degrees.max()))
        return powers[:, np.arange(len(low)), self.degrees].prod(axis=2)


class FunctionOfContext(Policy):
    """A policy that is computed from a context's components, and so acts in unlisted contexts.

    Attributes:
        span: The least and the greatest known value of each component, ``[2, components]``.
    """

    span: Array

    def _require_components(self, count: int, context: object) -> None:
        known = self.span.shape[1]
        if count != known:
            raise ValueError(f"a context has {known} feature(s), but {context!r} has {count}")

    def _require_near(self, point: Array) -> None:
        """Refuse a context that is over half a span beyond the known ones."""
        low, high = self.span
        reach = high - low + 1e-9 * np.abs(high)  # a span of one value allows for rounding
        for index in np.flatnonzero(np.abs(point - (low + high) / 2) > reach)[:1]:
            name = self.spec.contexts.names[index : index + 1] or [int(index)]
            raise ValueError(
                f"the context's feature {name[0]!r} is {point[index]:g}, which is far outside the "
                f"known ones, {low[index]:g} to {high[index]:g}"
            )

    def over(self, contexts: Grid) -> Policy:
        """The policy on other numeric contexts with as many components, and else itself."""
        if not (contexts.numeric and self.spec.contexts.numeric) or contexts == self.spec.contexts:
            return self
        if contexts.features([0]).shape[1] != self.span.shape[1]:
            return self
        moved = copy.copy(self)
        moved.spec = replace(self.spec, contexts=contexts)
        moved.fingerprint = None  # it was of a game on the old contexts
        for cached in ("table", "layout"):
            vars(moved).pop(cached, None)
        return moved


class NetworkPolicy(FunctionOfContext):
    """The mean of T softmax networks' probabilities. With one layer, they are log-linear.

    There is a ReLU between layers, and the last gives a logit for each type and action.

    Args:
        spec: The description of the game or the log.
        player: The seat.
        span: As in ``ContextFeatures``, whose features are the input.
        degrees: Likewise.
        game: The name of the game that the policy was made for, if that is known.
        **layers: ``weights_i`` ``[T, inputs, outputs]`` and ``biases_i`` ``[T, outputs]``, for
            each layer i from 0.

    Raises:
        ValueError: The layers do not fit together, or hold values that are not finite.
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
        self.span = finite("the contexts' span", span)
        self.features = ContextFeatures(self.span, degrees)
        self._arrays = {name: np.asarray(values, np.float32) for name, values in layers.items()}
        self.layers = [
            (self._arrays[f"weights_{index}"], self._arrays[f"biases_{index}"])
            for index in range(len(layers) // 2)
        ]
        _, self._types, self._actions = spec.policy_shape(self.player)

        hidden_widths = [biases.shape[-1] for _, biases in self.layers[:-1]]
        widths = [len(degrees), *hidden_widths, self._types * self._actions]
        expected = [((inputs, outputs), (outputs,)) for inputs, outputs in pairwise(widths)]
        shapes = [(weights.shape[1:], biases.shape[1:]) for weights, biases in self.layers]
        if shapes != expected:
            raise ValueError("the network's layers do not fit its features, types and actions")
        if not all(np.isfinite(values).all() for values in self._arrays.values()):
            raise ValueError("the network holds NaN or infinite values")

    def at(self, contexts: Array) -> Array:
        """The mean probabilities ``[n, X, A]`` in these contexts."""
        return self._mean(self.spec.contexts.features(contexts))

    def rows(self, contexts: Array, types: Array) -> Array:
        """The mean probabilities ``[n, A]``, computing each row's own type's logits alone."""
        rows = np.empty((len(types), self._actions))
        for code in np.unique(types).tolist():
            here = types == code
            outputs = slice(code * self._actions, (code + 1) * self._actions)
            points = self.spec.contexts.features(contexts[here])
            rows[here] = self._mean(points, outputs)[:, 0]
        return rows

    def at_raw(self, context: ArrayLike | None) -> Array:
        """The probabilities ``[X, A]`` at a raw context, up to half a span beyond those known."""
        if context is None and len(self.spec.contexts) == 1:
            context = self.span[0]
        point = finite("the context", self.spec.contexts.in_order(context, "context")).reshape(-1)
        self._require_components(len(point), context)
        self._require_near(point)
        return self._mean(point[None])[0]

    def arrays(self) -> dict[str, Array]:
        """The features' span and degrees, and every layer."""
        return {"span": self.features.span, "degrees": self.features.degrees, **self._arrays}

    def _arrays_of_types(self, codes: Array) -> dict[str, Array]:
        outputs = (codes[:, None] * self._actions + np.arange(self._actions)).ravel()
        arrays = self.arrays()
        last = len(self.layers) - 1
        for name in (f"weights_{last}", f"biases_{last}"):
            arrays[name] = arrays[name][..., outputs]
        return arrays

    def _mean(self, contexts: Array, outputs: slice = slice(None)) -> Array:
        """The probabilities ``[n, types, A]`` at raw contexts, for the types of ``outputs``."""
        *hidden, (weights, biases) = self.layers
        layers = [*hidden, (weights[:, :, outputs], biases[:, outputs])]
        widest = max(biases.size for _, biases in layers)
        step = max(1, BLOCK_ENTRIES // widest)
        starts = range(0, len(contexts), step)
        totals = np.concatenate([self._total(layers, contexts[at : at + step]) for at in starts])
        return totals / totals.sum(axis=2, keepdims=True)

    def _total(self, layers: list[tuple[Array, Array]], contexts: Array) -> Array:
        """The sum over the networks of their probabilities ``[n, types, A]``."""
        values = self.features(contexts).astype(np.float32).T
        for index, (weights, biases) in enumerate(layers):
            inputs = np.maximum(values, 0) if index else values
            values = weights.mT @ inputs + biases[:, :, None]
        logits = values.reshape(len(values), -1, self._actions, len(contexts))  # [T, types, A, n]
        odds = np.exp((logits - logits.max(axis=2, keepdims=True)).clip(LEAST_LOGIT))
        probabilities = odds / odds.sum(axis=2, keepdims=True)
        return probabilities.sum(axis=0, dtype=np.float64).transpose(2, 0, 1)
