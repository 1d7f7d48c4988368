"""What ``pplearn import`` prints when it is given no columns: the file's, and a command."""

import re
from argparse import Namespace
from collections.abc import Sequence
from shlex import join

from ppenvs.core.checks import printable
from ppenvs.importing.reading.files import read_table
from ppenvs.importing.reading.numerals import Convention
from ppenvs.importing.reading.table import Request
from ppenvs.importing.words import listed, words_of
from pplearn.cli.output import Output, table
from pplearn.report.text import cell

FIRST_ROWS = 50  # in which examples are looked for
EXAMPLES = 3  # of a column's cells, which fit on a line
MOST_LISTED = 100  # columns; a lab's export may have thousands
ROLE_TITLES = {
    "price": r"(winning|best|rival|low|lowest|high|highest) (rival )?(bid|price)",
    "scale": r"(engineer s |engineers )?estimate|appraisal",
    "actions": r"((our|my|total) )?(bid|offer|action)( amount| [a-z]| ?\d+)?",
    "types": r"((our|my|private) )?(value|cost|type)( [a-z]| ?\d+)?",
    "reward": r"reward|payoff|(reward|payoff)( [a-z]| ?\d+)",
    "won": r"won|result|winner|awarded",
    "date": r"date|letting( date)?",
    "player": r"bidder|firm|company|contractor|player|subject",
    "episode": r"(session|period|round|group|project|contract|tender|auction|sale|lot)( ?(no|id))?",
}
"""The titles, as ``words_of`` gives them, that suggest each of the command's options."""
FIELD_ROLES = ("price", "scale", "won", "date")
PLACEHOLDER = "COLUMN"


def _guessed_roles(titles: Sequence[str]) -> dict[str, list[str]]:
    """The columns whose titles suggest each option, less those that do not suit the layout."""
    roles = {
        role: [title for title in titles if re.fullmatch(pattern, words_of(title))]
        for role, pattern in ROLE_TITLES.items()
    }
    roles["actions"] = roles["actions"] or [PLACEHOLDER]
    if len(roles["actions"]) > 1:  # so a row is a whole episode
        roles["episode"] = roles["player"] = []
    else:
        roles["reward"] = []
    has_field_role = roles["scale"] or roles["price"]
    for role in FIELD_ROLES:
        roles[role] = roles[role][:1] if has_field_role and not roles["reward"] else []
    return {role: names for role, names in roles.items() if names}


def _first_command(args: Namespace, titles: Sequence[str]) -> str:
    roles = _guessed_roles(titles)
    words = ["pplearn", "import", args.file]
    for role in sorted(roles):
        words += [f"--{role}", *roles[role]]
    if "reward" not in roles:
        words += ["--rules", "RULES"]
    for name in ("sheet", "decimal", "encoding"):
        if getattr(args, name) not in (None, "utf-8"):
            words += [f"--{name}", getattr(args, name)]
    return printable(join(words))


def list_columns(args: Namespace) -> Output:
    """List the columns of the file in ``args``. The status is 1, since nothing is imported."""
    request = Request([], [], args.sheet, Convention.given(None), args.encoding, as_written=True)
    cells = read_table(args.file, request).whole.head(FIRST_ROWS)
    columns = [(str(title), column) for title, column in cells.items() if title not in ("", "nan")]
    if not columns:
        raise ValueError(f"{args.file} has no row of column titles")
    rows = [
        {"column": title, "first values": listed(map(cell, column.dropna().unique()), EXAMPLES)}
        for title, column in columns[:MOST_LISTED]
    ]
    titles = [title for title, _ in columns]
    command = _first_command(args, titles)
    lines = [
        f"Nothing was imported, since no columns were named. The file has {len(titles):,}:",
        table(rows),
        f"Start from this guess, and check it against pplearn import --help:\n  {command}",
    ]
    if "RULES" in command.split():
        lines.append(
            "RULES is procurement if the lowest bid wins, or first_price if the highest wins and "
            "pays its bid. For any other game, name the --reward columns in place of --rules."
        )
    return Output({"columns": titles, "command": command}, "\n\n".join(lines), status=1)
