"""What stochastic and hybrid MDPs share: reading episodes and logs, and playing in Gymnasium."""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import cast

import numpy as np
from gymnasium import Env
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, finite
from ppenvs.core.spec import Spec
from ppenvs.episodic.env import EpisodicEnv
from ppenvs.episodic.game import STATE, mdp_game
from ppenvs.episodic.mdp import Mdp
from ppenvs.episodic.recording import Transition, record, rollout
from ppenvs.policies import Policy
from ppenvs.policies.mixture import MarkovMixture
from pplearn.online.mdps.bellman import BellmanErrors
from pplearn.online.mdps.trajectories import Trajectories, moves_along
from pplearn.online.problems.base import (
    REWARD_TOLERANCE,
    Chooser,
    Feedback,
    LogLike,
    Moves,
    OutcomeCount,
    Problem,
    SimulatedRound,
    Stage,
    Truth,
)
from pplearn.online.problems.logs import as_dataset, count_cells, independent_episodes, read_columns

SHARED_PARTS = ("amounts", "features", "choices", "start", "ends")
"""The attributes in which the rules of one class must agree."""
DATASET_COLUMNS = {
    "step": "step",
    "state": f"state_{STATE}",
    "action": "action_0",
    "next_state": "chance",
    "reward": "reward_0",
}
"""A dataset's name for each column of a table."""
LOG_SEED_OFFSET = 2**32
"""Gives a log other draws than the simulation with the same seed."""


class MdpProblem(Problem, Stage):
    """A class of MDPs. An arm is a deterministic policy, and an outcome is a whole trajectory.

    A subclass sets ``tables``, ``weights``, ``laws`` and its infosets, and calls ``_tabulate``.

    Attributes:
        rules: Each law's rules. Model m has the transitions of ``rules[laws[m]]``.
        mdp: The first of them, for the parts that all share.
        transitions: ``[L, H, S, A, S]``: each law's.
        tables: ``[K, H, S]``: each arm's action in each step and state.
        weights: ``[M, d]``: each model's weights.
    """

    tables: Array
    weights: Array

    def __init__(self, rules: Sequence[Mdp]) -> None:
        is_list = isinstance(rules, list | tuple) and len(rules) > 0
        if not is_list or not all(isinstance(mdp, Mdp) for mdp in rules):
            raise ValueError("the class must be a non-empty list of ppenvs.episodic.Mdp")
        self.rules = list(rules)
        self.mdp = rules[0]
        for name in SHARED_PARTS:
            first = getattr(self.mdp, name)
            if not all(np.array_equal(getattr(mdp, name), first) for mdp in rules):
                raise ValueError(
                    "the rules of a class may differ only in their transitions, "
                    f"not in their {name}"
                )
        self.steps = self.mdp.steps
        self.transitions = np.array([mdp.transitions for mdp in rules])
        self._possible = np.asarray(self.transitions.any(axis=0))

    def _tabulate(self, mean_rewards: Array, q_functions: Array, infoset_policies: Array) -> None:
        """Build the tables of trajectories and Bellman errors. ``BellmanErrors`` has the shapes."""
        trajectories = Trajectories(
            self.mdp, self.transitions, self.laws, self.weights, self.tables
        )
        self._trajectories = trajectories
        self.likelihood = trajectories.likelihood
        self.values = trajectories.values
        self.lows = trajectories.lows
        self.highs = trajectories.highs
        self.span = float(self.highs.max() - self.lows.min()) or 1.0

        largest_reward = np.abs(self.mdp.amounts).max() * np.abs(self.weights).max()
        bound = float(largest_reward) or 1.0
        self._tolerance = REWARD_TOLERANCE * bound
        self._bellman = BellmanErrors(
            self.rules, mean_rewards, q_functions, infoset_policies, self.tables, bound
        )

    @abstractmethod
    def _earned(self, feedback: Feedback) -> Array:
        """``[H, J]``: what each step of an episode adds to the Q-functions."""

    @abstractmethod
    def _model_env(self, truth: Truth) -> EpisodicEnv:
        """The environment of a truth that is not one already."""

    def stage(self, context: int = 0) -> Stage:
        return self

    def divergence(self, kind: str, rho: Array) -> Array:
        return self._bellman.divergence(kind, rho)[self.laws]

    def residuals(self, arm: int, feedback: Feedback) -> Array:
        return self._bellman.residuals(feedback.moves, self._earned(feedback))

    def backup_residuals(self, feedback: Feedback) -> Array:
        return self._bellman.backup_residuals(feedback.moves, self._earned(feedback))

    def _read_episode(self, arm: int, outcome: ArrayLike) -> tuple[Moves, Array]:
        """An episode's moves and rewards ``[H]``. One that ended early stays in its last state."""
        rows = finite("the episode", outcome)
        is_table = rows.ndim == 2 and rows.shape[1] == len(Transition._fields)
        if not is_table or not 1 <= len(rows) <= self.steps:
            raise ValueError(
                f"an episode is 1 to {self.steps} rows of (state, action, reward, next state)"
            )
        states, actions, rewards, next_states = rows.T.tolist()
        path = [self.mdp.start, *next_states]
        are_codes = all(state in range(self.mdp.states) for state in path)
        if not are_codes or states != path[:-1]:
            raise ValueError(
                f"an episode's states must be codes that follow on from the start, {self.mdp.start}"
            )
        missing = self.steps - len(rows)
        path += [path[-1]] * missing
        moves = moves_along(self.tables[arm], np.array(path, np.int64))
        if moves.actions[: len(rows)].tolist() != actions:
            raise ValueError(
                f"the episode's actions are not those of the chosen policy, problem.tables[{arm}]"
            )
        return moves, np.array(rewards + [0.0] * missing)

    def play(self, learner: Chooser, env: Env) -> float:
        policy = self.tables[learner.choose()]
        episode = rollout(env, self.mdp, lambda step, state: policy[step, state])
        learner.observe(episode)
        return sum(transition.reward for transition in episode)

    def _as_table(self, log: LogLike) -> LogLike:
        """A dataset's independent episodes under a table's names. Other logs pass unchanged."""
        data = as_dataset(log)
        if data is None:
            return log
        if data.spec.stages != self._spec.stages or data.spec.actions != self._spec.actions:
            raise ValueError(
                "the log is not of an episodic environment with the class's steps, states and "
                f"actions ({data.spec.describe()})"
            )
        rows = independent_episodes(data).to_arrow(list(DATASET_COLUMNS.values()))
        return {name: np.asarray(rows[column]) for name, column in DATASET_COLUMNS.items()}

    @cached_property
    def _spec(self) -> Spec:
        return mdp_game(self.mdp, np.ones(self.mdp.dimension)).spec

    def log_caveat(self, log: LogLike) -> str | None:
        data = as_dataset(log)
        if data is not None and data.provenance.cut_short:
            return "the log leaves out episodes that a reset cut short"
        return None

    def as_policy(self, chances: Callable[[int], Array]) -> Policy:
        return MarkovMixture(self._spec, 0, self.tables, chances(0), self.mdp.start)

    def _read_log(self, log: LogLike) -> tuple[Moves, Array]:
        """A log's moves and rewards, each ``[rows]``."""
        sizes = {
            "step": self.steps,
            "state": self.mdp.states,
            "action": self.mdp.actions,
            "next_state": self.mdp.states,
            "reward": None,
        }
        *codes, rewards = read_columns(self._as_table(log), sizes)
        return Moves(*codes), rewards

    def count_outcomes(self, log: LogLike) -> Iterator[OutcomeCount]:
        moves, _ = self._read_log(log)
        distinct, counts = count_cells(moves, self.mdp.transitions.shape)
        for (step, state, action, next_state), times in zip(distinct, counts, strict=True):
            chances = self.transitions[:, step, state, action, next_state]
            yield OutcomeCount((step, state, action), next_state, self.mdp.states, chances, times)

    def _true_env(self, truth: Truth) -> Env:
        unwrapped = getattr(truth, "unwrapped", None)
        if not isinstance(unwrapped, EpisodicEnv):
            return self._model_env(truth)
        if unwrapped.mdp.transitions.shape != self.mdp.transitions.shape:
            raise ValueError("the environment's steps, states or actions differ from the class's")
        return cast(Env, truth)

    def simulate(self, truth: Truth, seed: int) -> SimulatedRound:
        env = self._true_env(truth)
        unwrapped = cast(EpisodicEnv, env.unwrapped)
        features = unwrapped.mdp.expected_features(self.tables)
        env.reset(seed=seed, options={"set_apart": False})  # a learner has a stream of its own

        def play_round(learner: Chooser) -> Array:
            learner.play(env)
            return features @ unwrapped.weights

        return play_round

    def sample_log(self, truth: Truth, episodes: int, seed: int) -> LogLike:
        return record(self._true_env(truth), episodes, seed + LOG_SEED_OFFSET)
