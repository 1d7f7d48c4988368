"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.replayed import ReplayCertifier

__all__ = ["ReplayCertifier"]
