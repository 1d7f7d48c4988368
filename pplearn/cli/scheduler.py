"""``--scheduler``, for the commands that can spread their work over a Dask cluster."""

from argparse import ArgumentParser, Namespace

from ppenvs.catalog.loading import load_dataset
from ppenvs.data.dataset import Dataset
from pplearn.sweeps.cluster import cluster


def add_scheduler(parser: ArgumentParser) -> None:
    """Declare ``--scheduler``."""
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="of a Dask cluster (default: this machine's cores)"
    )


def counted_dataset(args: Namespace) -> Dataset:
    """Open a dataset, and count its rows on the cluster if there is one.

    Args:
        args: Has ``dataset``, a folder or an id, and ``scheduler``, an address or None.

    Returns:
        The dataset, which remembers its counts.
    """
    data = load_dataset(args.dataset)
    with cluster(args.scheduler) as executor:
        if executor is not None and data.spec.stages is None:
            data.counts(executor)
    return data
