"""A posterior over two-player games, from which plausible ones are drawn."""

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from ppenvs.payoffs import DensePayoff, TwoPlayerPayoff
from pplearn.models import experts, large
from pplearn.models.beliefs import SmoothedBeliefs
from pplearn.models.interfaces import BayesianModel
from pplearn.models.labels import place_labels
from pplearn.models.rewards import RewardPosterior
from pplearn.models.views import context_cells, seated_first

MOST_DENSE_CELLS = 2**21  # in one context
CAUTION = 0.5  # posterior deviations taken off every reward
WORLDS = (4, 64)  # the fewest and the most
WORLD_CELLS = 2**23  # over all worlds and contexts, as far as the fewest allow


class PosteriorModel(BayesianModel):
    """Beliefs and a posterior over the reward of one player, who is seated first."""

    seat = 0

    def __init__(self, counts: Counts, player: int, rng: np.random.Generator) -> None:
        self.counts = counts = seated_first(counts, player)
        self.rng = rng
        self.context_cells = context_cells(counts.spec)
        self.dense = self.context_cells <= MOST_DENSE_CELLS
        self.count = int(np.clip(WORLD_CELLS // counts.spec.cells, *WORLDS))
        self.beliefs = SmoothedBeliefs(counts)
        self.rewards = place_labels(RewardPosterior(counts, 0, rng, factored=not self.dense))

    def _tables(
        self, contexts: Array, count: int, rng: np.random.Generator, widened: bool
    ) -> tuple[Array, Array]:
        pairs = max(1, count // 2)
        beliefs = self.beliefs.draws(contexts, 2 * pairs, rng, widened)
        known = self.rewards.tables(contexts, pairs, rng, widened)
        mean, errors = known.mean, known.errors
        if not widened:
            informed = experts.given_equilibrium(
                self.rewards, known, contexts, self.beliefs(contexts), rng
            )
            mean, errors = informed or (mean - CAUTION * known.deviation, errors)
        return beliefs, np.concatenate([mean + errors, mean - errors]).clip(*self.rewards.range)

    def payoff(self, contexts: Array | None = None) -> TwoPlayerPayoff:
        """The payoff against a rival who knows which of the plausible games is the real one."""
        contexts = np.arange(len(self.counts.spec.contexts)) if contexts is None else contexts
        if not self.dense:
            return large.mean_payoff(self.rewards, contexts, self.beliefs(contexts), CAUTION)
        beliefs, rewards = self._tables(contexts, self.count, self.rng, widened=False)
        worlds, size, types, _, *actions = rewards.shape
        # The world is one more thing that the rival knows, so it joins the rival's type.
        prior = np.moveaxis(beliefs, 0, 2).reshape(size, types, -1) / (worlds * size)
        table = np.moveaxis(rewards, 0, 2).reshape(*prior.shape, *actions)
        return DensePayoff.from_tables(prior, table / self.rewards.unit)

    def draws(self, contexts: Array, count: int, rng: np.random.Generator) -> list[DensePayoff]:
        """Plausible games, with the doubt that smoothing and model selection set aside."""
        tables = self._tables(contexts, count, rng, widened=True)
        return [DensePayoff.from_tables(*pair) for pair in zip(*tables, strict=True)]

    def describe(self) -> dict[str, float]:
        """The size of the regression, and what it leaves unexplained."""
        noise = self.rewards.model.noise
        return {
            "terms": len(self.rewards.model.terms),
            "residual_deviation": self.rewards.unit * noise.residual**0.5,
            "noise_deviation": self.rewards.unit * noise.row**0.5,
        }
