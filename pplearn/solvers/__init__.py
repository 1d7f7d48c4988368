"""Equilibrium solvers. They see only the payoff interface of ``ppenvs.payoffs.forms``."""
