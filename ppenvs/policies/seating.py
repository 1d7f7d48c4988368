"""Puts whatever a user offers as a policy in a seat of a game: a Policy, an array, a function or None."""

from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from ppenvs.core.checks import Array, distribution, normalize
from ppenvs.core.sampling import Bits, Categorical
from ppenvs.core.spec import Spec
from ppenvs.engine import Game
from ppenvs.policies.policy import Policy, TablePolicy, draw_rows

Behavior = list[tuple[float, list[Policy]]]
"""Weighted profiles of policies. Each episode draws one profile."""


class UniformPolicy(Policy):
    """Every action equally often, with no table behind it."""

    kind = "uniform"

    def at(self, contexts: Array) -> Array:
        return normalize(np.ones((len(contexts), *self.spec.policy_shape(self.player)[1:])))

    def arrays(self) -> dict[str, Array]:
        return {}


class FunctionPolicy(Policy):
    """A function from one observation to an action or to the probabilities of the actions.

    A function that returns actions may be drawing them at random. ``at`` asks it several times, and if
    its answers vary, averages ``SAMPLES`` of them and sets ``sampled``.
    """

    kind = "function"
    TRIALS = (
        1024  # calls in all, and at least 4 for each observation, before it counts as deterministic
    )
    SAMPLES = 1000

    def __init__(self, spec: Spec, player: int, function: Callable[[Array], Any]) -> None:
        super().__init__(spec, player)
        self.function = function
        self.sampled = False

    def _ask(self, observations: Array) -> Array:
        count, padded = len(self.spec.actions[self.player]), self.layout.actions
        table = np.zeros((len(observations), padded))
        for row, observation in zip(table, observations, strict=True):
            answer = self.function(observation.copy())
            if isinstance(answer, tuple) and len(answer) == 2 and answer[1] is None:
                answer = answer[0]  # Stable-Baselines3's predict returns (action, None)
            answer = np.asarray(answer).reshape(-1)
            if len(answer) == 1 and answer.dtype.kind in "iu" and 0 <= answer[0] < padded:
                row[answer[0]] = 1
            elif len(answer) in (count, padded):
                row[: len(answer)] = distribution("the policy function's answer", answer)
            else:
                raise ValueError(
                    f"a policy function must return an integer action from 0 to {padded - 1} "
                    f"or {count} probabilities, not {answer.tolist()}"
                )
        table[:, count - 1] += table[:, count:].sum(axis=1)
        return table[:, :count]

    def rows(self, contexts: Array, types: Array) -> Array:
        return self._ask(self.layout.observations(self.player, contexts, types))

    def at(self, contexts: Array) -> Array:
        observations = self.layout.every_observation(self.player, contexts)
        table = self._ask(observations)
        trials = max(4, self.TRIALS // len(table)) if (table.max(axis=1) == 1).all() else 1
        if any(not np.allclose(self._ask(observations), table) for _ in range(trials)):
            self.sampled = True
            table = (
                sum((self._ask(observations) for _ in range(1, self.SAMPLES)), table) / self.SAMPLES
            )
        return table.reshape(len(contexts), -1, table.shape[1])

    def arrays(self) -> dict[str, Array]:
        raise ValueError("a function cannot be saved as a policy; save a TablePolicy of its table")


def as_policy(game: Game, policy: Any, player: int, strict: bool = False) -> Policy:
    """``policy`` as a Policy for this seat; None is uniform.

    A Policy must have the game's name and grids, and its seat too unless the game is symmetric. With ``strict``
    it must have been made for this very objective and seat.
    """
    spec = game.spec
    if policy is None:
        return UniformPolicy(spec, player)
    if not isinstance(policy, Policy):
        return (
            FunctionPolicy(spec, player, policy)
            if callable(policy)
            else TablePolicy(spec, player, policy)
        )
    policy = policy.over(spec.contexts)
    made, seat = policy.spec, policy.player
    named = policy.game is not None and game.identity is not None
    if made.policy_shape(seat) != spec.policy_shape(player):
        raise ValueError(
            f"the policy was made for another game or seat: it has shape {made.policy_shape(seat)} "
            f"(contexts, types, actions), and player {player} needs {spec.policy_shape(player)}"
        )
    grids = (made.contexts, made.types[seat], made.actions[seat])
    if seat != player and (strict or not spec.symmetric):
        cause = f"player {seat}, not player {player}"
    elif named and policy.game != game.name:
        cause = f"the game {policy.game}, not {game.name}"
    elif strict and named and made.objective != spec.objective:
        cause = f"the {made.objective} objective, not {spec.objective}"
    elif strict and made.zero_sum != spec.zero_sum:
        cause = f"another objective ({made.describe()})"
    elif named and grids != (spec.contexts, spec.types[player], spec.actions[player]):
        cause = "a game with other contexts, types or actions"
    else:
        return policy
    raise ValueError(f"the policy was made for {cause}; to use it here anyway, pass policy.table")


def as_profile(game: Game, policies: Any, seats: Sequence[int] | None = None) -> list[Policy]:
    """One Policy for each of ``seats``, which defaults to every seat."""
    seats = range(game.players) if seats is None else seats
    if not isinstance(policies, Sequence | np.ndarray) or len(policies) != len(seats):
        raise ValueError(f"expected a list of {len(seats)} policies, for player(s) {list(seats)}")
    return [as_policy(game, policy, seat) for policy, seat in zip(policies, seats, strict=True)]


def as_behavior(game: Game, behavior: Any) -> Behavior:
    """None (uniform), one profile, or ``[(weight, profile), ...]``, as weighted profiles."""
    if behavior is None:
        behavior = [None] * game.players
    first = behavior[0] if isinstance(behavior, Sequence) and behavior else None
    if not (isinstance(first, Sequence) and len(first) == 2 and isinstance(first[0], Real)):
        return [(1.0, as_profile(game, behavior))]
    weights = distribution("the behavior's weights", [weight for weight, _ in behavior])
    return [
        (float(w), as_profile(game, profile))
        for w, (_, profile) in zip(weights, behavior, strict=True)
    ]


class ActionSampler:
    """Draws a policy's actions for many episodes at once."""

    BLOCK = 4096

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        _, self._types, self._actions = policy.spec.policy_shape(policy.player)
        self._table = None
        if isinstance(policy, TablePolicy):
            self._table = Categorical(policy.table)
        elif isinstance(policy, UniformPolicy):
            self._table = Categorical(np.ones(self._actions))

    def draw(self, bits: Bits, contexts: Array, types: Array) -> Array:
        if self._table is not None:
            rows = (
                None if isinstance(self.policy, UniformPolicy) else contexts * self._types + types
            )
            return self._table.draw(bits, len(types), rows)
        cuts = range(self.BLOCK, len(types), self.BLOCK)
        blocks = zip(np.split(contexts, cuts), np.split(types, cuts), strict=True)
        return np.concatenate([draw_rows(self.policy.rows(*block), bits) for block in blocks])
