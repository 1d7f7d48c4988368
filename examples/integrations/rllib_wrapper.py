"""Wrap the PettingZoo environment for RLlib, check it and play, with no Ray cluster."""

from ray.rllib.env.wrappers.pettingzoo_env import ParallelPettingZooEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments

import ppenvs

env = ParallelPettingZooEnv(ppenvs.parallel_env("procurement", players=3, contexts=2))
check_multiagent_environments(env)

observations, _ = env.reset(seed=0)
# RLlib's order of agents differs between processes, so go by name.
actions = {agent: env.get_action_space(agent).sample() for agent in observations}
_, rewards, terminated, _, _ = env.step(actions)
print(rewards, "ended:", terminated["__all__"])
