"""Finds the Kronecker structure of a two-player payoff function by running it on symbolic arrays.

The function stays ordinary NumPy. Any operation is carried out at once while its result depends on
just one pair of axes: both types, both actions, or one player's type and action. Beyond that, sums,
products and ``np.where`` are kept as a sum of products, and anything else has no such structure.
"""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from ppenvs.core.checks import Array
from ppenvs.payoffs.forms import FactoredPayoff, KroneckerTerm

PAIRS = ((1, 2), (3, 4), (1, 3), (2, 4))  # in the order of KroneckerTerm's fields
MOST_TERMS = 32

Products = list[list[Array]]


class NoStructureError(Exception):
    """The function mixes its axes in a way that no short sum of products can hold."""


def _pair(factors: Sequence[Array]) -> int | None:
    """The index of a pair that covers every axis on which the factors vary."""
    axes = {axis for factor in factors for axis in range(1, 5) if factor.shape[axis] > 1}
    return next((index for index, pair in enumerate(PAIRS) if axes <= set(pair)), None)


class Traced(NDArrayOperatorsMixin):
    """A sum of products of five-axis arrays."""

    def __init__(self, products: Products) -> None:
        if len(products) > MOST_TERMS:
            raise NoStructureError
        self.products = products

    @classmethod
    def of(cls, value: Any) -> "Traced":
        return value if isinstance(value, Traced) else cls([[np.array(value, ndmin=5, copy=None)]])

    def astype(self, dtype: Any) -> "Traced":
        return _at_once(lambda array: array.astype(dtype), self)

    def __bool__(self) -> bool:
        raise NoStructureError

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        raise NoStructureError

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> "Traced":
        options.pop(
            "out", None
        )  # `x += y` rebinds x; the probe check catches code that needed more
        if method != "__call__" or options:
            raise NoStructureError
        if _narrow(inputs):
            return _at_once(ufunc, *inputs)
        left, right = Traced.of(inputs[0]), Traced.of(inputs[-1])
        if ufunc is np.add:
            return Traced(left.products + right.products)
        if ufunc is np.multiply:
            return Traced([one + other for one in left.products for other in right.products])
        if ufunc is np.negative:
            return left * -1.0
        if ufunc is np.subtract:
            return left + right * -1.0
        if ufunc is np.divide:
            return left * _at_once(lambda array: 1.0 / array, right)
        raise NoStructureError

    def __array_function__(self, function: Any, types: Any, inputs: Any, options: Any) -> "Traced":
        if function not in (np.where, np.clip, np.round, np.isclose):
            raise NoStructureError
        if function is np.where and not _narrow(inputs):
            chosen = _at_once(lambda array: (array != 0) * 1.0, inputs[0])
            return chosen * inputs[1] + (1.0 - chosen) * inputs[2]
        return _at_once(lambda *arrays: function(*arrays, **options), *inputs)


def _narrow(operands: Sequence[Any]) -> bool:
    products = [product for operand in operands for product in Traced.of(operand).products]
    return _pair([factor for product in products for factor in product]) is not None


def _at_once(function: Any, *operands: Any) -> Traced:
    if not _narrow(operands):
        raise NoStructureError
    arrays = [
        reduce(np.add, (reduce(np.multiply, product) for product in operand.products))
        if isinstance(operand, Traced)
        else operand
        for operand in operands
    ]
    return Traced.of(function(*arrays))


def factored_payoff(reward: Any, prior: Array, shape: tuple[int, ...]) -> FactoredPayoff:
    """The payoff of a traced reward under a prior ``[C, X0, X1]``."""
    terms = []
    for product in Traced.of(reward).products:
        if not all(factor.any() for factor in product):
            continue
        parts = [prior, *(np.ones((1, shape[i], shape[j])) for i, j in PAIRS[1:])]
        for factor in product:
            index = _pair([factor])
            if index is None or not np.isfinite(factor).all():
                raise NoStructureError
            i, j = PAIRS[index]
            parts[index] = parts[index] * factor.reshape(
                len(factor), factor.shape[i], factor.shape[j]
            )
        terms.append(KroneckerTerm(*parts))
    return FactoredPayoff(terms, shape)


def evaluate_at(reward: Any, codes: Sequence[Array], shape: tuple[int, ...]) -> Any:
    """A traced reward at the cells ``codes``."""
    products = Traced.of(reward).products
    return sum(
        np.prod([np.broadcast_to(factor, shape)[tuple(codes)] for factor in each], axis=0)
        for each in products
    )
