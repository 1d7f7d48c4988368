"""Mechanisms whose bids or values have several parts, as the rules of an imported log."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import ppenvs
import pplearn
from pplearn.cli import main
from pplearn.models.profit.type_priors import vector_prior

BIDS = ["bid1_a", "bid2_a", "bid1_b", "bid2_b"]
VALUES = ["value1_a", "value2_a", "value1_b", "value2_b"]
GAMES = [
    ("multi_unit", {"values": "diminishing"}, {}),
    ("multi_unit", {"players": 3}, {"pricing": "uniform"}),
    ("split_award", {}, {"half_cost": 0.4}),
]


def two_units(episodes=2000):
    rng = np.random.default_rng(2)
    values = -np.sort(-rng.integers(0, 7, (episodes, 2, 2)))
    bids = -np.sort(-rng.integers(0, values + 1))
    cells = np.hstack([bids.reshape(-1, 4), values.reshape(-1, 4)])
    return pd.DataFrame(cells, columns=BIDS + VALUES)


def by_hand(values, own, rival):
    """Two units at their own bids, on average over the order that settles ties."""
    profit = 0.0
    for ours, theirs in permutations(range(2)):
        offers = [(-bid, ours, value - bid) for bid, value in zip(own, values, strict=True)]
        offers += [(-bid, theirs, 0) for bid in rival]
        profit += sum(offer[2] for offer in sorted(offers, key=lambda offer: offer[:2])[:2]) / 2
    return profit


def bid_at(policy, values):
    return policy.action_values[policy.probabilities(type=values).argmax()]


def long_table(game, data):
    rows, seats = data.to_arrow(), []
    for seat in range(game.players):
        columns = {"sale": np.arange(len(data)), "firm": f"firm {seat}"}
        for role, grids in (("type", game.spec.types), ("action", game.spec.actions)):
            parts = grids[seat].features(np.asarray(rows[f"{role}_{seat}"])).T
            columns |= {f"{role}{part}": amounts for part, amounts in enumerate(parts)}
        seats.append(pd.DataFrame(columns))
    return pd.concat(seats).sample(frac=1, random_state=0).sort_values("sale", kind="stable")


@pytest.mark.parametrize(("name", "options", "settings"), GAMES)
def test_a_log_of_the_suites_game_gives_its_grids_rewards_and_equilibrium(name, options, settings):
    game = ppenvs.make_game(name, contexts=1, types=4, actions=4, **options, **settings)
    played = ppenvs.generate(game, episodes=6000, seed=0)
    table = long_table(game, played)
    data = ppenvs.import_log(
        table,
        list(table.filter(like="action")),
        list(table.filter(like="type")),
        episode="sale",
        player="firm",
        rules=name,
        settings=settings,
    )
    assert np.allclose(data.spec.actions[0].values, game.spec.actions[0].values)
    assert np.allclose(data.spec.types[0].values, game.spec.types[0].values)
    ours, theirs = data.to_arrow(), played.to_arrow()
    paid = game.rules(
        0,
        [grid.raw(np.asarray(theirs[f"type_{s}"])) for s, grid in enumerate(game.spec.types)],
        [grid.raw(np.asarray(theirs[f"action_{s}"])) for s, grid in enumerate(game.spec.actions)],
    )
    assert np.allclose(ours["reward_1"], paid[1])
    table = pplearn.fit(data).policy.table
    assert pplearn.nash_conv(game, [table] * game.players) < 0.01


def test_the_best_response_and_its_certificate_agree_with_brute_force():
    table = two_units()
    data = ppenvs.import_log(table, BIDS, VALUES, rules="multi_unit")
    paid = [by_hand(row[4:6], row[:2], row[2:4]) for row in table.to_numpy()]
    assert np.allclose(data.to_arrow()["reward_0"], paid)

    result = pplearn.fit(data, method="best_response")
    rivals = table[BIDS[2:]].value_counts(normalize=True)

    def mean(values, bid):
        return sum(chance * by_hand(values, bid, rival) for rival, chance in rivals.items())

    earned = best = 0.0
    for values, chance in table[VALUES[:2]].value_counts(normalize=True).items():
        earned += chance * mean(values, bid_at(result.policy, values))
        best += chance * max(mean(values, bid) for bid in data.spec.actions[0].values)
    assert earned > 0.99 * best
    assert 0.8 * earned < result.certificate.value_at_least < earned
    assert result.estimate.low < earned < result.estimate.high


def test_the_command_imports_fits_and_reports(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    two_units(500).to_csv("sales.csv", index=False)
    columns = ["--actions", *BIDS, "--types", *VALUES, "--action-values", "0,1,2,3,4,5,6,7"]
    assert not main(["import", "sales.csv", *columns, "--rules", "multi_unit"])
    assert "36 actions from (0, 0) to (7, 7)" in " ".join(capsys.readouterr().out.split())
    assert not main(["fit", "sales-data", "--player", "1", "--report", "report.html"])
    assert "bid1 b / bid2 b" in capsys.readouterr().out
    assert "multi_unit" in (tmp_path / "report.html").read_text()


@dataclass(frozen=True)
class Shops(ppenvs.Mechanism):
    players = 2
    bid_parts = value_parts = ("left", "right")

    def outcome(self, seat, bids):
        pairs = zip(bids[seat], bids[1 - seat], strict=True)
        return ppenvs.Outcome(tuple((1 + np.sign(a - b)) / 2 for a, b in pairs), bids[seat])


def test_a_users_mechanism_is_offered_every_combination(monkeypatch):
    monkeypatch.setitem(ppenvs.mechanisms.MECHANISMS, "shops", Shops)
    table = two_units().assign(bid1_b=2, bid2_b=0)
    data = ppenvs.import_log(table, BIDS, VALUES, rules=Shops, symmetric=False)
    assert len(data.spec.actions[0]) == table.bid1_a.nunique() * table.bid2_a.nunique()
    policy = pplearn.fit(data, method="best_response").policy
    assert list(bid_at(policy, (6, 5))) == [3, 1]


def test_a_ranking_is_dealt_with_each_players_parts_together():
    table = two_units()
    behind = table[BIDS[:2]].sum(axis=1) < table[BIDS[2:]].sum(axis=1)
    table.loc[behind] = table.loc[behind].to_numpy()[:, [2, 3, 0, 1, 6, 7, 4, 5]]
    data = ppenvs.import_log(table, BIDS, VALUES, rules="multi_unit", symmetric=True)
    assert data.provenance.imports[0].ranked_seats
    rows = data.to_arrow()
    cells = table.to_numpy()
    total = sum(by_hand(r[4:6], r[:2], r[2:4]) + by_hand(r[6:], r[2:4], r[:2]) for r in cells)
    assert np.sum(rows["reward_0"]) + np.sum(rows["reward_1"]) == pytest.approx(total)


def test_a_type_of_one_number_may_be_binned():
    rng = np.random.default_rng(1)
    table = two_units().assign(a=rng.uniform(3, 9, 2000), b=rng.uniform(3, 9, 2000))
    data = ppenvs.import_log(table, BIDS, ["a", "b"], rules="multi_unit", bins=8)
    paid = [by_hand([row[8]] * 2, row[:2], row[2:4]) for row in table.to_numpy()]
    assert np.allclose(data.to_arrow()["reward_0"], paid)
    for method in ("auto", "best_response"):
        result = pplearn.fit(data, method=method)
        assert 0 < result.certificate.value_at_least < result.estimate.value


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"actions": BIDS[:3]}, "needs 2 column"),
        ({"types": VALUES[:3]}, "types needs 1 or 2"),
        ({"actions": sorted(BIDS)}, "rises"),
        (
            {"rules": "split_award", "actions": ["half_a", "whole_a"] * 2, "types": ["a", "b"]},
            "'half_a' in the place of the part 'whole'",
        ),
        ({"bins": 3}, "cannot be binned"),
        ({"bins": {"bid2_b": 3}}, "cannot be binned"),
        ({"objective": "relative"}, "profit objective"),
        ({"action_values": [0, 1, 2]}, "action_values lacks"),
    ],
)
def test_what_cannot_be_imported_is_refused(changes, message):
    arguments = {"actions": BIDS, "types": VALUES, "rules": "multi_unit"} | changes
    with pytest.raises(ValueError, match=message):
        ppenvs.import_log(two_units(200), **arguments)


@pytest.mark.parametrize("shared", [0.0, 0.6])
def test_many_types_of_several_parts_are_a_mixture_that_foretells_the_rivals(shared):
    def draw(count):
        mixed = shared * rng.random((count, 1, 1)) + (1 - shared) * rng.random((count, 2, 2))
        return -np.sort(-np.rint(14 * mixed))

    rng = np.random.default_rng(0)
    values = draw(4000).reshape(-1, 4)
    table = pd.DataFrame(np.hstack([values // 2, values]), columns=BIDS + VALUES)
    data = ppenvs.import_log(table, BIDS, VALUES, rules="multi_unit")
    joint, totals = vector_prior(data.counts(), True).table()[0], data.type_values[0].sum(axis=1)
    deviations = totals - joint.sum(axis=1) @ totals
    learned = deviations @ joint @ deviations / (joint.sum(axis=1) @ deviations**2)
    assert learned == pytest.approx(np.corrcoef(draw(10**5).sum(axis=2).T)[0, 1], abs=0.06)
