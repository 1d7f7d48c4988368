"""Train Stable-Baselines3's PPO to make continuous bids against an equilibrium, and score it."""

import gymnasium
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env

import ppenvs
import pplearn

torch.set_num_threads(1)
game = ppenvs.make_game("first_price", continuous=True)
rival = pplearn.solve(game).policies[1]


def one_seat():
    return gymnasium.make("ppenvs/FirstPrice-v0", game=game, opponent=rival)


model = PPO(
    "MlpPolicy",
    make_vec_env(one_seat, n_envs=16, seed=0),
    n_steps=64,
    batch_size=256,
    n_epochs=4,
    learning_rate=2e-3,
    policy_kwargs={"log_std_init": -1.5},  # the default explores far outside the range of bids
    seed=0,
    device="cpu",
)
model.learn(30_000)

policies = {
    "uniform": None,
    "PPO": lambda observation: model.predict(observation, deterministic=True),
    "PPO, exploring": model.predict,
}
scores = {}
for name, policy in policies.items():
    scores[name] = score = pplearn.evaluate(game, policy, opponents=rival)
    print(f"{name:15} value {score.value:7.4f}  regret {score.regret:.4f} ± {score.precision:.0e}")
