"""Finds the structure in logged rewards: a sparse Bayesian regression whose terms the evidence chooses."""
