"""The cases of ``scaling.py`` for the learners of profit and of games of several moves."""

from functools import partial

import numpy as np
import pandas as pd
from own_sizes import pareto_tenders
from scaling import Case

import ppenvs
import pplearn

EPISODES = (1000, 20_000, 200_000)


def fitting(data, method="auto"):
    """The call that learns a policy, certifies it and estimates its value."""

    def call():
        result = pplearn.fit(data, method)
        return result.certificate, result.estimate

    return call


def logged(name, episodes=20_000, method="auto", **arguments):
    return fitting(ppenvs.generate(ppenvs.make_game(name, **arguments), episodes=episodes), method)


def tenders(method, auctions):
    costs, bids = pareto_tenders(np.random.default_rng(0), auctions)
    table = pd.DataFrame({"cost": costs.ravel(), "bid": bids.ravel()})
    options = {"group_size": costs.shape[1], "rules": "procurement", "bins": 20}
    return fitting(ppenvs.import_log(table, "bid", "cost", **options), method)


def sales(method, auctions):
    rng = np.random.default_rng(0)
    values = rng.gamma(5, 20, 3 * auctions)
    table = pd.DataFrame({"value": values, "bid": values * rng.uniform(0.6, 0.9, len(values))})
    options = {"group_size": 3, "rules": "first_price", "bins": 40}
    return fitting(ppenvs.import_log(table, "bid", "value", **options), method)


def two_units(highest):
    rng = np.random.default_rng(0)
    shares = (rng.random((5000, 1, 1)) + rng.random((5000, 2, 2))) / 2
    values = -np.sort(-np.rint(highest * shares)).reshape(-1, 2)
    bids = np.rint(values * rng.uniform(0.5, 1, (len(values), 1)))
    table = pd.DataFrame(np.hstack([values, bids]), columns=list("vwab"))
    return fitting(
        ppenvs.import_log(table, ["a", "b"], ["v", "w"], group_size=2, rules="multi_unit")
    )


def by(argument, name, **fixed):
    return lambda size: logged(name, **fixed, **{argument: size})


def by_levels(name, **fixed):
    return lambda levels: logged(name, types=levels, actions=levels, **fixed)


CASES = [
    Case("`fit` with rules", "auctions", EPISODES, partial(sales, "auto")),
    Case("`best_response` with rules", "auctions", EPISODES, partial(sales, "best_response")),
    Case("`fit`, contracts of many sizes", "auctions", EPISODES, partial(tenders, "auto")),
    Case("`fit`, rules with bids of two parts", "levels a part", (6, 16, 30), two_units),
    Case(
        "`fit`, a learned mechanism", "episodes", EPISODES, by("episodes", "position", reserve=0.2)
    ),
    Case("`fit`, a learned mechanism", "levels", (6, 16, 160), by_levels("all_pay", reserve=0.2)),
    Case("`fit`, a learned mechanism", "players", (2, 4, 24), by("players", "second_price")),
    Case("`fit`, a regression", "episodes", EPISODES, by("episodes", "common_value", players=3)),
    Case("`fit`, a regression", "contexts", (2, 20, 200), by("contexts", "lottery")),
    Case("`fit`, several moves", "episodes", EPISODES, by("episodes", "dutch", noise=0.1)),
    Case("`fit`, several moves", "levels", (2, 4, 8), by_levels("bargaining", noise=0.1)),
    Case(
        "`count_pessimism`, several moves",
        "episodes",
        EPISODES,
        by("episodes", "leduc", method="count_pessimism"),
    ),
]
