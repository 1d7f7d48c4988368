"""The half of the fresh games that plays no part in tuning a learner."""

import numpy as np

from fresh_games.building import beats, from_formula, logistic, random_field, relative, shuffled


def attrition(value, own, rival):
    """A war of attrition: both pay until the first gives up, at a cost that accelerates."""
    return beats(own, rival) * (0.3 + value) - np.expm1(np.minimum(own, rival)) - 0.1 * own


def newsvendor(margin, own, rival):
    """Stock sells up to the demand, which includes what the rival could not serve."""
    demand = 0.35 + 0.8 * np.maximum(0.6 - rival, 0)
    return (0.8 + margin) * np.minimum(own, demand) - 0.55 * own


def cournot(cost, own, rival):
    """Quantity competition under a demand of constant elasticity."""
    return own * (0.3 + own + rival) ** -1.3 - (0.3 + 0.6 * cost) * own


def jamming(x, y, a, b):
    """A sender and a jammer each split their power over two channels."""
    first = np.log1p((1 + 5 * x) * a / (0.3 + (1 + 2 * y) * b))
    second = np.log1p(3 * (1 - a) / (0.3 + (3 - 2 * y) * (1 - b)))
    return first + second


def serve(x, y, a, b):
    """A server aims along the line and risks a fault at its ends. The receiver leans one way."""
    lands = logistic(14 * (0.38 + 0.15 * x - np.abs(a - 0.5)))
    returned = np.exp(-(((a - b) / (0.2 + 0.25 * y)) ** 2))
    return lands * (1 - 0.75 * returned)


def doping(talent, own, rival):
    """A higher dose wins more often, but one past the limit is found and punished."""
    wins = logistic(4 * (own - rival) + 2 * talent - 1)
    return wins - 1.5 * logistic(25 * (own - 0.72))


def quorum(stake, own, rival):
    """A project pays once the contributions together pass a threshold."""
    return (0.4 + stake) * (own + rival >= 0.9) * (0.5 + 0.5 * np.sqrt(own)) - 0.8 * own


def raid(x, y, a, b):
    """A raider and a guard divide their forces over two sites, and the weakest point counts."""
    north = (0.4 + x) * np.tanh(3 * np.maximum(a - (0.4 + 0.6 * y) * b, 0))
    south = np.tanh(3 * np.maximum((1 - a) - (0.4 + 0.6 * y) * (1 - b), 0))
    return np.maximum(north, south)


def price_war(cost, own, rival):
    """Loyal customers stay, and the rest go to the cheaper seller unless the prices are close."""
    switchers = np.clip(0.5 + 2.5 * (rival - own), 0, 1)
    return (own + 0.2 - 0.5 * cost) * (0.25 * (1 - own) + 0.75 * switchers)


GAMES = {
    "war of attrition": lambda: from_formula(relative(attrition), tilt=0.5),
    "newsvendor": lambda: from_formula(relative(newsvendor), types=5, actions=10),
    "Cournot": lambda: from_formula(relative(cournot), correlation=4),
    "jamming": lambda: from_formula(jamming, types=7, actions=7),
    "tennis serve": lambda: from_formula(serve, types=4, actions=9),
    "doping": lambda: from_formula(relative(doping), types=5, tilt=-0.7),
    "quorum": lambda: from_formula(relative(quorum)),
    "raid": lambda: from_formula(raid),
    "random field, medium": lambda: from_formula(random_field(11, 0.5), correlation=2),
    "random field, gentle": lambda: from_formula(random_field(12, 0.9), types=7),
    "price war, shuffled": lambda: shuffled(from_formula(relative(price_war)), 13),
    "jamming, shuffled": lambda: shuffled(from_formula(jamming, types=5, actions=9), 14),
}
