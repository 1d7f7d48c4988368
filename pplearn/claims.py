"""What is said about a learned policy, what that assumes, and the interface of what proves it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from enum import Enum, auto
from math import floor, isfinite, log10
from typing import ClassVar


def amount(value: float) -> str:
    """Money, to the unit or to four digits if that is finer, and never with an exponent."""
    if not value or not isfinite(value):
        return f"{value + 0.0:g}"
    decimals = max(3 - floor(log10(abs(value))), 0)
    return f"{value:,.{decimals}f}"


def _figure(value: float, measure: str) -> str:
    """Four digits, but a sum of money in full, where they would need an exponent."""
    return f"{value:.4g}" if measure == "value" and abs(value) < 1000 else amount(value)


@dataclass(frozen=True)
class Certificate:
    """Bounds that hold together with probability 1 - ``delta``.

    Attributes:
        value_at_least: A bound on the policy's mean reward an episode, in the log's units.
        exploitability_at_most: A bound on how far its worst case is below the best one. None where
            that does not exist: in a general-sum game, or against fixed rivals.
        delta: The greatest chance that a bound is false.
        assumptions: What the bounds are about and what they assume, in full.
        trivial: Whether the log certifies nothing. The bounds are then the reward range's.
        reason: Why the log certifies nothing and what would help, or None if it does certify.
        scope: What the bounds are limited to, such as the logged actions. It may be empty.
        measure: What the sentence calls the value: for a field log, "profit an auction".
    """

    value_at_least: float
    exploitability_at_most: float | None
    delta: float
    assumptions: str
    trivial: bool
    reason: str | None = None
    scope: str = ""
    measure: str = "value"

    def __str__(self) -> str:
        if self.trivial:
            return f"The log certifies nothing. {self.reason}"
        bounds = f"{self.measure} ≥ {_figure(self.value_at_least, self.measure)}"
        if self.exploitability_at_most is not None:
            bounds += f" and exploitability ≤ {self.exploitability_at_most:.4g}"
        return _sentence(f"Certified with probability {1 - self.delta:.6g}: {bounds}", self.scope)


@dataclass(frozen=True)
class Estimate:
    """A model-based interval for a policy's value. Unlike a certificate, it fails with the model.

    Attributes:
        value: The best guess at the policy's mean reward an episode, in the log's units.
        low: The interval's low end.
        high: The interval's high end.
        label: What is estimated, and under which model.
        exploitability: The same kind of interval for the exploitability, where it exists.
        scope: What the estimate is limited to, such as the logged actions. It may be empty.
        measure: What the sentence calls the value: for a field log, "profit an auction".
    """

    value: float
    low: float
    high: float
    label: str
    exploitability: tuple[float, float] | None = None
    scope: str = ""
    measure: str = "value"

    def __str__(self) -> str:
        value, low, high = (_figure(end, self.measure) for end in (self.value, self.low, self.high))
        figures = f"{self.measure} {value} ({low} to {high})"
        if self.exploitability is not None:
            least, most = self.exploitability
            figures += f", exploitability {least:.4g} to {most:.4g}"
        return _sentence(f"Model-based estimate, not a guarantee: {figures}", self.scope)


def _sentence(claim: str, scope: str) -> str:
    return f"{claim}, {scope}." if scope else f"{claim}."


class Assumption(Enum):
    """Something that a bound needs of a log. ``guarantees/assumptions.py`` checks each.

    Where several fail, the user hears of the first, so causes stand before their symptoms.
    """

    DISTINCT_EPISODES = auto()
    """No episode is a copy of another, or was drawn with another's random numbers."""
    UNSELECTED = auto()
    """Whether an episode is in the log does not depend on how it went."""
    INFORMATIVE_BIDS = auto()
    """Where a field log hides the best rival bid, one's own bids varied, and not with it."""
    RIVAL_TYPES_LOGGED = auto()
    """The log has what the rivals knew."""
    STEADY_GAME = auto()
    """Types and rewards are drawn afresh in every episode, from one distribution."""
    STEADY_RIVALS = auto()
    """So are the rivals' actions."""
    FIXED_BEHAVIOR = auto()
    """Where rewards are noisy, nobody's actions follow earlier rewards."""
    OWN_BINS_HIDE_NOTHING = auto()
    """Within a bin of its type or the context, the player's action ignores the raw value."""
    RIVAL_BINS_HIDE_NOTHING = auto()
    """So do the rivals' actions."""
    SIMULTANEOUS = auto()
    """Each player's action depends only on the context and its own type."""
    EXACT_OWN_ACTIONS = auto()
    """The player's actions are not binned."""
    EXACT_RIVAL_ACTIONS = auto()
    """Nor are the rivals'."""
    DECLARED_RANGE = auto()
    """Rewards lie in a range that was declared, and not read off the log."""


@dataclass(frozen=True)
class Bounds:
    """What a certifier proved, before it is put into words.

    Attributes:
        value: A lower bound on the policy's value.
        exploitability: An upper bound on the policy's exploitability, if it has one.
        basis: A sentence on which rows and which method gave the bounds.
    """

    value: float
    exploitability: float | None = None
    basis: str = ""


class Certifier(ABC):
    """One way to bound one policy's value: it says what stands in the way, or else the bound.

    ``guarantees.verdicts.certify`` checks the log against ``assumes``, asks for an ``obstacle``,
    and only then for the ``bounds``.

    Attributes:
        assumes: What the proof needs of the log.
        worst_case: Whether the value is against the worst rival, or else the logged ones.
        measure: What a sentence calls the value.
        takes_as_given: What it takes on trust beyond independent episodes, in full sentences, if
            that is not what a bound on grids does.
        limits: What this bound is limited to beyond what the log is, as clauses of its sentence.
    """

    assumes: ClassVar[frozenset[Assumption]]
    worst_case: ClassVar[bool]
    measure: ClassVar[str] = "value"
    takes_as_given: ClassVar[str | None] = None
    limits: tuple[str, ...] = ()

    @property
    def too_little(self) -> str:
        """The reason to give when the bound is no higher than the floor."""
        return (
            "It has too few episodes like the policy's play to show more than the least that the "
            "policy could earn: log more, with more varied actions."
        )

    @abstractmethod
    def floor(self) -> float:
        """The least that the policy can earn in an episode. A bound must be higher to count."""

    @abstractmethod
    def obstacle(self) -> str | None:
        """A sentence on what else rules a bound out and what would help, or None."""

    def owed_to_extra_wins(self) -> float:
        """How much of the logged mean reward may come from a seat's winning too often."""
        return 0.0

    @abstractmethod
    def bounds(self, delta: float) -> Bounds:
        """Prove the bounds.

        Args:
            delta: The greatest chance that any of them is false.

        Returns:
            The bounds, in the log's units.
        """
