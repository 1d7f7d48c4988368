"""Scores policies in a known game, against exact best responses."""

from collections.abc import Sequence
from functools import cached_property
from numbers import Integral
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ppenvs.core.checks import Array, normalize, whole_number
from ppenvs.core.priors import LazyPrior
from ppenvs.core.sampling import stream
from ppenvs.engine import Game
from ppenvs.games.registry import as_game
from ppenvs.policies import FunctionPolicy, Policy, TablePolicy, as_policy, as_profile
from pplearn.solvers.general import regret
from pplearn.solvers.minimax import default_tolerance
from pplearn.solvers.solving import reward_span, solve_zero_sum, warn_if_missed

SAMPLED_CONTEXTS = 256
MOST_TYPE_PROFILES = 2**24  # beyond this, the first best is not computed

_VALUES: "WeakKeyDictionary[Game, tuple[Array, float]]" = WeakKeyDictionary()


def _greedy(q: Array) -> Array:
    """Uniform over the best actions."""
    slack = 1e-12 * np.abs(q).max(axis=2, keepdims=True)
    return normalize(1.0 * (q >= q.max(axis=2, keepdims=True) - slack))


def _own_q(game: Game, seat: int, tables: Sequence[Any]) -> Array:
    """A seat's Q-values for its own reward. In a zero-sum game, player 0's payoff serves both seats."""
    if seat == 0 or game.spec.constant_sum is None:
        return game.payoff(seat).q(seat, tables)
    return game.spec.constant_sum * game.state_prior.marginal(1)[:, :, None] - game.payoff(0).q(
        1, tables
    )


def _minimax_values(game: Game) -> tuple[Array, float]:
    """Player 0's weighted value in each context, and how far their sum may be from the truth."""
    if game.spec.symmetric:
        return game.state_prior.marginal(0).sum(axis=1) * game.spec.constant_sum / 2, 0.0
    if game not in _VALUES:
        tolerance = default_tolerance(game.spec.shape, reward_span(game))
        saddle = solve_zero_sum(game, tolerance)
        warn_if_missed(saddle.gap, tolerance)
        _VALUES[game] = (saddle.lower + saddle.upper) / 2, saddle.gap / 2
    return _VALUES[game]


class Evaluation:
    """A policy's scores, from its own point of view. Each is computed when first asked for.

    A score that does not exist in this game is None. Without opponents, the rival best-responds.
    """

    SCORES = (
        "value",
        "best_response_value",
        "regret",
        "worst_case_value",
        "game_value",
        "exploitability",
    )

    def __init__(
        self, game: Game, player: int, tables: list[Any], sampled: bool, exact_policy: bool
    ) -> None:
        self.game = game
        self.player = player
        self.exact = exact_policy and not sampled
        """False if contexts were sampled, or if a policy function's random answers were averaged."""
        self._sampled = sampled
        self._weights = game.state_prior.marginal(0).sum(axis=1)
        self._tables = tables
        self._worst = None
        if game.spec.constant_sum is not None:
            q = _own_q(game, 1 - player, tables)
            self._worst = game.spec.constant_sum * self._weights - q.max(axis=2).sum(axis=1)
            if tables[1 - player] is None:
                tables[1 - player] = _greedy(q)

    @cached_property
    def _q(self) -> Array:
        return _own_q(self.game, self.player, self._tables)

    def _weighted(self, score: str) -> Array | None:
        """A score in each context, times the context's probability."""
        if score == "value":
            return (self._q * self._tables[self.player]).sum(axis=(1, 2))
        if score == "best_response_value":
            return self._q.max(axis=2).sum(axis=1)
        if score == "regret":
            return ((self._q.max(axis=2, keepdims=True) - self._q) * self._tables[self.player]).sum(
                axis=(1, 2)
            )
        if score == "worst_case_value" or self._worst is None:
            return self._worst
        values = _minimax_values(self.game)[0]
        values = self.game.spec.constant_sum * self._weights - values if self.player else values
        return values if score == "game_value" else np.maximum(values - self._worst, 0)

    def _total(self, score: str) -> Any:
        weighted = self._weighted(score)
        return None if weighted is None else float(weighted.sum())

    @property
    def value(self) -> float:
        """The expected reward against the opponents."""
        return float(self._total("value"))

    @property
    def best_response_value(self) -> float:
        """The most that any policy earns against the opponents."""
        return float(self._total("best_response_value"))

    @property
    def regret(self) -> float:
        """``best_response_value - value``."""
        return float(self._total("regret"))

    @property
    def worst_case_value(self) -> Any:
        """Zero-sum: the value against a rival who knows the policy but not the type."""
        return self._total("worst_case_value")

    @property
    def game_value(self) -> Any:
        """Zero-sum: the minimax value, equation 1."""
        return self._total("game_value")

    @property
    def exploitability(self) -> Any:
        """Zero-sum: ``game_value - worst_case_value``, section 2.4."""
        return self._total("exploitability")

    @property
    def precision(self) -> float:
        """The most by which the solver may have missed ``game_value``, and so ``exploitability``."""
        return _minimax_values(self.game)[1] if self.game.zero_sum else 0.0

    @property
    def standard_error(self) -> float:
        """Of the exploitability (general-sum: the regret), from sampling contexts. Otherwise 0."""
        if not self._sampled:
            return 0.0
        scores = self.by_context["exploitability" if self.game.zero_sum else "regret"]
        return float(scores.std(ddof=1) / np.sqrt(len(scores)))

    @cached_property
    def _accounts(self) -> dict[str, Array]:
        """Each measure ``[players, C]``, weighted by the contexts' probabilities."""
        return {
            name: np.array(
                [
                    (game.payoff(i).q(i, self._tables) * own).sum(axis=(1, 2))
                    for i, own in enumerate(self._tables)
                ]
            )
            for name, game in self.game.accounts().items()
        }

    @cached_property
    def _first_best(self) -> Array | None:
        game, shape = self.game, self.game.state_prior.shape
        if "surplus" not in self._accounts or np.prod(shape, dtype=float) > MOST_TYPE_PROFILES:
            return None
        context, *types = game.raw_values(np.ix_(*map(np.arange, shape)))
        return (
            (game.prior * game.rules.first_best(context, types)).reshape(shape[0], -1).sum(axis=1)
        )

    @property
    def profits(self) -> tuple[float, ...] | None:
        """Each player's own expected profit, whatever the objective and the risk aversion."""
        return (
            tuple(self._accounts["profit"].sum(axis=1).tolist())
            if "profit" in self._accounts
            else None
        )

    @property
    def revenue(self) -> float | None:
        """What the players pay the auctioneer. It is negative in procurement, where the buyer pays."""
        return float(self._accounts["payment"].sum()) if "payment" in self._accounts else None

    @property
    def efficiency(self) -> float | None:
        """The expected surplus as a share of the best allocation's."""
        if self._first_best is None or not self._first_best.sum():
            return None
        return float(self._accounts["surplus"].sum() / self._first_best.sum())

    @cached_property
    def by_context(self) -> dict[str, Array]:
        """Each score given each context, ready for ``pandas.DataFrame``. NaN where a context never occurs."""
        weighted = {score: self._weighted(score) for score in self.SCORES}
        weighted |= {
            f"profit_{seat}": profit for seat, profit in enumerate(self._accounts.get("profit", ()))
        }
        if "payment" in self._accounts:
            weighted["revenue"] = self._accounts["payment"].sum(axis=0)
        with np.errstate(invalid="ignore", divide="ignore"):
            scores = {
                name: values / self._weights
                for name, values in weighted.items()
                if values is not None
            }
            if self._first_best is not None:
                scores["efficiency"] = self._accounts["surplus"].sum(axis=0) / self._first_best
        return {"probability": self._weights} | scores

    def to_dict(self) -> dict[str, Any]:
        """Every overall score that exists."""
        names = (
            *self.SCORES,
            "profits",
            "revenue",
            "efficiency",
            "precision",
            "standard_error",
            "exact",
        )
        return {
            name: value for name in ("player", *names) if (value := getattr(self, name)) is not None
        }

    def __repr__(self) -> str:
        names = (
            ("worst_case_value", "exploitability") if self.game.zero_sum else ("value", "regret")
        )
        return f"Evaluation({', '.join(f'{name}={getattr(self, name):.6g}' for name in names)})"


def _tabulate(
    game: Game, policies: Sequence[Policy | None], contexts: Any, seed: int
) -> tuple[Game, list[Any], bool]:
    """The game and each policy's table in the contexts to be scored, and whether those are a sample."""
    if contexts is None and not isinstance(game.state_prior, LazyPrior):
        return game, [None if policy is None else policy.table for policy in policies], False
    if contexts is None or isinstance(contexts, Integral):
        count = (
            SAMPLED_CONTEXTS if contexts is None else whole_number("contexts", contexts, 2, 2**20)
        )
        contexts = game.state_prior.sample_contexts(stream(seed, 2**31), count)
    selected = game.select_contexts(contexts)
    return (
        selected,
        [None if policy is None else policy.at(np.reshape(contexts, -1)) for policy in policies],
        True,
    )


def _rivals(game: Game, player: int, opponents: Any) -> list[Any]:
    """A list over seats with None at ``player``."""
    seats = [seat for seat in range(game.players) if seat != player]
    listed = isinstance(opponents, list | tuple | np.ndarray) and len(opponents)
    lone = (
        np.ndim(opponents[0]) == 2
        if listed
        else isinstance(opponents, Policy) or callable(opponents)
    )
    rivals = as_profile(game, [opponents] * len(seats) if lone else opponents, seats)
    return [*rivals[:player], None, *rivals[player:]]


def evaluate(
    game: Game | str,
    policy: Any,
    player: int | None = None,
    opponents: Any = None,
    *,
    contexts: Any = None,
    seed: int = 0,
) -> Evaluation:
    """Score a Policy, an array ``[C, X, A]`` or a function from an observation to an action or probabilities.

    ``player`` defaults to the policy's own seat, or 0. ``opponents`` lists the other seats' policies, and
    a general-sum game needs them. ``contexts`` is a number of contexts to sample, or their codes; a game
    with feature contexts is scored on a sample of 256 by default.
    """
    game = as_game(game)
    player = game.spec.seat(getattr(policy, "player", 0) if player is None else player)
    own = as_policy(game, policy, player, strict=True)
    if opponents is None and not game.zero_sum:
        raise ValueError(
            "a general-sum game has no exploitability: give the opponents' policies, "
            "use nash_conv, or build the game with objective='relative'"
        )
    policies = [None, None] if opponents is None else _rivals(game, player, opponents)
    policies[player] = own
    game, tables, sampled = _tabulate(game, policies, contexts, seed)
    averaged = any(isinstance(each, FunctionPolicy) and each.sampled for each in policies)
    return Evaluation(game, player, tables, sampled, not averaged)


def best_response(game: Game | str, opponents: Any, player: int = 0) -> TablePolicy:
    """The policy that earns the most against ``opponents``, uniform among equally good actions."""
    game = as_game(game)
    tables = [
        None if rival is None else rival.table
        for rival in _rivals(game, game.spec.seat(player), opponents)
    ]
    return TablePolicy(
        game.spec, player, _greedy(_own_q(game, player, tables)), game.registered_name
    )


def nash_conv(
    game: Game | str, policies: Sequence[Any], *, contexts: Any = None, seed: int = 0
) -> float:
    """The sum over players of what each gains by a best response: 0 at a Bayes-Nash equilibrium."""
    game = as_game(game)
    game, tables, _ = _tabulate(game, as_profile(game, policies), contexts, seed)
    return sum(regret(_own_q(game, seat, tables), table) for seat, table in enumerate(tables))
