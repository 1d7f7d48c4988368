"""The cases of ``scaling.py`` for online learning and the episodic environments."""

from functools import partial

import gymnasium
import numpy as np
from scaling import Case

import ppenvs
from pplearn import online

ROUNDS = 2000


def coins(models, arms):
    wins = np.random.default_rng(models + arms).uniform(0.1, 0.9, (models, arms))
    return online.bandit(np.stack([1 - wins, wins], axis=2), rewards=[0, 1])


def play(problem):
    return online.regret(online.DigDec(problem, ROUNDS), 0)


def against_lines(levels):
    game = ppenvs.make_game("all_pay", types=levels, actions=levels)
    tops = np.linspace(0.1, 0.9, 9)
    return game, [online.instances.linear_rival(game, 1, 0.0, top, 0.1) for top in tops]


def game_rounds(levels):
    game, rivals = against_lines(levels)
    return lambda: play(online.one_shot(game, rivals))


def warm_start(episodes):
    game, rivals = against_lines(12)
    data = ppenvs.generate(game, episodes=episodes, behavior=(None, rivals[3]))
    return lambda: online.DigDec(online.one_shot(game, rivals), log=data)


def campaigns(models):
    win_rates = np.sort(np.random.default_rng(models).uniform(0.1, 0.9, (models, 2)))
    return [ppenvs.episodic.campaign(rates) for rates in win_rates]


def stochastic_rounds(models):
    rules = campaigns(models)
    return lambda: play(online.stochastic_mdp(rules, (0.5, 1.0, 0.7)))


def hybrid_rounds(models):
    rules = campaigns(models)
    env = ppenvs.episodic.EpisodicEnv(rules[0], schedule="steady")
    env.reset(seed=0)

    def run():
        learner = online.DigDec(online.hybrid_mdp(rules), ROUNDS)
        return sum(learner.play(env) for _ in range(ROUNDS))

    return run


def recording(episodes):
    return partial(ppenvs.episodic.record, gymnasium.make("ppenvs/Negotiation-v0"), episodes)


CASES = [
    Case(
        "`DigDec`, 2,000 rounds of a bandit of 12 arms",
        "models",
        (5, 50, 500),
        lambda models: partial(play, coins(models, 12)),
    ),
    Case(
        "`DigDec`, 2,000 rounds of a bandit of 20 models",
        "arms",
        (4, 30, 300),
        lambda arms: partial(play, coins(20, arms)),
    ),
    Case("`DigDec`, 2,000 rounds of `all_pay`", "types and bids", (4, 16, 160), game_rounds),
    Case("`DigDec`, 2,000 episodes of a campaign", "models", (3, 15, 150), stochastic_rounds),
    Case("The same with an adversary's rewards", "models", (2, 4, 40), hybrid_rounds),
    Case("`DigDec(log=...)`", "episodes", (1_000, 100_000, 1_000_000), warm_start),
    Case(
        "`dig_dec`, searching over ρ",
        "models",
        (3, 12, 120),
        lambda models: partial(online.dig_dec, coins(models, 8), eta=1),
    ),
    Case(
        "`optimistic_dec`, searching over ρ",
        "models",
        (3, 12, 120),
        lambda models: partial(online.optimistic_dec, coins(models, 8), eta=1),
    ),
    Case("`episodic.record`", "episodes", (100, 10_000, 100_000), recording),
]
