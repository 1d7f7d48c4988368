"""A Bayesian model of the game behind a log, which the default learners and every estimate rest on.

``terms``, ``regression`` and ``search`` find the structure in the rewards, and ``critic`` predicts from it.
``beliefs`` smooths the types. ``model`` joins the two and draws whole games.
"""
