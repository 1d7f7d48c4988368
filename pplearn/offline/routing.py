"""The methods ``auto`` and ``best_response``: which learner a log calls for."""

from pplearn.guarantees.review import Review
from pplearn.offline import profit
from pplearn.offline.features import need, own_profit
from pplearn.offline.stages import auto_in_stages
from pplearn.task import Learned, Task


def best_response(task: Task) -> Learned:
    """Learn the policy with the highest pessimistic reward against rivals who behave as logged.

    Args:
        task: Any log, and a seat.

    Returns:
        The policy: a table, or a function of the context if that is a vector of features.
    """
    if need.for_profit(task):
        return own_profit.learn(task, respond=True)
    return profit.best_response(task)


def auto(task: Task) -> Learned:
    """Learn a policy that is safe against rivals who adapt, as far as the log allows one.

    Args:
        task: Any log, and a seat.

    Returns:
        A minimax policy for a zero-sum log, and an equilibrium policy for any other. Where the
        rivals' types are unknown, neither exists, and it is the best response.
    """
    review = Review.of(task)
    if review.unknown_types:
        return best_response(task)
    if task.spec.zero_sum and not review.rules:
        return auto_in_stages(task)
    if need.for_profit(task):
        return own_profit.learn(task, respond=False)
    return profit.equilibrium(task)
