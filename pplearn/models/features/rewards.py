"""A seat's mean reward in any context, from the default learner's regression."""

from collections.abc import Sequence

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.data.counts import Counts
from ppenvs.policies.features import Encoding
from pplearn.models.features.sample import Sample
from pplearn.models.features.slopes import fit_slopes
from pplearn.models.profit.rivals import Rivals
from pplearn.models.rewards.posterior import RewardPosterior
from pplearn.models.rewards.terms import Points
from pplearn.models.views import RIVAL_TYPE, every_code, some_cells, thinned

BLOCK_CELLS = 2**21  # that are evaluated at once, so that sorting a formula's terms costs little
MOST_SLOPED_CELLS = 2**18  # whose residuals are fitted, in about half a second
COMPARED_SHARE = 0.1  # of the cells, whose loss hardly changes a fit
COMPARED_CELLS = 2**13  # that show whether two fits differ by a thousandth of the variance
HARMLESS = 2e-3  # of the rewards' variance: less than a fit's own error at a threshold
LEAST_BY_RIVAL_TYPE = 0.01  # of that variance: with bins, a private value seems to explain less
SIGNIFICANT = 3.0  # standard errors by which a borrowed fit must be worse to be refused


class MeanRewards:
    """The default learner's posterior mean, plus the slopes in the features that it leaves.

    Args:
        posterior: The posterior of a log of two.
        counts: That log.
        encoding: What turns its contexts into inputs.
        rng: The source of randomness.
    """

    def __init__(
        self,
        posterior: RewardPosterior,
        counts: Counts,
        encoding: Encoding,
        rng: np.random.Generator,
    ) -> None:
        self._posterior = posterior
        self._spec = counts.spec
        cells = thinned(counts, MOST_SLOPED_CELLS, rng)
        residuals = cells.mean(0) - self._trend(cells.codes)
        self._slopes = fit_slopes(cells, residuals, encoding, rng)

    def _trend(self, codes: Sequence[Array]) -> Array:
        posterior = self._posterior
        if list(posterior.accounts) != [posterior.formula]:  # a small table, which is held whole
            return posterior.predict(codes).mean
        formula = posterior.formula
        values = formula.values(Points(posterior.vocabulary, codes), formula.mean[:, None])[0]
        return posterior.scale.centre + posterior.scale.unit * values

    def __call__(self, codes: Sequence[Array]) -> Array:
        """The mean reward at cells whose codes broadcast together."""
        means = self._trend(codes)
        if self._slopes:
            means = means + self._slopes(codes)
        return means.clip(*self._spec.reward_ranges[0])

    def tables(self, axes: Sequence[Array]) -> Array:
        """``[n, X, X', A, A']``: the mean reward at every combination of these codes."""
        contexts, *others = axes
        tables = np.empty([len(axis) for axis in axes], np.float32)
        step = max(BLOCK_CELLS // tables[0].size, 1)
        for start in range(0, len(contexts), step):
            block = slice(start, start + step)
            tables[block] = self(np.ix_(contexts[block], *others))
        return tables


class FittedRewards:
    """One seat's reward, by its own type and action and a summary of its rivals'.

    Args:
        sample: The log.
        rivals: The seat, and how it sees its rivals.
        earlier: Other seats' fits. One that explains this seat's rewards as well is used again.
        lends: Whether later seats may use this fit. A few cells are then left out, to show its
            error.

    Attributes:
        mean: The fit, of the game of two that ``rivals`` makes.
        rival_types: The codes of the lone rival's type that tables are made for: all of them, or
            one if the type changes no reward.
    """

    def __init__(
        self, sample: Sample, rivals: Rivals, earlier: Sequence["FittedRewards"], lends: bool
    ) -> None:
        counts = sample.counts
        rng = np.random.default_rng([sample.seed, rivals.seat])
        view = rivals.view(counts, pooled=counts.spec.symmetric)
        self.rivals = rivals
        share = min(COMPARED_SHARE, COMPARED_CELLS / len(view.visits))
        is_compared = rng.permutation(len(view.visits)) <= share * len(view.visits)
        self._compared: Counts = some_cells(view, is_compared)
        lenders = (each for each in earlier if counts.spec.symmetric or each._explains(view))
        lender = next(lenders, None)
        self.mean: MeanRewards
        if lender:
            self.mean = lender.mean
        else:
            leaves_out = lends and not counts.spec.symmetric and not is_compared.all()
            fitted = some_cells(view, ~is_compared) if leaves_out else view
            self.mean = MeanRewards(RewardPosterior(fitted, rng), fitted, sample.encoding, rng)
        self.rival_types = np.arange(len(view.spec.types[1]))
        if not self._follows_rival_type(rng):
            self.rival_types = self.rival_types[[len(self.rival_types) // 2]]

    def _squared_errors(self, cells: Counts) -> Array:
        return np.square(cells.mean(0) - self.mean(cells.codes))

    def _explains(self, cells: Counts) -> bool:
        ours = self._compared.spec
        if (cells.spec.types, cells.spec.actions) != (ours.types, ours.actions):
            return False
        own, other = self._squared_errors(self._compared), self._squared_errors(cells)
        luck = SIGNIFICANT * own.std() / np.sqrt(len(own))
        return bool(other.mean() - own.mean() <= luck + HARMLESS * cells.mean(0).var())

    def _follows_rival_type(self, rng: np.random.Generator) -> bool:
        codes = list(self._compared.codes)
        fitted = self.mean(codes)
        codes[RIVAL_TYPE] = rng.permutation(codes[RIVAL_TYPE])
        changes = self.mean(codes) - fitted
        return bool(np.square(changes).mean() / 2 > LEAST_BY_RIVAL_TYPE * fitted.var())

    def tables(self, contexts: Array) -> Array:
        """``[n, X, X', A, S]`` in these contexts, where X' counts the ``rival_types``."""
        axes = every_code(self._compared.spec, contexts)
        axes[RIVAL_TYPE] = self.rival_types
        return self.mean.tables(axes)
