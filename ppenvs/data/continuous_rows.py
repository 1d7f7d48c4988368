"""The log of an auction with continuous bids, and the field log that each seat sees in it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array, Json
from ppenvs.core.continuous import FLOAT32_STEP, ContinuousSpec
from ppenvs.core.contracts import AuctionTerms, Contracts
from ppenvs.data.field import FieldLog, LoggedBids
from ppenvs.data.format import code_columns, reward_column_limits
from ppenvs.data.row_format import Limits, PlayedRows, required_table


class ContinuousRows(PlayedRows):
    """A row is an auction: each seat's type, bid and reward, as amounts."""

    version = 2
    noun = "a log of continuous bids"
    spec: ContinuousSpec

    @staticmethod
    def read_spec(stored: Json) -> ContinuousSpec:
        return ContinuousSpec.from_json(stored)

    def limits(self) -> dict[str, Limits]:
        limits: dict[str, Limits] = {}
        _, *names = code_columns(self.spec)
        for name, grid in zip(names, self.spec.types + self.spec.actions, strict=True):
            low, high = map(float, grid.values)
            limits[name] = (low * (1 - FLOAT32_STEP), high * (1 + FLOAT32_STEP))
        return limits | reward_column_limits(self.spec)

    @property
    def letters(self) -> str:
        return "i" + "d" * len(self.columns)

    def table(self, columns: Sequence[Array]) -> pa.Table:
        _, *amounts = columns  # there is only one context
        arrays = [np.ascontiguousarray(column, np.float64) for column in amounts]
        return required_table(dict(zip(self.columns, arrays, strict=True)))

    def field(self, rows: pa.Table, player: int) -> FieldLog:
        """The auctions in ``rows`` as the seat ``player`` faces them."""
        spec = self.spec
        _, type_columns, bid_columns = spec.axes.split(code_columns(spec))
        types = np.stack([rows[name].to_numpy() for name in type_columns], axis=1)
        bids = np.stack([rows[name].to_numpy() for name in bid_columns], axis=1)
        count = len(bids)
        valid = spec.sign * bids >= spec.sign * spec.limit
        scores = np.where(valid, spec.sign * bids, -np.inf)
        rivals = np.delete(scores, player, axis=1)
        best = rivals.max(axis=1)
        tied = np.count_nonzero(rivals == best[:, None], axis=1)
        own = scores[:, player]
        shared_win = valid[:, player] & (own == best)

        agents = np.array(spec.agents, object)
        auctions, seats = np.nonzero(valid)
        terms = AuctionTerms(
            rules=spec.rules,
            least_bid=None if spec.sells else spec.limit or None,
            greatest_bid=spec.limit if spec.sells else None,
            type="cost" if spec.sells else "value",
            me=agents[player],
        )
        contracts = Contracts(
            sizes=np.full(count, np.nan),
            types=types[:, player],
            least_bids=np.full(count, 0.0 if spec.sells else spec.limit),
            greatest_bids=np.full(count, spec.limit if spec.sells else np.inf),
        )
        return FieldLog(
            terms=terms,
            contracts=contracts,
            rival_low=spec.sign * best,
            rival_high=spec.sign * best,
            rivals_tied=np.where(best > -np.inf, tied, 1),
            own_bids=bids[:, player],
            won=np.where(shared_win, np.nan, own > best),
            keys=np.array(list(map(str, range(count))), object),
            entries=LoggedBids(auctions, agents[seats], types[valid], bids[valid]),
        )
