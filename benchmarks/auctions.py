"""Solving and learning auctions of several things: python benchmarks/auctions.py [solve] [learn]

It prints the tables of ``docs/results/profit.md``.
"""

import sys
import time
import tracemalloc
from dataclasses import dataclass

import numpy as np
from markdown import print_table

import ppenvs
import pplearn
from ppenvs.mechanisms import highest, others
from ppenvs.mechanisms.one_item import winning_share

FINE = {"types": 64, "actions": 64}
TWO_UNITS = {"values": "diminishing", "types": 32, "actions": 32}
SEEDS = range(3)


@dataclass(frozen=True)
class HalfwayPrice(ppenvs.Mechanism):
    """The highest bid wins, and pays the mean of itself and the third highest."""

    fewest_players = 3

    def outcome(self, seat, bids):
        share, _ = winning_share(bids[seat], others(bids, seat))
        _, third = highest(others(bids, seat), 2)
        return ppenvs.Outcome(share, price=(bids[seat] + third) / 2)


ppenvs.register_mechanism("halfway_price", HalfwayPrice)


def local_bid(rule, shared):
    """A local bidder's equilibrium bid as a function of its value."""
    apart = 1 - shared
    offset = (3 - np.sqrt(9 - apart**2)) / apart
    return {
        "nearest_vcg": lambda v: np.maximum(0, 2 * (v - offset) / (2 + shared)),
        "nearest_bid": lambda v: -np.log(1 - apart * v / 2) / apart,
        "proxy": lambda v: np.maximum(0, 1 + np.log(shared + apart * v + 1e-12) / apart),
    }[rule]


def title(name, arguments):
    own = [f"{key}={value}" for key, value in arguments.items() if key not in FINE]
    return ", ".join([name, *own])


def timed(function, *arguments, **options):
    start = time.process_time()
    result = function(*arguments, **options)
    return result, time.process_time() - start


def build_and_solve(name, arguments):
    game = ppenvs.make_game(name, **arguments)
    return game, pplearn.solve(game)


def solved():
    cases = [
        ("llg", {"rule": rule, "shared": shared, **FINE}, local_bid(rule, shared))
        for rule in ("nearest_vcg", "nearest_bid", "proxy")
        for shared in (0, 0.5)
    ]
    cases += [
        ("position", FINE, np.log1p),
        ("position", {"players": 10, **FINE}, None),
        ("position", {"players": 10, "clicks": (1, 0.7, 0.5, 0.3, 0.2), **FINE}, None),
        ("halfway_price", {"players": 10, **FINE}, None),
        ("multi_unit", TWO_UNITS, None),
    ]
    build_and_solve("llg", {})  # imports are not timed
    for name, arguments, formula in cases:
        (game, solution), seconds = timed(build_and_solve, name, arguments)
        tracemalloc.start()
        build_and_solve(name, arguments)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        error = ""
        if formula:
            # A mixed policy's spread counts as error too.
            misses = game.action_values[0] - formula(game.type_values[0])[:, None]
            squares = (solution.policies[0].table[0] * misses**2).sum(axis=1)
            error = f"{np.sqrt(squares.mean()):.4f}"
        yield {
            "Game": title(name, arguments),
            "Time": f"{seconds:.2f} s",
            "Memory": f"{peak / 1e6:.0f} MB",
            "`nash_conv`": f"{solution.gap:.0e}",
            "L2 error": error,
        }


def learned_gap(game, data):
    """The true NashConv of the seats' learned policies, and the time of one fit."""
    seats = [0] if game.spec.symmetric else range(game.players)
    fits = [timed(pplearn.fit, data, player=seat) for seat in seats]
    tables = [result.policy.table for result, _ in fits] * (game.players // len(fits))
    return pplearn.nash_conv(game, tables), fits[0][1]


def learned():
    cases = [
        ("position", FINE),
        ("position", {"noise": 0.1, **FINE}),
        ("position", {"players": 10, **FINE}),
        ("llg", {"shared": 0.5, **FINE}),
        ("multi_unit", TWO_UNITS),
        ("split_award", {"types": 32, "actions": 32}),
        ("halfway_price", {"players": 4, **FINE}),
    ]
    for name, arguments in cases:
        game = ppenvs.make_game(name, **arguments)
        row = {"Game": title(name, arguments)}
        for episodes in (1000, 10_000, 100_000):
            logs = [ppenvs.generate(game, episodes=episodes, seed=seed) for seed in SEEDS]
            gaps, seconds = np.transpose([learned_gap(game, data) for data in logs])
            row[f"{episodes:,}"] = f"{gaps.mean():.0e}"
        response, responding = timed(pplearn.fit, logs[0], "best_response")
        regret = pplearn.evaluate(game, response.policy, opponents="uniform").regret
        row["Time of `auto`"] = f"{seconds.mean():.1f} s"
        row["Regret of `best_response`"] = f"{regret:.0e}"
        row["Its time"] = f"{responding:.1f} s"
        yield row


if __name__ == "__main__":
    tables = {"solve": solved, "learn": learned}
    for part in sys.argv[1:] or tables:
        print_table(tables[part]())
