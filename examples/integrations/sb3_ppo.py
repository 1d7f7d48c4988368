"""Train Stable-Baselines3's PPO by self-play in the first-price duel, and score it exactly."""

import supersuit
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.utils import set_random_seed

import ppenvs
import pplearn

torch.set_num_threads(1)
game = ppenvs.make_game("first_price", types=8, actions=8, objective="relative")
seats = supersuit.pettingzoo_env_to_vec_env_v1(
    ppenvs.parallel_env(game)
)  # one network plays both seats
envs = supersuit.concat_vec_envs_v1(seats, 16, base_class="stable_baselines3")

set_random_seed(0)  # PPO(seed=0) fails on SuperSuit's wrapper
envs.venv.reset(seed=0)
model = PPO(
    "MlpPolicy", envs, n_steps=64, batch_size=512, n_epochs=4, learning_rate=3e-3, device="cpu"
)
model.learn(60_000)


def probabilities(observation):
    with torch.no_grad():
        return (
            model.policy.get_distribution(torch.as_tensor(observation)[None])
            .distribution.probs[0]
            .numpy()
        )


policies = {
    "uniform": None,
    "PPO": probabilities,
    "greedy PPO": lambda o: model.predict(o, deterministic=True),
}
exploitability = {
    name: pplearn.evaluate(game, policy).exploitability for name, policy in policies.items()
}
for name, score in exploitability.items():
    print(f"{name:10}  exploitability {score:.4f}")
