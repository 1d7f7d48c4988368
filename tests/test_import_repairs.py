"""An import puts right, or stops at, what would mislead a learner, and leaves sound logs alone."""

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from ppenvs.data.import_record import COPY_REASON, Dropped, ImportRecord

TENDERS = {"actions": "bid", "types": "cost", "episode": "tender", "rules": "procurement"}
BINNED = TENDERS | {"bins": 12}
DUEL = {"actions": ["action_0", "action_1"], "types": ["type_0", "type_1"], "reward": "reward_0"}


def tenders(count=300, advantage=0.0, size_spread=0.0):
    """Three firms ask 5 to 15% over their costs. Alder's are lower by ``advantage``."""
    rng = np.random.default_rng(0)
    costs = rng.uniform(80, 120, (count, 3)) - [advantage, 0, 0]
    costs *= rng.lognormal(0, size_spread, (count, 1))
    bids = costs * rng.uniform(1.05, 1.15, costs.shape)
    keys = {"tender": np.arange(3 * count) // 3, "firm": ["Alder", "Birch", "Cedar"] * count}
    return pd.DataFrame(keys | {"cost": costs.ravel().round(2), "bid": bids.ravel().round(2)})


def ranked(table, share=1.0, ascending=True):
    """The table with that share of its tenders in the order of their bids."""
    chosen = np.random.default_rng(1).random(len(table))[table.tender] < share
    order = table.assign(order=table.bid * chosen * (1 if ascending else -1))
    rows = table.loc[order.sort_values(["tender", "order"]).index]
    return rows.assign(rank=rows.groupby("tender").cumcount() + 1)


def widened(table, names):
    costs = [f"cost_{seat}" for seat in range(3)]
    values = np.hstack([table[name].to_numpy().reshape(-1, 3) for name in ("cost", "bid")])
    options = {"actions": names, "types": costs, "rules": "procurement", "bins": 12}
    return pd.DataFrame(values, columns=costs + names), options


def duel(episodes, size=8, noise=0.0):
    game = ppenvs.make_game(
        "first_price", types=size, actions=size, noise=noise, objective="relative"
    )
    return ppenvs.generate(game, episodes=episodes, seed=0).to_pandas()


def record(data):
    return data.provenance.imports[0]


def wins(data):
    """The share of the episodes in which each seat asks least."""
    bids = data.to_pandas().filter(like="raw_action").to_numpy()
    return np.bincount(bids.argmin(axis=1), minlength=3) / len(bids)


def counted(data):
    return data.to_pandas().value_counts().sort_index()


LAYOUTS = {
    "row order": lambda rows: (rows, BINNED),
    "rank as player": lambda rows: (
        rows.sample(frac=1, random_state=0),
        BINNED | {"player": "rank"},
    ),
    "letters by rank": lambda rows: (
        rows.assign(firm=["A", "B", "C"] * (len(rows) // 3)),
        BINNED | {"player": "firm"},
    ),
    "a number for each bid": lambda rows: (
        rows.assign(firm=range(len(rows))),
        BINNED | {"player": "firm"},
    ),
    "named ranks": lambda rows: widened(rows, ["winning_bid", "second_bid", "third_bid"]),
    "numbered columns": lambda rows: widened(rows, ["bid1", "bid2", "bid3"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("share", "ascending", "spread"), [(1, True, 0), (0.75, False, 1)])
def test_seats_that_follow_the_bids_are_dealt_at_random(layout, share, ascending, spread):
    table, options = LAYOUTS[layout](ranked(tenders(size_spread=spread), share, ascending))
    data = ppenvs.import_log(table, **options)
    assert record(data).ranked_seats and data.spec.symmetric
    assert wins(data) == pytest.approx([1 / 3] * 3, abs=0.09)
    assert "ranking" in data.header.details["receipt"]["notes"][0]


def test_the_bound_from_a_ranked_table_holds():
    data = ppenvs.import_log(ranked(tenders(1000)), **BINNED)
    result = pplearn.fit(data, "best_response")
    fresh = tenders(3000)
    best_rival = fresh.bid.to_numpy().reshape(-1, 3)[:, 1:].min(axis=1)
    asks = data.action_values[0]
    chances = (asks[:, None] < best_rival).mean(axis=1)
    costs = np.linspace(80.2, 119.8, 100)
    profits = [result.policy.probabilities(type=c) @ ((asks - c) * chances) for c in costs]
    assert 0 < result.certificate.value_at_least < np.mean(profits)


@pytest.mark.parametrize("advantage", [0, 15, 30, 50])
@pytest.mark.parametrize("spread", [0, 1])
def test_a_stronger_firm_keeps_its_seat(advantage, spread):
    table = tenders(advantage=advantage, size_spread=spread)
    wide, options = widened(table, ["bid_a", "bid_b", "bid_c"])
    named = ppenvs.import_log(ranked(table), **BINNED, player="firm")
    for data in (named, ppenvs.import_log(wide, **options)):
        assert record(data).ranked_seats is False and not data.spec.symmetric
        assert data.to_pandas().raw_action_0.tolist() == table.bid[::3].tolist()


@pytest.mark.parametrize("advantage", [8, 20, 45, 60])
@pytest.mark.parametrize("count", [300, 1500])
def test_a_stronger_nameless_firm_keeps_its_seat_among_contracts_of_many_sizes(advantage, count):
    data = ppenvs.import_log(tenders(count, advantage, size_spread=0.3), **BINNED)
    assert not record(data).ranked_seats and not data.spec.symmetric


def test_a_stronger_nameless_bidder_keeps_its_seat_on_a_small_grid():
    values = np.random.default_rng(0).choice(3, (1500, 2), p=[0.5, 0.3, 0.2])
    values[:, 0] = 2 - values[:, 0]
    table = pd.DataFrame({"lot": np.arange(3000) // 2, "value": values.ravel()})
    options = {"episode": "lot", "types": "value", "actions": "bid", "rules": "first_price"}
    assert not record(ppenvs.import_log(table.assign(bid=table.value / 2), **options)).ranked_seats


@pytest.mark.parametrize("fault", ["none", "a weak ranking", "losses left out"])
def test_a_seat_that_wins_too_many_close_calls_gets_no_certificate(fault):
    table = tenders(2000, advantage=5 * (fault == "none"))
    if fault == "a weak ranking":
        table = ranked(table, share=0.25)
    wide, options = widened(table, ["ours", "theirs", "others"])
    if fault == "losses left out":
        lost = wide.ours > wide[["theirs", "others"]].min(axis=1)
        wide = wide[~lost | (wide.index % 2 == 0)]
    data = ppenvs.import_log(wide, **options, symmetric=False)
    reason = pplearn.fit(data, "best_response").certificate.reason
    assert reason is None if fault == "none" else "closest calls" in reason


def test_names_that_may_be_ranks_are_the_users_to_judge():
    table, options = widened(ranked(tenders()), ["gold", "silver", "bronze"])
    with pytest.raises(ValueError, match=r"as a ranking does.*symmetric=True"):
        ppenvs.import_log(table, **options)
    assert wins(ppenvs.import_log(table, **options, symmetric=True)).max() < 0.42
    assert wins(ppenvs.import_log(table, **options, symmetric=False))[0] == 1


def test_ranked_rivals_leave_our_seat_alone():
    rows = tenders()
    rows = rows.assign(order=rows.bid * (rows.firm != "Alder")).sort_values(["tender", "order"])
    table, options = widened(rows, ["our_bid", "best_rival", "second_rival"])
    data = ppenvs.import_log(table, **options)
    assert record(data).seats == ("our_bid", "anyone", "anyone")
    assert data.to_pandas().raw_action_0.equals(table.our_bid)


def test_a_winner_listed_first_in_a_game_of_labels():
    throws = np.random.default_rng(0).integers(3, size=600)
    names = np.array(["rock", "paper", "scissors"])
    table = pd.DataFrame({"winner": names[throws], "loser": names[throws - 1], "score": 1})
    data = ppenvs.import_log(table, ["winner", "loser"], [], reward="score")
    assert data.to_pandas().reward_0.mean() == pytest.approx(0, abs=0.15)


COPIES = {
    "adjacent": lambda rng, count: np.arange(count).repeat(10),
    "appended": lambda rng, count: np.tile(np.arange(count), 2),
    "shuffled": lambda rng, count: rng.permutation(np.arange(count).repeat(3)),
    "uneven": lambda rng, count: rng.permutation(
        np.arange(count).repeat(rng.geometric(0.3, count))
    ),
    "some": lambda rng, count: np.append(np.arange(count), np.arange(count // 5)),
}


@pytest.mark.parametrize("copies", COPIES)
def test_copies_count_once(copies):
    long = tenders()
    for table, options in (widened(long, ["a", "b", "c"]), (long, BINNED | {"player": "firm"})):
        rows = COPIES[copies](np.random.default_rng(0), len(table))
        data = ppenvs.import_log(table.iloc[rows], **options)
        assert counted(data).equals(counted(ppenvs.import_log(table, **options)))
        assert record(data).dropped == (Dropped(COPY_REASON, len(rows) - len(table)),)


@pytest.mark.parametrize("grouping", [{}, {"episode": None, "group_size": 3}])
@pytest.mark.parametrize("times", [2, 3])
def test_copies_of_nameless_bidders_count_once(grouping, times):
    table = tenders()
    data = ppenvs.import_log(table.loc[table.index.repeat(times)], **BINNED | grouping)
    assert data.to_pandas().equals(ppenvs.import_log(table, **BINNED).to_pandas())


def test_some_copies_among_nameless_bidders():
    table = tenders()
    joined = table.loc[table.index.repeat(1 + (np.random.default_rng(0).random(900) < 0.3))]
    assert len(ppenvs.import_log(joined, **BINNED)) == 300
    with pytest.raises(ValueError, match="repeat the row above"):
        ppenvs.import_log(joined, **BINNED | {"episode": None, "group_size": 3})


@pytest.mark.parametrize("copies", ["adjacent", "appended", "shuffled"])
@pytest.mark.parametrize("size", [3, 8])
def test_a_small_grid_loses_its_copies_and_keeps_its_chance_repeats(copies, size):
    table = duel(2000, size)
    rows = COPIES[copies](np.random.default_rng(0), len(table))
    data = ppenvs.import_log(table.iloc[rows], **DUEL)
    assert counted(data).equals(counted(ppenvs.import_log(table, **DUEL)))
    assert len(ppenvs.import_log(table.iloc[rows], **DUEL, keep_copies=True)) == len(rows)


def test_uneven_copies_on_a_small_grid_go_by_an_identifier_or_are_reported():
    table = duel(1000).iloc[COPIES["uneven"](np.random.default_rng(0), 1000)]
    assert len(ppenvs.import_log(table.rename_axis("id"), **DUEL)) == 1000
    data = ppenvs.import_log(table, **DUEL)
    assert len(data) == len(table) and record(data).suspected_copies


@pytest.mark.parametrize("episodes", [300, 50_000])
@pytest.mark.parametrize(("size", "noise"), [(2, 0), (8, 0), (3, 0.1), (20, 0)])
def test_a_sound_log_keeps_every_row_in_any_order(episodes, size, noise):
    table = duel(episodes, size, noise)
    in_order = table.sort_values(DUEL["actions"] + DUEL["types"])
    for rows in (table, in_order):
        found = record(ppenvs.import_log(rows, **DUEL))
        assert not (found.dropped or found.suspected_copies or found.ranked_seats)


def test_a_price_in_place_of_the_bids_is_never_read_as_them():
    table = tenders()
    price = table.groupby("tender").bid.transform("min")
    second_price = table.groupby("tender").bid.transform("median")
    for bids in (price, price.where(table.bid == price, 0)):
        log = ppenvs.import_log(table.assign(bid=bids), **BINNED).field
        assert log.rival_low.tolist() == table.groupby("tender").bid.min().tolist()
        assert np.isnan(log.entries.bids).all()
        with pytest.raises(ValueError, match="looks like a log of winning prices"):
            ppenvs.import_log(table.assign(bid=bids), **BINNED | {"rules": "lottery"})
    with pytest.raises(ValueError, match="looks like a log of winning prices"):
        ppenvs.import_log(table.assign(bid=table.bid.clip(lower=second_price)), **BINNED)


@pytest.mark.parametrize(("column", "code"), [("bid", 0), ("bid", -1), ("bid", 9999), ("cost", 0)])
@pytest.mark.parametrize("spread", [0, 0.5])
def test_a_number_that_means_none_stops_the_import(column, code, spread):
    table = tenders(size_spread=spread)
    absent = np.random.default_rng(0).random(len(table)) < 0.1
    table.loc[absent, column] = code
    with pytest.raises(ValueError, match=f"'{column}' is {code} in {absent.sum()} row"):
        ppenvs.import_log(table, **BINNED)
    complete = ppenvs.import_log(table, **BINNED, missing={column: code}, drop_incomplete=True)
    assert record(complete).gaps == {column: 3 * table.tender[absent].nunique()}
    assert complete.to_pandas().reward_0.min() == 0
    assert len(ppenvs.import_log(table, **BINNED, missing={column: []})) == 300


def test_zeros_that_are_real_or_cannot_win_are_kept():
    table = tenders()
    table.loc[np.random.default_rng(0).random(len(table)) < 0.3, "bid"] = 0
    assert len(ppenvs.import_log(table, **BINNED | {"rules": "all_pay"})) == 300
    auction = BINNED | {"rules": "first_price"}
    with pytest.raises(ValueError, match="give the reserve"):
        ppenvs.import_log(table, **auction)
    assert len(ppenvs.import_log(table, **auction, settings={"reserve": 50})) == 300
    grid = duel(500).rename(columns={"reward_0": "unused"})
    assert len(ppenvs.import_log(grid, DUEL["actions"], DUEL["types"], rules="procurement")) == 500


def test_asks_of_nothing_on_a_grid_are_exploration_only_among_other_losing_asks():
    rng = np.random.default_rng(0)
    costs = rng.integers(0, 7, 2000)
    table = pd.DataFrame({"tender": np.arange(2000) // 2, "cost": costs, "bid": costs + 1})
    odd = rng.random(2000) < 0.1
    explored = table.assign(bid=table.bid.mask(odd, rng.integers(0, 8, 2000)))
    assert len(ppenvs.import_log(explored, **TENDERS)) == 1000
    with pytest.raises(ValueError, match="zeros mean no bid"):
        ppenvs.import_log(table.assign(bid=table.bid.mask(odd, 0)), **TENDERS)


def test_random_asks_on_a_few_levels_are_no_placeholders():
    cells = np.random.default_rng(0).integers([3, 3, 4, 4], size=(600, 4))
    table = pd.DataFrame(cells, columns=["cost_a", "cost_b", "ask_a", "ask_b"])
    columns = {"types": ["cost_a", "cost_b"], "actions": ["ask_a", "ask_b"]}
    assert len(ppenvs.import_log(table, **columns, rules="procurement")) == 600


def test_our_bid_beside_the_winning_price_stops_the_import():
    table, options = widened(tenders(), ["our_bid", "b", "c"])
    table["paid"] = table[options["actions"]].min(axis=1)
    for title in ("paid", "winning_bid"):
        columns = {"actions": ["our_bid", title], "types": ["cost_0", "cost_0"]}
        with pytest.raises(ValueError, match="winning price"):
            ppenvs.import_log(table.rename(columns={"paid": title}), **options | columns)


@pytest.mark.parametrize("sides", [("bid", "ask"), ("Käufer", "Anbieter"), (2, 1)])
def test_the_buyer_takes_the_buyers_seat(sides):
    types = np.random.default_rng(0).integers(10, 90, (400, 2))
    offers = types + np.array([-3, 3])
    table = pd.DataFrame({"type": types.ravel(), "offer": offers.ravel(), "side": sides * 400})
    options = {"player": "side", "group_size": 2, "rules": "double_auction"}
    gains = ppenvs.import_log(table, "offer", "type", **options).to_pandas().reward_0
    assert (gains > 0).tolist() == (offers[:, 0] >= offers[:, 1]).tolist()
    if sides[0] != "bid":
        with pytest.raises(ValueError, match="who buys"):
            ppenvs.import_log(table.assign(offer=table.type), "offer", "type", **options)
    truthful = table.assign(offer=table.type)
    data = ppenvs.import_log(truthful, "offer", "type", **options, buyer=sides[0])
    assert record(data).seats[0] == str(sides[0])


def test_sides_in_no_order_stop_the_import():
    rng = np.random.default_rng(0)
    types = rng.integers(10, 90, (100, 2))
    offers = types + rng.permuted(np.tile([-3, 3], (100, 1)), axis=1)
    table = pd.DataFrame({"type": types.ravel(), "offer": offers.ravel()})
    with pytest.raises(ValueError, match="who buys and who sells"):
        ppenvs.import_log(table, "offer", "type", group_size=2, rules="double_auction")


def test_a_log_without_types_needs_a_declaration(command):
    duel(100).to_csv("log.csv")
    words = ["import", "log.csv", "--actions", *DUEL["actions"], "--reward", "reward_0"]
    assert "--no-types" in command(*words, fails=True)
    command(*words, "--no-types", "--action-values", ",".join(map(str, range(10))))
    data = ppenvs.load_dataset("log-data")
    assert record(data).types == ("absent", "absent") and record(data).actions_declared
    assert data.action_values[1].tolist() == list(range(10))


def test_action_values_widen_the_grids():
    table = pd.DataFrame({"kick": ["L", "R", "L"], "bid": [0.3, 0.1, 0.3], "goal": [1, 0, 0]})
    options = {"actions": ["kick", "bid"], "types": [], "reward": "goal"}
    allowed = [["L", "C", "R"], np.arange(4) * 0.1]
    data = ppenvs.import_log(table, **options, action_values=allowed)
    assert data.action_values[0].tolist() == allowed[0]
    assert data.to_pandas()[["action_0", "action_1"]].T.to_numpy().tolist() == [
        [0, 2, 0],
        [3, 1, 3],
    ]
    for wrong, cause in [
        ([["L", "C"], allowed[1]], "lack the logged R"),
        ([["L", "R", "L"], allowed[1]], "twice"),
        ([allowed[0]] * 3, "each of the 2 players"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ppenvs.import_log(table, **options, action_values=wrong)


@pytest.mark.parametrize("types", [["cost_1"] * 3, ["again", "cost_1", "again"]])
def test_one_seats_cost_leaves_the_others_unknown(types):
    table, options = widened(tenders(), ["rival", "ours", "another"])
    data = ppenvs.import_log(table.assign(again=table.cost_1), **options | {"types": types})
    assert record(data).types == ("unknown", "logged", "unknown")


def test_a_header_without_findings_fills_the_record():
    table, options = widened(tenders(), ["a", "b", "c"])
    table.loc[0, "b"] = np.nan
    options["types"] = ["cost_0", "cost_0", "cost_2"]
    details = dict(ppenvs.import_log(table, **options, drop_incomplete=True).header.details)
    del details["findings"]
    found = ImportRecord.from_details(details)
    assert found.types == ("logged", "unknown", "logged")
    assert (found.gaps, found.binned, found.screened) == ({"b": 1}, ("types",), False)


@pytest.mark.parametrize("digits", [0, 2])
def test_under_second_price_rules_every_value_can_be_bid(digits):
    table = tenders().round(digits)
    data = ppenvs.import_log(table, **BINNED | {"rules": "second_price"}, player="firm")
    misses = np.abs(table.cost.to_numpy()[:, None] - data.action_values[0]).min(axis=1)
    assert misses.max() <= (0.026 if digits else 0)


@pytest.mark.parametrize(
    ("rows", "decimals", "above"),
    [
        (["mean"], 15, False),
        (["mean"], 2, True),
        (["sum", "mean"], 15, True),
        (["mean", "std", "min", "max"], 2, False),
    ],
)
def test_unlabelled_means_are_no_episode(decimals, rows, above):
    table, options = widened(tenders(40), ["a", "b", "c"])
    parts = [table, table.agg(rows).round(decimals)]
    data = ppenvs.import_log(pd.concat(parts[::-1] if above else parts), **options)
    assert data.to_pandas().equals(ppenvs.import_log(table, **options).to_pandas())
    assert [drop.count for drop in record(data).dropped] == [len(rows)]


def test_a_real_row_that_happens_to_be_the_mean_stays():
    levels = 100 * np.array([1, 9, 2, 8, 3, 7, 4, 6, 1, 9, 5])
    table = pd.DataFrame({"a": levels, "b": 1000 - levels, "pay": levels - 500})
    assert len(ppenvs.import_log(table, ["a", "b"], [], reward="pay")) == len(levels)


def test_types_and_actions_that_are_swapped():
    swapped = BINNED | {"types": "bid", "actions": "cost"}
    with pytest.raises(ValueError, match="types and actions look swapped"):
        ppenvs.import_log(tenders(), **swapped)
    table = tenders().rename(columns={"bid": "x", "cost": "y"})
    data = ppenvs.import_log(table, **BINNED | {"types": "x", "actions": "y"})
    assert "100% of the bids would lose money" in record(data).receipt["notes"][0]


def test_whole_floats_serve_as_counts():
    options = TENDERS | {"episode": None}
    data = ppenvs.import_log(tenders(), **options, group_size=3.0, bins=12.0)
    assert data.spec == ppenvs.import_log(tenders(), **options, group_size=3, bins=12).spec


def test_a_last_row_with_the_mean_value_stays_where_bids_follow_values():
    values = np.append(np.arange(50, 151, 4), 100.0)
    columns = {"x": values, "y": values, "a": 0.64 * values, "b": 0.83 * values}
    table = pd.DataFrame(columns).round()
    roles = {"types": ["x", "y"], "actions": ["a", "b"], "rules": "first_price"}
    assert len(ppenvs.import_log(table, **roles)) == len(table)


def test_a_padded_label_is_the_same_label_and_an_empty_context_stops_the_import():
    table = tenders(6).assign(site=np.repeat(["east", "east\0\0", "west"], 6))
    data = ppenvs.import_log(table, **TENDERS, context="site")
    assert data.spec.contexts.values.tolist() == ["east", "west"]
    with pytest.raises(ValueError, match="'site' has no values"):
        ppenvs.import_log(table.assign(site=None), **TENDERS, context="site")
