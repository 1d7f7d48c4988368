"""The default learner."""

from pplearn.offline.tabular import ppa_exact
from pplearn.offline.task import Learned, Task


def auto(task: Task) -> Learned:
    return ppa_exact(task)
