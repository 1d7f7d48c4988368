"""Episodic Markov decision processes (MDPs) as model classes."""
