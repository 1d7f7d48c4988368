"""What is said about a learned policy: a proved certificate, and a model-based estimate."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Certificate:
    """Bounds that hold together with probability 1 - ``delta``, given ``assumptions`` and nothing else."""

    value_at_least: float
    exploitability_at_most: float | None
    """None where exploitability does not exist: in a general-sum game, or against fixed rivals."""
    delta: float
    assumptions: str
    trivial: bool
    """Whether the bounds say no more than the reward range does."""

    def __str__(self) -> str:
        if self.trivial:
            return "The log certifies nothing: the bounds are the trivial ones."
        bounds = f"value ≥ {self.value_at_least:.4g}"
        if self.exploitability_at_most is not None:
            bounds += f" and exploitability ≤ {self.exploitability_at_most:.4g}"
        return f"Certified with probability {1 - self.delta:.6g}: {bounds}."


@dataclass(frozen=True)
class Estimate:
    """A model-based interval for the policy's value. Unlike a certificate, it is wrong if the model is."""

    value: float
    low: float
    high: float
    label: str
    """What is estimated, and under which model."""
    exploitability: tuple[float, float] | None = None
    """The same kind of interval for the exploitability, where it exists."""

    def __str__(self) -> str:
        text = f"Model-based estimate, not a guarantee: value {self.value:.4g} ({self.low:.4g} to {self.high:.4g})"
        if self.exploitability is not None:
            text += f", exploitability {self.exploitability[0]:.4g} to {self.exploitability[1]:.4g}"
        return text + "."
