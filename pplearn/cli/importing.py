"""``pplearn import``."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

import ppenvs
from ppenvs.importing.receipt import receipt_lines
from ppenvs.mechanisms.named import KINDS
from pplearn.cli import options
from pplearn.cli.output import Output

COLUMNS = {
    "actions": "each player's action or bid; one column if a row is one player",
    "types": "each player's private value or cost, likewise",
    "context": "what all the players saw",
    "reward": "each player's reward; with two players, one column is player 0's in a zero-sum game",
    "episode": "with one row a player: the key that tells episodes apart",
    "cluster": "groups of episodes that are not independent, such as a lab session or a buyer",
    "labels": "columns to read as text even where they look like numbers",
}
AS_GIVEN = (
    "player",
    "rules",
    "objective",
    "reward_range",
    "deterministic",
    "group_size",
    "symmetric",
)
READING = ("drop_incomplete", "sheet", "decimal", "encoding")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", help="a CSV, TSV, Excel, Stata or Parquet file")
    options.add_destination(parser, "the file's name and -data")
    columns = parser.add_argument_group("columns")
    for name, meaning in COLUMNS.items():
        columns.add_argument(
            f"--{name}", nargs="+", metavar="COLUMN", required=name == "actions", help=meaning
        )
    columns.add_argument("--player", metavar="COLUMN", help="with one row a player: who it is")
    columns.add_argument(
        "--group-size", type=int, metavar="N", help="rows an episode; consecutive unless --episode"
    )
    columns.add_argument(
        "--symmetric", action="store_true", default=None, help="the seats are interchangeable"
    )
    columns.add_argument(
        "--bins", nargs="+", metavar="N", help="N, or COLUMN=N, or COLUMN=EDGE,EDGE,..."
    )
    rewards = parser.add_argument_group("rewards")
    rewards.add_argument(
        "--rules", choices=KINDS, help="work rewards out from these rules, in place of --reward"
    )
    options.add_settings(rewards, "--set", "a setting of the rules: reserve, budget or split")
    rewards.add_argument(
        "--objective", choices=("profit", "relative"), default="profit", help="default: %(default)s"
    )
    rewards.add_argument(
        "--reward-range", nargs=2, type=float, metavar=("LOW", "HIGH"), help="needed to certify"
    )
    rewards.add_argument(
        "--deterministic", action="store_true", help="equal rows always have equal rewards"
    )
    reading = parser.add_argument_group("reading the file")
    options.add_settings(
        reading, "--where", "keep only rows with this value in a column; repeat to allow several"
    )
    reading.add_argument(
        "--drop-incomplete", action="store_true", help="leave out episodes with an empty cell"
    )
    reading.add_argument("--sheet", help="of a workbook (default: the one with these columns)")
    reading.add_argument(
        "--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,"
    )
    reading.add_argument(
        "--encoding", default="utf-8", help="of a text file (default: %(default)s)"
    )


def _bins(words: list[str] | None) -> Any:
    try:
        if words is None or (len(words) == 1 and "=" not in words[0]):
            return words and int(words[0])
        pairs = (word.rsplit("=", 1) for word in words)
        return {
            name: list(map(float, text.split(","))) if "," in text else int(text)
            for name, text in pairs
        }
    except ValueError:
        raise ValueError(
            f"--bins takes N, or COLUMN=N, or COLUMN=EDGE,EDGE,..., not {' '.join(words or ())}"
        ) from None


def _where(pairs: list[str]) -> dict[str, list[str]]:
    wanted: dict[str, list[str]] = {}
    for name, equals, value in (pair.partition("=") for pair in pairs):
        if not equals:
            raise ValueError(f"--where takes COLUMN=VALUE, not {name!r}")
        wanted.setdefault(name, []).append(value)
    return wanted


def run(args: Namespace) -> Output:
    given = {name: getattr(args, name) for name in (*COLUMNS, *AS_GIVEN, *READING)}
    parsed = {
        "bins": _bins(args.bins),
        "where": _where(args.where),
        "settings": options.settings(args.set),
    }
    path = options.destination(args, f"{Path(args.file).stem}-data")
    data = ppenvs.import_log(args.file, **given | parsed).save(path, overwrite=args.overwrite)
    receipt = data.header.details["receipt"]
    lines = [
        *receipt_lines(receipt),
        f"{path} holds {len(data):,} episodes: {data.spec.describe()}",
    ]
    return Output(
        {"path": path, "objective": data.objective, "players": data.players} | receipt,
        "\n".join(lines),
    )
