"""What section 5.3 promises for finite classes. These need the true game, so they are for study."""

from math import log, sqrt
from typing import Any

import numpy as np

from ppenvs.core.checks import number, whole_number
from ppenvs.engine import Game
from pplearn.evaluation.concentrability import logged_density, ratio
from pplearn.pmd.critics import reward_class, theorem_beta
from pplearn.solvers.solving import solve


def class_concentrability(game: Game, behavior: Any, candidates: Any) -> float:
    """Assumption 5.2's coefficient for candidates of player 0's reward, at the equilibrium of ``solve``.

    Among subsets with the same largest error under the log, the one that holds every candidate with no
    more error has the widest envelope. So the supremum over subsets is a maximum over that ordering.
    """
    if not game.zero_sum:
        raise ValueError(
            "this coefficient is defined for zero-sum games; build the game with objective='relative'"
        )
    squares = (reward_class(game.spec, candidates) - game.reward_table(0)) ** 2
    logged = squares.reshape(len(squares), -1) @ logged_density(game, behavior).ravel()
    if squares.reshape(len(squares), -1).max(axis=1).min() > 1e-18 * max(squares.max(), 1):
        raise ValueError("the true reward is not among the candidates, as Assumption 5.1 requires")
    order, policy = np.argsort(logged), solve(game).policies[0].table
    widest = np.maximum.accumulate(squares[order])
    deviated = (
        np.einsum("cxy,cxa,kcxyab->kcyb", game.prior, policy * (policy > 1e-6), widest)
        .max(axis=3)
        .sum(axis=(1, 2))
    )
    return float(ratio(deviated, logged[order]).max())


def theorem_5_4(
    game: Game,
    behavior: Any,
    candidates: Any,
    beliefs: int,
    rows: int,
    iterations: int,
    delta: float = 0.05,
) -> float:
    """Equation 17 in the game's units, with ``beliefs`` candidate beliefs and Algorithm 2's step size."""
    if not game.spec.deterministic:
        raise ValueError("Theorem 5.4 assumes deterministic rewards, and this game's are noisy")
    rows, delta = whole_number("rows", rows), number("delta", delta, 0, 1, strict=True)
    beta, (low, high) = theorem_beta(game.spec, len(candidates), rows, delta), game.reward_range
    belief_error = sqrt(2 * log(2 * whole_number("beliefs", beliefs) / delta) / rows)
    regret = sqrt(log(max(game.spec.shape[3:])) / whole_number("iterations", iterations))
    return 2 * sqrt(2 * class_concentrability(game, behavior, candidates) * beta) + 2 * (
        high - low
    ) * (belief_error + regret)
