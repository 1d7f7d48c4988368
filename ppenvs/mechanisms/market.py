"""How a public context changes the conditions of a market."""

from dataclasses import dataclass

from ppenvs.core.checks import Values
from ppenvs.core.grids import Context

DRIVERS = ("reserve", "quality", "strength")
SWING = 0.3
"""How far a context moves the reserve or the quality: enough to move the best bid by several
steps of a small grid, and little enough that most types still bid."""


@dataclass(frozen=True)
class Market:
    """Turns a context into the market's conditions.

    A scalar context in [0, 1] drives all three conditions. Of a feature vector, features 0, 3,
    6, ... drive the reserve by their mean, features 1, 4, 7, ... the quality, and features 2, 5,
    8, ... the strength.

    Attributes:
        vary: The names in ``DRIVERS`` that follow the context. The others stay neutral.
    """

    vary: tuple[str, ...] = ()

    def tightening(self, context: Context) -> Values:
        """How far the reserve is raised, or the budget cut: 0 to 0.3."""
        return SWING * self._level("reserve", context, neutral=0.0)

    def quality(self, context: Context) -> Values:
        """The factor on what is at stake: 0.7 to 1."""
        return 1 - SWING * (1 - self._level("quality", context, neutral=1.0))

    def edge(self, context: Context) -> Values:
        """What a buyer would pay extra for supplier 0's quality: -0.15 to 0.15."""
        return SWING * (self._level("quality", context, neutral=0.5) - 0.5)

    def lean(self, context: Context) -> Values:
        """How much higher player 0's types run than the others': -1 to 1."""
        return 2 * self._level("strength", context, neutral=0.5) - 1

    def _level(self, driver: str, context: Context, neutral: float) -> Values:
        """A driver's level in [0, 1]."""
        if driver not in self.vary:
            return neutral
        if not isinstance(context, tuple):
            return context
        features = context[DRIVERS.index(driver) :: len(DRIVERS)]
        return sum(features) / len(features) if features else neutral
