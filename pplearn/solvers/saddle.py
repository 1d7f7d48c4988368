"""A pair of policies in a zero-sum game, and how far it is from a saddle point."""

from dataclasses import dataclass

from ppenvs.core.checks import Array, normalize
from ppenvs.payoffs import TwoPlayerPayoff

DUST = 1e-7


@dataclass(frozen=True)
class Saddle:
    """Player 0 maximises. In each context, the value lies between ``lower`` and ``upper``."""

    policies: tuple[Array, Array]
    lower: Array
    """``[C]``: what player 0's policy guarantees, weighted by the context's probability."""
    upper: Array
    """``[C]``: what player 1's policy concedes at most, weighted likewise."""

    @classmethod
    def measure(cls, payoff: TwoPlayerPayoff, first: Array, second: Array) -> "Saddle":
        """Scores two policies against exact best responses, in float64."""
        first, second = normalize(first.astype(float)), normalize(second.astype(float))
        lower = payoff.against(1, first).min(axis=2).sum(axis=1)
        upper = payoff.against(0, second).max(axis=2).sum(axis=1)
        return cls((first, second), lower, upper)

    def swept(self, payoff: TwoPlayerPayoff, tolerance: float) -> "Saddle":
        """Without the traces that an interior point leaves on unused actions, unless the gap needs them."""
        clean = Saddle.measure(payoff, *(policy * (policy > DUST) for policy in self.policies))
        return clean if clean.gap <= max(tolerance, self.gap) else self

    @property
    def gap(self) -> float:
        return max(0.0, float((self.upper - self.lower).sum()))

    @property
    def value(self) -> float:
        return float((self.upper + self.lower).sum() / 2)
