"""Exact scores of policies, and the coverage of logs, in a known game."""
