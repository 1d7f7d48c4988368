"""What every other part builds on: grids, priors, a game's public description, and random streams.

Axes, for two players: prior ``[C, X0, X1]``, reward ``[C, X0, X1, A0, A1]``, policy ``[C, X, A]``.
C counts public contexts, X private types and A actions. Each further player adds one type axis and
one action axis, and ``Axes`` names them all.
"""
