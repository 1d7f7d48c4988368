"""Games with no market behind them: the paper's counterexample, and tables with no structure."""

from collections.abc import Sequence
from typing import Any, Unpack

import numpy as np

from ppenvs.core.checks import normalize
from ppenvs.core.priors import TablePrior
from ppenvs.core.sampling import signed_uniform, stream
from ppenvs.engine import FunctionRules, Game, TableRules
from ppenvs.games.market import Options, Setting
from ppenvs.payoffs import require_table


def _guessing(context: Any, types: Sequence[Any], actions: Sequence[Any]) -> Any:
    ours, theirs = ((actions[i] == 0) * 1.0 + (actions[i] == types[1 - i]) * 2.0 for i in (0, 1))
    return (ours - theirs) / 2


def separation(**options: Unpack[Options]) -> Game:
    """The zero-sum game of Proposition 3.3, where hidden types change what a log must cover.

    Each player alone knows its type, uniform on 1..K with K = `types`. Action 0 scores 1, and action j
    scores 2 if it names the rival's type. The reward is half the difference of the scores. Not seeing the
    rival's type, a player should play 0; seeing it, a player would name it. It has 4 types and K + 1
    actions unless told otherwise. The paper's game has K ≥ 3 and one context; a further context changes
    which side's types run higher.
    """
    sized: Options = {"types": 4, **options}
    setting = Setting(**sized)
    setting.two_players("separation")
    if "actions" not in options:
        setting.actions = [size + 1 for size in setting.types[::-1]]
    types, actions = (
        [np.arange(size) + 1 for size in setting.types],
        list(map(np.arange, setting.actions)),
    )
    return setting.build(FunctionRules(_guessing), "player", types, actions)


def random_game(seed: int = 0, zero_sum: bool | None = None, **options: Unpack[Options]) -> Game:
    """Independent uniform rewards in every cell, so there is no structure to exploit.

    Everyone knows the context, which has its own table, and each player alone knows its type. The same
    `seed` gives the same game. It has 4 types and 4 actions unless told otherwise, and is zero-sum with
    two players unless `zero_sum` is false. Random weights make the types dependent and not uniform.
    """
    sized: Options = {"types": 4, "actions": 4, **options}
    setting = Setting(**sized)
    if zero_sum:
        setting.two_players("a zero-sum game")
    tables = 1 if setting.players == 2 and zero_sum is not False else setting.players
    shape = (len(setting.contexts), *setting.types, *setting.actions)
    require_table(shape, copies=2 * tables)
    bits, states = stream(seed), setting.state_prior(np.arange(shape[0])).table()
    weights = states.ravel() * (2 + signed_uniform(bits, states.size))
    rewards = tuple(signed_uniform(bits, int(np.prod(shape))).reshape(shape) for _ in range(tables))
    contexts, *grids = map(np.arange, shape)
    return Game(
        TablePrior(normalize(weights).reshape(states.shape)),
        TableRules(rewards),
        contexts,
        grids[: setting.players],
        grids[setting.players :],
        objective=setting.objective,
        noise=setting.noise,
    )
