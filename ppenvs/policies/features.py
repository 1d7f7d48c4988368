"""The policy that ``fit`` learns where the context is a vector of features that seldom repeats."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal, Self, get_args

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, choice, finite, normalize
from ppenvs.core.grids import Grid
from ppenvs.core.spec import Spec
from ppenvs.policies.capped import CappedPolicy
from ppenvs.policies.network import FunctionOfContext
from ppenvs.policies.table import TablePolicy
from ppenvs.policies.truthful import TruthfulPolicy

BLOCK_ENTRIES = 2**20
"""Logits that are held at once: 4 MB."""
MOST_LABELS = 32
"""Labels of one feature that get an input each. The rarer ones have too few rows to tell apart."""
NEGLIGIBLE = 1e-2
"""An action with less than this share of the likeliest one's probability is never played. A softmax
leaves that much on actions that training has given up."""

RawTypes = Literal["nearest", "buyer", "seller", "truthful"]
"""How a raw type is answered: as its code is, never above it, never below it, or by itself."""


def _as_numbers(column: Array) -> Array | None:
    """A feature's values as numbers, or None if they are labels."""
    try:
        numbers = column.astype(float)
    except ValueError:
        return None
    return numbers if np.isfinite(numbers).all() else None


@dataclass(frozen=True)
class Encoding:
    """Turns raw contexts into a network's inputs, which are about 1 in size.

    A number is kept within its span, standardised, and passed through asinh, which tames long
    tails. A label becomes an indicator.

    Attributes:
        span: ``[2, K]``: the least and the greatest value of each feature, or zeros for labels.
        centres: ``[K]``: a typical value of each.
        scales: ``[K]``: a typical distance from it.
        label_features: ``[L]``: the feature that each label belongs to.
        labels: ``[L]``: the labels that have an input.
    """

    span: Array
    centres: Array
    scales: Array
    label_features: Array
    labels: Array

    @classmethod
    def of(cls, grid: Grid, logged: Array) -> Self:
        """The encoding that suits the contexts with the codes ``logged`` ``[n]`` on ``grid``."""
        corners = [0, len(grid) - 1]  # those of a product of levels, whichever were logged
        values = grid.take(np.append(logged, corners)).reshape(len(logged) + 2, -1)
        span = np.zeros((2, values.shape[1]))
        centres, scales = np.zeros(values.shape[1]), np.ones(values.shape[1])
        label_features: list[int] = []
        labels: list[str] = []
        for feature, column in enumerate(values.T):
            numbers = _as_numbers(column)
            if numbers is None:
                distinct, times = np.unique(column, return_counts=True)
                commonest = distinct[np.argsort(-times, kind="stable")[:MOST_LABELS]]
                label_features += [feature] * len(commonest)
                labels += commonest.tolist()
            else:
                span[:, feature] = numbers.min(), numbers.max()
                low, centres[feature], high = np.quantile(numbers, [0.1, 0.5, 0.9])
                scales[feature] = (high - low or np.ptp(numbers) or 1.0) / 2
        return cls(span, centres, scales, np.array(label_features, int), np.array(labels, str))

    @property
    def width(self) -> int:
        """The number of inputs."""
        return len(self.centres) + len(self.labels)

    def numbers(self, contexts: Array) -> Array:
        """Raw contexts ``[n, K]`` as floats, with 0 for each label."""
        numeric = np.isin(np.arange(len(self.centres)), self.label_features, invert=True)
        numbers = np.zeros(contexts.shape)
        numbers[:, numeric] = contexts[:, numeric].astype(float)
        return numbers

    def __call__(self, contexts: Array) -> Array:
        """The inputs ``[n, width]`` for raw contexts ``[n, K]``, or ``[n]`` if K is 1."""
        contexts = contexts.reshape(len(contexts), len(self.centres))
        standardised = (self.numbers(contexts).clip(*self.span) - self.centres) / self.scales
        marks = contexts[:, self.label_features].astype(str) == self.labels
        return np.hstack([np.arcsinh(standardised), marks], dtype=np.float32)


def activations(layers: Sequence[Sequence[Array]], inputs: Array) -> list[Array]:
    """Run a network that has a ReLU between its layers.

    Args:
        layers: Each layer's weights ``[inputs, outputs]`` and biases ``[outputs]``.
        inputs: ``[n, inputs]``.

    Returns:
        Each layer's inputs, and then the last one's outputs.
    """
    values = [inputs]
    for index, (weights, biases) in enumerate(layers, start=1):
        outputs = values[-1] @ weights + biases
        values.append(outputs if index == len(layers) else np.maximum(outputs, 0))
    return values


class FeaturePolicy(FunctionOfContext):
    """A softmax network from the context's features to the actions of each level of the type.

    Neighbouring types of a fine grid share a level, and only some of its actions are offered.

    Args:
        spec: The description of the game or the log.
        player: The seat.
        levels: ``[X]``: each type's level.
        offered: ``[B]``: the codes of the actions that have a logit.
        base: ``[levels, B]``: 0 for those that a level never plays. With no layers, this is
            the policy in every context.
        raw_types: One of ``RawTypes``.
        game: The name of the game that the policy was made for, if that is known.
        **arrays: The fields of ``Encoding``, and ``weights_i`` ``[inputs, outputs]`` and
            ``biases_i`` for each layer i from 0.

    Raises:
        ValueError: The arrays do not fit together, or hold values that are not finite.
    """

    kind = "features"

    def __init__(
        self,
        spec: Spec,
        player: int,
        levels: Array,
        offered: Array,
        base: Array,
        raw_types: RawTypes | Array = "nearest",
        game: str | None = None,
        **arrays: Array,
    ) -> None:
        super().__init__(spec, player, game)
        self.levels = levels
        self.offered = offered
        self.base = finite("the policy", base)
        self.raw_types = choice("raw_types", str(raw_types), get_args(RawTypes))
        self._arrays = arrays
        self.encoding = Encoding(*(arrays[name] for name in Encoding.__dataclass_fields__))
        self.span = self.encoding.span
        depth = sum(name.startswith("weights_") for name in arrays)
        self.layers = [(arrays[f"weights_{i}"], arrays[f"biases_{i}"]) for i in range(depth)]
        self._check()

    def _check(self) -> None:
        _, types, actions = self.spec.policy_shape(self.player)
        hidden = [len(biases) for _, biases in self.layers[:-1]]
        widths = [self.encoding.width, *hidden, self.base.size] if self.layers else []
        expected = [((inputs, outputs), (outputs,)) for inputs, outputs in pairwise(widths)]
        fitting = (
            [(weights.shape, biases.shape) for weights, biases in self.layers] == expected
            and self.levels.shape == (types,)
            and self.base.shape[1:] == self.offered.shape
            and (self.base >= 0).all()
            and np.isin(self.levels, np.flatnonzero(self.base.any(axis=1))).all()
            and np.isin(self.offered, np.arange(actions)).all()
        )
        if not fitting:
            raise ValueError("the network's layers do not fit its features, types and actions")
        for layer in self.layers:
            finite("the network", np.append(*layer))

    def by_level(self, contexts: Array) -> Array:
        """The probabilities ``[n, levels, B]`` in raw contexts."""
        shape = (len(contexts), *self.base.shape)
        if not self.layers:
            return np.broadcast_to(normalize(self.base), shape)
        logits = activations(self.layers, self.encoding(contexts))[-1].reshape(shape)
        logits = np.where(self.base > 0, logits.astype(float), -np.inf)
        odds = np.exp(logits - logits.max(axis=2, keepdims=True))
        # Taking it off, where a cut would jump, keeps rounding from changing what is played.
        return normalize((odds - NEGLIGIBLE).clip(0))

    def _on_grid(self, chances: Array) -> Array:
        """Probabilities ``[..., B]`` of the offered actions as those ``[..., A]`` of all."""
        spread = np.zeros((*chances.shape[:-1], len(self.action_values)))
        for place, code in enumerate(self.offered.tolist()):
            spread[..., code] += chances[..., place]
        return spread

    @property
    def playable(self) -> Array:
        """``[X, A]``: the actions that each type may play in some context."""
        return self._on_grid(self.base)[self.levels] > 0

    def at(self, contexts: Array) -> Array:
        """The probabilities ``[n, X, A]`` in these contexts."""
        return self._on_grid(self.by_level(self.spec.contexts.take(contexts)))[:, self.levels]

    def rows(self, contexts: Array, types: Array) -> Array:
        """The probabilities ``[n, A]`` for these contexts and types."""
        return self._on_grid(self.offers(contexts, types))

    def offers(self, contexts: Array, types: Array) -> Array:
        """The probabilities ``[n, B]`` of the offered actions, for these contexts and types."""
        chances = np.empty((len(types), len(self.offered)))
        step = max(BLOCK_ENTRIES // self.base.size, 1) if self.layers else BLOCK_ENTRIES
        for start in range(0, len(types), step):
            part = slice(start, start + step)
            by_level = self.by_level(self.spec.contexts.take(contexts[part]))
            chances[part] = by_level[np.arange(len(by_level)), self.levels[types[part]]]
        return chances

    def _as_logged(self, context: ArrayLike | None) -> Array:
        """A user's context ``[K]``, with its labels spelled and its bins filled as in the log."""
        grid = self.spec.contexts
        if context is None:
            raise ValueError(f"give a context of {len(self.encoding.centres)} feature(s)")
        features = np.array(grid.in_order(context, "context"), dtype=object).reshape(-1)
        self._require_components(len(features), context)
        for index, value in enumerate(features):
            name = grid.names[index] if grid.names else "context"
            if index in self.encoding.label_features:
                own = Grid(np.unique(grid.values[:, index]))
            elif name in grid.parts:
                own = grid.parts[name]
            else:
                features[index] = finite("the context", value).item()
                continue
            features[index] = own.take(own.code(value, name)).item()
        return features

    def at_raw(self, context: ArrayLike | None) -> Array:
        """The probabilities ``[X, A]`` at a raw context, up to half a span beyond those known."""
        contexts = self._as_logged(context)[None]
        self._require_near(self.encoding.numbers(contexts)[0])
        return self._on_grid(self.by_level(contexts))[0, self.levels]

    def probabilities(
        self, context: ArrayLike | None = None, type: ArrayLike | None = None
    ) -> Array:
        """Each action's probability, given raw values.

        Args:
            context: The features, in the log's order or by name. They need not have been logged
                together.
            type: The player's own type.

        Returns:
            The probabilities ``[A]`` of ``action_values``. Under rules, they treat a raw value as
            ``CappedPolicy`` or ``TruthfulPolicy`` does.

        Raises:
            ValueError: A label is unknown, or a number is far outside the known ones.
        """
        here = (replace(self.spec, contexts=Grid([0])), self.player, self.at_raw(context)[None])
        if self.raw_types == "nearest":
            return TablePolicy(*here).probabilities(None, type)
        if self.raw_types == "truthful":
            return TruthfulPolicy(*here).probabilities(None, type)
        return CappedPolicy(*here, sells=self.raw_types == "seller").probabilities(None, type)

    def arrays(self) -> dict[str, Array]:
        """The levels, the actions, the encoding and every layer."""
        return {
            "levels": self.levels,
            "offered": self.offered,
            "base": self.base,
            "raw_types": np.array(self.raw_types),
            **self._arrays,
        }

    def _arrays_of_types(self, codes: Array) -> dict[str, Array]:
        kept, levels = np.unique(self.levels[codes], return_inverse=True)
        arrays = self.arrays() | {"levels": levels, "base": self.base[kept]}
        if self.layers:
            outputs = np.arange(self.base.size).reshape(self.base.shape)[kept].ravel()
            for name in ("weights", "biases"):
                last = f"{name}_{len(self.layers) - 1}"
                arrays[last] = arrays[last][..., outputs]
        return arrays
