"""What the learners of profit ask of a game that was fitted to a log without rules."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from ppenvs.core.checks import Array
from ppenvs.payoffs import Payoff


class ProfitModel(ABC):
    """Every seat's own reward, with the distribution of the types and the rivals' logged play.

    Attributes:
        seat: The learner's seat.
    """

    seat: int

    @property
    @abstractmethod
    def leaders(self) -> Sequence[int]:
        """For each seat, the first with which it may share a policy."""

    @abstractmethod
    def payoff(self, seat: int) -> Payoff:
        """The payoff that ``seat`` should plan on, in which doubt counts against it."""

    @abstractmethod
    def allowed(self, seat: int) -> Array:
        """``[C, X, A]``: the actions that a policy of ``seat`` may take."""

    @abstractmethod
    def best_response(self) -> Array:
        """The learner's policy ``[C, X, A]`` that earns the most against the logged rivals."""

    @abstractmethod
    def value(self, table: Array, units: int) -> tuple[float, float]:
        """Estimate what a policy of the learner earns against the logged rivals.

        Args:
            table: The policy ``[C, X, A]``.
            units: The number of independent rows in the log.

        Returns:
            The mean reward, and a standard error that allows for surprises from untried actions.
        """

    @abstractmethod
    def details(self, table: Array) -> dict[str, float | str]:
        """What to report of the learner's policy ``[C, X, A]``."""
