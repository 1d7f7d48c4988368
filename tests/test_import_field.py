"""Field logs are imported as a loop over the simulated auctions would read them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest

import ppenvs
from ppenvs.importing.field.tenders import read_tenders
from ppenvs.mechanisms import MECHANISMS
from pplearn.cli import main

TENDERS = {"episode": "tender", "actions": "bid", "rules": "procurement"}
OURS = TENDERS | {"player": "firm", "me": "Acme", "types": "cost", "scale": "estimate"}
FIRMS = ["Acme", "Birch", "Cedar", "Dune", "Elm", "Fir", "Gale"]


def tabulation(auctions=120, seed=0, sizes=(1, 6)):
    """A row for each bid. Only Acme's rows have a cost."""
    rng = np.random.default_rng(seed)
    rows = []
    for tender in range(auctions):
        estimate = round(float(np.exp(rng.normal(12, 1.5))), -2)
        shared = {
            "tender": 100 + tender,
            "date": str(np.datetime64("2021-01-04") + 3 * tender),
            "estimate": estimate,
            "days": int(rng.integers(20, 400)),
            "region": rng.choice(["north", "south", "east"]),
        }
        for firm in rng.choice(FIRMS, rng.integers(*sizes), replace=False):
            bid = round(estimate * rng.lognormal(0, 0.12), 2)
            cost = round(bid * rng.uniform(0.8, 0.95), 2) if firm == "Acme" else np.nan
            rows.append(shared | {"firm": str(firm), "cost": cost, "bid": bid})
    return pd.DataFrame(rows)


def best_rivals(table, me=None, best=min, nobody=np.inf):
    rivals = {}
    for tender, firm, bid in zip(table.tender, table.firm, table.bid, strict=True):
        bids = rivals.setdefault(tender, [])
        if firm != me and not pd.isna(bid):
            bids.append(bid)
    return [best(bids, default=nobody) for bids in rivals.values()]


def own_view(rules="first_price", auctions=200):
    rng = np.random.default_rng(1)
    bid, rival = np.round(rng.lognormal(1, 0.5, (2, auctions)), 4)
    won = bid < rival if rules == "procurement" else bid > rival
    return pd.DataFrame({"value": bid * 1.25, "bid": bid, "rival": rival, "won": won})


def dropped(data):
    return {drop.reason: drop.count for drop in data.provenance.imports[0].dropped}


def assert_seen(data, rivals):
    assert data.field.rival_low.tolist() == data.field.rival_high.tolist() == list(rivals)


def assert_same(data, other, columns=None):
    pd.testing.assert_frame_equal(
        data.to_arrow(columns).to_pandas(), other.to_arrow(columns).to_pandas()
    )


@pytest.fixture(scope="module")
def bids():
    return tabulation()


def test_bids_alone_are_all_rivals_of_one_more_bidder(bids):
    data = ppenvs.import_log(bids, **TENDERS, context=["days", "region"], bins=12)
    log, firsts = data.field, bids.drop_duplicates("tender")
    assert_seen(data, best_rivals(bids))
    assert np.isnan(log.own_bids).all() and np.isnan(log.won).all()
    assert log.contracts.numbers["days"].tolist() == firsts.days.tolist()
    assert log.contracts.labels["region"].tolist() == firsts.region.tolist()
    assert log.entries.bids.tolist() == bids.bid.tolist()
    sales = ppenvs.import_log(bids, **TENDERS | {"rules": "first_price"})
    assert_seen(sales, best_rivals(bids, best=max))


@pytest.mark.parametrize("leave_out", [(), ("me",), ("me", "player"), ("scale",)])
def test_ones_own_firm_is_no_rival(bids, leave_out):
    data = ppenvs.import_log(bids, **{k: v for k, v in OURS.items() if k not in leave_out})
    ours = bids[bids.firm == "Acme"].set_index("tender").reindex(bids.tender.unique())
    rivals = best_rivals(bids, "Acme")
    assert_seen(data, rivals)
    np.testing.assert_array_equal(data.field.own_bids, ours.bid)
    np.testing.assert_array_equal(data.field.contracts.types, ours.cost)
    assert (
        data.field.won[ours.bid.notna()].tolist() == (ours.bid < rivals)[ours.bid.notna()].tolist()
    )


def test_a_firm_is_found_under_its_spellings(bids):
    spellings = np.resize(["Acme", "ACME, Inc.", "acme ", "Acme Ltd"], len(bids))
    varied = bids.assign(firm=bids.firm.mask(bids.firm == "Acme", spellings))
    assert_seen(ppenvs.import_log(varied, **OURS), best_rivals(bids, "Acme"))
    with pytest.raises(ValueError, match="'Acne', who is not in 'firm'; the closest are 'Acme'"):
        ppenvs.import_log(bids, **OURS | {"me": "Acne"})


def test_one_cost_for_contracts_of_many_sizes_is_ones_own():
    table = tabulation(sizes=(3, 4))
    table["cost"] = table.estimate * 0.9
    log = ppenvs.import_log(table, **TENDERS, types="cost", bins=12).field
    assert log.contracts.types.tolist() == table.cost[::3].tolist()
    assert np.isnan(log.entries.types).all()
    alike = table.assign(bid=table.bid / table.estimate, cost=np.arange(len(table)) % 50 / 100)
    assert ppenvs.import_log(alike, **TENDERS, types="cost", bins=12).field is None


def test_bids_past_a_limit_beat_nobody(bids):
    table = bids.assign(ceiling=bids.estimate * 1.1, floor=bids.estimate * 0.85)
    table.loc[table.tender % 3 == 0, "floor"] = np.nan
    data = ppenvs.import_log(table, **OURS, settings={"budget": "ceiling", "floor": "floor"})
    low, high = table.bid < table.floor, table.bid > table.ceiling
    assert_seen(data, best_rivals(table.assign(bid=table.bid.mask(low | high)), "Acme"))
    assert dropped(data) == {
        "void for being below the floor": low.sum(),
        "void for being above the budget": high.sum(),
    }
    void = (table.firm == "Acme") & (low | high)
    assert void.any() and (data.field.won[table.tender[void] - 100] == 0).all()
    with pytest.raises(ValueError, match="of the bids are above the budget"):
        ppenvs.import_log(table, **OURS, settings={"budget": "floor"})
    with pytest.raises(ValueError, match="takes floor, the least valid bid, and budget"):
        ppenvs.import_log(table, **OURS, settings={"reserve": "ceiling"})


MARKS = {
    "blank": lambda table, out: table.assign(bid=table.bid.mask(out)),
    "zero": lambda table, out: table.assign(bid=table.bid.mask(out, 0)),
    "word": lambda table, out: table.assign(bid=table.bid.astype(str).mask(out, "No Bid")),
    "status": lambda table, out: table.assign(Status=np.where(out, "Non-Responsive", "Responsive")),
    "remark": lambda table, out: table.assign(
        Remarks=np.where(out, "Withdrawn by fax on 3 May", "")
    ),
    "flag": lambda table, out: table.assign(responsive=np.where(out, "N", "Y")),
    "outlier": lambda table, out: table.assign(bid=table.bid.mask(out, table.bid / 10)),
}


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("mark", MARKS)
def test_bids_that_did_not_count_are_on_the_receipt(mark, suffix, tmp_path):
    table = tabulation(sizes=(3, 6))
    out = (table.index % 17 == 5) & (table.firm != "Acme")
    path = tmp_path / f"bids{suffix}"
    marked = MARKS[mark](table, out)
    marked.to_csv(path) if suffix == ".csv" else marked.to_parquet(path)
    data = ppenvs.import_log(path, **OURS)
    assert_seen(data, best_rivals(table[~out], "Acme"))
    assert list(dropped(data).values()) == [out.sum()]


def test_the_rules_for_marks_and_outliers_can_be_overruled(bids):
    out = bids.index == bids.index[bids.duplicated("tender")][0]
    coded = bids.assign(code=np.where(out, "R7", "ok"), status="void")
    data = ppenvs.import_log(coded, **TENDERS, void={"code": "R7"})
    assert_seen(data, best_rivals(bids[~out]))
    slip = MARKS["outlier"](bids, out)
    real = ppenvs.import_log(slip, **TENDERS, scale="estimate", missing={"bid": []})
    assert_seen(real, best_rivals(slip))


def test_a_widely_spread_market_has_no_outliers():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"tender": np.arange(6000) // 3, "bid": rng.lognormal(0, 1.5, 6000)})
    assert not dropped(ppenvs.import_log(table, **TENDERS | {"rules": "first_price"}))


def test_a_low_ask_from_a_supplier_whose_cost_is_as_low_is_no_outlier():
    rng = np.random.default_rng(0)
    tenders = np.arange(500).repeat(rng.integers(3, 7, 500))
    table = pd.DataFrame({"tender": tenders, "cost": rng.uniform(0, 100, len(tenders))})
    table["bid"] = 1.2 * table["cost"]
    data = ppenvs.import_log(table, "bid", "cost", episode="tender", rules="procurement")
    assert data.field.rival_low == pytest.approx(table.groupby("tender").bid.min().to_numpy())


def test_a_revised_bid_counts_once(bids):
    earlier = bids[::15].assign(bid=bids.bid[::15] * 0.97)
    table = pd.concat([earlier, bids]).sort_values("tender", kind="stable")
    best_counts = ppenvs.import_log(table, **OURS)
    assert_seen(best_counts, best_rivals(table, "Acme"))
    timed = pd.concat([earlier, bids.assign(date=bids.date + " 16:00")])
    latest_counts = ppenvs.import_log(timed, **OURS, date="date")
    assert_seen(latest_counts, best_rivals(bids, "Acme"))
    assert list(dropped(latest_counts).values()) == [len(earlier)]


def test_a_better_bid_than_the_winners_was_void():
    table = tabulation(sizes=(3, 6))
    rank = table.groupby("tender").bid.rank()
    passed_over = (rank == 1) & (table.tender % 10 == 0)
    winner = rank == np.where(table.tender % 10 == 0, 2, 1)
    names = table.firm.where(winner).groupby(table.tender).transform("first")
    for column in (np.where(winner, "X", ""), winner, names):
        data = ppenvs.import_log(table.assign(award=column), **OURS, won="award")
        assert_seen(data, best_rivals(table[~passed_over], "Acme"))
    with pytest.raises(ValueError, match="rules did not decide them"):
        ppenvs.import_log(
            table.assign(award=winner), **OURS | {"rules": "first_price"}, won="award"
        )


@pytest.mark.parametrize("given", [{}, {"player": "firm"}, {"scale": "estimate"}, {"date": "date"}])
@pytest.mark.parametrize("restart", [20, 90])
def test_a_key_that_is_used_again_stops_the_import(bids, given, restart):
    with pytest.raises(ValueError, match=r"ambiguous|differs within an episode"):
        ppenvs.import_log(bids.assign(tender=(bids.tender - 100) % restart), **TENDERS, **given)


def test_lots_under_one_key_stop_the_import(bids):
    table = bids[["firm", "bid"]].assign(tender=bids.tender // 2, lot=bids.tender % 2)
    with pytest.raises(ValueError, match="'lot' differs within an episode"):
        ppenvs.import_log(table, **TENDERS)
    by_lot = ppenvs.import_log(table, **TENDERS | {"episode": ["tender", "lot"]})
    assert_seen(by_lot, best_rivals(bids))


@pytest.mark.parametrize("order", [["firm"], ["bid"], ["region", "firm"]])
def test_rows_in_any_order_give_the_same_auctions(bids, order):
    data = ppenvs.import_log(bids.sort_values(order), **TENDERS, date="date")
    assert_seen(data, best_rivals(bids))


def test_a_report_with_merged_cells_and_an_estimate_among_the_bidders(bids, tmp_path):
    estimates = bids.drop_duplicates("tender").assign(firm="Engineer's Estimate", cost=np.nan)
    table = pd.concat([estimates.assign(bid=estimates.estimate), bids])
    table = table.sort_values("tender", kind="stable").astype(object)
    table.loc[table.duplicated("tender").to_numpy(), ["tender", "estimate", "date", "region"]] = (
        None
    )
    table.to_excel(tmp_path / "report.xlsx", index=False, startrow=3)
    options = OURS | {"date": "date", "where": {"region": ["north", "east"]}}
    data = ppenvs.import_log(tmp_path / "report.xlsx", **options)
    assert_same(data, ppenvs.import_log(bids, **options))


def test_a_column_for_each_bidder(bids):
    columns = ["rival_low", "rival_high", "own_bid", "won"]
    expected = ppenvs.import_log(bids, **OURS)
    by_firm = bids.pivot(index="tender", columns="firm", values="bid").reset_index()
    data = ppenvs.import_log(by_firm, actions=FIRMS, rules="procurement", me="Acme")
    assert_same(data, expected, columns)

    places = bids.assign(place=bids.groupby("tender").cumcount())
    by_place = places.pivot(index="tender", columns="place", values=["firm", "bid"])
    by_place.columns = [f"{name}{place}" for name, place in by_place.columns]
    firms, amounts = list(by_place.columns[:5]), list(by_place.columns[5:])
    data = ppenvs.import_log(
        by_place, actions=amounts, player=firms, rules="procurement", me="Acme"
    )
    assert_same(data, expected, columns)


@pytest.mark.parametrize("rules", ["first_price", "procurement"])
@pytest.mark.parametrize("says_won", [True, False])
@pytest.mark.parametrize("shown", ["always", "wins", "losses", "winning", "paid"])
def test_a_censored_price_is_an_interval(rules, says_won, shown):
    table = own_view(rules)
    won = table.won.to_numpy()
    price, seen = {
        "always": (table.rival, won | True),
        "wins": (table.rival.where(won), won),
        "losses": (table.rival.mask(won), ~won),
        "winning": (table.rival.mask(won, table.bid), ~won),
        "paid": (table.bid.where(won, 0), won & False),
    }[shown]
    options = {"won": "won"} if says_won else {}
    log = ppenvs.import_log(
        table.assign(price=price), "bid", "value", rules=rules, price="price", **options
    ).field
    below = won if rules == "first_price" else ~won
    assert log.won.tolist() == won.tolist()
    assert (
        log.rival_low.tolist() == table.rival.where(seen, table.bid.mask(below, -np.inf)).tolist()
    )
    assert (
        log.rival_high.tolist() == table.rival.where(seen, table.bid.where(below, np.inf)).tolist()
    )


@pytest.mark.parametrize("words", [(1, 0), ("Won", "Lost"), ("yes", "no"), ("x", None)])
def test_won_and_lost_alone(words):
    table = own_view()
    table["result"] = [words[0] if won else words[1] for won in table.won]
    log = ppenvs.import_log(table, "bid", rules="first_price", won="result").field
    assert log.rival_high.tolist() == table.bid.where(table.won, np.inf).tolist()
    assert log.rival_low.tolist() == table.bid.mask(table.won, -np.inf).tolist()
    with pytest.raises(ValueError, match="must say whether a bid won"):
        ppenvs.import_log(table, "bid", rules="first_price", won="rival")


def test_a_second_price_is_only_a_bound_on_another_winners_bid():
    table = own_view()
    third = table.rival * 0.7
    price = np.where(table.won, table.rival, np.maximum(table.bid, third))
    options = {"rules": "second_price", "price": "price"}
    log = ppenvs.import_log(table.assign(price=price), "bid", won="won", **options).field
    assert log.rival_low.tolist() == price.tolist()
    assert log.rival_high.tolist() == table.rival.where(table.won, np.inf).tolist()
    assert np.isposinf(
        ppenvs.import_log(table.assign(price=price), **options).field.rival_high
    ).all()


def test_winning_prices_alone(bids):
    winners = bids.loc[bids.groupby("tender").bid.idxmin()]
    for options in (
        {"price": "bid"},
        {"actions": "bid", "episode": "tender"},
        {"actions": "award_amount"},
    ):
        table = winners.assign(award_amount=winners.bid)
        assert_seen(ppenvs.import_log(table, rules="procurement", **options), winners.bid)
    with pytest.raises(ValueError, match="give episode or group_size"):
        ppenvs.import_log(bids, "bid", rules="procurement")


@pytest.mark.parametrize("listed", ["winners", "winners and us", "blank losers"])
def test_a_win_without_listed_rivals_was_not_uncontested(listed):
    table = tabulation(sizes=(3, 6))
    winner = table.bid == table.groupby("tender").bid.transform("min")
    shown = winner | ((table.firm == "Acme") & (listed != "winners"))
    kept = table.assign(bid=table.bid.where(shown)) if listed == "blank losers" else table[shown]
    log = ppenvs.import_log(kept, **OURS).field
    ours = (table.firm[winner] == "Acme").to_numpy()
    assert log.rival_low.tolist() == table.bid[winner].tolist()
    assert log.rival_high.tolist() == table.bid[winner].mask(ours, np.inf).tolist()


def test_prices_that_contradict_the_outcomes_stop_the_import():
    with pytest.raises(ValueError, match="'rival' contradicts 'won'"):
        ppenvs.import_log(own_view(), "bid", rules="procurement", won="won", price="rival")


@pytest.mark.parametrize("options", [TENDERS, OURS])
@pytest.mark.parametrize("times", ["all", "some"])
def test_copies_of_bids_count_once(bids, options, times):
    repeats = 3 if times == "all" else 1 + (bids.tender % 4 == 0)
    data = ppenvs.import_log(bids.loc[bids.index.repeat(repeats)], **options)
    columns = ["rival_low", "own_bid", "rivals_tied", "bids"]
    assert_same(data, ppenvs.import_log(bids, **options), columns)


@pytest.mark.parametrize("keyed", [{}, {"episode": "id"}])
@pytest.mark.parametrize("times", ["all", "some"])
def test_copies_of_auctions_count_once(keyed, times):
    table = own_view().assign(id=range(200))
    joined = table.loc[table.index.repeat(4 if times == "all" else 1 + table.index % 3)]
    options = {"rules": "first_price", "won": "won", "price": "rival", **keyed}
    assert_seen(ppenvs.import_log(joined, "bid", **options), table.rival)


@pytest.mark.parametrize("price", [{}, {"price": "rival"}])
def test_auctions_that_repeat_by_chance_stay(price):
    rng = np.random.default_rng(0)
    bid, rival = rng.integers(1, 30, 3000), rng.integers(1, 30, 3000) + 0.5
    table = pd.DataFrame(
        {"bid": bid, "rival": np.where(bid > rival, rival, np.nan), "won": bid > rival}
    )
    data = ppenvs.import_log(table, "bid", rules="first_price", won="won", **price)
    assert len(data) == 3000 and not data.provenance.imports[0].suspected_copies


@pytest.mark.parametrize(
    "style",
    ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%Y%m%d", "%B %d, %Y", "%d-%b-%y", "%Y/%m/%d"],
)
def test_dates_put_the_auctions_in_order(bids, style):
    table = bids.assign(date=pd.to_datetime(bids.date).dt.strftime(style))[::-1]
    data = ppenvs.import_log(table, **TENDERS, date="date")
    assert_seen(data, best_rivals(bids))
    assert data.field.dates.astype("datetime64[D]").astype(str).tolist() == list(bids.date.unique())


def test_a_date_is_never_guessed(bids):
    table = bids.assign(date=np.where(bids.tender % 2, "01/02/2024", "02/01/2024"))
    with pytest.raises(ValueError, match=r"'02/01/2024' in row 1 may begin with the day or not"):
        ppenvs.import_log(table, **TENDERS, date="date")
    log = ppenvs.import_log(table, **TENDERS, date="date", date_format="%m/%d/%Y").field
    assert (log.keys[0], log.dates[0]) == ("101", np.datetime64("2024-01-02"))


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ({"days": slice(100, 200)}, "100 <= days <= 200"),
        ({"days": [">100", "<=300"]}, "100 < days <= 300"),
        ({"estimate": ["..1e5", "5e5.."]}, "estimate <= 1e5 or estimate >= 5e5"),
        ({"date": "2021-03..2021-05"}, "'2021-03' <= date < '2021-06'"),
        ({"date": slice(pd.Timestamp("2021-07-01"), None)}, "date >= '2021-07-01'"),
    ],
)
def test_filters_by_range(bids, where, query):
    assert_seen(ppenvs.import_log(bids, **TENDERS, where=where), best_rivals(bids.query(query)))


def test_codes_stay_labels_and_amounts_become_numbers(bids, tmp_path):
    table = bids.assign(zip=np.where(bids.days > 200, "01234", "1234"), area=bids.days * 100.5)
    table["area"] = table.area.map("{:,.2f}".format).mask(table.tender == 103, "n/a")
    table.to_csv(tmp_path / "bids.csv", index=False)
    data = ppenvs.import_log(tmp_path / "bids.csv", **OURS, context=["zip", "area", "region"])
    contracts = data.field.contracts
    assert set(contracts.labels["zip"]) == {"01234", "1234"}
    assert np.isnan(contracts.numbers["area"]).sum() == 1

    table.drop_duplicates("tender").to_csv(tmp_path / "new.csv", index=False, sep=";")
    cells, frame = read_tenders(tmp_path / "new.csv", data.field.terms, "cost")
    assert cells.zip.tolist() == frame.zip.tolist() == contracts.labels["zip"].tolist()
    np.testing.assert_array_equal(frame.area, contracts.numbers["area"])
    with pytest.raises(ValueError, match="there is no column 'estimate'"):
        read_tenders(table.drop(columns="estimate"), data.field.terms, "cost")


def test_what_a_field_log_cannot_be(bids):
    for options, cause in [
        ({"rules": "lottery"}, "scale makes a field log"),
        ({"objective": "relative"}, "needs the profit objective"),
        ({"scale": "region"}, "'region' must hold amounts"),
        ({"context": "bid"}, "'bid' differs within an episode"),
        ({"player": None}, "give player"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ppenvs.import_log(bids, **OURS | options)
    with pytest.raises(ValueError, match="give both in one unit"):
        ppenvs.import_log(bids.assign(cost=bids.cost / 1000), **OURS)


def test_the_command_saves_a_log_of_format_2(bids, tmp_path, capsys):
    bids.to_csv(tmp_path / "bids.csv", index=False)
    words = (
        "--episode tender --actions bid --rules procurement --player firm --me Acme --types cost"
    )
    words += " --scale estimate --context days region --date date --cluster region --where days>=50"
    assert not main(["import", str(tmp_path / "bids.csv"), str(tmp_path / "data"), *words.split()])
    assert "a field log of procurement auctions" in capsys.readouterr().out
    data = ppenvs.load_dataset(tmp_path / "data")
    kept = bids[bids.days >= 50]
    assert_seen(data, best_rivals(kept, "Acme"))
    assert_seen(data.anonymous().head(5), best_rivals(kept, "Acme")[:5])
    assert data.field.entries.bidders.tolist() == kept.firm.tolist()
    assert len(set(data.field.clusters)) == 3
    headers = pq.read_schema(next((tmp_path / "data").glob("*.parquet"))).metadata.values()
    assert [json.loads(header)["format"] for header in headers] == [2]


def test_a_stored_field_log_opens():
    data = ppenvs.load_dataset(Path(__file__).parent / "fixtures" / "field_log")
    assert data.field.terms.me == "Acme" and data.provenance.rules.settings == {"budget": "ceiling"}
    assert_seen(data, [104, np.inf, 290])
    np.testing.assert_array_equal(data.field.own_bids, [98, 52, np.nan])
    assert data.field.entries.bidders.tolist() == ["Acme", "Birch", "Acme", "Birch", "Cedar"]


def test_a_remark_on_the_whole_tender_voids_no_bid(bids):
    table = bids.assign(notes=np.where(bids.tender % 7 == 0, "One bid withdrawn", ""))
    assert_seen(ppenvs.import_log(table, **TENDERS), best_rivals(bids))


def test_rivals_without_names_are_not_one_firm(bids):
    table = bids.assign(firm=bids.firm.where(bids.firm == "Acme", "Competitor"))
    table["bid"] = table.bid.map("USD {:,.2f}".format)
    assert_seen(ppenvs.import_log(table, **OURS), best_rivals(bids, "Acme"))


def test_ones_own_rows_alone_are_not_wins(bids):
    with pytest.raises(ValueError, match="no auction shows a rival's bid"):
        ppenvs.import_log(bids, **OURS, where={"firm": "Acme"})


def test_a_winning_bid_beside_ones_own_is_no_tie():
    table = own_view().rename(columns={"bid": "our_bid"})
    table["winning_bid"] = np.maximum(table.our_bid, table.rival)
    log = ppenvs.import_log(table, ["winning_bid", "our_bid"], rules="first_price").field
    assert log.won.tolist() == table.won.tolist()
    assert log.rival_low.tolist() == table.rival.mask(table.won, -np.inf).tolist()


def test_an_ad_log_with_floors_and_its_mistakes():
    table = own_view(auctions=400).assign(floor=2.0, id=range(400), campaign=np.arange(400) // 8)
    table["won"] &= table.bid >= 2
    table["paid"] = table.rival.clip(lower=2).where(table.won, 0)
    options = {"rules": "second_price", "won": "won", "price": "paid", "episode": "id"}
    log = ppenvs.import_log(table, "bid", settings={"reserve": "floor"}, **options).field
    valid_rival = table.rival.where(table.rival > 2, -np.inf)
    assert (log.rival_low <= valid_rival).all() and (valid_rival <= log.rival_high).all()
    assert log.seen.tolist() == table.won.tolist()
    with pytest.raises(ValueError, match="times 'paid'; give both in one unit"):
        ppenvs.import_log(table.assign(paid=table.paid / 1000), "bid", **options)
    for price in ("paid", None):
        with pytest.raises(ValueError, match=r"differs within an episode|several winners"):
            ppenvs.import_log(table, "bid", **options | {"episode": "campaign", "price": price})


def test_later_auctions_can_be_appended_but_not_twice(bids, tmp_path):
    options = OURS | {"date": "date"}
    ppenvs.import_log(bids[bids.tender >= 160], **options).save(tmp_path)
    with pytest.raises(ValueError, match="already holds 10 of these"):
        ppenvs.import_log(bids[bids.tender < 170], **options).save(tmp_path, append=True)
    both = ppenvs.import_log(bids[bids.tender < 160], **options).save(tmp_path, append=True)
    assert_seen(both, best_rivals(bids, "Acme"))


def test_a_footnote_is_no_auction(bids):
    table = pd.concat([bids, pd.DataFrame({"tender": ["Source: city clerk"]})])
    assert_seen(ppenvs.import_log(table, **OURS, date="date"), best_rivals(bids, "Acme"))


def test_rules_with_a_handicap_make_no_field_log(bids, monkeypatch):
    class Handicapped(MECHANISMS["procurement"]):
        def score(self, seat, bid):
            return -bid * (0.9 if seat else 1)

    monkeypatch.setitem(MECHANISMS, "handicapped", Handicapped)
    with pytest.raises(ValueError, match="scale makes a field log"):
        ppenvs.import_log(bids, **OURS | {"rules": Handicapped})
    data = ppenvs.import_log(bids, **OURS | {"rules": MECHANISMS["procurement"](budget=1e7)})
    assert data.field.terms.greatest_bid == 1e7


def test_a_few_withdrawn_bids_make_a_field_log_of_equal_groups():
    table = tabulation(sizes=(3, 4))
    table = table.assign(cost=table.bid * 0.9, bid=table.bid.mask(table.index % 100 == 0))
    assert_seen(ppenvs.import_log(table, **TENDERS, types="cost"), best_rivals(table))
    assert ppenvs.import_log(table, **TENDERS, types="cost", drop_incomplete=True).field is None


def test_one_column_of_types_beside_two_of_bids():
    table = own_view()
    assert_seen(ppenvs.import_log(table, ["rival", "bid"], "value", rules="all_pay"), table.rival)
    unnamed = table.rename(columns={"rival": "a", "bid": "b"})
    with pytest.raises(ValueError, match="me must say whose it is"):
        ppenvs.import_log(unnamed, ["a", "b"], "value", rules="all_pay")


def test_a_code_for_no_bid_is_an_outlier_even_twice_in_an_auction():
    table = tabulation(sizes=(5, 6))
    out = (table.index % 40 == 0) | (table.index == 1)
    coded = table.assign(bid=table.bid.mask(out, 999_999_999))
    data = ppenvs.import_log(coded, **TENDERS | {"rules": "first_price"}, scale="estimate")
    assert_seen(data, best_rivals(table[~out], best=max))


def test_rules_the_wrong_way_round_stop_the_import(bids):
    sale = {"rules": "first_price"}
    with pytest.raises(ValueError, match=r"above 'cost'.*the rules are procurement"):
        ppenvs.import_log(bids, **OURS | sale)
    assert len(ppenvs.import_log(bids, **OURS | sale, missing={"cost": []})) == 120
    ranked = bids.assign(Rank=bids.groupby("tender").bid.rank())
    with pytest.raises(ValueError, match="'Rank' marks the lowest bid"):
        ppenvs.import_log(ranked, **TENDERS | sale)
    assert_seen(ppenvs.import_log(ranked, **TENDERS), best_rivals(bids))
    own = own_view().eval("cost = 0.9 * bid")
    with pytest.raises(ValueError, match="the rules are procurement"):
        ppenvs.import_log(own, ["bid", "rival"], ["cost", "cost"], **sale)


@pytest.mark.parametrize(
    ("other", "options", "is_ours"),
    [
        ("Acme Contr.", {"types": None}, True),
        ("Acme Contr.", {"me": None}, True),
        ("Old name", {}, True),
        ("Old name", {"types": None, "me": ["Acme Contracting", "Old name"]}, True),
        ("Acme Contrakting", {"types": None}, False),
    ],
)
def test_ones_own_firm_under_another_name(bids, other, options, is_ours):
    renamed = np.where(bids.tender % 3, "Acme Contracting", other)
    table = bids.assign(firm=bids.firm.mask(bids.firm == "Acme", renamed))
    data = ppenvs.import_log(table, **OURS | {"me": "Acme Contracting"} | options)
    assert data.field.terms.me == "Acme Contracting"
    assert_seen(
        data, best_rivals(bids, "Acme") if is_ours else best_rivals(table, "Acme Contracting")
    )
    assert other in data.header.details["receipt"]["notes"][0]


def test_a_namesake_that_bids_against_us_is_a_rival(bids):
    table = bids.replace({"firm": {"Acme": "Acme Contracting", "Birch": "Acme Contr."}})
    data = ppenvs.import_log(table, **OURS | {"me": "Acme Contracting"})
    assert_seen(data, best_rivals(bids, "Acme"))


def test_spellings_of_a_covariate_are_one_label(bids):
    table = bids.assign(region=bids.region.mask(bids.index % 9 == 0, bids.region.str.upper()))
    data = ppenvs.import_log(table, **OURS, context="region")
    regions = bids.drop_duplicates("tender").region.tolist()
    assert data.field.contracts.labels["region"].tolist() == regions
    assert "'EAST' as 'east'" in data.header.details["receipt"]["notes"][0]


def test_a_key_that_joins_named_auctions_stops_the_import(bids):
    table = bids.assign(week=bids.tender // 4).rename(columns={"tender": "Project No."})
    with pytest.raises(ValueError, match=r"'Project No\.' differs within an episode"):
        ppenvs.import_log(table, **TENDERS | {"episode": "week"})


def test_sheets_are_joined_without_their_footers(bids, tmp_path):
    with pd.ExcelWriter(tmp_path / "years.xlsx") as book:
        for year, rows in bids.groupby(2020 + (bids.tender - 100) // 40):
            footer = pd.DataFrame({"tender": ["Total", "Ask Bob"], "bid": [rows.bid.sum(), None]})
            pd.concat([rows, footer]).to_excel(book, sheet_name=str(year), index=False)
    with pytest.raises(ValueError, match="'2020', '2021' and '2022' all have"):
        ppenvs.import_log(tmp_path / "years.xlsx", **OURS)
    data = ppenvs.import_log(tmp_path / "years.xlsx", **OURS, sheet="*", context="sheet")
    assert_seen(data, best_rivals(bids, "Acme"))
    assert data.field.contracts.numbers["sheet"].tolist() == [2020] * 40 + [2021] * 40 + [2022] * 40
    assert dropped(data) == {"totals or means of other rows": 3, "notes below the table": 3}


def test_a_tender_whose_cost_is_a_remark_has_none(bids):
    terms = ppenvs.import_log(bids, **OURS).field.terms
    new = pd.DataFrame({"estimate": [100, 200], "cost": ["$90", "TBD"]})
    np.testing.assert_array_equal(read_tenders(new, terms, "cost")[1].cost, [90, np.nan])
    with pytest.raises(ValueError, match="no column 'cost' or 'estimate'"):
        read_tenders(pd.DataFrame({"name": ["a"]}), terms, "cost")


def test_excels_day_numbers_are_dates(bids):
    days = (pd.to_datetime(bids.date) - pd.Timestamp("1899-12-30")).dt.days
    data = ppenvs.import_log(bids.assign(date=days), **OURS, date="date")
    written = ppenvs.import_log(bids, **OURS, date="date")
    np.testing.assert_array_equal(data.field.dates, written.field.dates)
