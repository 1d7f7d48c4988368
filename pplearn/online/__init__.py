"""Online learning from bandit feedback over a finite model class: Dig-DEC, its baselines and its coefficients."""

from pplearn.online import instances
from pplearn.online.bandits import bandit
from pplearn.online.classless import EXP3, UCB1
from pplearn.online.coefficients import Coefficient, dig_dec, optimistic_dec
from pplearn.online.digdec import DigDec, OptimisticE2D
from pplearn.online.games import one_shot
from pplearn.online.guarded import MisspecifiedWarning, Thompson
from pplearn.online.learner import Learner
from pplearn.online.mdps import hybrid_mdp, stochastic_mdp
from pplearn.online.problem import Problem
from pplearn.online.simulation import Runs, compare, regret

__all__ = [
    "EXP3",
    "UCB1",
    "Coefficient",
    "DigDec",
    "Learner",
    "MisspecifiedWarning",
    "OptimisticE2D",
    "Problem",
    "Runs",
    "Thompson",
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
