"""The dataset that a command is given, and the options that bear on opening it."""

from argparse import ArgumentParser, Namespace

from ppenvs.catalog.loading import load_dataset
from ppenvs.data.dataset import Dataset
from ppenvs.mechanisms.registry import add_mechanism
from pplearn.cli.options import add_scheduler, own_mechanism
from pplearn.sweeps.cluster import cluster


def add_dataset(parser: ArgumentParser) -> None:
    """Declare on ``parser`` the arguments that ``counted_dataset`` reads."""
    parser.add_argument("dataset", help="a dataset's folder or id")
    parser.add_argument(
        "--mechanism", metavar="MODULE:CLASS", help="your own, if the log was imported under it"
    )
    add_scheduler(parser)


def counted_dataset(args: Namespace) -> Dataset:
    """Open a dataset, and count its rows on the cluster if there is one.

    Args:
        args: Has the arguments of ``add_dataset``.

    Returns:
        The dataset, which remembers its counts.

    Raises:
        ValueError: If a mechanism is given for a log that declares no rules, or other ones.
    """
    data = load_dataset(args.dataset)
    if args.mechanism:
        if data.provenance.rules is None:
            raise ValueError("--mechanism goes with a log that was imported under it")
        add_mechanism(data.provenance.rules.name, own_mechanism(args.mechanism))
    with cluster(args.scheduler) as executor:
        if executor is not None and data.spec.stages is None:
            data.counts(executor)
    return data
