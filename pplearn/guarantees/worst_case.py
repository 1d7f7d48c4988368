"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.worst_case import RivalDeviations, WorstCaseCertifier

__all__ = ["RivalDeviations", "WorstCaseCertifier"]
