"""The complexity of a small class: its two decision-estimation coefficients (DECs).

Each is the maximum, over the distributions ρ on infosets, of the value of one round's game.
Theorem 13 of Liu, Wei and Zimmert says that dig-dec ≤ the optimistic DEC + η, for rewards in
[0, 1].
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, TooLargeError, choice, distribution, number
from ppenvs.core.progress import counted
from pplearn.limits import MOST_SEARCHED_INFOSETS
from pplearn.online.learners.digdec import ValueBounds
from pplearn.online.problems.base import Problem, require_stochastic
from pplearn.online.saddle.interior import RoundSolution
from pplearn.online.saddle.rounds import (
    LEAST_WEIGHT,
    InformationGame,
    OptimisticGame,
    RoundGame,
    floored_softmax,
)

# The search climbs from the uniform ρ, from the best few near a vertex, and from a few at random.
# These numbers hold it to 234 solves beyond one for each infoset.
STARTS_OF_EACH_KIND = 4
ASCENT_STEPS = 25
VERTEX_SHARE = 0.9
"""A start's weight on one infoset. The rest is uniform, as multiplicative steps keep a zero."""
STEP_GROWTH, STEP_SHRINKAGE = 1.5, 3
"""The step size grows after a gain, and shrinks faster after a loss, so that it settles."""


@dataclass(frozen=True)
class Coefficient(ValueBounds):
    """The value of a round's game at one ρ, which lies between ``lower`` and ``upper``.

    Attributes:
        rho: ``[infosets]``: that ρ.
        p: ``[arms]``: the minimising distribution over arms.
        searched: Whether ``rho`` came from a local search. If so, ``lower`` also bounds the
            maximum over ρ, but ``upper`` does not.
    """

    rho: Array
    p: Array
    searched: bool


def _ascend(game: RoundGame, rho: Array, tolerance: float) -> tuple[Array, RoundSolution]:
    """Exponentiated gradient ascent on the game's value, which is not concave in ρ."""
    # The penalty is linear in ρ, so its values at the vertices give its gradient.
    vertices = np.eye(len(rho))
    shape = game.regrets.shape
    penalties = np.array([np.broadcast_to(game.penalty(vertex), shape) for vertex in vertices])
    best = game.solve(rho, tolerance)
    step_size = 1.0
    for _ in range(ASCENT_STEPS):
        penalty_gradient = (penalties @ best.p * best.nu).sum(axis=(-2, -1))
        gradient = game.rho_gradient(rho, best) - penalty_gradient
        step = step_size * gradient / (np.ptp(gradient) or 1)
        trial_rho = floored_softmax(np.log(rho) + step)
        trial = game.solve(trial_rho, tolerance)
        if trial.lower > best.lower:
            rho, best = trial_rho, trial
            step_size *= STEP_GROWTH
        else:
            step_size /= STEP_SHRINKAGE
    return rho, best


def _search(game: RoundGame, infosets: int, tolerance: float) -> tuple[Array, RoundSolution]:
    """The best ρ that ascent finds from several starts, and the solution there."""
    if infosets > MOST_SEARCHED_INFOSETS:
        raise TooLargeError(
            f"the search over rho takes at most {MOST_SEARCHED_INFOSETS} infosets, "
            f"not {infosets}; give rho"
        )
    uniform = np.full(infosets, 1 / infosets)
    near_vertices = list((1 - VERTEX_SHARE) * uniform + VERTEX_SHARE * np.eye(infosets))
    near_vertices.sort(key=lambda rho: -game.solve(rho, tolerance).lower)
    at_random = np.random.default_rng(0).dirichlet(np.ones(infosets), STARTS_OF_EACH_KIND)
    starts = [uniform, *near_vertices[:STARTS_OF_EACH_KIND], *at_random]
    peaks = [_ascend(game, start, tolerance) for start in counted("searching", starts)]
    return max(peaks, key=lambda peak: peak[1].lower)


def _checked_rho(rho: ArrayLike, infosets: int) -> Array:
    if isinstance(rho, str):
        choice("rho", rho, ("uniform",))
        return np.full(infosets, 1 / infosets)
    checked = distribution("rho", rho)
    if checked.shape != (infosets,):
        raise ValueError(
            f"rho must have one entry for each of the {infosets} infosets, "
            f"not shape {checked.shape}"
        )
    return checked


def _coefficient(
    game_kind: type[RoundGame],
    problem: Problem,
    eta: float,
    rho: ArrayLike | None,
    divergence: str,
    weight: float,
    tolerance: float,
) -> Coefficient:
    if not isinstance(problem, Problem) or problem.contexts > 1:
        raise ValueError(
            "the coefficients are defined for a bandit or an MDP problem, with no contexts or types"
        )
    eta = number("eta", eta, 0, strict=True)
    tolerance = eta * problem.span * number("tolerance", tolerance, 0, strict=True)
    divergence = choice("divergence", divergence, ("squared", "average"))
    weight = number("weight", weight, 0)
    infosets = len(problem.members)
    game = game_kind(problem.stage(), np.arange(infosets), problem.members, eta, divergence, weight)
    searched = rho is None
    if rho is None:
        rho, solution = _search(game, infosets, tolerance)
    else:
        rho = _checked_rho(rho, infosets)
        solution = game.solve(np.maximum(rho, LEAST_WEIGHT), tolerance)
    return Coefficient(solution.lower / eta, solution.upper / eta, rho, solution.p, searched)


def dig_dec(
    problem: Problem,
    eta: float,
    rho: ArrayLike | None = None,
    *,
    divergence: str = "squared",
    weight: float = 1.0,
    tolerance: float = 1e-7,
) -> Coefficient:
    """Compute the dual information gain decision-estimation coefficient, or its value at one ρ.

    Args:
        problem: A bandit or an MDP.
        eta: The learning rate η, in the inverse of the rewards' units.
        rho: A distribution ``[infosets]``, or ``"uniform"``. None searches for the maximum over ρ,
            which gives only a lower bound on it.
        divergence: The Bellman error, ``"squared"`` or ``"average"``.
        weight: The divergence's weight. 0 gives the plain algorithmic information ratio.
        tolerance: The duality gap to reach, as a share of the range of the rewards.

    Returns:
        Bounds on the game's value, in the rewards' units, and where they hold.

    Raises:
        ValueError: If the problem has contexts, an argument is out of range, or there are too many
            infosets to search over.
    """
    return _coefficient(InformationGame, problem, eta, rho, divergence, weight, tolerance)


def optimistic_dec(
    problem: Problem,
    eta: float,
    rho: ArrayLike | None = None,
    *,
    divergence: str = "squared",
    weight: float = 1.0,
    tolerance: float = 1e-7,
) -> Coefficient:
    """Compute the optimistic decision-estimation coefficient, or its value at one ρ.

    Args:
        problem: A bandit or a stochastic MDP.
        eta: The learning rate η, in the inverse of the rewards' units.
        rho: As in ``dig_dec``.
        divergence: The Bellman error, ``"squared"`` or ``"average"``.
        weight: The divergence's weight.
        tolerance: The duality gap to reach, as a share of the range of the rewards.

    Returns:
        Bounds on the game's value, in the rewards' units, and where they hold.

    Raises:
        ValueError: If the problem is hybrid, or for any of ``dig_dec``'s reasons.
    """
    if isinstance(problem, Problem):
        require_stochastic(problem, "the optimistic DEC")
    return _coefficient(OptimisticGame, problem, eta, rho, divergence, weight, tolerance)
