"""The definition of a one-shot game with a public context and private types."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.axes import Axes
from ppenvs.core.checks import (
    Array,
    Json,
    TooLargeError,
    choice,
    distribution,
    finite,
    number,
    whole_number,
)
from ppenvs.core.decisions import Decisions, SimplexProduct
from ppenvs.core.grids import Codes, GridLike, as_grid, seat_grids
from ppenvs.core.limits import MOST_SAMPLED_CONTEXTS
from ppenvs.core.priors import Prior, TablePrior
from ppenvs.core.sampling import Bits, stream
from ppenvs.core.spec import OBJECTIVES, Described, Spec
from ppenvs.engine import sampling
from ppenvs.engine.cells import probes
from ppenvs.engine.compiling import compile_payoff
from ppenvs.engine.fingerprints import Fingerprints
from ppenvs.engine.rewards import MeanRewards
from ppenvs.engine.rules import FunctionRules, PayoffFunction, Rules, TableRules
from ppenvs.engine.survey import survey
from ppenvs.payoffs import Payoff, require_table

CONTEXT_STREAM = 2**31
"""The stream that samples contexts. A dataset's shards count theirs from 0, and never get here."""
CACHES = ("lookup", "fingerprints", "_other_fingerprints", "_payoffs")
"""What a game works out when first asked, and its copies work out afresh."""


class GameOptions(TypedDict, total=False):
    """The keyword arguments of ``Game``."""

    objective: str
    noise: float
    symmetric: bool
    roles: Sequence[str] | None
    reward_range: tuple[float, float] | None


class Game(Described):
    """A game in which chance deals a context and types, and everyone then moves at once.

    Each player sees the context and its own type. Build one with ``make_game``,
    ``Game.from_tables`` or ``Game.from_function``.

    Args:
        state_prior: The distribution of the context and the types.
        rules: What each player is paid.
        contexts: The values of the contexts.
        types: Each player's type values.
        actions: Each player's action values.
        objective: ``"profit"`` pays each player its own reward. ``"relative"`` pays each of two
            its own less the rival's.
        noise: Adds a uniform draw from ±``noise`` to each reward. In a zero-sum game the two
            players get opposite draws.
        symmetric: Declares the seats interchangeable, which is checked.
        roles: What each seat's agent is called, such as ``"buyer"``.
        reward_range: The range of expected rewards: player 0's in a zero-sum game, and otherwise
            everyone's. By default it is searched for.

    Attributes:
        spec: What a learner may know about the game.
        agents: Each seat's name in an environment.
        identity: The registered name, version and arguments that rebuild the game, or None.
        selected_from: The game of whose contexts this one has a selection, or None.

    Raises:
        ValueError: The parts do not fit together, or a declaration does not hold.
        TooLargeError: The game is too large to search, and has no ``reward_range``.
    """

    def __init__(
        self,
        state_prior: Prior,
        rules: Rules,
        contexts: GridLike,
        types: Sequence[GridLike],
        actions: Sequence[GridLike],
        *,
        objective: str = "profit",
        noise: float = 0.0,
        symmetric: bool = False,
        roles: Sequence[str] | None = None,
        reward_range: tuple[float, float] | None = None,
    ) -> None:
        players = len(state_prior.shape) - 1
        types, actions = seat_grids("types", types), seat_grids("actions", actions)
        if players < 2 or len(types) != players or len(actions) != players:
            raise ValueError(
                "a game needs two or more players, each with types and actions, but the prior has "
                f"{players} type axes for {len(types)} type grids and {len(actions)} action grids"
            )
        relative = is_relative(objective, players)
        self.state_prior = state_prior
        self.noise = number("noise", noise, 0)
        self.agents = agent_names(roles or ["player"] * players)
        self.identity: Json | None = None
        self.selected_from: Game | None = None

        spec = Spec(
            contexts=as_grid(contexts),
            types=types,
            actions=actions,
            reward_ranges=(),
            objective=objective,
            deterministic=not noise,
            symmetric=symmetric,
        )
        states = tuple(spec.shape[axis] for axis in spec.axes.state)
        if states != state_prior.shape:
            raise ValueError(
                f"the prior has shape {state_prior.shape}, but the grids give {states}"
            )
        self._rewards = MeanRewards(spec, rules, relative)
        ranges, constant_sum = survey(state_prior, self._rewards, reward_range)
        noisy = tuple((low - self.noise, high + self.noise) for low, high in ranges)
        self.spec = replace(spec, reward_ranges=noisy, constant_sum=constant_sum)

    @classmethod
    def from_tables(
        cls,
        prior: ArrayLike,
        reward: ArrayLike,
        *,
        contexts: GridLike | None = None,
        types: Sequence[GridLike] | None = None,
        actions: Sequence[GridLike] | None = None,
        **options: Unpack[GameOptions],
    ) -> "Game":
        """A game from its tables.

        Args:
            prior: The probabilities ``[C, X0, X1, ...]``, which sum to 1.
            reward: Player 0's reward ``[C, X0, X1, A0, A1]`` in a zero-sum game, or a list with
                each player's table.
            contexts: What the context codes mean. By default a code is its own value.
            types: The same for each player's types.
            actions: The same for each player's actions.
            **options: The keyword arguments of ``Game``.

        Returns:
            The game, with its own copy of the tables.

        Raises:
            ValueError: The shapes do not fit, or the prior is not a distribution.
        """
        weights = distribution("the prior", prior, axis=None)
        tables = _reward_tables(weights.shape, reward)
        shape = tables[0].shape
        codes = [np.arange(size) for size in shape]
        context_codes, type_codes, action_codes = Axes(weights.ndim - 1).split(codes)
        contexts = context_codes if contexts is None else contexts
        types = type_codes if types is None else types
        actions = action_codes if actions is None else actions
        sizes = tuple(map(len, seat_grids("actions", actions)))
        if sizes != tuple(map(len, action_codes)):
            raise ValueError(
                f"the action grids have sizes {sizes}, but the reward has shape {shape}"
            )
        return cls(TablePrior(weights), TableRules(tables), contexts, types, actions, **options)

    @classmethod
    def from_function(
        cls,
        payoff: PayoffFunction,
        *,
        types: Sequence[GridLike],
        actions: Sequence[GridLike],
        contexts: GridLike = (0,),
        prior: ArrayLike | Prior | None = None,
        **options: Unpack[GameOptions],
    ) -> "Game":
        """A game from each player's grids and one vectorised function.

        Args:
            payoff: ``payoff(context, types, actions)`` gets arrays of raw values that broadcast
                together. It returns a tuple with each player's reward, or player 0's alone in a
                zero-sum game.
            types: Each player's type values.
            actions: Each player's action values.
            contexts: The values of the contexts.
            prior: The probabilities ``[C, X0, X1, ...]``, without the first axis if there is one
                context. By default they are uniform.
            **options: The keyword arguments of ``Game``. Past 2×10⁸ cells, they must include
                ``reward_range``.

        Returns:
            The game.

        Raises:
            ValueError: The function is random or cannot take arrays, or the parts do not fit.
        """
        if not _takes_three_arguments(payoff):
            raise ValueError(
                "the first argument must be a function payoff(context, types, actions)"
            )
        shape = (len(as_grid(contexts)), *map(len, seat_grids("types", types)))
        if prior is None:
            require_table(shape)
            prior = np.full(shape, 1 / prod(shape))
        if not isinstance(prior, Prior):
            weights = distribution("the prior", prior, axis=None)
            if shape not in (weights.shape, (1, *weights.shape)):
                raise ValueError(
                    f"the prior has shape {weights.shape}, but the contexts and types give {shape}"
                )
            prior = TablePrior(weights.reshape(shape))
        game = cls(prior, FunctionRules(payoff), contexts, types, actions, **options)
        cells = probes(game.spec.shape)
        if not np.array_equal(game.mean_rewards(cells), game.mean_rewards(cells)):
            raise ValueError(
                "the payoff function must not be random; return the mean reward, and set noise="
            )
        return game

    # What the game is

    @property
    def registered_name(self) -> str | None:
        """The name under which ``make_game`` built it, if it did."""
        return self.identity["name"] if self.identity else None

    @property
    def name(self) -> str:
        """The registered name, or ``"custom"``."""
        return self.registered_name or "custom"

    def seat(self, player: int | str) -> int:
        """The seat with this number or agent's name, or a ``ValueError`` if there is none."""
        if isinstance(player, str):
            return self.agents.index(choice("player", player, self.agents))
        return self.spec.seat(player)

    @property
    def rules(self) -> Rules:
        """What each player is paid, before the objective and the noise."""
        return self._rewards.rules

    @property
    def prior(self) -> Array:
        """The dense prior ``[C, X0, X1, ...]``."""
        return self.state_prior.table()

    @cached_property
    def fingerprints(self) -> Fingerprints:
        """The digests of the prior and the expected rewards."""
        return Fingerprints(self.state_prior, self._rewards)

    @property
    def fingerprint(self) -> str:
        """The digest that a policy keeps, so that other games refuse it."""
        return self.fingerprints.quick

    @cached_property
    def _other_fingerprints(self) -> Fingerprints:
        """The same under the other objective, for two players."""
        rewards = MeanRewards(self.spec, self.rules, not self._rewards.relative)
        return Fingerprints(self.state_prior, rewards)

    def has_fingerprint(self, fingerprint: str, objective: str) -> bool:
        """Whether a fingerprint is of this game, whatever the noise and the objective.

        Args:
            fingerprint: One that a dataset or a policy holds.
            objective: The objective of the game that it was taken from.

        Returns:
            False if it is of a game with another prior or other rewards.
        """
        candidates = [self.fingerprints]
        if objective != self.objective and self.players == 2:
            if self.objective == "relative" and not self._rewards.relative:
                return True  # a dataset's stored margins do not give back each player's profit
            candidates.append(self._other_fingerprints)
        if any(each.sampled == fingerprint for each in candidates):
            return True
        return any(each.covers_tables(fingerprint) for each in candidates)

    # Expected rewards

    def raw_values(self, codes: Sequence[Codes]) -> list:
        """What the rules take for codes of the context, the types and (optionally) the actions."""
        return self._rewards.raw_values(codes)

    def mean_rewards(self, codes: Sequence[Codes]) -> list[Array]:
        """Each player's expected reward in some cells.

        Args:
            codes: Codes of the context, each type and each action, which broadcast together.

        Returns:
            An array of their common shape for each player.
        """
        return self._rewards.at(codes)

    def mean_reward(self, codes: Sequence[int]) -> list[float]:
        """``mean_rewards`` in one cell."""
        rewards = self._rewards.pay(self._rewards.raw_values(codes))
        return [float(reward) for reward in rewards]

    def reward_table(self, player: int = 0) -> Array:
        """A player's expected reward in every cell.

        Args:
            player: The seat.

        Returns:
            The table ``[C, X0, X1, ..., A0, A1, ...]``.

        Raises:
            TooLargeError: It does not fit in memory.
        """
        return self._rewards.table(self.spec.seat(player))

    # Episodes

    @cached_property
    def lookup(self) -> list[Array] | None:
        """Each player's flattened reward table, in a game small enough for that to be quickest."""
        return sampling.lookup_tables(self._rewards)

    @property
    def past_lookup(self) -> MeanRewards | None:
        """The rewards of a game too large for ``lookup``, if they have ``settlements``."""
        is_large = self.spec.cells > sampling.LOOKUP_CELLS
        return self._rewards if is_large and self._rewards.settlements else None

    def draw_noise(self, bits: Bits, count: int) -> list[Array]:
        """Each player's reward noise ``[count]``, drawn from ``bits``."""
        return sampling.draw_noise(self.spec, self.noise, bits, count)

    def draw_rewards(self, bits: Bits, codes: Sequence[Array]) -> list[Array]:
        """Pay many episodes.

        Args:
            bits: The source of the noise.
            codes: A column ``[n]`` for the context, each type and each action.

        Returns:
            Each player's realised reward ``[n]``.
        """
        if self.lookup is None:
            rewards = [np.array(reward) for reward in self.mean_rewards(codes)]
        else:
            rewards = sampling.look_up(self.lookup, self.spec.shape, codes)
        if self.noise:
            noises = self.draw_noise(bits, len(rewards[0]))
            for reward, noise in zip(rewards, noises, strict=True):
                reward += noise
        return rewards

    # What solvers see

    def decisions(self, seat: int) -> Decisions:
        """The seat's strategy set."""
        return SimplexProduct(self.spec.policy_shape(seat))

    @cached_property
    def _payoffs(self) -> dict[int, Payoff]:
        return {}

    def payoff(self, player: int = 0) -> Payoff:
        """A player's expected reward as a function of the policies.

        Args:
            player: The seat.

        Returns:
            The payoff in the smallest form available, which is built once.

        Raises:
            TooLargeError: It does not fit in memory.
        """
        seat = self.spec.seat(player)
        if seat not in self._payoffs:
            self._payoffs[seat] = compile_payoff(self.state_prior, self._rewards, seat)
        return self._payoffs[seat]

    # Related games

    def accounts(self) -> dict[str, "Game"]:
        """Games that pay each player its ``profit``, ``payment`` or ``surplus``, if they exist."""
        games = {}
        for measure, rules in self.rules.accounts().items():
            game = games[measure] = copy.copy(self)
            game.spec = replace(self.spec, objective="profit", constant_sum=None)
            game._rewards = MeanRewards(game.spec, rules, relative=False)
        return games

    def select_contexts(self, codes: ArrayLike) -> "Game":
        """The game in which just some contexts occur, equally often.

        Args:
            codes: The codes of those contexts.

        Returns:
            A game with no registered name, whose contexts are numbered in this order.

        Raises:
            ValueError: A code is not one of this game's.
        """
        chosen = np.asarray(codes).reshape(-1)
        count = len(self.spec.contexts)
        integers = chosen.dtype.kind in "iu" and chosen.size
        if not integers or chosen.min() < 0 or chosen.max() >= count:
            raise ValueError(f"contexts must be integer codes from 0 to {count - 1}")
        rules = self.rules
        if isinstance(rules, TableRules):
            rules = TableRules(tuple(table[chosen] for table in rules.tables))
        game = copy.copy(self)
        game.identity = None
        game.selected_from = self
        game.state_prior = self.state_prior.select(chosen)
        game.spec = replace(self.spec, contexts=self.spec.contexts.select(chosen))
        game._rewards = MeanRewards(game.spec, rules, self._rewards.relative)
        return game

    def sample_contexts(self, count: int, seed: int = 0) -> "Game":
        """The game restricted to contexts drawn from the prior.

        Args:
            count: The number of contexts.
            seed: Fixes the draw.

        Returns:
            ``select_contexts`` of the sample.

        Raises:
            TooLargeError: ``count`` is over 2²⁰.
        """
        count = whole_number("count", count)
        if count > MOST_SAMPLED_CONTEXTS:
            raise TooLargeError(
                f"a sample holds at most {MOST_SAMPLED_CONTEXTS:,} contexts, not {count:,}"
            )
        bits = stream(seed, CONTEXT_STREAM)
        return self.select_contexts(self.state_prior.sample_contexts(bits, count))

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in CACHES}

    def __deepcopy__(self, memo: dict[int, object]) -> "Game":
        return self  # it never changes, so copies of an environment share it

    def __repr__(self) -> str:
        return f"<Game {self.name}: {self.spec.describe()}>"


def is_relative(objective: str, players: int) -> bool:
    """Whether ``objective`` is the relative one, or a ``ValueError`` if the game cannot have it."""
    relative = choice("objective", objective, OBJECTIVES) == "relative"
    if relative and players != 2:
        raise ValueError(
            f"the relative objective needs two players, not {players}; use objective='profit'"
        )
    return relative


def agent_names(roles: Sequence[str]) -> tuple[str, ...]:
    """Each role with its number among the seats that share it, as in ``bidder_1``."""
    roles = list(roles)
    return tuple(f"{role}_{roles[:seat].count(role)}" for seat, role in enumerate(roles))


def _takes_three_arguments(function: PayoffFunction) -> bool:
    try:
        inspect.signature(function).bind(None, None, None)
    except TypeError:
        return False
    except ValueError:  # compiled code may have no signature
        pass
    return True


def _reward_tables(states: tuple[int, ...], reward: ArrayLike) -> tuple[Array, ...]:
    """A read-only copy of a user's table or tables, which must fit a prior of shape ``states``."""
    values = finite("the reward", reward).copy()
    values.flags.writeable = False
    players = len(states) - 1
    table_axes = 1 + 2 * players
    tables = tuple(values) if values.ndim == table_axes + 1 else (values,)
    counted = len(tables) == players or (len(tables) == 1 and players == 2)
    if players >= 2 and counted and values.size:
        shape = tables[0].shape
        if len(shape) == table_axes and shape[: len(states)] == states:
            return tables
    raise ValueError(
        "expected a prior [C, X0, X1] and a reward [C, X0, X1, A0, A1] (or one reward for each "
        f"player), not shapes {states} and {values.shape}"
    )
