"""The suite of one-shot games. A new game is one function and one line below."""

from ppenvs.games import abstract, auctions, negotiation, procurement
from ppenvs.games.registry import game_description, game_names, make_game, register_game

register_game("first_price", auctions.first_price)
register_game("second_price", auctions.second_price)
register_game("all_pay", auctions.all_pay)
register_game("common_value", auctions.common_value)
register_game("lottery", auctions.lottery)
register_game("procurement", procurement.procurement)
register_game("double_auction", negotiation.double_auction)
register_game("final_offer", negotiation.final_offer)
register_game("multi_issue", negotiation.multi_issue)
register_game("separation", abstract.separation)
register_game("random", abstract.random_game)

__all__ = ["game_description", "game_names", "make_game", "register_game"]
