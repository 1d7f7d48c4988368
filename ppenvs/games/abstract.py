"""Games with no market behind them: the paper's counterexample, and tables with no structure."""

from collections.abc import Sequence
from math import prod
from typing import Unpack

import numpy as np

from ppenvs.core.checks import Values, normalize
from ppenvs.core.grids import Context
from ppenvs.core.priors import TablePrior
from ppenvs.core.sampling import signed_uniform, stream
from ppenvs.engine import FunctionRules, Game, TableRules
from ppenvs.games.setting import Options, Setting
from ppenvs.payoffs import require_table


def _guessing(context: Context, types: Sequence[Values], actions: Sequence[Values]) -> Values:
    ours = (actions[0] == 0) * 1.0 + (actions[0] == types[1]) * 2.0
    theirs = (actions[1] == 0) * 1.0 + (actions[1] == types[0]) * 2.0
    return (ours - theirs) / 2


def separation(**options: Unpack[Options]) -> Game:
    """The zero-sum game of Proposition 3.3, where hidden types change what a log must cover.

    Each player alone knows its type, uniform on 1..K with K = `types`. Action 0 scores 1, and
    action j scores 2 if it names the rival's type. The reward is half the difference of the scores.
    Not seeing the rival's type, a player should play 0; seeing it, a player would name it. It has
    4 types and K + 1 actions unless told otherwise. The paper's game has K ≥ 3 and one context; a
    further context changes which side's types run higher.
    """
    sized: Options = {"types": 4, **options}
    setting = Setting(**sized)
    setting.two_players("separation")
    if "actions" not in options:
        setting.actions = [size + 1 for size in reversed(setting.types)]
    types = [np.arange(size) + 1 for size in setting.types]
    actions = [np.arange(size) for size in setting.actions]
    return setting.build(FunctionRules(_guessing), "player", types, actions)


def random_game(seed: int = 0, zero_sum: bool | None = None, **options: Unpack[Options]) -> Game:
    """Independent uniform rewards in every cell, so there is no structure to exploit.

    Everyone knows the context, which has its own table, and each player alone knows its type. The
    same `seed` gives the same game. It has 4 types and 4 actions unless told otherwise, and is
    zero-sum with two players unless `zero_sum` is false. Random weights make the types dependent
    and not uniform.
    """
    sized: Options = {"types": 4, "actions": 4, **options}
    setting = Setting(**sized)
    if zero_sum:
        setting.two_players("a zero-sum game")
    tables = 1 if setting.players == 2 and zero_sum is not False else setting.players
    shape = (len(setting.contexts), *setting.types, *setting.actions)
    require_table(shape, copies=2 * tables)

    bits = stream(seed)
    contexts = np.arange(len(setting.contexts))
    states = setting.state_prior(contexts).table()
    weights = states.ravel() * (2 + signed_uniform(bits, states.size))
    rewards = tuple(signed_uniform(bits, prod(shape)).reshape(shape) for _ in range(tables))
    return Game(
        TablePrior(normalize(weights).reshape(states.shape)),
        TableRules(rewards),
        contexts,
        [np.arange(size) for size in setting.types],
        [np.arange(size) for size in setting.actions],
        objective=setting.objective,
        noise=setting.noise,
    )
