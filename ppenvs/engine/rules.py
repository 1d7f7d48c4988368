"""A game's rules: one vectorised function from a context, types and actions to every reward."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from ppenvs.core.checks import Array, Values
from ppenvs.core.grids import Context
from ppenvs.core.priors import Prior
from ppenvs.core.spec import Spec
from ppenvs.payoffs import Payoff

PayoffFunction = Callable[[Context, Sequence[Values], Sequence[Values]], Values | Sequence[Values]]
"""``payoff(context, types, actions)``: each player's reward, or player 0's in a zero-sum game."""


@dataclass(frozen=True)
class Settlements:
    """Rewards as share × (worth − price) + rest, where only the worth depends on the types.

    Attributes:
        terms: For each seat, its share, price and rest, each flattened from ``[C, A0, A1, ...]``.
        by_context: Whether they depend on the context. If not, C is 1.
        worths: From raw contexts and types to each seat's worth.
    """

    terms: list[tuple[Array, Array, Array]]
    by_context: bool
    worths: Callable[[Context, Sequence[Context]], Sequence[Values]]


class Rules(ABC):
    """What the players are paid when all have moved once.

    Attributes:
        by_code: Whether the rules take integer codes in place of raw values.
    """

    by_code: ClassVar[bool] = False

    @property
    def monotone(self) -> bool:
        """Whether every reward's extremes lie at the first and last types, with rivals alike."""
        return False

    @abstractmethod
    def __call__(
        self, context: Context, types: Sequence[Values], actions: Sequence[Values]
    ) -> Sequence[Values]:
        """Pay the players.

        All arguments are arrays of raw values that broadcast together. A value that is a vector
        arrives as a tuple of its components.

        Args:
            context: The public context.
            types: Each player's type.
            actions: Each player's action.

        Returns:
            Each player's own reward, before any objective or noise.
        """

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """Groups of seats that the rules treat alike, where they do not treat all seats alike."""
        return ()

    @property
    def truthful_seats(self) -> tuple[int, ...]:
        """Seats whose most profitable action is their own type, whatever the rest do."""
        return ()

    def structured_payoff(
        self, spec: Spec, prior: Prior, player: int, relative: bool
    ) -> Payoff | None:
        """A payoff in a form that needs no table over all types and actions.

        Args:
            spec: The game's grids.
            prior: The distribution of the context and the types.
            player: Whose reward it is.
            relative: Whether the rival's reward is taken off it.

        Returns:
            The payoff, or None if the rules know of no such form.
        """
        return None

    def extreme_rewards(self, spec: Spec, relative: bool) -> Iterable[list[Array]] | None:
        """Bounds on the rewards that need no search of the cells.

        Args:
            spec: The game's grids.
            relative: Whether each of two players gets its own reward less the rival's.

        Returns:
            Batches with an array for each player, between whose extremes its rewards lie, or None.
        """
        return None

    def settlements(self, spec: Spec) -> Settlements | None:
        """The rewards on these grids in a form that pays one episode quickly, if there is one."""
        return None

    def accounts(self) -> dict[str, "Rules"]:
        """Rules that pay each player its ``profit``, ``payment`` or ``surplus``, if they exist."""
        return {}

    def surpluses(self, context: Context, types: Sequence[Values]) -> Sequence[Context]:
        """What everyone together gains when each seat wins. Needed with a ``surplus`` account."""
        raise NotImplementedError

    def first_best(self, surpluses: Sequence[Context]) -> Values:
        """The greatest total that any outcome gives, at these ``surpluses``."""
        raise NotImplementedError


@dataclass(frozen=True)
class FunctionRules(Rules):
    """A user's function.

    Attributes:
        function: Returns each player's reward, or just player 0's in a zero-sum game.
    """

    function: PayoffFunction

    def __call__(
        self, context: Context, types: Sequence[Values], actions: Sequence[Values]
    ) -> Sequence[Values]:
        """Call the function, and explain its commonest failures in a ``ValueError``."""
        try:
            paid = self.function(context, types, actions)
        except (TypeError, ValueError) as error:
            raise ValueError(
                "the payoff function is called as payoff(context, types, actions) on arrays, so it "
                f"needs np.where and np.maximum in place of if and max; it raised: {error}"
            ) from error
        rewards = paid if isinstance(paid, Sequence) else (paid, paid * -1.0)
        if len(rewards) != len(types):
            raise ValueError(
                f"the payoff function must return a tuple of {len(types)} rewards, one a player"
            )
        return rewards


@dataclass(frozen=True)
class TableRules(Rules):
    """Rewards that are looked up by code.

    Attributes:
        tables: Each player's ``[C, X0, X1, ..., A0, A1, ...]``, or player 0's in a zero-sum game.
    """

    tables: tuple[Array, ...]

    by_code = True

    def __call__(
        self, context: Context, types: Sequence[Values], actions: Sequence[Values]
    ) -> Sequence[Values]:
        """The tables' entries."""
        cell: tuple = (context, *types, *actions)
        rewards = [table[cell] for table in self.tables]
        return rewards if len(rewards) > 1 else (rewards[0], 0.0 - rewards[0])
