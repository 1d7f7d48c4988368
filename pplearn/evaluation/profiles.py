"""A policy for each seat of a game, and what each player earns and could earn."""

from collections.abc import Sequence

from ppenvs.core.checks import Array
from ppenvs.engine import Game
from pplearn.solvers.solving import all_decisions, context_probabilities


class FiniteProfile:
    """Policies at their seats. Every score is ``[C]``, weighted by the contexts' probabilities.

    Args:
        game: Where they play.
        tables: Each seat's policy ``[C, X, A]``. One of them may be None, and that seat then best
            responds to the others.

    Attributes:
        game: The same.
        tables: Each seat's policy, with the best response filled in.
        weights: The probability ``[C]`` of each context.
    """

    def __init__(self, game: Game, tables: Sequence[Array | None]) -> None:
        self.game = game
        self.weights = context_probabilities(game)
        self._decisions = all_decisions(game)
        self._q: dict[int, Array] = {}
        self._plans = [
            None if table is None else own.plan(table)
            for own, table in zip(self._decisions, tables, strict=True)
        ]
        self.tables = [
            self._respond(seat) if table is None else table for seat, table in enumerate(tables)
        ]

    def _respond(self, seat: int) -> Array:
        own = self._decisions[seat]
        table = own.best_response(self._own_q(seat))
        self._plans[seat] = own.plan(table)
        return table

    def _own_q(self, seat: int) -> Array:
        """A seat's Q-values for its own reward, less ``_constant``."""
        if seat not in self._q:
            if self.game.zero_sum and seat == 1:  # player 0's payoff serves both seats
                self._q[seat] = -self.game.payoff(0).q(seat, self._plans)
            else:
                self._q[seat] = self.game.payoff(seat).q(seat, self._plans)
        return self._q[seat]

    def _constant(self, seat: int) -> Array | float:
        return self.total_reward if self.game.zero_sum and seat == 1 else 0.0

    @property
    def total_reward(self) -> Array:
        """What the two players of a zero-sum game always earn together."""
        return self.weights * self.game.spec.constant_sum

    def value(self, seat: int) -> Array:
        """What ``seat`` earns."""
        earned = self._decisions[seat].value(self._own_q(seat), self.tables[seat])
        return earned + self._constant(seat)

    def best_value(self, seat: int) -> Array:
        """What ``seat`` would earn by a best response to the others."""
        return self._decisions[seat].best_value(self._own_q(seat)) + self._constant(seat)

    def regret(self, seat: int) -> Array:
        """What ``seat`` would gain by a best response to the others."""
        return self._decisions[seat].regret(self._own_q(seat), self.tables[seat])

    def worst_case_value(self, seat: int) -> Array:
        """What ``seat`` of a zero-sum game earns if its rival best responds."""
        return self.total_reward - self.best_value(1 - seat)

    def nash_conv(self) -> float:
        """The players' regrets, summed over the seats and the contexts."""
        return sum(float(self.regret(seat).sum()) for seat in range(self.game.players))
