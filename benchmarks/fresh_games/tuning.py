"""The half of the fresh games on which learners may be tuned."""

import numpy as np

from fresh_games.building import from_formula, logistic, random_field, relative, shuffled


def blotto(x, y, a, b):
    """Each side splits a private budget over two fields of unequal worth."""
    ours, theirs = 0.5 + x, 0.5 + y
    first = np.sign(ours * a - theirs * b)
    second = np.sign(ours * (1 - a) - theirs * (1 - b))
    return 0.6 * first + 0.4 * second


def bluffing(x, y, a, b):
    """Player 0 bets a. The rival calls any bet up to b, and otherwise gives up the ante."""
    return np.where(a <= b, np.sign(x - y) * (0.3 + a), 0.3)


def noisy_duel(x, y, a, b):
    """Whoever fires first hits with a chance that grows with time and skill, or else is hit."""
    ours, theirs = a ** (2 - 1.5 * x), b ** (2 - 1.5 * y)
    return np.where(a < b, 2 * ours - 1, np.where(a > b, 1 - 2 * theirs, ours - theirs))


def clicks(value, own, rival):
    """Clicks saturate in one's own spending, and the rival's dilutes them."""
    return (0.5 + value) * (1 - np.exp(-4 * own / (1 + 2 * rival))) - 0.7 * own


def hotelling(home, own, rival):
    """A shop serves its side of the street, and pays for its distance from home."""
    border = (own + rival) / 2
    share = np.where(own < rival, border, np.where(own > rival, 1 - border, 0.5))
    return share - 0.5 * np.abs(own - home)


def inspection(x, y, a, b):
    """An evader hides a share of its income. An audit finds it with a saturating chance."""
    caught = 1 - np.exp(-5 * a * b)
    return (0.5 + x) * a * (1 - 2.5 * caught) + (0.2 + 0.6 * y) * b


def overload(value, own, rival):
    """Load pays until it passes a private capacity, and then the line fails."""
    earned = own * (1.2 - 0.6 * rival)
    return np.where(own > 0.55 + 0.3 * value, -0.8, earned)


def patent_race(skill, own, rival):
    """The chance of arriving first is logistic in the lead, and effort has a convex cost."""
    return logistic(7 * (own - rival)) - (1.1 - 0.7 * skill) * own**1.5


def hide_and_seek(x, y, a, b):
    """On a ring, the seeker gains by being near the hider. Both pay to leave home."""
    near = np.exp(2 * (np.cos(5.5 * (a - b)) - 1))
    return near + 0.25 * np.cos(5.5 * (a - x)) - 0.25 * np.cos(5.5 * (b - y))


GAMES = {
    "Blotto": lambda: from_formula(blotto),
    "bluffing": lambda: from_formula(bluffing, types=7, actions=6),
    "noisy duel": lambda: from_formula(noisy_duel, types=5, actions=9, tilt=0.6),
    "saturating clicks": lambda: from_formula(relative(clicks), correlation=3),
    "Hotelling": lambda: from_formula(relative(hotelling)),
    "inspection": lambda: from_formula(inspection, types=5),
    "overload": lambda: from_formula(relative(overload), types=4, actions=10),
    "hide and seek": lambda: from_formula(hide_and_seek, tilt=-0.5),
    "random field, smooth": lambda: from_formula(random_field(1, 0.7)),
    "random field, rough": lambda: from_formula(random_field(2, 0.35), types=5),
    "patent race, shuffled": lambda: shuffled(from_formula(relative(patent_race)), 3),
    "random field, shuffled": lambda: shuffled(from_formula(random_field(4, 0.6)), 4),
}
