"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.matching import MatchingCertifier

__all__ = ["MatchingCertifier"]
