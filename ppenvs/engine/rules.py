"""A game's rules: one vectorised function from a context, types and actions to every player's payoff."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ppenvs.core.checks import Array
from ppenvs.payoffs import Payoff

if TYPE_CHECKING:
    from ppenvs.engine.game import Game

PayoffFunction = Callable[[Any, Sequence[Any], Sequence[Any]], Any]


class Rules(ABC):
    """Arguments are arrays of raw values that broadcast together; a vector's components come first."""

    by_code = False
    """Whether the arguments are integer codes instead."""

    monotone = False
    """Whether every reward's extremes lie at the first and last types, with all rivals alike."""

    @abstractmethod
    def __call__(self, context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Sequence[Any]:
        """Each player's payoff."""

    def many_player_payoff(self, game: "Game", player: int) -> Payoff | None:
        """``player``'s payoff in a form that needs no table over all players, if there is one."""
        return None

    def accounts(self) -> dict[str, "Rules"]:
        """Rules that pay each player its ``profit``, ``payment`` or ``surplus``, where those exist."""
        return {}

    def first_best(self, context: Any, types: Sequence[Any]) -> Any:
        """The greatest total surplus that any outcome gives. Needed with a ``surplus`` account."""
        raise NotImplementedError


@dataclass(frozen=True)
class FunctionRules(Rules):
    """A user's function. With two players, a single array is player 0's reward in a zero-sum game."""

    function: PayoffFunction

    def __call__(self, context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Sequence[Any]:
        try:
            rewards = self.function(context, types, actions)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "the payoff function is called as payoff(context, types, actions) on arrays, so it needs "
                f"np.where and np.maximum in place of if and max; it raised: {error}"
            ) from error
        if not isinstance(rewards, tuple | list):
            rewards = (rewards, rewards * -1.0)
        if len(rewards) != len(types):
            raise ValueError(
                f"the payoff function must return a tuple of {len(types)} rewards, one a player"
            )
        return rewards


@dataclass(frozen=True)
class TableRules(Rules):
    """One table for each player, or just player 0's in a zero-sum game."""

    tables: tuple[Array, ...]
    by_code = True

    def __call__(self, context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Sequence[Any]:
        rewards = [table[(context, *types, *actions)] for table in self.tables]
        return rewards if len(rewards) > 1 else (rewards[0], 0.0 - rewards[0])
