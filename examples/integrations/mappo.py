"""Train MAPPO (Yu et al., 2022) by self-play in a sequential auction, and score it exactly.

The seats share an actor, which sees only a seat's own observation. The critic sees the full state,
with every bidder's value. In other games, such as poker, self-play may cycle and end far from an
equilibrium.
"""

import torch
from torch import nn
from torch.distributions import Categorical

import ppenvs
import pplearn

COPIES = 256
STEPS = 6  # of each copy between updates
UPDATES = 80
EPOCHS = 4
CLIP = 0.2
ENTROPY = 0.003
TRACE = 0.9  # the lambda of generalised advantage estimation

torch.manual_seed(0)
torch.set_num_threads(1)
game = ppenvs.make_game("sequential_auction", types=4, actions=4, rounds=2)
env = ppenvs.batched_env(game, COPIES)
layout = env.layout
actor = nn.Sequential(nn.Linear(layout.size, 64), nn.Tanh(), nn.Linear(64, layout.actions))
critic = nn.Sequential(nn.Linear(layout.state_size, 64), nn.Tanh(), nn.Linear(64, game.players))
optimizer = torch.optim.Adam([*actor.parameters(), *critic.parameters()], lr=0.01)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, UPDATES)


def distribution(observations, masks):
    """The actor's distribution over the legal actions."""
    logits = actor(torch.as_tensor(observations))
    return Categorical(logits=logits.masked_fill(torch.as_tensor(masks) == 0, -1e9))


@torch.no_grad()
def collect(observations, info):
    """Tensors ``[STEPS, COPIES, ...]`` of play, and the observations and info that follow."""
    steps = []
    for _ in range(STEPS):
        step = {"observations": observations, "masks": info["action_mask"], "states": env.state()}
        policy = distribution(observations, info["action_mask"])
        actions = policy.sample()
        observations, rewards, ended, _, info = env.step(actions.numpy())
        step |= {"actions": actions, "log_probabilities": policy.log_prob(actions)}
        steps.append(step | {"rewards": rewards.astype("float32"), "ended": ended})
    batch = {key: torch.stack([torch.as_tensor(step[key]) for step in steps]) for key in steps[0]}
    return batch, observations, info


@torch.no_grad()
def advantages_and_returns(batch):
    """Generalised advantage estimates ``[STEPS, COPIES, seats]``, and the critic's targets."""
    last_states = torch.as_tensor(env.state())[None]
    values = critic(torch.cat([batch["states"], last_states]))
    advantages = torch.zeros_like(values)
    for step in reversed(range(STEPS)):
        goes_on = ~batch["ended"][step, :, None]
        ahead = values[step + 1] + TRACE * advantages[step + 1]
        advantages[step] = batch["rewards"][step] + goes_on * ahead - values[step]
    return advantages[:-1], (advantages + values)[:-1]


def update(batch):
    """A few steps on PPO's clipped objective."""
    advantages, returns = advantages_and_returns(batch)
    for _ in range(EPOCHS):
        policy = distribution(batch["observations"], batch["masks"])
        ratios = (policy.log_prob(batch["actions"]) - batch["log_probabilities"]).exp()
        gains = torch.min(ratios * advantages, ratios.clamp(1 - CLIP, 1 + CLIP) * advantages)
        errors = critic(batch["states"]) - returns
        loss = errors.square().mean() - (gains + ENTROPY * policy.entropy()).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    schedule.step()


@ppenvs.Batched
@torch.no_grad()
def trained(observations):
    """The actor as a policy that pplearn can score. An observation holds its own mask."""
    return distribution(observations, layout.decode(observations).legal).probs.numpy()


observations, info = env.reset(seed=0)
for _ in range(UPDATES):
    batch, observations, info = collect(observations, info)
    update(batch)

gaps = {
    "uniform": pplearn.nash_conv(game, [None] * game.players),
    "MAPPO": pplearn.nash_conv(game, [trained] * game.players),
}
for name, gap in gaps.items():
    print(f"{name:8}  NashConv {gap:.4f}")
