"""A posterior over whole two-player games, from which plausible worlds are drawn."""

from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from pplearn.models import experts
from pplearn.models.beliefs import Beliefs
from pplearn.models.critic import Critic
from pplearn.models.labels import place_labels

MOST_DENSE_CELLS = 2**21  # in one context
BOLD = 0.5  # what a second critic charges for a term: half of the worlds are drawn from each


class Model:
    """Beliefs and critics of one player's reward. Tables put that player's axes first."""

    def __init__(
        self, counts: Counts, player: int, rng: np.random.Generator, critic: Critic | None = None
    ) -> None:
        """``critic`` saves fitting the first critic again."""
        self.counts = counts
        self.player = player
        self.rng = rng
        self.context_cells = prod(counts.spec.shape[1:])
        self.dense = self.context_cells <= MOST_DENSE_CELLS
        """Whether a context's table is small enough to draw. If not, see ``large.py``."""
        self.beliefs = Beliefs(counts)
        if critic is None or not self.dense:
            critic = Critic(counts, player, rng, factored=not self.dense)
        self.critics = [place_labels(critic)]
        if self.dense:
            self.critics.append(Critic(self.critics[0].counts, player, rng, thrift=BOLD))

    def worlds(
        self, contexts: Array, count: int, caution: float = 0.0, wary: bool = False
    ) -> tuple[Array, Array]:
        """About ``count`` draws of beliefs ``[K, n, X, X']`` and rewards ``[K, n, X, X', A, A']``.

        ``caution`` posterior deviations are taken off every reward. ``wary`` draws also carry the doubt
        that smoothing and model selection set aside, which is right for an interval but not for a decision.
        """
        pairs, rng = max(1, count // (2 * len(self.critics))), self.rng
        belief, beliefs = self.beliefs.tables(contexts, 2 * pairs * len(self.critics), rng, wary)
        rewards = []
        for critic in self.critics:
            known = critic.tables(contexts, pairs, rng, wary)
            informed = None if wary else experts.heed(critic, known, contexts, belief, rng)
            mean, errors = informed or (known.mean - caution * known.deviation, known.errors)
            rewards += [mean + errors, mean - errors]
        tables = np.concatenate(rewards).clip(*self.critics[0].range)
        return (
            (beliefs.mT, tables.transpose(0, 1, 3, 2, 5, 4)) if self.player else (beliefs, tables)
        )

    def describe(self) -> dict[str, float]:
        critic = self.critics[0]
        noise = critic.model.noise
        return {
            "terms": len(critic.model.terms),
            "residual_deviation": critic.unit * noise.residual**0.5,
            "noise_deviation": critic.unit * noise.row**0.5,
        }
