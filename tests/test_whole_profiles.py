"""Learners that return every seat's policy, and the policies and certificates of a sweep."""

import shutil
from types import SimpleNamespace

import numpy as np
import pytest

import ppenvs
import pplearn


def clones(data):
    return [pplearn.fit(data, "cloning", seat) for seat in range(data.spec.players)]


FORMS = {
    "results": clones,
    "policies": lambda data: tuple(result.policy for result in clones(data)),
    "stack": lambda data: np.stack([result.policy.table for result in clones(data)]),
    "lists": lambda data: [result.policy.table.tolist() for result in clones(data)],
    "by seat": lambda data: dict(reversed(list(enumerate(clones(data))))),
    "solution": lambda data: SimpleNamespace(policies=clones(data)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["first_price", "kuhn"])
def test_a_learner_of_every_seat_runs_once(name, form):
    data = ppenvs.generate(name, episodes=200)
    calls = []

    def learner(rows, player, seed):
        calls.append(player)
        return FORMS[form](rows)

    second = pplearn.fit(data, learner, player=1)
    results = [second.for_player(0), second]
    assert calls == [1]
    for result, expected in zip(results, clones(data), strict=True):
        assert result.policy.player == expected.policy.player
        assert result.policy.table == pytest.approx(expected.policy.table)


def test_one_table_as_nested_lists_is_one_seats_and_a_short_list_is_refused():
    game = ppenvs.make_game("first_price", types=2, actions=2, contexts=2)
    data = ppenvs.generate(game, episodes=20)
    tables = np.eye(2)[np.array([[[0, 0], [1, 1]], [[1, 0], [0, 1]]])]
    result = pplearn.fit(data, lambda rows, player, seed: tables[player].tolist())
    assert (result.policy.table == tables[0]).all()
    assert (result.for_player(1).policy.table == tables[1]).all()
    for answer in ([tables[0]], [tables[0], None], {"bidder_0": tables[0]}):
        with pytest.raises(ValueError, match="seats"):
            pplearn.fit(data, lambda rows, player, seed, answer=answer: answer)


def test_a_sweep_keeps_what_it_scored(tmp_path):
    games = {
        "auction": ppenvs.make_game("first_price", players=3, types=3, actions=3),
        "poker": ppenvs.make_game("kuhn"),
    }
    logs = {name: ppenvs.generate(game, tmp_path / name, 3000) for name, game in games.items()}

    def self_play(data, player, seed):
        if player:
            raise AssertionError("it was run again for another seat")
        odds = np.random.default_rng(seed).dirichlet(np.ones(len(data.spec.actions[0])))
        return [lambda observation: odds] * data.spec.players

    def sweep(**options):
        return pplearn.benchmark(logs, self_play, 3000, 1, tmp_path / "out", workers=1, **options)

    full = sweep()
    assert full.results.error.isna().all()
    auction, poker = full.results.itertuples()
    profile = list(full.policies(auction.Index).values())
    assert pplearn.nash_conv(games["auction"], profile) == pytest.approx(auction.score)
    assert list(full.certificates(auction.Index)) == [0, 1, 2]

    (policy,) = full.policies(poker.Index).values()
    assert pplearn.evaluate(games["poker"], policy).exploitability == pytest.approx(poker.score)
    certificate = pplearn.fit(logs["poker"], self_play).certificate
    assert full.certificates(poker.Index) == {0: certificate}
    assert poker.score <= poker.exploitability_at_most == certificate.exploitability_at_most
    with pytest.raises(ValueError, match="made for the game first_price"):
        pplearn.nash_conv(ppenvs.make_game("all_pay", players=3, types=3, actions=3), profile)

    shutil.rmtree(full.folder / poker.saved)
    with pytest.raises(ValueError, match="changed or deleted"):
        full.policies(poker.Index)
    assert sweep(scores_only=True).reused == 2
    again = sweep()
    assert again.reused == 1
    assert again.results.saved.equals(full.results.saved)
