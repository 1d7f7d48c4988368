"""Puts what a user offers as a policy in a seat of a game, if it was made for that game."""

import os
from collections.abc import Sequence
from numbers import Real
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, distribution
from ppenvs.core.continuous import ContinuousSpec
from ppenvs.engine import Game
from ppenvs.engine.stages import StagedGame
from ppenvs.policies.base import Policy
from ppenvs.policies.bidders import CONTINUOUS_KINDS, as_bidder
from ppenvs.policies.function import FunctionPolicy, tabulated
from ppenvs.policies.staged import (
    StagedFunctionPolicy,
    StagedPolicy,
    StagedUniformPolicy,
    TreePolicy,
)
from ppenvs.policies.table import TablePolicy, UniformPolicy

Behavior = list[tuple[float, list[Policy]]]
"""Weighted profiles of policies. Each episode draws one profile."""
POLICY_DIMENSIONS = 3
"""A policy's table is ``[C, X, A]``."""


def _refuse_holders(policy: object) -> None:
    """Say what to give in place of a file, a fit or a solution, which only hold policies."""
    if isinstance(policy, str | os.PathLike):
        raise ValueError(f"{str(policy)!r} is not a policy; ppenvs.load_policy opens a saved one")
    if isinstance(policy, Policy) or callable(policy):
        return
    for name in ("policy", "policies"):
        if hasattr(policy, name):
            raise ValueError(f"a {type(policy).__name__} is not a policy; give its .{name}")


def as_policy(
    game: Game, policy: object, player: int, strict: bool = False, opponent: bool = False
) -> Policy:
    """Seat one policy.

    A ``Policy`` must have been made for this game, whatever its noise, and for this seat unless
    the game is symmetric. A table or a function is taken on trust.

    Args:
        game: The game.
        policy: What the user gave: a ``Policy``, a table ``[C, X, A]``, a function of one
            observation, or None for uniform play.
        player: The seat.
        strict: Whether a ``Policy`` must also have been made for this very objective and seat.
        opponent: Whether it is only played against or logged, and not scored. It may then come
            from the same game with other rewards or another prior.

    Returns:
        The policy.

    Raises:
        ValueError: The policy does not fit the seat, or was made for something else.
    """
    if isinstance(game, StagedGame):
        return as_staged_policy(game, policy, player, strict, opponent)
    _refuse_holders(policy)
    spec = game.spec
    if isinstance(spec, ContinuousSpec):
        return as_bidder(game, policy, player, strict, opponent)
    if isinstance(policy, Policy) and policy.kind in CONTINUOUS_KINDS:
        raise ValueError(
            f"the policy makes continuous bids, and this {game.name} is on grids: "
            "make the game with continuous=True"
        )
    if isinstance(policy, StagedPolicy):
        raise ValueError(
            f"the policy was made for a game of several moves, and {game.name} has one"
        )
    if policy is None:
        return UniformPolicy(spec, player)
    if callable(policy) and not isinstance(policy, Policy):
        return FunctionPolicy(spec, player, policy)
    if not isinstance(policy, Policy):
        return TablePolicy(spec, player, cast(ArrayLike, policy))

    seated = policy.over(spec.contexts)
    shape = seated.spec.policy_shape(seated.player)
    if shape != spec.policy_shape(player):
        raise ValueError(
            f"the policy was made for another game or seat: it has shape {shape} "
            f"(contexts, types, actions), and player {player} needs {spec.policy_shape(player)}"
        )
    cause = _other_purpose(game, seated, player, strict)
    if cause is None and not opponent and not _same_rules(game, policy, moved=seated is not policy):
        cause = "another game, with other rewards or another prior"
    if cause is not None:
        raise ValueError(
            f"the policy was made for {cause}; to use it here anyway, pass policy.table"
        )
    return seated


def as_staged_policy(
    game: StagedGame, policy: object, player: int, strict: bool = False, opponent: bool = False
) -> StagedPolicy:
    """``as_policy`` for a game of several moves. Only a table needs the game's tree."""
    _refuse_holders(policy)
    spec = game.spec
    if policy is None:
        return StagedUniformPolicy(spec, player)
    if callable(policy) and not isinstance(policy, Policy):
        return StagedFunctionPolicy(spec, player, policy)
    if not isinstance(policy, Policy):
        return TreePolicy.of(spec, game.tree.information[player], cast(ArrayLike, policy))
    if not isinstance(policy, StagedPolicy):
        raise ValueError(f"the policy was made for a game of one move, and {game.name} has several")

    cause = _other_purpose(game, policy, player, strict)
    if cause is None and not game.layout.matches(policy.layout):
        cause = f"another game ({policy.spec.describe()})"
    if cause is not None:
        raise ValueError(f"the policy was made for {cause}")
    if not opponent and not _same_rules(game, policy, moved=False):
        raise ValueError(
            "the policy was made for another game, with other rules, rewards or odds; "
            "to use it here anyway, pass policy.made_for(None, None)"
        )
    return policy


def policy_table(game: Game, policy: object, player: int, strict: bool = False) -> Array:
    """Seat a policy as ``as_policy`` does, and give its probabilities in the game's decisions.

    Args:
        game: A game of one move or of several.
        policy: What the user gave.
        player: The seat.
        strict: As in ``as_policy``.

    Returns:
        The table ``[C, X, A]``, in the shape of ``game.decisions(player)``.

    Raises:
        ValueError: The policy does not fit the seat, or was made for something else.
    """
    if isinstance(game, StagedGame):
        seated = as_staged_policy(game, policy, player, strict)
        return seated.tabulate(game.tree.information[player])
    return as_policy(game, policy, player, strict).table


def _other_purpose(game: Game, policy: Policy, player: int, strict: bool) -> str | None:
    """What the policy's seat, game name, objective or grids show it to be for, if not this."""
    spec, made, seat = game.spec, policy.spec, policy.player
    named = policy.game is not None and game.identity is not None
    if seat != player and (strict or not spec.symmetric):
        return f"player {seat}, not player {player}"
    if named and policy.game != game.name:
        return f"the game {policy.game}, not {game.name}"
    if strict and named and made.objective != spec.objective:
        return f"the {made.objective} objective, not {spec.objective}"
    if strict and made.zero_sum != spec.zero_sum:
        return f"another objective ({made.describe()})"
    grids = made.contexts, made.types[seat], made.actions[seat]
    if named and grids != (spec.contexts, spec.types[player], spec.actions[player]):
        return "a game with other contexts, types or actions"
    return None


def _same_rules(game: Game, policy: Policy, moved: bool) -> bool:
    """Whether the policy's fingerprint is the game's, or that of one whose contexts it selects.

    A policy that was ``moved`` to other contexts is compared with a game on its own contexts. If
    there is none, nothing can be told, and it passes.
    """
    if policy.fingerprint is None:
        return True
    candidates = [] if moved else [game]
    source = game.selected_from
    while source is not None:
        if source.spec.contexts == (policy if moved else game).spec.contexts:
            candidates.append(source)
        source = source.selected_from
    if not candidates:
        return True
    objective = policy.spec.objective
    return any(each.has_fingerprint(policy.fingerprint, objective) for each in candidates)


def is_policy(item: object) -> bool:
    """Tells a list of policies from one policy written as nested lists."""
    if item is None or isinstance(item, Policy) or callable(item):
        return True
    return np.asarray(item).ndim == POLICY_DIMENSIONS


def as_profile(game: Game, policies: object, seats: Sequence[int] | None = None) -> list[Policy]:
    """Seat several policies, as ``as_policy`` does.

    Args:
        game: The game.
        policies: One for each of ``seats``.
        seats: The seats of the opponents, if that is what the policies are. By default they are a
            whole profile that is to be scored.

    Returns:
        The policies, in the order of ``seats``.

    Raises:
        ValueError: There are too few or too many, or one does not fit.
    """
    opponents = seats is not None
    seats = range(game.players) if seats is None else seats
    if not isinstance(policies, Sequence | np.ndarray) or len(policies) != len(seats):
        raise ValueError(f"expected a list of {len(seats)} policies, for player(s) {list(seats)}")
    pairs = zip(policies, seats, strict=True)
    return [as_policy(game, policy, seat, opponent=opponents) for policy, seat in pairs]


def as_behavior(game: Game, behavior: object) -> Behavior:
    """Seat the players of a log.

    Args:
        game: The game.
        behavior: None (uniform), one profile, or ``[(weight, profile), ...]``.

    Returns:
        Weighted profiles.

    Raises:
        ValueError: The weights are not a distribution, or a profile does not fit.
    """
    if isinstance(behavior, str):
        raise ValueError(
            f"behavior must be a list of policies, not {behavior!r}; for equilibrium play pass "
            "behavior=pplearn.solve(game).policies, and for uniform play leave it out"
        )
    if behavior is None:
        behavior = [None] * game.players
    seats = range(game.players)
    if not _is_mixture(behavior):
        return [(1.0, as_profile(game, behavior, seats))]
    mixture = cast(Sequence[tuple[float, object]], behavior)
    weights = distribution("the behavior's weights", [weight for weight, _ in mixture])
    profiles = [as_profile(game, profile, seats) for _, profile in mixture]
    return list(zip(weights.tolist(), profiles, strict=True))


def fixed_behavior(game: Game, behavior: object) -> Behavior:
    """``as_behavior``, with each function of few observations asked at all of them in advance."""
    profiles = as_behavior(game, behavior)
    return [(weight, list(map(tabulated, profile))) for weight, profile in profiles]


def _is_mixture(behavior: object) -> bool:
    """Whether it starts with a pair of a weight and a profile."""
    if not isinstance(behavior, Sequence) or not behavior:
        return False
    first = behavior[0]
    return isinstance(first, Sequence) and len(first) == 2 and isinstance(first[0], Real)
