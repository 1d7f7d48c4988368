"""A one-shot game against an unknown rival from a finite class.

The learner sees the public context and its own type before it acts, and the pair is its *context*.
Each round's saddle point is solved over the actions for that context alone, while all contexts
share one distribution over the models. So pure policies are never enumerated.

N counts the combinations of the rivals' types and actions.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

import ppenvs
from ppenvs.core.checks import Array, TooLargeError, number, require_memory, whole_number
from ppenvs.core.grids import spaced_codes
from ppenvs.core.observations import Layout
from ppenvs.data.dataset import Dataset
from ppenvs.engine import Game
from ppenvs.envs.seat import rival_samplers
from ppenvs.envs.single import SingleSeatEnv
from ppenvs.games.registry import as_game
from ppenvs.policies import Policy, TablePolicy
from pplearn.evaluation.scoring import Opponents
from pplearn.limits import MOST_ONLINE_POLICY_CONTEXTS
from pplearn.online.problems.bandits import OneStepStage
from pplearn.online.problems.base import (
    MOST_CACHED_CELLS,
    REWARD_TOLERANCE,
    Chooser,
    Feedback,
    LogLike,
    OutcomeCount,
    Problem,
    SimulatedRound,
    Truth,
    stack_arms,
)
from pplearn.online.problems.logs import count_cells, independent_episodes

if TYPE_CHECKING:
    from gymnasium import Env

EXACT_BANDS = 32
"""The most outcomes of an action whose rewards are exact. A solve's cost grows with them."""
NOISY_BANDS = 16
"""The outcomes of an action whose rewards are noisy, where narrow bands would tell little."""
LEAST_GAP = 4
"""Tolerances between rewards in different bands, so that rounding carries none over an edge."""
SIMULATION_SEED_OFFSET = 2**32
"""Gives a simulation other draws than the log that is generated with the same seed."""


class GameStage(OneStepStage):
    """The decision in one context. An outcome is a band of rewards.

    Where an action has few distinct rewards, each has a band of its own.

    Args:
        rewards: ``[K, N]``: each action's mean reward.
        chances: ``[M, N]``: each model's chance of the rivals' types and actions.
        noise: The half-width of the uniform noise on a reward.
        span: The width of the range of the rewards.
    """

    def __init__(self, rewards: Array, chances: Array, noise: float, span: float) -> None:
        models = len(chances)
        super().__init__(chances @ rewards.T, np.arange(models)[:, None], span)
        self.lows = rewards.min(axis=1) - noise
        self.highs = rewards.max(axis=1) + noise
        self._tolerance = REWARD_TOLERANCE * span
        self._edges = []
        band_chances = []
        for arm_rewards in rewards:
            levels, level_chances = _levels(arm_rewards, chances)
            if noise:
                edges, shares = _noisy_bands(levels, noise)
            else:
                edges, shares = _exact_bands(levels, self._tolerance)
            self._edges.append(edges)
            band_chances.append(level_chances @ shares)
        self.likelihood = stack_arms(band_chances)

    def feedback(self, arm: int, outcome: ArrayLike, rng: np.random.Generator) -> Feedback:
        reward = number("the reward", outcome)
        if not self.lows[arm] - self._tolerance <= reward <= self.highs[arm] + self._tolerance:
            return Feedback(None, reward)
        return Feedback(int(self._edges[arm].searchsorted(reward)), reward)


def _levels(rewards: Array, chances: Array) -> tuple[Array, Array]:
    """The distinct ``rewards`` in order, and each model's chance ``[M, levels]`` of each."""
    order = rewards.argsort()
    ordered = rewards[order]
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    return ordered[starts], np.add.reduceat(chances.take(order, axis=1), starts, axis=1)


def _noisy_bands(levels: Array, noise: float) -> tuple[Array, Array]:
    """The inner edges of equal bands, and each level's chance ``[levels, bands]`` of each band."""
    edges = np.linspace(levels[0] - noise, levels[-1] + noise, NOISY_BANDS + 1)
    below_edge = np.clip((edges - levels[:, None] + noise) / (2 * noise), 0, 1)
    return edges[1:-1], np.diff(below_edge)


def _exact_bands(levels: Array, tolerance: float) -> tuple[Array, Array]:
    """Edges midway between the levels, and each level's band as one-hot ``[levels, bands]``."""
    midpoints = (levels[1:] + levels[:-1]) / 2
    edges = midpoints[np.diff(levels) > LEAST_GAP * tolerance]
    if len(edges) >= EXACT_BANDS:
        edges = edges[spaced_codes(len(edges), EXACT_BANDS - 1)]
    bands = edges.searchsorted(levels)
    return edges, bands[:, None] == np.arange(len(edges) + 1)


def _without_idle_axes(rewards: Array, chances: Array, shape: Sequence[int]) -> tuple[Array, Array]:
    """Sum out whatever of the rivals' changes no reward, such as their private values.

    Args:
        rewards: ``[K, N]``.
        chances: ``[M, N]``.
        shape: The rivals' types and actions, whose combinations N counts.

    Returns:
        The rewards ``[K, n]`` and the chances ``[M, n]`` of the combinations that are left.
    """
    rewards, chances = rewards.reshape(-1, *shape), chances.reshape(-1, *shape)
    for axis in range(1, rewards.ndim):
        first = rewards.take([0], axis=axis)
        if (rewards == first).all():
            rewards, chances = first, chances.sum(axis=axis, keepdims=True)
    return rewards.reshape(len(rewards), -1), chances.reshape(len(chances), -1)


class OneShotProblem(Problem):
    """The problem that ``one_shot`` builds. Each model is an infoset of its own.

    Attributes:
        game: The game.
        player: The learner's seat.
        rivals: For each model, the policy of each other seat.
    """

    def __init__(self, game: Game | str, rivals: Sequence[Opponents], player: int) -> None:
        self.game = as_game(game)
        spec = self.game.spec
        if spec.stages is not None:
            raise ValueError(
                f"the online learners play a game of one move or an MDP, and {self.game.name} "
                "has several moves"
            )
        self.player = spec.seat(player)
        if not isinstance(rivals, list | tuple | np.ndarray) or not len(rivals):
            raise ValueError(
                "rivals must be a non-empty list of policies, one for each model of the class"
            )
        self._rival_seats = [seat for seat in range(spec.players) if seat != self.player]
        self._rival_shape = [len(spec.types[seat]) for seat in self._rival_seats]
        self._rival_shape += [len(spec.actions[seat]) for seat in self._rival_seats]
        public_contexts, self._types, self._arms = spec.policy_shape(self.player)
        # A context's chances [M, N] and rewards [K, N] each take about three float64 copies.
        size = 24.0 * prod(self._rival_shape) * (len(rivals) + self._arms)
        require_memory(
            size, "a table of the rivals' types and actions", "use fewer players, types or actions"
        )
        self.rivals = [self._profile(rival) for rival in rivals]
        self.members = np.arange(len(rivals))[:, None]
        self.contexts = public_contexts * self._types
        self.span = float(np.ptp(spec.reward_ranges[self.player])) or 1.0
        self._layout = Layout(spec)
        self._stages: dict[int, GameStage] = {}

    def _profile(self, rival: Opponents) -> list[Policy]:
        samplers = rival_samplers(self.game, self.player, rival)
        return [sampler.policy for sampler in samplers.values()]

    def _rewards(self, context: int) -> Array:
        """``[K, N]``: each action's mean reward against the rivals' types and actions."""
        public, own_type = divmod(context, self._types)
        arms, *rival_codes = np.indices([self._arms, *self._rival_shape], sparse=True)
        rivals = len(self._rival_seats)
        types = rival_codes[:rivals]
        actions = rival_codes[rivals:]
        types.insert(self.player, np.array(own_type))
        actions.insert(self.player, arms)
        rewards = self.game.mean_rewards([np.array(public), *types, *actions])
        return rewards[self.player].reshape(self._arms, -1)

    def _chances(self, context: int, profiles: Sequence[Sequence[Policy]]) -> Array:
        """``[profiles, N]``: the chance of the rivals' types and actions, given the context."""
        public, own_type = divmod(context, self._types)
        publics = np.array([public])
        (joint_prior,) = self.game.state_prior.select(publics).table()
        belief = joint_prior.take(own_type, axis=self.player)
        belief = belief / belief.sum() if belief.any() else np.full(belief.shape, 1 / belief.size)

        rival_codes = np.indices(self._rival_shape, sparse=True)
        rivals = len(self._rival_seats)
        types = rival_codes[:rivals]
        actions = rival_codes[rivals:]
        rows = []
        for profile in profiles:
            chances = belief[types]
            for policy, rival_type, action in zip(profile, types, actions, strict=True):
                (table,) = policy.at(publics)
                chances = chances * table[rival_type, action]
            rows.append(chances.ravel())
        return np.array(rows)

    def stage(self, context: int = 0) -> GameStage:
        if context not in self._stages:
            chances = self._chances(context, self.rivals)
            cases = _without_idle_axes(self._rewards(context), chances, self._rival_shape)
            stage = GameStage(*cases, self.game.noise, self.span)
            if len(self._stages) * stage.likelihood.size > MOST_CACHED_CELLS:
                self._stages.clear()
            self._stages[context] = stage
        return self._stages[context]

    def context(self, observation: ArrayLike | None) -> int:
        if observation is None and self.contexts == 1:
            return 0
        vector = np.asarray(observation)
        if vector.ndim != 1:
            raise ValueError(
                "in a game, choose(observation) takes one observation from the environment's "
                "reset()"
            )
        public, own_type, seat = self._layout.decode(vector)
        if seat != self.player:
            raise ValueError(
                f"this problem was built for player {self.player}, "
                f"but the observation is player {seat}'s"
            )
        return int(public) * self._types + int(own_type)

    def play(self, learner: Chooser, env: "Env") -> float:
        observation, _ = env.reset()
        _, paid, *_ = env.step(learner.choose(observation))
        reward = float(paid)
        learner.observe(reward)
        return reward

    def as_policy(self, chances: Callable[[int], Array]) -> Policy:
        if self.contexts > MOST_ONLINE_POLICY_CONTEXTS:
            raise TooLargeError(
                f"a learner's policy is listed for at most {MOST_ONLINE_POLICY_CONTEXTS:,} "
                f"contexts and types, not {self.contexts:,}; play game.sample_contexts(count)"
            )
        spec = self.game.spec
        rows = [chances(context) for context in range(self.contexts)]
        return TablePolicy(spec, self.player, np.reshape(rows, spec.policy_shape(self.player)))

    def _open_log(self, log: LogLike) -> Dataset:
        """The dataset, checked to hold this game's contexts and the rivals' types and actions."""
        spec = self.game.spec
        data = ppenvs.load_dataset(log)  # type: ignore[arg-type]  # it refuses a table itself
        logged_grids = (data.spec.contexts, data.spec.types, data.spec.actions)
        if logged_grids != (spec.contexts, spec.types, spec.actions):
            raise ValueError(
                "the log's contexts, types or actions differ from those of the game "
                f"({spec.describe()})"
            )
        for imported, seat in product(data.provenance.imports, self._rival_seats):
            if imported.types[seat] == "unknown" and len(spec.types[seat]) > 1:
                raise ValueError(
                    f"the log does not hold player {seat}'s own type, so it cannot test that "
                    "rival's policy; start without the log"
                )
        return data

    def log_caveat(self, log: LogLike) -> str | None:
        for imported in self._open_log(log).provenance.imports:
            if any(dropped.selective for dropped in imported.dropped):
                return "the log's import left out episodes for what happened in them"
        return None

    def count_outcomes(self, log: LogLike) -> Iterator[OutcomeCount]:
        # A dataset holds the rivals' types and actions, which say more than the rewards do.
        spec = self.game.spec
        counts = independent_episodes(self._open_log(log)).counts()
        for place, seat in enumerate(self._rival_seats):
            codes = [counts.codes[axis] for axis in spec.axes.policy(seat)]
            cells, visits = count_cells(codes, spec.policy_shape(seat), counts.visits)
            chances = self._action_chances(place, cells)
            actions = len(spec.actions[seat])
            for index, (public, rival_type, action) in enumerate(cells.tolist()):
                cell = (seat, public, rival_type)
                yield OutcomeCount(cell, action, actions, chances[:, index], visits[index])

    def _action_chances(self, place: int, cells: Array) -> Array:
        """``[M, cells]``: the chance that one rival, in a cell's context and type, acts so."""
        publics, types, actions = cells.T
        each = np.arange(len(cells))
        chances = [profile[place].rows(publics, types)[each, actions] for profile in self.rivals]
        return np.array(chances)

    def _true_profile(self, truth: Truth) -> list[Policy]:
        if isinstance(truth, int | np.integer):
            return self.rivals[whole_number("the true model", truth, 0, len(self.rivals) - 1)]
        return self._profile(truth)  # type: ignore[arg-type]  # it refuses an environment itself

    def simulate(self, truth: Truth, seed: int) -> SimulatedRound:
        profile = self._true_profile(truth)
        env = SingleSeatEnv(self.game, self.player, profile)
        env.reset(seed=seed + SIMULATION_SEED_OFFSET)
        values: dict[int, Array] = {}

        def play_round(learner: Chooser) -> Array:
            learner.play(env)
            context = learner.context
            if isinstance(truth, int | np.integer):
                return self.stage(context).values[truth]
            if context not in values:
                (chances,) = self._chances(context, [profile])
                values[context] = self._rewards(context) @ chances
            return values[context]

        return play_round

    def sample_log(self, truth: Truth, episodes: int, seed: int) -> LogLike:
        behavior: list[Policy | None] = list(self._true_profile(truth))
        behavior.insert(self.player, None)
        return ppenvs.generate(self.game, None, episodes, behavior, seed).anonymous()


def one_shot(game: Game | str, rivals: Sequence[Opponents], player: int = 0) -> OneShotProblem:
    """Build the problem of playing a known game against one of a list of rivals.

    A learner's ``choose`` takes the environment's observation, and its ``observe`` the reward. A
    log is a ppenvs dataset on the same grids, or its path.

    Args:
        game: A one-shot game, or its name.
        rivals: The models. Each is what the game's Gymnasium environment takes as ``opponent``.
        player: The learner's seat.

    Returns:
        The problem.

    Raises:
        ValueError: If a rival is not a policy of this game, or the table of the rivals' types and
            actions would not fit in memory.
    """
    return OneShotProblem(game, rivals, player)
