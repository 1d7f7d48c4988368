"""Who wins and who pays, from the bids alone.

A new mechanism is a file with a subclass of ``Mechanism`` and a line in ``registry.MECHANISMS``.
It is then a game for ``make_game``, and rules for ``import_log``.
"""

from ppenvs.mechanisms.base import Mechanism, Outcome
from ppenvs.mechanisms.known import KnownRules
from ppenvs.mechanisms.market import Market
from ppenvs.mechanisms.registry import MECHANISMS, make_mechanism
from ppenvs.mechanisms.rules import MechanismRules

__all__ = [
    "MECHANISMS",
    "KnownRules",
    "Market",
    "Mechanism",
    "MechanismRules",
    "Outcome",
    "make_mechanism",
]
