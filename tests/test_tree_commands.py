"""The commands and reports, on games and logs of several moves."""

import json

import numpy as np
import pandas as pd
import pytest
from report_logs import images, labels

import ppenvs
import pplearn
from pplearn.cli import main
from pplearn.report.log import log_page


def command(capsys, *words):
    assert not main([*map(str, words), "--json"])
    return json.loads(capsys.readouterr().out)


def test_run_does_the_whole_job_for_bargaining(tmp_path, capsys):
    sizes = ["--types", 2, "--actions", 3, "--episodes", 2000]
    facts = command(capsys, "run", "bargaining", *sizes, "--out", tmp_path)
    gaps = {row["learner"]: row["nash_conv"] for row in facts["learners"]}
    assert facts["objective"] == "profit"
    assert gaps["auto"] < 0.05 * gaps["cloning"]
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "Who offers and accepts what" in page
    assert "the buyer's value" in labels(images(page)[2])
    assert ppenvs.load_policy(tmp_path / "policy.npz").player == 0


def test_fit_and_inspect_take_a_log_of_poker(tmp_path, capsys):
    folder, table = tmp_path / "log", tmp_path / "policy.csv"
    ppenvs.generate("kuhn", folder, 3000)
    options = ["--player", 1, "--csv", table, "--report", tmp_path / "report.html"]
    assert command(capsys, "fit", folder, *options)["outside_support"] == 0
    rows = pd.read_csv(table).set_index(["type", "so far", "action"]).probability
    assert rows["king", "they: bet", "bet"] == 1  # a king always calls
    assert rows["jack", "they: pass", "bet"] == pytest.approx(1 / 3, abs=0.1)

    facts = command(capsys, "inspect", folder)
    assert (facts["leaves"], facts["leaves_seen"]) == (30, 30)
    assert not facts["certificate"]["trivial"]


def offers(count=400):
    """Sellers who ask a little over their cost, and buyers who take any gain or else counter."""
    rng = np.random.default_rng(0)
    rows = []
    for talk in range(count):
        cost, value = rng.choice([20, 40]), rng.choice([50, 90])
        ask = cost + rng.choice([10, 30])
        rows.append((talk, "seller", ask, ask < value, cost, value, talk // 4))
        if ask >= value:
            rows.append((talk, "buyer", 30, cost < 30, cost, value, talk // 4))
    return pd.DataFrame(rows, columns=["talk", "side", "price", "yes", "cost", "value", "shop"])


@pytest.mark.parametrize("cluster", [None, "shop"])
def test_imported_offers_are_paid_by_their_rules_and_say_why_nothing_is_certified(cluster):
    columns = {"episode": "talk", "player": "side", "types": ["cost", "value"], "cluster": cluster}
    settings = {"discount": 0.9}
    data = ppenvs.import_log(
        offers(), rules="bargaining", actions=["price", "yes"], settings=settings, **columns
    )
    result = pplearn.fit(data)
    assert "table of offers" in result.certificate.reason
    assert result.estimate.low < result.estimate.value < result.estimate.high
    # The last answer takes every gain and no loss, even at prices that no buyer was seen to offer.
    own = data.protocol().tree.information[0]
    last = np.flatnonzero(own.steps == 2)
    prices = own.layout.split_events(own.view(last).events[:, 1])[1]["action"]
    gains = data.protocol().prices[prices] - data.type_values[0][own.types[last]]
    np.testing.assert_allclose(result.policy.table[0, last, -1], gains > 0)
    if cluster:
        assert "Who offers and accepts what" in log_page(result).html()
