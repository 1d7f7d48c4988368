"""Checks the paper's claims numerically, and saves its two rates as paper.png."""

import numpy as np
from matplotlib.figure import Figure

import ppenvs
import pplearn

ROWS = [10_000, 30_000, 100_000, 300_000, 1_000_000]
ITERATIONS = [10, 30, 100, 300, 1000]
SEEDS = range(12)


def check_separation(k, safe, claimed):
    """Compare the two coefficients with ``claimed``, if action 0 has the chance ``safe``."""
    game = ppenvs.make_game("separation", types=k)
    mu = np.full((1, k, k + 1), (1 - safe) / k)
    mu[..., 0] = safe
    found = pplearn.coverage(game, (mu, mu))
    print(f"  K={k}, μ(0)={safe:.3f}: {found}, claimed {claimed[0]:.6g} and {claimed[1]:.6g}")
    assert np.allclose((found.prescriptive, found.full_information), claimed)


def check_deviations(game, reference, rng):
    """Search every pure deviation, with and without sight of the hidden type."""
    density = rng.dirichlet(np.ones(16)).reshape(game.spec.shape)
    blind = seeing = 0.0
    for moves in np.ndindex(2, 2, 2, 2):
        deviation = np.eye(2)[np.reshape(moves, (2, 2))]  # [X0, X1, A1]
        played = np.einsum("cxy,cxa,xyb->cxyab", game.prior, reference, deviation)
        ratio = (played / density).max()
        seeing = max(seeing, ratio)
        if (deviation[0] == deviation[1]).all():
            blind = max(blind, ratio)
    pointwise = pplearn.coverage(game, density).at(reference).pointwise
    print(f"  {blind:.6g} blind and {seeing:.6g} seeing; Lemma B.1 gives {pointwise:.6g}")
    assert np.allclose([blind, seeing], pointwise)


def check_decentralised(game, reference, rng):
    """Compare the integrated coefficients when each player acts on its own type alone."""
    behavior = [rng.dirichlet([1, 1], (1, 2)) for _ in range(2)]
    found = pplearn.coverage(game, behavior).at(reference)
    print(f"  decentralised: {found.integrated:.6g} and {found.integrated_full_information:.6g}")
    assert np.isclose(found.integrated, found.integrated_full_information)


def check_centralised(k, t):
    """Compare them under equation 24, where the rival's action follows the hidden type."""
    game = ppenvs.Game.from_tables(np.full((1, k, 1), 1 / k), np.zeros((1, k, 1, 1, k)))
    density = np.where(np.eye(k), t, (1 - t) / (k - 1)) / k
    found = pplearn.coverage(game, density.reshape(game.spec.shape)).at(np.ones((1, k, 1)))
    ratio = found.integrated_full_information / found.integrated
    claimed = k / (1 + t * (k - 1) ** 2 / (1 - t))
    print(f"  k={k}, t={t}: ratio {ratio:.6g}, equation 25 gives {claimed:.6g}")
    assert np.isclose(ratio, claimed)


def exploitability(game, data, method, **options):
    """The true exploitability of what a method learns from a log."""
    policy = pplearn.fit(data, method, **options).policy
    return pplearn.evaluate(game, policy).exploitability


def plot_rate(axis, label, x, method, measured, theorem, bounds):
    """Draw a method's exploitability under its theorem's bound, and print the slope."""
    slope, _ = np.polyfit(np.log(x), np.log(measured), 1)
    print(f"  {method}: fitted slope {slope:.2f} against {label}; the bound's term in it has -0.5")
    assert all(np.less(measured, bounds))
    axis.loglog(x, measured, marker="o", label=f"{method}, slope {slope:.2f}")
    axis.loglog(x, bounds, linestyle="--", label=f"{theorem}, where it applies")
    axis.set(xlabel=label, ylabel="exploitability")
    axis.legend(frameon=False)


def check_rates():
    """Measure both rates on one random game."""
    game = ppenvs.make_game("random", types=3, actions=3, seed=1)
    found = pplearn.coverage(game)
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2, sharey=True)

    measured = []
    for rows in ROWS:
        logs = [ppenvs.generate(game, episodes=rows, seed=seed) for seed in SEEDS]
        measured.append(np.mean([exploitability(game, data, "ppa_exact") for data in logs]))
    bounds = [found.bound(rows) for rows in ROWS]
    plot_rate(left, "rows n", ROWS, "PPA-Exact", measured, "Theorem 4.1", bounds)

    data = ppenvs.generate(game, episodes=ROWS[-1])
    measured = [exploitability(game, data, "ppa_learning", iterations=t) for t in ITERATIONS]
    bounds = [found.bound(len(data), iterations=t) for t in ITERATIONS]
    plot_rate(right, "iterations T", ITERATIONS, "PPA-Learning", measured, "Theorem A.1", bounds)
    figure.savefig("paper.png", dpi=120)


print("Propositions 3.3 and B.3: hidden types can make a log K times more useful, or K times less.")
for k in (3, 5):
    check_separation(k, safe=1 / 2, claimed=(4 * k, 4 * k**2))
    pairs = k**2 + 1
    check_separation(k, safe=1 / pairs, claimed=(pairs**2, pairs**2 / k))

rng = np.random.default_rng(0)
small_game = ppenvs.make_game("random", types=2, actions=2)
reference_policy = rng.dirichlet([1, 1], (1, 2))
print("Lemma 3.4: at one reference policy, a deviator gains nothing by seeing the hidden type.")
check_deviations(small_game, reference_policy, rng)

print("Proposition B.2: the integrated coefficients differ up to k-fold, unless decentralised.")
check_decentralised(small_game, reference_policy, rng)
for t in (0.1, 0.001):
    check_centralised(k=4, t=t)

print("Theorems 4.1 and A.1: exploitability against the rows n, and against the iterations T.")
check_rates()
