"""Which laws the data refute. The test may be read after every round without losing its level.

It is a test by betting. Against each law stand several test martingales: products of factors that
are not negative, and whose mean is 1 if the law is true. By Ville's inequality, the chance that any
of m such martingales ever reaches m / α is then at most α. They are of three kinds:

- the likelihood ratio of a predictor that learns each cell's frequencies;
- the likelihood ratio of the best law in the class, divided by the number of laws;
- the wealth from staking a fixed share on the reward's excess over the law's mean.
"""

from collections import Counter
from collections.abc import Hashable

import numpy as np
from scipy.special import gammaln

from ppenvs.core.checks import Array
from pplearn.online.problems.base import OutcomeCount

LEVEL = 1e-3
"""α, the chance of ever refuting a true law. A false alarm costs the class, so it is small."""
LEAST_CHANCE = 1e-30
"""Stands for an impossible outcome. It refutes at once, and the laws can still be ranked."""

LAW_PSEUDO_COUNTS = np.array([[1.0], [20.0], [200.0]])
"""Each predictor's Dirichlet prior on the law's chances. Few find a gross error soon, and many
find a slight one."""
UNIFORM_PSEUDO_COUNTS = np.array([[1.0], [0.2], [0.05]])
"""Each predictor's prior on all outcomes alike, so that it expects even the law's rare ones."""
STAKES = np.array([[-0.9], [-0.4], [-0.12], [0.12], [0.4], [0.9]])
"""Shares of wealth. They differ by factors of two to three, so one is near the best for most
errors of either sign, and are under 1, so no single reward ruins them."""

MARTINGALES = len(LAW_PSEUDO_COUNTS) + 1 + len(STAKES)
LOG_THRESHOLD = np.log(MARTINGALES / LEVEL)


class SequentialTest:
    """An anytime-valid test of each law of a class.

    Args:
        laws: Their number L.

    Attributes:
        log_likelihood: ``[L]``: of the outcomes so far.
        refuted: ``[L]``: marks the laws that ``check`` has ever rejected.
    """

    def __init__(self, laws: int) -> None:
        self.log_likelihood = np.zeros(laws)
        self.refuted = np.zeros(laws, bool)
        self._predictor_log_likelihood = np.zeros((len(LAW_PSEUDO_COUNTS), laws))
        self._log_wealth = np.zeros((len(STAKES), laws))
        self._visits: Counter[Hashable] = Counter()
        self._hits: Counter[Hashable] = Counter()

    def add_outcomes(self, count: OutcomeCount) -> None:
        """Score the laws and the predictors on an outcome.

        Args:
            count: The outcome, how often it came up, and each law's chance of it.
        """
        cell, outcome, alternatives, chances, times = count
        self.log_likelihood += times * np.log(np.maximum(chances, LEAST_CHANCE))
        # One more alternative stands for every outcome that the class does not list.
        uniform_hits = UNIFORM_PSEUDO_COUNTS / (alternatives + 1)
        hits = LAW_PSEUDO_COUNTS * chances + (uniform_hits + self._hits[cell, outcome])
        visits = LAW_PSEUDO_COUNTS + UNIFORM_PSEUDO_COUNTS + self._visits[cell]
        if times == 1:
            self._predictor_log_likelihood += np.log(hits / visits)
        else:
            log_numerator = gammaln(hits + times) - gammaln(hits)
            log_denominator = gammaln(visits + times) - gammaln(visits)
            self._predictor_log_likelihood += log_numerator - log_denominator
        self._visits[cell] += times
        self._hits[cell, outcome] += times

    def add_reward(self, excess: Array) -> None:
        """Settle the bets on one reward.

        Args:
            excess: ``[L]``: the reward less each law's mean, as a share of the rewards' range.
        """
        clipped = np.minimum(np.maximum(excess, -1), 1)  # quicker than np.clip on short vectors
        self._log_wealth += np.log1p(STAKES * clipped)

    def check(self) -> Array:
        """Reject the laws that a martingale has beaten.

        The level holds only if the data so far are whole episodes, with none left out.

        Returns:
            ``[L]``: ``refuted``, brought up to date.
        """
        best_predictor = self._predictor_log_likelihood.max(axis=0)
        best_law = self.log_likelihood.max() - np.log(len(self.log_likelihood))
        log_ratios = np.maximum(best_predictor, best_law) - self.log_likelihood
        largest = np.maximum(log_ratios, self._log_wealth.max(axis=0))
        self.refuted |= largest > LOG_THRESHOLD
        return self.refuted
