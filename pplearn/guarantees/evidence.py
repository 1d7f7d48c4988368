"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.evidence import RewardEvidence

__all__ = ["RewardEvidence"]
