"""Public-private asymmetric policy mirror descent (PPA-PMD): Algorithm 3, in swappable parts."""

from pplearn.pmd.actors import Actor, LogLinearActor, TabularActor
from pplearn.pmd.belief_classes import FiniteBeliefs, empirical_beliefs, log_linear_beliefs
from pplearn.pmd.critics import Envelope, FiniteCritic, LinearCritic, count_critic, selected_critic
from pplearn.pmd.theory import class_concentrability, theorem_5_4

__all__ = [
    "Actor",
    "Envelope",
    "FiniteBeliefs",
    "FiniteCritic",
    "LinearCritic",
    "LogLinearActor",
    "TabularActor",
    "class_concentrability",
    "count_critic",
    "empirical_beliefs",
    "log_linear_beliefs",
    "selected_critic",
    "theorem_5_4",
]
