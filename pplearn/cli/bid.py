"""``pplearn bid``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import numpy as np
import pandas as pd

from ppenvs.core.progress import working
from ppenvs.importing.field.tenders import read_tenders
from ppenvs.policies import load_policy
from ppenvs.policies.bid_function import BidFunction
from pplearn.claims import amount
from pplearn.cli.options import naming_options
from pplearn.cli.output import PRINTED_ROWS, Output, table
from pplearn.cli.targets import check_targets
from pplearn.report.bid_sheet import write_bid_sheet
from pplearn.report.numbers import Format, chance, percent
from pplearn.report.text import Row, how_many


def add_arguments(parser: ArgumentParser) -> None:
    """Declare the command's arguments on ``parser``."""
    add = parser.add_argument
    add("policy", help="a policy that pplearn fit saved from a field log")
    add("tenders", help="a spreadsheet with a row for each contract, and the log's column names")
    add("--type", metavar="COLUMN", help="your own cost or value (default: the log's column)")
    add("--out", metavar="FILE", help="a .csv or .xlsx file (default: TENDERS-bids.csv)")
    add("--sheet", help="of a workbook (default: the one with these columns)")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark")
    add("--encoding", default="utf-8", help="of a text file (default: %(default)s)")


def _printed(cells: pd.DataFrame, types: pd.Series, advice: pd.DataFrame) -> list[Row]:
    """The first tenders, each under its first cell, which is usually its name."""
    rows: list[Row] = []
    money = Format.for_amounts(advice["expected_profit"].head(PRINTED_ROWS))
    shown = zip(cells.iloc[:, 0], types, advice.head(PRINTED_ROWS).itertuples(), strict=False)
    for name, own, row in shown:
        bids = not np.isnan(row.bid)
        known = {
            str(cells.columns[0]): name,
            str(types.name): None if np.isnan(own) else amount(own),
        }
        advised = {
            "advised bid": f"{row.bid:,.10g}" if bids else None,
            "markup": percent(row.markup) if bids and own > 0 else None,
            "chance of winning": chance(row.win_probability) if bids else None,
            "expected profit": money(row.expected_profit) if bids else None,
            "note": row.note,
        }
        rows.append(known | advised)
    return rows


def run(args: Namespace) -> Output:
    """Bid on each tender of a spreadsheet, and write the bids beside its cells in a new one."""
    source = Path(args.tenders)
    target = Path(args.out or source.with_name(f"{source.stem}-bids.csv"))
    if target.resolve() == source.resolve():
        raise ValueError("the bids need a file of their own, and not that of the tenders")
    check_targets(table=target)
    policy = load_policy(args.policy)
    if not isinstance(policy, BidFunction):
        raise ValueError(
            f"{args.policy} was not learned from a field log, as pplearn bid needs: import the log "
            "with --scale and fit it again, or write this policy's table with pplearn fit --csv"
        )
    column = args.type or policy.terms.type
    if column is None:
        raise ValueError(f"say which column holds your {policy.type_word}, with --type COLUMN")
    reading = {"sheet": args.sheet, "decimal": args.decimal, "encoding": args.encoding}
    with working("reading the tenders"), naming_options(args):
        cells, tenders = read_tenders(source, policy.terms, column, **reading)
    advice = policy.advise(tenders, column)
    write_bid_sheet(cells, tenders, advice, target)

    bids = int(advice["bid"].notna().sum())
    strange = int(advice["note"].str.contains("unlike the log").sum())
    profit = float(advice["expected_profit"].sum())
    noun = "tender" if policy.payments.sells else "lot"
    lines = [table(_printed(cells, tenders[column], advice))] if len(advice) else []
    lines.append(
        f"Bid on {bids:,} of {how_many(len(advice), noun)}, for an expected profit of "
        f"{Format.for_amounts(profit)(profit)}. That is the model's estimate, not a guarantee."
    )
    unpriced = int(advice["note"].str.startswith("no bid").sum())
    if unpriced:
        lines.append(f"No bid could be worked out for {unpriced:,}; the notes say why.")
    if strange:
        lines.append(f"Check the bids on {how_many(strange, noun)} unlike those logged.")
    lines.append(f"Wrote the bids to {target}")
    facts: dict[str, object] = {"out": target, "tenders": len(advice), "expected_profit": profit}
    if args.json:
        facts["bids"] = advice.reset_index(names="row").to_dict("records")
    return Output(facts, "\n".join(lines))
