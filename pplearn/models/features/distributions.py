"""The distribution of a type or an action, given the context's features and one more code."""

import numpy as np
from scipy.special import eval_legendre

from ppenvs.core.checks import Array, normalize
from ppenvs.core.grids import Grid
from pplearn.models.features.network import Network, log_softmax
from pplearn.models.smoothing import frequencies
from pplearn.models.variables import components

WIDTH = 32  # hidden units: a few for each direction in which the features may move a distribution
DEGREE = 6  # of the polynomials that tilt it; finer shapes are the same in every context
BATCH = 256
RATE = 5e-3
DECAY = 0.1  # keeps the weights of features that move nothing near 0
CHECK_EVERY = 25  # steps, whose parameters are averaged, which takes out the batches' noise
MOST_CHECKS = 160  # by when even bids that the context fixes exactly are fitted
PATIENCE = 6  # checks with no gain, and half as many again as there were before, end the training
CHECKED_SHARE = 0.2
MOST_CHECKED = 8192  # rows, which show a gain of a thousandth of a nat
LEAST_ROWS = 50  # fewer could not show that the context matters
SIGNIFICANT = 1.5  # standard errors of the gain on those rows, below which it is ignored


def _places(grid: Grid) -> Array:
    """``[levels, components]``: a grid's values on [-1, 1], or indicators of its labels."""
    if not grid.numeric:
        return np.eye(len(grid), dtype=np.float32)
    codes = [np.arange(len(grid))]
    columns = [component.scaled(codes) for component in components(grid, axis=0)]
    return np.array(columns, np.float32).reshape(len(columns), len(grid)).T


def _tilts(grid: Grid) -> Array:
    """``[tilts, levels]``: polynomials of each component. Higher ones are smaller, so slower."""
    places = _places(grid).T
    if not grid.numeric:
        return places
    tilts = [eval_legendre(degree, places) * 2 / degree for degree in range(1, DEGREE + 1)]
    return np.concatenate(tilts, dtype=np.float32)


class Conditional:
    """Smoothed frequencies of an outcome for each given code, tilted by a network of the context.

    Training stops when rows that were left out gain no more. If they gained nothing, the
    frequencies stand alone.

    Args:
        inputs: ``[n, features]``: each row's encoded context. The rows are in random order.
        given: The grid of what else is known, and the codes ``[seats, n]`` on it of each row's
            interchangeable seats.
        outcome: The grid of what is predicted, and the codes ``[seats, n]`` on it.
        rng: The source of randomness.
    """

    def __init__(
        self,
        inputs: Array,
        given: tuple[Grid, Array],
        outcome: tuple[Grid, Array],
        rng: np.random.Generator,
    ) -> None:
        (given_grid, given_codes), (outcome_grid, outcomes) = given, outcome
        self._given, self._outcomes = given_codes.T.ravel(), outcomes.T.ravel()
        self._seats = len(outcomes)
        self._places = _places(given_grid)
        self._tilts = _tilts(outcome_grid)
        widths = [inputs.shape[1] + self._places.shape[1], WIDTH, WIDTH, len(self._tilts)]
        self._network = Network(widths, rng)
        rows = np.arange(outcomes.size)  # an episode's seats stay together
        if len(rows) >= LEAST_ROWS and len(outcome_grid) > 1:
            checked, fitted = np.split(rows, [min(int(CHECKED_SHARE * len(rows)), MOST_CHECKED)])
            self._count(fitted)
            self._train(inputs, fitted, checked, rng)
        self._count(rows)

    def _count(self, rows: Array) -> None:
        shape = (len(self._places), self._tilts.shape[1])
        tally = np.zeros(shape)
        np.add.at(tally, (self._given[rows], self._outcomes[rows]), 1)
        smoothed = frequencies(tally[None])[0] + 0.5 / len(rows)  # half a row, so none is 0
        self._logits = np.log(smoothed, dtype=np.float32)

    def _log_chances(self, inputs: Array, given: Array) -> Array:
        outputs = self._network(np.hstack([inputs, self._places[given]]))
        return log_softmax(self._logits[given] + outputs @ self._tilts)

    def _at_rows(self, inputs: Array, rows: Array) -> Array:
        return self._log_chances(inputs[rows // self._seats], self._given[rows])

    def _scores(self, inputs: Array, rows: Array) -> Array:
        """The log-likelihood of each of these rows."""
        log_chances = self._at_rows(inputs, rows)
        return log_chances[np.arange(len(rows)), self._outcomes[rows]]

    def _step(self, inputs: Array, rows: Array) -> None:
        surprises = -np.exp(self._at_rows(inputs, rows))
        surprises[np.arange(len(rows)), self._outcomes[rows]] += 1
        self._network.ascend(surprises @ self._tilts.T, RATE, DECAY)

    def _train(
        self, inputs: Array, fitted: Array, checked: Array, rng: np.random.Generator
    ) -> None:
        parameters = self._network.parameters
        untilted = self._scores(inputs, checked)
        best, best_gain, best_check = parameters.copy(), 0.0, 0
        mean = np.zeros_like(parameters)
        for check in range(1, MOST_CHECKS + 1):
            total = np.zeros_like(parameters)
            for rows in rng.choice(fitted, (CHECK_EVERY, BATCH)):
                self._step(inputs, rows)
                total += parameters
            mean += (total / CHECK_EVERY - mean) * 4 / (check + 3)  # of about the last quarter
            latest = parameters.copy()
            parameters[:] = mean
            gains = self._scores(inputs, checked) - untilted
            parameters[:] = latest
            if gains.mean() > max(best_gain, SIGNIFICANT * gains.std() / np.sqrt(len(gains))):
                best, best_gain, best_check = mean.copy(), gains.mean(), check
            elif check > PATIENCE + 1.5 * best_check:
                break
        parameters[:] = best

    def rows(self, inputs: Array, given: Array) -> Array:
        """``[n, outcomes]`` for encoded contexts ``[n, features]`` and given codes ``[n]``."""
        return normalize(np.exp(self._log_chances(inputs, given), dtype=float))

    def __call__(self, inputs: Array) -> Array:
        """``[n, given, outcomes]`` in the encoded contexts ``[n, features]``."""
        codes = range(len(self._places))
        return np.stack([self.rows(inputs, np.full(len(inputs), code)) for code in codes], axis=1)
