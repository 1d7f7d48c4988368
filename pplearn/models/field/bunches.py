"""Finds where rivals' bids pile up: at a round share of the size, at a limit, or at a round sum."""

import numpy as np
from scipy.special import xlogy

from ppenvs.core.checks import Array
from ppenvs.policies.covariates import log_amount
from ppenvs.policies.win_curve import Bunch
from pplearn.models.field.evidence import ROUNDING, Evidence, robust_spread
from pplearn.models.field.likelihood import Likelihood, Probits, one_sided
from pplearn.models.field.posterior import Peak

WIDTHS = (0.0, 0.001, 0.005, 0.025, 0.1)
"""Of a bunch, in deviations of the bids. The shape itself can follow anything wider."""
SURROUNDINGS = 0.4  # deviations on each side, whose bids say how many a range should hold
SURPRISE = 6.0  # nats, beyond the logarithm of the number of bids: a false bunch in 1 log of 100
LEAST_SHARE = 0.004  # of the bids: stepping past a smaller bunch gains next to nothing
LEAST_EXCESS = 2.5  # times the bids expected, so that the top of a sharp peak is not a bunch
MOST_BUNCHES = 40  # each is a parameter and a bid to try, and more make a smooth curve anyway
ROUND_SHARES = (0.3, 3.0)  # of the size, between which people think in whole percent
ROUND_STEPS = (5, 10)  # in percent: what people round to
SHOWN = 3.5  # deviations by which wins must jump at a whole percent: false in 1 log of 100
SHOWN_IF_ROUND = 1.7  # and at multiples of 5%, where a miss costs ten times what a false bunch does
HIDDEN_SHARE = 0.1  # of the bids: wins and losses can hardly show a smaller bunch


def _densest(values: Array, spread: float, least: float) -> tuple[float, float, float]:
    """The surprise in nats, start and stop of the most crowded range of sorted ``values``."""
    best = (0.0, 0.0, 0.0)
    reach = SURROUNDINGS * spread
    firsts = np.arange(len(values))
    before = firsts - values.searchsorted(values - reach)
    for share in WIDTHS:
        width = max(share * spread, ROUNDING)
        stops = values.searchsorted(values + width, side="right")
        counts = stops - firsts
        crowded = np.flatnonzero(counts >= least)
        if not len(crowded):
            continue
        counts, stops = counts[crowded], stops[crowded]
        after = values.searchsorted(values[crowded] + width + reach, side="right") - stops
        around = np.maximum(before[crowded], after) + 1
        # The likelihood ratio of a binomial split between the range and its fuller side.
        chance = max(width, WIDTHS[1] * spread / 2) / (width + reach)
        total = counts + around
        surprises = xlogy(counts, counts / (total * chance))
        surprises += xlogy(around, around / (total * (1 - chance)))
        surprises[counts < LEAST_EXCESS * around * width / reach] = 0
        top = surprises.argmax()
        best = max(best, (surprises[top], values[crowded[top]], values[stops[top] - 1]))
    return best


def find_bunches(evidence: Evidence) -> dict[Bunch, float]:
    """The ranges that hold far more of the best rival bids than their surroundings do.

    Args:
        evidence: The log. Only the bids that were seen count.

    Returns:
        The bunches, the most striking first, each with its share of the bids.
    """
    seen = evidence.take(np.flatnonzero(evidence.exact))
    if len(seen) < 2:
        return {}
    spread = max(robust_spread(seen.low), ROUNDING)
    origins = log_amount(seen.contracts, seen.reference)
    ratios: dict[str, Array] = {}
    for anchor in (seen.reference, "least_bid", "greatest_bid", "money"):
        offsets = origins - log_amount(seen.contracts, anchor)
        varies = np.isfinite(offsets).any() and np.nanmax(offsets) - np.nanmin(offsets) > ROUNDING
        if anchor == seen.reference or varies:
            ratios[anchor] = seen.low + seen.sign * offsets

    bunches: dict[Bunch, float] = {}
    free = np.ones(len(seen), bool)
    least = max(LEAST_SHARE * len(seen), 3)
    needed = SURPRISE + np.log(len(seen))
    while ratios and len(bunches) < MOST_BUNCHES:
        found = {
            anchor: _densest(np.sort(values[free & np.isfinite(values)]), spread, least)
            for anchor, values in ratios.items()
        }
        ratios = {anchor: ratios[anchor] for anchor in ratios if found[anchor][0] > needed}
        if ratios:
            anchor = max(ratios, key=lambda key: found[key][0])
            _, start, stop = found[anchor]
            inside = free & (ratios[anchor] >= start) & (ratios[anchor] <= stop)
            bunches[Bunch(anchor, float(start - ROUNDING), float(stop + ROUNDING))] = inside.mean()
            free &= ~inside
    return bunches


def _round_shares(evidence: Evidence) -> dict[int, Bunch]:
    """A bunch at each whole percent of the reference that one's own bids reached."""
    ends = np.quantile(evidence.sign * evidence.ends, [0.01, 0.99]).clip(*np.log(ROUND_SHARES))
    first, last = np.round(100 * np.exp(ends)).astype(int)
    bunches = {}
    for percent in range(first, last + 1):
        # Away from the round numbers, wins and losses do not place a bunch more closely.
        half_width = 0.5 if percent % ROUND_STEPS[0] else 100 * ROUNDING
        limits = np.log(np.array([percent - half_width, percent + half_width]) / 100)
        start, stop = np.sort(evidence.sign * limits).tolist()
        bunches[percent] = Bunch(evidence.reference, start, stop)
    return bunches


def hidden_bunches(evidence: Evidence, likelihood: Likelihood, peak: Peak) -> dict[Bunch, float]:
    """Look for jumps in the share of wins as one's own bid passes round shares of the size.

    Each share gets a score test, which allows for the fitted parameters' giving way. So do all the
    multiples of a round step together.

    Args:
        evidence: The log.
        likelihood: Its likelihood, with the bunches found so far.
        peak: The fitted parameters.

    Returns:
        The bunches of the clearest test, with a guess at each one's share of the bids, or nothing.
    """
    known = likelihood.parameters.bunches
    new = {key: bunch for key, bunch in _round_shares(evidence).items() if bunch not in known}
    if evidence.reference == "money" or not new:
        return {}
    percents = np.array(list(new))
    tests = np.vstack([np.eye(len(new)), *(percents % step == 0 for step in ROUND_STEPS)])
    is_round = tests @ (percents % ROUND_STEPS[0]) == 0

    scores, variances = np.zeros((2, len(tests)))
    shared = np.zeros((len(tests), len(peak.vector)))
    for points, side in likelihood.open_ended:
        probits = Probits(likelihood.parameters, peak.vector, points)
        _, slopes, weights = one_sided(probits.values, side)
        steps = tests @ [bunch.passed(points.keenness, bunch.start) for bunch in new.values()]
        scores += steps @ slopes
        variances += steps**2 @ weights
        shared += (steps * weights) @ probits.gradients()
    variances -= (shared @ peak.covariance * shared).sum(axis=1)
    margins = scores / np.sqrt(variances.clip(1)) - np.where(is_round, SHOWN_IF_ROUND, SHOWN)
    if margins.max() <= 0:
        return {}
    chosen = percents[tests[margins.argmax()] > 0]
    return {new[percent]: HIDDEN_SHARE for percent in chosen}
