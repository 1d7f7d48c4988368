"""Regret matching+ with alternating updates, and a discount that adapts to the game.

After iteration t, regrets are multiplied by t / (t + forgetting). Quick forgetting takes long
steps, which suits auctions. Where the iterates circle the solution, as in random tables, it slows
towards none at all. On a game tree, this is counterfactual regret minimisation (CFR+).

Two averages are kept. The *plain* one ends abruptly at the latest iterate, which is best where the
iterates head straight for the solution. The *smoothed* one is the average of the plain ones so far.
Its weights taper off, which cancels circling far better.

The constants were tuned for time to a given gap, on auctions and on random tables. They cannot
make an answer wrong, since the gap is measured.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.decisions import Decisions
from ppenvs.core.progress import working
from ppenvs.payoffs import TwoPlayerPayoff
from pplearn.solvers.simplices import FlatSimplices

MOST_ITERATIONS = 30_000
"""By then the gap is down about 1e9 times in an auction, and 1e4 times where play cycles."""
SHORTEST_ROUND = 24
"""Iterations. A round ends with a measurement that costs about as much as a few of them."""
CHECK_EVERY = 4
"""Iterations between estimates of the gap, each of which costs about half an iteration."""
STOP_AT = 0.97
"""A round ends at this share of the target, so that the measured gap confirms the estimate."""
AVERAGING = 5
"""Iterate t has weight t ** AVERAGING in the average, so the poor first iterates hardly count."""
UNIT_WEIGHT_AT = 64
"""The iterate of weight 1. Any would do, and this keeps all weights in the range of float32."""

PLAIN, SMOOTHED = 0, 1
"""The places of the two averages along the first axis of a sum."""

STEADY_FORGETTING = 1.5
"""The forgetting called for when the latest iterate is as good as the average, and so does not
circle. It falls in proportion as the average gets ahead."""
LATE_CEILING = 0.8
"""The most forgetting late in a run. From about 1, old regrets fade as fast as new ones arrive."""
EARLY_ALLOWANCE = 25
EARLY_ITERATIONS = 20
"""The ceiling is higher by EARLY_ALLOWANCE / (t + EARLY_ITERATIONS). That makes it about 2 at the
start, when the regrets come from play near uniform and are best forgotten."""
ADAPTATION = 0.6
"""The share of the way that forgetting moves to its new level, which smooths noisy estimates."""
BACKOFF = 0.8
"""A round without progress multiplies the ceiling by this, so that a cycle cannot last."""

CALL_SECONDS = 3e-5
"""NumPy's overhead in one iteration."""
ENTRY_SECONDS = 1.5e-10
"""Two products with one float32 entry of a matrix."""
ACTION_SECONDS = 6e-9
"""The passes over one action's regret."""


def iteration_seconds(payoff: TwoPlayerPayoff) -> float:
    """Roughly how long an iteration takes, on the scale of ``interior.seconds``.

    Args:
        payoff: What is being solved.

    Returns:
        Seconds, counted from the sizes and not read from a clock, so that results repeat.
    """
    actions = sum(prod(payoff.policy_shape(seat)) for seat in (0, 1))
    return CALL_SECONDS + ENTRY_SECONDS * payoff.work + ACTION_SECONDS * actions


def progress_note(iterations: int, gap: float) -> str:
    """What the progress line says of a run after so many ``iterations``, with this best ``gap``."""
    return f"gap {gap:.1e} after {iterations:,} iterations" if iterations else "first iterations"


def own_q(payoff: TwoPlayerPayoff, seat: int, rival: Array) -> Array:
    """The Q-values that a seat maximises in a zero-sum game.

    Args:
        payoff: Player 0's.
        seat: 0 or 1.
        rival: The other seat's plan ``[C, X, A]``.

    Returns:
        ``[C, X, A]``, negated for seat 1.
    """
    q = payoff.against(seat, rival)
    return -q if seat else q


@dataclass
class Tally:
    """One player's running sums, each with an entry for each of its actions in each context.

    Attributes:
        regrets: The discounted regrets, none negative.
        plans: The weighted sum of its plans, for each of the two averages.
        gains: Its Q-values against the rival's weighted sum, for each of them.
    """

    regrets: Array
    plans: Array
    gains: Array

    def part(self, places: Array | slice, dtype: type) -> "Tally":
        """The sums of the actions at some flat ``places``, with the regrets as ``dtype``."""
        regrets, plans, gains = (np.ascontiguousarray(sums[..., places]) for sums in self._flat())
        return Tally(regrets.astype(dtype), plans, gains)

    def put(self, places: Array | slice, part: "Tally") -> None:
        """Writes a ``part`` back at its ``places``."""
        for sums, values in zip(self._flat(), (part.regrets, part.plans, part.gains), strict=True):
            sums[..., places] = values

    def _flat(self) -> list[Array]:
        """Views in which one axis runs over the types and their actions."""
        tables = self.regrets, self.plans, self.gains
        return [table.reshape(*table.shape[:-2], -1) for table in tables]


class RegretMatching:
    """Runs in rounds, and holds each context's best pair of average plans so far.

    Args:
        payoff: Player 0's, who maximises.
        decisions: Each player's strategy set.

    Attributes:
        plans: Each player's best average plan ``[C, X, A]``.
        gaps: ``[C]``: a bound on their gap in each context.
        iterations: How many have been run.
        seconds: What they have cost, by ``iteration_seconds``.
    """

    def __init__(self, payoff: TwoPlayerPayoff, decisions: Sequence[Decisions]) -> None:
        shapes = [own.shape for own in decisions]
        contexts, _, _ = shapes[0]
        self.plans = [np.zeros(shape) for shape in shapes]
        self.gaps = np.full(contexts, np.inf)
        self.iterations = 0
        self.seconds = 0.0
        self._payoff = payoff
        self._dtype: type = np.float64
        self._gap_error = np.zeros(contexts)
        self._decisions = decisions
        self._tallies = [Tally(np.zeros(shape), *np.zeros((2, 2, *shape))) for shape in shapes]
        self._total_weights = np.zeros(2)
        self._estimates = np.zeros((2, contexts))
        self._q = [np.zeros(shape) for shape in shapes]
        self._forgetting = np.ones(contexts)
        self._ceiling_scale = 1.0
        self._next_round = SHORTEST_ROUND

    def run(self, targets: Array) -> Array:
        """Runs one round, which ends early if every context reaches its target.

        A round adds half as many iterations again, so measurements take a vanishing share.

        Args:
            targets: The gap ``[C]`` to reach in each context.

        Returns:
            The indices of the contexts that have not reached theirs.
        """
        with working(progress_note(self.iterations, self.gaps.sum())):
            self._advance(self._next_round, targets - self._gap_error)
        self._measure()
        self._next_round = max(SHORTEST_ROUND, self.iterations // 2)
        return np.flatnonzero(self.gaps > targets)

    def _advance(self, steps: int, targets: Array) -> None:
        self._iterate(self._payoff, self._decisions, self._tallies, steps, targets)

    def _measure(self) -> None:
        """Measures the average that seems better in each context, and keeps it if it is best."""
        leading = self._estimates.argmin(axis=0)
        weights = self._total_weights[leading, None, None]
        contexts = np.arange(len(leading))
        averages = [tally.plans[leading, contexts] / weights for tally in self._tallies]
        if self._gains_suffice():
            self._q = [tally.gains[leading, contexts] / weights for tally in self._tallies]
        else:
            self._q = [self._q_against(seat, averages[1 - seat]) for seat in (0, 1)]
        best_values = [own.best_value(q) for own, q in zip(self._decisions, self._q, strict=True)]
        gaps = self._gap_error + np.add(*best_values)
        better = gaps < self.gaps
        if not better.any():
            self._ceiling_scale *= BACKOFF
        self.gaps[better] = gaps[better]
        for plan, average in zip(self.plans, averages, strict=True):
            plan[better] = average[better]

    def _gains_suffice(self) -> bool:
        """Whether the tallied gains cover every action, and are as exact as a product would be."""
        return False

    def _q_against(self, seat: int, rival: Array) -> Array:
        return own_q(self._payoff, seat, rival.astype(self._dtype)).astype(float)

    def _iterate(
        self,
        payoff: TwoPlayerPayoff,
        decisions: Sequence[Decisions | FlatSimplices],
        tallies: Sequence[Tally],
        steps: int,
        targets: Array,
    ) -> None:
        """Updates ``tallies`` in place. They have the layout that ``decisions`` work on."""
        shapes = [payoff.policy_shape(seat) for seat in (0, 1)]
        policies = [decisions[seat].policy(tallies[seat].regrets) for seat in (0, 1)]
        by_context = (-1,) + (1,) * (policies[0].ndim - 1)
        for t in range(self.iterations + 1, self.iterations + steps + 1):
            weight = (t / UNIT_WEIGHT_AT) ** AVERAGING
            self._total_weights[PLAIN] += weight
            discount: Array = (t / (t + self._forgetting)).astype(self._dtype).reshape(by_context)
            checking = t % CHECK_EVERY == 0
            latest_regrets = []
            for seat, tally in enumerate(tallies):
                own, rival = decisions[seat], 1 - seat
                rival_plan = decisions[rival].plan(policies[rival])
                q = own_q(payoff, seat, rival_plan.reshape(shapes[rival]))
                q = q.reshape(tally.regrets.shape)
                tallies[rival].plans[PLAIN] += weight * rival_plan
                tally.gains[PLAIN] += weight * q
                advantages = own.advantages(q, policies[seat])
                if checking:
                    latest_regrets.append(own.best_value(advantages))
                tally.regrets += advantages
                tally.regrets *= discount
                np.maximum(tally.regrets, 0, out=tally.regrets)
                policies[seat] = own.policy(tally.regrets)
            if checking:
                self._smooth(decisions, tallies)
                if (self._estimates.min(axis=0) <= STOP_AT * targets).all():
                    break
                self._adapt(t, self._estimates[PLAIN], np.add(*latest_regrets))
        self.seconds += (t - self.iterations) * iteration_seconds(payoff)
        self.iterations = t

    def _smooth(
        self, decisions: Sequence[Decisions | FlatSimplices], tallies: Sequence[Tally]
    ) -> None:
        """Adds the plain average to the smoothed one, and estimates the gaps of both."""
        self._total_weights[SMOOTHED] += self._total_weights[PLAIN]
        totals = np.zeros((2, len(self.gaps)))
        for own, tally in zip(decisions, tallies, strict=True):
            tally.plans[SMOOTHED] += tally.plans[PLAIN]
            tally.gains[SMOOTHED] += tally.gains[PLAIN]
            totals += [own.best_value(gains) for gains in tally.gains]
        self._estimates = totals / self._total_weights[:, None]

    def _adapt(self, t: int, average_gaps: Array, latest_gaps: Array) -> None:
        """Forgets less in the contexts where the average is well ahead of the latest iterate."""
        least_divisor = 1e-37  # about the least that float32 holds
        called_for = STEADY_FORGETTING * np.maximum(average_gaps, 0)
        called_for /= np.maximum(latest_gaps, least_divisor)
        ceiling = LATE_CEILING + EARLY_ALLOWANCE / (t + EARLY_ITERATIONS)
        wanted = np.minimum(called_for, self._ceiling_scale * ceiling)
        self._forgetting += ADAPTATION * (wanted - self._forgetting)
