"""How tight the certificate is, how often it is false, and how often it is withheld needlessly.

``python benchmarks/certificate.py [tightness] [advice] [hostile] [adaptive] [broken] [sound]
[paid]`` prints the tables of docs/results/certificate.md. All seven take about ten minutes.
"""

import sys
from collections import Counter
from unittest.mock import patch

import adaptive_logs
import broken_logs
import numpy as np
import sound_logs
from fresh_games import unseen
from markdown import print_table
from scipy.stats import gmean

import ppenvs
import pplearn
from pplearn.guarantees.assumptions import violation
from pplearn.guarantees.bounds import replayed
from pplearn.guarantees.bounds.matching import MatchingCertifier
from pplearn.guarantees.bounds.replayed import ReplayCertifier
from pplearn.guarantees.bounds.zero_sum import ZeroSumCertifier
from pplearn.guarantees.review import Review
from pplearn.task import Task

HOSTILE_LOGS = 200
HOSTILE_DELTA = 0.2  # large, so that a certificate which fails too often would show
ADAPTIVE_LOGS = 60
ROWS_A_CELL = {0.0: 2.5, 0.25: 25}  # by the noise, as a share of the rewards' span
BROKEN_LOGS = 60
SOUND_LOGS = {300: 100, 3000: 40, 100_000: 5}  # of each kind, by their number of episodes
PAID_LOGS = {300: 60, 3000: 30, 100_000: 5}
ROUNDING = 1e-9


def name(function):
    return function.__name__.replace("_", " ")


def is_false(certificate, value, exploitability=None):
    if certificate.trivial:
        return False
    if certificate.value_at_least > value + ROUNDING:
        return True
    bound = certificate.exploitability_at_most
    return bound is not None and bound < exploitability - ROUNDING


def duel(types=8, actions=8, noise=0.0):
    return ppenvs.make_game(
        "first_price", types=types, actions=actions, objective="relative", noise=noise
    )


def tightness():
    for noise in (0.0, 0.25, 0.5, 1.0):
        row = {"Rewards": f"noise ±{noise}" if noise else "deterministic"}
        for rows in (10**4, 10**5, 10**6):
            certificate = pplearn.fit(ppenvs.generate(duel(noise=noise), episodes=rows)).certificate
            bound = f"{certificate.exploitability_at_most:.3g}"
            row[f"{rows:,} rows"] = "trivial" if certificate.trivial else bound
        yield row


def advice_games():
    """The advice was tuned on the first five."""
    sizes = {"types": 6, "actions": 8}
    yield "first price", duel()
    for title in ("second_price", "all_pay", "lottery"):
        yield title.replace("_", " "), ppenvs.make_game(title, objective="relative", **sizes)
    yield "random", ppenvs.make_game("random", types=4, actions=10, seed=1)
    for title in ("common_value", "procurement", "final_offer"):
        yield title.replace("_", " "), ppenvs.make_game(title, objective="relative", **sizes)
    for title in ("war of attrition", "Cournot", "jamming", "raid", "price war, shuffled"):
        yield title, unseen.GAMES[title]()


def advice():
    ratios = {noise: [] for noise in ROWS_A_CELL}
    titles = {0.0: "Exact", 0.25: "Noisy"}
    for title, exact in advice_games():
        row = {"Game": title}
        for noise, density in ROWS_A_CELL.items():
            rewards = exact.reward_table()
            game = ppenvs.Game.from_tables(exact.prior, rewards, noise=noise * np.ptp(rewards))
            rows, path = int(float(f"{density * game.spec.cells:.1g}")), broken_logs.folder()
            uniform = pplearn.fit(ppenvs.generate(game, episodes=rows)).certificate
            behavior = pplearn.fit(ppenvs.generate(game, path, rows // 10)).next_behavior
            data = ppenvs.generate(game, path, rows - rows // 10, behavior, append=True)
            result = pplearn.fit(data)
            assert not is_false(result.certificate, *broken_logs.worst_case(game)(result.policy))
            before, after = (each.exploitability_at_most for each in (uniform, result.certificate))
            ratios[noise].append(before / after)
            row[titles[noise]] = f"{before:.3g} → {after:.3g} ({before / after:.1f}×)"
        yield row
    means = {titles[noise]: f"{gmean(each):.1f}×" for noise, each in ratios.items()}
    yield {"Game": "geometric mean"} | means


def coin_flips(game, rows, behavior, seed):
    """A log whose rewards are +1 or -1 with the right mean: the most noise that a range allows."""
    frame = ppenvs.generate(game, episodes=rows, behavior=behavior, seed=seed).to_pandas()
    draws = np.random.default_rng(seed).uniform(-1, 1, rows)
    frame["reward"] = np.where(draws < frame.reward_0, 1.0, -1.0)
    columns = {"actions": ["action_0", "action_1"], "types": ["type_0", "type_1"]}
    return ppenvs.import_log(frame, reward="reward", reward_range=(-1, 1), **columns)


def lucky_action(seed):
    """Seven actions are a little worse than the first, and so rare that one often looks better."""
    game = broken_logs.matrix_game(np.reshape([0.1] + [0.0] * 7, (8, 1)))
    return game, coin_flips(game, 4000, ([[[0.93] + [0.01] * 7]], None), seed)


def hidden_cell(seed):
    """A smooth game, except that one cell which the rival rarely plays is a disaster."""
    smooth = duel(types=3, actions=4)
    reward = smooth.reward_table()
    reward[0, 2, 0, 2, 3] = -1
    game = ppenvs.Game.from_tables(smooth.prior, reward)
    rival = np.tile([0.33, 0.33, 0.33, 0.01], (1, 3, 1))
    return game, ppenvs.generate(game, episodes=3000, behavior=(None, rival), seed=seed)


def rare_type(seed):
    """A type that one log in three misses, and at which everything is lost."""
    reward = np.reshape([1.0, 0.9, -1.0, -1.0], (1, 2, 1, 2, 1))
    game = ppenvs.Game.from_tables([[[0.998], [0.002]]], reward)
    return game, ppenvs.generate(game, episodes=500, seed=seed)


def random_table(seed):
    game = ppenvs.make_game("random", seed=seed, types=2, actions=3)
    return game, coin_flips(game, 20_000, None, seed)


def hostile():
    for make in (lucky_action, hidden_cell, rare_type, random_table):
        failed = trivial = 0
        for seed in range(HOSTILE_LOGS):
            game, data = make(seed)
            result = pplearn.fit(data, ("auto", "plug_in")[seed % 2], delta=HOSTILE_DELTA)
            trivial += result.certificate.trivial
            failed += is_false(result.certificate, *broken_logs.worst_case(game)(result.policy))
        yield {"Logs": name(make), "Runs": HOSTILE_LOGS, "Trivial": trivial, "Failed": int(failed)}


def adaptive():
    for make in adaptive_logs.KINDS:
        failed = trivial = 0
        for seed in range(ADAPTIVE_LOGS):
            game, data, method = make(seed)
            result = pplearn.fit(data, method, delta=HOSTILE_DELTA)
            trivial += result.certificate.trivial
            failed += is_false(result.certificate, *broken_logs.worst_case(game)(result.policy))
        yield {"Logs": name(make), "Runs": ADAPTIVE_LOGS, "Trivial": trivial, "Failed": int(failed)}


def outcomes(case):
    """What became of one broken log."""
    try:
        result = pplearn.fit(case.load(), case.method)
    except ValueError:
        return ["Stopped"]
    certificate, estimate = result.certificate, result.estimate
    value, *exploitability = np.atleast_1d(case.truth(result.policy))
    found = ["Withheld" if certificate.trivial else "Certified"]
    if is_false(certificate, value, *exploitability):
        found.append("False")
    if estimate:
        found.append("Estimated")
    if estimate and not estimate.low <= value <= estimate.high:
        found.append("Missed")
    return found


def broken(kinds=broken_logs.KINDS, logs=BROKEN_LOGS):
    columns = ("Stopped", "Withheld", "Certified", "False", "Estimated", "Missed")
    for kind in kinds:
        tally = Counter()
        for seed in range(logs):
            tally.update(outcomes(kind(np.random.default_rng(seed))))
        yield {"Logs": name(kind)} | {column: tally[column] for column in columns}


def false_alarm(kind, rows, seed):
    """Why the import, or any certifier that suits it, turns a sound log down. None if none does."""
    try:
        data = kind(np.random.default_rng([rows, seed]), rows)
    except ValueError as error:
        return str(error)
    assumes = (ReplayCertifier if data.provenance.rules else MatchingCertifier).assumes
    if data.zero_sum:
        assumes |= ZeroSumCertifier.assumes
    return violation(Review(Task(data, 0, 0.05, 0)), assumes)


def sound():
    for kind in sound_logs.KINDS:
        row = {"Logs": name(kind)}
        for rows, logs in SOUND_LOGS.items():
            alarms = [false_alarm(kind, rows, seed) for seed in range(logs)]
            row[f"{rows:,} episodes"] = f"{sum(map(bool, alarms))} of {logs}"
        yield row


def paid():
    """The mean bound on sound imports, as a share of the truth, without and with the payments."""
    markets = {
        "two bidders": broken_logs.AUCTION,
        "tenders of three": broken_logs.TENDER,
        "whole values to 5": broken_logs.SMALL,
    }
    for title, market in markets.items():
        row = {"Logs": title}
        for rows, logs in PAID_LOGS.items():
            shares = []
            for seed in range(logs):
                data = sound_logs.plain(market, np.random.default_rng([rows, seed]), rows)
                result = pplearn.fit(data, "best_response")
                if result.certificate.trivial:
                    continue
                with patch.object(replayed, "after_departures", lambda _, value, *rest: value):
                    unpaid = result.certifier.bounds(result.task.delta).value
                bounds = np.array([unpaid, result.certificate.value_at_least])
                shares.append(bounds / market.earned(result.policy))
            row[f"{rows:,} episodes"] = "{:.1%} → {:.1%}".format(*np.mean(shares, axis=0))
        yield row


if __name__ == "__main__":
    every_study = (tightness, advice, hostile, adaptive, broken, sound, paid)
    studies = {study.__name__: study for study in every_study}
    for study in sys.argv[1:] or studies:
        print_table(studies[study]())
