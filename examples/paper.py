"""Checks the paper's claims numerically, and saves its two rates as paper.png."""

import numpy as np

import ppenvs
import pplearn
from pplearn.report.figures import panels

print("Propositions 3.3 and B.3: hidden types can make a log K times more useful, or K times less.")
for k in (3, 5):
    game = ppenvs.make_game("separation", types=k)
    for safe, claimed in (
        (1 / 2, (4 * k, 4 * k**2)),
        (1 / (k**2 + 1), ((k**2 + 1) ** 2, (k**2 + 1) ** 2 / k)),
    ):
        mu = np.tile([safe, *[(1 - safe) / k] * k], (1, k, 1))
        found = pplearn.coverage(game, (mu, mu))
        print(f"  K={k}, μ(0)={safe:.3f}: {found}, claimed {claimed[0]:.6g} and {claimed[1]:.6g}")
        assert np.allclose((found.prescriptive, found.full_information), claimed)

print("Lemma 3.4: at one reference policy, a deviator gains nothing by seeing the hidden type.")
game, rng = ppenvs.make_game("random", types=2, actions=2), np.random.default_rng(0)
density, reference = (
    rng.dirichlet(np.ones(16)).reshape(game.spec.shape),
    rng.dirichlet([1, 1], (1, 2)),
)
seeing = [np.eye(2)[np.reshape(moves, (2, 2))] for moves in np.ndindex(2, 2, 2, 2)]  # [X0, X1, A1]
blind = [deviation for deviation in seeing if (deviation[0] == deviation[1]).all()]
suprema = [
    max(
        (np.einsum("cxy,cxa,xyb->cxyab", game.prior, reference, each) / density).max()
        for each in deviations
    )
    for deviations in (blind, seeing)
]
pointwise = pplearn.coverage(game, density).at(reference).pointwise
print(
    f"  over every deviation: {suprema[0]:.6g} blind and {suprema[1]:.6g} seeing; "
    f"Lemma B.1 gives {pointwise:.6g}"
)
assert np.allclose(suprema, pointwise)

print(
    "Proposition B.2: the integrated coefficients agree for decentralised logs, "
    "and otherwise differ by up to k."
)
found = pplearn.coverage(game, [rng.dirichlet([1, 1], (1, 2)) for _ in range(2)]).at(reference)
print(f"  decentralised: {found.integrated:.6g} and {found.integrated_full_information:.6g}")
assert np.isclose(found.integrated, found.integrated_full_information)
k = 4
game = ppenvs.Game.from_tables(np.full((1, k, 1), 1 / k), np.zeros((1, k, 1, 1, k)))
for t in (0.1, 0.001):
    density = np.where(np.eye(k), t, (1 - t) / (k - 1)).reshape(game.spec.shape) / k  # equation 24
    found = pplearn.coverage(game, density).at(np.ones((1, k, 1)))
    ratio, claimed = (
        found.integrated_full_information / found.integrated,
        k / (1 + t * (k - 1) ** 2 / (1 - t)),
    )
    print(f"  k={k}, t={t}: ratio {ratio:.6g}, equation 25 gives {claimed:.6g}")
    assert np.isclose(ratio, claimed)

print("Theorems 4.1 and A.1: exploitability against the rows n, and against the iterations T.")
game = ppenvs.make_game("random", types=3, actions=3, seed=1)
found, sizes, steps = (
    pplearn.coverage(game),
    [10_000, 30_000, 100_000, 300_000, 1_000_000],
    [10, 30, 100, 300, 1000],
)


def exploitability(data, method, **options):
    return pplearn.evaluate(game, pplearn.fit(data, method, **options).policy).exploitability


by_rows = [
    np.mean(
        [
            exploitability(ppenvs.generate(game, episodes=n, seed=seed), "ppa_exact")
            for seed in range(12)
        ]
    )
    for n in sizes
]
data = ppenvs.generate(game, episodes=sizes[-1])
by_steps = [exploitability(data, "ppa_learning", iterations=t) for t in steps]
figure, axes = panels(2, sharey=True)
studies = [
    ("rows n", "PPA-Exact", sizes, by_rows, "Theorem 4.1", [found.bound(n) for n in sizes]),
    (
        "iterations T",
        "PPA-Learning",
        steps,
        by_steps,
        "Theorem A.1",
        [found.bound(sizes[-1], 0.05, t) for t in steps],
    ),
]
for axis, (label, method, x, measured, theorem, bounds) in zip(axes, studies, strict=True):
    slope = np.polyfit(np.log(x), np.log(measured), 1)[0]
    print(f"  {method}: fitted slope {slope:.2f} against {label}; the bound's term in it has -0.5")
    assert all(np.less(measured, bounds))
    axis.loglog(x, measured, marker="o", label=f"{method}, slope {slope:.2f}")
    axis.loglog(x, bounds, linestyle="--", label=f"{theorem}, where it applies")
    axis.set(xlabel=label, ylabel="exploitability")
    axis.legend(frameon=False)
figure.savefig("paper.png", dpi=120)
