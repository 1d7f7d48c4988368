"""The cases of ``scaling.py`` for feature contexts, PPA-PMD, sweeps and the catalogue."""

from functools import partial

import numpy as np
from scaling import Case

import ppenvs
import pplearn
from pplearn import pmd


def duel(**sizes):
    return ppenvs.make_game("second_price", objective="relative", **sizes)


def fit(game, rows, method="auto", **options):
    return partial(pplearn.fit, ppenvs.generate(game, episodes=rows), method, **options)


def lottery(features=6):
    return ppenvs.make_game("lottery", types=8, actions=8, features=features, noise=0.1)


def acting(rows):
    game = lottery()
    policy = fit(game, 1000, "best_response")().policy
    contexts = np.random.default_rng(0).integers(len(game.spec.contexts), size=rows)
    return partial(policy.act, policy.layout.observations(0, contexts, contexts % 8), 0)


def theorem(count):
    game = duel(types=8, actions=8)
    candidates = np.multiply.outer(np.linspace(1, 0, count), game.reward_table())
    return partial(pmd.theorem_5_4, game, None, candidates, 1, 10_000, 400)


def sweep(seeds, again=False):
    data = ppenvs.generate(duel(types=8, actions=8), "log", episodes=100_000)
    run = partial(pplearn.benchmark, data, "plug_in", 500, seeds, "out")
    if again:
        run()
    return run


def loading(count, built):
    ids = ppenvs.dataset_ids("*relative-8x8*")[:count]

    def load():
        return [ppenvs.load_dataset(name) for name in ids]

    if built:
        load()
    return load


ROWS = (1000, 10_000, 100_000)
CASES = [
    Case("`fit`, general-sum, 6 features", "rows", ROWS, lambda rows: fit(lottery(), rows)),
    Case(
        "`fit`, `best_response`, 5,000 rows",
        "features",
        (4, 8, 40),
        lambda features: fit(lottery(features), 5000, "best_response"),
    ),
    Case(
        "`fit`, zero-sum, 6 features",
        "rows",
        ROWS,
        lambda rows: fit(duel(types=6, actions=6, features=6), rows),
    ),
    Case("`FeaturePolicy.act`", "observations", (1, 10_000, 100_000), acting),
    Case(
        "`fit`, `ppa_pmd`, 128 actions",
        "types",
        (5, 51, 512),
        lambda types: fit(duel(types=types, actions=128), 50_000, "ppa_pmd"),
    ),
    Case(
        "`fit`, `ppa_pmd`, 4×4",
        "features",
        (1, 3, 30),
        lambda features: fit(duel(types=4, actions=4, features=features), 5000, "ppa_pmd"),
    ),
    Case("`pmd.theorem_5_4`", "candidates", (2, 100, 1000), theorem),
    Case("`benchmark`, `plug_in`", "cells", (1, 20, 200), sweep),
    Case("`benchmark`, resumed", "cells", (1, 20, 200), partial(sweep, again=True)),
    Case("`load_dataset`, building", "ids", (1, 2, 20), partial(loading, built=False)),
    Case("`load_dataset`, from the cache", "ids", (1, 2, 20), partial(loading, built=True)),
]
