"""Mechanisms: their traits, and a new one as a contributor would add it."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from oracles import brute_q, random_policy

import ppenvs
from ppenvs.games.from_mechanism import MechanismFactory
from ppenvs.mechanisms import MECHANISMS, KnownRules, Mechanism, Outcome, make_mechanism
from ppenvs.mechanisms.one_item import FirstPrice, Lottery, SecondPrice

LEVELS = np.linspace(0, 1, 5)
ONE_PART = [name for name in MECHANISMS if not make_mechanism(name).bid_parts]


@pytest.mark.parametrize("name", ONE_PART)
def test_the_traits_are_true(name):
    mechanism = make_mechanism(name)
    players = mechanism.players or max(3, mechanism.fewest_players)
    value, *bids = np.ix_(*[LEVELS] * (1 + players))
    share, price, forfeit, _ = mechanism.outcome(0, bids)
    assert mechanism.losers_pay == np.any(forfeit)
    assert mechanism.pay_as_bid == np.all((price == bids[0]) | (share == 0))

    profit = KnownRules(name, {}).pay(0, [value] * players, bids)  # [value, own bid, rivals' bids]
    honest = profit[np.arange(5), np.arange(5)]
    assert mechanism.truthful == np.all(honest >= profit.max(axis=1) - 1e-12)
    if mechanism.overbidding_loses:
        overbids = bids[0] < value if mechanism.sells(0) else bids[0] > value
        assert np.all((profit <= honest[:, None].clip(0) + 1e-12) | ~overbids)


@pytest.mark.parametrize("name", ONE_PART)
def test_a_game_and_an_import_pay_alike(name):
    game = ppenvs.make_game(name, types=5, actions=5)
    mesh = np.ix_(*game.type_values, *game.action_values)
    types, bids = mesh[: game.players], mesh[game.players :]
    for seat in range(game.players):
        paid = KnownRules(name, {}).pay(seat, types, bids)
        np.testing.assert_allclose(game.reward_table(seat)[0] - paid, 0, atol=1e-12)


class SquaredLottery(Lottery):
    def outcome(self, seat, bids):
        total = sum(bid**2 + 1e-3 for bid in bids)
        return Outcome((bids[seat] ** 2 + 1e-3) / total, bids[seat], bids[seat])


class LowestPrice(FirstPrice):
    def outcome(self, seat, bids):
        lowest = np.minimum.reduce(np.broadcast_arrays(*bids))
        return super().outcome(seat, bids)._replace(price=lowest)


class HalfwayPrice(SecondPrice):
    def price(self, bid, best_rival):
        return (bid + super().price(bid, best_rival)) / 2


@pytest.mark.parametrize("kind", [SquaredLottery, LowestPrice, HalfwayPrice])
def test_a_subclass_inherits_no_shortcut_that_it_breaks(kind, monkeypatch):
    monkeypatch.setitem(MECHANISMS, "variant", kind)
    game = MechanismFactory("variant")(types=3, actions=5, players=3)
    assert not (kind.truthful or kind.pay_as_bid)

    value, *bids = np.ix_(game.type_values[0], *game.action_values)
    share, price, forfeit, _ = kind().outcome(0, bids)
    by_hand = share * (value - price) - (1 - share) * forfeit
    np.testing.assert_allclose(game.reward_table(0)[0, :, 0, 0], by_hand, atol=1e-12)

    rng = np.random.default_rng(0)
    policies = [random_policy(rng, game, seat) for seat in range(3)]
    expected = brute_q(game.prior, game.reward_table(0), policies, 0)
    np.testing.assert_allclose(game.payoff(0).q(0, policies), expected, atol=1e-12)


@dataclass(frozen=True)
class PayTheSpread(Mechanism):
    """Everyone wins, and pays the gap between its two rivals' bids."""

    players = 3

    def outcome(self, seat, bids):
        return Outcome(1.0, np.abs(bids[seat - 1] - bids[seat - 2]))


def test_an_imports_range_covers_rivals_who_differ(monkeypatch):
    monkeypatch.setitem(MECHANISMS, "spread", PayTheSpread)
    grids = (ppenvs.Grid([10, 20]),) * 3, (ppenvs.Grid([0, 5, 30]),) * 3
    spec = ppenvs.Spec(ppenvs.Grid([0]), *grids, ())
    rules = KnownRules("spread", {})
    assert rules.extremes(spec, 0) == pytest.approx((10 - 30, 20))
    with pytest.raises(ValueError, match="for 3 players, not 2"):
        rules.pay(0, [1.0, 1.0], [1.0, 1.0])


THIRD_PRICE = '''
from dataclasses import dataclass

import numpy as np

from ppenvs.mechanisms.base import Outcome, others
from ppenvs.mechanisms.one_item import OneItem, winning_share


@dataclass(frozen=True)
class ThirdPrice(OneItem):
    """The highest bid wins, and pays the third highest and a fee."""

    fee: float = 0.0
    fewest_players = 3

    def outcome(self, seat, bids):
        share, _ = winning_share(bids[seat], others(bids, seat))
        return Outcome(share, self.fee + np.sort(np.broadcast_arrays(*bids), axis=0)[-3])
'''

USING_IT = """
import gymnasium, numpy as np, pandas as pd, ppenvs, pplearn

game = ppenvs.make_game("new_price", types=5, actions=5, fee=0.125)
assert game.mean_reward([0, 4, 0, 0, 3, 2, 1]) == [1 - 0.25 - 0.125, 0, 0]
assert ppenvs.game_description("new_price").startswith("The highest bid wins")
assert 0 < pplearn.evaluate(game, None, opponents=[None, None]).efficiency < 1
gymnasium.make("ppenvs/NewPrice-v0").reset(seed=0)

rng = np.random.default_rng(0)
log = pd.DataFrame(rng.integers(1, 9, (600, 6)), columns=["v0", "v1", "v2", "b0", "b1", "b2"])
columns = {"types": ["v0", "v1", "v2"], "actions": ["b0", "b1", "b2"]}
data = ppenvs.import_log(log, **columns, rules="new_price", settings={"fee": 1})
alone = log.b0 > log[["b1", "b2"]].max(axis=1)
profit = log.v0 - 1 - log[["b1", "b2"]].min(axis=1)
assert (data.to_pandas().reward_0[alone] == profit[alone]).all()
policy = pplearn.fit(data, "best_response").policy
assert policy.probabilities(type=6) @ policy.action_values > 6  # overbidding pays here
"""


def test_a_new_mechanism_is_one_file_and_one_registry_line(tmp_path):
    package = shutil.copytree(Path(ppenvs.__file__).parent, tmp_path / "ppenvs")
    (package / "mechanisms/new_price.py").write_text(THIRD_PRICE)
    with open(package / "mechanisms/registry.py", "a") as registry:
        registry.write("from ppenvs.mechanisms.new_price import ThirdPrice\n")
        registry.write("MECHANISMS['new_price'] = ThirdPrice\n")
    subprocess.run([sys.executable, "-c", USING_IT], cwd=tmp_path, check=True)


def test_private_offers_keep_a_small_grid_and_hide_who_had_what():
    rules = KnownRules("double_auction", {})
    ours = np.arange(8.0)
    for theirs in ([1.0, 4.0] * 4, [2.0, 5.0] * 4):
        offered = rules.worth_offering([ours, np.array(theirs)], private=True)
        np.testing.assert_array_equal(np.unique(offered), ours)
