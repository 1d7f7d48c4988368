"""Which laws the data refute. The test may be read after every round without losing its level.

Against each law, several gamblers bet on the outcomes. If the law is true, each one's wealth is a nonnegative
martingale, so by Ville's inequality any of them ever reaches ``gamblers / RISK`` with probability at most RISK.
"""

from collections import Counter
from collections.abc import Hashable

import numpy as np
from scipy.special import gammaln

from ppenvs.core.checks import Array
from pplearn.online.problem import Tally

RISK = 1e-3
LEAST_CHANCE = 1e-30  # stands for an impossible outcome, so that the laws can still be ranked

# Three gamblers predict each cell by its counts, after so many pseudo-counts of the law and of the uniform.
TRUST = np.array([[1.0], [20.0], [200.0]])
DOUBT = np.array([[1.0], [0.2], [0.05]])
# Six stake these shares of their wealth on the reward's excess over the law's mean. The last backs the class.
STAKES = np.array([[-0.9], [-0.4], [-0.12], [0.12], [0.4], [0.9]])


class Evidence:
    def __init__(self, laws: int) -> None:
        self.log_likelihood = np.zeros(laws)
        self.refuted = np.zeros(laws, bool)
        self._predicted = np.zeros((len(TRUST), laws))
        self._staked = np.zeros((len(STAKES), laws))
        self._cells: Counter[Hashable] = Counter()
        self._outcomes: Counter[Hashable] = Counter()

    def add(self, tally: Tally) -> None:
        cell, outcome, size, chances, times = tally
        self.log_likelihood += times * np.log(np.maximum(chances, LEAST_CHANCE))
        hits = TRUST * chances + (DOUBT / (size + 1) + self._outcomes[cell, outcome])
        visits = TRUST + DOUBT + self._cells[cell]
        if times == 1:
            self._predicted += np.log(hits / visits)
        else:
            self._predicted += (
                gammaln(hits + times) - gammaln(hits) - gammaln(visits + times) + gammaln(visits)
            )
        self._cells[cell] += times
        self._outcomes[cell, outcome] += times

    def bet(self, excess: Array) -> None:
        """``excess[laws]`` is a reward less each law's mean, as a share of the rewards' range."""
        self._staked += np.log1p(STAKES * np.minimum(np.maximum(excess, -1), 1))

    def judge(self) -> Array:
        """Updates and returns ``refuted``. Call it only when the data so far are whole episodes, in order."""
        own = self.log_likelihood
        predicted = np.maximum(self._predicted.max(axis=0), own.max() - np.log(len(own)))
        wealth = np.maximum(predicted - own, self._staked.max(axis=0))
        self.refuted |= wealth > np.log((len(TRUST) + len(STAKES) + 1) / RISK)
        return self.refuted
