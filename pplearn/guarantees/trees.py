"""Moved to ``guarantees/bounds``."""

from pplearn.guarantees.bounds.trees import (
    OF_A_TREE,
    HeldOut,
    LoggedRivalsCertifier,
    WorstCaseTreeCertifier,
    surprisals,
)

__all__ = ["OF_A_TREE", "HeldOut", "LoggedRivalsCertifier", "WorstCaseTreeCertifier", "surprisals"]
