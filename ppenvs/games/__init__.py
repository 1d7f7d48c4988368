"""The suite of games. A new game is one function and one line below.

A mechanism in ``ppenvs.mechanisms.MECHANISMS`` is a game without either.
"""

from ppenvs.games import (
    abstract,
    auctions,
    bargaining,
    best_and_final,
    blotto,
    clocks,
    common_values,
    negotiation,
    poker,
    sequential,
    several_items,
)
from ppenvs.games.from_mechanism import MechanismFactory, register_mechanism
from ppenvs.games.registry import (
    game_description,
    game_names,
    make_game,
    register_game,
    staged_game_names,
)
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

register_game("bargaining", bargaining.bargaining, staged=True)
register_game("sequential_auction", sequential.sequential_auction, staged=True)
register_game("best_and_final", best_and_final.best_and_final, staged=True)
register_game("english", clocks.english, staged=True)
register_game("dutch", clocks.dutch, staged=True)
register_game("kuhn", poker.kuhn, staged=True)
register_game("leduc", poker.leduc, staged=True)

__all__ = [
    "game_description",
    "game_names",
    "make_game",
    "register_game",
    "register_mechanism",
    "staged_game_names",
]
