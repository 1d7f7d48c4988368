"""Who wins and who pays, from the bids alone.

A new mechanism is a file with a subclass of ``Mechanism`` and a line in ``registry.MECHANISMS``.
It is then a game for ``make_game``, and rules for ``import_log``.

``base`` has the interface, ``one_item`` and ``double_auction`` the mechanisms, ``rules`` turns one
into a game's rules with the ``values`` and the ``market``, and ``known`` applies one to a log.
Only ``rules`` multiplies a share by a value. So a family with several units or bundles is a file
beside ``one_item`` and a change there; a ``Grid`` of vectors already delivers bids of several
parts as tuples.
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
