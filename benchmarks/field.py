"""The field learner's share of the best possible profit, its bound, its speed, and real files.

    python benchmarks/field.py shares bounds broken speed
    python benchmarks/field.py real --timber timber_bids.csv --municipal municipal_tenders.csv

The baselines need scikit-learn. ``docs/results/field.md`` has the results.
"""

import argparse
import resource
import time
from dataclasses import replace
from functools import partial

import numpy as np
from field_baselines import MARGINS, Boosting, LogNormal
from field_markets import TUNING, UNSEEN
from threadpoolctl import threadpool_limits

import ppenvs
import pplearn
from ppenvs.data.field_dataset import field_dataset
from pplearn.models.field.replay import FieldReplay
from pplearn.report.text import markdown_table

SCORED_CONTRACTS = 400
CASES = [(300, "always"), (2000, "always"), (2000, "losses"), (2000, "wins"), (2000, "never")]
REAL = {
    "timber": {
        "episode": "auctionid",
        "actions": "actual_bid",
        "rules": "first_price",
        "scale": "adv_value",
        "settings": {"reserve": "adv_value"},
        "context": ["hhi", "volume_total_1", "state", "forest"],
        "date": "year",
    },
    "municipal": {
        "episode": "pid",
        "player": "bidder_id",
        "actions": "bid",
        "rules": "procurement",
        "scale": "reserveprice",
        "settings": {"budget": "reserveprice", "floor": "minprice"},
        "context": ["water", "road", "sewer", "design"],
        "date": "date",
    },
}
RULES = {
    "timber": [(1.5, 1.5), (2, 2), (3, 3), (1.2, 2.5)],
    "municipal": [(0.7, 0.7), (0.8, 0.8), (0.9, 0.9), (0.7, 0.95)],
}
"""The files have no values or costs, so these ranges of shares of the size stand in."""


def logged(market, count, view, seed):
    return market.log(market.table(count, np.random.default_rng([seed, count])), view)


def shares(markets, seeds):
    """The share of the best possible profit, in percent, of plain ``fit`` and the baselines."""
    rows = {}
    for name, market in markets.items():
        new = market.table(SCORED_CONTRACTS, np.random.default_rng(1000))
        contracts, best = market.log(new).contracts, market.best_profit(new).sum()
        for count, view in CASES:
            for seed in range(seeds):
                log = logged(market, count, view, seed)
                bids = {"fit": pplearn.fit(field_dataset(log)).policy.bid(new, type="cost")}
                if view == "always":
                    bids["log-normal"] = LogNormal(log, market.sign).bid(contracts)
                    bids["boosting"] = Boosting(log, market.sign).bid(contracts)
                for method, chosen in bids.items():
                    row = rows.setdefault((count, view, method), dict.fromkeys(markets, 0.0))
                    row[name] += 100 * market.profit(new, chosen[:, None]).sum() / best / seeds
    for (count, view, method), row in rows.items():
        case = {"auctions": count, "price seen": view, "method": method}
        yield case | row | {"mean": np.mean(list(row.values()))}


def bounds(markets, seeds):
    """The bound from 2,000 auctions against the policy's true profit. None counts as 0.

    The provable profit is that of the wins which an endless log of the same kind would prove.
    """
    for name, market in markets.items():
        new = market.table(50 * SCORED_CONTRACTS, np.random.default_rng(1000))
        for view in ("always", "losses", "wins", "never"):
            endless = market.log(new, view)
            ratios, provable = np.zeros((2, 10 * seeds if view == "always" else seeds))
            for seed in range(len(ratios)):
                result = pplearn.fit(field_dataset(logged(market, 2000, view, seed)))
                policy, bids = result.policy, result.policy.bid(new)
                truth = market.profit(new, bids[:, None]).mean()
                ratios[seed] = max(result.certificate.value_at_least, 0) / truth
                replay = FieldReplay(endless, policy.payments, endless.contracts.types)
                provable[seed] = replay.sure_profits(bids).mean() / truth
            yield {
                "market": name,
                "price seen": view,
                "logs": len(ratios),
                "bound ÷ truth": ratios.mean(),
                "provable ÷ truth": provable.mean(),
                "too high": int((ratios > 1).sum()),
                "withheld": int((ratios == 0).sum()),
            }


def weaker_before(market, rng, lead):
    """Auctions in which the rivals' level was less keen by ``lead`` deviations of the best bid."""
    usual = market.table(len(lead), rng).replace([-np.inf, np.inf], np.nan)
    shift = market.sign * lead * np.log(usual["price"] / usual["estimate"]).std()
    earlier = replace(market, level=lambda frame: market.level(frame) - shift)
    return earlier.table(len(lead), rng)


def losses_left_out(market, rng, share):
    table = market.table(2000, rng)
    return table[table["won"] | (rng.random(len(table)) > share)]


FAULTS = {
    "a drift of 0.15 deviations": partial(weaker_before, lead=np.linspace(0.15, 0, 2000)),
    "a drift of 0.3 deviations": partial(weaker_before, lead=np.linspace(0.3, 0, 2000)),
    "3 deviations in the last 10": partial(weaker_before, lead=np.repeat([3, 0], [1990, 10])),
    "a fifth of the losses left out": partial(losses_left_out, share=0.2),
    "half of the losses left out": partial(losses_left_out, share=0.5),
}


def broken(markets, seeds):
    """Logs of 2,000 auctions with a fault, judged against the rivals as they are at the end."""
    for fault, spoil in FAULTS.items():
        ratios = []
        for number, market in enumerate(markets.values()):
            new = market.table(50 * SCORED_CONTRACTS, np.random.default_rng(1000))
            for seed in range(3 * seeds):
                frame = spoil(market, np.random.default_rng([seed, number]))
                result = pplearn.fit(field_dataset(market.log(frame)))
                if result.certificate.trivial:
                    ratios.append(0.0)
                    continue
                truth = market.profit(new, result.policy.bid(new)[:, None]).mean()
                ratios.append(result.certificate.value_at_least / truth)
        ratios = np.array(ratios)
        counts = {"withheld": int((ratios == 0).sum()), "too high": int((ratios > 1).sum())}
        yield {"fault": fault, "logs": len(ratios)} | counts


def speed(markets, seeds):
    """Seconds of one core, and the process's peak memory so far, which includes the simulation."""
    for count, name, view in [
        *((20_000, name, "always") for name in markets),
        (20_000, "bunched", "never"),
        (1_000_000, "bunched", "always"),
    ]:
        data = field_dataset(logged(markets[name], count, view, 0))
        new = markets[name].tenders(100_000, np.random.default_rng(0))
        start = time.process_time()
        result = pplearn.fit(data)
        str(result.certificate)
        fitted = time.process_time()
        result.policy.bid(new)
        yield {
            "market": name,
            "auctions": count,
            "price seen": view,
            "fit and certify": fitted - start,
            "100,000 bids": time.process_time() - fitted,
            "peak GB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        }


def earned(log, bids, sign):
    ties = (bids == log.rival_low) / (1 + log.rivals_tied)
    wins = ((sign * bids > sign * log.rival_low) + ties) * log.contracts.allow(bids)
    return np.nansum(sign * (log.contracts.types - bids) * wins)


def flat_bids(contracts, margin, sign):
    bids = contracts.types * np.exp(-sign * margin)
    bids = bids.clip(contracts.least_bids, contracts.greatest_bids)
    return np.where(sign * (contracts.types - bids) > 0, bids, np.nan)


def real(name, path):
    """Profit on the latest 30% of a file, as a share of the better baseline's."""
    log = ppenvs.import_log(path, **REAL[name]).field
    sign = 1 if name == "timber" else -1
    parts = np.split(np.arange(len(log)), [len(log) - int(0.3 * len(log))])
    policy = pplearn.fit(field_dataset(log.take(parts[0]))).policy
    if name == "timber":  # the baselines are told that a state's number is a label
        numbers = dict(log.contracts.numbers)
        labels = {"state": numbers.pop("state").astype(str)}
        told = replace(log, contracts=replace(log.contracts, numbers=numbers, labels=labels))
    else:
        told = log
    kinds = {"log-normal": LogNormal, "boosting": Boosting}
    baselines = {key: kind(told.take(parts[0]), sign, False) for key, kind in kinds.items()}
    for rule in RULES[name]:
        types = log.contracts.sizes * np.random.default_rng(0).uniform(*rule, len(log))
        earlier, latest = map(
            replace(log, contracts=replace(log.contracts, types=types)).take, parts
        )
        contracts = replace(told.contracts, types=types).take(parts[1])
        margin = max(
            MARGINS, key=lambda m: earned(earlier, flat_bids(earlier.contracts, m, sign), sign)
        )
        bids = {"fit": policy.bids_on(latest.contracts), "flat": flat_bids(contracts, margin, sign)}
        bids |= {key: baseline.bid(contracts) for key, baseline in baselines.items()}
        profits = {key: earned(latest, chosen, sign) for key, chosen in bids.items()}
        better = max(profits[key] for key in baselines)
        row = {"file": name, "auctions": len(log), "type ÷ size": sorted(set(rule))}
        yield row | {key: 100 * profit / better for key, profit in profits.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=["shares", "bounds", "broken", "speed", "real"])
    parser.add_argument("--tuning", action="store_true", help="use the tuning markets")
    parser.add_argument("--seeds", type=int, default=3)
    for file in REAL:
        parser.add_argument(f"--{file}", metavar="FILE")
    args = parser.parse_args()
    with threadpool_limits(1):
        for part in args.parts:
            if part == "real":
                files = [name for name in REAL if getattr(args, name)]
                rows = [row for name in files for row in real(name, getattr(args, name))]
            else:
                rows = globals()[part](TUNING if args.tuning else UNSEEN, args.seeds)
            print(markdown_table(rows), flush=True)
