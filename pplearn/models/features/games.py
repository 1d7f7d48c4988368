"""The game behind a log with feature contexts, in any pool of them, with or without its rules."""

from abc import ABC, abstractmethod
from math import prod

import numpy as np
import pyarrow as pa

from ppenvs.core.checks import Array
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from ppenvs.engine import Game
from ppenvs.mechanisms import KnownRules
from ppenvs.mechanisms.known import merged_ends
from ppenvs.payoffs import Payoff, dense_payoff
from pplearn.models.features.coarse import MOST_ACTIONS, Coarsening, Levels
from pplearn.models.features.replay import rewards_by_summary
from pplearn.models.features.rewards import FittedRewards, MeanRewards
from pplearn.models.features.sample import LoggedPlay, Sample
from pplearn.models.profit.rivals import Rivals, SummaryPayoff
from pplearn.models.views import RIVAL_TYPE, SWAPPED

BLOCK_CONTEXTS = 256  # whose rewards against every summary are held at once


class FeatureGame(ABC):
    """A fitted game on the levels of a log's types and actions.

    Args:
        counts: The log.
        coarsening: Its levels.
        seed: The seed of every random choice.

    Attributes:
        sample: The log's rows on the levels.
    """

    def __init__(self, counts: Counts, coarsening: Coarsening, seed: int) -> None:
        self.coarsening = coarsening
        self.sample = Sample(coarsening(counts), seed)

    @abstractmethod
    def allowed(self, seat: int) -> Array:
        """``[X, A]``: the actions that a seat's policy may take in any context."""

    def avoided(self, seat: int, contexts: Array) -> Array:
        """``[n, X, A]``: the actions to keep off in these contexts."""
        allowed = self.allowed(seat)
        return np.broadcast_to(~allowed, (len(contexts), *allowed.shape))

    @abstractmethod
    def context_cells(self, seat: int) -> int:
        """The entries that a seat's payoff takes for each context."""

    @abstractmethod
    def payoffs(self, contexts: Array) -> list[Payoff]:
        """Every seat's payoff in these contexts, each of which weighs alike."""

    @abstractmethod
    def against_logged(self, seat: int, contexts: Array) -> Array:
        """``[n, X, A]``: what each action earns in these contexts against the logged rivals."""

    def _met(self, rivals: Rivals, contexts: Array) -> Array:
        """``[n, X, S]``: the distribution of the summary of the logged rivals' actions."""
        return self.sample.met(rivals)(self.sample.inputs(contexts))


def _coarsening_for(spec: Spec, rules: KnownRules) -> Coarsening:
    coarsening = Coarsening.of(spec)
    if not rules.needs_even_steps(spec.players):
        return coarsening
    bids = spec.actions[0]
    steps = np.linspace(0, bids.values[-1], min(len(bids), MOST_ACTIONS))
    return coarsening._replace(actions=[Levels.at(bids, steps)] * spec.players)


class RuledGame(FeatureGame):
    """Known rules, in which the context moves only the types and the logged rivals' bids.

    Args:
        counts: The log.
        rules: Its rules.
        rows: Some of its episodes, in random order.
        seed: The seed of every random choice.
    """

    def __init__(self, counts: Counts, rules: KnownRules, rows: pa.Table, seed: int) -> None:
        super().__init__(counts, _coarsening_for(counts.spec, rules), seed)
        self._spec = counts.spec
        self._rules = rules
        self._rows = rows

    def allowed(self, seat: int) -> Array:
        """``[X, A]``: the bids that lose no money by winning, at any value of a level."""
        types, actions = self.coarsening.types[seat], self.coarsening.actions[seat]
        if self._rules.several_parts:
            return np.ones((len(types.codes), len(actions.codes)), bool)
        lows, highs = merged_ends(self._spec.types[seat], types.of_code)
        bids = self._spec.actions[seat].take(actions.codes).astype(float)
        return self._rules.sensible(seat, lows, highs, bids)

    def context_cells(self, seat: int) -> int:
        """Those of a policy, since one table of the rules serves every context."""
        return prod(self.sample.spec.policy_shape(seat)[1:])

    def payoffs(self, contexts: Array) -> list[Payoff]:
        """The rules under the fitted distribution of the types."""
        spec = self.sample.spec
        game = Game(
            self.sample.prior(contexts),
            self._rules.rules,
            np.arange(len(contexts)),
            spec.types,
            spec.actions,
            objective=spec.objective,
        )
        return [game.payoff(seat) for seat in range(spec.players)]

    def against_logged(self, seat: int, contexts: Array) -> Array:
        """The replayed rewards against each summary, weighed by its chance in each context."""
        rivals = self.sample.rivals(seat)
        table = rewards_by_summary(self._spec, self._rules, self.coarsening, rivals, self._rows)
        return np.einsum("cxs,xas->cxa", self._met(rivals, contexts), table, optimize=True)


class FittedGame(FeatureGame):
    """Rewards from a regression, which is trusted only for actions that the log did not avoid.

    Args:
        counts: The log.
        seed: The seed of every random choice.
        respond: Whether only ``against_logged`` is needed, for which a rival's type is of no use.
        stay_close: Whether to keep to the likeliest of the logged actions. Where rivals reacted to
            an action, no regression can tell what a rare one would have met.
    """

    def __init__(self, counts: Counts, seed: int, respond: bool, stay_close: bool) -> None:
        super().__init__(counts, Coarsening.of(counts.spec), seed)
        self._respond = respond
        self._stay_close = stay_close
        self._plays: dict[int, LoggedPlay] = {}
        self._rewards: dict[int, FittedRewards] = {}

    def play(self, seat: int) -> LoggedPlay:
        """A seat's logged behaviour."""
        seat = 0 if self.sample.spec.symmetric else seat
        if seat not in self._plays:
            self._plays[seat] = self.sample.behavior(seat, self._stay_close)
        return self._plays[seat]

    def rewards(self, seat: int) -> FittedRewards:
        """A seat's reward. For an equilibrium the seats are fitted in order, whoever learns."""
        if seat not in self._rewards:
            earlier = [] if self._respond else [self.rewards(other) for other in range(seat)]
            rivals = self.sample.rivals(seat, with_type=not self._respond)
            lends = not self._respond and seat + 1 < self.sample.spec.players
            self._rewards[seat] = FittedRewards(self.sample, rivals, earlier, lends)
        return self._rewards[seat]

    def allowed(self, seat: int) -> Array:
        """``[X, A]``: all but the actions that a type avoided in every context."""
        return ~self.play(seat).gaps

    def avoided(self, seat: int, contexts: Array) -> Array:
        """``[n, X, A]``: the actions that the seat's logged behaviour all but rules out."""
        return self.play(seat).avoided(self.sample.inputs(contexts))

    def context_cells(self, seat: int) -> int:
        """Those of a table of the seat's rewards."""
        fit = self.rewards(seat)
        entries = prod(self.sample.spec.policy_shape(seat)[1:])
        return entries * len(fit.rival_types) * len(fit.rivals.grid)

    def payoffs(self, contexts: Array) -> list[Payoff]:
        """Each seat's fitted rewards under the fitted distribution of the types."""
        prior = self.sample.prior(contexts)
        payoffs: list[Payoff] = []
        tables: dict[MeanRewards, Array] = {}
        for seat in range(self.sample.spec.players):
            fit = self.rewards(seat)
            if fit.mean not in tables:
                tables[fit.mean] = fit.tables(contexts).astype(float)
            table = tables[fit.mean]
            if table.shape[RIVAL_TYPE] > 1:
                by_seat = table.transpose(SWAPPED) if seat else table
                payoffs.append(dense_payoff(prior.table(), by_seat))
            else:
                by_summary = table.squeeze(RIVAL_TYPE)
                payoffs.append(SummaryPayoff(fit.rivals, prior, by_summary, penalty=np.zeros(())))
        return payoffs

    def against_logged(self, seat: int, contexts: Array) -> Array:
        """The fitted rewards against each summary, weighed by its chance in each context."""
        fit = self.rewards(seat)
        met = self._met(fit.rivals, contexts)
        parts = []
        for start in range(0, len(contexts), BLOCK_CONTEXTS):
            block = slice(start, start + BLOCK_CONTEXTS)
            table = fit.tables(contexts[block]).squeeze(RIVAL_TYPE)
            parts.append((table @ met[block, :, :, None])[..., 0])
        return np.concatenate(parts)
