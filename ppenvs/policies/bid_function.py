"""A policy in continuous money: a bid for any cost or value, on any contract."""

import json
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array
from ppenvs.core.contracts import AuctionTerms, Contracts
from ppenvs.core.grids import Grid
from ppenvs.core.progress import counted
from ppenvs.core.spec import Spec
from ppenvs.policies.base import Policy
from ppenvs.policies.best_bids import Payments, best_bids, expected_profits
from ppenvs.policies.covariates import log_amount, title
from ppenvs.policies.curve_arrays import flatten, rebuild
from ppenvs.policies.tenders import Tenders, amounts, as_frame, read_contracts
from ppenvs.policies.win_curve import ContractCurves, WinCurve

BLOCK_ROWS = 2048  # contracts at a time, whose trial bids stay in the processor's cache
LONG_SHOT = 0.02  # a chance of winning so small that it may not pay for the work of bidding
OTHER_UNITS = 50  # a type so many times above or below the going price is in cents or thousands


class BidFunction(Policy):
    """The bid with the greatest expected profit, against rivals who bid as they did in a log.

    ``fit`` makes one from a field log. It never bids at a loss: where no valid bid is expected to
    earn anything, it stays out, and the bid is NaN.

    Args:
        spec: A placeholder, since money has no grid.
        player: The seat.
        game: The name of the game that the policy was made for, if that is known.
        **arrays: What ``arrays`` returns.

    Attributes:
        terms: The rules, and the names of the log's columns.
        payments: Who pays what.
        curve: The chance of winning.
        widest_margin: The greatest log ratio between a type and its bid. Usually infinite.
    """

    kind = "bid_function"

    def __init__(self, spec: Spec, player: int, game: str | None = None, **arrays: Array) -> None:
        super().__init__(spec, player, game)
        self._arrays = arrays
        self.terms = AuctionTerms.from_json(json.loads(arrays["terms"].item()))
        self.payments = rebuild(Payments, arrays, "payments.")
        self.curve = rebuild(WinCurve, arrays, "curve.")
        self.widest_margin = float(arrays["widest_margin"])

    @classmethod
    def of(
        cls, terms: AuctionTerms, payments: Payments, curve: WinCurve, widest_margin: float
    ) -> "BidFunction":
        """The policy that answers ``curve`` under ``payments``, with the names in ``terms``."""
        point = Grid([0])
        arrays = flatten(payments, "payments.") | flatten(curve, "curve.")
        arrays["widest_margin"] = np.array(widest_margin)
        arrays["terms"] = np.array(json.dumps(terms.to_json()))
        return cls(Spec(point, (point, point), (point, point), ()), 0, None, **arrays)

    def arrays(self) -> dict[str, Array]:
        """The terms as JSON text, the widest margin, and each field of the payments and curve."""
        return dict(self._arrays)

    @property
    def type_word(self) -> str:
        """What the bidder's type is: ``"cost"`` or ``"value"``."""
        return "cost" if self.payments.sells else "value"

    def bid(self, tenders: Tenders, type: str | ArrayLike | None = None) -> Array:
        """Say what to bid.

        Args:
            tenders: A row for each contract, with the log's columns for its size, its covariates
                and its reserve, ceiling or floor.
            type: The column of one's own cost or value, or those amounts. By default, the log's.

        Returns:
            ``[n]``: the bids in money. NaN means staying out, and ``advise`` says why.

        Raises:
            ValueError: If a column is missing, or holds text where the log had numbers.
        """
        return self.bids_on(self._contracts(as_frame(tenders), type))

    def win_probability(
        self, tenders: Tenders, bids: str | ArrayLike, type: str | ArrayLike | None = None
    ) -> Array:
        """Give the chance that some bids win.

        Args:
            tenders: As for ``bid``.
            bids: A bid in money for each tender, one for all, or the name of their column.
            type: As for ``bid``. One's own cost can hint at the rivals'. If it is not given and the
                tenders lack the log's column for it, the chance is averaged over the logged costs.

        Returns:
            ``[n]``: the chances. A void bid and NaN have none.

        Raises:
            ValueError: If a column is missing, or there are not as many bids as tenders.
        """
        frame = as_frame(tenders)
        reference = self.curve.covariates.reference
        unknown = type is None and self.terms.type not in frame and reference != "type"
        contracts = self._contracts(frame, np.nan if unknown else type)
        if isinstance(bids, str):
            bids = read_contracts(frame, self.terms, bids).types
        money = amounts(bids, len(frame), "bids")
        term = self.curve.covariates.term("type")
        if not unknown or term is None or len(term.knots) == 1:
            return self.chances_on(contracts, money)
        # Between its outer knots and its extremes, the term's knots are evenly spread quantiles.
        origins = log_amount(contracts, reference)
        ratios = (term.knots[1:-2] + term.knots[2:-1]) / 2
        guesses = [replace(contracts, types=np.exp(origins + ratio)) for ratio in ratios]
        return np.mean([self.chances_on(guess, money) for guess in guesses], axis=0)

    def advise(self, tenders: Tenders, type: str | ArrayLike | None = None) -> pd.DataFrame:
        """Say what to bid, with what to expect and what to beware of.

        The bids are those of ``bid``, except that a type which seems to be in other units, such as
        thousands, gets none.

        Args:
            tenders: As for ``bid``.
            type: As for ``bid``.

        Returns:
            A row for each tender, with its index. The columns are ``bid``; ``markup``, which is
            bid ÷ type - 1 and so below 0 for a buyer; ``win_probability``; ``expected_profit``; and
            ``note``, which says why to stay out or how the contract is unlike those logged.

        Raises:
            ValueError: If a column is missing, or holds text where the log had numbers.
        """
        frame = as_frame(tenders)
        contracts = self._contracts(frame, type)
        mistyped = self._in_other_units(contracts)
        bids = np.where(mistyped, np.nan, self.bids_on(contracts))
        chances = self.chances_on(contracts, bids)
        with np.errstate(divide="ignore", invalid="ignore"):
            markups = bids / np.where(contracts.types > 0, contracts.types, np.nan) - 1
        columns = {
            "bid": bids,
            "markup": markups,
            "win_probability": chances,
            "expected_profit": self.profits_on(contracts, bids),
            "note": self._notes(contracts, bids, chances, mistyped),
        }
        return pd.DataFrame(columns, frame.index)

    def bids_on(self, contracts: Contracts) -> Array:
        """``[n]``: the bid on each of ``contracts``, or NaN."""

        def best(curves: ContractCurves, rows: slice) -> Array:
            types = contracts.types[rows, None]
            return best_bids(curves, self.payments, types, self.widest_margin)

        return self._in_blocks(contracts, best)

    def chances_on(self, contracts: Contracts, bids: Array) -> Array:
        """``[n]``: the chance that each of ``bids`` wins its contract."""
        return self._in_blocks(contracts, lambda curves, rows: curves.chance(bids[rows, None]))

    def profits_on(self, contracts: Contracts, bids: Array) -> Array:
        """``[n]``: what each of ``bids`` is expected to earn on its contract."""

        def profits(curves: ContractCurves, rows: slice) -> Array:
            types = contracts.types[rows, None]
            return expected_profits(curves, self.payments, types, bids[rows, None])

        return self._in_blocks(contracts, profits)

    def _in_blocks(
        self, contracts: Contracts, compute: Callable[[ContractCurves, slice], Array]
    ) -> Array:
        results = np.empty(len(contracts))
        for start in counted("pricing contracts", range(0, len(contracts), BLOCK_ROWS)):
            rows = slice(start, start + BLOCK_ROWS)
            with np.errstate(invalid="ignore"):  # a blank size or type runs through as NaN
                results[rows] = compute(self.curve.on(contracts.take(rows)), rows)[:, 0]
        return results

    def _contracts(self, frame: pd.DataFrame, type: str | ArrayLike | None) -> Contracts:
        type = self.terms.type if type is None else type
        if type is None:
            word = self.type_word
            raise ValueError(f"say which column holds your {word}, as in type={word!r}")
        return read_contracts(frame, self.terms, type)

    def _in_other_units(self, contracts: Contracts) -> Array:
        """``[n]``: whether a type is unlike any logged, and nowhere near its contract's price."""
        covariates = self.curve.covariates
        if self.terms.scale is None:  # then only the type may tell how large a contract is
            return np.zeros(len(contracts), bool)
        prices = self._in_blocks(contracts, lambda curves, _: curves.money(curves.locations))
        far = np.abs(log_amount(contracts, "type") - np.log(prices)) > np.log(OTHER_UNITS)
        term = covariates.term("type")
        return far if term is None else far & term.strange(contracts, covariates.reference)

    def _notes(self, contracts: Contracts, bids: Array, chances: Array, mistyped: Array) -> Array:
        covariates, word = self.curve.covariates, self.type_word
        notes = np.full(len(contracts), "", object)
        for key, strange in covariates.strange(contracts).items():
            name = word if key == "type" else title(self.terms, key)
            notes[strange] += np.where(notes[strange] == "", "unlike the log in ", ", ") + name
        long_shot = chances < LONG_SHOT
        notes[long_shot] = "long shot; " + notes[long_shot]

        sign = self.payments.sign
        limit = "greatest_bid" if self.payments.sells else "least_bid"
        limits = contracts.greatest_bids if self.payments.sells else contracts.least_bids
        stays_out = np.isnan(bids)
        notes[stays_out] = "stay out: no bid is expected to earn anything"
        no_room = stays_out & (sign * contracts.types <= sign * limits) & (limits > 0)
        side = "below" if self.payments.sells else "above"
        notes[no_room] = f"stay out: your {word} is not {side} {title(self.terms, limit)}"
        no_size = stays_out & np.isnan(log_amount(contracts, covariates.reference))
        size = title(self.terms, covariates.reference)
        notes[no_size] = f"no bid: {size} is blank or not above 0"
        notes[mistyped] = f"no bid: your {word} seems to be in other units than the bids"
        notes[np.isnan(contracts.types)] = f"no bid: your {word} is blank"
        return np.array([note.removesuffix("; ") for note in notes], object)

    def act(
        self, observation: ArrayLike, rng: np.random.Generator | int | None = None
    ) -> int | Array:
        """Bid in an environment whose types and bids are continuous.

        Args:
            observation: One observation ``[size]``, or a batch ``[n, size]``. Its first entry is
                the bidder's own value or cost.
            rng: Not used, since the bid is not random.

        Returns:
            The bid ``[1]``, or the bids ``[n, 1]``. To stay out, a buyer bids 0 and a supplier asks
            its cost.

        Raises:
            ValueError: If the policy needs more of a contract than the type.
        """
        types = np.asarray(observation, float)[..., :1]
        bids = self.bid(pd.DataFrame(index=range(types.size)), types.ravel()).reshape(types.shape)
        staying_out = types if self.payments.sells else 0.0
        return np.where(np.isnan(bids), staying_out, bids).astype(np.float32)

    def at(self, contexts: Array) -> Array:
        """Raise ``ValueError``, since there is no table of probabilities for any ``contexts``."""
        raise ValueError(
            "this policy bids in continuous money, so it has no table of probabilities: "
            "call bid(tenders, type=...), or run pplearn bid"
        )

    def __repr__(self) -> str:
        return f"<BidFunction for {self.terms.rules} auctions>"
