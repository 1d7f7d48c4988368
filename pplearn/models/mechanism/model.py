"""The game that a learned mechanism makes of a log."""

from collections.abc import Sequence
from functools import cached_property, partial
from math import prod, sqrt

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.priors import MixturePrior
from ppenvs.core.sampling import Categorical, stream
from ppenvs.mechanisms import others
from ppenvs.mechanisms.bid_payoffs import BidderPayoff, tabulate
from ppenvs.mechanisms.bid_tables import BidTable
from ppenvs.payoffs import Payoff
from ppenvs.payoffs.relabelled import relabelled, spread
from pplearn.models.behavior import Support
from pplearn.models.mechanism.placing import Placing
from pplearn.models.mechanism.priors import drawn_alike, learned_prior
from pplearn.models.mechanism.reach import spans_the_range
from pplearn.models.mechanism.seats import SeatFit
from pplearn.models.profit.avoidance import avoided_actions
from pplearn.models.profit.interface import ProfitModel
from pplearn.models.rewards.extrapolation import HIDDEN_FINE
from pplearn.models.smoothing import smooth

REPLAYED_ENTRIES = 2**21
"""Own bids times logged profiles of rivals' bids that are replayed, in about half a second."""
SPARSE = 0.02
"""The share of rows whose action was logged once, which is the chance of a new one (Good and
Turing). Above it, gaps among the logged actions are chance, and no sign that they were avoided."""


class MechanismModel(ProfitModel):
    """Every seat's learned allocation and payment, with the log's distribution of types.

    Args:
        placing: The log.
        seat: The learner's seat.
        fits: Each seat's fit.
        seed: The seed of every random choice.
    """

    def __init__(self, placing: Placing, seat: int, fits: Sequence[SeatFit], seed: int) -> None:
        self.seat = seat
        self._placing = placing
        self._counts = placing.counts
        self._fits = fits
        self._seed = seed
        self._tables: dict[int, list[BidTable]] = {}
        self._vouched: dict[int, bool] = {}
        self._avoidances: dict[int, Array] = {}
        self._supports = [Support(placing.log, other) for other in range(len(fits))]
        self._alike = [self._first_alike(other) for other in range(len(fits))]

    def _sharing(self, seat: int) -> list[int]:
        """The seats that have this seat's fit."""
        return [other for other, fit in enumerate(self._fits) if fit.tree is self._fits[seat].tree]

    def _first_alike(self, seat: int) -> int:
        """The first seat that has this seat's fit and seemingly its types."""
        group = self._sharing(seat)
        counts = self._counts
        alike = counts.spec.symmetric or all(drawn_alike(counts, group[0], each) for each in group)
        return group[0] if alike else seat

    @property
    def exact(self) -> bool:
        """Whether the fit gives the logged rewards to rounding, and not only on average."""
        return not any(fit.noise for fit in self._fits)

    @cached_property
    def leaders(self) -> list[int]:
        """For each seat, the first that is like it and is allowed the same actions."""
        masks = [self.allowed(seat).tobytes() for seat in range(len(self._fits))]
        kinds = list(zip(self._alike, masks, strict=True))
        return [kinds.index(kind) for kind in kinds]

    def _trials(self, seat: int) -> Array:
        """``[C, X, A]``: the seat's own rows that bear on each action at each observation."""
        return self._supports[seat].trials(np.arange(len(self._counts.spec.contexts)))

    def allowed(self, seat: int) -> Array:
        """``[C, X, A]``: the actions that a policy of ``seat`` may take."""
        covered = self._covered(seat)
        safe = covered & ~self._avoided(seat)
        return np.where(safe.any(axis=2, keepdims=True), safe, covered)

    def _avoided(self, seat: int) -> Array:
        """``[C, X, A]``: what the seat kept away from, or all the seats of a symmetric game."""
        log = self._placing.log
        seats = list(range(log.spec.players)) if log.spec.symmetric else [seat]
        if seats[0] not in self._avoidances:
            rows = np.sum([log.total(log.spec.axes.policy(each)) for each in seats], axis=0)
            trials = np.sum([self._trials(each) for each in seats], axis=0)
            self._avoidances[seats[0]] = avoided_actions(rows, trials)
        return self._avoidances[seats[0]]

    def _covered(self, seat: int) -> Array:
        """``[C, X, A]``: the actions for which the fit may be trusted, unless they were avoided.

        An amount that nobody bid might meet an unseen rule. So might one that only other types or
        seats bid, unless the fit accounts for the whole declared range of rewards, or the log is
        too sparse to show what was avoided.
        """
        familiar, trials = self._familiar(seat), self._trials(seat)
        most = np.where(familiar, trials, 0).max(axis=2, keepdims=True)
        tried = familiar & (trials >= np.minimum(most, 1))
        rows = self._placing.log.total(self._counts.spec.axes.policy(seat))
        tallies = rows.sum(axis=(0, 1))
        sparse = np.count_nonzero(tallies == 1) > SPARSE * tallies.sum()
        if sparse or np.array_equal(tried, familiar) or self._vouched_for(seat):
            return familiar
        # Like types may lie across a limit, so their rows count only at a rare observation.
        rare = rows.sum(axis=2, keepdims=True) < rows.shape[2]
        return np.where(rare, tried, rows > 0)

    def _vouched_for(self, seat: int) -> bool:
        owner = self._owner(seat)
        if owner not in self._vouched:
            self._vouched[owner] = spans_the_range(self._fits[owner], self._tables_of(owner))
        return self._vouched[owner]

    def details(self, table: Array) -> dict[str, float | str]:
        """What to report of the learner's policy ``[C, X, A]``."""
        return {
            "mechanism": "learned exactly" if self.exact else "learned through noise",
            "outside_support": self._supports[self.seat].outside(table.__getitem__),
        }

    def _familiar(self, seat: int) -> Array:
        """``[C, X, A]``: the actions whose every part ``seat``, or one paid alike, ever bid."""
        axes = self._counts.spec.axes
        tallies = [self._counts.total([axes.context, axes.action(i)]) for i in self._sharing(seat)]
        tried = np.sum(tallies, axis=0) > 0
        tried = np.where(tried.any(axis=1, keepdims=True), tried, tried.any(axis=0))
        familiar = np.ones(tried.shape, bool)
        for part in self._placing.bids[seat].features().T:
            familiar &= [np.isin(part, part[here]) for here in tried]
        return familiar[:, self._placing.effects[seat]]

    @cached_property
    def _prior(self) -> MixturePrior:
        return learned_prior(self._counts, self._alike)

    def _owner(self, seat: int) -> int:
        """The first seat whose tables serve this one."""
        return self._sharing(seat)[0] if self._fits[seat].view.anonymous else seat

    def _tables_of(self, seat: int) -> list[BidTable]:
        """The seat's terms in each context."""
        spec, fit, owner = self._counts.spec, self._fits[seat], self._owner(seat)
        if owner not in self._tables:
            grids = spec.actions[seat], others(spec.actions, seat)
            contexts = range(len(spec.contexts))
            self._tables[owner] = [tabulate(partial(fit.terms, code), *grids) for code in contexts]
        return self._tables[owner]

    def payoff(self, seat: int) -> Payoff:
        """The payoff of any ``seat`` in the learned game."""
        shape, rates = self._counts.spec.shape, self._fits[seat].rates
        payoff = BidderPayoff(shape, self._prior, seat, self._tables_of(seat), rates[None])
        return payoff if self._placing.plain else relabelled(payoff, self._placing.effects)

    def best_response(self) -> Array:
        """The policy ``[C, X, A]`` that earns the most against the logged rivals."""
        contexts, _, actions = self._placing.log.spec.policy_shape(self.seat)
        rewards = np.array([self._against_logged(context) for context in range(contexts)])
        rewards = np.take_along_axis(rewards, self._placing.effects[self.seat][None], axis=2)
        return np.eye(actions)[np.where(self.allowed(self.seat), rewards, -np.inf).argmax(axis=2)]

    def _against_logged(self, context: int) -> Array:
        """Each type's mean reward ``[X, A]``, by replaying the rivals' bids under the fit."""
        from scipy.sparse import csr_array

        counts, fit = self._counts, self._fits[self.seat]
        _, type_count, action_count = counts.spec.policy_shape(self.seat)
        contexts, types, actions = counts.spec.axes.split(counts.codes)
        cells = np.flatnonzero(contexts == context)
        if not len(cells):
            cells = np.arange(len(contexts))
        affordable = REPLAYED_ENTRIES // action_count
        if prod(map(len, others(counts.spec.actions, self.seat))) > affordable:
            cells = np.random.default_rng(self._seed).permutation(cells)[:affordable]
        rivals = np.array([column[cells] for column in others(actions, self.seat)])
        profiles, which = np.unique(rivals, axis=1, return_inverse=True)
        terms = fit.terms(context, [np.arange(action_count), *profiles[:, :, None]])
        by_profile = terms.swapaxes(0, 1).reshape(profiles.shape[1], -1)

        # What a type meets is borrowed from other types, as far as that predicts better.
        entries = counts.visits[cells] * 1.0, (types[self.seat][cells], which.ravel())
        met = csr_array(entries, shape=(type_count, len(by_profile)))
        sums, squares = met @ by_profile, met @ by_profile**2
        means, _, _ = smooth(met.sum(axis=1)[None], sums[None], squares[None])
        return np.einsum("xt,xta->xa", fit.rates, means.reshape(type_count, -1, action_count))

    def value(self, table: Array, units: int) -> tuple[float, float]:
        """Replays the policy in the logged episodes."""
        counts, fit = self._counts, self._fits[self.seat]
        low, high = counts.spec.reward_ranges[self.seat]
        untried = self._supports[self.seat].outside(table.__getitem__)
        surprise = HIDDEN_FINE * (high - low) * untried / 2  # an interval is two errors either way
        episodes = np.random.default_rng(self._seed).permutation(counts.rows)[:REPLAYED_ENTRIES]
        cells = counts.visits.cumsum().searchsorted(episodes, "right")
        contexts, types, logged = counts.spec.axes.split([axis[cells] for axis in counts.codes])
        observations = contexts.astype(int) * table.shape[1] + types[self.seat]
        actions = list(logged)
        table = spread(table, self._placing.effects[self.seat], len(self._placing.bids[self.seat]))
        actions[self.seat] = Categorical(table).draw(stream(self._seed), len(cells), observations)
        positions, regressors = fit.view.inputs(contexts, types[self.seat], actions)
        rewards = fit.tree.predict(positions, regressors)
        variance = rewards.var() / min(units, len(cells))
        for leaf, rows in fit.tree.leaves(positions):
            exposure = regressors[rows].sum(axis=0) / len(cells)
            variance += fit.noise * exposure @ leaf.covariance @ exposure
        return fit.unit * float(rewards.mean()), fit.unit * sqrt(variance) + surprise
