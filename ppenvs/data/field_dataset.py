"""A field log as a dataset."""

from typing import cast

from ppenvs.core.checks import Json
from ppenvs.data.continuous_rows import ContinuousRows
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


def seat_dataset(data: Dataset, player: int) -> Dataset:
    """Turn a log of continuous bids into one seat's field log.

    Args:
        data: The log.
        player: The seat.

    Returns:
        The auctions as that seat faces them, in memory and with their provenance.
    """
    log = cast(ContinuousRows, data.header.row_format).field(data.to_arrow(), player)
    header = Header(FieldSpec.of(log.terms), None, {}, FIELD)
    return Dataset(header, [field_table(log)], provenance=data.provenance)
