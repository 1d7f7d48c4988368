"""A file as people save it gives the clean file's result, or a message that names the cause."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import ppenvs

WIDE = {"actions": ["bid_a", "bid_b"], "types": ["value_a", "value_b"], "rules": "first_price"}
LONG = {"actions": "bid", "types": "value", "episode": "auction", "rules": "first_price"}


@pytest.fixture
def wide():
    values = np.random.default_rng(0).integers(10, 99, (40, 2))
    columns = WIDE["types"] + WIDE["actions"]
    return pd.DataFrame(np.hstack([values, values - 5]), columns=columns)


@pytest.fixture
def long(wide):
    values = wide[WIDE["types"]].to_numpy().ravel()
    keys = {"auction": np.arange(80) // 2, "firm": ["A", "B"] * 40}
    return pd.DataFrame(keys | {"value": values, "bid": values - 5})


@pytest.fixture
def read(tmp_path):
    def import_text(text, name="log.csv", saved_as="utf-8", **options):
        (tmp_path / name).write_bytes(text.encode(saved_as))
        return ppenvs.import_log(tmp_path / name, **options)

    return import_text


def same(first, second):
    return first.spec == second.spec and first.to_pandas().equals(second.to_pandas())


def dropped(data):
    return {drop["reason"]: drop["rows"] for drop in data.header.details["receipt"]["dropped"]}


@pytest.mark.parametrize("first_rows", [0, 200])
@pytest.mark.parametrize(
    ("separator", "ambiguous", "telling"),
    [("\t", "1.200", "1.050,50"), (";", "1,200", "1,050.50"), (",", "1.200", '"7,5"')],
)
def test_a_file_has_one_decimal_mark(read, separator, ambiguous, telling, first_rows):
    rows = [["a", "b"], *[["5", "6"]] * first_rows, [ambiguous, telling]]
    text = "\n".join(map(separator.join, rows))
    data = read(text, actions=["a", "b"], types=[], reward="b")
    assert data.action_values[0].max() == 1200


def test_a_column_that_is_not_imported_may_show_the_decimal_mark(read):
    options = {"actions": ["a", "b"], "types": [], "reward": "b"}
    assert read("a\tb\tc\n1.200\t3\t1.050,50", **options).action_values[0] == [1200]
    assert read('a,b,c\n1.125,3,"1,2"', **options).action_values[0] == [1.125]
    with pytest.raises(ValueError, match=r"'1\.200' in row 2 may be in thousands"):
        read("a\tb\n1.200\t3\n950\t4", **options)
    with pytest.raises(ValueError, match=r"'7,5' in row 2, but the decimal mark is '\.'"):
        read("a;b\n1.5;7,5", **options)


def test_a_cell_that_is_a_number_is_never_parsed(tmp_path):
    options = {"actions": ["a", "b"], "types": [], "reward": "b"}
    pd.DataFrame({"a": [1.125, "7,5"], "b": [1, 2]}).to_excel(tmp_path / "log.xlsx")
    decimals = pd.DataFrame({"a": [Decimal("1.125"), Decimal("7.500")], "b": [1, 2]})
    decimals.to_parquet(tmp_path / "log.parquet")
    for source in (tmp_path / "log.xlsx", tmp_path / "log.parquet", decimals):
        assert ppenvs.import_log(source, **options).action_values[0].tolist() == [1.125, 7.5]


@pytest.mark.parametrize(
    "names",
    [("01234", "1234"), ("1.1", "1.10"), ("1234567890123456789", "1234567890123456790")],
)
@pytest.mark.parametrize("late", [False, True])
def test_keys_are_read_as_written(read, wide, tmp_path, names, late):
    zones = [names[1]] * 119 + [names[0]] if late else list(names) * 60
    table = pd.concat([wide, wide + 1, wide + 2]).assign(zone=zones)
    table.to_excel(tmp_path / "log.xlsx")
    text = table.to_csv(index=False)
    for data in (
        read(text, **WIDE, context="zone"),
        read(text + "\n\n", **WIDE, context="zone"),
        ppenvs.import_log(table, **WIDE, context="zone"),
        ppenvs.import_log(tmp_path / "log.xlsx", **WIDE, context="zone"),
    ):
        assert data.context_values.tolist() == list(names)
    assert len(read(text, **WIDE, where={"zone": names[0]})) == zones.count(names[0])


def test_long_identifiers_stay_apart(read, long, tmp_path):
    clean = ppenvs.import_log(long, **LONG)
    long["auction"] += 1234567890123456789
    assert same(read(long.to_csv(index=False).replace("\n", "\n\n", 2), **LONG), clean)
    with_blank = long.convert_dtypes().reindex(range(81))
    with_blank.to_parquet(tmp_path / "log.parquet")
    assert same(ppenvs.import_log(tmp_path / "log.parquet", **LONG), clean)
    with pytest.raises(ValueError, match="too long for a float"):
        ppenvs.import_log(long.astype({"auction": float}), **LONG)


def test_a_context_of_plain_numbers_stays_numbers(read, wide):
    text = wide.assign(size=["1.5", "2", "2.0", "10"] * 10).to_csv()
    assert read(text, **WIDE, context="size").context_values.tolist() == [1.5, 2, 10]


@pytest.mark.parametrize("label", ["Total", "", "Alles zusammen"])
def test_totals_are_dropped_on_the_receipt(read, wide, label):
    clean = ppenvs.import_log(wide, **WIDE)

    def summed(part):
        return part.sum().to_frame(label).T

    halves = [wide[:20], summed(wide[:20]), wide[20:], summed(wide[20:])]
    for parts, rows in [
        ([wide, summed(wide)], [[42, 42]]),
        ([summed(wide), wide], [[2, 2]]),
        ([*halves, summed(wide)], [[22, 22], [43, 44]]),
    ]:
        data = read(pd.concat(parts).to_csv(), **WIDE)
        assert same(data, clean)
        assert dropped(data) == {"totals or means of other rows": rows}


def test_a_footer_is_dropped_but_a_firm_called_total_is_not(read, wide, long):
    footer = wide.agg(["sum", "mean"]).set_axis(["TOTAL:", "Average"])
    assert len(read(pd.concat([wide, footer]).to_csv(), **WIDE)) == 40
    assert len(read(long.to_csv(index=False) + "Total,,1,2\n", **LONG)) == 40
    firms = long.replace({"firm": {"B": "Total"}}).set_index("firm")
    assert not dropped(read(firms.to_csv(), **LONG, player="firm"))


@pytest.mark.parametrize("closed", [4, 30])
@pytest.mark.parametrize("place", [0, 4])
def test_a_stray_quote_swallows_no_rows(read, wide, closed, place):
    wide.insert(place, "note", "fine")
    wide.loc[3, "note"] = "<6 pipe"
    wide.loc[closed, "note"] = "pipe 8>"
    text = wide.to_csv(index=False)
    with pytest.raises(ValueError, match="a quote opens in row 5, column 'note'"):
        read(text.replace("<", '"').replace(">", '"'), **WIDE)
    wide.loc[3, "note"] = "Acme, Inc.\nHigh Street, Leeds, Yorkshire, England"
    assert len(read(wide.to_csv(index=False), **WIDE)) == 40


def test_two_currencies_stop_the_import(long, tmp_path):
    written = long.assign(value="$" + long.value.astype(str), bid=long.bid.astype(str) + " €")
    with pytest.raises(ValueError, match=r"€ in 'bid' and \$ in 'value'"):
        ppenvs.import_log(written, **LONG)
    titled = long.rename(columns={"value": "value_usd", "bid": "bid (€)"})
    with pytest.raises(ValueError, match="mixes currencies"):
        ppenvs.import_log(titled, **LONG | {"types": "value_usd", "actions": "bid (€)"})
    with pd.ExcelWriter(tmp_path / "log.xlsx") as book:
        long.to_excel(book, index=False)
        book.sheets["Sheet1"]["C2"].number_format = '"$"#,##0'
        book.sheets["Sheet1"]["D2"].number_format = "#,##0 [$€-407]"
    with pytest.raises(ValueError, match="mixes currencies"):
        ppenvs.import_log(tmp_path / "log.xlsx", **LONG)


@pytest.mark.parametrize(
    ("name", "saved_as", "start"),
    [("log.txt", "utf-16", ""), ("log.txt", "utf-16-be", "\ufeff"), ("log.xls", "utf-8", "")],
)
def test_text_as_excel_and_z_tree_save_it(read, wide, name, saved_as, start):
    text = start + wide.to_csv(sep="\t", index=False, lineterminator="\r\n")
    assert same(read(text, name, saved_as, **WIDE), ppenvs.import_log(wide, **WIDE))


def test_an_old_workbook_is_not_taken_for_text(read):
    with pytest.raises(ValueError, match=r"save log\.xls as \.xlsx"):
        read("\xd0\xcf\x11\xe0", "log.xls", "latin-1", **WIDE)


@pytest.mark.parametrize("index", [["auction"], ["auction", "firm"], ["bid"]])
def test_columns_in_the_index(long, tmp_path, index):
    clean = ppenvs.import_log(long, **LONG, player="firm")
    long.set_index(index).to_parquet(tmp_path / "log.parquet")
    for source in (long.set_index(index), tmp_path / "log.parquet"):
        assert same(ppenvs.import_log(source, **LONG, player="firm"), clean)


def test_a_stata_number_with_one_value_label(long, tmp_path):
    labels = {"bid": {int(long.bid.min()): "lowest allowed"}, "firm": {0: "A", 1: "B"}}
    long.assign(firm=[0, 1] * 40).to_stata(tmp_path / "log.dta", value_labels=labels)
    data = ppenvs.import_log(tmp_path / "log.dta", **LONG, player="firm")
    assert same(data, ppenvs.import_log(long, **LONG, player="firm"))
    assert data.provenance.imports[0].seats == ("A", "B")


@pytest.mark.parametrize("wanted", ["TRUE", "true", True])
@pytest.mark.parametrize("cells", [("TRUE", "FALSE"), (True, False), (1, 0)])
def test_a_filter_on_true_and_false(read, wide, wanted, cells):
    table = wide.assign(paid=[cells[0]] * 30 + [cells[1]] * 10)
    assert len(read(table.to_csv(), **WIDE, where={"paid": wanted})) == 30
    assert len(ppenvs.import_log(table, **WIDE, where={"paid": wanted})) == 30


def test_group_size_is_advised_only_where_it_gives_the_same_groups(long):
    one_repeat = pd.concat([long[:1].assign(bid=1), long])
    with pytest.raises(ValueError, match="firm A is in rows 1, 2") as refusal:
        ppenvs.import_log(one_repeat, **LONG | {"rules": "lottery"}, player="firm")
    assert "group_size" not in str(refusal.value)
    rounds = long.assign(auction=long.auction % 10)
    with pytest.raises(ValueError, match="give group_size=2 in place of episode"):
        ppenvs.import_log(rounds, **LONG, player="firm")
    advised = ppenvs.import_log(rounds, **LONG | {"episode": None}, player="firm", group_size=2)
    assert same(advised, ppenvs.import_log(long, **LONG, player="firm"))


def test_a_word_that_stands_for_no_bid(read, long):
    text = long.assign(bid=["withdrawn", *long.bid[1:]]).to_csv()
    with pytest.raises(ValueError, match=r"row 2 has 'withdrawn'.*missing"):
        read(text, **LONG | {"rules": "lottery"})
    assert dropped(read(text, **LONG)) == {"withdrawn or void, going by bid": [[2, 2]]}
    data = read(text, **LONG, missing={"bid": "withdrawn"}, drop_incomplete=True)
    assert dropped(data) == {"in an episode with no bid": [[2, 3]]}


@pytest.mark.parametrize(
    ("stored", "amount"), [([12868, 90000, 196430], 150000), ([90, 99, 210], 150)]
)
def test_stored_numbers_settle_a_typed_cell_among_them(stored, amount):
    table = pd.DataFrame({"a": [*stored, "$150,000"], "b": [1, 2, 3, 4]})
    data = ppenvs.import_log(table, ["a", "b"], [], reward="b")
    assert data.action_values[0].tolist() == sorted([*stored, amount])
