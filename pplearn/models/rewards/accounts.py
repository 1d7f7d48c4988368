"""Fits two accounts of a log's rewards, and shares the posterior out between them."""

from collections import defaultdict
from math import exp
from typing import NamedTuple, cast

import numpy as np
from scipy.special import expit

from ppenvs.core.checks import Array
from ppenvs.core.grids import spaced_codes
from ppenvs.core.progress import working
from ppenvs.core.spec import Spec
from ppenvs.data.counts import Counts
from pplearn.models.rewards.contests import find_contests
from pplearn.models.rewards.indices import find_indices
from pplearn.models.rewards.observations import Observations, Scale
from pplearn.models.rewards.ordering import ordered
from pplearn.models.rewards.regression import LinearPosterior, Regression
from pplearn.models.rewards.search import NEGLIGIBLE, find_formula, simplest_formula
from pplearn.models.rewards.smooth import SKETCHED_CELLS, SmoothRegression
from pplearn.models.rewards.spectrum import make_spectrum
from pplearn.models.rewards.symmetry import symmetrised
from pplearn.models.rewards.terms import STEPS, Factor, Points, Vocabulary
from pplearn.models.views import AXES, thinned

SEARCHED_CELLS = 2**15  # choose the terms and the kernel, which more cells hardly change
EXACT_SEARCHED_CELLS = 2**14  # since exact rewards show their structure sooner
FITTED_CELLS = 2**17  # set the coefficients
EXACT_FITTED_CELLS = 2**16  # give the largest table 64 for each entry
MOST_TABLED_CELLS = 2**21  # of a table that is drawn whole: 16 MB for each draw
MOST_TABLED_LEVELS = 512  # on one axis, whose waves take a time that is cubic in them
SHORT = 40.0  # the cost of about ten plain terms, which the suite's auctions stay under
MOST_GATES = 3  # that the Gaussian process takes from the formula; each adds all its features

# Neither account is the truth, so their evidence is tempered. A formula also pays a little more
# than its cost, since a long one extrapolates badly. On the tuning games, about three times as
# much of either changed the exploitability by under a tenth.
TEMPERATURE = 15.0
SURCHARGE = 0.2
CHECKED_LEVELS = 12  # of each axis, the ends among them, at which a fit must stay in the range
ALLOWED_OVERSHOOT = 0.1  # of the rewards' span, which noise alone can cause
REFUTING_OVERSHOOT = 0.2  # more, for each factor of e that the formula's share loses
LEAST_SHARE = 0.02  # an account with less would get none of 64 draws
# A Kronecker payoff holds one account. On the tuning games at 40 and 48 levels, the process gave
# the better policy once the formula's share was below this, and else the worse one.
SOLE_SHARE = 1 / 3

Accounts = dict[LinearPosterior, float]
"""Fits of the standardised rewards, each with its share of the posterior."""


class MeanRange(NamedTuple):
    """The least and the greatest mean reward, and the distance between them."""

    low: float
    high: float
    span: float

    @classmethod
    def of(cls, spec: Spec, noise_deviation: float) -> "MeanRange":
        """Player 0's range less the noise, which is taken to be uniform.

        If noise fills the range, as for a reward of 0 or 1, the span is a quarter of it.
        """
        low, high = spec.reward_ranges[0]
        margin = float(np.sqrt(3) * noise_deviation)
        span = max(high - low - 2 * margin, (high - low) / 4) or 1.0
        return cls(low + margin, high - margin, span)

    def overshoot(self, means: Array) -> float:
        """How far some mean rewards go outside, as a share of the span."""
        return float(max(means.max() - self.high, self.low - means.min(), 0) / self.span)


def _is_complete(counts: Counts) -> bool:
    """Whether every cell's reward is known exactly, which leaves nothing to predict."""
    return counts.spec.deterministic and len(counts.visits) == counts.spec.cells


def arranged(counts: Counts, rng: np.random.Generator) -> Counts:
    """The log with its codes in order and with each row's mirror image, where it shows either."""
    if max(counts.spec.shape) > MOST_TABLED_LEVELS or _is_complete(counts):
        return counts
    return symmetrised(ordered(counts, rng), rng)


def gets_process(counts: Counts, most_cells: float) -> bool:
    """Whether a log gets the Gaussian process, if games of up to ``most_cells`` do."""
    spec = counts.spec
    small = spec.cells <= most_cells and max(spec.shape) <= MOST_TABLED_LEVELS
    return small and not _is_complete(counts)


def _gates(formula: Regression) -> list[Factor]:
    """The formula's largest steps, one to a variable, and who has the higher action."""
    sizes: dict[Factor, float] = defaultdict(float)
    for term, variance in formula.variances.items():
        for factor in term.factors:
            if factor.kind in STEPS:
                sizes[factor._replace(kind="above")] += variance
    largest: dict[int, Factor] = {}
    for factor in sorted(sizes, key=sizes.__getitem__, reverse=True):
        largest.setdefault(factor.variable, factor)
    higher = formula.seen.points.vocabulary.higher_action()[:1]
    return list(dict.fromkeys([*list(largest.values())[:MOST_GATES], *higher]))


def _suffices(formula: Regression, counts: Counts) -> bool:
    """Whether a formula leaves the process nothing to add, in the log or outside it."""
    cells = len(formula.errors)
    many = cells > SKETCHED_CELLS or cells == counts.spec.cells
    if not many or formula.noise.residual > NEGLIGIBLE:
        return False
    broad = all(counts.total(AXES.policy(seat)).all() for seat in (0, 1))
    return formula.cost < SHORT or (counts.spec.deterministic and broad)


@working("fitting a Gaussian process to the rewards")
def _with_process(formula: Regression, spec: Spec, scale: Scale) -> Accounts:
    """The formula beside the Gaussian process, each with the share that its evidence earns."""
    process = SmoothRegression(formula.seen, make_spectrum(spec, _gates(formula)))
    lead = formula.evidence - SURCHARGE * formula.cost - process.evidence
    share = float(expit(lead / TEMPERATURE))

    # A formula that leaves the rewards' range, where the process does not, is refuted there.
    codes = [spaced_codes(size, CHECKED_LEVELS) for size in spec.shape]
    everywhere = Points(formula.seen.points.vocabulary, np.ix_(*codes))
    limits = MeanRange.of(spec, scale.unit * formula.noise.row**0.5)
    tables = (fit.values(everywhere, fit.mean[:, None]) for fit in (formula, process))
    ours, theirs = (limits.overshoot(scale.centre + scale.unit * table) for table in tables)
    share *= exp(-max(ours - theirs - ALLOWED_OVERSHOOT, 0) / REFUTING_OVERSHOOT)

    if everywhere.vocabulary.factored:
        return {process if share < SOLE_SHARE else formula: 1.0}
    if share < LEAST_SHARE:
        return {process: 1.0}
    if share > 1 - LEAST_SHARE:
        return {formula: 1.0}
    return {formula: share, process: 1 - share}


def fit_accounts(
    counts: Counts, scale: Scale, rng: np.random.Generator, factored: bool, smooth: bool
) -> tuple[Regression, Accounts]:
    """Fit player 0's rewards in a log of two.

    Args:
        counts: The log.
        scale: What standardises the rewards.
        rng: Chooses the cells to fit, if there are many.
        factored: Whether to keep to one account, which a Kronecker payoff can hold.
        smooth: Whether to try the Gaussian process, and the contests that it reveals.

    Returns:
        The formula, and all the accounts that have a share, which it may not be among.
    """
    spec = counts.spec
    sample = thinned(counts, EXACT_SEARCHED_CELLS if spec.deterministic else SEARCHED_CELLS, rng)
    contests = find_contests(sample, scale, rng) if smooth and not factored else []
    vocabulary = Vocabulary(spec, factored, contests=contests)
    search = simplest_formula if _is_complete(counts) else find_formula
    formula = search(Observations.of(sample, vocabulary, scale))
    indices = find_indices(formula)
    if indices:
        vocabulary = Vocabulary(spec, factored, indices, contests)
        formula = find_formula(Observations.of(sample, vocabulary, scale))
    accounts: Accounts = {formula: 1.0}
    if smooth and not _suffices(formula, counts):
        accounts = _with_process(formula, spec, scale)
    if sample is counts:
        return formula, accounts

    fitted = thinned(counts, EXACT_FITTED_CELLS if spec.deterministic else FITTED_CELLS, rng)
    seen = Observations.of(fitted, vocabulary, scale)
    refitted = {fit: fit.refitted(seen) for fit in accounts}
    shares = {refitted[fit]: share for fit, share in accounts.items()}
    return cast(Regression, refitted.get(formula, formula)), shares
