"""A one-shot game with a public context and private types."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np

from ppenvs.core.checks import (
    Array,
    TooLargeError,
    choice,
    distribution,
    finite,
    number,
    require_memory,
    whole_number,
)
from ppenvs.core.decisions import Decisions, SimplexProduct
from ppenvs.core.grids import Grid, as_grid
from ppenvs.core.priors import LazyPrior, Prior, TablePrior
from ppenvs.core.sampling import Bits, signed_uniform, stream
from ppenvs.core.spec import OBJECTIVES, Described, Spec
from ppenvs.engine.rules import FunctionRules, PayoffFunction, Rules, TableRules
from ppenvs.engine.survey import blocks, probes, survey
from ppenvs.payoffs import Payoff, dense_payoff, require_table, tracing

LOOKUP_CELLS = 2**21  # up to this size, episodes read their rewards from a table


class Game(Described):
    """Each episode draws a context and types, shows each player the context and its own type, and pays
    everyone for their simultaneous actions.

    Build one with ``make_game``, ``Game.from_tables`` or ``Game.from_function``. ``noise`` adds to each
    reward a uniform draw from [-noise, noise]; in a zero-sum game the two players get opposite draws.
    """

    def __init__(
        self,
        state_prior: Prior,
        rules: Rules,
        contexts: Any,
        types: Sequence[Any],
        actions: Sequence[Any],
        *,
        objective: str = "profit",
        noise: float = 0.0,
        symmetric: bool = False,
        roles: Sequence[str] | None = None,
        reward_range: tuple[float, float] | None = None,
    ) -> None:
        players = len(state_prior.shape) - 1
        if players < 2 or len(types) != players or len(actions) != players:
            raise ValueError(
                f"a game needs two or more players, each with types and actions, but the prior has "
                f"{players} type axes for {len(types)} type grids and {len(actions)} action grids"
            )
        if choice("objective", objective, OBJECTIVES) == "relative" and players != 2:
            raise ValueError(
                f"the relative objective needs two players, not {players}; use objective='profit'"
            )
        self.state_prior = state_prior
        self.rules = rules
        self.noise = number("noise", noise, 0)
        self.identity: dict[str, Any] | None = None
        """The registered name, version and arguments that rebuild this game, if it has them."""
        roles = list(roles or ["player"] * players)
        self.agents = tuple(f"{role}_{roles[:seat].count(role)}" for seat, role in enumerate(roles))
        grids = as_grid(contexts), tuple(map(as_grid, types)), tuple(map(as_grid, actions))
        self.spec = Spec(*grids, (), objective, deterministic=not noise, symmetric=symmetric)
        if self.spec.shape[: players + 1] != state_prior.shape:
            raise ValueError(
                f"the prior has shape {state_prior.shape}, but the grids give {self.spec.shape[: players + 1]}"
            )
        self._relative = objective == "relative"
        self._payoffs: dict[int, Payoff] = {}
        ranges, constant_sum = survey(self, reward_range)
        ranges = tuple((low - self.noise, high + self.noise) for low, high in ranges)
        self.spec = replace(self.spec, reward_ranges=ranges, constant_sum=constant_sum)

    @classmethod
    def from_tables(
        cls,
        prior: Any,
        reward: Any,
        *,
        contexts: Any = None,
        types: Sequence[Any] | None = None,
        actions: Sequence[Any] | None = None,
        **options: Any,
    ) -> "Game":
        """A game from a prior ``[C, X0, X1]`` and player 0's zero-sum reward ``[C, X0, X1, A0, A1]``.

        For a general-sum game or more players, ``reward`` is a list with each player's table. The
        optional grids say what the codes mean. ``options`` are ``Game``'s keyword arguments.
        """
        prior = distribution("the prior", prior, axis=None)
        reward = finite("the reward", reward).copy()
        reward.flags.writeable = False
        players = prior.ndim - 1
        tables = tuple(reward) if reward.ndim == 2 * players + 2 else (reward,)
        if (
            players < 2
            or len(tables) not in ((1, 2) if players == 2 else (players,))
            or tables[0].ndim != 2 * players + 1
            or tables[0].shape[: players + 1] != prior.shape
            or reward.size == 0
        ):
            raise ValueError(
                "expected a prior [C, X0, X1] and a reward [C, X0, X1, A0, A1] (or one reward for each "
                f"player), not shapes {prior.shape} and {reward.shape}"
            )
        codes = [np.arange(size) for size in tables[0].shape]
        contexts = codes[0] if contexts is None else contexts
        types = codes[1 : players + 1] if types is None else types
        actions = codes[players + 1 :] if actions is None else actions
        if (sizes := tuple(map(len, actions))) != tables[0].shape[players + 1 :]:
            raise ValueError(
                f"the action grids have sizes {sizes}, but the reward has shape {reward.shape}"
            )
        return cls(TablePrior(prior), TableRules(tables), contexts, types, actions, **options)

    @classmethod
    def from_function(
        cls,
        payoff: PayoffFunction,
        *,
        types: Sequence[Any],
        actions: Sequence[Any],
        contexts: Any = (0,),
        prior: Any = None,
        **options: Any,
    ) -> "Game":
        """A game from each player's grids, a prior (by default uniform) and one vectorised function.

        ``payoff(context, types, actions)`` gets arrays of raw values that broadcast together, and returns
        a tuple with each player's reward, or player 0's alone in a zero-sum game. ``options`` are
        ``Game``'s keyword arguments. Past 2×10⁸ cells, they must include ``reward_range``.
        """
        if not callable(payoff):
            raise ValueError(
                "the first argument must be a function payoff(context, types, actions)"
            )
        if prior is None:
            shape = tuple(len(as_grid(grid)) for grid in (contexts, *types))
            require_table(shape)
            prior = np.full(shape, 1 / prod(shape))
        if not isinstance(prior, Prior):
            prior = TablePrior(distribution("the prior", prior, axis=None))
        game = cls(prior, FunctionRules(payoff), contexts, types, actions, **options)
        cells = probes(game.spec.shape)
        if not np.array_equal(game.mean_rewards(cells), game.mean_rewards(cells)):
            raise ValueError(
                "the payoff function must not be random; return the mean reward, and set noise="
            )
        return game

    @property
    def registered_name(self) -> str | None:
        return self.identity["name"] if self.identity else None

    @property
    def name(self) -> str:
        return self.registered_name or "custom"

    @property
    def prior(self) -> Array:
        """The dense prior ``[C, X0, X1, ...]``."""
        return self.state_prior.table()

    def decisions(self, seat: int) -> Decisions:
        """The seat's strategy set."""
        return SimplexProduct(self.spec.policy_shape(seat))

    def raw_values(self, codes: Sequence[Any], wrap: Any = np.asarray) -> list[Any]:
        """What the rules take for codes of the context, the types and (optionally) the actions."""
        if self.rules.by_code:
            return list(codes)

        def raw(grid: Grid, code: Any) -> Any:
            values = grid.take(code)
            if values.ndim == getattr(code, "ndim", 0):
                return wrap(values)
            return tuple(map(wrap, np.moveaxis(values, -1, 0)))

        grids = (self.spec.contexts, *self.spec.types, *self.spec.actions)
        return [raw(grid, code) for grid, code in zip(grids, codes, strict=False)]

    def _pay(self, values: Sequence[Any]) -> Sequence[Any]:
        rewards = self.rules(values[0], values[1 : self.players + 1], values[self.players + 1 :])
        if self._relative:
            margin = rewards[0] * 1.0 - rewards[1]
            return margin, 0.0 - margin
        return rewards

    def mean_rewards(self, codes: Sequence[Any]) -> list[Array]:
        """Each player's expected reward at broadcast codes of the context, the types and the actions."""
        shape = np.broadcast_shapes(*map(np.shape, codes))
        return [
            np.broadcast_to(np.asarray(r, np.float64), shape)
            for r in self._pay(self.raw_values(codes))
        ]

    def mean_reward(self, codes: Sequence[int]) -> list[float]:
        """``mean_rewards`` in one cell."""
        return [float(reward) for reward in self._pay(self.raw_values(codes))]

    @cached_property
    def lookup(self) -> list[Array] | None:
        """Each player's flattened reward table, in a game small enough for that to be the quickest."""
        if self.spec.cells > LOOKUP_CELLS:
            return None
        tables = np.empty((self.players, *self.spec.shape))
        for index, rewards in self.reward_blocks():
            for table, reward in zip(tables, rewards, strict=True):
                table[index] = reward
        return list(tables.reshape(self.players, -1))

    def draw_noise(self, bits: Bits, count: int) -> list[Array]:
        """Each player's reward noise in ``count`` episodes."""
        draws = [
            self.noise * signed_uniform(bits, count)
            for _ in range(1 if self.zero_sum else self.players)
        ]
        return [draws[0], -draws[0]] if self.zero_sum else draws

    def draw_rewards(self, bits: Bits, codes: Sequence[Array]) -> list[Array]:
        """Each player's realised reward in the episodes with these columns of codes."""
        if self.lookup is None:
            rewards = [np.array(reward) for reward in self.mean_rewards(codes)]
        else:
            cell = codes[0].astype(np.int32)
            for size, code in zip(self.spec.shape[1:], codes[1:], strict=True):
                cell *= size
                cell += code
            cell = cell.astype(np.intp)  # once, where each `take` would do it again
            rewards = [table.take(cell) for table in self.lookup]
        if self.noise:
            for reward, noise in zip(rewards, self.draw_noise(bits, len(codes[0])), strict=True):
                reward += noise
        return rewards

    def reward_blocks(self) -> Iterator[tuple[tuple[slice, ...], list[Array]]]:
        """Every player's reward table, in slices of bounded size."""
        for index, codes in blocks([np.arange(size) for size in self.spec.shape]):
            yield index, self.mean_rewards(codes)

    def reward_table(self, player: int = 0) -> Array:
        """A player's dense expected reward ``[C, X0, X1, ..., A0, A1, ...]``."""
        player = self.spec.seat(player)
        if isinstance(self.rules, TableRules) and not self._relative:
            tables = self.rules.tables
            return tables[player] if player < len(tables) else 0.0 - tables[0]
        require_table(self.spec.shape, copies=1)
        table = np.empty(self.spec.shape)
        for index, rewards in self.reward_blocks():
            table[index] = rewards[player]
        return table

    def payoff(self, player: int = 0) -> Payoff:
        """A player's expected reward as a function of the policies, in the smallest form available."""
        if player not in self._payoffs:
            payoff = (
                self._factored(player)
                if self.players == 2
                else self.rules.many_player_payoff(self.spec, self.state_prior, player)
            )
            if payoff is None:
                prior = self.prior
                require_table(self.spec.shape)
                payoff = dense_payoff(prior, self.reward_table(player))
            self._payoffs[player] = payoff
        return self._payoffs[player]

    def _factored(self, player: int) -> Payoff | None:
        if self.rules.by_code:
            return None
        shape = self.spec.shape
        if (
            not isinstance(self.state_prior, LazyPrior) or shape[0] <= LazyPrior.MOST_LISTED
        ):  # that has its own refusal
            size = (32.0 * shape[0] + 64) * sum(shape[i] * shape[j] for i, j in tracing.PAIRS)
            require_memory(
                size,
                f"the payoff of a game of shape {shape}",
                "use fewer types, actions or contexts",
            )
        prior, checked = self.prior, probes(shape)
        expected = self.mean_rewards(checked)[player]
        try:
            with np.errstate(all="ignore"):
                axes = np.ix_(*map(np.arange, shape))
                reward = self._pay(self.raw_values(axes, tracing.Traced.of))[player]
                error = np.abs(tracing.evaluate_at(reward, checked, shape) - expected).max()
                agrees = error <= 1e-12 * np.abs(expected).max()
                return tracing.factored_payoff(reward, prior, shape) if agrees else None
        except (tracing.NoStructureError, TypeError, AttributeError, IndexError, ValueError):
            return (
                None  # the function ran on real arrays above, so only the symbolic ones failed it
            )

    def _variant(self, **changes: Any) -> "Game":
        game = copy.copy(self)
        vars(game).update(changes)
        return game

    def accounts(self) -> dict[str, "Game"]:
        """Games that pay each player its ``profit``, ``payment`` or ``surplus``, where those exist."""
        spec = replace(self.spec, objective="profit", constant_sum=None)
        measures = self.rules.accounts().items()
        return {
            name: self._variant(rules=rules, spec=spec, _relative=False) for name, rules in measures
        }

    def select_contexts(self, codes: Any) -> "Game":
        """The game in which just these contexts occur, equally often."""
        codes = np.asarray(codes).reshape(-1)
        if (
            codes.dtype.kind not in "iu"
            or not codes.size
            or codes.min() < 0
            or codes.max() >= self.spec.shape[0]
        ):
            raise ValueError(f"contexts must be integer codes from 0 to {self.spec.shape[0] - 1}")
        rules = self.rules
        if isinstance(rules, TableRules):
            rules = TableRules(tuple(table[codes] for table in rules.tables))
        spec = replace(self.spec, contexts=self.spec.contexts.select(codes))
        return self._variant(
            state_prior=self.state_prior.select(codes), rules=rules, spec=spec, identity=None
        )

    def sample_contexts(self, count: int, seed: int = 0) -> "Game":
        """The game restricted to ``count`` contexts drawn from the prior."""
        if whole_number("count", count) > 2**20:
            raise TooLargeError(f"a sample holds at most {2**20:,} contexts, not {count:,}")
        return self.select_contexts(self.state_prior.sample_contexts(stream(seed, 2**31), count))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "lookup"} | {
            "_payoffs": {}
        }

    def __deepcopy__(self, memo: dict[int, Any]) -> "Game":
        return self

    def __repr__(self) -> str:
        return f"<Game {self.name}: {self.spec.describe()}>"
