"""Expected rewards as functions of the players' policies, in the forms that solvers use.

A new form, such as a game tree's sequence form, is a subclass of ``Payoff`` in a file of its own.
"""

from ppenvs.payoffs.base import Payoff, Profile, TwoPlayerPayoff, require_table
from ppenvs.payoffs.dense import DensePayoff
from ppenvs.payoffs.factored import PAIRS, FactoredPayoff
from ppenvs.payoffs.sparse import SparsePayoff
from ppenvs.payoffs.table import TablePayoff, dense_payoff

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
