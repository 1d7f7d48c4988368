"""What a game is: its rules, the episodes that they deal, and the payoffs that they compile to."""

from ppenvs.engine.game import Game
from ppenvs.engine.rules import FunctionRules, Rules, TableRules
from ppenvs.engine.survey import blocks, declared_ranges, probes

__all__ = ["FunctionRules", "Game", "Rules", "TableRules", "blocks", "declared_ranges", "probes"]
