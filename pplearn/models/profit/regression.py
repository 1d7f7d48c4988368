"""Learning profit without the rules: each reward is estimated, and doubt counts against it."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from math import prod, sqrt
from typing import NamedTuple

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, normalize
from ppenvs.core.priors import MixturePrior
from ppenvs.data.counts import Counts
from ppenvs.payoffs import Payoff, dense_payoff
from pplearn.limits import MOST_PROFIT_CELLS
from pplearn.models import views
from pplearn.models.behavior import WELL_TRIED, hardly_varied
from pplearn.models.beliefs import SmoothedBeliefs
from pplearn.models.profit.avoidance import avoided_actions
from pplearn.models.profit.caution import CAUTION
from pplearn.models.profit.interface import ProfitModel
from pplearn.models.profit.rivals import Rivals, SummaryPayoff, most_telling
from pplearn.models.profit.type_priors import type_prior
from pplearn.models.rewards.extrapolation import HIDDEN_FINE, Extrapolation
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.rewards.relevance import matters
from pplearn.models.smoothing import frequencies

DRAWS = 32  # come in pairs, and give a deviation to about a sixth
BLOCK_CELLS = 2**17  # of the reward that are drawn at once
MOST_TABLED = 2**20  # cells of a table over every player: in a context of two players, or in all
FEW_SEEN = 2**11  # logged cells, up to which a fit is quick with every context kept apart
PILOT_CELLS = 2**12  # on which a first, quick fit shows whether the rival's type matters
NEGLIGIBLE_VARIANCE = 1e-3  # of the reward's, where the suite's common values give over a tenth
PRIOR_ROWS = 10  # for each state, that the copula counts as beside the types' frequencies


def _follows_rival_type(view: Counts, rng: np.random.Generator) -> bool:
    """Whether a formula for some of a log's rewards changes much with the rival's type."""
    rewards = RewardPosterior(views.thinned(view, PILOT_CELLS, rng), rng)
    mean = rewards.mean(rewards.probed_codes[views.CONTEXT])
    return bool(mean.var(axis=views.RIVAL_TYPE).mean() > NEGLIGIBLE_VARIANCE * mean.var())


def _rivals(counts: Counts, seat: int, seed: int) -> Rivals:
    """A lone rival's type is kept, unless that makes the table large and changes no reward."""
    spec = counts.spec
    if spec.players > 2:
        return most_telling(counts, seat)
    whole = Rivals(spec, seat, with_type=True)
    if spec.cells <= MOST_TABLED:
        return whole
    affordable = spec.cells <= min(MOST_TABLED * len(spec.contexts), MOST_PROFIT_CELLS)
    if affordable and _follows_rival_type(whole.view(counts), np.random.default_rng([seed, seat])):
        return whole
    return Rivals(spec, seat)


class Outlook(NamedTuple):
    """What each action earns against the logged rivals.

    Attributes:
        mean: ``[C, X, A]``: the posterior mean.
        errors: ``[draws, C, X, A]``: plausible deviations from it.
        penalty: ``[C, X, A]``: the loss to expect where the log has nothing.
    """

    mean: Array
    errors: Array
    penalty: Array


class RegressionModel(ProfitModel):
    """What a log says about one seat's reward and about its rivals.

    Args:
        counts: A log of any number of players.
        seat: The seat.
        seed: The seed of every random choice.
        stay_close: Whether to allow only well-tried actions. Where rivals reacted to an action, no
            regression can tell what a rare one would have met.

    Attributes:
        view: The log as a game of two, in which the seat is player 0.

    Raises:
        TooLargeError: If the table of the seat's rewards would be too large.
    """

    def __init__(self, counts: Counts, seat: int, seed: int, stay_close: bool) -> None:
        spec = counts.spec
        self.counts = counts
        self.seat = seat
        self.seed = seed
        self._others: dict[int, RegressionModel] = {}
        self.stay_close = stay_close
        self.rivals = _rivals(counts, seat, seed)
        cells = prod(spec.policy_shape(seat)) * len(self.rivals.grid)
        if cells > MOST_PROFIT_CELLS:
            raise TooLargeError(
                f"learning profits needs a table of {cells:,} cells, over the limit of "
                f"{MOST_PROFIT_CELLS:,}; use fewer contexts, types or actions "
                "(bins does that on import)"
            )
        self.contexts = np.arange(len(spec.contexts))
        self.view = self.rivals.view(counts)
        seen = self.rivals.view(counts, pooled=True) if spec.symmetric else self.view
        many = len(spec.contexts) > 1 and len(seen.visits) > FEW_SEEN
        self._pooled = many and not matters(seen, views.CONTEXT)
        fitted = views.without_contexts(seen) if self._pooled else seen
        self.rewards = RewardPosterior(fitted, np.random.default_rng([seed, seat]))
        self.risks = Extrapolation(seen, self.rewards)

        rows = self.view.total(views.AXES.policy(0))
        least = np.minimum(WELL_TRIED, rows.max(axis=2, keepdims=True))
        self._allowed = rows >= (least if stay_close or hardly_varied(seen, 0) else 0)

    def _blocks(self) -> Iterator[tuple[Array, tuple[Array, ...]]]:
        """A few of the fitted contexts at a time: their codes, and those of all their cells."""
        spec = self.rewards.counts.spec
        step = max(BLOCK_CELLS // views.context_cells(spec), 1)
        contexts = np.arange(len(spec.contexts))
        for block in np.split(contexts, contexts[step::step]):
            yield block, np.ix_(*views.every_code(spec, block))

    @cached_property
    def _penalty(self) -> Array:
        """``[C, X, A]``: the loss to expect from each action, which is a fine if it was avoided."""
        rows = self.risks.counts.total(views.AXES.policy(0))
        avoided = avoided_actions(rows, self.risks.supports[0].trials(self.contexts))
        fine = HIDDEN_FINE * self.rewards.range.span * avoided
        return np.maximum(self.risks.penalty(self.contexts), fine)

    @cached_property
    def _beliefs(self) -> Array:
        """``[C, X, X']`` in a game of two, given the context."""
        return SmoothedBeliefs(self.view)(self.contexts)

    @cached_property
    def _met(self) -> Array:
        """``[C, X, X', A']``: the logged rivals' types and actions, at each observation."""
        if not self.rivals.with_type:
            axes = [*views.AXES.observation(0), views.RIVAL_ACTION]
            return frequencies(self.view.total(axes))[:, :, None]
        play = frequencies(self.view.total(views.AXES.policy(1)))
        return normalize(self._beliefs)[..., None] * play[:, None]

    @cached_property
    def outlook(self) -> Outlook:
        """What each action earns against the logged rivals."""
        low, high = self.view.spec.reward_ranges[0]
        parts = []
        for block, mesh in self._blocks():
            draws = self.rewards.draws(block, DRAWS, self.seed, widened=True)
            mean = draws.mean(axis=0)
            draws -= mean
            mean = mean.clip(low, high)
            loss = mean - self.risks.with_exceptions(mean, mesh)
            tables = np.concatenate([[mean, loss], draws])
            met = self._met if self._pooled else self._met[block]
            parts.append(np.einsum("kcxyab,cxyb->kcxa", tables, met, optimize=self._pooled))
        mean, loss, *errors = np.concatenate(parts, axis=1)
        return Outlook(mean, np.array(errors), loss + self._penalty)

    def best_response(self) -> Array:
        """``[C, X, A]``: the allowed action with the highest pessimistic reward."""
        mean, errors, penalty = self.outlook
        cautious = mean - CAUTION * np.sqrt(np.square(errors).mean(axis=0)) - penalty
        best = np.where(self._allowed, cautious, -np.inf).argmax(axis=2)
        return np.eye(mean.shape[2])[best]

    def value(self, table: Array, units: int) -> tuple[float, float]:
        mean, errors, penalty = self.outlook
        view = self.view
        weights = view.total(views.AXES.observation(0)) / view.rows
        play = weights[:, :, None] * table
        values = (mean * table).sum(axis=2)
        value = float((weights * values).sum())
        doubt = np.square(np.tensordot(errors, play, play.ndim)).mean()
        # The rivals met and the own observations were a sample too: as noisy as a reward, at most.
        between = view.visits @ np.square(view.mean(0) - view.sums[0].sum() / view.rows)
        reward_variance = (between + view.scatter(0).sum()) / view.rows
        spread = max(reward_variance, (weights * (values - value) ** 2).sum())
        reach = (play * np.maximum(penalty, self.risks.reach(self.contexts, 0))).sum()
        untried = self.risks.supports[0].outside(table.__getitem__)
        fine = HIDDEN_FINE * self.rewards.range.span * untried
        surprise = max(reach, fine) / 2  # an interval is about two standard errors either way
        return value, sqrt(doubt + spread / min(units, view.rows)) + float(surprise)

    def details(self, table: Array) -> dict[str, float | str]:
        return {**self.risks.details(table.__getitem__)}

    @cached_property
    def _pessimistic(self) -> Array:
        """The reward ``[C, X, X', A, A']`` less ``CAUTION`` deviations and its exceptions."""
        parts = []
        for _, mesh in self._blocks():
            mean, deviation = self.rewards.predict(mesh)
            parts.append(self.risks.with_exceptions(mean - CAUTION * deviation, mesh))
        table = np.concatenate(parts).clip(*self.view.spec.reward_ranges[0])
        return np.broadcast_to(table, self.view.spec.shape)

    @cached_property
    def _prior(self) -> MixturePrior:
        return type_prior(self.counts, self.counts.spec.symmetric)

    def _pair_payoff(self) -> Payoff:
        """In a game of two in which the rival's type was kept."""
        beliefs = self._beliefs / len(self.contexts)
        if self.counts.spec.symmetric:
            beliefs = (beliefs + beliefs.mT) / 2
        reward = self._pessimistic - views.by_own_action(self._penalty)
        if self.seat:
            return dense_payoff(beliefs.mT, reward.transpose(views.SWAPPED))
        return dense_payoff(beliefs, reward)

    def _full_payoff(self, by_summary: Array) -> Payoff:
        """The summary's reward in each cell, moved to the cell's own mean as far as they differ."""
        counts, spec, seat = self.counts, self.counts.spec, self.seat
        context, types, actions = spec.axes.split(np.ix_(*map(np.arange, spec.shape)))
        choice = (context, types[seat], actions[seat])
        table = by_summary[*choice, self.rivals.summarise(actions)]
        table = np.broadcast_to(table, spec.shape).copy()

        residuals = counts.mean(seat) - table[counts.codes]
        repeats = counts.rows - len(counts.visits)
        noise = 0.0
        if not spec.deterministic:
            noise = counts.scatter(seat).sum() / repeats if repeats else residuals.var()
        variance = max(float(np.mean(residuals**2 - noise / counts.visits)), 1e-300)
        trust = np.zeros(spec.shape)
        trust[counts.codes] = variance / (variance + noise / counts.visits)
        table[counts.codes] += trust[counts.codes] * residuals
        table -= CAUTION * np.sqrt(variance * (1 - trust))
        table = table.clip(*spec.reward_ranges[seat]) - self._penalty[choice]

        smoothed = self._prior.table()
        states = counts.total(spec.axes.state) + PRIOR_ROWS * smoothed.size * smoothed
        return dense_payoff(states / states.sum(), table)

    @cached_property
    def _own_payoff(self) -> Payoff:
        if self.rivals.with_type:
            return self._pair_payoff()
        by_summary = self._pessimistic.squeeze(views.RIVAL_TYPE)
        if self.counts.spec.cells <= MOST_TABLED:
            return self._full_payoff(by_summary)
        return SummaryPayoff(self.rivals, self._prior, by_summary, self._penalty)

    def _in_seat(self, seat: int) -> "RegressionModel":
        """The same fit for an interchangeable seat, with all the work that a payoff needs done."""
        self.payoff(self.seat)
        other = copy.copy(self)
        other.seat, other.rivals, other._others = seat, replace(self.rivals, seat=seat), {}
        del other._own_payoff
        return other

    def _of_seat(self, seat: int) -> "RegressionModel":
        """The model of any seat."""
        if seat == self.seat:
            return self
        if seat not in self._others and self.counts.spec.symmetric:
            self._others[seat] = self._in_seat(seat)
        elif seat not in self._others:
            self._others[seat] = RegressionModel(self.counts, seat, self.seed, self.stay_close)
        return self._others[seat]

    @property
    def leaders(self) -> list[int]:
        spec = self.counts.spec
        return [0] * spec.players if spec.symmetric else list(range(spec.players))

    def payoff(self, seat: int) -> Payoff:
        return self._of_seat(seat)._own_payoff

    def allowed(self, seat: int) -> Array:
        return self._of_seat(seat)._allowed
