"""The cases of ``scaling.py`` for imports, datasets, environments and exports."""

import os
from functools import partial
from importlib.util import find_spec
from operator import methodcaller

import gymnasium
import numpy as np
import pandas as pd
from scaling import Case

import ppenvs

ROWS = (1_000, 100_000, 1_000_000)
EPISODES = (1_000, 1_000_000, 10_000_000)
PLAYED = (100, 10_000, 100_000)


def auctions(rows):
    """A row an auction of two bidders, under rules."""
    rng = np.random.default_rng(rows)
    values = rng.gamma(6, 12, (2, rows)).round(2)
    bids = (values * rng.uniform(0.55, 0.95, values.shape)).round(2)
    table = pd.DataFrame({"hall": rng.choice(["Leeds", "York", "Hull"], rows)})
    table = table.assign(value_a=values[0], value_b=values[1], bid_a=bids[0], bid_b=bids[1])
    roles = {"actions": ["bid_a", "bid_b"], "types": ["value_a", "value_b"], "context": "hall"}
    return table, roles | {"rules": "first_price", "bins": 16}


def wide_export(rows):
    """The same beside 60 columns that are not imported."""
    table, options = auctions(rows)
    rng = np.random.default_rng(0)
    numbers = {f"survey_{n}": rng.normal(size=rows).round(3) for n in range(40)}
    words = {f"remark_{n}": rng.choice(["fine, thanks", "none", "late"], rows) for n in range(20)}
    return pd.concat([table, pd.DataFrame(numbers | words)], axis=1), options


def many_labels(rows):
    """Labels for actions, and a context for every twenty rows."""
    rng = np.random.default_rng(rows)
    moves = np.array([f"move {n}" for n in range(300)])
    table = pd.DataFrame({"attack": rng.choice(moves, rows), "defence": rng.choice(moves, rows)})
    table["map"] = [f"map {n}" for n in rng.integers(rows // 20, size=rows)]
    table["score"] = rng.normal(size=rows).round(3)
    roles = {"actions": ["attack", "defence"], "types": [], "context": "map", "reward": "score"}
    return table, roles


def lab(rows):
    """A row a player, in groups of four."""
    table, options = auctions(rows)
    group = np.arange(rows) // 4
    keys = {"session": group // 200, "round": group % 200, "subject": np.arange(rows) % 4}
    table = pd.DataFrame(keys).assign(value=table.value_a, bid=table.bid_a)
    roles = {"episode": ["session", "round"], "player": "subject", "context": None}
    return table, options | roles | {"actions": "bid", "types": "value"}


def tabulation(rows):
    """A row a bid, with names, dates and a status."""
    rng = np.random.default_rng(rows)
    tender = np.sort(rng.integers(rows // 5, size=rows))
    sizes = rng.lognormal(12, 1, rows).round(-2)[tender]
    firm = (7 * tender + pd.Series(tender).groupby(tender).cumcount()) % 400
    table = pd.DataFrame({"project": [f"C-{n}" for n in tender], "estimate": sizes})
    table["date"] = np.datetime64("2015-01-01") + 3000 * tender // (rows // 5)
    table["firm"] = [f"Builder {n}" for n in firm]
    table["bid"] = (sizes * rng.lognormal(0, 0.12, rows)).round(2)
    table["status"] = rng.choice(["Valid", "Withdrawn"], rows, p=[0.98, 0.02])
    roles = {"episode": "project", "player": "firm", "scale": "estimate", "date": "date"}
    return table, roles | {"actions": "bid", "rules": "procurement", "me": "Builder 7"}


def formatted_tabulation(rows):
    table, options = tabulation(rows)
    money = {name: table[name].map("${:,.2f}".format) for name in ("estimate", "bid")}
    return table.assign(**money, date=table.date.dt.strftime("%m/%d/%Y")), options


def offers(rows):
    """Negotiations of two offers."""
    rng = np.random.default_rng(rows)
    talk = np.arange(rows) // 2
    buys = np.arange(rows) % 2 == 1
    table = pd.DataFrame({"talk": talk, "side": np.where(buys, "buyer", "seller")})
    table["cost"] = rng.uniform(10, 50, rows).round(2)[talk]
    table["value"] = rng.uniform(50, 90, rows).round(2)[talk]
    table["price"] = rng.uniform(30, 70, rows).round(2)
    table["accepted"] = np.where(buys & (rng.random(rows) < 0.6), "yes", "no")
    roles = {"episode": "talk", "player": "side", "actions": ["price", "accepted"]}
    return table, roles | {"types": ["cost", "value"], "rules": "bargaining"}


def importing(make, suffix, rows):
    table, options = make(rows)
    if suffix is None:
        return partial(ppenvs.import_log, table, **options)
    save = {"csv": table.to_csv, "xlsx": table.to_excel, "parquet": table.to_parquet}[suffix]
    save(f"log.{suffix}", index=False)
    return partial(ppenvs.import_log, f"log.{suffix}", **options)


def import_case(what, make, suffix="csv", sizes=ROWS):
    return Case(f"`import_log`, {what}", "rows", sizes, partial(importing, make, suffix))


def one_move():
    return ppenvs.make_game("all_pay", types=12, actions=10)


def several_moves():
    return ppenvs.make_game("sequential_auction", types=5, actions=5, rounds=2)


def generating(make, episodes):
    return partial(ppenvs.generate, make(), "log", episodes)


def on_dataset(make, call, episodes):
    ppenvs.generate(make(), "log", episodes)
    return lambda: call(ppenvs.load_dataset("log"))


def dataset_case(what, call, make=one_move, sizes=EPISODES):
    return Case(what, "episodes", sizes, partial(on_dataset, make, call))


def appending(calls):
    game = one_move()
    return lambda: [ppenvs.generate(game, "log", 100, append=True) is None for _ in range(calls)]


def play_all_seats(env, episodes):
    codes = np.random.default_rng(0).integers(env.unwrapped.layout.actions, size=997).tolist()
    steps = 0
    for _ in range(episodes):
        env.reset()
        while env.agents:
            steps += 1
            actions = {agent: codes[(steps + 9 * n) % 997] for n, agent in enumerate(env.agents)}
            env.step(actions)
    env.close()


def parallel(make, episodes):
    return lambda: play_all_seats(ppenvs.parallel_env(make()), episodes)


def logged(make, episodes):
    env = ppenvs.ParquetLogger(ppenvs.parallel_env(make()), "log")
    return partial(play_all_seats, env, episodes)


def in_turns(episodes):
    env = ppenvs.aec_env(one_move())

    def play():
        for _ in range(episodes):
            env.reset()
            for _ in env.agent_iter():
                _, _, terminated, _, _ = env.last()
                env.step(None if terminated else 3)

    return play


def one_seat(episodes):
    env = gymnasium.make("ppenvs/FirstPrice-v0", game=one_move())
    return lambda: sum(env.reset() is None or env.step(3)[1] for _ in range(episodes))


def hundred_steps(make_env, make, copies):
    env = make_env(num_envs=copies, game=make())
    actions = env.action_space.sample()
    env.reset(seed=0)
    return lambda: sum(env.step(actions)[1].sum() for _ in range(100))


def copies_case(what, make_env, make):
    prepare = partial(hundred_steps, make_env, make)
    return Case(f"100 steps of {what}", "copies", (16, 1024, 10_240), prepare)


def efg(name, levels):
    return partial(ppenvs.write_efg, ppenvs.make_game(name, types=levels, actions=levels), "x.efg")


def to_openspiel(levels):
    game = ppenvs.make_game("bargaining", types=levels, actions=levels, rounds=3)
    return partial(ppenvs.to_openspiel, game, [None, None])


def to_minari(episodes):
    os.environ["MINARI_DATASETS_PATH"] = os.getcwd()
    return partial(ppenvs.to_minari, ppenvs.generate(one_move(), episodes=episodes), "log-v0")


vector_env = partial(gymnasium.make_vec, "ppenvs/FirstPrice-v0")
large_game = partial(ppenvs.make_game, "sequential_auction", types=24, actions=24, rounds=3)
FEWER = (1_000, 100_000, 1_000_000)

CASES = [
    import_case("CSV with a row an auction", auctions),
    import_case("the same as a DataFrame", auctions, None),
    import_case("the same as Parquet", auctions, "parquet"),
    import_case("the same as a workbook", auctions, "xlsx", (100, 3_000, 30_000)),
    import_case("the same among 60 other columns", wide_export, sizes=(1_000, 10_000, 100_000)),
    import_case("CSV of labels", many_labels),
    import_case("CSV with a row a player", lab),
    import_case("CSV of a bid tabulation", tabulation),
    import_case("the same with `$1,234.50`", formatted_tabulation),
    import_case("CSV of offers", offers),
    Case("`generate`, one move", "episodes", EPISODES, partial(generating, one_move)),
    Case("`generate`, several moves", "episodes", FEWER, partial(generating, several_moves)),
    Case("`generate(append=True)` of 100 episodes", "calls", (10, 100, 1_000), appending),
    dataset_case("`load_dataset` and `to_pandas`", methodcaller("to_pandas")),
    dataset_case("`counts`", methodcaller("counts")),
    dataset_case("`sample` of a tenth", lambda data: data.sample(len(data) // 10)),
    dataset_case("`save`", methodcaller("save", "copy")),
    dataset_case("`behavior_probabilities`", methodcaller("behavior_probabilities")),
    dataset_case("`to_arrays`", methodcaller("to_arrays", 0), sizes=FEWER),
    dataset_case("`to_arrays`, several moves", methodcaller("to_arrays", 0), several_moves, FEWER),
    Case("`parallel_env`, one move", "episodes", PLAYED, partial(parallel, one_move)),
    Case("The same with `ParquetLogger`", "episodes", PLAYED, partial(logged, one_move)),
    Case("`parallel_env`, several moves", "episodes", PLAYED, partial(parallel, several_moves)),
    Case("The same, too large to list", "episodes", (10, 300, 3000), partial(parallel, large_game)),
    Case("`aec_env`", "episodes", PLAYED, in_turns),
    Case("`gymnasium.make`", "episodes", PLAYED, one_seat),
    copies_case("`gymnasium.make_vec`", vector_env, one_move),
    copies_case("the same with several moves", vector_env, several_moves),
    copies_case("`batched_env` with several moves", ppenvs.batched_env, several_moves),
    Case("`write_efg`, one move", "types and bids", (4, 18, 32), partial(efg, "first_price")),
    Case("`write_efg`, several moves", "types and bids", (3, 8, 13), partial(efg, "bargaining")),
]
if find_spec("pyspiel"):
    liars_dice = "liars_dice(dice_sides={})".format
    CASES += [
        Case(
            "`from_openspiel`, liar's dice",
            "sides",
            (2, 5, 6),
            lambda sides: partial(ppenvs.from_openspiel, liars_dice(sides)),
        ),
        Case("`to_openspiel`, bargaining", "types and bids", (3, 6, 10), to_openspiel),
    ]
if find_spec("minari"):
    CASES.append(Case("`to_minari`", "episodes", (10, 300, 3_000), to_minari))
