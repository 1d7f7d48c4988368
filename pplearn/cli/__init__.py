"""The ``pplearn`` command. A new command is one module and one line in ``COMMANDS``.

A command's module has ``add_arguments(parser)`` and ``run(args) -> Output``. Only the module of the command
that was asked for is imported, which keeps ``--help`` quick.
"""

import argparse
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

COMMANDS = {
    "run": ("run", "generate a log, learn from it, evaluate exactly and write a report"),
    "games": ("games", "list the games, or describe one"),
    "generate": ("generate", "log episodes of a game as a dataset"),
    "import": ("importing", "turn a spreadsheet of past auctions into a dataset"),
    "datasets": ("datasets", "list the catalogue's datasets, or describe one"),
    "inspect": ("inspect", "describe a dataset and what it covers"),
    "fit": ("fit", "learn a policy from a dataset"),
    "evaluate": ("evaluate", "score a policy exactly in a known game"),
    "solve": ("solve", "find an equilibrium of a known game"),
    "benchmark": ("benchmark", "sweep learners over datasets, sizes and seeds"),
    "online": ("online", "compare online learners and plot their regret"),
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"pplearn: error: {message} (see {self.prog} --help)\n")


def _say(kind: str, message: Any) -> None:
    print(f"pplearn: {kind}: {' '.join(str(message).split())}", file=sys.stderr)


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    parser = _Parser(
        prog="pplearn", description="Pessimistic offline learning for games with private types."
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if words[:1] == [name]:
            code = import_module(f"pplearn.cli.{module}")
            code.add_arguments(command)
            command.add_argument("--json", action="store_true", help="print the result as JSON")
    if words and words[0] in COMMANDS:
        args = commands.choices[words[0]].parse_intermixed_args(
            words[1:]
        )  # so that a path may follow the options
    else:
        args = parser.parse_args(words or ["--help"])
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *rest, **named: _say("warning", message)
            output = code.run(args)
        print(output.json() if args.json else output.text, flush=True)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, OSError, ImportError, MemoryError) as error:
        _say("error", str(error) or type(error).__name__)
        return 1
    except KeyboardInterrupt:
        _say("error", "interrupted")
        return 130
    return int(output.status)
