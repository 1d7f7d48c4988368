"""A sample of a log's rows with their contexts encoded, and what it shows of types and play."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ppenvs.core.checks import Array
from ppenvs.core.copula import copula
from ppenvs.core.grids import Grid
from ppenvs.core.priors import MixturePrior
from ppenvs.data.counts import Counts
from ppenvs.policies.features import Encoding
from pplearn.models.behavior import Support
from pplearn.models.features.distributions import Conditional
from pplearn.models.profit.avoidance import avoided_actions
from pplearn.models.profit.rivals import Rivals, most_telling
from pplearn.models.profit.type_priors import correlation
from pplearn.models.views import AXES, in_one_context

MOST_ROWS = 2**17  # which is about what the steps of a distribution's training can visit
TESTED_ROWS = 2**14  # that measure a correlation to 0.01, or a rare quantile to a tenth
RARE_SHARE = 0.005  # of the logged actions, which are the least likely under their model
UNCOMMON_SHARE = 0.1  # likewise, where the log cannot say what a rare action would have earned
RARER = 4.0  # an action that is so many times less likely than those was avoided


class Sample:
    """Random rows of a log. Each distribution has its own seed, so that every seat fits the same.

    Args:
        counts: The log.
        seed: The seed of every random choice.

    Attributes:
        spec: The log's grids.
        cells: ``[n]``: the cell of ``counts`` that each row is in, in random order.
        contexts: ``[n]``: the codes of the rows' contexts.
        types: Each seat's type codes ``[n]``.
        actions: Each seat's action codes ``[n]``.
        encoding: What turns a context into a network's inputs.
    """

    def __init__(self, counts: Counts, seed: int) -> None:
        self.counts = counts
        self.spec = counts.spec
        self.seed = seed
        rows = np.random.default_rng(seed).choice(counts.rows, min(counts.rows, MOST_ROWS), False)
        self.cells = counts.visits.cumsum().searchsorted(rows, "right")
        columns = [code[self.cells] for code in counts.codes]
        self.contexts, self.types, self.actions = self.spec.axes.split(columns)
        self.encoding = Encoding.of(self.spec.contexts, self.contexts)

    def inputs(self, contexts: Array) -> Array:
        """``[n, features]``: the contexts with these codes, encoded."""
        return self.encoding(self.spec.contexts.take(contexts))

    @cached_property
    def _inputs(self) -> Array:
        return self.inputs(self.contexts)

    def pool(self, most: int) -> Array:
        """The codes of at most ``most`` distinct contexts, in random order."""
        _, firsts = np.unique(self.contexts, return_index=True)
        return self.contexts[np.sort(firsts)[:most]]

    def _alike(self, seat: int) -> list[int]:
        return list(range(self.spec.players)) if self.spec.symmetric else [seat]

    def _conditional(
        self, given: tuple[Grid, list[Array]], outcome: tuple[Grid, list[Array]]
    ) -> Conditional:
        """The distribution behind columns of codes, of which there is one for each like seat."""
        (given_grid, given_codes), (outcome_grid, outcomes) = given, outcome
        return Conditional(
            self._inputs,
            (given_grid, np.array(given_codes)),
            (outcome_grid, np.array(outcomes)),
            np.random.default_rng(self.seed),
        )

    def _given_type(self, seat: int, grid: Grid, outcomes: list[Array]) -> Conditional:
        types = [self.types[each] for each in self._alike(seat)]
        return self._conditional((self.spec.types[seat], types), (grid, outcomes))

    def own_types(self, seat: int) -> Conditional:
        """The distribution of a seat's type, given the context alone."""
        types = [self.types[each] for each in self._alike(seat)]
        nothing = (Grid([0]), [0 * column for column in types])
        return self._conditional(nothing, (self.spec.types[seat], types))

    def rivals(self, seat: int, with_type: bool = False) -> Rivals:
        """A seat's lone rival, perhaps ``with_type``, or the most telling summary of several."""
        if self.spec.players == 2:
            return Rivals(self.spec, seat, with_type=with_type)
        return replace(most_telling(in_one_context(self.counts), seat), spec=self.spec)

    def met(self, rivals: Rivals) -> Conditional:
        """The distribution of the summary of a seat's rivals' actions, given what it saw."""
        views = (replace(rivals, seat=each) for each in self._alike(rivals.seat))
        summaries = [view.summarise(self.actions) for view in views]
        return self._given_type(rivals.seat, rivals.grid, summaries)

    def own_actions(self, seat: int) -> Conditional:
        """The distribution of a seat's action, given what it saw."""
        actions = [self.actions[each] for each in self._alike(seat)]
        return self._given_type(seat, self.spec.actions[seat], actions)

    def behavior(self, seat: int, stay_close: bool) -> "LoggedPlay":
        """What a seat did, given what it saw. To ``stay_close``, it avoided its rare actions."""
        chances = self.own_actions(seat)
        rows = np.arange(min(len(self.cells), TESTED_ROWS))
        by_action = chances.rows(self._inputs[rows], self.types[seat][rows])
        logged = by_action[rows, self.actions[seat][rows]]
        rare, uncommon = np.quantile(logged, [RARE_SHARE, UNCOMMON_SHARE])
        return LoggedPlay(chances, uncommon / 2 if stay_close else rare / RARER, self._gaps(seat))

    def _gaps(self, seat: int) -> Array:
        """``[X, A]``: the actions that each type avoided in all contexts."""
        log = in_one_context(self.counts)
        view = Rivals(log.spec, seat).view(log, pooled=log.spec.symmetric)
        rows = view.total(AXES.policy(0))
        return avoided_actions(rows, Support(view, 0).trials(np.arange(1)))[0]

    def prior(self, contexts: Array) -> MixturePrior:
        """The distribution of every seat's type in these contexts, each of which weighs alike.

        Dependent types are joined by a Gaussian copula, or with two seats by the distribution of
        one type given the other.
        """
        seats = range(self.spec.players)
        models = [self.own_types(seat) for seat in seats[: 1 if self.spec.symmetric else None]]
        models *= len(seats) // len(models)
        inputs = self.inputs(contexts)
        marginals = [model(inputs)[:, 0] for model in models]
        dependence = self._correlation(models)
        if not dependence or len(seats) > 2:
            return copula(marginals, dependence, len(contexts))
        rivals = [self.types[1 - each] for each in self._alike(0)]
        second = self._given_type(0, self.spec.types[1], rivals)(inputs)
        return MixturePrior(marginals[0] / len(contexts), [np.eye(second.shape[1]), second])

    def _correlation(self, models: list[Conditional]) -> float:
        rows = np.arange(min(len(self.cells), TESTED_ROWS))
        codes = (rows, *(column[rows] for column in (*self.types, *self.actions)))
        by_row = replace(self.counts, codes=codes, visits=np.ones(len(rows), int))
        return correlation(by_row, [model(self._inputs[rows])[:, 0] for model in models])


class LoggedPlay:
    """One seat's logged behaviour, and the actions that it kept away from.

    Args:
        chances: The distribution of its action, given the context and its type.
        least: The probability below which an action counts as avoided.
        gaps: ``[X, A]``: the actions that each type avoided in all contexts.
    """

    def __init__(self, chances: Conditional, least: float, gaps: Array) -> None:
        self.chances = chances
        self.least = least
        self.gaps = gaps

    def avoided(self, inputs: Array) -> Array:
        """``[n, X, A]``: the avoided actions in these encoded contexts, which are never all."""
        chances = np.where(self.gaps, 0, self.chances(inputs))
        return chances < np.minimum(self.least, chances.max(axis=2, keepdims=True))
