"""Sealed-bid auctions of several things at once: units, positions and bundles."""

from collections.abc import Sequence
from functools import partial
from typing import Unpack

from ppenvs.core.checks import choice, number
from ppenvs.core.lattices import falling_grid, unit_grid
from ppenvs.engine import Game
from ppenvs.games.draws import sorted_draws, with_shared_draw
from ppenvs.games.from_mechanism import mechanism_game
from ppenvs.games.setting import Options, Setting
from ppenvs.mechanisms import MechanismRules
from ppenvs.mechanisms.bundles import LocalLocalGlobal, SplitAward
from ppenvs.mechanisms.multi_unit import MultiUnit
from ppenvs.mechanisms.position import PositionAuction


def multi_unit(
    pricing: str = "discriminatory",
    values: str = "flat",
    units: int = 2,
    demand: int | None = None,
    **options: Unpack[Options],
) -> Game:
    """Identical units go to the highest bids, and each bidder makes a bid for each unit it wants.

    There are `units` for sale, and each bidder wants `demand` of them: two, unless there is only
    one. A bid is a vector that never rises, with `actions` levels for each part. Everyone knows the
    context: the units' quality and which side tends to value them more. Each bidder alone knows its
    `values`, which are "flat" (one draw for every unit) or "diminishing" (a draw for each unit,
    sorted). `pricing` is one of:

    - "discriminatory": pay your winning bids. Two bidders with flat values bid v/2 twice.
    - "uniform": each unit costs the highest losing bid. In one of many equilibria two bidders bid
      their value for the first unit and 0 for the second, and pay nothing.
    - "vickrey": pay the rivals' bids that yours displace. Bidding the values is dominant.
    """
    setting = Setting(**options)
    if demand is None:
        demand = 1 if units == 1 else 2
    mechanism = MultiUnit.checked(pricing=pricing, units=units, demand=demand)
    if choice("values", values, ("flat", "diminishing")) == "flat":
        return mechanism_game(mechanism, setting)
    types = [falling_grid(unit_grid(levels), mechanism.names("value")) for levels in setting.types]
    bids = [mechanism.bid_grid(seat, levels) for seat, levels in enumerate(setting.actions)]
    rules = MechanismRules(mechanism, setting.market)
    return setting.build(rules, "bidder", types, bids, redraw=partial(sorted_draws, types))


def position(
    clicks: Sequence[float] = (1, 0.5),
    pricing: str = "gsp",
    reserve: float = 0.0,
    **options: Unpack[Options],
) -> Game:
    """Advertisers bid a price for a click, and get the slots in the order of their bids.

    Each slot gets its number of `clicks`. Everyone knows the context: the clicks' quality and which
    side tends to value them more. Each bidder alone knows its value for a click. It has three
    players unless told otherwise. `pricing` is one of:

    - "gsp", the generalised second price: a click costs the next bid down. With the default clicks
      three bidders bid ln(1 + v).
    - "gfp", the generalised first price: a click costs one's own bid.
    - "vcg": pay for the clicks that the bidders below lose. Bidding the value is dominant.
    """
    seated: Options = {"players": 3, **options}
    mechanism = PositionAuction.checked(clicks=clicks, pricing=pricing, reserve=reserve)
    return mechanism_game(mechanism, Setting(**seated))


def llg(rule: str = "nearest_vcg", shared: float = 0.0, **options: Unpack[Options]) -> Game:
    """Local-local-global: two bidders want one item each, and a third wants both or nothing.

    Seats 0 and 1 are the locals, with values on [0, 1]. With probability `shared` (γ) they have one
    draw between them. Seat 2 is the global bidder, with a value on [0, 2]. The locals win if their
    bids add up to more than the global bid. Everyone knows the context: the items' quality and
    whether seat 0's values run higher. Each bidder alone knows its value. `rule` is one of:

    - "first_price": winners pay their bids.
    - "vcg": winners pay the least that would have won. Bidding the value is dominant.
    - "nearest_vcg", "nearest_bid", "proxy": winning locals together pay the global bid, split as
      nearly as the core allows like the VCG prices, like their bids, or evenly. The global bidder
      pays the locals' total and bids its value, while each local hopes that the other pays.
    """
    seated: Options = {"players": 3, **options}
    setting = Setting(**seated)
    mechanism = LocalLocalGlobal.checked(rule=rule)
    mechanism.require_players("llg", setting.players)
    chance = number("shared", shared, 0, 1)
    if chance and setting.types[0] != setting.types[1]:
        raise ValueError("locals who may share a draw need the same number of types")
    redraw = partial(with_shared_draw, chance) if chance else None
    return mechanism_game(mechanism, setting, roles=("local", "local", "global"), redraw=redraw)


def split_award(half_cost: float = 0.3, **options: Unpack[Options]) -> Game:
    """Two suppliers each ask a price for a whole contract and for half, and the buyer may split it.

    The buyer takes the cheapest of the two wholes and the split, which wins a tie, and pays as
    asked. Each supplier alone knows its cost θ for the whole, from 1 to 1.4, and a half costs
    `half_cost` × θ. Everyone knows the context: which side tends to have the higher cost. An action
    is a pair of asks with `actions` levels each, from 0.8 to 1.5 and from 0.4 to 1.1. Asking
    (2p, p) is an equilibrium for every p from 0.42 to 0.7, and there are others in which one
    supplier wins. Efficiency takes the contract to be worth 1.5.
    """
    setting = Setting(**options)
    setting.two_players("split_award")
    return mechanism_game(SplitAward.checked(half_cost=half_cost), setting, roles="supplier")
