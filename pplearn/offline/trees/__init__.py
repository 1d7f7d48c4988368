"""Learners for logs of several moves. See ``docs/tree-learning.md``."""
