"""What learners and estimates ask of a model. Everything else in this package serves these."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Protocol

from ppenvs.core.checks import Array
from ppenvs.payoffs import Payoff


class Beliefs(Protocol):
    """A fitted distribution of two players' types."""

    def __call__(self, contexts: Array, /) -> Array:
        """The distribution ``[n, X0, X1]`` of the types in each of these ``n`` contexts' codes."""


class Rewards(Protocol):
    """A fitted, pessimistic view of one player's mean reward."""

    def lower(self, codes: Sequence[Array], /) -> Array:
        """The pessimistic reward at cells whose codes, one array an axis, broadcast together."""


class Model(ABC):
    """A game that was fitted to a log, in the form that the solvers take.

    In a zero-sum log a payoff is seat 0's reward whoever learns, because seat 0 maximises.
    Otherwise it is the learner's own. A payoff may be scaled and shifted, and may weigh the
    contexts as it likes, since none of that changes a solution.

    Attributes:
        seat: The learner's seat in the payoffs.
    """

    seat: int

    @abstractmethod
    def payoff(self, contexts: Array | None = None) -> Payoff:
        """The payoff that the learner should plan on, in which doubt counts against it.

        Args:
            contexts: The sorted codes of the contexts to cover. By default, all of them.
        """
