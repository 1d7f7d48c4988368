"""``evaluate``, ``best_response`` and ``nash_conv``: from what a user passes to a profile."""

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import cast

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import Array, choice, whole_number
from ppenvs.core.limits import MOST_SAMPLED_CONTEXTS
from ppenvs.core.priors import LazyPrior
from ppenvs.core.progress import working
from ppenvs.core.sampling import stream
from ppenvs.engine import Game
from ppenvs.engine.game import CONTEXT_STREAM
from ppenvs.engine.stages import StagedGame
from ppenvs.games.continuous import ContinuousGame
from ppenvs.games.registry import as_game
from ppenvs.policies import Policy, StagedPolicy, TablePolicy, TreePolicy, as_policy, as_profile
from ppenvs.policies.bid_schedule import BidSchedule
from ppenvs.policies.bidders import Bidder, as_bidder
from pplearn.evaluation.continuous import ContinuousEvaluation
from pplearn.evaluation.profiles import FiniteProfile
from pplearn.evaluation.scores import Evaluation
from pplearn.solvers.continuous.profiles import ContinuousProfile
from pplearn.solvers.solving import all_decisions, policy_for, solve

PolicyLike = Policy | ArrayLike | Callable[[Array], object] | None
"""A ``Policy``, a table ``[C, X, A]``, a function of one observation, or None for uniform play."""
Seated = Sequence[PolicyLike] | Mapping[str, PolicyLike]
"""A policy for each of some seats, in their order or by their agents' names."""
Opponents = PolicyLike | Seated
"""The other seats' policies, or one policy for all of them."""

NAMED_OPPONENTS = ("self", "equilibrium", "uniform")
SAMPLED_CONTEXTS = 256
"""The standard error is then a sixteenth of the scores' spread, and all are solved in a second."""


@working("scoring")
def evaluate(
    game: Game | str,
    policy: PolicyLike,
    player: int | str | None = None,
    opponents: Opponents = None,
    *,
    contexts: ArrayLike | None = None,
    seed: int = 0,
) -> Evaluation:
    """Scores a policy in a known game, against exact best responses.

    Args:
        game: A game, or the name of one.
        policy: A ``Policy``, an array ``[C, X, A]``, a function from an observation to an action
            or to probabilities, or None for uniform play. With continuous bids, a function returns
            its bid.
        player: The policy's seat, or its agent's name. By default its own, or 0.
        opponents: The other seats' policies in a list, or one for all of them. It may also be
            ``"self"`` for copies of the policy in a symmetric game, ``"equilibrium"`` for what
            ``solve`` finds, or ``"uniform"``. A general-sum game needs opponents. In a zero-sum
            game the rival best-responds by default.
        contexts: A number of contexts to sample, or their codes. By default all are scored, or a
            sample of 256 in a game with feature contexts.
        seed: For that sample.

    Returns:
        The scores, each of which is computed when it is first read.

    Raises:
        ValueError: If a policy was made for another game, objective or seat, or if a general-sum
            game is given no opponents.
    """
    game = as_game(game)
    player = game.seat(getattr(policy, "player", 0) if player is None else player)
    own = as_policy(game, policy, player, strict=True)
    if opponents is None and not game.zero_sum and game.players > 1:
        raise ValueError(
            "a score in a general-sum game depends on the opponents: give their policies, "
            "or opponents='equilibrium', 'uniform' or (in a symmetric game) 'self'"
        )
    if opponents is None or isinstance(opponents, str):
        policies: list[Policy | None] = [None] * game.players
    else:
        policies = _seat_opponents(game, player, opponents)
    policies[player] = own

    codes = _context_codes(game, contexts, seed)
    if isinstance(game, ContinuousGame):
        if isinstance(opponents, str):
            policies = _named_bidders(game, opponents, own)
        return ContinuousEvaluation(_continuous_profile(game, policies), player)
    game, tables = _tabulate(game, policies, codes)
    if isinstance(opponents, str):
        own_table = tables[player]
        tables = _named_profile(game, opponents, own_table)
        tables[player] = own_table
    averaged = any(getattr(each, "sampled", False) for each in policies)
    return Evaluation(FiniteProfile(game, tables), player, codes is not None, averaged)


@working("finding a best response")
def best_response(
    game: Game | str, opponents: Opponents, player: int | str = 0
) -> TablePolicy | TreePolicy | BidSchedule:
    """Finds the policy that earns the most against given opponents.

    Args:
        game: A game, or the name of one.
        opponents: The other seats' policies in a list, or one for all of them. A lone player has
            an empty list.
        player: The seat that responds, or its agent's name.

    Returns:
        The best response, uniform among equally good actions. With continuous bids it is a bid
        function that is within ``evaluate``'s ``precision`` of the best.

    Raises:
        ValueError: If the opponents do not fit the game's other seats.
    """
    game = as_game(game)
    player = game.seat(player)
    policies = _seat_opponents(game, player, opponents)
    if isinstance(game, ContinuousGame):
        policies[player] = as_bidder(game, None, player)
        return _continuous_profile(game, policies).best_response(player)
    _, tables = _tabulate(game, policies, None)
    table = FiniteProfile(game, tables).tables[player]
    return policy_for(game, player, table)


@working("scoring")
def nash_conv(
    game: Game | str,
    policies: Seated,
    *,
    contexts: ArrayLike | None = None,
    seed: int = 0,
) -> float:
    """Sums what the players gain by best responses, which is 0 at a Bayes-Nash equilibrium.

    Args:
        game: A game, or the name of one.
        policies: One for each seat, in any form that ``evaluate`` takes. They stand in a list, or
            in a dictionary by agent.
        contexts: A number of contexts to sample, or their codes, as for ``evaluate``.
        seed: For that sample.

    Returns:
        The sum, in the game's own units.

    Raises:
        ValueError: If the policies do not fit the game's seats.
    """
    game = as_game(game)
    codes = _context_codes(game, contexts, seed)
    seated = as_profile(game, _in_order(game, policies, range(game.players)))
    if isinstance(game, ContinuousGame):
        return _continuous_profile(game, seated).nash_conv()
    game, tables = _tabulate(game, seated, codes)
    return FiniteProfile(game, tables).nash_conv()


def _seat_opponents(game: Game, player: int, opponents: Opponents) -> list[Policy | None]:
    """A policy for each seat, with None at ``player``."""
    seats = [seat for seat in range(game.players) if seat != player]
    is_one = opponents is None or _is_one_policy(opponents)
    listed = [opponents] * len(seats) if is_one else _in_order(game, opponents, seats)
    rivals = as_profile(game, listed, seats)
    return [*rivals[:player], None, *rivals[player:]]


def _in_order(game: Game, policies: Opponents, seats: Sequence[int]) -> Opponents:
    """A dictionary's policies as a list for these ``seats``. Anything else is left as it is."""
    if not isinstance(policies, Mapping):
        return policies
    agents = [game.agents[seat] for seat in seats]
    if set(policies) != set(agents):
        raise ValueError(f"expected a policy for each of {agents}, not for {list(policies)}")
    return [policies[agent] for agent in agents]


def _is_one_policy(opponents: Opponents) -> bool:
    """A table starts with one context's ``[X, A]``, where a list starts with a whole policy."""
    if isinstance(opponents, list | tuple | np.ndarray) and len(opponents):
        return not isinstance(opponents[0], Policy) and np.ndim(opponents[0]) == 2
    return isinstance(opponents, Policy) or callable(opponents)


def _named_profile(game: Game, name: str, own: Array | None) -> list[Array | None]:
    """Every seat's table, under one of ``NAMED_OPPONENTS``."""
    choice("opponents", name, NAMED_OPPONENTS)
    if name == "equilibrium":
        return [policy.table for policy in solve(game).policies]
    if name == "uniform":
        return [own.uniform() for own in all_decisions(game)]
    _require_symmetric(game)
    return [own] * game.players


def _require_symmetric(game: Game) -> None:
    if not game.spec.symmetric:
        raise ValueError(
            "the seats of this game differ, so a policy cannot play against itself; "
            "give the opponents' policies, 'equilibrium' or 'uniform'"
        )


def _named_bidders(game: ContinuousGame, name: str, own: Policy) -> list[Policy | None]:
    """``_named_profile`` with continuous bids, and with ``own`` at its seat."""
    if choice("opponents", name, NAMED_OPPONENTS) == "self":
        _require_symmetric(game)
        return [own] * game.players
    rivals = solve(game).policies if name == "equilibrium" else [None] * game.players
    policies: list[Policy | None] = [*as_profile(game, rivals)]
    policies[own.player] = own
    return policies


def _continuous_profile(game: ContinuousGame, seated: Sequence[Policy | None]) -> ContinuousProfile:
    return ContinuousProfile(game, cast(Sequence[Bidder], seated))


def _context_codes(game: Game, contexts: ArrayLike | None, seed: int) -> Array | None:
    """The codes of the contexts to score, or None for all of them."""
    if contexts is not None and isinstance(game, StagedGame):
        raise ValueError(f"{game.name} has several moves and no contexts to choose among")
    if contexts is not None and isinstance(game, ContinuousGame):
        raise ValueError("a game with continuous bids has no contexts to choose among")
    if contexts is None and not isinstance(game.state_prior, LazyPrior):
        return None
    if contexts is None:
        contexts = SAMPLED_CONTEXTS
    if not isinstance(contexts, Real):
        return np.reshape(contexts, -1)
    count = whole_number("contexts", contexts, 2, MOST_SAMPLED_CONTEXTS)
    return game.state_prior.sample_contexts(stream(seed, CONTEXT_STREAM), count)


def _tabulate(
    game: Game, policies: Sequence[Policy | None], codes: Array | None
) -> tuple[Game, list[Array | None]]:
    """The game, and each policy's table ``[C, X, A]``, in the contexts with these codes."""
    if codes is None:
        return game, [_table(game, policy, seat) for seat, policy in enumerate(policies)]
    selected = game.select_contexts(codes)
    return selected, [None if policy is None else policy.at(codes) for policy in policies]


def _table(game: Game, policy: Policy | None, seat: int) -> Array | None:
    """The table ``[C, X, A]`` of a policy that has been seated, or None for none."""
    if isinstance(policy, StagedPolicy) and isinstance(game, StagedGame):
        return policy.tabulate(game.tree.information[seat])
    return None if policy is None else policy.table
