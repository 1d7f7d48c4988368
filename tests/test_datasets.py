import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from oracles import random_policy, random_tables
from scipy.stats import chisquare

import ppenvs

COLUMNS = ["context", "type_0", "type_1", "action_0", "action_1", "reward_0", "reward_1"]


def play(env, episodes):
    rewards = []
    for episode in range(episodes):
        env.reset()
        rewards.append(env.step(dict.fromkeys(env.agents, episode % 8))[1]["bidder_0"])
    return rewards


def test_generated_rows_follow_the_game_and_the_behaviour(tmp_path):
    game = ppenvs.make_game("all_pay", types=3, actions=3, contexts=2, correlation=0.5)
    rng = np.random.default_rng(0)
    profiles = [
        (weight, [random_policy(rng, game, seat) for seat in (0, 1)]) for weight in (0.3, 0.7)
    ]
    data = ppenvs.generate(game, tmp_path, episodes=300_000, behavior=profiles, seed=1)
    frame = pd.read_parquet(tmp_path)
    assert list(frame) == COLUMNS
    pd.testing.assert_frame_equal(frame, data.to_pandas())
    cells = tuple(frame[COLUMNS[:5]].to_numpy().T)
    np.testing.assert_array_equal(frame.reward_1, game.reward_table(1)[cells])
    density = sum(
        w * np.einsum("cxy,cxa,cyb->cxyab", game.prior, *profile) for w, profile in profiles
    ).ravel()
    seen = np.bincount(np.ravel_multi_index(cells, game.spec.shape), minlength=density.size)
    assert chisquare(seen, density * len(frame)).pvalue > 1e-4
    assert frame.equals(
        ppenvs.generate(game, episodes=300_000, behavior=profiles, seed=1).to_pandas()
    )


@pytest.mark.parametrize(
    "arguments", [{"types": 3}, {"types": 200}, {"players": 12}, {"features": 8}], ids=str
)
def test_counts_match_pandas(arguments, tmp_path):
    game = ppenvs.make_game("first_price", noise=0.1, **arguments)
    ppenvs.generate(game, tmp_path, episodes=3000)
    data = ppenvs.generate(game, tmp_path, episodes=3000, append=True)
    frame, counts = data.to_pandas(), data.counts()
    grouped = frame.groupby(list(frame)[: 1 + 2 * game.players]).reward_1
    assert not frame.duplicated().any()
    np.testing.assert_array_equal(np.transpose(counts.codes), grouped.size().index.to_frame())
    np.testing.assert_array_equal(counts.visits, grouped.size())
    np.testing.assert_allclose(counts.mean(1), grouped.mean())
    np.testing.assert_allclose(counts.scatter(1), grouped.var(ddof=0) * grouped.size(), atol=1e-12)


def test_a_dataset_rebuilds_its_game(tmp_path):
    tables = ppenvs.Game.from_tables(
        *random_tables(np.random.default_rng(0), (2, 2, 3, 4, 2)), noise=0.1
    )
    for index, game in enumerate([tables, ppenvs.make_game("procurement", budget=0.8, contexts=2)]):
        ppenvs.generate(game, tmp_path / f"a{index}", episodes=10)
        rebuilt = ppenvs.load_dataset(tmp_path / f"a{index}").save(tmp_path / f"b{index}").game()
        assert rebuilt.spec == game.spec
        np.testing.assert_array_equal(rebuilt.reward_table(1), game.reward_table(1))
        np.testing.assert_array_equal(rebuilt.prior, game.prior)
    with pytest.raises(ValueError, match="does not name a game"):
        ppenvs.load_dataset(tmp_path / "a1").anonymous().game()


def test_nothing_is_overwritten_or_mixed_unless_asked(duel, tmp_path):
    other = ppenvs.make_game(
        "first_price", types=8, actions=8, objective="relative", correlation=0.2
    )
    late = ppenvs.ParquetLogger(ppenvs.parallel_env(other), tmp_path)
    ppenvs.generate(duel, tmp_path, episodes=10)
    with pytest.raises(ValueError, match="already holds"):
        ppenvs.generate(duel, tmp_path, episodes=10)
    with pytest.raises(ValueError, match="already holds"):
        ppenvs.ParquetLogger(ppenvs.parallel_env(duel), tmp_path)
    with pytest.raises(ValueError, match="another game"):
        ppenvs.generate(other, tmp_path, episodes=10, append=True)
    play(late, 1)
    with pytest.raises(ValueError, match="another game"):
        late.close()
    assert len(ppenvs.load_dataset(tmp_path)) == 10
    assert len(ppenvs.generate(other, tmp_path, episodes=7, overwrite=True)) == 7
    late.close()  # the refused row was kept, and now it belongs
    assert len(ppenvs.load_dataset(tmp_path)) == 8


def test_a_full_disk_leaves_the_old_dataset(duel, tmp_path, monkeypatch):
    ppenvs.generate(duel, tmp_path, episodes=10)
    before = sorted(tmp_path.iterdir())

    def full(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        ppenvs.generate(duel, tmp_path, episodes=20, overwrite=True)
    assert sorted(tmp_path.iterdir()) == before


def test_a_killed_writer_leaves_only_whole_shards(tmp_path):
    script = "import ppenvs, sys; ppenvs.generate('first_price', sys.argv[1], episodes=2 * 10**8)"
    with subprocess.Popen([sys.executable, "-c", script, tmp_path]) as process:
        while process.poll() is None and not list(tmp_path.glob("*.parquet")):
            time.sleep(0.01)
        process.kill()
    with pytest.warns(UserWarning, match="incomplete: it is missing .* of the 200,000,000"):
        data = ppenvs.load_dataset(tmp_path)
    assert data.counts().rows == len(pd.read_parquet(tmp_path, columns=["context"]))
    assert len(data) % 2**20 == 0


def rewritten(change):
    def damage(shard):
        table = pq.read_table(shard)
        pq.write_table(change(table), shard)

    return damage


def newer(table):
    header = json.loads(table.schema.metadata[b"ppenvs"]) | {"format": 3}
    return table.replace_schema_metadata({"ppenvs": json.dumps(header)})


def flipped(shard):
    content = bytearray(shard.read_bytes())
    column = pq.read_metadata(shard).row_group(0).column(1)
    content[column.dictionary_page_offset + column.total_compressed_size - 5] ^= 0xFF
    shard.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda shard: shard.write_bytes(shard.read_bytes()[:-40]), "not a readable"),
        (lambda shard: shard.write_bytes(b""), "not a readable"),
        (flipped, "CRC"),
        (rewritten(lambda table: table.replace_schema_metadata()), "did not write"),
        (rewritten(newer), "newer"),
        (rewritten(lambda table: table.drop_columns("type_1")), "lacks the column"),
        (rewritten(lambda table: table.set_column(5, "reward_0", [[np.nan] * len(table)])), "nan"),
        (rewritten(lambda table: table.set_column(1, "type_0", [[8] * len(table)])), "outside"),
    ],
)
def test_a_bad_shard_is_named(duel, tmp_path, damage, cause):
    ppenvs.generate(duel, tmp_path, episodes=1000)
    (shard,) = tmp_path.glob("*.parquet")
    damage(shard)
    with pytest.raises(ValueError, match=f"{shard.name}.*{cause}"):
        ppenvs.load_dataset(tmp_path).counts()


def test_a_missing_or_empty_dataset(tmp_path):
    with pytest.raises(OSError, match="no dataset"):
        ppenvs.load_dataset(tmp_path / "absent")
    with pytest.raises(ValueError, match="no rows"):
        ppenvs.load_dataset(tmp_path)


def test_a_behavior_given_by_name_says_what_to_pass():
    with pytest.raises(ValueError, match=r"behavior=pplearn.solve\(game\).policies"):
        ppenvs.generate("first_price", behavior="equilibrium")
