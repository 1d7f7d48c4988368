"""Log a game, learn from the log, score the policy exactly, and play it."""

import gymnasium
import numpy as np

import ppenvs
import pplearn

game = ppenvs.make_game("first_price", types=8, actions=8, objective="relative")
result = pplearn.fit(ppenvs.generate(game, episodes=100_000))
print(result.certificate)
print(pplearn.evaluate(game, result.policy))

env = gymnasium.make_vec("ppenvs/FirstPrice-v0", num_envs=10_000, game=game)
observations, _ = env.reset(seed=0)
rewards = env.step(result.policy.act(observations, np.random.default_rng(0)))[1]
exact = pplearn.evaluate(game, result.policy, opponents=[None]).value
print(
    f"Against a uniform rival it earned {rewards.mean():.3f}, and its exact value is {exact:.3f}."
)
