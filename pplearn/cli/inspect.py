"""``pplearn inspect``."""

from argparse import ArgumentParser, Namespace

import ppenvs
from pplearn.cli.output import Output, listing
from pplearn.report.summary import describe_dataset


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("dataset", help="a dataset's folder or id")


def run(args: Namespace) -> Output:
    facts = describe_dataset(ppenvs.load_dataset(args.dataset))
    return Output(facts, listing(facts))
