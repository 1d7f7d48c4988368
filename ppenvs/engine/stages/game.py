"""A game of several moves: a protocol, and the truth that learners are not told."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NoReturn, TypedDict, Unpack

import numpy as np
from numpy.typing import ArrayLike

from ppenvs.core.checks import (
    SUM_TOLERANCE,
    Array,
    TooLargeError,
    distribution,
    finite,
    number,
)
from ppenvs.core.grids import GridLike
from ppenvs.core.priors import MixturePrior, Prior, TablePrior
from ppenvs.core.progress import working
from ppenvs.core.sampling import Bits, stream
from ppenvs.core.sequences import TreeDecisions
from ppenvs.core.views import Move, Position, StagedLayout
from ppenvs.engine.fingerprints import DECIMALS, digest
from ppenvs.engine.game import CACHES, Game, agent_names, is_relative
from ppenvs.engine.rewards import margins
from ppenvs.engine.stages.branching import deals, draw
from ppenvs.engine.stages.functions import (
    ChanceFunction,
    FunctionStages,
    LegalFunction,
    MoveFunction,
    PayFunction,
    PossibleFunction,
)
from ppenvs.engine.stages.levels import Level
from ppenvs.engine.stages.playing import play, uniform_choice
from ppenvs.engine.stages.protocol import Stages
from ppenvs.engine.stages.ranges import measured_ranges, sampled_totals
from ppenvs.engine.stages.rules import Actions, row_sums, spread
from ppenvs.engine.stages.size import estimate_size
from ppenvs.engine.stages.tree import Tree
from ppenvs.engine.survey import Ranges, declared_ranges
from ppenvs.payoffs import Payoff

FINGERPRINT_EPISODES = 512
"""Episodes whose odds and rewards make the fingerprint. They take about a millisecond."""
QUICKLY_SEARCHED_MOVES = 2**21
"""A declared range is checked on the whole of a tree this large, in under a second."""
UNDECLARED_ZEROS = (
    "The rules are also run on outcomes and deals of probability 0. To rule those out, which "
    "learners are then told, pass possible= or dealable=."
)
TREE_CACHES = (*CACHES, "reach", "returns")


class StagedOptions(TypedDict, total=False):
    """The keyword arguments of ``StagedGame``."""

    objective: str
    noise: float
    roles: Sequence[str] | None
    reward_range: tuple[float, float] | None


class StagedGame(Game):
    """A game in which chance deals types, and the players then act step by step.

    Build one with ``make_game``, ``StagedGame.from_functions`` or ``from_openspiel``. The methods
    of ``Game`` that speak of contexts, cells or reward tables raise ``ValueError`` here.

    Args:
        protocol: What can happen, and who is told what.
        prior: The probabilities ``[X0, X1, ...]`` of the deals. None makes types uniform.
        pay: From a ``Move`` to a list of each seat's expected reward ``[n]`` for it. It is not
            shown the signals.
        chance: From a ``Position`` and the actions to the odds ``[n, O]`` of the outcomes. None
            makes the possible ones equally likely.
        objective: ``"profit"`` pays each player its own reward. ``"relative"`` pays each of two
            its own less the rival's.
        noise: Adds a uniform draw from ±``noise`` to each reward of an episode's last step. In a
            zero-sum game the two players get opposite draws.
        roles: What each seat's agent is called, such as ``"buyer"``.
        reward_range: The range of an episode's expected total reward: player 0's in a zero-sum
            game, and otherwise everyone's. By default the tree is searched for it.
        zero_sum: Vouches that ``pay`` gives two players opposite totals, or that it does not.
            With ``reward_range`` it skips every search and check, as the suite's games do.
        accounts: Functions like ``pay`` for each seat's ``profit``, ``payment`` and ``surplus``.

    Attributes:
        protocol: The protocol.

    Raises:
        ValueError: The parts do not fit together, or a mask leaks hidden information.
        TooLargeError: The tree is too large to search, and there is no ``reward_range``.
    """

    def __init__(
        self,
        protocol: Stages,
        prior: Prior | ArrayLike | None,
        pay: PayFunction,
        chance: ChanceFunction | None = None,
        *,
        objective: str = "profit",
        noise: float = 0.0,
        roles: Sequence[str] | None = None,
        reward_range: tuple[float, float] | None = None,
        zero_sum: bool | None = None,
        accounts: Mapping[str, PayFunction] | None = None,
    ) -> None:
        players = protocol.players
        self._relative = is_relative(objective, players)
        for name, function in ("pay", pay), ("chance", pay if chance is None else chance):
            if not callable(function):
                raise ValueError(f"{name} must be a function, not {type(function).__name__}")
        self.protocol = protocol
        self.state_prior = _as_prior(prior, tuple(map(len, protocol.spec.types)))
        self._pay = pay
        self._chance = chance
        self._accounts = dict(accounts or {})
        self.noise = 0.0  # until the ranges are known
        self.agents = agent_names(protocol.per_seat("roles", list(roles or ["player"] * players)))
        self.identity = None
        self.selected_from = None
        self.spec = replace(protocol.spec, objective=objective)

        ranges, constant_sum = self._ranges(reward_range, zero_sum)
        self.noise = number("noise", noise, 0)
        noisy = tuple((low - self.noise, high + self.noise) for low, high in ranges)
        self.spec = replace(
            self.spec, reward_ranges=noisy, constant_sum=constant_sum, deterministic=not noise
        )

    @classmethod
    def from_functions(
        cls,
        *,
        types: Sequence[GridLike],
        actions: Sequence[GridLike],
        steps: int,
        move: MoveFunction,
        pay: PayFunction,
        legal: LegalFunction | None = None,
        state: Mapping[str, int] | None = None,
        signals: Mapping[str, int] | None = None,
        chance: ChanceFunction | None = None,
        outcomes: int = 1,
        prior: ArrayLike | None = None,
        possible: PossibleFunction | None = None,
        dealable: ArrayLike | None = None,
        **options: Unpack[StagedOptions],
    ) -> "StagedGame":
        """A game from a few vectorised functions of integer codes. None of them may be random.

        Args:
            types: Each seat's type values.
            actions: Each seat's action values or labels.
            steps: The most steps in an episode.
            move: ``move(at, actions, outcome)`` returns the fields of the state that change, the
                signals (one dictionary for all seats, or a list of them), and whether the episode
                is over. ``at`` is a ``Position``.
            pay: ``pay(move)`` returns each seat's expected reward for a ``Move``.
            legal: ``legal(at)`` returns each seat's mask, which broadcasts to ``[n, A]``. By
                default every action is legal.
            state: How many codes each field of the state has. Every field starts at 0.
            signals: How many codes each signal has. One that ``move`` leaves out is 0.
            chance: ``chance(at, actions)`` returns the odds of the outcomes, which broadcast to
                ``[n, O]``. By default they are even.
            outcomes: O.
            prior: The probabilities ``[X0, X1, ...]`` of the deals. By default they are even.
            possible: ``possible(at, actions)`` returns the mask ``[n, O]`` of the outcomes that
                the rules allow, which learners are told. By default all are allowed, whatever
                their odds.
            dealable: Likewise the mask ``[X0, X1, ...]`` of the deals that the rules allow.
            **options: ``objective``, ``noise``, ``roles`` and ``reward_range``.

        Returns:
            The game.

        Raises:
            ValueError: A function's answer does not fit the sizes, or a mask leaks.
            TooLargeError: The tree is too large to search, and there is no ``reward_range``.
        """
        if chance is not None and outcomes == 1:
            raise ValueError("with chance=, also say how many outcomes= it has")
        sizes = steps, state, signals, outcomes
        protocol = FunctionStages(types, actions, *sizes, legal, move, possible, dealable)
        if prior is None and dealable is not None:
            prior = _even_deals(protocol)
        try:
            game = cls(protocol, prior, pay, chance, **options)
        except Exception as error:
            if (chance and possible is None) or (prior is not None and dealable is None):
                error.add_note(UNDECLARED_ZEROS)
            raise
        if dealable is not None:
            game.deal_odds(deals(protocol))
        return game

    def _ranges(
        self, declared: tuple[float, float] | None, zero_sum: bool | None
    ) -> tuple[Ranges, float | None]:
        """Each seat's range of totals, and their constant sum if two players have one."""
        if declared is not None and zero_sum is not None:
            known_sum = 0.0 if zero_sum or self._relative else None
            return declared_ranges(declared, self.players, known_sum), known_sum
        sampled = sampled_totals(self)
        if declared is not None:
            _, moves = estimate_size(self.protocol)
            if moves > QUICKLY_SEARCHED_MOVES:
                return measured_ranges(sampled, declared)
        try:
            return measured_ranges(self.returns, declared)
        except TooLargeError as error:
            raise TooLargeError(f"{error}, if you pass reward_range=(low, high)") from None

    # What the game is

    @property
    def layout(self) -> StagedLayout:
        """Where the parts of an observation lie."""
        return self.protocol.layout

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the prior, and of the rules, odds and profits in some fixed episodes."""
        parts = [np.round(self.state_prior.marginal(seat), DECIMALS) for seat in self._seats]
        plain = copy.copy(self)
        plain.noise, plain._relative = 0.0, False
        choosers = [uniform_choice] * self.players
        for _, move, profits, _ in play(plain, choosers, stream(0), FINGERPRINT_EPISODES):
            parts += [*move.at.types, *(self.layout.events(move, seat) for seat in self._seats)]
            parts.append(np.round(self.odds(move.at, move.actions), DECIMALS))
            parts.append(np.round(profits, DECIMALS))
        return digest(parts)

    def has_fingerprint(self, fingerprint: str, objective: str) -> bool:
        """Whether a fingerprint is of this game. Neither noise nor ``objective`` changes it."""
        return fingerprint == self.fingerprint

    @property
    def _seats(self) -> range:
        return range(self.players)

    @property
    def _rewards(self) -> NoReturn:  # type: ignore[override]
        """Every method of ``Game`` that needs one move comes here."""
        raise ValueError(f"this needs a game of one move, and {self.name} has several moves")

    # The truth

    def odds(self, at: Position, actions: Actions) -> Array:
        """The probabilities ``[n, O]`` of chance's outcomes after these actions."""
        possible = self.protocol.outcomes(at, actions)
        if self._chance is None:
            return possible / row_sums(possible)[:, None].astype(float)
        given = finite("chance's odds", self._chance(at, actions))
        odds = spread("chance's odds", given, possible.shape)
        sums = row_sums(odds)
        if (odds < 0).any() or (np.abs(sums - 1) > SUM_TOLERANCE).any() or odds[~possible].any():
            raise ValueError(
                f"at step {at.step}, chance's odds are not probabilities that sum to 1 over the "
                "possible outcomes"
            )
        return odds / sums[:, None]

    def profits(self, move: Move) -> list[Array]:
        """Each seat's own expected reward ``[n]`` for a move, before the objective."""
        answers = self.protocol.per_seat("pay", self._pay(move._replace(signals=[])))
        return [spread("a reward", finite("a reward", own), move.done.shape) for own in answers]

    def step_rewards(self, move: Move) -> list[Array]:
        """Each seat's expected reward ``[n]`` for a move, under the objective."""
        rewards = self.profits(move)
        return margins(rewards) if self._relative else rewards

    # Episodes

    def deal(self, bits: Bits, count: int) -> Position:
        """The starting position of ``count`` episodes, with types drawn from ``bits``."""
        _, types = self.state_prior.sample(bits, count)
        return self.protocol.start(types)

    def draw_move(self, bits: Bits, at: Position, actions: Sequence[Array]) -> Move:
        """The move after each seat's legal action ``[n]``, with chance drawn from ``bits``."""
        chosen = tuple(np.asarray(codes, np.intp) for codes in actions)
        outcome = np.zeros(at.size, np.intp)
        if self.protocol.sizes.outcomes > 1:
            weigh = self.protocol.outcomes if self._chance is None else self.odds
            outcome = draw(weigh(at, chosen), bits)
        return self.protocol.apply(at, chosen, outcome)

    def advance(
        self, bits: Bits, at: Position, actions: Sequence[Array]
    ) -> tuple[Move, list[Array]]:
        """Play a step.

        Args:
            bits: The source of chance and of the noise.
            at: Where the episodes stand.
            actions: Each seat's legal action ``[n]``.

        Returns:
            The move, and each seat's realised reward ``[n]``.
        """
        move = self.draw_move(bits, at, actions)
        rewards = self.step_rewards(move)
        if self.noise and move.done.any():
            pairs = zip(rewards, self.draw_noise(bits, at.size), strict=True)
            rewards = [reward + noise * move.done for reward, noise in pairs]
        return move, rewards

    # What solvers see

    @property
    def tree(self) -> Tree:
        """The protocol's tree, or a ``TooLargeError`` that gives its size."""
        return self.protocol.tree

    @cached_property
    def reach(self) -> Array:
        """Chance's probability ``[L]`` of each leaf of the tree."""
        levels = self.tree.levels
        return self.tree.reach(self.deal_odds(levels[0].at), list(map(self.edge_odds, levels)))

    def deal_odds(self, every_deal: Position) -> Array:
        """The probabilities ``[N]`` of all the deals, or a ``ValueError`` if the prior has more."""
        (prior,) = self.state_prior.table()
        odds = prior[every_deal.types]
        if abs(odds.sum() - 1) > SUM_TOLERANCE:
            raise ValueError("the prior deals types that the protocol rules out")
        return odds

    def edge_odds(self, level: Level) -> Array:
        """The probability ``[E]`` of each edge's outcome in its turn."""
        if len(level.turn) == len(level.node):
            return np.ones(len(level.turn))
        if level.originals is not None and level.sources is not None:
            return self.edge_odds(level.originals).take(level.sources)
        if self._chance is None:
            counts = np.bincount(level.turn)
            return (1 / counts).repeat(counts)
        return level.on_edges(self._outcome_odds)

    def _outcome_odds(self, move: Move) -> Array:
        return self.odds(move.at, move.actions)[np.arange(move.at.size), move.outcome]

    @cached_property
    def returns(self) -> Array:
        """Each seat's expected total reward ``[P, L]`` at each leaf of the tree."""
        return self.tree.total([level.on_edges(self.step_rewards) for level in self.tree.levels])

    def _own_returns(self, seat: int) -> Array:
        """One row of ``returns``. Solvers of a zero-sum game ask for no other."""
        if not self.zero_sum or "returns" in vars(self):
            return self.returns[seat]

        def own_rewards(move: Move) -> Array:
            return self.step_rewards(move)[seat]

        return self.tree.total([level.on_edges(own_rewards) for level in self.tree.levels])

    def decisions(self, seat: int) -> TreeDecisions:
        """The seat's strategy set."""
        return self.tree.decisions[self.spec.seat(seat)]

    def payoff(self, player: int = 0) -> Payoff:
        """A player's expected total reward as a function of the plans.

        Args:
            player: The seat.

        Returns:
            The payoff in the sequence form, which is built once.

        Raises:
            TooLargeError: The tree does not fit in memory.
        """
        seat = self.spec.seat(player)
        if seat not in self._payoffs:
            with working("building the payoff"):
                self._payoffs[seat] = self.tree.payoff(self.reach * self._own_returns(seat))
        return self._payoffs[seat]

    def accounts(self) -> dict[str, Game]:
        """Games that pay each player its ``profit``, ``payment`` or ``surplus``, if they exist."""
        games: dict[str, Game] = {}
        for measure, pay in self._accounts.items():
            game = games[measure] = copy.copy(self)
            game.spec = replace(self.spec, objective="profit", constant_sum=None)
            game._pay, game._relative = pay, False
        return games

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in TREE_CACHES}


def _even_deals(protocol: Stages) -> Array:
    """The prior ``[X0, X1, ...]`` that makes all of a protocol's deals equally likely."""
    counts = np.zeros([len(grid) for grid in protocol.spec.types])
    counts[deals(protocol).types] = 1
    if not counts.any():
        raise ValueError("dealable must allow at least one deal")
    return counts / counts.sum()


def _as_prior(prior: Prior | ArrayLike | None, sizes: tuple[int, ...]) -> Prior:
    if prior is None:
        return MixturePrior(np.ones((1, 1)), [np.full(size, 1 / size) for size in sizes])
    if not isinstance(prior, Prior):
        prior = TablePrior(distribution("the prior", prior, axis=None)[None])
    if prior.shape != (1, *sizes):
        raise ValueError(f"the prior has shape {prior.types}, but the types give {sizes}")
    return prior
