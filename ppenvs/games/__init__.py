"""The suite of games. A new game is one function and one line below.

A mechanism in ``ppenvs.mechanisms.MECHANISMS`` is a game without either.
"""

from ppenvs.games.from_mechanism import MechanismFactory, register_mechanism
from ppenvs.games.registry import (
    Registration,
    add_game,
    game_description,
    game_names,
    make_game,
    register_game,
    staged_game_names,
)
from ppenvs.mechanisms import MECHANISMS

ONE_MOVE = {
    "first_price": "auctions:first_price",
    "second_price": "auctions:second_price",
    "all_pay": "auctions:all_pay",
    "common_value": "common_values:common_value",
    "lottery": "auctions:lottery",
    "procurement": "auctions:procurement",
    "double_auction": "negotiation:double_auction",
    "final_offer": "negotiation:final_offer",
    "multi_issue": "negotiation:multi_issue",
    "separation": "abstract:separation",
    "random": "abstract:random_game",
    "third_price": "auctions:third_price",
    "multi_unit": "several_items:multi_unit",
    "position": "several_items:position",
    "llg": "several_items:llg",
    "split_award": "several_items:split_award",
    "blotto": "blotto:blotto",
}
SEVERAL_MOVES = {
    "bargaining": "bargaining:bargaining",
    "sequential_auction": "sequential:sequential_auction",
    "best_and_final": "best_and_final:best_and_final",
    "english": "clocks:english",
    "dutch": "clocks:dutch",
    "kuhn": "poker:kuhn",
    "leduc": "poker:leduc",
}
"""Each game's factory, as ``"module:function"`` within this folder."""

for _name, _factory in (ONE_MOVE | SEVERAL_MOVES).items():
    add_game(_name, Registration(f"{__name__}.{_factory}", 0, staged=_name in SEVERAL_MOVES))

for _name in MECHANISMS:
    if _name not in ONE_MOVE:
        register_game(_name, MechanismFactory(_name))

__all__ = [
    "game_description",
    "game_names",
    "make_game",
    "register_game",
    "register_mechanism",
    "staged_game_names",
]
