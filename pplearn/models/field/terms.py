"""Chooses the columns of the regression: a line and a curve for a number, a column for a level."""

from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd

from ppenvs.core.checks import Array
from ppenvs.core.contracts import Contracts
from ppenvs.policies.covariates import (
    AMOUNTS,
    Covariates,
    LabelTerm,
    NumericTerm,
    column,
    measure,
)

Kind = Literal["line", "curve", "levels", "product", "drift"]

KNOTS = 17  # at quantiles of a number, between which its curves are straight
CURVES = 5  # cosines of its rank, the last of which turns four times
TAIL = 0.005  # share of the values at each end that do not set a number's range
OVERHANG = 0.5  # of that range, by which a line goes on past it before it levels off
FAMILIAR = 0.1  # of the logged range, by which a value may pass it and not be strange
SKEWED = 1.0  # the skewness past which a positive number is taken in logarithms
MOST_CODES = 60  # whole numbers with more levels than this are hardly codes
FEWEST_REPEATS = 8  # auctions that such a code has on average
MOST_LEVELS = 160  # of all labels; rarer ones count as average. Time grows with their square
COMPLETE = 0.95  # share of the log that the levels must cover for a new one to be strange
MOST_PRODUCTS = 40  # columns of interactions, for the same reason
SAME = 1e-9  # values that differ by less than this share of their size are equal


@dataclass(frozen=True)
class Effect:
    """Columns that stand or fall together.

    Attributes:
        kind: What they are.
        places: ``[k]``: their positions in the design.
    """

    kind: Kind
    places: Array


def curve_table(values: Array) -> tuple[Array, Array]:
    """A line and some curves through a number.

    Args:
        values: ``[n]``: finite, and not all equal.

    Returns:
        Knots ``[k]``, and the columns ``[k, columns]`` there. The first is the standardised number.
        The others are cosines of its rank with the line taken out, each smaller than the last.
    """
    inner = np.unique(np.quantile(values, np.linspace(TAIL, 1 - TAIL, KNOTS), method="nearest"))
    if len(inner) == 1:
        inner = np.array([values.min(), values.max()])
    overhang = OVERHANG * np.ptp(inner)
    knots = np.concatenate([[inner[0] - overhang], inner, [inner[-1] + overhang]])
    clipped = values.clip(knots[0], knots[-1])
    line = (knots - clipped.mean()) / clipped.std()

    orders = np.arange(1, min(CURVES, len(inner) - 2) + 1)
    ranks = np.interp(knots, inner, np.linspace(0, 1, len(inner)))
    curves = np.cos(np.pi * ranks[:, None] * orders) * 2 / np.maximum(orders, 2)
    level_line = line.clip(line[1], line[-2])
    straight = np.column_stack([np.ones(len(knots)), level_line])
    curves -= straight @ np.linalg.lstsq(straight[1:-1], curves[1:-1])[0]
    return knots, np.column_stack([line, curves])


def _is_skewed(values: Array) -> bool:
    values = values[np.isfinite(values)]
    if not len(values) or values.min() <= 0:
        return False
    centred = values / values.mean() - 1
    return bool((centred**3).mean() > SKEWED * centred.std() ** 3)


def _numeric_term(contracts: Contracts, key: str, reference: str) -> NumericTerm | None:
    """The term of a number, whose last column marks blanks if it has any. None if it is absent."""
    logarithmic = key not in AMOUNTS and _is_skewed(column(contracts, key))
    values = measure(contracts, key, reference, logarithmic)
    known = values[np.isfinite(values)]
    if not len(known):
        return None
    rounding = SAME * max(np.abs(known).max(), 1)
    knots, table = known[:1], np.zeros((1, 0))
    if np.ptp(known) > rounding:
        knots, table = curve_table(known)
    table = np.vstack([table, np.zeros(table.shape[1])])
    blank_share = 1 - len(known) / len(values)
    if blank_share:
        table = np.column_stack([table, np.append(np.zeros(len(knots)), 1) - blank_share])
    margin = FAMILIAR * np.ptp(known) + rounding
    span = np.array([known.min() - margin, known.max() + margin])
    return NumericTerm(key, logarithmic, knots, table, span, bool(blank_share))


def _may_be_code(values: Array) -> bool:
    known = values[np.isfinite(values)]
    if (known != known.round()).any():
        return False
    return 2 < len(np.unique(known)) <= min(MOST_CODES, len(known) / FEWEST_REPEATS)


def _label_term(contracts: Contracts, key: str, most: int) -> LabelTerm:
    counts = pd.Series(column(contracts, key)).value_counts()
    common = counts[counts > 1].iloc[:most]
    shares = common.to_numpy() / len(contracts)
    is_label = key.startswith("label:")
    levels = np.array(common.index.tolist(), str if is_label else float)
    return LabelTerm(key, levels, shares, bool(is_label and shares.sum() >= COMPLETE))


def _single_effects(numeric: list[NumericTerm], labelled: list[LabelTerm]) -> list[Effect]:
    """The groups of the terms' own columns, which follow the constant."""
    widths: list[tuple[Kind, int]] = []
    for term in numeric:
        varying = term.table.shape[1] - term.blanks
        widths += [("line", min(varying, 1)), ("curve", max(varying - 1, 0))]
        widths.append(("levels", int(term.blanks)))
    widths += [("levels", len(label.levels)) for label in labelled]
    effects = []
    start = 1
    for kind, width in widths:
        if width:
            effects.append(Effect(kind, start + np.arange(width)))
        start += width
    return effects


def choose_terms(contracts: Contracts, reference: str) -> tuple[Covariates, list[Effect]]:
    """Choose the columns for some contracts.

    Args:
        contracts: The logged contracts.
        reference: The key of the amount that bids are measured against.

    Returns:
        What makes the design, and its columns in groups, all but the constant.
    """
    numbers = [f"number:{name}" for name in contracts.numbers]
    candidates = [_numeric_term(contracts, key, reference) for key in (*AMOUNTS, *numbers)]
    numeric = [term for term in candidates if term]
    keys = [f"label:{name}" for name in contracts.labels]
    keys += [key for key in numbers if _may_be_code(column(contracts, key))]
    labelled: list[LabelTerm] = []
    room = MOST_LEVELS
    for key in sorted(keys, key=lambda key: len(pd.unique(column(contracts, key)))):
        labelled.append(_label_term(contracts, key, room // (len(keys) - len(labelled))))
        room -= len(labelled[-1].levels)

    effects = _single_effects(numeric, labelled)
    start = 1 + sum(len(effect.places) for effect in effects)
    simple = [effect.places for effect in effects if effect.kind != "curve"]
    couples = sorted(combinations(simple, 2), key=lambda couple: len(couple[0]) * len(couple[1]))
    pairs: list[tuple[int, int]] = []
    for firsts, seconds in couples:
        products = list(product(firsts, seconds))
        if len(pairs) + len(products) > MOST_PRODUCTS:
            break
        effects.append(Effect("product", start + len(pairs) + np.arange(len(products))))
        pairs += products
    positions = np.array(pairs, np.int64).reshape(-1, 2)
    return Covariates(reference, tuple(numeric), tuple(labelled), positions), effects
