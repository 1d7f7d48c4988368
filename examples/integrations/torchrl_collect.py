"""Collect episodes with TorchRL, with the full state for a centralised critic."""

from torchrl.collectors import Collector
from torchrl.envs import PettingZooWrapper, check_env_specs

import ppenvs

env = PettingZooWrapper(
    ppenvs.parallel_env("first_price", types=8, actions=8), return_state=True, seed=0
)
check_env_specs(env)

collector = Collector(
    env, policy=None, frames_per_batch=200, total_frames=200
)  # None acts at random
(batch,) = collector
collector.shutdown()

print("observations", tuple(batch["bidder", "observation"].shape))  # episode, seat, feature
print("states", tuple(batch["state"].shape))
print("mean profit", batch["next", "bidder", "reward"].mean().item())
