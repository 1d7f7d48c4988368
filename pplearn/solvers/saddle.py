"""A pair of policies in a zero-sum game, and how far it is from a saddle point."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.decisions import Decisions
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.solvers.simplices import one_move_each

TRACE = 1e-7
"""An interior point at the default tolerance leaves less than this on actions that are unused."""


@dataclass(frozen=True)
class Saddle:
    """Player 0 maximises. In each context, the value lies between ``lower`` and ``upper``.

    Attributes:
        policies: Each player's table ``[C, X, A]``.
        lower: ``[C]``: what player 0's policy guarantees, weighted by the context's probability.
        upper: ``[C]``: what player 1's policy concedes at most, weighted likewise.
    """

    policies: tuple[Array, Array]
    lower: Array
    upper: Array

    @classmethod
    def measure(
        cls,
        payoff: TwoPlayerPayoff,
        first: Array,
        second: Array,
        decisions: Sequence[Decisions] | None = None,
    ) -> "Saddle":
        """Scores two policies against exact best responses, in float64.

        Args:
            payoff: Player 0's.
            first: Player 0's policy or plan ``[C, X, A]``. Its rows need not sum to 1.
            second: Player 1's, likewise.
            decisions: Each player's strategy set. By default each moves once.

        Returns:
            The two policies, with their bounds on the value.
        """
        maximiser, minimiser = decisions or one_move_each(payoff)
        first = maximiser.policy(first.astype(float))
        second = minimiser.policy(second.astype(float))
        lower = -minimiser.best_value(-payoff.against(1, maximiser.plan(first)))
        upper = maximiser.best_value(payoff.against(0, minimiser.plan(second)))
        return cls((first, second), lower, upper)

    @classmethod
    def without_traces(
        cls,
        payoff: TwoPlayerPayoff,
        weights: Sequence[Array],
        tolerances: Array,
        decisions: Sequence[Decisions],
    ) -> "Saddle":
        """``measure``, with the tiniest probabilities set to 0 unless the gap needs them.

        Args:
            payoff: Player 0's.
            weights: Each player's policy or plan ``[C, X, A]``.
            tolerances: The size ``[C]`` to which each context's gap may grow.
            decisions: Each player's strategy set.

        Returns:
            The pair, cleaned in each context that allows it.
        """
        policies = [own.policy(table) for own, table in zip(decisions, weights, strict=True)]
        first, second = (policy * (policy > TRACE) for policy in policies)
        cleaned = cls.measure(payoff, first, second, decisions)
        if (cleaned.gaps <= tolerances).all():
            return cleaned
        whole = cls.measure(payoff, policies[0], policies[1], decisions)
        needed = cleaned.gaps > np.maximum(tolerances, whole.gaps)
        first[needed], second[needed] = policies[0][needed], policies[1][needed]
        return cls.measure(payoff, first, second, decisions)

    @property
    def gaps(self) -> Array:
        """``[C]``: what the two players gain by best responses in each context."""
        return self.upper - self.lower

    @property
    def gap(self) -> float:
        """The sum of what the two players gain by best responses."""
        return max(0.0, float(self.gaps.sum()))

    @property
    def value(self) -> float:
        """The middle of the bounds on the game's value, which is within half the gap of it."""
        return float((self.upper + self.lower).sum() / 2)
