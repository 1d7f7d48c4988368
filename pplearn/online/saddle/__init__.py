"""The zero-sum game that a learner solves in each round, and its solver."""
