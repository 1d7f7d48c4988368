"""The games of several moves on which ``tree_learner.py`` scores the learners.

``TUNING`` set the learner's constants. The learner was not changed for any game of ``UNSEEN``,
though the estimate's intervals were widened after misses on two of them.
"""

from functools import partial

import numpy as np

from ppenvs import from_openspiel, make_game
from ppenvs.engine.stages import StagedGame
from ppenvs.games.poker import Leduc, _winnings

bargaining = partial(make_game, "bargaining")
auction = partial(make_game, "sequential_auction")


def stacked_leduc():
    """Leduc poker with a deck in which the low cards are four times as likely as the high."""
    weights = np.array([4.0, 4, 2, 2, 1, 1])
    prior = np.outer(weights, weights) * (1 - np.eye(6))
    protocol = Leduc()

    def chance(at, actions):
        odds = protocol.outcomes(at, actions) * weights
        return odds / odds.sum(axis=1, keepdims=True)

    return StagedGame(protocol, prior / prior.sum(), _winnings, chance)


def shuffled_contest(seed):
    """Two rounds of effort for a prize. Loaded dice pick each winner, and codes are in no order."""
    rng = np.random.default_rng(seed)
    efforts, values = rng.permutation(4) / 3, 0.4 + rng.permutation(4) / 3

    def chance(at, actions):
        first = 1 / (1 + np.exp(4 * (efforts[actions[1]] - efforts[actions[0]]) - 0.5))
        return np.column_stack([first, 1 - first])

    def move(at, actions, outcome):
        return {"wins": at.state["wins"] + (outcome == 0)}, {"winner": outcome}, at.step == 1

    def pay(played):
        rewards = []
        for seat, wins in enumerate([played.state["wins"], 2 - played.state["wins"]]):
            prize = played.done * values[played.at.types[seat]] * (wins / 2) ** 2
            rewards.append(prize - efforts[played.actions[seat]] ** 2 / 4)
        return rewards

    labels = [list("abcd")] * 2
    sizes = {"steps": 2, "state": {"wins": 3}, "signals": {"winner": 2}, "outcomes": 2}
    prior = rng.dirichlet(np.full(16, 2.0)).reshape(4, 4)
    return StagedGame.from_functions(
        types=labels,
        actions=labels,
        move=move,
        pay=pay,
        chance=chance,
        prior=prior,
        noise=0.2,
        **sizes,
    )


TUNING = {
    "bargaining": partial(bargaining, noise=0.2, strength=(1, -1)),
    "sequential_auction": partial(auction, noise=0.2, strength=(1, -1)),
    "sequential_auction, relative": partial(
        auction, noise=0.2, strength=(1, 0), objective="relative"
    ),
    "sequential_auction, second price": partial(
        auction, types=5, pricing="second", announce="price", noise=0.3, strength=(-1.5, 0.5)
    ),
    "leduc": partial(make_game, "leduc"),
}
UNSEEN = {
    "bargaining, 5 prices": partial(bargaining, actions=5, noise=0.1, strength=(-0.7, 1.2)),
    "bargaining, one side offers": partial(
        bargaining, types=5, actions=6, rounds=2, offers="seller", noise=0.3, strength=(-1, 0.5)
    ),
    "sequential_auction, bids shown": partial(
        auction, pricing="second", announce="bids", noise=0.15, strength=(0.3, 1.4), correlation=0.4
    ),
    "sequential_auction, 3 bidders": partial(
        auction, types=3, players=3, demand=1, noise=0.1, strength=(1, 0, -1)
    ),
    "best_and_final": partial(make_game, "best_and_final", noise=0.2, strength=(0.5, -1)),
    "english": partial(make_game, "english", noise=0.2, strength=(-1, 1)),
    "dutch, relative": partial(
        make_game, "dutch", noise=0.2, strength=(1, 0), objective="relative"
    ),
    "leduc, stacked deck": stacked_leduc,
    "contest, shuffled codes": partial(shuffled_contest, 1),
}
IMPORTED = {
    name: partial(from_openspiel, name)
    for name in (
        "kuhn_poker",
        "kuhn_poker(players=3)",
        "liars_dice(dice_sides=3)",
        "goofspiel(num_cards=4,imp_info=True,points_order=descending)",
        "leduc_poker",
    )
}
