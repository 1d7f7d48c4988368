"""Models of a player's own profit in a game of one move, with any number of players.

Under declared rules only the rivals are unknown. ``replay`` and ``vector_replay`` try other bids
against their logged ones, ``markups`` does so in multiples of the type, and ``type_priors`` gives
the distribution of types that an equilibrium needs.

Without rules the rewards are unknown too, and a ``ProfitModel`` (``interface``) is fitted: a
mechanism (``pplearn.models.mechanism``) or else a ``regression`` on a summary of the ``rivals``.
Both keep off the actions that ``avoidance`` finds. All share one ``caution``.
"""
