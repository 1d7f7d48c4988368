"""The part of a report that draws bid functions in a continuous game."""

from collections.abc import Mapping

import numpy as np

from ppenvs.core.sampling import stream
from ppenvs.games.continuous import ContinuousGame
from ppenvs.policies import Policy
from ppenvs.policies.bidders import as_bidder
from pplearn.evaluation.scoring import best_response
from pplearn.report.figures import Picture
from pplearn.report.page import Page
from pplearn.solvers.solving import solve

DRAWN_TYPES = 41  # enough for a smooth curve
REFERENCE = "best response to the logged play"
CAPTION = "The first player's bids, beside two policies from the true game."


def add_bid_functions(page: Page, game: ContinuousGame, learned: Mapping[str, Policy]) -> None:
    """Draw on ``page`` the policies that were ``learned`` from uniform play in ``game``."""
    policies = {
        **learned,
        "equilibrium": solve(game).policies[0],
        REFERENCE: best_response(game, None),
    }
    low, high = game.type_values[0]
    types = np.linspace(low, high, DRAWN_TYPES)
    curves = {}
    for name, policy in policies.items():
        curves[name] = as_bidder(game, policy, 0).bids(stream(0), types)
    picture = Picture()
    panel = picture.panel("cost" if game.spec.sells else "value", "bid")
    picture.curves(panel, types, curves, REFERENCE)
    page.figure(picture, CAPTION)
