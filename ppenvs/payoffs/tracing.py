"""Finds the Kronecker structure of a two-player payoff function by running it on symbolic arrays.

The function stays ordinary NumPy. Any operation is carried out at once while its result depends on
just one pair of axes: both types, both actions, or one player's type and action. Beyond that, sums,
products and ``np.where`` are kept as a sum of products, and anything else has no such structure.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import reduce

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import DTypeLike

from ppenvs.core.checks import Array
from ppenvs.payoffs.factored import PAIRS, FactoredPayoff, KroneckerTerm

MOST_TERMS = 32
"""Products multiply out exponentially, and with more terms than this a table is seldom slower."""
DIMENSIONS = 5
"""``[C, X0, X1, A0, A1]``."""
PAIRED_AXES = frozenset(axis for pair in PAIRS for axis in pair)
ELEMENTWISE: tuple[Callable[..., Array], ...] = (np.where, np.clip, np.round, np.isclose)
"""The functions, beside ufuncs, that treat each cell by itself."""

Products = list[list[Array]]
"""A sum of products, as each product's factors."""


class NoStructureError(Exception):
    """The function mixes its axes in a way that no short sum of products can hold."""


class Traced(NDArrayOperatorsMixin):
    """A symbolic array: a sum of products of arrays with five axes.

    Args:
        products: Each product's factors, none of which varies on more than a pair of axes.

    Raises:
        NoStructureError: There are too many products.
    """

    def __init__(self, products: Products) -> None:
        if len(products) > MOST_TERMS:
            raise NoStructureError
        self.products = products

    @classmethod
    def of(cls, value: object) -> "Traced":
        """An array or a number as a single factor, and a ``Traced`` as it is."""
        if isinstance(value, Traced):
            return value
        return cls([[np.array(value, ndmin=DIMENSIONS, copy=None)]])

    def astype(self, dtype: DTypeLike) -> "Traced":
        """As ``ndarray.astype``."""
        return _at_once(lambda array: array.astype(dtype), self)

    def __bool__(self) -> bool:
        raise NoStructureError

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        raise NoStructureError

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: object, **options: object
    ) -> "Traced":
        # `x += y` just rebinds x. Checking the result on real arrays catches code that needed more.
        options.pop("out", None)
        if method != "__call__" or options:
            raise NoStructureError
        if _within_a_pair(inputs):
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

    def __array_function__(
        self,
        function: Callable[..., Array],
        types: object,
        inputs: Sequence[object],
        options: Mapping[str, object],
    ) -> "Traced":
        if function not in ELEMENTWISE:
            raise NoStructureError
        if function is np.where and not _within_a_pair(inputs):
            condition, if_true, if_false = inputs
            chosen = _at_once(lambda array: (array != 0) * 1.0, condition)
            return chosen * if_true + (1.0 - chosen) * if_false
        return _at_once(lambda *arrays: function(*arrays, **options), *inputs)


def _covering_pair(factors: Sequence[Array]) -> int | None:
    """The index in ``PAIRS`` of one that covers every axis on which the factors vary."""
    varying = {axis for factor in factors for axis in PAIRED_AXES if factor.shape[axis] > 1}
    for index, pair in enumerate(PAIRS):
        if varying.issubset(pair):
            return index
    return None


def _within_a_pair(operands: Sequence[object]) -> bool:
    factors = []
    for operand in operands:
        for product in Traced.of(operand).products:
            factors += product
    return _covering_pair(factors) is not None


def _multiplied_out(operand: object) -> object:
    if not isinstance(operand, Traced):
        return operand
    return reduce(np.add, [reduce(np.multiply, product) for product in operand.products])


def _at_once(function: Callable[..., Array], *operands: object) -> Traced:
    """Apply ``function`` to real arrays, which are small if they lie within one pair of axes."""
    if not _within_a_pair(operands):
        raise NoStructureError
    return Traced.of(function(*map(_multiplied_out, operands)))


def factored_payoff(reward: object, prior: Array, shape: tuple[int, ...]) -> FactoredPayoff:
    """The payoff of a traced reward.

    Args:
        reward: What the function returned for symbolic arrays.
        prior: ``[C, X0, X1]``.
        shape: ``[C, X0, X1, A0, A1]``.

    Returns:
        A term for each product that is not zero.

    Raises:
        NoStructureError: A factor is not finite, or varies on more than a pair of axes.
    """
    terms = []
    for product in Traced.of(reward).products:
        if not all(factor.any() for factor in product):
            continue
        parts = [prior] + [np.ones((1, shape[row], shape[column])) for row, column in PAIRS[1:]]
        for factor in product:
            index = _covering_pair([factor])
            if index is None or not np.isfinite(factor).all():
                raise NoStructureError
            row, column = PAIRS[index]
            table = factor.reshape(len(factor), factor.shape[row], factor.shape[column])
            parts[index] = parts[index] * table
        terms.append(KroneckerTerm(*parts))
    return FactoredPayoff(terms, shape)


def evaluate_at(reward: object, codes: Sequence[Array], shape: tuple[int, ...]) -> Array:
    """A traced reward ``[n]`` in the cells with these columns of codes, in a game of ``shape``."""
    total = np.zeros(len(codes[0]))
    for product in Traced.of(reward).products:
        entries = [np.broadcast_to(factor, shape)[tuple(codes)] for factor in product]
        total += np.prod(entries, axis=0)
    return total
