"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.sequential import (
    AnyOrderEvidence,
    FixedPolicyEvidence,
    SequentialEvidence,
    Visits,
    horizon,
)

__all__ = ["AnyOrderEvidence", "FixedPolicyEvidence", "SequentialEvidence", "Visits", "horizon"]
