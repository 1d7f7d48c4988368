"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.betting import mean_at_least

__all__ = ["mean_at_least"]
