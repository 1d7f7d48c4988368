"""Learning without the rules: a critic estimates each player's reward, and doubt counts against it."""

from collections.abc import Iterator
from functools import cached_property
from math import prod, sqrt

import numpy as np

from ppenvs.core.checks import Array, TooLargeError, normalize
from ppenvs.data.counts import Counts
from ppenvs.payoffs import Payoff, dense_payoff
from pplearn.models.beliefs import SmoothedBeliefs
from pplearn.models.relevance import matters
from pplearn.models.rewards import Prediction, RewardPosterior
from pplearn.models.rivals import Rivals, SummaryPayoff, most_telling
from pplearn.models.smoothing import frequencies
from pplearn.models.type_priors import type_prior
from pplearn.models.views import without_contexts
from pplearn.solvers.general import equilibrium

CAUTION = 0.5
DRAWS = 24
WELL_TRIED = 5  # rows with an action at an observation
BLOCK_CELLS = 2**18
MOST_TABLED = (
    2**20
)  # in one context of a game of two, or in all of a larger game, for a table over every player
MOST_CELLS = 2**24
FEW_SEEN = 2**11  # logged cells, up to which a critic is quick with every context kept apart


def _rivals(counts: Counts, seat: int) -> Rivals:
    """A lone rival's type is kept, unless that makes the table large and changes nobody's reward."""
    spec = counts.spec
    if spec.players > 2:
        return most_telling(counts, seat)
    with_type = spec.cells <= MOST_TABLED or (
        spec.cells <= min(MOST_TABLED * len(spec.contexts), MOST_CELLS)
        and any(matters(Rivals(spec, each, with_type=True).view(counts), 2) for each in (0, 1))
    )
    return Rivals(spec, seat, with_type=with_type)


class ProfitModel:
    """What a log says about one seat's reward and about its rivals.

    ``stay_close`` allows only well-tried actions. Where rivals reacted to an action, no regression can tell
    what a rare one would have met. The same goes for a critic that is only guessing.
    """

    def __init__(self, counts: Counts, seat: int, seed: int, stay_close: bool) -> None:
        spec = counts.spec
        self.counts, self.seat, self.rng = counts, seat, np.random.default_rng([seed, seat])
        self.rivals = _rivals(counts, seat)
        if (cells := prod(spec.policy_shape(seat)) * len(self.rivals.grid)) > MOST_CELLS:
            raise TooLargeError(
                f"learning profits needs a table of {cells:,} cells, over the limit of {MOST_CELLS:,}; "
                "use fewer contexts, types or actions (bins does that on import)"
            )
        self.view, self.stay_close = self.rivals.view(counts), stay_close
        seen = self.rivals.view(counts, True) if spec.symmetric else self.view
        self.pooled = (
            len(spec.contexts) > 1 and len(seen.visits) > FEW_SEEN and not matters(seen, 0)
        )
        self.critic = RewardPosterior(without_contexts(seen) if self.pooled else seen, 0, self.rng)
        tried, close = self.view.total([0, 1, 3]), stay_close or self.critic.guessing
        self.allowed = tried >= close * np.minimum(WELL_TRIED, tried.max(axis=2, keepdims=True))

    def _predictions(self, draws: Array | None = None) -> Iterator[tuple[Array, Prediction]]:
        """A few of the critic's contexts at a time, with the posterior over their rewards ``[n, X, X', A, A']``."""
        contexts, *rest = self.critic.counts.spec.shape
        step = max(BLOCK_CELLS // prod(rest), 1)
        for block in np.split(np.arange(contexts), range(step, contexts, step)):
            yield (
                block,
                self.critic.predict(
                    np.ix_(block, *map(np.arange, rest)), draws, self.rng, widened=True
                ),
            )

    @cached_property
    def beliefs(self) -> Array:
        """``[C, X, X']`` in a game of two, given the context."""
        return SmoothedBeliefs(self.view)(np.arange(self.view.spec.shape[0]))

    @cached_property
    def outlook(self) -> tuple[Array, Array]:
        """Against the logged rivals: each action's mean reward ``[C, X, A]``, and plausible deviations from it."""
        if self.rivals.with_type:
            met = (
                normalize(self.beliefs)[..., None]
                * frequencies(self.view.total([0, 2, 4]))[:, None]
            )
        else:
            met = frequencies(self.view.total([0, 1, 4]))[:, :, None]
        parts = [
            [
                np.einsum(
                    "...cxyab,cxyb->...cxa",
                    t,
                    met if self.pooled else met[block],
                    optimize=self.pooled,
                )
                for t in (known.mean.clip(*self.critic.range), known.errors)
            ]
            for block, known in self._predictions(self.critic.model.draws(DRAWS, self.rng))
        ]
        means, deviations = zip(*parts, strict=True)
        return np.concatenate(means), np.concatenate(deviations, axis=1)

    def best_response(self) -> Array:
        mean, deviations = self.outlook
        cautious = mean - CAUTION * np.sqrt(np.square(deviations).mean(axis=0))
        return np.eye(mean.shape[2])[np.where(self.allowed, cautious, -np.inf).argmax(axis=2)]

    def value(self, table: Array, units: int) -> tuple[float, float]:
        """A policy's mean reward against the logged rivals, and its standard error given ``units`` independent rows."""
        (mean, deviations), rows = self.outlook, self.view.rows
        weights = self.view.total([0, 1]) / rows
        values = (mean * table).sum(axis=2)
        value = float((weights * values).sum())
        doubt = np.square(np.tensordot(deviations, weights[:, :, None] * table, 3)).mean()
        # The rivals met and the player's own observations were a sample too: as noisy as a logged reward, at most.
        logged = self.view.mean(0)
        spread = (
            self.view.visits @ np.square(logged - self.view.sums[0].sum() / rows)
            + self.view.scatter(0).sum()
        ) / rows
        return value, sqrt(
            doubt + max(spread, (weights * (values - value) ** 2).sum()) / min(units, rows)
        )

    @cached_property
    def pessimistic(self) -> Array:
        """The reward ``[C, X, X', A, A']`` less ``CAUTION`` deviations."""
        table = np.concatenate(
            [known.mean - CAUTION * known.deviation for _, known in self._predictions()]
        )
        return np.broadcast_to(table.clip(*self.critic.range), self.view.spec.shape)


Model = ProfitModel


def _full_table(counts: Counts, rivals: Rivals, summed_up: Array) -> Array:
    """A reward for every cell: the summary's, moved towards each cell's own mean as far as the cells differ."""
    spec, seat = counts.spec, rivals.seat
    context, *axes = np.ix_(*map(np.arange, spec.shape))
    actions = axes[spec.players :]
    table = np.broadcast_to(
        summed_up[context, axes[seat], actions[seat], rivals.summarise(actions)], spec.shape
    ).copy()
    residuals, repeats = counts.mean(seat) - table[counts.codes], counts.rows - len(counts.visits)
    noise = (
        0.0
        if spec.deterministic
        else counts.scatter(seat).sum() / repeats
        if repeats
        else residuals.var()
    )
    variance = max(float(np.mean(residuals**2 - noise / counts.visits)), 1e-300)
    trust = np.zeros(spec.shape)
    trust[counts.codes] = variance / (variance + noise / counts.visits)
    table[counts.codes] += trust[counts.codes] * residuals
    return (table - CAUTION * np.sqrt(variance * (1 - trust))).clip(*spec.reward_ranges[seat])


def solve_estimated(own: ProfitModel, seed: int, tolerance: float) -> tuple[list[Array], float]:
    """An equilibrium of every player's pessimistic reward, and the gap that was reached."""
    counts, spec = own.counts, own.counts.spec
    seats = range(spec.players)
    models = [
        own
        if spec.symmetric or seat == own.seat
        else ProfitModel(counts, seat, seed, own.stay_close)
        for seat in seats
    ]
    payoffs: list[Payoff]
    if own.rivals.with_type:
        prior = (own.beliefs.mT if own.seat else own.beliefs) / len(spec.contexts)
        prior = (prior + prior.mT) / 2 if spec.symmetric else prior
        rewards = models[0].pessimistic, models[1].pessimistic.transpose(0, 2, 1, 4, 3)
        payoffs = [dense_payoff(prior, reward) for reward in rewards]
    else:
        mixture = type_prior(counts, spec.symmetric)
        views = [
            (Rivals(spec, seat, m.rivals.summary), m.pessimistic[:, :, 0])
            for seat, m in enumerate(models)
        ]
        if spec.cells > MOST_TABLED:
            payoffs = [SummaryPayoff(rivals, mixture, reward) for rivals, reward in views]
        else:
            prior = (
                counts.total(range(1 + spec.players)) + 10 * mixture.table() * mixture.table().size
            )
            payoffs = [
                dense_payoff(prior / prior.sum(), _full_table(counts, *view)) for view in views
            ]
    return equilibrium(payoffs, tolerance, spec.symmetric, [model.allowed for model in models])
