"""The files of z-Tree and oTree give the dataset of a plain table with a row for each player."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

import ppenvs

RULES = {"types": "value", "actions": "bid", "rules": "first_price"}


@pytest.fixture(scope="module")
def plain():
    rng = np.random.default_rng(0)
    rows = []
    for session, period in product([1, 2], range(1, 12)):
        for place, subject in enumerate(rng.permutation(6) + 1):
            value = rng.integers(10, 60)
            rows.append((session, period, place // 2 + 1, subject, value, value // 2 + 0.5))
    return pd.DataFrame(rows, columns=["session", "period", "group", "subject", "value", "bid"])


def episodes(data):
    """The pairs of values and bids, in no order."""
    rows = data.to_pandas()
    seats = [
        zip(
            data.type_values[seat][rows[f"type_{seat}"]],
            data.action_values[seat][rows[f"action_{seat}"]],
            strict=True,
        )
        for seat in range(2)
    ]
    return sorted(map(sorted, zip(*seats, strict=True)))


def expected(plain):
    return episodes(ppenvs.import_log(plain, episode=["session", "period", "group"], **RULES))


def ztree_rows(plain, tables=("subjects",)):
    rows = [["240131_0900", 1, "subjects", "Period", "Subject", "Risk"]]
    rows += [["240131_0900", 1, "subjects", 1, subject, 3] for subject in range(70)]
    for (session, period), block in plain.groupby(["session", "period"]):
        prefix = ["240131_0900", session + 1]
        rows += [[*prefix, "globals", "Period", "NumPeriods"], [*prefix, "globals", period, 11]]
        titles = ["period", "subject", "group", "value", "bid"]
        titles[3:] = titles[3:][:: 1 if session == 1 else -1]
        for table in tables:
            rows.append([*prefix, table, *map(str.capitalize, titles)])
            ordered = block.sort_values("subject")[titles]
            rows += [[*prefix, table, *cells] for cells in ordered.itertuples(index=False)]
    return rows


def write_text(rows, path):
    path.write_text("".join("\t".join(map(str, row)) + "\r\n" for row in rows))
    return path


def test_ztree(plain, tmp_path):
    options = RULES | {"episode": ["Period", "Group"], "player": "Subject"}
    text = write_text(ztree_rows(plain), tmp_path / "session.xls")
    sheet = pd.DataFrame(map(pd.Series, ztree_rows(plain)))
    sheet.to_excel(tmp_path / "session.xlsx", header=False, index=False)
    for path in (text, tmp_path / "session.xlsx"):
        assert episodes(ppenvs.import_log(path, **options)) == expected(plain)
    second = ppenvs.import_log(text, **options, where={"Treatment": 3})
    assert episodes(second) == expected(plain[plain.session == 2])

    twice = write_text(ztree_rows(plain, ("subjects", "contracts")), tmp_path / "twice.xls")
    with pytest.raises(ValueError, match="choose one with sheet"):
        ppenvs.import_log(twice, **options)
    assert episodes(ppenvs.import_log(twice, **options, sheet="contracts")) == expected(plain)


def otree_table(plain):
    fields = {"value": "player.value", "bid": "player.bid", "group": "group.id_in_subsession"}
    wide = plain.pivot(index=["session", "subject"], columns="period", values=list(fields))
    wide.columns = [f"auction.{period}.{fields[name]}" for name, period in wide.columns]
    wide = wide.rename_axis(["session.code", "participant.id_in_session"]).reset_index()
    return wide.assign(**{"survey.1.player.age": 20, "auction.12.player.bid": np.nan})


@pytest.mark.parametrize(
    "names",
    [
        {"episode": "group.id_in_subsession"},
        {"episode": ["session.code", "round", "group"], "player": "participant.id_in_session"},
        {"episode": ["round_number", "id_in_subsession"], "actions": "auction.player.bid"},
        {"group_size": 2, "actions": "player.bid", "types": "player.value"},
    ],
)
def test_otree(plain, names):
    assert episodes(ppenvs.import_log(otree_table(plain), **RULES | names)) == expected(plain)


def test_otree_files(plain, tmp_path):
    wide = otree_table(plain)
    wide.to_csv(tmp_path / "all_apps_wide.csv", index=False)
    wide.to_excel(tmp_path / "all_apps_wide.xlsx", index=False)
    for source in tmp_path.iterdir():
        data = ppenvs.import_log(source, **RULES, episode=["session.code", "round", "group"])
        assert episodes(data) == expected(plain)


def test_one_round_of_otree_keeps_its_own_titles(plain):
    names = {"types": "auction.2.player.value", "actions": "auction.2.player.bid"}
    key = ["session.code", "auction.2.group.id_in_subsession"]
    data = ppenvs.import_log(
        otree_table(plain), **RULES | names, episode=key, player="participant.id_in_session"
    )
    assert episodes(data) == expected(plain[plain.period == 2])
