"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.zero_sum import MOST_ROWS, Earlier, ZeroSumCertifier

__all__ = ["MOST_ROWS", "Earlier", "ZeroSumCertifier"]
