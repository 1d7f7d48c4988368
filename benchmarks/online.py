"""The figures of docs/online.md: ``python benchmarks/online.py [STUDY ...] [--share 0.25]``.

``--share`` scales the number of runs. Times are CPU time on one thread.
"""

import argparse
from functools import partial
from itertools import product

import numpy as np

import ppenvs
from ppenvs.episodic import EpisodicEnv, campaign, negotiation
from pplearn import online
from pplearn.online import instances
from pplearn.online.simulation import LEARNERS

EXP3_RATES = (0.015, 0.05, 0.15, 0.5)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*names):
    print()
    row(*names)
    row(*["---"] * len(names))


def score(runs):
    digits = 2 if abs(runs.mean[-1]) + runs.error[-1] < 1 else 1 if runs.mean[-1] < 100 else 0
    return f"{runs.mean[-1]:.{digits}f} ± {runs.error[-1]:.{digits}f}"


def tuned_exp3(instance, **options):
    """The best of a few rates, chosen on the very runs that are reported."""
    rates = {str(rate): partial(online.EXP3, rate=rate) for rate in EXP3_RATES}
    return min(online.compare(*instance, rates, **options).values(), key=lambda runs: runs.mean[-1])


def coins(seed, models, arms, low, high):
    means = np.random.default_rng(seed).uniform(low, high, (models, arms))
    return instances.Instance(
        online.bandit(np.stack([1 - means, means], axis=2), [0, 1]), range(models)
    )


def values(count):
    header("Instance", "η = 0.1", "η = 1", "η = 10", "Largest gap")
    for name, schedule in (
        ("three_arm", "stochastic"),
        ("auction", "stochastic"),
        ("campaign", "steady"),
    ):
        problem = instances.named(name, schedule, 100).problem
        found = [online.dig_dec(problem, eta, "uniform", weight=0) for eta in (0.1, 1, 10)]
        row(name, *(f"{one.value:.6f}" for one in found), f"{max(one.gap for one in found):.0e}")
    rng, margins, gaps = np.random.default_rng(0), [], []
    for _ in range(count(300)):
        models, arms, outcomes = rng.integers(2, 9, 3)
        problem = online.bandit(
            rng.dirichlet(np.full(outcomes, 0.5), (models, arms)), np.linspace(0, 1, outcomes)
        )
        eta, rho = 10 ** rng.uniform(-2, 1), rng.dirichlet(np.full(models, 0.3))
        dig, optimistic = (
            online.dig_dec(problem, eta, rho),
            online.optimistic_dec(problem, eta, rho),
        )
        margins.append((dig.upper - optimistic.lower) / eta)
        gaps += [dig.gap, optimistic.gap]
    print(
        f"\n{len(margins)} random classes: (dig-dec - o-dec) / η ≤ {max(margins):.3f}, gaps ≤ {max(gaps):.0e}"
    )


def separation(count):
    header("T", "Dig-DEC", "Optimistic E2D", "E2D / √T")
    for rounds in 100, 400, 1600, 6400, 25600:
        found = online.compare(
            *instances.three_arm(rounds), ["dig_dec", "e2d"], rounds=rounds, runs=count(4)
        )
        row(
            f"{rounds:,}",
            *map(score, found.values()),
            f"{found['e2d'].mean[-1] / np.sqrt(rounds):.2f}",
        )


def regrets(cases, names, count):
    header("Instance", "Runs", *names, "exp3, tuned")
    for label, instance, runs, rounds in cases:
        problem, options = instance.problem, {"runs": count(runs), "rounds": rounds, "seed": 100}
        barred = ["e2d", "thompson"] * problem.adversarial + ["average"] * (problem.contexts > 1)
        barred += ["scaled"] * (problem.stage().steps > 1)
        usable = [name for name in names if not any(word in name for word in barred)]
        found = online.compare(*instance, usable, **options)
        tuned = tuned_exp3(instance, **options | {"runs": count(min(runs, 12))})
        row(
            label,
            count(runs),
            *(score(found[name]) if name in found else "–" for name in names),
            score(tuned),
        )


def tuned(count):
    cases = [("auction", instances.auction(), 72, 2000)]
    for name, schedule in product(
        ("campaign", "negotiation"), ("stochastic", "steady", "adversarial")
    ):
        runs = (39 if schedule == "stochastic" else 12) if name == "campaign" else 8
        cases.append((f"{name}, {schedule}", instances.named(name, schedule), runs, 2000))
    regrets(cases, [name for name in LEARNERS if name != "exp3"], count)


def unseen(count):
    """No default was chosen with a look at any of these."""
    rng = np.random.default_rng(2027)
    auction = instances.auction(
        zip(rng.uniform(0.05, 0.7, 24), rng.uniform(0.05, 0.3, 24), strict=True), bids=16
    )
    prizes = online.bandit(rng.dirichlet(np.ones(6), (24, 7)), [-30, -5, 0, 10, 25, 70])
    longer = [campaign(np.sort(rng.uniform(0.1, 0.95, 2)), items=4) for _ in range(12)]
    sellers = [
        negotiation(*rng.uniform(0.05, [0.8, 0.9, 0.5]), prices=(0.2, 0.5, 0.6)) for _ in range(12)
    ]
    markets = [campaign(np.sort(rng.uniform(0.1, 0.95, 2))) for _ in range(4)]
    phases = rng.random((4, 3)).repeat(500, axis=0) ** 2
    cases = [
        ("auction, 24 rivals, 16 bids", auction, 24, 2000),
        ("the same, T = 200", auction, 48, 200),
        ("the same, T = 10,000", auction, 8, 10_000),
        ("bandit, rewards from −30 to 70", instances.Instance(prizes, range(24)), 24, 2000),
        ("campaign, 4 items", instances.episodic(longer), 12, 2000),
        ("negotiation, random sellers", instances.episodic(sellers), 12, 2000),
        ("campaign, adversarial", instances.episodic(markets, "adversarial"), 8, 2000),
        ("campaign, 4 phases, fractional", instances.episodic(markets, phases), 8, 2000),
        *(
            (name, instances.linear_rivals(ppenvs.make_game(name)), 12, 2000)
            for name in ("all_pay", "double_auction")
        ),
    ]
    regrets(cases, ["dig_dec", "dig_dec_average", "e2d", "thompson"], count)


def warm(count):
    header("Instance", "Runs", "Cold", "From 1,000 logged episodes")
    cases = {
        "auction": (instances.auction(), 24),
        "campaign, stochastic": (instances.named("campaign"), 13),
        "first_price": (instances.linear_rivals(ppenvs.make_game("first_price")), 12),
        "campaign, steady": (instances.named("campaign", "steady"), 8),
        "campaign, adversarial": (instances.named("campaign", "adversarial"), 8),
    }
    for label, (instance, runs) in cases.items():
        found = online.compare(*instance, ["dig_dec"], runs=count(runs), logged=1000, seed=200)
        row(label, count(runs), *map(score, found.values()))


def outside(count):
    header("Class", "Refuted in", "Dig-DEC", "`guard=False`", "UCB1")
    rng, game = np.random.default_rng(1), ppenvs.make_game("first_price")
    rivals = zip(rng.uniform(0, 0.9, 12), rng.uniform(0.03, 0.4, 12), strict=True)
    markets = [campaign(rates) for rates in rng.uniform(0.05, 0.95, (12, 2))]
    cases = {
        "auction": (instances.auction(), instances.auction(rivals).problem.likelihood),
        "20 random coin models": (
            coins(10, 20, 8, 0, 1),
            coins(11, 12, 8, 0, 1).problem.likelihood,
        ),
        "first_price": (
            instances.linear_rivals(game),
            rng.dirichlet(np.full(16, 0.2), (12, 1, 16)),
        ),
    }
    for schedule in "stochastic", "adversarial":
        truths = [EpisodicEnv(mdp, schedule) for mdp in markets]
        cases[f"campaign, {schedule}"] = instances.named("campaign", schedule), truths
    learners = {
        "guarded": online.DigDec,
        "bare": partial(online.DigDec, guard=False),
        "ucb1": online.UCB1,
    }
    for label, (instance, truths) in cases.items():
        found = online.compare(instance.problem, truths, learners, runs=count(12), seed=300)
        row(label, f"{found['guarded'].misspecified} of {count(12)}", *map(score, found.values()))


def timing(count):
    header("Class", "Infosets / atoms / arms", "First 50 rounds, ms", "2,000 rounds, ms")
    rates = [(0.2, 0.9), (0.5, 0.6), (0.7, 0.9), (0.1, 0.4)]
    cases = {
        "three_arm": instances.three_arm(),
        "auction": instances.auction(),
        "campaign, stochastic": instances.named("campaign"),
        "campaign, adversarial": instances.named("campaign", "adversarial"),
        "first_price, 16 types": instances.linear_rivals(ppenvs.make_game("first_price")),
        **{
            f"coins, {m} × {k}": coins(0, m, k, 0, 1)
            for m, k in [(192, 10), (768, 10), (3072, 10), (12, 160), (12, 640)]
        },
        "campaign, adversarial, 4 items": instances.episodic(
            [campaign(pair, 4) for pair in rates], "adversarial"
        ),
    }
    for label, (problem, truths) in cases.items():
        # A whole run of the largest class takes minutes, so it is timed only while it is slowest.
        horizons = (50,) if problem.members.size > 3500 else (50, 2000)
        learner = {"dig_dec": planning_for_2000}
        spent = [
            online.compare(problem, truths, learner, rounds=rounds, runs=count(2))
            for rounds in horizons
        ]
        times = [f"{1000 * found['dig_dec'].seconds:.2f}" for found in spent]
        sizes = f"{len(problem.members):,} / {problem.members.size:,} / {len(problem.stage().lows)}"
        row(label, sizes, *[*times, "–"][:2])


def planning_for_2000(problem, rounds, seed):
    usual = online.DigDec(problem)
    return online.DigDec(problem, rounds, seed, eta=usual.eta, tolerance=usual.tolerance)


if __name__ == "__main__":
    studies = {
        study.__name__: study
        for study in (values, separation, tuned, unseen, warm, outside, timing)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "studies", nargs="*", metavar="STUDY", help=f"of {', '.join(studies)} (default: all)"
    )
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    args = parser.parse_args()
    if unknown := set(args.studies) - set(studies):
        parser.error(f"unknown study {unknown.pop()!r}")
    for name in args.studies or studies:
        studies[name](lambda runs: max(2, round(runs * args.share)))
