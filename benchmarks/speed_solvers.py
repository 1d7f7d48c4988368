"""The solver's rows of speed.py. ``solve`` gets a fresh Game each time, and builds its payoff."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import speed_peers
from speed_peers import Timing
from speed_rows import Row, require, timed, versus

import ppenvs
import pplearn
from ppenvs.core.checks import Array

Tables = tuple[Array, Array]
"""A prior ``[C, X0, X1]`` and a reward ``[C, X0, X1, A0, A1]``."""

EXACT = 1e-9
ROUGH = 1e-4
HIGHS_TOLERANCE = 1e-7
TREE_SECONDS = 5
"""A peer that works on a tree is stopped after this long, by when another has finished."""

HIGHS = {
    "HiGHS simplex": partial(speed_peers.highs, solver="simplex"),
    "HiGHS interior point": partial(speed_peers.highs, solver="ipm"),
}
LOOP = {"NumPy loop": partial(speed_peers.discounted_loop, gap=ROUGH)}


def duel(size: int, name: str = "first_price", **arguments: float) -> ppenvs.Game:
    """A zero-sum auction with ``size`` types and actions."""
    return ppenvs.make_game(name, types=size, actions=size, objective="relative", **arguments)


def tables(game: ppenvs.Game) -> Tables:
    """The game with its rules forgotten."""
    return game.prior, game.reward_table()


def random_tables(seed: int, size: int, contexts: int = 1) -> Tables:
    """Independent uniform rewards, under a prior that is drawn too."""
    rng = np.random.default_rng(seed)
    prior = rng.dirichlet(np.ones(contexts * size**2)).reshape(contexts, size, size)
    return prior, rng.uniform(-1, 1, (contexts, size, size, size, size))


def drawn_auction(seed: int, size: int) -> Tables:
    """An auction with no Kronecker structure: drawn values, prior and pricing, and noisy cells."""
    prior, noise = random_tables(seed, size)
    rng = np.random.default_rng(seed + 1)
    values, rival_values = np.sort(rng.random((2, size)))
    bids = np.linspace(0, 1, size)
    value, rival_value, bid, rival_bid = np.ix_(values, rival_values, bids, bids)
    weight = rng.uniform(0.5, 1)
    price = weight * np.maximum(bid, rival_bid) + (1 - weight) * np.minimum(bid, rival_bid)
    win = (np.sign(bid - rival_bid) + 1) / 2
    margin = win * (value - price) - (1 - win) * (rival_value - price)
    return prior, margin + 0.02 * noise


def race(
    work: str,
    game: Tables,
    gap: float,
    rivals: Mapping[str, Callable[..., Timing]],
    target: float,
    build: Callable[[], ppenvs.Game] | None = None,
) -> Row:
    """Times ``solve`` on the tables, or on what ``build`` makes, and the rivals on the tables."""
    build = build or partial(ppenvs.Game.from_tables, *game)
    ours, solution = timed(partial(pplearn.solve, tolerance=gap), build)
    first, second = solution.policies
    lower, upper = speed_peers.bounds(*game, first.table, second.table)
    require(upper - lower <= gap, f"{work}: our gap is {upper - lower:.3g}")
    slack = max(gap, HIGHS_TOLERANCE)
    times = {}
    for name, rival in rivals.items():
        seconds, value = rival(*game)
        agrees = lower - slack <= value <= upper + slack
        require(agrees or seconds == np.inf, f"{work}: {name} found {value}")
        if seconds < 1:  # the best of three, as a short time is noisy
            seconds = min(seconds, rival(*game)[0], rival(*game)[0])
        times[name] = seconds
    return versus(work, ours, times, target)


def exact(seed: int) -> Iterator[Row]:
    """One large context, against HiGHS."""
    yield race("Exact, first-price tables, 32×32", tables(duel(32)), EXACT, HIGHS, 10)
    yield race("Exact, drawn auction tables, 32×32", drawn_auction(seed, 32), EXACT, HIGHS, 10)
    yield race("Exact, random tables, 24×24", random_tables(seed, 24), EXACT, HIGHS, 5)


def contexts(seed: int) -> Iterator[Row]:
    """Many small contexts, against HiGHS through SciPy and alone."""
    game = random_tables(seed, 6, contexts=1000)
    for rivals in ({"HiGHS through SciPy": speed_peers.highs_in_scipy}, HIGHS):
        yield race("Exact, 1,000 random contexts of 6×6", game, EXACT, rivals, 10)


def peers(seed: int) -> Iterator[Row]:
    """Against libraries that solve trees."""
    stop = {"gap": ROUGH, "limit": TREE_SECONDS}
    rivals = {
        f"LiteEFG {method}": partial(speed_peers.lite_efg, method=method, **stop)
        for method in ("DCFR", "CFRplus", "PCFR")
    }
    rivals["OpenSpiel CFR+"] = partial(speed_peers.open_spiel, **stop)
    yield race("Gap 1e-4, first-price tables, 16×16", tables(duel(16)), ROUGH, rivals, 100)
    yield race("Gap 1e-4, random tables, 16×16", random_tables(seed, 16), ROUGH, rivals, 100)


def loop(seed: int) -> Iterator[Row]:
    """Against the loop that a researcher would write."""
    yield race("Gap 1e-4, first-price tables, 48×48", tables(duel(48)), ROUGH, LOOP, 2)
    yield race("Gap 1e-4, drawn auction tables, 48×48", drawn_auction(seed, 48), ROUGH, LOOP, 2)
    yield race("Gap 1e-4, random tables, 48×48", random_tables(seed, 48), ROUGH, LOOP, 2)
    drawn = round(np.random.default_rng(seed).uniform(0.1, 0.9), 2)
    for name, correlation in (("first_price", 0.5), ("second_price", drawn)):
        build = partial(duel, 64, name, correlation=correlation)
        work = f"Gap 1e-4, `{name}`, correlation {correlation}, 64×64"
        yield race(work, tables(build()), ROUGH, LOOP, 20, build)
