"""Episodic MDPs as model classes: stochastic ones, and hybrid ones whose rewards an adversary sets."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, finite, require_memory, whole_number
from ppenvs.episodic.env import EpisodicEnv
from ppenvs.episodic.mdp import Mdp
from ppenvs.episodic.recording import record, rollout
from ppenvs.episodic.schedules import FIXED_WEIGHTS, interpolate
from pplearn.online import planning
from pplearn.online.logs import count_cells, read_columns
from pplearn.online.problem import Feedback, Problem, Stage, Tally, World, partition

if TYPE_CHECKING:
    from pplearn.online.learner import Learner

MOST_FEATURES = 8
CLOSE = 1e-6  # admits rewards that passed through float32


class Episodic(Problem, Stage):
    """An arm is a deterministic policy, ``tables[arm, step, state]``, and an outcome a whole trajectory.

    Model m has the transitions ``rules[laws[m]]`` and the weights ``weights[m]``.
    """

    tables: Array
    weights: Array

    def __init__(self, rules: Sequence[Mdp]) -> None:
        if (
            not isinstance(rules, list | tuple)
            or not rules
            or not all(isinstance(mdp, Mdp) for mdp in rules)
        ):
            raise ValueError("the class must be a non-empty list of ppenvs.episodic.Mdp")
        self.rules, self.mdp = list(rules), rules[0]
        for name in ("amounts", "features", "choices", "start", "ends"):
            if not all(
                np.array_equal(getattr(mdp, name), getattr(self.mdp, name)) for mdp in rules
            ):
                raise ValueError(
                    f"the rules of a class may differ only in their transitions, not in their {name}"
                )
        self.steps = self.mdp.steps
        self.transitions = np.array([mdp.transitions for mdp in rules])
        self._possible: Array = self.transitions.sum(axis=0) > 0

    def _list_outcomes(self) -> None:
        """Tabulates each policy's outcomes: a path, and the weights of the features that paid on it."""
        self._outcomes: list[dict[tuple[int, ...], tuple[int, Array]]] = []
        columns, returns = [], []
        for table in self.tables:
            listed = {}
            chances: list[Array] = []
            paid = []
            for states in planning.paths(self.mdp.start, self._possible, table):
                moves = (
                    np.arange(self.steps),
                    states[:-1],
                    table[np.arange(self.steps), states[:-1]],
                    states[1:],
                )
                along = self.transitions[:, *moves].prod(axis=1)[self.laws]
                rewards = self.mdp.amounts[moves] * self.weights[:, self.mdp.features[moves]]
                distinct, owners = np.unique(rewards + 0.0, axis=0, return_inverse=True)
                listed[states] = len(chances), distinct
                chances += [along * (owners.ravel() == index) for index in range(len(distinct))]
                paid += distinct.sum(axis=1).tolist()
            size = 16.0 * len(self.tables) * len(chances) * len(self.laws)
            require_memory(
                size, "this class's table of trajectories", "use fewer steps, states or models"
            )
            self._outcomes.append(listed)
            columns.append(np.transpose(chances))
            returns.append(np.array(paid))
        self.likelihood = np.zeros((len(self.laws), len(self.tables), max(map(len, returns))))
        for arm, column in enumerate(columns):
            self.likelihood[:, arm, : column.shape[1]] = column
        self.values = np.transpose(
            [column @ paid for column, paid in zip(columns, returns, strict=True)]
        )
        self.lows, self.highs = np.array([[paid.min(), paid.max()] for paid in returns]).T
        self.span = float(self.highs.max() - self.lows.min()) or 1.0

    def _tabulate_errors(self, gains: Array, functions: Array, acting: Array) -> None:
        """From each law's mean ``gains[L, H, S, A, J]``, the infosets' Q-functions ``[Φ, H, S, A, J]``, and the
        actions ``[Φ, H, S]`` of their policies."""
        size = (
            32.0
            * len(gains)
            * (functions.size + len(functions) * len(self.tables) * functions[0, :, 0, 0].size)
        )
        require_memory(
            size, "this class's table of Bellman errors", "use fewer steps, states or models"
        )
        self._bound = float(np.abs(self.mdp.amounts).max() * np.abs(self.weights).max()) or 1.0
        self._functions = functions
        values = np.take_along_axis(functions, acting[..., None, None], axis=3)[:, :, :, 0]
        self._ahead = np.concatenate([values[:, 1:], np.zeros_like(values[:, :1])], axis=1)
        self._backups = gains + np.einsum(
            "lhsat,fhtj->flhsaj", self.transitions, self._ahead, optimize=True
        )
        errors = (functions[:, None] - self._backups) / self._bound
        visits = np.array([mdp.occupancy(self.tables) for mdp in self.rules])
        means = np.einsum("lkhsa,flhsaj->flkhj", visits, errors, optimize=True)
        self._divergences = {
            "average": (means**2).mean(axis=3).max(axis=3),
            "squared": np.einsum("lkhsa,flhsaj->flk", visits, errors**2, optimize=True)
            / self.steps,
        }

    def stage(self, context: int = 0) -> Stage:
        return self

    def divergence(self, kind: str, rho: Array) -> Array:
        table = self._divergences[kind]
        return (rho @ table.reshape(len(rho), -1)).reshape(table.shape[1:])[self.laws]

    def _moves(self, arm: int, outcome: Any) -> tuple[tuple[Array, ...], Array]:
        """The steps, states, actions and next states of an episode, padded to the horizon, and its rewards."""
        rows = finite("the episode", outcome)
        if rows.ndim != 2 or rows.shape[1] != 4 or not 1 <= len(rows) <= self.steps:
            raise ValueError(
                f"an episode is 1 to {self.steps} rows of (state, action, reward, next state)"
            )
        path = [self.mdp.start, *rows[:, 3].tolist()]
        if (
            any(state not in range(self.mdp.states) for state in path)
            or rows[:, 0].tolist() != path[:-1]
        ):
            raise ValueError(
                f"an episode's states must be codes that follow on from the start, {self.mdp.start}"
            )
        missing, steps = self.steps - len(rows), np.arange(self.steps)
        states = np.array(path + path[-1:] * missing, np.int64)
        actions = self.tables[arm, steps, states[:-1]]
        if actions[: len(rows)].tolist() != rows[:, 1].tolist():
            raise ValueError(
                f"the episode's actions are not those of the chosen policy, problem.tables[{arm}]"
            )
        return (steps, states[:-1], actions, states[1:]), np.concatenate(
            [rows[:, 2], np.zeros(missing)]
        )

    def _match(self, arm: int, moves: tuple[Array, ...], rewards: Array) -> int | None:
        listed = self._outcomes[arm].get((self.mdp.start, *moves[3].tolist()))
        if listed is None:
            return None
        misses = np.abs(listed[1] - rewards).max(axis=1)
        return int(listed[0] + misses.argmin()) if misses.min() <= CLOSE * self._bound else None

    def _targets(self, feedback: Feedback) -> Array:
        steps, _, _, arrivals = feedback.moves
        return self._gains(feedback) + self._ahead[:, steps, arrivals]

    @abstractmethod
    def _gains(self, feedback: Feedback) -> Array:
        """``[H, J]``: what each step adds to the Q-functions."""

    def residuals(self, arm: int, feedback: Feedback) -> Array:
        return (self._functions[:, *feedback.moves[:3]] - self._targets(feedback)) / self._bound

    def candidate_residuals(self, feedback: Feedback) -> Array:
        return (
            self._backups[:, :, *feedback.moves[:3]] - self._targets(feedback)[:, None]
        ) / self._bound

    def play(self, learner: "Learner", env: Any) -> float:
        table = self.tables[learner.choose()]
        rows = rollout(env, self.mdp, lambda step, state: table[step, state])
        learner.observe(rows)
        return sum(row[2] for row in rows)

    def _read(self, log: Any) -> tuple[tuple[Array, ...], Array]:
        sizes = dict(
            zip(("step", "state", "action", "next_state"), self.mdp.amounts.shape, strict=True)
        )
        *moves, rewards = read_columns(log, {**sizes, "reward": None})
        return tuple(moves), rewards

    def tallies(self, log: Any) -> Iterator[Tally]:
        for move, times in zip(
            *count_cells(self._read(log)[0], self.mdp.amounts.shape), strict=True
        ):
            yield Tally(
                tuple(move[:3]), move[3], self.mdp.states, self.transitions[:, *move], times
            )

    def _env(self, truth: Any) -> Any:
        if hasattr(truth, "unwrapped") and isinstance(truth.unwrapped, EpisodicEnv):
            if truth.unwrapped.mdp.amounts.shape != self.mdp.amounts.shape:
                raise ValueError(
                    "the environment's steps, states or actions differ from the class's"
                )
            return truth
        if self.adversarial:
            raise ValueError(
                "a hybrid MDP's truth is an episodic environment, which holds the reward schedule"
            )
        model = whole_number("the true model", truth, 0, len(self.rules) - 1)
        return EpisodicEnv(self.rules[model], self.weights[model])

    def world(self, truth: Any, seed: int) -> World:
        env = self._env(truth)
        features = env.unwrapped.mdp.expected_features(self.tables)
        env.reset(seed=seed, options={"set_apart": False})

        def play(learner: "Learner") -> Array:
            learner.play(env)
            return features @ env.unwrapped.weights

        return play

    def sample_log(self, truth: Any, episodes: int, seed: int) -> Any:
        return record(self._env(truth), episodes, seed + 2**32)


class StochasticMdp(Episodic):
    """An infoset is an optimal Q-function, and its policy is greedy."""

    def __init__(self, rules: Sequence[Mdp], weights: Any) -> None:
        super().__init__(rules)
        self.laws = np.arange(len(rules))
        weights = finite(
            "the weights",
            interpolate(FIXED_WEIGHTS, self.mdp.dimension) if weights is None else weights,
        )
        if weights.shape not in ((self.mdp.dimension,), (len(rules), self.mdp.dimension)):
            raise ValueError(
                f"expected {self.mdp.dimension} weights, or a row of them a model, not {weights.shape}"
            )
        self.weights = np.broadcast_to(weights, (len(rules), self.mdp.dimension))
        gains = (self.transitions * self.mdp.amounts * self.weights[:, self.mdp.features]).sum(
            axis=-1
        )[..., None]
        functions, greedy = planning.optimal_q(self.transitions, gains, self.mdp.choices)
        first, self.members = partition(
            functions * self.mdp.choices[..., None] / (np.abs(functions).max() or 1)
        )
        wanted = planning.canonical(self.mdp, self._possible, greedy[first])
        every = planning.all_policies(self.mdp, self._possible)
        self.tables = np.unique(wanted, axis=0) if every is None else every
        self.policies = (wanted[:, None] == self.tables).all(axis=(2, 3)).argmax(axis=1)
        self._list_outcomes()
        self._tabulate_errors(gains, functions[first], greedy[first])

    def feedback(self, arm: int, outcome: Any, rng: np.random.Generator) -> Feedback:
        moves, rewards = self._moves(arm, outcome)
        return Feedback(self._match(arm, moves, rewards), float(rewards.sum()), moves, rewards)

    def _gains(self, feedback: Feedback) -> Array:
        return feedback.rewards[:, None]

    def tallies(self, log: Any) -> Iterator[Tally]:
        yield from super().tallies(log)
        moves, rewards = self._read(log)
        rows = np.unique(
            np.column_stack([self.mdp.features[moves], self.mdp.amounts[moves], rewards]), axis=0
        )
        fits = np.ones(len(self.rules), bool)
        for feature, amount, reward in rows:
            fits &= np.abs(amount * self.weights[:, int(feature)] - reward) <= CLOSE * self._bound
            if not fits.any():
                break
        yield Tally("rewards", "as logged", 1, 1.0 * fits)


class HybridMdp(Episodic):
    """An infoset is a policy with its Q-function for each feature, and a model's weights are a corner of [0, 1]^d."""

    adversarial = True

    def __init__(self, rules: Sequence[Mdp], weight_range: tuple[float, float]) -> None:
        super().__init__(rules)
        self._range = finite("weight_range", weight_range)
        if self._range.shape != (2,) or self._range[0] >= self._range[1]:
            raise ValueError(f"weight_range must be (low, high), not {weight_range!r}")
        every = planning.all_policies(self.mdp, self._possible)
        if every is None or self.mdp.dimension > MOST_FEATURES:
            raise TooLargeError(
                f"a hybrid MDP has at most {planning.MOST_POLICIES} policies and {MOST_FEATURES} features; "
                "use fewer steps, or leave fewer choices"
            )
        corners = np.array(list(product(self._range, repeat=self.mdp.dimension)))
        self.tables, self.weights = every, np.tile(corners, (len(rules), 1))
        self.laws = np.arange(len(rules)).repeat(len(corners))
        self._features = self.mdp.feature_table() * np.abs(self._range).max()
        gains = np.einsum("lhsat,hsatj->lhsaj", self.transitions, self._features)
        functions, groups, owners = [], [], []
        for arm, table in enumerate(self.tables):
            candidates = planning.policy_q(self.transitions, gains, table)
            first, laws = partition(candidates / (np.abs(gains).max() or 1))
            functions += list(candidates[first])
            groups += list(laws)
            owners += [arm] * len(first)
        laws = np.array([np.resize(group, max(map(len, groups))) for group in groups])
        self.members = (laws[..., None] * len(corners) + np.arange(len(corners))).reshape(
            len(laws), -1
        )
        self.policies = np.array(owners)
        self._list_outcomes()
        self._tabulate_errors(gains, np.array(functions), self.tables[self.policies])

    def feedback(self, arm: int, outcome: Any, rng: np.random.Generator) -> Feedback:
        """Rounds each weight to an end of its range at random. That keeps its mean, and makes it a corner's."""
        moves, rewards = self._moves(arm, outcome)
        amounts, (low, high) = self.mdp.amounts[moves], self._range
        shares = (rewards / np.where(amounts == 0, 1, amounts) - low) / (high - low)
        if (np.abs(shares - 0.5)[amounts != 0] > 0.5 + CLOSE).any() or rewards[amounts == 0].any():
            return Feedback(None, float(rewards.sum()), moves, rewards)
        rounded = np.where(
            rng.random(self.mdp.dimension)[self.mdp.features[moves]] < shares, high, low
        )
        return Feedback(
            self._match(arm, moves, amounts * rounded), float(rewards.sum()), moves, rewards
        )

    def _gains(self, feedback: Feedback) -> Array:
        return self._features[feedback.moves]

    def tally(self, arm: int, feedback: Feedback) -> tuple[Any, Array]:
        if feedback.outcome is None:
            return None, np.zeros(len(self.rules))
        return feedback.moves[3].tobytes(), self.transitions[:, *feedback.moves].prod(axis=1)

    def logged_returns(self, log: Any) -> Array:
        moves, rewards = self._read(log)
        amounts, features = self.mdp.amounts[moves], self.mdp.features[moves]
        paid, size = (
            np.bincount(features, column * amounts, self.mdp.dimension)
            for column in (rewards, amounts)
        )
        weights = np.divide(paid, size, out=np.full(len(size), self._range.mean()), where=size > 0)
        starts = self._functions[np.arange(len(self.policies)), 0, self.mdp.start]
        means = starts[np.arange(len(starts)), self.tables[self.policies, 0, self.mdp.start]]
        return (moves[0] == 0).sum() * means @ weights / np.abs(self._range).max()


def stochastic_mdp(rules: Sequence[Mdp], weights: Any = None) -> StochasticMdp:
    """An MDP that is one of ``rules``, with fixed ``weights`` ``[d]`` or ``[models, d]``.

    The weights default to those of the environments' stochastic schedule. ``observe`` takes an episode's rows of
    (state, action, reward, next state). A log has the columns step, state, action, next_state and reward.
    """
    return StochasticMdp(rules, weights)


def hybrid_mdp(rules: Sequence[Mdp], weight_range: tuple[float, float] = (0.0, 1.0)) -> HybridMdp:
    """An MDP whose transitions are one of ``rules``, and whose weights an adversary picks anew in each episode.

    Only the rewards that were earned are seen. Episodes and logs are as in ``stochastic_mdp``.
    """
    return HybridMdp(rules, weight_range)
