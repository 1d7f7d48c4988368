"""A baseline: a plain Gaussian process on the rewards, and the minimax policy of its mean."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

import ppenvs
import pplearn

SEARCHED_CELLS = 400  # the kernel is chosen on this many cells, as each step of the search is cubic


def gaussian_process(data, player, seed):
    """A learner for ``pplearn.fit``: a squared-exponential kernel with a length for each axis."""
    counts = data.counts()
    shape = data.spec.shape
    spans = np.maximum(np.array(shape) - 1, 1)
    points = np.transpose(counts.codes) / spans
    means = counts.mean(0)
    scale = means.std() or 1.0
    targets = (means - means.mean()) / scale
    repeats = max(counts.rows - len(means), 1)
    noise = counts.scatter(0).sum() / repeats / counts.visits / scale**2 + 1e-8

    searched = np.random.default_rng(seed).permutation(len(means))[:SEARCHED_CELLS]
    kernel = ConstantKernel() * RBF(np.full(len(shape), 0.5), (0.02, 50)) + WhiteKernel(0.05)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        search = GaussianProcessRegressor(kernel, alpha=noise[searched])
        search.fit(points[searched], targets[searched])
    process = GaussianProcessRegressor(search.kernel_, alpha=noise, optimizer=None)
    process.fit(points, targets)

    every_cell = np.indices(shape).reshape(len(shape), -1).T / spans
    reward = scale * process.predict(every_cell).reshape(shape)
    states = counts.total(range(1 + data.players)) + 0.5
    learned = ppenvs.Game.from_tables(states / states.sum(), reward)
    return pplearn.solve(learned).policies[player].table
