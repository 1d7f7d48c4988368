"""The equilibrium of a mechanism that was learned from a log."""

from ppenvs.core.checks import Array
from pplearn.models.mechanism.model import MechanismModel
from pplearn.solvers.general import equilibrium


def solve_learned(model: MechanismModel, tolerance: float) -> tuple[list[Array], float]:
    """Solve the learned game, in which each seat keeps to actions that were logged.

    Args:
        model: The learned game.
        tolerance: The gap to aim for.

    Returns:
        Each seat's policy ``[C, X, A]``, and their gap in the learned game.
    """
    seats = range(len(model.leaders))
    payoffs = [model.payoff_of(seat) for seat in seats]
    allowed = [model.allowed(seat) for seat in seats]
    return equilibrium(payoffs, tolerance, allowed=allowed, leaders=model.leaders)
