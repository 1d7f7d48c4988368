"""Fits a game to a log that declares no rules, and solves it."""

from ppenvs.core.checks import Array
from ppenvs.core.progress import working
from ppenvs.data.counts import Counts
from pplearn.models.mechanism.learning import learn_mechanism
from pplearn.models.profit.interface import ProfitModel
from pplearn.models.profit.regression import RegressionModel
from pplearn.solvers.general import equilibrium


def fit_profits(counts: Counts, seat: int, seed: int, stay_close: bool = False) -> ProfitModel:
    """Fit the mechanism that a log shows, or else a regression on its rewards.

    Args:
        counts: A log of any number of players.
        seat: The learner's seat.
        seed: The seed of every random choice.
        stay_close: Whether to allow only well-tried actions, which rules a mechanism out.

    Returns:
        The model.
    """
    with working("looking for a mechanism"):
        mechanism = None if stay_close else learn_mechanism(counts, seat, seed)
    return mechanism or RegressionModel(counts, seat, seed, stay_close)


def solve_model(model: ProfitModel, tolerance: float) -> tuple[list[Array], float]:
    """Find an equilibrium of a fitted game, in which each seat keeps to its allowed actions.

    Args:
        model: The game.
        tolerance: The total regret to aim at, in the rewards' units.

    Returns:
        Each seat's policy ``[C, X, A]``, and the total regret that was reached.
    """
    seats = range(len(model.leaders))
    with working("tabulating the payoffs"):
        payoffs = [model.payoff(seat) for seat in seats]
        allowed = [model.allowed(seat) for seat in seats]
    return equilibrium(payoffs, tolerance, allowed=allowed, leaders=model.leaders)
