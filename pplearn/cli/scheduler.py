"""``--scheduler``, for the commands that can spread their work over a Dask cluster."""

from argparse import ArgumentParser, Namespace

import ppenvs
from ppenvs.data.dataset import Dataset
from pplearn.sweeps.cluster import cluster


def add_scheduler(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a Dask cluster (default: this machine's cores)"
    )


def counted_dataset(args: Namespace) -> Dataset:
    """The dataset ``args.dataset``, already counted by the cluster at ``args.scheduler`` if there is one."""
    data = ppenvs.load_dataset(args.dataset)
    with cluster(args.scheduler) as executor:
        if executor is not None:
            data.counts(executor)
    return data
