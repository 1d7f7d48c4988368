"""Sealed-bid auctions and contests for one prize."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Unpack

import numpy as np

from ppenvs.core.checks import Array, choice, number
from ppenvs.core.priors import MixturePrior, Prior
from ppenvs.engine import Game
from ppenvs.games.market import Market, Options, Setting, checked_risk_aversion, unit_grid
from ppenvs.mechanisms.many_bidders import TotalScorePayoff
from ppenvs.mechanisms.prize import Prize
from ppenvs.payoffs import Payoff


class SecondPrice(Prize):
    def price(self, context: Any, bid: Any, best_rival: Any) -> Any:
        return np.maximum(best_rival, self.floor(context))


class AllPay(Prize):
    def forfeit(self, bid: Any) -> Any:
        return bid


class Lottery(AllPay):
    def score(self, context: Any, seat: int, bid: Any) -> Any:
        return bid

    def share(self, score: Any, rivals: Sequence[Any]) -> tuple[Any, Any]:
        total = score + sum(rivals)
        idle = (total == 0) * 1.0
        return (score + idle / (len(rivals) + 1)) / (total + idle), None

    def many_player_payoff(self, game: Game, player: int) -> Payoff | None:
        return TotalScorePayoff.build(game, self, player)


def _auction(kind: type[Prize], setting: Setting, reserve: float, risk_aversion: float) -> Game:
    rules = kind(
        setting.market, number("reserve", reserve, 0), checked_risk_aversion(risk_aversion)
    )
    return setting.build(rules, "bidder")


def first_price(
    reserve: float = 0.0, risk_aversion: float = 0.0, **options: Unpack[Options]
) -> Game:
    """The highest bid at or above the reserve wins and pays itself.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it more.
    Each bidder alone knows its value. With n uniform bidders the equilibrium bid is (n-1)v/n; under the
    relative objective it is 2v/3.
    """
    return _auction(Prize, Setting(**options), reserve, risk_aversion)


def second_price(
    reserve: float = 0.0, risk_aversion: float = 0.0, **options: Unpack[Options]
) -> Game:
    """The highest bid at or above the reserve wins and pays the second highest, or the reserve.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it more.
    Each bidder alone knows its value. Bidding the value is dominant; under the relative objective the
    equilibrium bid is (2v+1)/3, because a higher losing bid raises the rival's price.
    """
    return _auction(SecondPrice, Setting(**options), reserve, risk_aversion)


def all_pay(reserve: float = 0.0, risk_aversion: float = 0.0, **options: Unpack[Options]) -> Game:
    """The highest bid at or above the reserve wins, and everyone pays their own bid.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it more.
    Each bidder alone knows its value. With n uniform bidders the equilibrium bid is (n-1)vⁿ/n; under the
    relative objective it is v².
    """
    return _auction(AllPay, Setting(**options), reserve, risk_aversion)


def lottery(risk_aversion: float = 0.0, **options: Unpack[Options]) -> Game:
    """A lottery contest: everyone pays their effort and wins in proportion to it.

    Everyone knows the context: the prize's quality and which side tends to value it more. Each player
    alone knows its value. If nobody makes an effort, all are equally likely to win.
    """
    return _auction(Lottery, Setting(**options), 0.0, risk_aversion)


class MineralRights(Prize):
    additive_value = False

    def value(self, seat: int, types: Sequence[Any]) -> Any:
        """E[V | signals]: the posterior density is proportional to V⁻ⁿ above half the highest signal."""
        least, power = reduce(np.maximum, types) / 2, 1 - len(types)
        mass = (1 - least**power) / power
        return (-np.log(least) if power == -1 else (1 - least ** (power + 1)) / (power + 1)) / mass


class SecondPriceMineralRights(MineralRights, SecondPrice):
    pass


class SignalSetting(Setting):
    """Signals on [0, 2] that are uniform around (affiliated) or up to twice (mineral) a hidden draw."""

    def __init__(self, model: str, **options: Unpack[Options]) -> None:
        super().__init__(**options)
        if self.correlation or any(self.strength) or len(set(self.types)) > 1:
            raise ValueError(
                f"the {model} model fixes how signals are drawn; use model='wallet' to set a correlation, "
                "strengths or unequal numbers of types"
            )
        self.market = Market(tuple(name for name in self.market.vary if name != "strength"))
        edges = np.linspace(0, 2, self.types[0] + 1)
        self.signals = (edges[1:] + edges[:-1]) / 2
        hidden = ((np.arange(2 * self.types[0]) + 0.5) / (2 * self.types[0]))[:, None]
        self._given_hidden = np.diff(
            (edges - hidden if model == "affiliated" else edges / (2 * hidden)).clip(0, 1)
        )

    def state_prior(self, codes: Array) -> Prior:
        shape = len(codes), len(self._given_hidden)
        return MixturePrior(
            np.full(shape, 1 / (shape[0] * shape[1])), [self._given_hidden] * self.players
        )


def common_value(
    model: str = "affiliated",
    payment: str = "first",
    reserve: float = 0.0,
    risk_aversion: float = 0.0,
    **options: Unpack[Options],
) -> Game:
    """An auction for an item that is worth the same to all, where winning is bad news about its value.

    Everyone knows the context: the reserve and the item's quality. Each bidder alone sees a noisy signal.
    `payment` is "first" or "second" price, and `model` is one of:

    - "affiliated": each signal is a shared uniform draw plus one's own, and the value is their mean.
      Two first-price bidders bid 2x/3.
    - "mineral": the value V is uniform on [0, 1] and each signal is uniform on [0, 2V]. Three
      second-price bidders bid 2x/(2+x). The reward is its expectation given all the signals.
    - "wallet": the signals follow the usual prior, and the value is their sum. Two first-price bidders
      bid their signal, or 4/3 of it under the relative objective.
    """
    wallet = choice("model", model, ("affiliated", "mineral", "wallet")) == "wallet"
    setting = Setting(**options) if wallet else SignalSetting(model, **options)
    kinds = (
        (MineralRights, SecondPriceMineralRights) if model == "mineral" else (Prize, SecondPrice)
    )
    kind = kinds[choice("payment", payment, ("first", "second")) == "second"]
    weight = 1.0 if wallet else 1 / setting.players
    rules = kind(
        setting.market,
        number("reserve", reserve, 0),
        checked_risk_aversion(risk_aversion),
        weight,
        weight,
    )
    signals = [setting.signals] * setting.players if isinstance(setting, SignalSetting) else None
    top = {"affiliated": 2, "mineral": 1, "wallet": setting.players}[model]
    return setting.build(
        rules, "bidder", signals, [top * unit_grid(size) for size in setting.actions]
    )
