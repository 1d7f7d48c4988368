"""Contracts from a DataFrame that has a log's column names."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.contracts import AuctionTerms, Contracts

Tenders: TypeAlias = pd.DataFrame | Mapping[str, ArrayLike]
"""A row for each contract: a DataFrame, or its columns or one row's values by name."""


def as_frame(tenders: Tenders) -> pd.DataFrame:
    """``tenders`` as a DataFrame, or a ``ValueError`` if they are no table."""
    if isinstance(tenders, pd.DataFrame):
        return tenders
    if not isinstance(tenders, Mapping | pd.Series):
        raise ValueError(f"tenders must be a DataFrame, not {type(tenders).__name__}")
    one_row = all(np.ndim(values) == 0 for _, values in tenders.items())
    return pd.DataFrame(dict(tenders), index=[0] if one_row else None)


def _column(frame: pd.DataFrame, name: str) -> pd.Series:
    """The column or index level called ``name``, but for spaces around it."""
    matches = [title for title in frame.columns if str(title).strip() == name]
    if len(matches) == 1:
        return frame[matches[0]]
    if matches:
        raise ValueError(f"the tenders have {len(matches)} columns called {name!r}")
    if name in frame.index.names:
        return pd.Series(frame.index.get_level_values(name))
    raise ValueError(f"the tenders need the column {name!r}; its cells may be blank where unknown")


def amounts(values: ArrayLike, count: int, name: str) -> Array:
    """Numbers from a user.

    Args:
        values: One number, or one for each tender. A missing value is NaN.
        count: The number of tenders.
        name: What they are, for a message.

    Returns:
        ``[count]``: the numbers.

    Raises:
        ValueError: If one is not a number, or there are not as many as tenders.
    """
    try:
        series = pd.Series(np.ravel(values) if np.ndim(values) != 1 else values)
        numbers = pd.to_numeric(series).to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold numbers: {error}") from None
    if len(numbers) not in (1, count):
        raise ValueError(f"there are {count:,} tenders, but {name} has {len(numbers):,} values")
    return np.broadcast_to(numbers, count)


def _words(column: pd.Series) -> Array:
    """Labels as an import writes them: stripped, and whole numbers with no decimals."""
    codes, values = pd.factorize(column)
    words = []
    for value in values.tolist():
        is_whole = isinstance(value, float) and value.is_integer()
        words.append(str(int(value) if is_whole else value).strip())
    return np.array([*words, ""], object)[codes]


def read_contracts(frame: pd.DataFrame, terms: AuctionTerms, type: str | ArrayLike) -> Contracts:
    """Take what a policy needs from a table.

    Args:
        frame: A row for each contract.
        terms: The log's terms, which name the columns.
        type: The column of the bidder's own value or cost, or those amounts.

    Returns:
        The contracts.

    Raises:
        ValueError: If a column is missing, or holds text where the log had numbers.
    """

    def numbers(source: str | ArrayLike | None, blank: float = np.nan) -> Array:
        if isinstance(source, str):
            values = amounts(_column(frame, source), len(frame), f"the column {source!r}")
        else:
            values = amounts(np.nan if source is None else source, len(frame), "type")
        return np.where(np.isfinite(values), values, blank)

    return Contracts(
        sizes=numbers(terms.scale),
        types=numbers(type),
        least_bids=numbers(terms.least_bid, blank=0.0),
        greatest_bids=numbers(terms.greatest_bid, blank=np.inf),
        numbers={name: numbers(name) for name in terms.numbers},
        labels={name: _words(_column(frame, name)) for name in terms.labels},
    )
