"""The figures of docs/results/online.md: ``python benchmarks/online.py [STUDY ...]``.

``--share`` scales the number of runs. Times are CPU time on one thread.
"""

import argparse
from functools import partial

import numpy as np
from markdown import print_table

import ppenvs
from ppenvs.episodic import EpisodicEnv, campaign, negotiation
from pplearn import online
from pplearn.online import instances
from pplearn.online.simulation import LEARNERS

EXP3_RATES = (0.015, 0.05, 0.15, 0.5)  # about a factor of 3 apart, up from the textbook rate
MOST_EXP3_RUNS = 12  # each rate needs runs of its own
MOST_ATOMS_FOR_A_WHOLE_RUN = 3500  # past this, 2,000 rounds take minutes


def scaled(runs, share):
    """A share of the usual number of runs, with enough for a standard error."""
    return max(2, round(runs * share))


def score(runs):
    """The final regret and its standard error, to about three digits."""
    mean = runs.mean[-1]
    error = runs.error[-1]
    if abs(mean) + error < 1:
        return f"{mean:.2f} ± {error:.2f}"
    if mean < 100:
        return f"{mean:.1f} ± {error:.1f}"
    return f"{mean:.0f} ± {error:.0f}"


def coins(seed, models, arms):
    """A class of Bernoulli bandits with uniformly random means."""
    means = np.random.default_rng(seed).uniform(0, 1, (models, arms))
    likelihood = np.stack([1 - means, means], axis=-1)
    return instances.Instance(online.bandit(likelihood, [0, 1]), range(models))


def game_instance(name):
    return instances.linear_rivals(ppenvs.make_game(name))


def values(share):
    """The games' values at uniform ρ with no divergence."""
    schedules = {"three_arm": "stochastic", "auction": "stochastic", "campaign": "steady"}
    for name, schedule in schedules.items():
        problem = instances.named(name, schedule, rounds=100).problem
        row = {"Instance": name}
        gaps = []
        for eta in (0.1, 1, 10):
            found = online.dig_dec(problem, eta, "uniform", weight=0)
            row[f"η = {eta}"] = f"{found.value:.6f}"
            gaps.append(found.gap)
        yield row | {"Largest gap": f"{max(gaps):.0e}"}


def ordering(share):
    """Theorem 13 on random bandits, with both coefficients at the same random ρ."""
    rng = np.random.default_rng(0)
    margins = []
    gaps = []
    for _ in range(scaled(300, share)):
        models, arms, outcomes = rng.integers(2, 9, 3)
        likelihood = rng.dirichlet(np.full(outcomes, 0.5), (models, arms))
        problem = online.bandit(likelihood, np.linspace(0, 1, outcomes))
        eta = 10 ** rng.uniform(-2, 1)
        rho = rng.dirichlet(np.full(models, 0.3))
        dig = online.dig_dec(problem, eta, rho)
        optimistic = online.optimistic_dec(problem, eta, rho)
        margins.append((dig.upper - optimistic.lower) / eta)
        gaps += [dig.gap, optimistic.gap]
    yield {
        "Classes": len(margins),
        "Largest (dig-dec − o-dec) / η": f"{max(margins):.3f}",
        "Largest gap": f"{max(gaps):.0e}",
    }


def separation(share):
    """Theorem 14: constant regret against √T."""
    for rounds in 100, 400, 1600, 6400, 25600:
        instance = instances.three_arm(rounds)
        found = online.compare(*instance, ["dig_dec", "e2d"], rounds=rounds, runs=scaled(4, share))
        yield {
            "T": f"{rounds:,}",
            "Dig-DEC": score(found["dig_dec"]),
            "Optimistic E2D": score(found["e2d"]),
            "E2D / √T": f"{found['e2d'].mean[-1] / np.sqrt(rounds):.2f}",
        }


def can_play(name, problem):
    try:
        LEARNERS[name](problem)
    except ValueError:
        return False
    return True


def regret_row(label, instance, names, runs, share, rounds=2000):
    """Each learner's regret, and EXP3's at the best of a few rates on the very runs reported."""
    compare = partial(online.compare, *instance, rounds=rounds, seed=100)
    usable = [name for name in names if can_play(name, instance.problem)]
    found = compare(usable, runs=scaled(runs, share))
    row = {"Instance": label, "Runs": scaled(runs, share)}
    for name in names:
        row[name] = score(found[name]) if name in found else "–"

    rates = {str(rate): partial(online.EXP3, rate=rate) for rate in EXP3_RATES}
    by_rate = compare(rates, runs=scaled(min(runs, MOST_EXP3_RUNS), share))
    best = min(by_rate.values(), key=lambda result: result.mean[-1])
    return row | {"exp3, tuned": score(best)}


def unseen_cases():
    """Labels, instances, runs and rounds. No default was chosen with a look at any of them."""
    rng = np.random.default_rng(2027)
    means = rng.uniform(0.05, 0.7, 24)
    deviations = rng.uniform(0.05, 0.3, 24)
    auction = instances.auction(zip(means, deviations, strict=True), bids=16)
    prizes = online.bandit(rng.dirichlet(np.ones(6), (24, 7)), [-30, -5, 0, 10, 25, 70])
    longer = [campaign(rates, items=4) for rates in np.sort(rng.uniform(0.1, 0.95, (12, 2)))]
    tempers = rng.uniform(0.05, [0.8, 0.9, 0.5], (12, 3))
    sellers = [negotiation(*temper, prices=(0.2, 0.5, 0.6)) for temper in tempers]
    markets = [campaign(rates) for rates in np.sort(rng.uniform(0.1, 0.95, (4, 2)))]
    phases = rng.random((4, 3)).repeat(500, axis=0) ** 2
    return [
        ("auction, 24 rivals, 16 bids", auction, 24, 2000),
        ("the same, T = 200", auction, 48, 200),
        ("the same, T = 10,000", auction, 8, 10_000),
        ("bandit, rewards from −30 to 70", instances.Instance(prizes, range(24)), 24, 2000),
        ("campaign, 4 items", instances.episodic(longer), 12, 2000),
        ("negotiation, random sellers", instances.episodic(sellers), 12, 2000),
        ("campaign, adversarial", instances.episodic(markets, "adversarial"), 8, 2000),
        ("campaign, 4 phases, fractional", instances.episodic(markets, phases), 8, 2000),
        ("all_pay", game_instance("all_pay"), 12, 2000),
        ("double_auction", game_instance("double_auction"), 12, 2000),
    ]


def regret(share):
    """Every learner on every instance that it can play."""
    names = [name for name in LEARNERS if name != "exp3"]
    for label, instance, runs, rounds in unseen_cases():
        yield regret_row(label, instance, names, runs, share, rounds)


def warm(share):
    """Dig-DEC with and without a log."""
    for label, instance, usual_runs, rounds in unseen_cases():
        if rounds != 2000:
            continue
        runs = scaled(usual_runs, share)
        found = online.compare(*instance, ["dig_dec"], runs=runs, logged=1000, seed=200)
        yield {
            "Instance": label,
            "Runs": runs,
            "Cold": score(found["dig_dec"]),
            "From 1,000 logged episodes": score(found["dig_dec_warm"]),
        }


def outside(share):
    """Truths that are drawn from outside the class."""
    rng = np.random.default_rng(1)
    means = rng.uniform(0, 0.9, 12)
    deviations = rng.uniform(0.03, 0.4, 12)
    other_auctions = instances.auction(zip(means, deviations, strict=True))
    markets = [campaign(rates) for rates in rng.uniform(0.05, 0.95, (12, 2))]
    random_rivals = rng.dirichlet(np.full(16, 0.2), (12, 1, 16))
    cases = [
        ("auction", instances.auction(), other_auctions.problem.likelihood),
        ("20 random coin models", coins(10, 20, 8), coins(11, 12, 8).problem.likelihood),
        ("first_price", game_instance("first_price"), random_rivals),
    ]
    for schedule in "stochastic", "adversarial":
        truths = [EpisodicEnv(mdp, schedule) for mdp in markets]
        cases.append((f"campaign, {schedule}", instances.named("campaign", schedule), truths))
    learners = {
        "Dig-DEC": online.DigDec,
        "`guard=False`": partial(online.DigDec, guard=False),
        "UCB1": online.UCB1,
    }
    runs = scaled(12, share)
    for label, instance, truths in cases:
        found = online.compare(instance.problem, truths, learners, runs=runs, seed=300)
        row = {"Class": label, "Refuted in": f"{found['Dig-DEC'].misspecified} of {runs}"}
        yield row | {name: score(result) for name, result in found.items()}


def planning_for_2000(problem, rounds, seed):
    """Dig-DEC with the settings of 2,000 rounds, however many it plays."""
    usual = online.DigDec(problem, 2000)
    return online.DigDec(problem, rounds, seed, eta=usual.eta, tolerance=usual.tolerance)


def milliseconds(instance, rounds, share):
    learners = {"dig_dec": planning_for_2000}
    found = online.compare(*instance, learners, rounds=rounds, runs=scaled(2, share))
    return f"{1000 * found['dig_dec'].seconds:.2f}"


def timing(share):
    """The time of a round, as the class grows."""
    cases = {
        "three_arm": instances.three_arm(),
        "auction": instances.auction(),
        "campaign, stochastic": instances.named("campaign"),
        "campaign, adversarial": instances.named("campaign", "adversarial"),
        "first_price, 16 types": game_instance("first_price"),
    }
    for models, arms in (192, 10), (768, 10), (3072, 10), (12, 160), (12, 640):
        cases[f"coins, {models} × {arms}"] = coins(0, models, arms)
    win_rates = [(0.2, 0.9), (0.5, 0.6), (0.7, 0.9), (0.1, 0.4)]
    longer = [campaign(pair, items=4) for pair in win_rates]
    cases["campaign, adversarial, 4 items"] = instances.episodic(longer, "adversarial")

    for label, instance in cases.items():
        members = instance.problem.members
        arms = instance.problem.stage().arms
        is_quick = members.size <= MOST_ATOMS_FOR_A_WHOLE_RUN
        yield {
            "Class": label,
            "Infosets / atoms / arms": f"{len(members):,} / {members.size:,} / {arms}",
            "First 50 rounds, ms": milliseconds(instance, 50, share),
            "2,000 rounds, ms": milliseconds(instance, 2000, share) if is_quick else "–",
        }


def main():
    functions = (values, ordering, separation, regret, warm, outside, timing)
    studies = {study.__name__: study for study in functions}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "studies", nargs="*", metavar="STUDY", help=f"of {', '.join(studies)} (default: all)"
    )
    parser.add_argument("--share", type=float, default=1.0, help="of the usual number of runs")
    args = parser.parse_args()
    for name in args.studies:
        if name not in studies:
            parser.error(f"unknown study {name!r}")
    for name in args.studies or studies:
        print_table(studies[name](args.share))


if __name__ == "__main__":
    main()
