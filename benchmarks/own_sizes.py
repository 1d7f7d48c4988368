"""Compares a best response on imported grids with the logged bids, where bins could lose money.

Run ``python benchmarks/own_sizes.py``. Only the last market played a part in tuning.
"""

import numpy as np
import pandas as pd
from markdown import print_table

import ppenvs
import pplearn
from ppenvs.mechanisms import KnownRules

LOGS = 5
AUCTIONS = (300, 3000)
SCORED = 100_000
BINS = 10


def pareto_tenders(rng, count):
    costs = 1e4 * (1 + rng.pareto(2.0, (count, 1))) * rng.lognormal(0, 0.08, (count, 5))
    return costs, costs * (1 + rng.gamma(4, 0.025, costs.shape))


def two_kinds_of_lot(rng, count):
    values = rng.choice([100, 20_000], (count, 1), p=[0.8, 0.2]) * rng.gamma(30, 1 / 30, (count, 3))
    return values, values * rng.beta(17, 3, values.shape)


def keener_on_large(rng, count):
    sizes = 10 ** rng.uniform(3, 6, (count, 1))
    costs = sizes * rng.uniform(0.8, 1.2, (count, 3))
    return costs, costs * (1 + rng.uniform(0.5, 1.5, costs.shape) * 2 * sizes**-0.25)


def trades(rng, count):
    types = rng.lognormal(8, 1, (count, 1)) * rng.uniform([0.9, 0.7], [1.3, 1.1], (count, 2))
    return types, types * rng.uniform([0.85, 1.0], [1.0, 1.15], types.shape)


def experts(rng, count):
    costs = rng.uniform(50, 100, (count, 8))
    return costs, costs + (100 - costs) / 8


def round_bids(rng, count):
    values = rng.uniform(100, 400, (count, 4))
    return values, 25 * np.floor(0.85 * values / 25) + [1, 0, 0, 0] * rng.uniform(
        0.1, 1, (count, 1)
    )


MARKETS = {
    "Tenders with Pareto sizes": (pareto_tenders, "procurement"),
    "Lots of two kinds, 200 times apart": (two_kinds_of_lot, "first_price"),
    "Tenders with thinner markups on large ones": (keener_on_large, "procurement"),
    "A buyer and a seller, of log-normal sizes": (trades, "double_auction"),
    "Eight suppliers in equilibrium": (experts, "procurement"),
    "You just outbid rivals' round sums": (round_bids, "first_price"),
}


def share_of_logged(market, rules, auctions, seed):
    """Seat 0's profit on new auctions within the logged range, and the types of the grid."""
    rng = np.random.default_rng(seed)
    types, bids = market(rng, auctions)
    names = [[f"{role}{seat}" for seat in range(types.shape[1])] for role in ("bid", "type")]
    table = pd.DataFrame(np.hstack([bids, types]), columns=names[0] + names[1])
    data = ppenvs.import_log(table, *names, rules=rules, bins=BINS)
    policy, edges = pplearn.fit(data, "best_response").policy, data.spec.types[0].edges

    types, bids = market(rng, SCORED)
    known = (edges[0] < types[:, 0]) & (types[:, 0] < edges[-1])
    types, bids = list(types[known].T), list(bids[known].T)
    advised = (policy.table[0] @ policy.action_values)[edges.searchsorted(types[0]) - 1]
    pay = KnownRules(rules, {}).pay
    return pay(0, types, [advised, *bids[1:]]).sum() / pay(0, types, bids).sum(), len(edges) - 1


def rows():
    for name, (market, rules) in MARKETS.items():
        row = {"Market": name}
        for auctions in AUCTIONS:
            scores = [share_of_logged(market, rules, auctions, seed) for seed in range(LOGS)]
            shares, steps = np.transpose(scores)
            row[f"{auctions:,} auctions"] = f"{shares.mean():.0%} ({shares.min():.0%})"
        yield row | {f"Bins used at {auctions:,}": f"{steps.mean():.0f}"}


if __name__ == "__main__":
    print_table(rows())
