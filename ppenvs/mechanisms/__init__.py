"""Who wins and who pays, from the bids alone.

A new mechanism is a file with a subclass of ``Mechanism`` and a line in ``registry.MECHANISMS``.
It is then a game for ``make_game``, and rules for ``import_log``.

``base`` has the interface, and ``one_item``, ``double_auction``, ``multi_unit``, ``position`` and
``bundles`` the mechanisms. ``rules`` turns one into a game's rules with the ``values`` and the
``market``, ``access`` adds budgets and absent bidders, and ``known`` applies one to a log. Payoffs
come from ``many_bidders`` where one number sums the rivals up, and otherwise from ``bid_payoffs``,
over ``bid_tables`` or ``rank_tables``.
"""

from ppenvs.mechanisms.base import Mechanism, Outcome, highest, others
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
    "highest",
    "make_mechanism",
    "others",
]
