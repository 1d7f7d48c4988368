"""The formulas of the paper's guarantees for finite games: Theorems 4.1 and A.1."""

from math import log, sqrt

from ppenvs.core.spec import Spec


def iota(cells: int, delta: float) -> float:
    """The concentration parameter of equation 5.

    Args:
        cells: The number of combinations of context, types and actions.
        delta: The probability with which the guarantee may fail.

    Returns:
        ``log(4 * cells / delta)``.
    """
    return log(4 * cells / delta)


def least_rows(cells: int, rarest: float, delta: float) -> float:
    """The number of rows from which both theorems apply.

    Args:
        cells: The number of combinations of context, types and actions.
        rarest: The least positive probability with which a cell is logged.
        delta: The probability with which the guarantee may fail.

    Returns:
        A number of rows, not rounded.
    """
    return 8 / rarest * log(2 * cells / delta)


def statistical_error(spec: Spec, coefficient: float, rows: int, delta: float) -> float:
    """Theorem 4.1's bound on the exploitability of Algorithm 1.

    Args:
        spec: A two-player game's sizes.
        coefficient: The behaviour's prescriptive concentrability.
        rows: The size of the log.
        delta: The probability with which the bound may fail.

    Returns:
        The bound, for rewards in [-1, 1].
    """
    first, second = spec.types
    kappa = sqrt(len(first) * len(second) / 2) + 1
    rate = sqrt(coefficient * spec.cells * iota(spec.cells, delta) / rows)
    return 2 * (2 + 2 * kappa) * rate


def optimisation_error(spec: Spec, iterations: int) -> float:
    """What Theorem A.1 adds to the bound for Algorithm 2, which does not solve exactly.

    Args:
        spec: A two-player game's sizes.
        iterations: The steps of multiplicative weights.

    Returns:
        The added term, for rewards in [-1, 1].
    """
    actions = max(len(grid) for grid in spec.actions)
    return 4 * sqrt(log(actions) / iterations)
