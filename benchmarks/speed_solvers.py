"""The solver's rows of speed.py. ``solve`` gets a fresh Game each time, so it builds the payoff each time."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import speed_peers
from speed_peers import Timing
from speed_rows import Row, require, timed, versus

import ppenvs
import pplearn
from ppenvs.core.checks import Array

Tables = tuple[Array, Array]


def duel(size: int, name: str = "first_price", **arguments: float) -> ppenvs.Game:
    return ppenvs.make_game(name, types=size, actions=size, objective="relative", **arguments)


def tables(game: ppenvs.Game) -> Tables:
    return game.prior, game.reward_table()


def random_tables(seed: int, size: int, contexts: int = 1) -> Tables:
    rng = np.random.default_rng(seed)
    prior = rng.dirichlet(np.ones(contexts * size**2)).reshape(contexts, size, size)
    return prior, rng.uniform(-1, 1, (contexts, *[size] * 4))


def drawn_auction(seed: int, size: int) -> Tables:
    """An auction with no Kronecker structure: drawn values, beliefs and pricing, and noise in every cell."""
    prior, noise = random_tables(seed, size)
    rng = np.random.default_rng(seed + 1)
    v, w, a, b = np.ix_(*np.sort(rng.random((2, size))), *[np.linspace(0, 1, size)] * 2)
    price = (weight := rng.uniform(0.5, 1)) * np.maximum(a, b) + (1 - weight) * np.minimum(a, b)
    win = (np.sign(a - b) + 1) / 2
    return prior, win * (v - price) - (1 - win) * (w - price) + 0.02 * noise


def race(
    work: str,
    game: Tables,
    gap: float,
    rivals: dict[str, Callable[..., Timing]],
    target: float,
    build: Callable[[], ppenvs.Game] | None = None,
) -> Row:
    ours, solution = timed(
        partial(pplearn.solve, tolerance=gap), build or partial(ppenvs.Game.from_tables, *game)
    )
    lower, upper = speed_peers.bounds(*game, *(policy.table for policy in solution.policies))
    require(upper - lower <= gap, f"{work}: our gap is {upper - lower:.3g}")
    times: dict[str, float] = {}
    for name, rival in rivals.items():
        seconds, value = rival(*game)
        times[name] = min([seconds] + [rival(*game)[0] for _ in range(2 if seconds < 1 else 0)])
        slack = max(gap, 1e-7)  # HiGHS's own tolerance
        require(
            seconds == np.inf or lower - slack <= value <= upper + slack,
            f"{work}: {name} found {value}",
        )
    return versus(work, ours, times, target)


HIGHS = {
    "HiGHS simplex": partial(speed_peers.highs, solver="simplex"),
    "HiGHS interior point": partial(speed_peers.highs, solver="ipm"),
}
LOOP = {"NumPy loop": partial(speed_peers.discounted_loop, gap=1e-4)}


def exact(seed: int) -> Iterator[Row]:
    yield race("Exact, first-price tables, 32×32", tables(duel(32)), 1e-9, HIGHS, 10)
    yield race("Exact, drawn auction tables, 32×32", drawn_auction(seed, 32), 1e-9, HIGHS, 10)
    yield race("Exact, random tables, 24×24", random_tables(seed, 24), 1e-9, HIGHS, 5)


def contexts(seed: int) -> Iterator[Row]:
    for rivals in ({"HiGHS through SciPy": speed_peers.highs_in_scipy}, HIGHS):
        yield race(
            "Exact, 1,000 random contexts of 6×6", random_tables(seed, 6, 1000), 1e-9, rivals, 10
        )


def peers(seed: int) -> Iterator[Row]:
    """A peer is stopped after 5 s, by when another has finished."""
    rivals = {
        f"LiteEFG {method}": partial(speed_peers.lite_efg, gap=1e-4, limit=5, method=method)
        for method in ("DCFR", "CFRplus", "PCFR")
    } | {"OpenSpiel CFR+": partial(speed_peers.open_spiel, gap=1e-4, limit=5)}
    yield race("Gap 1e-4, first-price tables, 16×16", tables(duel(16)), 1e-4, rivals, 100)
    yield race("Gap 1e-4, random tables, 16×16", random_tables(seed, 16), 1e-4, rivals, 100)


def loop(seed: int) -> Iterator[Row]:
    yield race("Gap 1e-4, first-price tables, 48×48", tables(duel(48)), 1e-4, LOOP, 2)
    yield race("Gap 1e-4, drawn auction tables, 48×48", drawn_auction(seed, 48), 1e-4, LOOP, 2)
    yield race("Gap 1e-4, random tables, 48×48", random_tables(seed, 48), 1e-4, LOOP, 2)
    drawn = round(np.random.default_rng(seed).uniform(0.1, 0.9), 2)
    for name, correlation in (("first_price", 0.5), ("second_price", drawn)):
        build = partial(duel, 64, name, correlation=correlation)
        yield race(
            f"Gap 1e-4, `{name}`, correlation {correlation}, 64×64",
            tables(build()),
            1e-4,
            LOOP,
            20,
            build,
        )
