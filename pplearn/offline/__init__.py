"""Learners that work from a log alone. Each is a critic (log to payoff) followed by a solver."""
