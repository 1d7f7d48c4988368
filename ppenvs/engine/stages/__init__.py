"""Games of several moves.

At each step all players act at once, chance draws an outcome, the state moves, and each player
gets its signals and a reward. A player who waits has one legal action.

``Stages`` is the protocol: what can happen, and who is told what. It is public, and a dataset
holds it. ``StagedGame`` adds the truth: the prior, chance's odds and the rewards. ``play`` runs
episodes from the rules alone, and ``Tree`` lists all of them for solvers.
"""

from ppenvs.engine.stages.game import StagedGame
from ppenvs.engine.stages.information import InformationStates
from ppenvs.engine.stages.levels import Level
from ppenvs.engine.stages.playing import Played, play
from ppenvs.engine.stages.protocol import Stages, load_stages
from ppenvs.engine.stages.tree import Tree

__all__ = [
    "InformationStates",
    "Level",
    "Played",
    "StagedGame",
    "Stages",
    "Tree",
    "load_stages",
    "play",
]
