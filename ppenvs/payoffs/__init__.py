"""Expected rewards as functions of the players' policies, in the forms that solvers use."""

from ppenvs.payoffs.forms import (
    DensePayoff,
    FactoredPayoff,
    Payoff,
    Profile,
    SparsePayoff,
    TablePayoff,
    TwoPlayerPayoff,
    dense_payoff,
    require_table,
)
from ppenvs.payoffs.tracing import PAIRS

__all__ = [
    "PAIRS",
    "DensePayoff",
    "FactoredPayoff",
    "Payoff",
    "Profile",
    "SparsePayoff",
    "TablePayoff",
    "TwoPlayerPayoff",
    "dense_payoff",
    "require_table",
]
