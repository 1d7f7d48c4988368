"""Learners that work from a log alone, and ``fit``, which runs one and vets its claims."""
