"""The suite of one-shot games. A new game is one function and one line below.

A mechanism in ``ppenvs.mechanisms.MECHANISMS`` is a game without either.
"""

from ppenvs.games import abstract, auctions, blotto, common_values, negotiation, several_items
from ppenvs.games.from_mechanism import MechanismFactory, register_mechanism
from ppenvs.games.registry import game_description, game_names, make_game, register_game
from ppenvs.mechanisms import MECHANISMS

register_game("first_price", auctions.first_price)
register_game("second_price", auctions.second_price)
register_game("all_pay", auctions.all_pay)
register_game("common_value", common_values.common_value)
register_game("lottery", auctions.lottery)
register_game("procurement", auctions.procurement)
register_game("double_auction", negotiation.double_auction)
register_game("final_offer", negotiation.final_offer)
register_game("multi_issue", negotiation.multi_issue)
register_game("separation", abstract.separation)
register_game("random", abstract.random_game)
register_game("third_price", auctions.third_price)
register_game("multi_unit", several_items.multi_unit)
register_game("position", several_items.position)
register_game("llg", several_items.llg)
register_game("split_award", several_items.split_award)
register_game("blotto", blotto.blotto)

for _name in MECHANISMS:
    if _name not in game_names():
        register_game(_name, MechanismFactory(_name))

__all__ = ["game_description", "game_names", "make_game", "register_game", "register_mechanism"]
