"""What can be said of a policy's profit where contexts do not repeat."""

from dataclasses import dataclass
from math import inf

import numpy as np
import pyarrow as pa

from ppenvs.data.format import row_codes
from ppenvs.policies.features import FeaturePolicy
from pplearn.claims import Assumption, Bounds, Certifier, Estimate
from pplearn.guarantees.bounds.matching import MatchingCertifier
from pplearn.guarantees.holdout import Holdout
from pplearn.guarantees.review import Review
from pplearn.models.features.games import FittedGame
from pplearn.models.features.replay import NO_TABLE
from pplearn.models.profit.replay import Replay
from pplearn.models.profit.rivals import Rivals
from pplearn.models.views import ACTIONS, in_one_context
from pplearn.offline.profit_estimates import REGRESSING, interval, replaying, standard_error

MOST_ROWS = 2**15  # of those held out, which place a mean to half a percent of a deviation
MOST_WEIGHT = 4.0  # times the number of actions: a rarer row's residual would swamp the others


@dataclass(frozen=True)
class NothingRepeats(Certifier):
    """Stands for a policy that was learned without rules, in contexts that seldom repeat."""

    review: Review

    assumes = MatchingCertifier.assumes - {Assumption.DECLARED_RANGE}  # which would not help
    worst_case = False

    def floor(self) -> float:
        return self.review.reward_range[0]

    def obstacle(self) -> str:
        return (
            "Its contexts seldom repeat, so its rewards do not show what another action would have "
            "earned in the same one: declare the rules, or use fewer contexts."
        )

    def bounds(self, delta: float) -> Bounds:
        return Bounds(self.floor())


def _measured_rows(review: Review, holdout: Holdout) -> pa.Table:
    """The held-out rows or, in a log with too few clusters to spare any, the independent ones."""
    return (holdout.held if holdout.size else review.independent.to_arrow()).slice(0, MOST_ROWS)


def replayed_estimate(review: Review, holdout: Holdout, replay: Replay) -> Estimate:
    """Estimate a policy's mean reward against the logged rivals, under known rules.

    Args:
        review: The log's review.
        holdout: The episodes that the learner did not see.
        replay: The replay of the policy.

    Returns:
        The estimate.
    """
    rewards = replay.on(_measured_rows(review, holdout)).rewards(NO_TABLE)
    return interval(review, float(rewards.mean()), standard_error(rewards), replaying(replay))


def regression_estimate(
    review: Review, holdout: Holdout, game: FittedGame, policy: FeaturePolicy
) -> Estimate:
    """Estimate a policy's mean reward against the logged rivals, without the rules.

    The estimate is doubly robust. The regression's reward is corrected by its residual at the
    logged action, weighted by how much likelier the policy is to take that action than the log was.

    Args:
        review: The log's review.
        holdout: The episodes that the learner did not see.
        game: What the policy was learned from.
        policy: The policy.

    Returns:
        The estimate.
    """
    spec, seat, fit = review.task.spec, policy.player, game.rewards(policy.player)
    rows = _measured_rows(review, holdout)
    fine_codes = row_codes(spec, rows)
    contexts, types, actions = spec.axes.split(game.coarsening.levels(fine_codes))
    own = policy.offers(contexts, fine_codes[spec.axes.type(seat)])
    summaries = fit.rivals.summarise(actions)
    rival_types = types[fit.rivals.seats[0]] * fit.rivals.with_type
    situations = [column[:, None] for column in (contexts, types[seat], rival_types)]
    fitted = fit.mean([*situations, np.arange(own.shape[1]), summaries[:, None]])

    logged = np.arange(len(rows)), actions[seat]
    behavior = game.play(seat).chances.rows(game.sample.inputs(contexts), types[seat])
    weights = np.minimum(own[logged] / behavior[logged], MOST_WEIGHT * own.shape[1])
    residuals = np.asarray(rows[f"reward_{seat}"]) - fitted[logged]
    rewards = (own * fitted).sum(axis=1) + weights * residuals

    # A fit to a handful of rows explains them all, so its residuals there say nothing.
    error = standard_error(rewards) if holdout.size or review.clustered else inf
    if not review.actions_independent:
        # Players who acted together never showed some meetings, which the regression only guesses.
        log = in_one_context(game.sample.counts)
        never_met = Rivals(log.spec, seat, fit.rivals.summary).view(log).total(ACTIONS) == 0
        share = (own * never_met.T[summaries]).sum(axis=1).mean()
        error += share * np.ptp(spec.reward_ranges[seat]) / 2
    value = np.clip(rewards.mean(), *spec.reward_ranges[seat])
    return interval(review, float(value), float(error), REGRESSING)
