"""What a report says. ``test_report_browser.py`` tests how a browser shows it."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from report_logs import DIVES, KICKS, auction_table, auctions, images, kicks, labels, tables, words

import ppenvs
import pplearn
from ppenvs.core.grids import Grid
from pplearn.report.field_summary import FieldSummary
from pplearn.report.labels import choice, context_label, prices
from pplearn.report.names import Names
from pplearn.report.numbers import Format, chance
from pplearn.report.recommendation import Recommendation
from pplearn.report.sections import usual_markup


def number(text):
    return float(text.replace(",", "").rstrip("%"))


@pytest.fixture(scope="module")
def sale():
    table = auction_table()
    table.loc[7, "offer"] = np.nan
    data = auctions(table, bins={"worth": 2, "offer": 12}, drop_incomplete=True)
    result = pplearn.fit(data, "best_response")
    return table[table.lot != 3], pplearn.log_page(result).html()


def test_a_page_runs_from_dropped_rows_through_advice_and_earnings_to_trust(sale):
    table, html = sale
    alder, birch = table[table.firm == "Alder"], table[table.firm == "Birch"]
    wins = (np.sign(alder.offer.values - birch.offer.values) + 1) / 2
    earned = (wins * (alder.worth - alder.offer)).mean()
    phrases = [
        "What Alder should bid",
        "Left out 2 of the file's 600 rows",
        "below your worth",
        f"profit per auction, as really earned in the log {earned:,.0f}",
        "How far to trust it",
    ]
    places = list(map(words(html).index, phrases))
    assert places == sorted(places)


def test_numbers_have_one_format_in_text_and_figures(sale):
    _, html = sale
    text = " ".join([words(html), *labels(images(html)[0])])
    assert not re.search(r"\de[-+]?\d|\d{4}|,\d{3}\.\d", text)


def test_the_chance_of_winning_is_the_share_of_rival_bids_beaten(sale):
    table, html = sale
    header, *rows = tables(html)[0]
    assert header == ["worth", "advised offer", "markup", "chance of winning", "times logged"]
    worths, rivals = table.worth.values[::2], table.offer.values[1::2]
    for span, bid, markup, wins, _ in rows:
        low, high = map(number, span.split(" to "))
        met = rivals[(low <= worths) & (worths <= high)]
        assert number(wins) == pytest.approx(100 * np.mean(met < number(bid)), abs=1)
        assert number(bid) / high - 1 < number(markup) / 100 < number(bid) / low - 1


def test_one_auction_that_makes_the_gain_is_named():
    table = auction_table(60)
    table["offer"] = table.worth
    table.loc[20:21, ["worth", "offer"]] = [[4e6, 1e6], [2e6, 2e6]]  # Alder's only mistake
    data = auctions(table, rules="second_price")
    text = words(pplearn.log_page(pplearn.fit(data, "best_response")).html())
    assert re.search(r"\(number 11 of those kept, with worth 4,000,000\) made (all|9\d%)", text)
    # The mistake lost a profit of 2,000,000, which is more than the estimate of an average shows.
    assert "luckier than average" in text and f"earns {2e6 / 60:,.0f} more profit" in text


def test_two_failed_checks_give_their_one_remedy_once():
    table = auction_table(600).assign(appraisal=3e6)
    table.loc[600:, ["worth", "offer"]] *= [2, 1.5]
    data = auctions(table, scale="appraisal", me="Alder")
    text = words(pplearn.log_page(pplearn.fit(data)).html())
    assert text.count("differ between earlier and later") == 2
    assert text.count("keep only a recent stretch") == 1


def test_every_failed_check_stands_before_the_advice():
    table = auction_table(600)
    table.loc[600:, "offer"] *= 0.5
    text = words(pplearn.log_page(pplearn.fit(auctions(table, bins=4), "best_response")).html())
    assert text.index("Do not rely") < text.index("A check failed") < text.index("Bid about")
    assert "with this advice" not in text


def test_bids_that_would_lose_money_get_a_warning():
    result = pplearn.fit(auctions(auction_table(), bins=4, rules="all_pay"))
    assert result.estimate.high < 0  # an equilibrium's bids, against rivals who overbid
    text = words(pplearn.log_page(result).html())
    assert text.index("estimated to lose money") < text.index("Bid about")


def test_labels_in_any_script_reach_the_matrix_and_the_figure_as_text(recwarn):
    html = pplearn.log_page(pplearn.fit(kicks(), "cloning")).html()
    [(header, *rows)] = [table for table in tables(html) if "↓" in table[0][0]]
    paid = {(row[0], dive): row[at] for row in rows for at, dive in enumerate(header) if at}
    for kick, matching in zip(KICKS, DIVES, strict=True):
        for dive in DIVES:
            assert number(paid[kick, dive]) == (0.4 if dive == matching else 0.8)
    assert set(KICKS) <= set(labels(images(html)[0]))
    assert "goals_scored per round" in words(html)
    assert "<b>" not in html
    assert "<img src=http" not in html
    assert not [warning for warning in recwarn if "Glyph" in str(warning.message)]


def test_a_player_with_one_type_gets_no_curve(command, tmp_path):
    command("run", "--types", 1, "--actions", 3, "--episodes", 300, "--out", "run")
    _, panel = images((tmp_path / "run/report.html").read_text("utf-8"))
    assert {"auto", "equilibrium"} <= set(labels(panel))
    assert "private type" not in labels(panel)


def test_a_generated_auction_has_markups_chances_and_what_to_try_next():
    game = ppenvs.make_game("first_price", types=3, actions=5, objective="relative", reserve=0.2)
    result = pplearn.fit(ppenvs.generate(game, episodes=3000), "plug_in")
    html = pplearn.log_page(result).html()
    advised, _, to_try, *_ = tables(html)
    bids = np.linspace(0, 1, 5)
    beats_uniform = np.where(bids < 0.2, 0, (np.arange(5) + 0.5) / 5)
    rows = zip(advised[2:], (0.5, 1), result.policy.table[0, 1:], strict=True)
    for (_, _, markup, wins, _), value, chances in rows:
        assert number(markup) / 100 == pytest.approx(chances @ bids / value - 1, abs=1e-3)
        assert number(wins) / 100 == pytest.approx(chances @ beats_uniform, abs=0.05)
    _, (first, _) = result.next_behavior[0]
    assert to_try[-1][1].startswith(f"{bids[first.table[0, -1].argmax()]:.2f}")
    assert "layer 0" not in words(html)


def test_chances_of_winning_allow_for_contracts_of_many_sizes():
    rng = np.random.default_rng(0)
    values = np.repeat(rng.lognormal(10, 2, 400), 2) * rng.uniform(0.99, 1.01, 800)
    table = pd.DataFrame({"value": values, "bid": values * rng.uniform(0.6, 0.9, 800)})
    data = ppenvs.import_log(table, "bid", "value", group_size=2, rules="first_price", bins=12)
    result = pplearn.fit(data, "best_response")
    for row in Recommendation.of(result).rows(6)[1:-1]:
        beaten = (1 + number(row["markup"]) / 100 - 0.6) / 0.3
        assert number(row["chance of winning"]) / 100 == pytest.approx(beaten, abs=0.12)


def test_a_field_page_uses_the_files_names_and_warns_of_hopeless_bids():
    data = auctions(auction_table(100).assign(appraisal=3e6), scale="appraisal", me="Alder")
    summary = FieldSummary.of(pplearn.fit(data))
    assert "below your worth" in summary.headline()
    assert list(summary.guide_rows()[0])[:2] == ["your worth", "usual offer"]
    assert not summary.warnings()
    [warning] = FieldSummary.of(pplearn.fit(data, cost_rule=0.01)).warnings()
    assert "hardly ever win" in warning


def test_prices_in_moves_are_written_like_other_numbers():
    moves = Grid(["offer 0.3333333333", "offer 1", "pass", "bid 007"])
    assert prices(moves) == ["offer 0.33", "offer 1.00", "pass", "bid 007"]


@pytest.mark.parametrize(
    ("chances", "text"),
    [
        ([0.99, 0.01, 0, 0, 0, 0], "choose a."),
        ([0.3, 0.7, 0, 0, 0, 0], "choose at random among b (70%) and a (30%)."),
        ([1 / 6] * 6, "choose any, about equally often."),
        ([0.5] + [0.1] * 5, "d (10%) and others (20%)."),
    ],
)
def test_a_choice_accounts_for_all_its_probability(chances, text):
    assert choice(list("abcdef"), np.array(chances)).endswith(text)


@pytest.mark.parametrize(
    ("markups", "texts"),
    [
        ([-0.3, -0.2, -0.1], ["about 20.0% below your cost", "15.0% to 25.0% below it"]),
        ([-0.1, 0.02, 0.2], ["about 2.0% above your cost", "markup is -4.0% to 11.0%"]),
        ([0, 1e-9, np.nan], ["Bid about your cost in"]),
        ([-1, -1], ["Bid nothing in"]),
    ],
)
def test_the_usual_markup_in_words(markups, texts):
    names = Names(None, "contract", "cost", "bid", "profit", "auction")
    assert all(text in usual_markup(names, np.array(markups)) for text in texts)


def test_only_a_fit_has_a_report():
    with pytest.raises(ValueError, match="not a Dataset"):
        pplearn.log_page(kicks())


def test_a_year_beside_a_fraction_still_reads_as_a_year():
    assert context_label(Grid([[2019, 1234.5]]), 0) == "2019, 1,234.5"


def test_a_page_is_the_same_each_time():
    game = ppenvs.make_game("first_price", types=3, actions=3)
    result = pplearn.fit(ppenvs.generate(game, episodes=200), "cloning")
    assert pplearn.log_page(result).html() == pplearn.log_page(result).html()


@pytest.mark.parametrize(
    ("kind", "values", "texts"),
    [
        (Format.for_amounts, [24464.2, -4.505e6, -0.2], ["24,464", "-4,505,000", "0"]),
        (Format.for_amounts, [0.05191, 1e-17, np.nan], ["0.0519", "0.0000", "–"]),
        (Format.for_prices, [1e12, 12.345], ["1,000,000,000,000.000", "12.345"]),
        (Format.for_prices, [0, 1 / 7, 2 / 7], ["0.000", "0.143", "0.286"]),
        (Format.for_prices, [2e-7, 3e-7], ["0.0000002", "0.0000003"]),
        (Format.for_column, [0.25, 3.1e-4, 1e-16], ["0.25000", "0.00031", "0.00000"]),
    ],
)
def test_formats(kind, values, texts):
    assert list(map(kind(values), values)) == texts


def test_only_a_sure_thing_is_called_sure():
    assert list(map(chance, [0, 0.001, 0.5, 0.999, 1])) == ["0%", "<1%", "50%", ">99%", "100%"]


def threshold_log(rows=1500):
    """Going right pays where x is above 0.8, and the file is sorted by x."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": np.sort(rng.uniform(-1, 1, rows)) + 0.4})
    table["region"] = rng.choice(["north", "south"], rows)
    table[["move", "theirs"]] = rng.choice(["left", "right"], (rows, 2))
    table["gain"] = ((table.move == "right") == (table.x > 0.8)).astype(float)
    roles = {"context": ["x", "region"], "actions": ["move", "theirs"], "reward": ["gain", "loss"]}
    return table, ppenvs.import_log(table.assign(loss=0.0), types=[], **roles)


def test_advice_on_features_is_summed_up_over_the_whole_log(command):
    table, data = threshold_log()
    data.save("log")
    files = ["--report", "page.html", "--csv", "policy.csv"]
    printed = command("fit", "log", "--method", "best_response", *files)
    share = re.search(r"the advised move is left \(\d+%\) and right \((\d+)%\)", printed)[1]
    assert int(share) == pytest.approx(100 * (table.x > 0.8).mean(), abs=3)
    assert "pplearn inspect" not in printed and "gain per round" in printed

    html = Path("page.html").read_text("utf-8")
    header, *rows = tables(html)[0]
    assert header == ["x, region", "advised move"]
    places = [context.split(",")[0] for context, _ in rows]
    assert max(map(len, places)) <= 8
    quantiles = table.x.quantile((np.arange(len(rows)) + 0.5) / len(rows))
    assert list(map(float, places)) == pytest.approx(list(quantiles), abs=0.02)
    assert len(images(html)) == 1
    assert pd.read_csv("policy.csv").x.min() == pytest.approx(table.x.min())


def test_every_episode_is_said_only_of_advice_that_never_differs():
    game = ppenvs.make_game("random", types=3, actions=2)
    data = ppenvs.generate(game, episodes=200)
    data = data.take(np.flatnonzero(data.to_pandas().type_0 < 2))
    for last, episodes in [([1, 0], "every episode"), ([0, 1], "episodes like the logged ones")]:
        policy = ppenvs.TablePolicy(game.spec, 0, [[[1, 0], [1, 0], last]])
        result = pplearn.fit(data, lambda data, player, seed, policy=policy: policy)
        assert Recommendation.of(result).lead().startswith(f"In {episodes}, choose")


def test_a_sorted_log_gives_the_chances_of_a_shuffled_one(monkeypatch):
    monkeypatch.setattr("pplearn.report.logged.SAMPLED_ROWS", 1500)
    monkeypatch.setattr("pplearn.report.auction.MOST_RIVALS", 300)
    bids = np.random.default_rng(0).integers(1, 9, (3000, 2))
    table = pd.DataFrame(bids, columns=["a", "b"]).assign(x=10, y=10).sort_values("b")
    roles = {"actions": ["a", "b"], "types": ["x", "y"], "keep_copies": True}
    data = ppenvs.import_log(table, rules="first_price", **roles)
    policy = ppenvs.TablePolicy(data.spec, 0, (data.spec.actions[0].values == 4)[None, None] * 1.0)
    [row] = Recommendation.of(pplearn.fit(data, lambda data, player, seed: policy)).rows(5)
    assert number(row["chance of winning"]) == pytest.approx(100 * 3.5 / 8, abs=5)


def test_a_total_is_no_alarm_and_a_contract_is_known_by_its_row(tmp_path):
    rng = np.random.default_rng(0)
    size = rng.uniform(1e4, 2e4, 120).round()
    size[110] *= 1000
    table = pd.DataFrame({"Sale": "lot", "Size": size, "Our value": 2 * size})
    table["Our bid"] = (size * rng.uniform(1.7, 1.9, 120)).round()
    table["Rival"] = (size * rng.uniform(1.0, 1.9, 120)).round()
    table.loc[110, "Rival"] = size[110]
    path = tmp_path / "sales.csv"
    path.write_text(f"Sales\n\n{table.to_csv(index=False)}Total,{size.sum()},,,\n")
    roles = {"actions": "Our bid", "types": "Our value", "price": "Rival", "scale": "Size"}
    result = pplearn.fit(ppenvs.import_log(path, rules="first_price", **roles))
    page = pplearn.log_page(result)
    assert not page.notices and "Left out 1 of the file's 121 rows" in page.subtitle
    text = words(page.html())
    assert "One contract, in row 114," in text and "below “Our value”" in text
