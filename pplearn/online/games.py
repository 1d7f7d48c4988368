"""A one-shot game against an unknown rival from a finite class.

The learner sees the context and its own type before it acts. So each round's game is solved over the actions
for that observation alone, while ρ is shared by all of them, and pure policies are never enumerated.
"""

from collections.abc import Iterator, Sequence
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

import ppenvs
from ppenvs.core.checks import Array, number, require_memory, whole_number
from ppenvs.core.grids import spaced_codes
from ppenvs.core.observations import Layout
from ppenvs.engine import Game
from ppenvs.envs.seat import rival_samplers
from ppenvs.envs.single import SingleSeatEnv
from ppenvs.games.registry import as_game
from ppenvs.policies import Policy
from pplearn.online.bandits import OneStep
from pplearn.online.logs import count_cells
from pplearn.online.problem import Feedback, Problem, Tally, World

if TYPE_CHECKING:
    from pplearn.online.learner import Learner

MOST_OUTCOMES = 32
MOST_CACHED_CELLS = 2**24
CLOSE = 1e-6  # rewards within this share of the range are the same, which admits those that passed through float32


class Seated(OneStep):
    """The stage of one context and type. ``rewards[K, N]`` and ``chances[M, N]`` range over what the rivals
    hold and do. An outcome is a band of rewards: one for each distinct reward, where those are few."""

    def __init__(self, rewards: Array, chances: Array, noise: float, span: float) -> None:
        self.values = chances @ rewards.T
        self.lows, self.highs = rewards.min(axis=1) - noise, rewards.max(axis=1) + noise
        self._slack = CLOSE * span
        self._edges, tables = [], []
        for row, low, high in zip(rewards, self.lows, self.highs, strict=True):
            levels, owners = np.unique(row, return_inverse=True)
            masses = np.array([np.bincount(owners, weights) for weights in chances])
            if noise:
                edges = np.linspace(low, high, MOST_OUTCOMES // 2 + 1)
                shares = np.diff(np.clip((edges - levels[:, None] + noise) / (2 * noise), 0, 1))
                edges = edges[1:-1]
            else:
                edges = ((levels[1:] + levels[:-1]) / 2)[np.diff(levels) > 4 * self._slack]
                if len(edges) >= MOST_OUTCOMES:
                    edges = edges[spaced_codes(len(edges), MOST_OUTCOMES - 1)]
                shares = edges.searchsorted(levels)[:, None] == np.arange(len(edges) + 1)
            self._edges.append(edges)
            tables.append(masses @ shares)
        self.likelihood = np.zeros(
            (len(chances), len(rewards), max(table.shape[1] for table in tables))
        )
        for arm, table in enumerate(tables):
            self.likelihood[:, arm, : table.shape[1]] = table
        self.predict(np.arange(len(chances))[:, None], span)

    def feedback(self, arm: int, outcome: Any, rng: np.random.Generator) -> Feedback:
        reward = number("the reward", outcome)
        if not self.lows[arm] - self._slack <= reward <= self.highs[arm] + self._slack:
            return Feedback(None, reward)
        return Feedback(int(self._edges[arm].searchsorted(reward)), reward)


class Rivalry(Problem):
    def __init__(self, game: Game | str, rivals: Sequence[Any], player: int) -> None:
        self.game = as_game(game)
        spec = self.game.spec
        self.player = spec.seat(player)
        if not isinstance(rivals, list | tuple | np.ndarray) or not len(rivals):
            raise ValueError(
                "rivals must be a non-empty list of policies, one for each model of the class"
            )
        self._seats = [seat for seat in range(spec.players) if seat != self.player]
        self._sizes = [
            len(grids[seat]) for grids in (spec.types, spec.actions) for seat in self._seats
        ]
        size = 24.0 * prod(self._sizes) * (len(rivals) + len(spec.actions[self.player]))
        require_memory(
            size, "a table of the rivals' types and actions", "use fewer players, types or actions"
        )
        self.rivals = [self._profile(rival) for rival in rivals]
        self.members = np.arange(len(rivals))[:, None]
        self._types = len(spec.types[self.player])
        self.contexts = len(spec.contexts) * self._types
        self.span = float(np.ptp(spec.reward_ranges[self.player])) or 1.0
        self._layout = Layout(spec)
        self._stages: dict[int, Seated] = {}

    def _profile(self, rival: Any) -> list[Policy]:
        return [
            sampler.policy for sampler in rival_samplers(self.game, self.player, rival).values()
        ]

    def _tables(self, context: int, profiles: Sequence[Sequence[Policy]]) -> tuple[Array, Array]:
        """Each action's reward ``[K, N]`` and each profile's chances ``[M, N]`` of the rivals' types and actions."""
        public, own = divmod(context, self._types)
        prior = (
            self.game.state_prior.select(np.array([public])).table()[0].take(own, axis=self.player)
        )
        prior = prior / prior.sum() if prior.any() else np.full(prior.shape, 1 / prior.size)
        arms, *codes = np.ix_(
            *map(np.arange, [len(self.game.spec.actions[self.player]), *self._sizes])
        )
        types, actions = codes[: len(self._seats)], codes[len(self._seats) :]
        chances = []
        for profile in profiles:
            moves = [
                p.at(np.array([public]))[0][x, a]
                for p, x, a in zip(profile, types, actions, strict=True)
            ]
            chances.append(prod(moves, start=prior[tuple(types)]).ravel())
        types.insert(self.player, np.array(own))
        actions.insert(self.player, arms)
        rewards = self.game.mean_rewards([np.array(public), *types, *actions])[self.player]
        return rewards.reshape(len(arms), -1), np.array(chances)

    def stage(self, context: int = 0) -> Seated:
        if context not in self._stages:
            stage = Seated(*self._tables(context, self.rivals), self.game.noise, self.span)
            if len(self._stages) * stage.likelihood.size > MOST_CACHED_CELLS:
                self._stages.clear()
            self._stages[context] = stage
        return self._stages[context]

    def context(self, observation: Any) -> int:
        if observation is None and self.contexts == 1:
            return 0
        if np.ndim(observation) != 1:
            raise ValueError(
                "in a game, choose(observation) takes one observation from the environment's reset()"
            )
        public, own, seat = self._layout.decode(observation)
        if seat != self.player:
            raise ValueError(
                f"this problem was built for player {self.player}, but the observation is player {seat}'s"
            )
        return int(public) * self._types + int(own)

    def play(self, learner: "Learner", env: Any) -> float:
        reward = float(env.step(learner.choose(env.reset()[0]))[1])
        learner.observe(reward)
        return reward

    def tallies(self, log: Any) -> Iterator[Tally]:
        """A dataset holds the rivals' types and actions, which say more than the rewards do."""
        data, spec = ppenvs.load_dataset(log), self.game.spec
        if (data.spec.contexts, data.spec.types, data.spec.actions) != (
            spec.contexts,
            spec.types,
            spec.actions,
        ):
            raise ValueError(
                f"the log's contexts, types or actions differ from those of the game ({spec.describe()})"
            )
        counts = data.counts()
        for index, seat in enumerate(self._seats):
            codes = [counts.codes[axis] for axis in (0, 1 + seat, 1 + spec.players + seat)]
            cells, times = count_cells(codes, spec.policy_shape(seat), counts.visits)
            public, own, action = cells.T
            chances = np.array(
                [
                    rival[index].rows(public, own)[np.arange(len(own)), action]
                    for rival in self.rivals
                ]
            )
            for (*cell, outcome), column, count in zip(
                cells.tolist(), chances.T, times, strict=True
            ):
                yield Tally((seat, *cell), outcome, len(spec.actions[seat]), column, count)

    def _truth(self, truth: Any) -> list[Policy]:
        if isinstance(truth, int | np.integer):
            return self.rivals[whole_number("the true model", truth, 0, len(self.rivals) - 1)]
        return self._profile(truth)

    def world(self, truth: Any, seed: int) -> World:
        profile = self._truth(truth)
        env = SingleSeatEnv(self.game, self.player, profile)
        env.reset(seed=seed + 2**32)
        values: dict[int, Array] = {}

        def play(learner: "Learner") -> Array:
            learner.play(env)
            if learner.context not in values:
                rewards, chances = self._tables(learner.context, [profile])
                values[learner.context] = rewards @ chances[0]
            return values[learner.context]

        return play

    def sample_log(self, truth: Any, episodes: int, seed: int) -> Any:
        behavior: list[Any] = list(self._truth(truth))
        behavior.insert(self.player, None)
        return ppenvs.generate(self.game, None, episodes, behavior, seed).anonymous()


def one_shot(game: Game | str, rivals: Sequence[Any], player: int = 0) -> Rivalry:
    """A known game, played from seat ``player`` against one of ``rivals``.

    Each rival is what the game's Gymnasium environment takes as ``opponent``. ``choose`` takes the environment's
    observation and ``observe`` the reward. A log is a ppenvs dataset, or its path.
    """
    return Rivalry(game, rivals, player)
