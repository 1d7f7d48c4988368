"""The ``pplearn`` command. A new command is one module and one line in ``COMMANDS``.

A command's module has ``add_arguments(parser)`` and ``run(args) -> Output``. Only the module of
the command that was asked for is imported, which keeps ``--help`` quick.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from typing import NoReturn

COMMANDS = {
    "run": ("run", "generate a log, learn from it, evaluate exactly and write a report"),
    "games": ("games", "list the games, or describe one"),
    "generate": ("generate", "log episodes of a game as a dataset"),
    "import": ("importing", "turn a spreadsheet of past auctions into a dataset"),
    "datasets": ("datasets", "list the catalogue's datasets, or describe one"),
    "inspect": ("inspect", "describe a dataset and what it covers"),
    "fit": ("fit", "learn a policy from a dataset"),
    "bid": ("bid", "bid on a spreadsheet of new contracts with a field log's policy"),
    "evaluate": ("evaluate", "score a policy exactly in a known game"),
    "solve": ("solve", "find an equilibrium of a known game"),
    "benchmark": ("benchmark", "sweep learners over datasets, sizes and seeds"),
    "online": ("online", "compare online learners and plot their regret"),
}
"""Each command's module in this package, and its summary."""

# A shell reports a process that a signal ended as 128 plus the signal's number.
INTERRUPTED = 130
BROKEN_PIPE = 141
WIPE_LINE = "\r\x1b[K"  # of a terminal, where it may show progress


class _Parser(argparse.ArgumentParser):
    _help: str | None = None

    def error(self, message: str) -> NoReturn:
        _say("error", f"{message} (see {self.prog} --help)")
        self.exit(2)

    def format_help(self) -> str:
        return self._help or super().format_help()

    def parse_in_any_order(self, words: Sequence[str]) -> argparse.Namespace:
        """Parse words among which a path may follow the options."""
        self._help = self.format_help()  # intermixed parsing hides defaults that the help shows
        return self.parse_intermixed_args(words)


def _say(kind: str, message: object) -> None:
    one_line = " ".join(str(message).split())
    wipe = WIPE_LINE if sys.stderr.isatty() else ""
    print(f"{wipe}pplearn: {kind}: {one_line}", file=sys.stderr)


def _cause(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror}"
    return str(error) or type(error).__name__


def _parse(words: list[str]) -> argparse.Namespace:
    """The arguments of the command that the words start with, and its function as ``run``."""
    if not words or words[0] not in COMMANDS:
        description = "Pessimistic offline learning for games with private types."
        parser = _Parser(prog="pplearn", description=description)
        commands = parser.add_subparsers(required=True, metavar="COMMAND")
        for name, (_, summary) in COMMANDS.items():
            commands.add_parser(name, help=summary)
        parser.parse_args(words or ["--help"])
        parser.error("the command must come first")

    name, *arguments = words
    module, summary = COMMANDS[name]
    command = import_module(f"{__name__}.{module}")
    parser = _Parser(prog=f"pplearn {name}", description=summary)
    command.add_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.set_defaults(run=command.run)
    return parser.parse_in_any_order(arguments)


def _run(words: list[str]) -> tuple[str, int]:
    """What to print, and the exit status. The wait for the command's imports counts as work."""
    if not words or words[0] not in COMMANDS or "--help" in words or "-h" in words:
        _parse(words)  # which prints help or an error, and exits, with little imported
    from ppenvs.core.progress import working

    with working(f"pplearn {words[0]}"):
        args = _parse(words)
        # What a user's game or learner prints must not get into the JSON.
        with warnings.catch_warnings(), redirect_stdout(sys.stderr):
            warnings.showwarning = lambda message, *rest, **named: _say("warning", message)
            output = args.run(args)
        return output.json() if args.json else output.text, int(output.status)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and print its result, or a one-line error on stderr.

    Args:
        argv: The words after ``pplearn``. By default, those of this process.

    Returns:
        The exit status, which is 0 on success.

    Raises:
        SystemExit: After printing help, or if the words cannot be parsed.
    """
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        text, status = _run(list(sys.argv[1:] if argv is None else argv))
        print(text, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE
    except (ValueError, OSError, ImportError, MemoryError) as error:
        _say("error", _cause(error))
        return 1
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return INTERRUPTED
    return status
