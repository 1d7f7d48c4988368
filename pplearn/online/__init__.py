"""Online learning from bandit feedback over a finite class of models.

A decision-estimation coefficient (DEC) is the value of a game that trades a round's regret
against what the round teaches. Estimation-to-decisions (E2D) plays that game's solution in every
round. Dig-DEC, the dual information gain DEC of Liu, Wei and Zimmert (arXiv 2510.08882), measures
what is taught by information gain and Bellman error. Without the Bellman error, its objective is
the algorithmic information ratio (AIR).

Imports run one way: ``problems``, ``mdps``, ``saddle``, ``learners``, and then this folder's files.
"""

from pplearn.online import instances
from pplearn.online.coefficients import Coefficient, dig_dec, optimistic_dec
from pplearn.online.learners.base import OnlineLearner
from pplearn.online.learners.baselines import EXP3, UCB1
from pplearn.online.learners.digdec import DigDec, OptimisticE2D, ValueBounds
from pplearn.online.learners.guarded import MisspecifiedWarning
from pplearn.online.learners.thompson import Thompson
from pplearn.online.mdps.hybrid import HybridMdp, hybrid_mdp
from pplearn.online.mdps.stochastic import StochasticMdp, stochastic_mdp
from pplearn.online.problems.bandits import Bandit, bandit
from pplearn.online.problems.base import Feedback, Problem
from pplearn.online.problems.games import OneShotProblem, one_shot
from pplearn.online.simulation import Runs, compare, regret

__all__ = [
    "EXP3",
    "UCB1",
    "Bandit",
    "Coefficient",
    "DigDec",
    "Feedback",
    "HybridMdp",
    "MisspecifiedWarning",
    "OneShotProblem",
    "OnlineLearner",
    "OptimisticE2D",
    "Problem",
    "Runs",
    "StochasticMdp",
    "Thompson",
    "ValueBounds",
    "bandit",
    "compare",
    "dig_dec",
    "hybrid_mdp",
    "instances",
    "one_shot",
    "optimistic_dec",
    "regret",
    "stochastic_mdp",
]
