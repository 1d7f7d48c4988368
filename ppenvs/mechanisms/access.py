"""Bidders who cannot bid as they like: some have a budget, and some do not come."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ppenvs.core.checks import Array, Values
from ppenvs.core.grids import Context, Grid
from ppenvs.core.priors import Prior
from ppenvs.core.spec import Spec
from ppenvs.engine import Rules
from ppenvs.engine.compiling import compile_payoff
from ppenvs.engine.rewards import MeanRewards
from ppenvs.engine.survey import decisive_rewards
from ppenvs.mechanisms.base import Bids, Parts, as_parts
from ppenvs.mechanisms.rules import MechanismRules
from ppenvs.payoffs import Payoff
from ppenvs.payoffs.relabelled import relabelled


@dataclass(frozen=True)
class LimitedAccess(Rules):
    """An auction in which the bid that is placed depends on the bidder's type.

    A type is a value, or a value and a private budget. A bid over the budget is cut down to it.

    Attributes:
        auction: The rules for the bids that are placed.
        budget: A budget that every bidder has.
        absent: The value that marks a bidder who did not come. It is also the bid that is placed
            for such a bidder, so it must be one that cannot win. None if all come.
    """

    auction: MechanismRules
    budget: float = np.inf
    absent: float | None = None

    def _placed(self, type: Parts, bid: Values) -> Array:
        value, *own_budget = as_parts(type)
        placed = np.minimum(bid, own_budget[0] if own_budget else self.budget)
        return np.where(value == self.absent, value, placed)

    def __call__(self, context: Context, types: Bids, actions: Bids) -> Sequence[Values]:
        """Each player's reward, which is 0 for one who did not come."""
        bids = [self._placed(type, bid) for type, bid in zip(types, actions, strict=True)]
        return self.auction(context, _values(types), bids)

    def _over_placed_bids(self, spec: Spec) -> tuple[Spec, list[Array]]:
        """The auction's own grids, and each seat's codes ``[X, A]`` of the bids that it places."""
        values, bids, effects = [], [], []
        for types, actions in zip(spec.types, spec.actions, strict=True):
            type = types.raw(np.arange(len(types))[:, None])
            placed = self._placed(type, actions.values)
            distinct, codes = np.unique(placed, return_inverse=True)
            values.append(Grid(as_parts(type)[0].ravel()))  # type: ignore[union-attr]
            bids.append(Grid(distinct))
            effects.append(codes.reshape(placed.shape))
        return replace(spec, types=tuple(values), actions=tuple(bids)), effects

    def structured_payoff(self, spec: Spec, prior: Prior, player: int, relative: bool) -> Payoff:
        """The auction's payoff over the bids that are placed."""
        placed, effects = self._over_placed_bids(spec)
        payoff = None
        if spec.players == 2:  # tracing would need a table over both players' many types
            payoff = self.auction.tabulated_payoff(placed, prior, player, relative)
        payoff = payoff or compile_payoff(
            prior, MeanRewards(placed, self.auction, relative), player
        )
        return relabelled(payoff, effects)

    def extreme_rewards(self, spec: Spec, relative: bool) -> Iterable[list[Array]] | None:
        """Those of the auction, in which any bidder who came may place any bid."""
        placed, _ = self._over_placed_bids(spec)
        present = [np.setdiff1d(grid.values, [self.absent or np.nan]) for grid in placed.types]
        placed = replace(placed, types=tuple(map(Grid, present)))
        return decisive_rewards(MeanRewards(placed, self.auction, relative))

    def accounts(self) -> dict[str, Rules]:
        """The auction's accounts, with the same access."""
        accounts = self.auction.measures()
        return {name: replace(self, auction=rules) for name, rules in accounts.items()}

    def surpluses(self, context: Context, types: Bids) -> list[Parts]:
        """The auction's, which ignore budgets. That of a bidder who did not come is negative."""
        return self.auction.surpluses(context, _values(types))

    def first_best(self, surpluses: Bids) -> Values:
        """The auction's."""
        return self.auction.first_best(surpluses)


def _values(types: Bids) -> list[Values]:
    return [as_parts(type)[0] for type in types]
