"""What section 5.3 promises for finite classes. These need the true game, so they are for study."""

from math import log, sqrt

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import number, whole_number
from ppenvs.engine import Game
from pplearn.evaluation.densities import BehaviorLike, logged_density, ratio
from pplearn.pmd.critics import reward_class, theorem_beta
from pplearn.solvers.solving import solve

UNPLAYED = 1e-6  # a smaller probability is left over from the solver's path


def class_concentrability(game: Game, behavior: BehaviorLike, candidates: ArrayLike) -> float:
    """Assumption 5.2's coefficient, at the equilibrium that ``solve`` returns.

    Among subsets with the same largest error under the log, the one that holds every candidate
    with no more error has the widest envelope. So the supremum over subsets is a maximum over
    that ordering.

    Args:
        game: A zero-sum game.
        behavior: The logging behaviour, in any form that ``pplearn.coverage`` takes.
        candidates: ``[K, C, X0, X1, A0, A1]``: tables of player 0's reward.

    Returns:
        The largest ratio of squared error under a rival's deviation to that under the log.

    Raises:
        ValueError: If the game is general-sum, or its reward is not among the candidates.
    """
    if not game.zero_sum:
        raise ValueError(
            "this coefficient is defined for zero-sum games; "
            "build the game with objective='relative'"
        )
    squares = (reward_class(game.spec, candidates) - game.reward_table(0)) ** 2
    flat = squares.reshape(len(squares), -1)
    if flat.max(axis=1).min() > 1e-18 * max(squares.max(), 1):
        raise ValueError("the true reward is not among the candidates, as Assumption 5.1 requires")
    logged = flat @ logged_density(game, behavior).ravel()
    order = np.argsort(logged)
    widest = np.maximum.accumulate(squares[order])
    policy = solve(game).policies[0].table
    played = policy * (policy > UNPLAYED)
    by_reply = np.einsum("cxy,cxa,kcxyab->kcyb", game.prior, played, widest)
    deviated = by_reply.max(axis=-1).reshape(len(widest), -1).sum(axis=1)
    return float(ratio(deviated, logged[order]).max())


def theorem_5_4(
    game: Game,
    behavior: BehaviorLike,
    candidates: ArrayLike,
    beliefs: int,
    rows: int,
    iterations: int,
    delta: float = 0.05,
) -> float:
    """The bound of equation 17, for tabular actors with Algorithm 2's step size.

    Args:
        game: A zero-sum game with deterministic rewards.
        behavior: The logging behaviour, in any form that ``pplearn.coverage`` takes.
        candidates: ``[K, C, X0, X1, A0, A1]``: tables of player 0's reward.
        beliefs: The number of candidate beliefs.
        rows: The number of logged episodes.
        iterations: The number of steps.
        delta: The probability with which the bound may fail.

    Returns:
        A bound on the exploitability, in the reward's units.

    Raises:
        ValueError: If the game or the candidates do not meet the theorem's assumptions.
    """
    if not game.spec.deterministic:
        raise ValueError("Theorem 5.4 assumes deterministic rewards, and this game's are noisy")
    beliefs = whole_number("beliefs", beliefs)
    rows = whole_number("rows", rows)
    iterations = whole_number("iterations", iterations)
    delta = number("delta", delta, 0, 1, strict=True)
    tables = reward_class(game.spec, candidates)
    beta = theorem_beta(game.spec, len(tables), rows, delta)
    critic_error = sqrt(2 * class_concentrability(game, behavior, tables) * beta)
    belief_error = sqrt(2 * log(2 * beliefs / delta) / rows)
    regret = sqrt(log(max(map(len, game.spec.actions))) / iterations)
    low, high = game.reward_range
    return 2 * critic_error + 2 * (high - low) * (belief_error + regret)
