"""What the logged players' choices say about the rewards.

An action's advantage is its Q-value less that of the player's policy. For players near equilibrium
it is 0 for their usual actions, and below 0 for their rare ones. Both are linear statements about
the payoff, so plausible games can be conditioned on them. That is done only as firmly as the logged
rewards bear the statements out, if at all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from ppenvs.core.checks import Array, normalize
from pplearn.models.views import ACTIONS

SIGNIFICANT = 3.0  # standard deviations above the exploration at which an action is a usual one
ROUNDS = 3  # of telling the usual actions from the exploration, each given the other
MOST_MISFIT = 9.0  # the statements' mean squared z-score, past which they are not worth a test
SLACKS = (0.003, 0.02, 0.06, 0.15)  # how far from optimal, in deviations of the advantages
SHUFFLED_GAMES = 16  # give that deviation to a few percent
SWEEPS = 8  # of expectation propagation, after which the evidence has settled
DAMPING = 0.6  # since all the inequalities are updated at once
# The prior log odds of the hypothesis, for each statement. Where the rewards cannot tell, following
# the logged players is the safer error: it gives about the logged policy.
BENEFIT_OF_DOUBT = 0.25
NO_PRECISION = 1e-6  # of a statement that says nothing


class Sites(NamedTuple):
    """Gaussian observations of the advantages, which stand in for the statements.

    Attributes:
        targets: ``[n, D]``: the observed values.
        variances: ``[n, D]``: their errors' variances.
        evidence: The log-probability of the statements.
    """

    targets: Array
    variances: Array
    evidence: float


def _without_exploration(rows: Array) -> tuple[Array, Array]:
    """The usual actions ``[n, X, A]``, and the rows ``[n, X, 1]`` that exploring gives to each."""
    totals = rows.sum(axis=2, keepdims=True)
    usual = rows > np.median(rows, axis=2, keepdims=True)
    for _ in range(ROUNDS):
        rate = rows[~usual].sum() / max((totals * ~usual).sum(), 1)
        explored = rate * totals
        usual = rows > explored + SIGNIFICANT * np.sqrt(explored) + (explored > 0)
    return (usual, explored) if usual.any() else (rows > 0, 0 * explored)


def _flat(tables: Sequence[Array]) -> Array:
    """Both seats' tables ``[..., X, A]``, side by side along one axis ``[..., D]``."""
    return np.concatenate([table.reshape(*table.shape[:-2], -1) for table in tables], axis=-1)


def _diagonal(variances: Array) -> Array:
    return variances[:, :, None] * np.eye(variances.shape[1])


class Experts:
    """The hypothesis that the logged play, less its exploration, is near an equilibrium.

    Games are given as tables ``[K, n, X, X', A, A']`` of rewards times beliefs, in which
    neighbours come in opposite pairs. A context has D advantages, those of both seats.

    Args:
        rows: For each seat, its rows ``[n, X, A]`` with each action at each observation.
        rng: The source of randomness.
    """

    def __init__(self, rows: Sequence[Array], rng: np.random.Generator) -> None:
        self._rows = rows
        self._rng = rng
        self._plays = [_without_exploration(each) for each in rows]
        usuals = [usual for usual, _ in self._plays]
        # One usual action's advantage follows from the others', as their mean is 0.
        self._equal = _flat([usual & (usual.cumsum(axis=2) > 1) for usual in usuals])
        self._below = _flat([~usual & usual.any(axis=2, keepdims=True) for usual in usuals])

    def _advantages(self, games: Array) -> Array:
        """``[K, n, D]``, each under its own draw of the policies, which the rows only estimate."""
        policies = []
        for rows, (usual, explored) in zip(self._rows, self._plays, strict=True):
            drawn = self._rng.gamma(rows, size=(len(games), *rows.shape)) - explored
            policies.append(normalize(drawn.clip(1e-9) * usual))
        first, second = policies
        ours = np.einsum("kcxyab,kcyb->kcxa", games, second)
        theirs = -np.einsum("kcxyab,kcxa->kcyb", games, first)
        ours -= (ours * first).sum(axis=-1, keepdims=True)
        theirs -= (theirs * second).sum(axis=-1, keepdims=True)
        return _flat([ours, theirs])

    def _typical_advantage(self, games: Array) -> float:
        """The deviation of the advantages if the play had nothing to do with the rewards."""
        unrelated = list(games[:: max(1, len(games) // SHUFFLED_GAMES)])
        for axis in ACTIONS:
            unrelated = [self._rng.permutation(game, axis) for game in unrelated]
        return float(np.sqrt(np.square(self._advantages(np.array(unrelated))).mean()))

    def worth_testing(self, games: Array) -> bool:
        """Whether a few plausible games leave room for the hypothesis, and doubt to remove."""
        advantages = self._advantages(games)
        mean, variance = advantages.mean(axis=0), advantages.var(axis=0)
        stated = (self._equal | self._below) & (variance > 0)
        misses = np.where(self._below, mean.clip(0), mean)[stated]
        return bool(stated.any() and np.mean(misses**2 / variance[stated]) < MOST_MISFIT)

    def _propagate(self, mean: Array, covariance: Array, slack: float) -> Sites:
        """Expectation propagation (Minka, 2001), for advantages with this Gaussian distribution."""
        equal, below = self._equal, self._below
        precisions = np.where(equal, 1 / slack**2, NO_PRECISION)
        pulls = np.zeros(mean.shape)
        for _ in range(SWEEPS if below.any() else 1):
            targets, variances = pulls / precisions, 1 / precisions
            total = covariance + _diagonal(variances)
            inverse = np.linalg.inv(total)
            surprise = (inverse @ (targets - mean)[:, :, None])[:, :, 0]
            # The cavity is what the prior and all the other sites say of an advantage.
            spread = 1 / np.diagonal(inverse, axis1=1, axis2=2)
            cavity_mean = targets - surprise * spread
            cavity_variance = (spread - variances).clip(1e-4 * slack**2)
            width = np.sqrt(cavity_variance + slack**2)
            margin = -cavity_mean / width
            # Each site moves towards an observation that acts on its cavity like the inequality.
            hazard = np.exp(-(margin**2) / 2 - log_ndtr(margin)) / np.sqrt(2 * np.pi)
            shrinkage = (hazard * (hazard + margin)).clip(1e-12, 1 - 1e-9)
            wanted = (shrinkage / (width**2 - shrinkage * cavity_variance)).clip(NO_PRECISION)
            target = cavity_mean - width / (hazard + margin).clip(1e-9)
            precisions = precisions + below * DAMPING * (wanted - precisions)
            pulls = pulls + below * DAMPING * (wanted * target - pulls)

        # The density of all the sites, with each stand-in's part traded for its statement's chance.
        joint = -((targets - mean) * surprise).sum() - np.linalg.slogdet(total)[1].sum()
        alone = -(surprise**2) * spread - np.log(spread)
        evidence = (joint - alone[~equal].sum()) / 2 + log_ndtr(margin)[below].sum()
        return Sites(targets, variances, float(evidence))

    def conditioned(self, games: Array, count: int) -> Array | None:
        """``count`` of many plausible games, moved to agree with the hypothesis if it is likely."""
        advantages = self._advantages(games) / self._typical_advantage(games)
        mean = advantages.mean(axis=0)
        deviations = (advantages - mean).transpose(1, 2, 0)
        covariance = deviations @ deviations.mT / len(games)
        fits = {slack: self._propagate(mean, covariance, slack) for slack in SLACKS}
        slack = max(fits, key=lambda each: fits[each].evidence)
        sites = fits[slack]
        # The Bayes factor sets that against how likely the statements were before any reward.
        vague = covariance / np.square(deviations).mean()
        before = self._propagate(np.zeros(mean.shape), vague, slack)
        prior_odds = BENEFIT_OF_DOUBT * np.count_nonzero(self._equal | self._below)
        if sites.evidence - before.evidence + prior_odds < 0:
            return None

        # Matheron's rule: each game is moved towards its own noisy copy of the targets.
        pairs = np.arange(count // 2) * (len(games) // count)
        chosen = np.stack([2 * pairs, 2 * pairs + 1], axis=1).ravel()
        noise = self._rng.standard_normal((len(pairs), *mean.shape))
        noise = np.stack([noise, -noise], axis=1).reshape(count, *mean.shape)
        surprise = sites.targets + np.sqrt(sites.variances) * noise - advantages[chosen]
        total = covariance + _diagonal(sites.variances)
        mixing = deviations.mT @ np.linalg.solve(total, surprise.transpose(1, 2, 0)) / len(games)
        by_context = games.reshape(*games.shape[:2], -1).swapaxes(0, 1)
        moves = (mixing.mT @ by_context).swapaxes(0, 1)
        return games[chosen] + moves.reshape(count, *games.shape[1:])
