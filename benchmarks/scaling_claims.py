"""The cases of ``scaling.py`` for the certificates and the learner of field logs."""

from functools import partial

import numpy as np
import pandas as pd
import sound_logs
from field_markets import UNSEEN
from markets import Market
from scaling import Case

import ppenvs
import pplearn
from ppenvs.data.field_dataset import field_dataset
from pplearn.guarantees import verdicts
from pplearn.guarantees.review import Review

ROWS = (1000, 50_000, 500_000)
AUCTIONS = (300, 5000, 50_000)
MARKET = UNSEEN["hidden shock"]


def certificate(make, method, rows):
    """The checks and the bound. ``fit`` may have run the checks, so they are run afresh."""
    result = pplearn.fit(make(rows), method)
    return lambda: verdicts.certify(Review(result.task), result.certifier)


def duel(rows):
    game = ppenvs.make_game("all_pay", types=6, actions=10, objective="relative", noise=0.2)
    return ppenvs.generate(game, episodes=rows)


def logged_duel(rows):
    return sound_logs.logged_noisy_duel(np.random.default_rng(0), rows)


def with_rules(rows, **options):
    return sound_logs.plain(Market(), np.random.default_rng(0), rows, **options)


def without_rules(rows):
    return sound_logs.profit_columns_on_a_small_grid(np.random.default_rng(0), rows)


def poker(rows):
    return ppenvs.generate(ppenvs.make_game("leduc"), episodes=rows)


def field(count, view="always"):
    return field_dataset(MARKET.log(MARKET.table(count, np.random.default_rng(0)), view))


def tabulation(count):
    """Four of ten firms bid on each tender, and every cost is known."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"tender": np.arange(4 * count) // 4})
    frame["firm"] = rng.random((count, 10)).argsort(axis=1)[:, :4].ravel()
    frame["estimate"] = rng.lognormal(11, 1, count).repeat(4)
    frame["cost"] = frame["estimate"] * rng.uniform(0.7, 1, len(frame))
    frame["bid"] = frame["cost"] * rng.uniform(1.02, 1.2, len(frame))
    columns = {"episode": "tender", "player": "firm", "types": "cost", "actions": "bid"}
    return ppenvs.import_log(frame, **columns, rules="procurement", scale="estimate")


def field_fit(view, count):
    return partial(pplearn.fit, field(count, view))


def trial(function, make, count):
    return partial(function, pplearn.fit(make(count)))


def bids(count):
    policy = pplearn.fit(field(2000)).policy
    return partial(policy.bid, MARKET.tenders(count, np.random.default_rng(1)))


CERTIFIED = {
    "zero-sum": (duel, "plug_in"),
    "from a logger": (logged_duel, "plug_in"),
    "imported with rules": (with_rules, "best_response"),
    "a worst case under rules": (partial(with_rules, objective="relative"), "auto"),
    "imported without rules": (without_rules, "best_response"),
    "several moves": (poker, "plug_in"),
}
CASES = [
    *(
        Case(f"`certificate`, {kind}", "episodes", ROWS, partial(certificate, *how))
        for kind, how in CERTIFIED.items()
    ),
    Case("`certificate`, field log", "auctions", AUCTIONS, partial(certificate, field, "auto")),
    Case("`fit`, field log", "auctions", AUCTIONS, partial(field_fit, "always")),
    Case("`fit`, wins and losses", "auctions", AUCTIONS, partial(field_fit, "never")),
    Case("`back_test`", "auctions", AUCTIONS, partial(trial, pplearn.back_test, field)),
    Case("`bidder_gains`", "auctions", AUCTIONS, partial(trial, pplearn.bidder_gains, tabulation)),
    Case("`BidFunction.bid`", "tenders", (10, 10_000, 100_000), bids),
]
