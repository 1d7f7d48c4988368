"""What a game is: its rules, the episodes that they deal, and the payoffs that they compile to.

``Game`` is the definition, and hands each job to a module: ``rewards`` applies the rules to codes,
``survey`` finds the reward ranges, ``sampling`` draws rewards, ``compiling`` builds a ``Payoff``
and ``fingerprints`` tells games apart. Those five assume that everyone moves once. A game of
several moves has ``stages``, and both meet solvers at ``Game.payoff`` and ``Game.decisions``.
"""

from ppenvs.engine.cells import blocks, probes
from ppenvs.engine.fingerprints import MOST_DIGESTED_CELLS, digest
from ppenvs.engine.game import Game, GameOptions
from ppenvs.engine.rules import FunctionRules, Rules, TableRules
from ppenvs.engine.survey import declared_ranges

__all__ = [
    "MOST_DIGESTED_CELLS",
    "FunctionRules",
    "Game",
    "GameOptions",
    "Rules",
    "TableRules",
    "blocks",
    "declared_ranges",
    "digest",
    "probes",
]
