"""A posterior over zero-sum games of two, with the learner in seat 0."""

from abc import abstractmethod
from itertools import product
from math import prod

import numpy as np

from ppenvs.core.checks import Array, normalize
from ppenvs.data.counts import Counts
from ppenvs.payoffs import DensePayoff, TwoPlayerPayoff
from pplearn.models.beliefs import SmoothedBeliefs
from pplearn.models.interfaces import Model
from pplearn.models.rewards.extrapolation import Extrapolation
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.views import (
    AXES,
    CONTEXT,
    OWN_TYPE,
    RIVAL_TYPE,
    by_own_action,
    by_rival_action,
    every_code,
)
from pplearn.models.zero_sum.experts import Experts

MOST_WORLDS = 64  # enough that more change nothing
FEWEST_WORLDS = 8  # with fewer, their luck costs more than their caution earns: the mean is used
WORLD_CELLS = 2**21  # over all the worlds and contexts, which are solved in a fifth of a second
# The covariance of the players' advantages comes from an ensemble of draws. Opposite pairs count
# once, so two draws for each advantage would only just give it full rank.
FEWEST_DRAWS_EACH, MOST_DRAWS_EACH = 3, 10
SMALLEST_ENSEMBLE = 256
ENSEMBLE_CELLS = 2**24  # 128 MB
FEWEST_RIVAL_TYPES = 4  # in a sample of them, which is one from each quarter of their order


class PosteriorModel(Model):
    """Beliefs, a posterior over the rewards, and the risks of trusting it outside the log.

    Args:
        counts: A zero-sum log, with the learner in seat 0.
        rewards: The posterior over its rewards.
        rng: The source of the draws behind ``payoff``.

    Attributes:
        worlds: The number of plausible games that ``payoff`` holds.
    """

    seat = 0
    worlds = 1

    def __init__(self, counts: Counts, rewards: RewardPosterior, rng: np.random.Generator) -> None:
        self.counts = counts
        self.rewards = rewards
        self.rng = rng
        self.beliefs = SmoothedBeliefs(counts)
        self.risks = Extrapolation(counts, rewards)

    @abstractmethod
    def payoff(self, contexts: Array | None = None) -> TwoPlayerPayoff:
        """The payoff to plan on, in the reward's units, with each context weighing 1."""

    @abstractmethod
    def mean_game(self, contexts: Array) -> TwoPlayerPayoff:
        """The payoff of the mean beliefs and the mean rewards, with each context weighing 1."""

    @abstractmethod
    def draws(self, contexts: Array, count: int, rng: np.random.Generator) -> list[TwoPlayerPayoff]:
        """Plausible games, with the doubt that smoothing and choosing a model set aside.

        Args:
            contexts: The sorted codes of the contexts to cover, each of which weighs 1.
            count: The number of games, which must be even.
            rng: The source of randomness.

        Returns:
            Their payoffs, in the reward's units.
        """

    def draws_within(
        self, budget: int, contexts: Array, count: int, rng: np.random.Generator
    ) -> list[TwoPlayerPayoff]:
        """``draws`` to take worst cases in, whose tables hold about ``budget`` cells in all."""
        return self.draws(contexts, count, rng)

    @abstractmethod
    def _shifted(self, contexts: Array, own: Array, rival: Array, lucky: bool) -> TwoPlayerPayoff:
        """The mean game, with more reward for each seat's actions, and with exceptions."""

    def scenarios(self, contexts: Array) -> list[TwoPlayerPayoff]:
        """The mean game, and then those in which either seat's untried actions surprise it."""
        own = by_own_action(self.risks.reach(contexts, seat=0))
        rival = by_rival_action(self.risks.reach(contexts, seat=1))
        games = [self.mean_game(contexts)]
        if own.any() or rival.any() or self.risks.has_exceptions:
            for ours, theirs in product((-1, 1), repeat=2):
                games.append(self._shifted(contexts, ours * own, theirs * rival, theirs > 0))
        return games


def _weighted(beliefs: Array, rewards: Array) -> Array:
    return beliefs[..., None, None] * rewards


def _systematic_sample(chances: Array, size: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """Codes at even steps of their cumulative ``chances``, and weights that make a sum unbiased."""
    places = chances.cumsum()[:-1].searchsorted((np.arange(size) + rng.random()) / size, "right")
    codes, repeats = np.unique(places, return_counts=True)
    return codes, repeats / (size * chances[codes])


class TabledModel(PosteriorModel):
    """The posterior of a game in which a context's table is small enough to draw."""

    def __init__(self, counts: Counts, rewards: RewardPosterior, rng: np.random.Generator) -> None:
        super().__init__(counts, rewards, rng)
        pairs = WORLD_CELLS // counts.spec.cells // 2
        self.worlds = min(2 * pairs, MOST_WORLDS) if 2 * pairs >= FEWEST_WORLDS else 1
        self._seed = int(rng.integers(2**62))

    def _rewards(self, axes: list[Array], count: int, widened: bool) -> Array:
        """``[count, ...]``: draws of the rewards at these codes of each axis."""
        rewards = self.rewards.draws_at(axes, count, self._seed + widened, widened)
        return rewards.clip(*self.counts.spec.reward_ranges[0], out=rewards)

    def _tables(self, contexts: Array, count: int) -> Array:
        """``[count, n, X, X', A, A']``: draws of the rewards, each times a draw of the beliefs."""
        rewards = self._rewards(every_code(self.counts.spec, contexts), count, widened=False)
        rewards *= self.beliefs.draws(contexts, count, self.rng)[..., None, None]
        return rewards

    def _given_experts(self, contexts: Array, worlds: Array) -> Array:
        """``worlds`` given that the logged play is near equilibrium, if the rewards bear it out."""
        spec = self.counts.spec
        advantages = sum(prod(spec.policy_shape(seat)[1:]) for seat in (0, 1))
        affordable = 2 * (ENSEMBLE_CELLS // spec.cells // 2)
        size = min(affordable, max(MOST_DRAWS_EACH * advantages, SMALLEST_ENSEMBLE))
        if size < max(FEWEST_DRAWS_EACH * advantages, len(worlds)):
            return worlds
        rows = [self.counts.total(AXES.policy(seat))[contexts] for seat in (0, 1)]
        experts = Experts(rows, self.rng)
        if not experts.worth_testing(worlds):
            return worlds
        informed = experts.conditioned(self._tables(contexts, size), len(worlds))
        return worlds if informed is None else informed

    def _mean_table(self, contexts: Array) -> Array:
        mean = self.rewards.mean(contexts).clip(*self.counts.spec.reward_ranges[0])
        return _weighted(self.beliefs(contexts), mean)

    def _worlds(self, contexts: Array) -> Array:
        """The ``_tables`` to plan on."""
        if self.worlds == 1:
            return self._mean_table(contexts)[None]
        worlds = self._tables(contexts, self.worlds)
        if self.worlds < MOST_WORLDS:  # too few to give each account its share
            worlds += self._mean_table(contexts) - worlds.mean(axis=0)
        return self._given_experts(contexts, worlds)

    def payoff(self, contexts: Array | None = None) -> DensePayoff:
        """The payoff against a rival who knows which of the plausible games is the real one."""
        axes = every_code(self.counts.spec, contexts)
        contexts = axes[CONTEXT]
        loss = by_own_action(self.risks.penalty(contexts))
        if self.risks.has_exceptions:
            mean = self.rewards.mean(contexts)
            loss = loss + mean - self.risks.with_exceptions(mean, np.ix_(*axes))
        worlds = self._worlds(contexts)
        worlds -= _weighted(self.beliefs(contexts), loss)
        # The world is one more thing that the rival knows, so it joins the rival's type.
        joined = np.concatenate(worlds, axis=RIVAL_TYPE)
        shares = np.full(joined.shape[: len(AXES.state)], 1 / len(worlds))
        return DensePayoff.from_tables(shares, joined)

    def _bounded(self, contexts: Array, rewards: Array) -> DensePayoff:
        """The payoff of the mean beliefs and some rewards, which are kept within their range."""
        bounded = rewards.clip(*self.counts.spec.reward_ranges[0])
        return DensePayoff.from_tables(self.beliefs(contexts), bounded)

    def mean_game(self, contexts: Array) -> DensePayoff:
        """The payoff of the mean beliefs and the mean rewards."""
        return self._bounded(contexts, self.rewards.mean(contexts))

    def draws(self, contexts: Array, count: int, rng: np.random.Generator) -> list[TwoPlayerPayoff]:
        """Plausible games, with the doubt that smoothing and choosing a model set aside."""
        beliefs = self.beliefs.draws(contexts, count, rng, widened=True)
        rewards = self._rewards(every_code(self.counts.spec, contexts), count, widened=True)
        return list(map(DensePayoff.from_tables, beliefs, rewards))

    def draws_within(
        self, budget: int, contexts: Array, count: int, rng: np.random.Generator
    ) -> list[TwoPlayerPayoff]:
        """``draws`` to take worst cases in, whose tables hold about ``budget`` cells in all.

        A worst case is a sum over the rival's types, so a weighted sample of them can stand in.
        """
        axes = every_code(self.counts.spec, contexts)
        types = len(axes[RIVAL_TYPE])
        most = max(FEWEST_RIVAL_TYPES, budget * types // (count * prod(map(len, axes))))
        if types <= most:
            return self.draws(contexts, count, rng)
        chances = normalize(self.beliefs(contexts).sum(axis=(CONTEXT, OWN_TYPE)))
        axes[RIVAL_TYPE], weights = _systematic_sample(chances, most, rng)
        beliefs = self.beliefs.draws(contexts, count, rng, widened=True)
        beliefs = weights * beliefs[..., axes[RIVAL_TYPE]]
        rewards = self._rewards(axes, count, widened=True)
        return list(map(DensePayoff.from_tables, beliefs, rewards))

    def _shifted(self, contexts: Array, own: Array, rival: Array, lucky: bool) -> TwoPlayerPayoff:
        mesh = np.ix_(*every_code(self.counts.spec, contexts))
        table = self.risks.with_exceptions(self.rewards.mean(contexts), mesh, lucky)
        return self._bounded(contexts, table + own + rival)
