"""A table of offers, imported as a log of bargaining."""

import numpy as np
import pandas as pd
import pytest

import ppenvs

ROLES = {
    "rules": "bargaining",
    "episode": "talk",
    "player": "side",
    "actions": ["price", "accepted"],
    "types": ["cost", "value"],
}
OFFERS = pd.DataFrame(
    [
        ("a", 1, "Seller", 90, "no", 20, 80),
        ("a", 2, "Buyer", 50, "yes", 20, 80),
        ("b", 1, "Seller", 70, "yes", 40, 100),
        ("c", 1, "Seller", 90, "no", 40, 80),
        ("d", 1, "Seller", 90, "no", 20, 100),
        ("d", 2, "Buyer", 50, "no", 20, 100),
        ("d", 3, "Seller", 70, "no", 20, 100),
    ],
    columns=["talk", "round", "side", "price", "accepted", "cost", "value"],
)


def imported(table=OFFERS, **options):
    return ppenvs.import_log(table, **(ROLES | options))


def test_a_small_table_gives_the_steps_and_profits_worked_out_by_hand():
    data = imported(settings={"discount": 0.5})
    frame = data.to_pandas()
    assert data.action_values[0].tolist() == ["offer 50", "offer 70", "offer 90", "pass", "accept"]
    movers = np.where(frame.step % 2, frame.action_1, frame.action_0)
    assert movers.tolist() == [2, 0, 4, 1, 4, 2, 3, 2, 0, 1, 3]
    totals = frame.groupby("episode")[["reward_0", "reward_1"]].sum()
    assert totals.to_numpy().tolist() == [[15, 15], [30, 30], [0, 0], [0, 0]]
    assert data.provenance.rules.settings["rounds"] == 3


def as_offers(data):
    """A generated log as its users would have written it down."""
    protocol = data.protocol()
    rows = []
    for row in data.to_pandas().itertuples():
        mover = protocol.mover(row.step)
        action = (row.action_0, row.action_1)[mover]
        types = data.type_values[0][row.type_0], data.type_values[1][row.type_1]
        if action < protocol.passes:
            side = ("seller", "buyer")[mover]
            rows.append([row.episode, row.step, side, protocol.prices[action], False, *types])
        elif action == protocol.accepts:
            rows[-1][4] = True
    return pd.DataFrame(rows, columns=OFFERS.columns)


@pytest.mark.parametrize(
    "protocol", [{}, {"first": "buyer"}, {"offers": "seller"}, {"offers": "buyer"}]
)
def test_a_generated_log_comes_back_from_its_shuffled_offers(protocol, tmp_path):
    game = ppenvs.make_game("bargaining", types=3, actions=3, rounds=3, **protocol)
    generated = ppenvs.generate(game, episodes=300)
    table = as_offers(generated).sample(frac=1, random_state=0)
    table.sort_values("talk", kind="stable").to_csv(tmp_path / "offers.csv", index=False)
    data = imported(tmp_path / "offers.csv", step="round", settings={"discount": 0.9})
    data = ppenvs.load_dataset(data.save(tmp_path / "log").path)
    expected = generated.take(table.talk.unique())
    for name, array in expected.to_arrays().items():
        np.testing.assert_allclose(data.anonymous().to_arrays()[name], array, atol=1e-6)


def test_other_ways_of_writing_the_table_give_the_same_log():
    moves = pd.DataFrame(
        [
            ("a", "Seller", 90, "offer", 20),
            ("a", "Buyer", 50, "counter", 80),
            ("a", "Seller", 50, "accept", 20),
            ("b", "Seller", 70, "offer", 40),
            ("b", "Buyer", None, "accept", 100),
            ("c", "Seller", 90, "offer", 40),
            ("c", "Buyer", 90, "reject", 80),
            ("d", "Seller", 90, "offer", 20),
            ("d", "Buyer", 50, "offer", 100),
            ("d", "Seller", 70, "offer", 20),
        ],
        columns=["talk", "side", "price", "accepted", "limit"],
    )
    numbered = OFFERS.replace({"Seller": "1", "Buyer": "2", "yes": "1", "no": None})
    as_floats = OFFERS.assign(accepted=np.where(OFFERS.accepted == "yes", 1.0, np.nan))
    timed = OFFERS.assign(when=[f"2024-03-{day + 12} 09:00" for day in OFFERS["round"]])
    for data in (
        imported(moves, types="limit"),
        imported(types=["value", "cost"]),
        imported(numbered, buyer="2"),
        imported(as_floats, actions="price", won="accepted"),
        imported(timed.iloc[[1, 0, 2, 3, 6, 4, 5]], date="when"),
    ):
        pd.testing.assert_frame_equal(data.to_pandas(), imported().to_pandas())


def test_amounts_are_binned_but_paid_as_they_were_logged():
    rng = np.random.default_rng(0)
    costs, values = rng.uniform(0, 500, 400), rng.uniform(500, 1000, 400)
    table = pd.DataFrame({"cost": costs, "value": values, "price": (costs + values) / 2})
    table = table.assign(talk=range(400), side="buyer", accepted=True, day=np.arange(400) // 40)
    data = imported(table, cluster="day", bins={"price": 5})
    assert [len(own) for own in (*data.type_values, data.protocol().prices)] == [8, 8, 5]
    totals = data.to_pandas().groupby("episode").reward_0.sum()
    np.testing.assert_allclose(totals, (values - costs) / 2)
    assert data.clusters().tolist() == table.day.tolist()


def changed(row, **cells):
    table = OFFERS.astype(object)
    for name, value in cells.items():
        table.loc[row - 1, name] = value
    return table


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (changed(1, accepted="yes"), {}, "row 2 comes after"),
        (changed(2, accepted="maybe"), {}, "'maybe' in row 2"),
        (changed(6, side="Seller"), {}, "row 6 is a side's second offer"),
        (changed(3, side="Buyer"), {}, "two games"),
        (changed(3, cost=None), {}, "row 3 begins .* a cost is missing"),
        (changed(6, price=None), {}, "row 5 begins .* a price is missing"),
        (changed(1, cost=21), {}, "row 1 has another cost"),
        (pd.concat([OFFERS, OFFERS[3:4]]), {"step": "round"}, "repeats the round"),
        (OFFERS.rename(columns={"cost": "y", "value": "x"}), {"types": ["x", "y"]}, "swapped"),
        (OFFERS.replace({"Seller": "A", "Buyer": "B"}), {}, "say with buyer"),
        (OFFERS, {"settings": {"rounds": 2}}, "has 3 offers"),
        (OFFERS, {"settings": {"reserve": 2}}, "reserve"),
        (OFFERS, {"actions": "price"}, "whether it was accepted"),
        (OFFERS, {"context": "round"}, "takes no context"),
    ],
)
def test_a_table_that_could_mislead_is_refused(table, options, message):
    with pytest.raises(ValueError, match=message):
        imported(table, **options)


def test_what_is_left_out_is_counted():
    data = imported(changed(3, side="Buyer"), settings={"first": "seller"})
    assert (len(data), data.provenance.imports[0].dropped[0].count) == (3, 1)
    data = imported(changed(3, cost=None), drop_incomplete=True)
    assert (len(data), data.provenance.imports[0].gaps) == (3, {"cost": 1})


def test_the_command_imports_offers(command):
    OFFERS.to_csv("offers.csv", index=False)
    roles = "--episode talk --player side --step round --actions price accepted --types cost value"
    settings = "--rules bargaining --set discount=0.5 --set first=seller --set rounds=4"
    text = command("import", "offers.csv", *roles.split(), *settings.split())
    assert "2 negotiations end in a deal" in text
    assert ppenvs.load_dataset("offers-data").protocol().rounds == 4
