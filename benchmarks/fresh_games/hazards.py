"""More games to tune on, most with a cliff, a threshold or a kink that a narrow log can hide."""

import numpy as np

from fresh_games.building import beats, from_formula, logistic, random_field, relative, shuffled


def fined(value, own, rival):
    """More is better, until a fine for everyone."""
    return (0.5 + value) * own / 2 - 1.0 * (own > 0.7)


def credit_limit(value, own, rival):
    """A first-price auction in which a bid well above the value is fined."""
    return beats(own, rival) * (0.4 + value - own) - 0.5 * (own > 0.35 + 0.4 * value)


def quality_floor(cost, own, rival):
    """Cutting quality saves money, until the goods are rejected."""
    return np.where(own < 0.25, -0.2, 0.8 + 0.3 * (own - rival) - (0.5 + 0.5 * cost) * own)


def commons(need, own, rival):
    """A shared stock collapses when the two catches together pass a limit."""
    return (0.5 + need) * np.sqrt(own) * np.where(own + rival > 1.2, 0.1, 1)


def attrition(value, own, rival):
    """Both pay until the first one quits."""
    return beats(own, rival) * (0.3 + value) - np.minimum(own, rival)


def newsvendor(demand, own, rival):
    """Sales stop at the demand, which the rival's stock eats into."""
    return np.minimum(own, 0.3 + 0.6 * demand - 0.25 * rival) - 0.45 * own


def handicap(x, y, a, b):
    """The higher sum of effort and talent wins, and effort costs."""
    return np.sign(a + 0.45 * x - b - 0.45 * y) * 0.5 - 0.8 * (a**2 - b**2)


def pursuit(x, y, a, b):
    """A shot lands near its aim, and the target's cover depends on where it started."""
    return np.exp(-((a - b) ** 2) / (0.02 + 0.08 * x)) - 0.4 * np.abs(a - x) + 0.6 * (b - y) ** 2


def lobbying(x, y, a, b):
    """A ratio contest between unequal sides, with a reward for passing a threshold."""
    share = (0.05 + a) ** 2 / ((0.05 + a) ** 2 + (0.1 + b) ** 2)
    return (0.6 + 0.5 * x + 0.3 * y) * share - 0.7 * a + 0.5 * b + 0.15 * (a > 0.5)


def congestion(haste, own, rival):
    """Speed pays, and a jam sets in smoothly."""
    return (0.4 + haste) * np.log1p(3 * own) - 1.5 * own * logistic(8 * (own + 0.5 * rival - 0.9))


def cycle(x, y, a, b):
    """Rock, paper and scissors on a ring, in which uniform play is nearly right."""
    return (0.6 + 0.2 * (x + y)) * np.sin(5.5 * (a - b)) + 0.05 * (x * a - y * b)


def entry(x, y, a, b):
    """A high enough investment deters the rival, whose price sets what is left."""
    deterred = a > 0.3 + 0.5 * y
    return np.where(deterred, 0.9, 0.5 - 1.2 * b * (1 - b)) - (1 - 0.5 * x) * 0.8 * a + 0.2 * b


GAMES = {
    "fine": lambda: from_formula(relative(fined), types=4, actions=6),
    "credit limit": lambda: from_formula(relative(credit_limit)),
    "quality floor": lambda: from_formula(relative(quality_floor), types=5, actions=9),
    "commons": lambda: from_formula(relative(commons), tilt=0.4),
    "attrition": lambda: from_formula(relative(attrition), types=7, actions=7),
    "newsvendor": lambda: from_formula(relative(newsvendor), actions=10, correlation=2),
    "handicap": lambda: from_formula(handicap),
    "pursuit": lambda: from_formula(pursuit, types=5),
    "lobbying": lambda: from_formula(lobbying),
    "congestion": lambda: from_formula(relative(congestion), types=5, actions=9),
    "cycle": lambda: from_formula(cycle, types=4),
    "entry": lambda: from_formula(entry),
    "random field, medium": lambda: from_formula(random_field(21, 0.5)),
    "attrition, shuffled": lambda: shuffled(from_formula(relative(attrition)), 22),
    "lobbying, shuffled": lambda: shuffled(from_formula(lobbying), 23),
}
