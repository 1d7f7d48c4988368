"""The paper's learners for finite games (Algorithms 1 and 2), and the two baselines."""

from ppenvs.core.checks import whole_number
from pplearn.models.behavior import logged_policy
from pplearn.models.counted import CountModel, pessimistic_rewards, scaled_rewards
from pplearn.offline.features import need
from pplearn.solvers.hedge import hedge
from pplearn.solvers.minimax import default_tolerance, minimax
from pplearn.solvers.saddle import Saddle
from pplearn.solvers.solving import warn_if_missed
from pplearn.task import Learned, Task


def _pessimistic_model(task: Task) -> CountModel:
    """Lines 2 to 9 of Algorithm 1, less the constant floor, which no choice of action changes."""
    rewards = pessimistic_rewards(task.counts, task.player, task.delta)
    return CountModel(task.counts, task.player, rewards)


def _solved(model: CountModel) -> Learned:
    payoff = model.payoff()
    tolerance = default_tolerance(payoff.shape, span=2.0)
    saddle = minimax(payoff, tolerance)
    warn_if_missed(saddle.gap, tolerance)
    return Learned(saddle.policies[model.seat], details={"gap": saddle.gap})


def ppa_exact(task: Task) -> Learned:
    """Algorithm 1: the minimax policy of the pessimistic rewards under the empirical beliefs.

    Args:
        task: A zero-sum log, and a seat.

    Returns:
        The policy, with the gap to which its game was solved.

    Raises:
        ValueError: If the log is general-sum.
    """
    task.require_zero_sum("ppa_exact")
    return _solved(_pessimistic_model(task))


def ppa_learning(task: Task, iterations: int = 1000) -> Learned:
    """Algorithm 2: solve Algorithm 1's game by multiplicative weights.

    Args:
        task: A zero-sum log, and a seat.
        iterations: The number of steps.

    Returns:
        The policy, with the gap to which its game was solved.

    Raises:
        ValueError: If the log is general-sum, or ``iterations`` is not a whole number.
    """
    task.require_zero_sum("ppa_learning")
    iterations = whole_number("iterations", iterations)
    counts, axes = task.counts, task.spec.axes
    payoff = _pessimistic_model(task).payoff()
    marginals = [counts.total(axes.observation(seat)) / counts.rows for seat in (0, 1)]
    saddle = Saddle.measure(payoff, *hedge(payoff, marginals, iterations))
    return Learned(saddle.policies[task.player], details={"gap": saddle.gap})


def plug_in(task: Task) -> Learned:
    """Algorithm 1 with no bonus. As in equation 4, a cell never seen pays the range's middle.

    Args:
        task: A zero-sum log, and a seat.

    Returns:
        The policy, with the gap to which its game was solved.

    Raises:
        ValueError: If the log is general-sum.
    """
    task.require_zero_sum("plug_in")
    rewards = scaled_rewards(task.counts, task.player)
    return _solved(CountModel(task.counts, task.player, rewards))


def cloning(task: Task) -> Learned:
    """Behaviour cloning: take each action as often as the log did.

    Args:
        task: A log of one move, and a seat.

    Returns:
        The policy, which is uniform at an observation that was never logged. For contexts that are
        features, it is a function of them.
    """
    if need.for_counting(task):
        from pplearn.offline.features.baselines import imitation  # which is slow to import

        return Learned(imitation(task))
    return Learned(logged_policy(task.counts, task.player))
