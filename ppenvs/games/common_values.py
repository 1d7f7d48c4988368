"""Auctions for an item that is worth the same to every bidder."""

from typing import Unpack

import numpy as np

from ppenvs.core.checks import Array, choice
from ppenvs.core.lattices import unit_grid
from ppenvs.core.priors import MixturePrior
from ppenvs.engine import Game
from ppenvs.games.setting import Options, Setting, checked_risk_aversion
from ppenvs.mechanisms import Market, MechanismRules
from ppenvs.mechanisms.one_item import FirstPrice, HighestBid, SecondPrice
from ppenvs.mechanisms.values import AdditiveValues, Valuation, mineral_rights

MODELS = ("affiliated", "mineral", "wallet")
PAYMENTS: dict[str, type[HighestBid]] = {"first": FirstPrice, "second": SecondPrice}


class SignalSetting(Setting):
    """Signals on [0, 2] that are independent given a hidden draw from [0, 1].

    Args:
        model: ``"affiliated"`` signals are the draw plus a uniform one of their own, and
            ``"mineral"`` signals are uniform up to twice the draw.
        **options: The shared arguments.

    Raises:
        ValueError: The options would change how the signals are drawn.
    """

    def __init__(self, model: str, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        if self.correlation or any(self.strength) or len(set(self.types)) > 1:
            raise ValueError(
                f"the {model} model fixes how signals are drawn; use model='wallet' to set a "
                "correlation, strengths or unequal numbers of types"
            )
        self.market = Market(tuple(name for name in self.market.vary if name != "strength"))
        edges = np.linspace(0, 2, self.types[0] + 1)
        self.signals = (edges[1:] + edges[:-1]) / 2
        draws = 2 * self.types[0]
        hidden = ((np.arange(draws) + 0.5) / draws)[:, None]
        below_edge = edges - hidden if model == "affiliated" else edges / (2 * hidden)
        self._given_hidden = np.diff(below_edge.clip(0, 1))

    def state_prior(self, codes: Array) -> MixturePrior:
        """The prior over these contexts, which all have the same signals."""
        contexts, draws = len(codes), len(self._given_hidden)
        weights = np.full((contexts, draws), 1 / (contexts * draws))
        return MixturePrior(weights, [self._given_hidden] * self.players)


def common_value(
    model: str = "affiliated",
    payment: str = "first",
    reserve: float = 0.0,
    risk_aversion: float = 0.0,
    **options: Unpack[Options],
) -> Game:
    """An auction for an item that is worth the same to all, where winning is bad news about it.

    Everyone knows the context: the reserve and the item's quality. Each bidder alone sees a noisy
    signal. `payment` is "first" or "second" price, and `model` is one of:

    - "affiliated": each signal is a shared uniform draw plus one's own, and the value is their
      mean. Two first-price bidders bid 2x/3.
    - "mineral": the value V is uniform on [0, 1] and each signal is uniform on [0, 2V]. Three
      second-price bidders bid 2x/(2+x). The reward is its expectation given all the signals.
    - "wallet": the signals follow the usual prior, and the value is their sum. Two first-price
      bidders bid their signal, or 4/3 of it under the relative objective.
    """
    valuation: Valuation
    if choice("model", model, MODELS) == "wallet":
        setting = Setting(**options)
        signals = None
        valuation, highest_value = AdditiveValues(1.0, 1.0), setting.players
    else:
        setting = SignalSetting(model, **options)
        signals = [setting.signals] * setting.players
        if model == "mineral":
            valuation, highest_value = mineral_rights, 1
        else:
            valuation, highest_value = AdditiveValues(1 / setting.players, 1 / setting.players), 2
    mechanism = PAYMENTS[choice("payment", payment, PAYMENTS)].checked(reserve=reserve)
    risk_aversion = checked_risk_aversion(risk_aversion)
    rules = MechanismRules(mechanism, setting.market, risk_aversion, valuation)
    bids = [highest_value * unit_grid(size) for size in setting.actions]
    return setting.build(rules, "bidder", signals, bids)
