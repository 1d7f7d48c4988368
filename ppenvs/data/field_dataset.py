"""A field log as a dataset."""

from ppenvs.core.checks import Json
from ppenvs.data.dataset import Dataset
from ppenvs.data.field import FieldLog
from ppenvs.data.field_rows import FIELD, FieldSpec, field_table
from ppenvs.data.format import Header


def field_dataset(log: FieldLog, details: Json | None = None) -> Dataset:
    """Hold a field log as a dataset in memory.

    Args:
        log: The auctions.
        details: How they came about, such as an import's receipt.

    Returns:
        The dataset, whose ``field`` is those auctions.
    """
    header = Header(FieldSpec.of(log.terms), None, details or {}, FIELD)
    return Dataset(header, [field_table(log)])
