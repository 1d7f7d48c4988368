"""Logs that meet every assumption, in the forms that are most likely to raise a false alarm.

A kind takes a random generator and a number of episodes, and returns the log.
"""

import gymnasium
import numpy as np
from broken_logs import folder
from markets import Market

import ppenvs


def plain(market, rng, rows, **options):
    return market.log(market.frame(*market.draw(rng, rows)), **options)


def binned_auctions(rng, rows):
    return plain(Market(), rng, rows)


def tenders_of_five(rng, rows):
    return plain(Market("procurement", players=5), rng, rows)


def tiny_grid_and_fixed_habits(rng, rows):
    return plain(Market(top=2, whole=True, spread=0), rng, rows)


def whole_values_to_100(rng, rows):
    return plain(Market(whole=True, spread=0), rng, rows)


def skewed_common_values_in_regions(rng, rows):
    market, region = Market(), rng.integers(4, size=rows)
    common = rng.lognormal(3 + 0.3 * region, 0.5)[:, None]
    values = (common * rng.uniform(0.8, 1.2, (rows, 2))).round(2)
    frame = market.frame(values, market.bids(rng, values)).assign(region=region)
    return market.log(frame, context="region")


def a_stronger_bidder(rng, rows):
    market = Market("procurement", players=3)
    values = market.values(rng, (rows, 3))
    return market.log(market.frame(values, market.bids(rng, values, np.array([0.9, 0.7, 0.6]))))


def a_rival_with_few_round_values(rng, rows):
    market = Market()
    values = market.values(rng, (rows, 2))
    values[:, 1] = rng.choice([15, 20, 40, 75, 90], rows)
    return market.log(market.frame(values, market.bids(rng, values)))


def sorted_by(rng, rows, keys):
    market = Market(top=20, whole=True)
    values, bids = market.draw(rng, rows)
    frame = market.frame(values, bids).assign(
        price=bids.max(axis=1), won=bids[:, 0] > bids[:, 1], region=rng.integers(3, size=rows)
    )
    return market.log(frame.sort_values(keys, kind="stable"), context="region")


def sorted_by_price(rng, rows):
    return sorted_by(rng, rows, ["price"])


def sorted_by_who_won(rng, rows):
    return sorted_by(rng, rows, ["won"])


def sorted_by_region_and_value(rng, rows):
    return sorted_by(rng, rows, ["region", "value0"])


def profit_columns_on_a_small_grid(rng, rows):
    market = Market(top=4, whole=True, spread=0.3)
    return market.log_of_profits(*market.draw(rng, rows))


def wins_and_losses_without_types(rng, rows):
    kicks, dives = rng.choice(3, (2, rows), p=[0.45, 0.1, 0.45])
    goals = 1.0 * (rng.random(rows) < np.where(kicks == dives, 0.6, 0.95))
    frame = Market().frame(np.zeros((rows, 2)), np.stack([kicks, dives], axis=1))
    options = {"types": [], "bins": None, "reward": "goal", "reward_range": (0, 1)}
    return Market().log(frame.assign(goal=goals), **options)


def clusters_of_ten(rng, rows):
    market, session = Market(), np.arange(rows) // 10
    values = market.values(rng, (rows, 2))
    shares = rng.uniform(0.5, 0.8, (session[-1] + 1, 2))[session]
    frame = market.frame(values, market.bids(rng, values, shares)).assign(session=session)
    return market.log(frame, cluster="session")


def logged_noisy_duel(rng, rows):
    game = ppenvs.make_game("first_price", types=3, actions=3, objective="relative", noise=0.2)
    path, width = folder(), 100
    vector = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=width, game=game)
    with ppenvs.ParquetLogger(vector, path) as env:
        env.reset(seed=int(rng.integers(2**31)))
        for _ in range(rows // width):
            env.step(rng.integers(3, size=width))
    return ppenvs.load_dataset(path)


KINDS = [
    binned_auctions,
    tenders_of_five,
    tiny_grid_and_fixed_habits,
    whole_values_to_100,
    skewed_common_values_in_regions,
    a_stronger_bidder,
    a_rival_with_few_round_values,
    sorted_by_price,
    sorted_by_who_won,
    sorted_by_region_and_value,
    profit_columns_on_a_small_grid,
    wins_and_losses_without_types,
    clusters_of_ten,
    logged_noisy_duel,
]
