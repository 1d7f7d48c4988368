"""The auction that a log's rewards seem to follow, read from its raw amounts.

It is far simpler than a learned mechanism, but it needs no grids. So it can tell what a policy on
bins would earn across each bin, which the logged rewards of an action cannot.
"""

from dataclasses import dataclass, replace

import numpy as np

from ppenvs.core.checks import Array

LEAST_WINS = 10  # that fix the three numbers of a price, with enough left over to test them
MOST_UNEXPLAINED = 0.05  # of the rewards' variance, which allows for ties and rounded amounts
PRICE_IN_BIDS = (0.7, 1.3)  # a price is about one bid, whatever the commission or the tax
ROUNDED = 1e-3  # of the mean size of a reward, by which the file may have rounded one
OF_BOTH = (0.2, 0.8)  # a rival's weight in a price that splits the difference


@dataclass(frozen=True)
class ApparentAuction:
    """The keenest bid wins, and the winner's and the loser's payments are lines in the bids.

    That covers the usual auctions of one item with any reserve, fee or commission.

    Attributes:
        sign: 1 if the player buys, and -1 if it sells.
        least_keen: The least keen bid that wins, times ``sign``.
        price: The winner's, as weights on its own bid, the best rival bid and a constant.
        forfeit: What a loser pays, as weights on its own bid and a constant.
    """

    sign: int
    least_keen: float
    price: Array
    forfeit: Array

    @property
    def nearest_rules(self) -> str:
        """The name of the rules that are most like it."""
        _, of_rival, _ = self.price
        if OF_BOTH[0] < of_rival < OF_BOTH[1]:
            return "double_auction"
        if self.sign < 0:
            return "procurement"
        if self.forfeit[0] > 1 / 2:
            return "all_pay"
        return "second_price" if of_rival > 1 / 2 else "first_price"

    def rewards(self, types: Array, bids: Array, rival_bids: Array) -> Array:
        """Work out what a player earns.

        Args:
            types: Its values or costs.
            bids: Its bids, which broadcast with them.
            rival_bids: The bids of each rival along the first axis, likewise.

        Returns:
            The rewards.
        """
        best = _best(rival_bids, self.sign)
        ties = np.count_nonzero(rival_bids == best, axis=0)
        share = np.where(bids == best, 1 / (1 + ties), self.sign * bids > self.sign * best)
        share = share * (self.sign * bids >= self.least_keen)
        price = self.price[0] * bids + self.price[1] * best + self.price[2]
        forfeit = self.forfeit[0] * bids + self.forfeit[1]
        return np.asarray(share * self.sign * (types - price) - (1 - share) * forfeit)


def _best(rival_bids: Array, sign: int) -> Array:
    return np.asarray(sign * (sign * rival_bids).max(axis=0))


def _line(amounts: Array, *regressors: Array) -> Array:
    """The least-squares weights on each of the ``regressors``, and then a constant."""
    design = np.column_stack([*regressors, np.ones(len(amounts))])
    return np.linalg.lstsq(design, amounts)[0]


def _fit(
    sign: int, types: Array, bids: Array, rival_bids: Array, rewards: Array
) -> ApparentAuction | None:
    best = _best(rival_bids, sign)
    lost, ahead = sign * bids < sign * best, sign * bids > sign * best
    forfeit = _line(-rewards[lost], bids[lost])
    beyond_losing = rewards + forfeit[0] * bids + forfeit[1]
    won = ahead & (np.abs(beyond_losing) > ROUNDED * np.abs(rewards).mean())
    if won.sum() < LEAST_WINS:
        return None
    price = _line((types - sign * rewards)[won], bids[won], best[won])
    auction = ApparentAuction(sign, (sign * bids)[won].min(), price, forfeit)
    if not (sign * bids[ahead] < auction.least_keen).any():  # so the log shows no reserve
        auction = replace(auction, least_keen=-np.inf)
    errors = rewards - auction.rewards(types, bids, rival_bids)
    explains = np.square(errors).mean() <= MOST_UNEXPLAINED * rewards.var()
    return auction if explains and PRICE_IN_BIDS[0] < price[:2].sum() < PRICE_IN_BIDS[1] else None


def apparent_auction(
    types: Array, bids: Array, rival_bids: Array, rewards: Array
) -> ApparentAuction | None:
    """Find the auction behind some rewards.

    Args:
        types: ``[n]``: a player's raw types.
        bids: ``[n]``: its raw actions.
        rival_bids: ``[rivals, n]``: the other players'.
        rewards: ``[n]``: what it was paid.

    Returns:
        The auction, or None if none explains the rewards.
    """
    return _fit(1, types, bids, rival_bids, rewards) or _fit(-1, types, bids, rival_bids, rewards)
