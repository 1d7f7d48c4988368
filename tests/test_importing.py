import numpy as np
import pandas as pd
import pytest

import ppenvs
from ppenvs.core import limits

WIDE = {
    "actions": ["bid_a", "bid_b"],
    "types": ["value_a", "value_b"],
    "context": "market",
    "reward": "margin",
}
LONG = {
    "actions": "bid",
    "types": "value",
    "episode": ["session", "round"],
    "player": "firm",
    "rules": "first_price",
}
CLEAN = """market,value_a,value_b,bid_a,bid_b,margin
Italy,10.5,2000,7,1500,-1.25
NA,20.5,1000,9,500,0.5
Italy,10.5,1000,9,500,2
"""


@pytest.fixture
def wide(tmp_path):
    (tmp_path / "clean.csv").write_text(CLEAN)
    return pd.read_csv(tmp_path / "clean.csv", keep_default_na=False)


@pytest.fixture
def long():
    """Two sessions of two rounds. The first auction is a tie."""
    keys = {"session": [1] * 4 + [2] * 4, "round": [1, 1, 2, 2] * 2, "firm": ["B", "A"] * 4}
    return pd.DataFrame(keys | {"value": [8, 6, 5, 9, 7, 3, 4, 6], "bid": [4, 4, 3, 6, 5, 2, 1, 3]})


def same(first, second):
    return first.spec == second.spec and first.to_pandas().equals(second.to_pandas())


def receipt(data):
    return data.header.details["receipt"]


def test_one_row_an_episode(wide, tmp_path):
    data = ppenvs.import_log(wide, **WIDE, reward_range=(-2, 3)).save(tmp_path / "data")
    assert data.context_values.tolist() == ["Italy", "NA"]
    assert data.type_values[0].tolist() == [10.5, 20.5]
    assert data.action_values[1].tolist() == [500, 1500]
    assert data.to_pandas().iloc[0].tolist() == [0, 0, 1, 0, 1, -1.25, 1.25]
    assert (
        data.zero_sum
        and data.spec.reward_ranges == ((-2, 3), (-3, 2))
        and not data.spec.deterministic
    )
    assert not ppenvs.import_log(wide, **WIDE).spec.range_declared


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        "Auctions, 2024\n\n" + CLEAN.replace("\nNA", "\n\n,,,,,\nNA"),
        CLEAN.replace("market,value_a", " Market ,VALUE A").replace("Italy", "Italy ", 1),
        CLEAN.replace("\nNA", "\n" + CLEAN.splitlines()[0] + "\nNA"),
        CLEAN.replace("2000", '"$2,000.00"').replace("-1.25", "(1.25)"),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(wide, tmp_path, text):
    (tmp_path / "saved.csv").write_bytes(text.encode())
    assert same(ppenvs.import_log(tmp_path / "saved.csv", **WIDE), ppenvs.import_log(wide, **WIDE))


def test_other_formats(wide, tmp_path):
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        pd.DataFrame({"notes": ["see the next sheet"]}).to_excel(book, sheet_name="Notes")
        wide.to_excel(book, sheet_name="Bids", startrow=2)
    wide.to_stata(tmp_path / "log.dta")
    wide.to_parquet(tmp_path / "log.parquet")
    for suffix in ("xlsx", "dta", "parquet"):
        assert same(
            ppenvs.import_log(tmp_path / f"log.{suffix}", **WIDE), ppenvs.import_log(wide, **WIDE)
        )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(".", "").replace("2000", '"2,000"'), "'2,000' in row 2 .* set decimal"),
        (CLEAN.replace("2000", "2,000"), "row 2 has more cells"),
        (
            CLEAN.replace("1500", "about 1500").replace("9,500,2", "9,600,2"),
            "row 2 has 'about 1500'",
        ),
        (
            CLEAN.replace("7,1500", ",1500"),
            r"'bid_a' is missing in 1 row\(s\) \(2\).*drop_incomplete",
        ),
        (CLEAN.replace("Italy", "ITALY", 1), "'ITALY' in row 2 and 'Italy' in row 4"),
        (CLEAN.replace("margin", "margins"), "no column 'margin'; the closest are 'margins'"),
        (CLEAN.replace("market", "bid_a,market"), "both called 'bid_a'"),
        (CLEAN.replace("Italy", "Côte"), "not utf-8 text"),
        (CLEAN.splitlines()[0], "no rows"),
        ("", "empty"),
    ],
)
def test_an_ambiguous_file_gets_a_message_that_names_the_cause(tmp_path, text, cause):
    (tmp_path / "saved.csv").write_bytes(text.encode("cp1252"))
    with pytest.raises(ValueError, match=cause):
        ppenvs.import_log(tmp_path / "saved.csv", **WIDE)


def test_options_settle_what_is_ambiguous(wide, tmp_path):
    (tmp_path / "saved.csv").write_bytes(
        CLEAN.replace("2000", '"2,000"').replace("NA", "Côte").encode("cp1252")
    )
    data = ppenvs.import_log(
        tmp_path / "saved.csv", **WIDE, decimal=".", encoding="cp1252", labels="bid_a"
    )
    assert data.type_values[1].tolist() == [1000, 2000]
    assert data.context_values.tolist() == ["Côte", "Italy"] and data.action_values[0].tolist() == [
        "7",
        "9",
    ]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"reward_range": (-1, 3)}, "-1.25 in row 1, outside reward_range"),
        ({"rules": "first_price"}, "either reward .* or rules"),
        ({"deterministic": True, "bins": 1}, "never deterministic"),
        ({"deterministic": True, "types": [], "context": None}, "not deterministic: row 3"),
        ({"reward": "market"}, "rewards must be numbers"),
        ({"bins": {"market": 2}}, "cannot be binned"),
        ({"bins": {"bid_a": [0, 5, 8]}}, "beyond its bins"),
    ],
)
def test_arguments_that_the_log_contradicts(wide, options, cause):
    with pytest.raises(ValueError, match=cause):
        ppenvs.import_log(wide, **WIDE | options)


def test_input_past_the_limit_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_FILE_BYTES", 10)
    (tmp_path / "large.csv").write_bytes(b"\xff" * 11)
    with pytest.raises(ppenvs.TooLargeError, match="over the limit"):
        ppenvs.import_log(tmp_path / "large.csv", **WIDE)


@pytest.mark.parametrize(
    ("rules", "options", "expected"),
    [
        ("first_price", {}, [[1, 2], [3, 0], [0, 2], [3, 0]]),
        ("first_price", {"settings": {"reserve": 5}}, [[0, 0], [3, 0], [0, 2], [0, 0]]),
        ("first_price", {"objective": "relative"}, [[-1, 1], [3, -3], [-2, 2], [3, -3]]),
        ("second_price", {}, [[1, 2], [6, 0], [0, 5], [5, 0]]),
        ("all_pay", {}, [[-1, 0], [3, -3], [-2, 2], [3, -1]]),
        ("procurement", {}, [[-1, -2], [0, -2], [-1, 0], [0, -3]]),
        ("double_auction", {}, [[2, -4], [4.5, -0.5], [0, 0], [4, -2]]),
    ],
)
def test_rules_pay_in_the_logs_own_currency(long, tmp_path, rules, options, expected):
    data = ppenvs.import_log(
        long.iloc[[0, 3, 4, 7, 1, 2, 6, 5]], **LONG | {"rules": rules} | options
    )
    assert (
        data.save(tmp_path / "data").to_pandas()[["reward_0", "reward_1"]].to_numpy().tolist()
        == expected
    )
    assert receipt(data)["seats"] == ["A", "B"] and data.spec.deterministic


def test_episode_keys(long):
    by_size = ppenvs.import_log(long, **LONG | {"episode": None, "group_size": 2})
    assert same(by_size, ppenvs.import_log(long, **LONG))
    for options, cause in [
        ({"episode": "round"}, r"key \(round\) is ambiguous: firm B is in rows 1, 5"),
        ({"episode": "round", "player": None}, "may be ambiguous: row 5"),
        ({"episode": None, "group_size": 3}, "do not divide"),
        ({"episode": None, "group_size": 4}, "are not episodes"),
        ({"context": "value"}, "differs within an episode"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ppenvs.import_log(long, **LONG | options)
    with pytest.raises(ValueError, match=r"mixed sizes.*group_size"):
        ppenvs.import_log(long[1:], **LONG | {"rules": "lottery"})


def test_seats_when_the_players_change(long):
    ours = ppenvs.import_log(long.assign(firm=["Us", "A", "Us", "Z"] * 2), **LONG)
    assert receipt(ours)["seats"][0] == "Us" and not ours.spec.symmetric
    assert ours.type_values[0][ours.to_pandas()["type_0"]].tolist() == [8, 5, 7, 4]
    assert ppenvs.import_log(long.assign(firm=range(8)), **LONG).spec.symmetric


def test_the_receipt_accounts_for_every_row(long):
    extra = [{}, {"session": 3, "round": 1, "firm": "A", "value": 1, "bid": 1}]
    messy = pd.concat([long.assign(bid=long["bid"].mask(long.index == 2)), pd.DataFrame(extra)])
    messy["part"] = ["practice"] * 2 + ["main"] * 6 + [None, "main"]
    data = ppenvs.import_log(
        messy, **LONG, where={"part": "main"}, group_size=2, drop_incomplete=True
    )
    assert {drop["reason"]: drop["rows"] for drop in receipt(data)["dropped"]} == {
        "blank in every column used": [[9, 9]],
        "left out because part is not main": [[1, 2]],
        "in groups of another size than 2": [[10, 10]],
        "in an episode with no bid": [[3, 4]],
    }
    assert (receipt(data)["rows_read"], receipt(data)["rows_kept"], len(data)) == (10, 4, 2)


def test_bins_are_used_again_on_raw_values(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).lognormal(size=(3000, 5)), columns=list("xyabc"))
    frame["region"] = ["north", "south"] * 1500
    options = {
        "actions": ["a", "b"],
        "types": ["x", "y"],
        "context": ["region", "c"],
        "reward": "a",
    }
    with pytest.raises(ValueError, match=r"3,000 distinct values.*set bins"):
        ppenvs.import_log(frame, **options)
    data = ppenvs.import_log(
        frame, **options, bins={"x": 6, "y": 6, "a": 5, "b": [0, 1, 99], "c": 3}
    )
    data = data.save(tmp_path / "data")
    rows = data.to_pandas()
    assert data.spec.shape == (6, 6, 6, 5, 2) and rows["raw_type_0"].equals(frame["x"])
    assert (
        rows["type_0"].tolist()
        == (np.digitize(frame["x"], receipt(data)["bins"]["x"][1:-1])).tolist()
    )
    assert rows["type_0"].value_counts().min() > 400
    for row, logged in zip(frame[:100].itertuples(), rows.itertuples(), strict=False):
        assert data.spec.types[0].code(row.x) == logged.type_0
        assert data.spec.contexts.code((row.region, row.c)) == logged.context


def test_the_command_prints_a_receipt_and_keeps_what_is_there(command, long):
    long.to_csv("log.csv", index=False)
    columns = "--actions bid --types value --player firm --episode session round"
    words = ["import", "log.csv", *columns.split(), "--rules", "first_price"]
    assert "Read 8 rows and kept 4" in command(
        *words, "--where", "session=2", "--bins", "bid=0,3,6"
    )
    assert "already holds a dataset" in command(*words, fails=True)
    assert (
        command(*words, "--overwrite", "--json")["episodes"]
        == len(ppenvs.load_dataset("log-data"))
        == 4
    )
