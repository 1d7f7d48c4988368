"""The complexity of a small class: dig-dec and the optimistic DEC."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, choice, distribution, number
from pplearn.online.guarded import require_stochastic
from pplearn.online.objectives import FLOOR, InformationGame, OptimisticGame, RoundGame, softmax
from pplearn.online.problem import Problem
from pplearn.online.saddle import Saddle

MOST_SEARCHED = 256
STARTS, STEPS = 8, 25


@dataclass(frozen=True)
class Coefficient:
    """The game's value at ``rho`` lies between ``lower`` and ``upper``, in the problem's units."""

    lower: float
    upper: float
    rho: Array
    p: Array
    """The minimising distribution over arms."""
    searched: bool
    """Whether ``rho`` came from a local search. If so, ``lower`` bounds the maximum over ρ; ``upper`` does not."""

    @property
    def value(self) -> float:
        return (self.lower + self.upper) / 2

    @property
    def gap(self) -> float:
        return self.upper - self.lower


def _climb(game: RoundGame, rho: Array, tolerance: float) -> tuple[Array, Saddle]:
    """Exponentiated gradient ascent on the game's value, which is not concave in ρ."""
    saddle, step = game.solve(rho, tolerance), 1.0
    penalties = np.array(
        [np.broadcast_to(game.penalty(unit), game.regrets.shape) for unit in np.eye(len(rho))]
    )
    for _ in range(STEPS):
        slope = game.slope(rho, saddle) - (penalties @ saddle.p * saddle.nu).sum(axis=(1, 2))
        trial = softmax(np.log(rho) + step * slope / (np.ptp(slope) or 1))
        if (found := game.solve(trial, tolerance)).lower > saddle.lower:
            rho, saddle, step = trial, found, 1.5 * step
        else:
            step /= 3
    return rho, saddle


def _coefficient(
    kind: type[RoundGame],
    problem: Problem,
    eta: float,
    rho: Any,
    divergence: str,
    weight: float,
    tolerance: float,
) -> Coefficient:
    if not isinstance(problem, Problem) or problem.contexts > 1:
        raise ValueError(
            "the coefficients are defined for a bandit or an MDP problem, with no contexts or types"
        )
    eta, count = number("eta", eta, 0, strict=True), len(problem.members)
    tolerance = eta * problem.span * number("tolerance", tolerance, 0, strict=True)
    divergence, weight = (
        choice("divergence", divergence, ("squared", "average")),
        number("weight", weight, 0),
    )
    game = kind(problem.stage(), np.arange(count), problem.members, eta, divergence, weight)
    even = np.full(count, 1 / count)
    if searched := rho is None:
        if count > MOST_SEARCHED:
            raise TooLargeError(
                f"the search over rho takes at most {MOST_SEARCHED} infosets, not {count}; give rho"
            )
        leaning = [0.1 * even + 0.9 * unit for unit in np.eye(count)]
        leaning.sort(key=lambda start: -game.solve(start, tolerance).lower)
        starts = [
            even,
            *leaning[: STARTS // 2],
            *np.random.default_rng(0).dirichlet(np.ones(count), STARTS // 2),
        ]
        rho, saddle = max(
            (_climb(game, start, tolerance) for start in starts), key=lambda found: found[1].lower
        )
    else:
        rho = (
            even
            if isinstance(rho, str) and choice("rho", rho, ("uniform",))
            else distribution("rho", rho)
        )
        if rho.shape != (count,):
            raise ValueError(
                f"rho must have one entry for each of the {count} infosets, not shape {rho.shape}"
            )
        saddle = game.solve(np.maximum(rho, FLOOR), tolerance)
    return Coefficient(saddle.lower / eta, saddle.upper / eta, rho, saddle.p, searched)


def dig_dec(
    problem: Problem,
    eta: float,
    rho: Any = None,
    *,
    divergence: str = "squared",
    weight: float = 1.0,
    tolerance: float = 1e-7,
) -> Coefficient:
    """The value of Dig-DEC's game at ``rho``: a distribution over infosets, or ``"uniform"``.

    The coefficient is the maximum over ρ. With no ``rho`` it is searched for, which gives only a lower bound.
    ``weight`` multiplies the divergence, so 0 is plain AIR. ``tolerance`` is a share of the rewards' range.
    """
    return _coefficient(InformationGame, problem, eta, rho, divergence, weight, tolerance)


def optimistic_dec(
    problem: Problem,
    eta: float,
    rho: Any = None,
    *,
    divergence: str = "squared",
    weight: float = 1.0,
    tolerance: float = 1e-7,
) -> Coefficient:
    """The value of optimistic E2D's game, for a stochastic problem. The arguments are ``dig_dec``'s."""
    if isinstance(problem, Problem):
        require_stochastic(problem, "the optimistic DEC")
    return _coefficient(OptimisticGame, problem, eta, rho, divergence, weight, tolerance)
