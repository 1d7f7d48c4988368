"""The commands with their start-up, the reports, and saved policies, for ``scaling.py``."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scaling import Case

import ppenvs
import pplearn
from ppenvs.policies import TablePolicy

Call = Callable[[], object]

IMPORT = (
    "import bids.csv --episode tender --player firm --me F0 --types cost --actions bid "
    "--rules procurement --scale estimate --context region"
)
GAME = "all_pay --types 8 --actions 8 --objective relative"
EPISODES = (1000, 100_000, 1_000_000)
AUCTIONS = (200, 2000, 20_000)


def command(line: str) -> Call:
    """A call that runs ``pplearn`` with this line in a new process."""
    words = [sys.executable, "-m", "pplearn", *line.split()]
    return partial(subprocess.run, words, check=True, stdout=subprocess.DEVNULL)


def tenders(count: int) -> pd.DataFrame:
    """Contracts of many sizes, each with one's own cost."""
    rng = np.random.default_rng(count)
    estimates = rng.lognormal(12, 1, count).round(-2)
    costs = (estimates * rng.uniform(0.7, 0.9, count)).round(-1)
    regions = rng.choice(["north", "south", "east"], count)
    columns = {"tender": range(count), "region": regions, "estimate": estimates, "cost": costs}
    return pd.DataFrame(columns)


def tabulation(count: int) -> pd.DataFrame:
    """Four firms' bids on so many tenders."""
    rng = np.random.default_rng(0)
    bids = tenders(count).merge(pd.DataFrame({"firm": ["F0", "F1", "F2", "F3"]}), how="cross")
    bids["cost"] = (bids["estimate"] * rng.uniform(0.7, 0.9, len(bids))).round(-1)
    return bids.assign(bid=(bids["cost"] * rng.uniform(1.03, 1.2, len(bids))).round(-1))


def field_log(count: int) -> ppenvs.Dataset:
    """That tabulation, as the first firm faces it."""
    roles = {"episode": "tender", "player": "firm", "types": "cost", "context": "region"}
    return ppenvs.import_log(
        tabulation(count), "bid", me="F0", rules="procurement", scale="estimate", **roles
    )


def duel_log(episodes: int) -> ppenvs.Dataset:
    """A log of ``GAME``, saved as ``log``."""
    game = ppenvs.make_game("all_pay", types=8, actions=8, objective="relative")
    return ppenvs.generate(game, "log", episodes, seed=7)


def random_policy(contexts: int) -> TablePolicy:
    """A table of 16 types and 16 actions in so many contexts."""
    spec = ppenvs.make_game("all_pay", types=16, actions=16, contexts=contexts).spec
    return TablePolicy(spec, 0, np.random.default_rng(0).dirichlet(np.ones(16), (contexts, 16)))


def _import(count: int) -> Call:
    tabulation(count).to_csv("bids.csv", index=False)
    return command(IMPORT)


def _on_duel(line: str, episodes: int) -> Call:
    duel_log(episodes)
    return command(line)


def _fit_field(count: int) -> Call:
    field_log(count).save("log")
    return command("fit log --out policy --report report.html")


def _bid_command(count: int) -> Call:
    pplearn.fit(field_log(500)).policy.save("policy")
    tenders(count).to_csv("open.csv", index=False)
    return command("bid policy open.csv")


def _evaluate(levels: int) -> Call:
    game = ppenvs.make_game("all_pay", types=levels, actions=levels, objective="relative")
    pplearn.solve(game).policies[0].save("policy")
    return command("evaluate all_pay policy")


def _page(data: ppenvs.Dataset) -> Call:
    result = pplearn.fit(data)
    str(result.certificate), str(result.estimate)  # which are the fit's work, and not the page's
    return lambda: pplearn.log_page(result).save("report.html")


def _policy_csv(contexts: int) -> Call:
    game = ppenvs.make_game("all_pay", types=8, actions=8, contexts=contexts, objective="relative")
    result = pplearn.fit(ppenvs.generate(game, episodes=20_000), "cloning")
    return partial(pplearn.write_policy_csv, result, "policy.csv")


def _act(count: int) -> Call:
    policy, rng = random_policy(4), np.random.default_rng(0)
    observations = policy.layout.observations(0, *rng.integers(4, size=(2, count)))
    return partial(policy.act, observations, rng)


def _act_singly(count: int) -> Call:
    policy, rng = random_policy(4), np.random.default_rng(0)
    observations = policy.layout.observations(0, *rng.integers(4, size=(2, count)))
    return lambda: [policy.act(observation, rng) for observation in observations]


def _load(contexts: int) -> Call:
    random_policy(contexts).save("policy")
    return partial(ppenvs.load_policy, "policy")


def _command_case(call: str, unit: str, sizes: tuple[int, int, int], line: str) -> Case:
    """A command that needs no file, and whose ``line`` has ``{0}`` for the size."""
    return Case(f"`pplearn {call}`", unit, sizes, lambda size: command(line.format(size)))


LEVELS = (4, 16, 48)
CONTEXTS = (10, 1000, 10_000)
CASES = [
    _command_case("run", "episodes", EPISODES, "run --episodes {0}"),
    _command_case("generate", "episodes", EPISODES, f"generate {GAME} --episodes {{0}}"),
    Case("`pplearn import`", "auctions", AUCTIONS, _import),
    Case("`pplearn inspect`", "episodes", EPISODES, partial(_on_duel, "inspect log")),
    Case("`pplearn fit`", "episodes", EPISODES, partial(_on_duel, "fit log --out policy")),
    Case("`pplearn fit --report`, field log", "auctions", AUCTIONS, _fit_field),
    Case("`pplearn bid`", "tenders", (10, 1000, 10_000), _bid_command),
    _command_case("solve", "types and bids", LEVELS, "solve all_pay --types {0} --actions {0}"),
    Case("`pplearn evaluate`", "types and bids", LEVELS, _evaluate),
    _command_case("online", "rounds", (20, 200, 2000), "online --rounds {0} --runs 2"),
    Case("`log_page`, on grids", "episodes", EPISODES, lambda size: _page(duel_log(size))),
    Case("`log_page`, field log", "auctions", AUCTIONS, lambda size: _page(field_log(size))),
    Case(
        "`log_page`, Leduc poker",
        "episodes",
        (1000, 10_000, 100_000),
        lambda size: _page(ppenvs.generate("leduc", episodes=size)),
    ),
    Case("`write_policy_csv`", "contexts", CONTEXTS, _policy_csv),
    Case("`Policy.act`, one at a time", "observations", (100, 1000, 10_000), _act_singly),
    Case("`Policy.act`, a batch", "observations", (100, 100_000, 1_000_000), _act),
    Case(
        "`Policy.save`", "contexts", CONTEXTS, lambda size: partial(random_policy(size).save, "p")
    ),
    Case("`load_policy`", "contexts", CONTEXTS, _load),
]
