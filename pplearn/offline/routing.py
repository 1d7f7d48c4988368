"""The method ``auto``: which learner a log calls for."""

from pplearn.guarantees.review import Review
from pplearn.offline import profit
from pplearn.offline.stages import auto_in_stages
from pplearn.task import Learned, Task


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
        return profit.best_response(task)
    if review.rules or not task.spec.zero_sum:
        return profit.equilibrium(task)
    return auto_in_stages(task)
