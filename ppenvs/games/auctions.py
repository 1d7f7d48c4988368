"""Sealed-bid auctions and contests for one item, with private values or costs.

A factory's docstring is its game's page, and ``Setting`` explains the shared ``options``.
"""

from collections.abc import Sequence
from typing import Unpack

from ppenvs.core.checks import number
from ppenvs.engine import Game
from ppenvs.games.from_mechanism import mechanism_game
from ppenvs.games.setting import Options, Setting
from ppenvs.mechanisms.one_item import AllPay, FirstPrice, Lottery, Procurement, SecondPrice


def first_price(
    reserve: float = 0.0, risk_aversion: float = 0.0, **options: Unpack[Options]
) -> Game:
    """The highest bid at or above the reserve wins and pays itself.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it
    more. Each bidder alone knows its value. With n uniform bidders the equilibrium bid is
    (n-1)v/n; under the relative objective it is 2v/3.
    """
    return mechanism_game(FirstPrice.checked(reserve=reserve), Setting(**options), risk_aversion)


def second_price(
    reserve: float = 0.0, risk_aversion: float = 0.0, **options: Unpack[Options]
) -> Game:
    """The highest bid at or above the reserve wins and pays the second highest, or the reserve.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it
    more. Each bidder alone knows its value. Bidding the value is dominant; under the relative
    objective the equilibrium bid is (2v+1)/3, because a higher losing bid raises the rival's price.
    """
    return mechanism_game(SecondPrice.checked(reserve=reserve), Setting(**options), risk_aversion)


def all_pay(reserve: float = 0.0, risk_aversion: float = 0.0, **options: Unpack[Options]) -> Game:
    """The highest bid at or above the reserve wins, and everyone pays their own bid.

    Everyone knows the context: the reserve, the item's quality and which side tends to value it
    more. Each bidder alone knows its value. With n uniform bidders the equilibrium bid is
    (n-1)vⁿ/n; under the relative objective it is v².
    """
    return mechanism_game(AllPay.checked(reserve=reserve), Setting(**options), risk_aversion)


def lottery(risk_aversion: float = 0.0, **options: Unpack[Options]) -> Game:
    """A lottery contest: everyone pays their effort and wins in proportion to it.

    Everyone knows the context: the prize's quality and which side tends to value it more. Each
    player alone knows its value. If nobody makes an effort, all are equally likely to win.
    """
    return mechanism_game(Lottery(), Setting(**options), risk_aversion)


def procurement(
    budget: float = 1.0,
    quality: Sequence[float] | None = None,
    quality_weight: float = 1.0,
    risk_aversion: float = 0.0,
    **options: Unpack[Options],
) -> Game:
    """A reverse auction: of the asks within the budget, the best score wins and is paid its ask.

    A supplier's score is `quality_weight` × its `quality` - its ask. Everyone knows the qualities
    and the context: the budget cap, supplier 0's quality edge and which side tends to have the
    higher costs. Each supplier alone knows its cost. With n equal suppliers the equilibrium ask is
    c + (1-c)/n; under the relative objective it is (1+2c)/3.
    """
    setting = Setting(**options)
    weight = number("quality_weight", quality_weight, 0)
    qualities = setting.each("quality", 0.0 if quality is None else quality)
    premiums = tuple(weight * number("quality", each) for each in qualities)
    mechanism = Procurement(number("budget", budget, 0), premiums=premiums)
    alike = len(set(premiums)) == 1 and "quality" not in setting.market.vary
    return mechanism_game(mechanism, setting, risk_aversion, "supplier", alike)
