"""``pplearn import``."""

import re
from argparse import Action, ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

import ppenvs
from ppenvs.importing.arguments import Bins, Cuts, is_range
from ppenvs.importing.offers.importer import OFFER_RULES
from ppenvs.importing.receipt import receipt_lines
from ppenvs.mechanisms import MECHANISMS
from pplearn.cli import options
from pplearn.cli.columns import list_columns
from pplearn.cli.output import Output

COLUMNS = {
    "actions": "each player's action or bid; one column if a row is one player",
    "types": "each player's private value or cost, likewise",
    "context": "what all the players saw",
    "reward": "each player's reward; with two players, one column is player 0's in a zero-sum game",
    "episode": "with one row a player: the key that tells episodes apart",
    "player": "with one row a player: who it is",
    "cluster": "groups of episodes that are not independent, such as a lab session or a buyer",
    "labels": "columns to read as text even where they look like numbers",
}
FIELD_COLUMNS = {
    "scale": "each contract's size, such as an estimate or an appraisal",
    "won": "whether a row's bid won, or who did",
    "price": "the best rival bid, which may be blank, or the winning price",
    "date": "when each auction was held",
}
AS_GIVEN = (
    *COLUMNS,
    *FIELD_COLUMNS,
    *("group_size", "symmetric", "buyer", "me", "step", "date_format"),
    *("rules", "objective", "reward_range", "deterministic"),
    *("drop_incomplete", "keep_copies", "sheet", "decimal", "encoding"),
)
"""The options that ``import_log`` takes just as they are parsed."""


class _KeepRepeats(Action):
    """Stores an option, and loses nothing if it is repeated: lists join, and two values clash."""

    def __call__(
        self,
        parser: ArgumentParser,
        namespace: Namespace,
        values: object,
        option_string: str | None = None,
    ) -> None:
        earlier = getattr(namespace, self.dest, self.default)
        if option_string and earlier is not self.default:
            if self.nargs == "+":
                values = earlier + values
            elif values != earlier:
                parser.error(f"{option_string} is given twice, as {earlier} and as {values}")
        setattr(namespace, self.dest, values)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the command's arguments to ``parser``."""
    parser.register("action", None, _KeepRepeats)
    parser.add_argument("file", help="a CSV, TSV, Excel, Stata or Parquet file")
    options.add_destination(parser, "the file's name and -data")
    _add_columns(parser)
    _add_rewards(parser)
    _add_field(parser)
    _add_reading(parser)


def _add_columns(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("columns")
    for name, meaning in COLUMNS.items():
        group.add_argument(f"--{name}", nargs="+", metavar="COLUMN", help=meaning)
    group.add_argument(
        "--no-types", action="store_true", help="the players knew nothing that the file lacks"
    )
    group.add_argument(
        "--action-values",
        nargs="+",
        metavar="A,B,...",
        help="every action that was allowed: a list for each player, or one for all",
    )
    group.add_argument(
        "--group-size", type=int, metavar="N", help="rows an episode; consecutive unless --episode"
    )
    group.add_argument(
        "--symmetric",
        action=BooleanOptionalAction,
        help="the seats are interchangeable, or each is a distinct player",
    )
    group.add_argument("--step", metavar="COLUMN", help="in a table of offers: their order")
    group.add_argument("--buyer", metavar="NAME", help="in a trade: the seat that buys")
    group.add_argument(
        "--bins", nargs="+", metavar="N", help="N, or COLUMN=N, or COLUMN=EDGE,EDGE,..."
    )


def _add_rewards(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("rewards")
    group.add_argument(
        "--rules",
        metavar="NAME",
        help=f"work rewards out from these, in place of --reward: {', '.join(MECHANISMS)}, "
        f"{OFFER_RULES}, or MODULE:CLASS for your own",
    )
    options.add_settings(
        group, "--set", "a setting, such as reserve, budget or floor; it may be a column"
    )
    group.add_argument(
        "--objective", choices=("profit", "relative"), default="profit", help="default: %(default)s"
    )
    group.add_argument(
        "--reward-range", nargs=2, type=float, metavar=("LOW", "HIGH"), help="needed to certify"
    )
    group.add_argument(
        "--deterministic", action="store_true", help="equal rows always have equal rewards"
    )


def _add_field(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("field logs: real auctions, with any number of bidders")
    for name, meaning in FIELD_COLUMNS.items():
        group.add_argument(f"--{name}", metavar="COLUMN", help=meaning)
    group.add_argument(
        "--me",
        action="append",
        metavar="NAME",
        help="your own firm, as --player has it; repeat it for other spellings",
    )
    options.add_settings(
        group, "--void", "a value that marks a bid as withdrawn or void; with no value, none does"
    )


def _add_reading(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("reading the file")
    options.add_settings(
        group, "--where", "keep only rows with this value, or a range such as 2010..2014"
    )
    options.add_settings(
        group, "--missing", "a value that stands for an empty cell; with no value, none does"
    )
    group.add_argument(
        "--drop-incomplete", action="store_true", help="leave out episodes with an empty cell"
    )
    group.add_argument("--keep-copies", action="store_true", help="equal rows are all real")
    group.add_argument(
        "--sheet", help="of a workbook, or '*' to join all (default: the one with these columns)"
    )
    group.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark")
    group.add_argument("--date-format", metavar="FORMAT", help="such as %%d/%%m/%%Y")
    group.add_argument("--encoding", default="utf-8", help="of a text file (default: %(default)s)")


def _bins(words: list[str] | None) -> Bins:
    if words is None:
        return None
    try:
        if len(words) == 1 and "=" not in words[0]:
            return int(words[0])
        cuts: dict[str, Cuts] = {}
        for word in words:
            name, text = word.rsplit("=", 1)
            cuts[name] = [float(edge) for edge in text.split(",")] if "," in text else int(text)
        return cuts
    except ValueError:
        raise ValueError(
            f"--bins takes N, or COLUMN=N, or COLUMN=EDGE,EDGE,..., not {' '.join(words)}"
        ) from None


def _value_lists(option: str, pairs: list[str]) -> dict[str, list[str]]:
    lists: dict[str, list[str]] = {}
    for pair in pairs:
        name, equals, value = pair.partition("=")
        if not equals:
            raise ValueError(f"{option} takes COLUMN=VALUE, not {name!r}")
        lists.setdefault(name, []).extend([value] if value else [])
    return lists


def _as_pair(condition: str) -> str:
    """A comparison such as ``year>=2010`` as ``year=>=2010``."""
    name = re.split("[=<>]", condition)[0]
    comparison = condition.removeprefix(name)
    return f"{name.strip()}={comparison}" if is_range(comparison) else condition


def _action_values(words: list[str] | None) -> list[list[str]] | None:
    if words is None:
        return None
    if not any("," in word for word in words):
        return [words]
    return [word.split(",") for word in words]


def run(args: Namespace) -> Output:
    """Import and save the file that ``args`` describes, and return its receipt."""
    if not any(getattr(args, name) for name in (*COLUMNS, *FIELD_COLUMNS)):
        with options.naming_options(args):
            return list_columns(args)
    arguments = {name: getattr(args, name) for name in AS_GIVEN}
    if args.no_types and args.types:
        raise ValueError("give --types or --no-types, not both")
    if args.no_types:
        arguments["types"] = []
    if ":" in (args.rules or ""):
        arguments["rules"] = options.own_mechanism(args.rules)
    path = options.destination(args, f"{Path(args.file).stem}-data")
    with options.naming_options(args):
        data = ppenvs.import_log(
            args.file,
            action_values=_action_values(args.action_values),
            settings=options.settings(args.set),
            bins=_bins(args.bins),
            where=_value_lists("--where", [_as_pair(word) for word in args.where]),
            void=_value_lists("--void", args.void) or None,
            missing=_value_lists("--missing", args.missing),
            **arguments,
        )
    receipt = data.header.details["receipt"]
    data = data.save(path, overwrite=args.overwrite)
    lines = receipt_lines(receipt)
    lines.append(f"{path} holds {len(data):,} episodes: {data.spec.describe()}")
    summary = {"path": path, "objective": data.objective, "players": data.players}
    return Output(summary | receipt, "\n".join(lines))
