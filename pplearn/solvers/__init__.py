"""Equilibrium solvers. They see a game only as a ``Payoff`` and each player's ``Decisions``."""
