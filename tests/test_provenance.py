"""A dataset knows where each of its rows came from."""

import copy
import gc
import pickle
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import ppenvs
from ppenvs.data.provenance import Segment
from ppenvs.data.streams import Streams

V1 = Path(__file__).parent / "fixtures/v1"


def test_repeats_match_a_set_of_the_draws():
    rng = np.random.default_rng(0)
    for _ in range(100):
        ids, starts, lengths = rng.integers([0, 0, 1], [3, 12, 6], (rng.integers(1, 9), 3)).T
        streams = Streams.decode(Streams.merged(ids, starts, lengths).encode())
        draws = [
            (stream, position)
            for stream, start, length in zip(ids, starts, lengths, strict=True)
            for position in range(start, start + length)
        ]
        segment = Segment(len(draws))
        provenance = ppenvs.Provenance((segment,), streams)
        assert sorted(draws[row] for row in provenance.fresh_rows()) == sorted(set(draws))

        chosen = np.flatnonzero(rng.random(len(draws)) < 0.7)
        distinct = {draws[row] for row in chosen}
        if len(chosen):
            assert provenance.take(chosen).anonymous().repeated_rows == len(chosen) - len(distinct)
        if len(draws) > 2:
            assert provenance.slice(2, 9).repeated_rows == len(draws[2:9]) - len(set(draws[2:9]))


def test_stages_survive_every_view(tmp_path):
    game = ppenvs.make_game("first_price", types=80, actions=80)  # too large for the header
    truthful, reverse = np.eye(80)[None], np.eye(80)[None, ::-1]
    for table in (truthful, truthful.copy(), reverse, truthful):
        data = ppenvs.generate(game, tmp_path / "log", 100, (table, None), append=True)

    views = [data, data.anonymous(), data.save(tmp_path / "copy"), data.without_repeats()]
    for view in views:
        first, second, third = view.provenance.segments
        assert (first.rows, second.rows, third.rows) == (200, 100, 100)
        assert first.played_by == third.played_by != second.played_by
        assert not view.provenance.one_behavior
        assert view.head(200).provenance.one_behavior
        assert view.provenance.repeated_rows == 0
    sampled = data.sample(40)
    by_reverse = sampled.to_pandas().eval("type_0 != action_0").sum()
    assert sampled.provenance.segments[1].rows == by_reverse


def test_one_seed_under_two_behaviours_repeats_its_draws(duel, tmp_path):
    ppenvs.generate(duel, episodes=50).save(tmp_path)
    other = ppenvs.generate(duel, episodes=30, behavior=(np.eye(8)[None], None))
    data = other.save(tmp_path, append=True)
    assert data.provenance.repeated_rows == 30
    assert len(data.without_repeats()) == 50


def test_released_shards_fill_it_and_their_copies_show(tmp_path):
    assert ppenvs.load_dataset(V1 / "imported").provenance.rules.name == "first_price"
    folder = shutil.copytree(V1 / "generated", tmp_path / "log")
    data = ppenvs.load_dataset(folder)
    assert data.provenance.origins == {"generated"}
    assert data.provenance.repeated_rows == 0

    largest = max(data.sources, key=lambda shard: len(ppenvs.load_dataset(shard)))
    shutil.copy(largest, folder / "the same again.parquet")
    doubled = ppenvs.load_dataset(folder)
    assert doubled.provenance.repeated_rows == len(ppenvs.load_dataset(largest))
    assert doubled.without_repeats().to_pandas().equals(data.to_pandas())


def test_a_released_import_is_not_appended_to_itself(tmp_path):
    table = ppenvs.generate("first_price", episodes=200).to_pandas()
    columns = {"types": ["type_0", "type_1"], "actions": ["action_0", "action_1"]}
    data = ppenvs.import_log(table, **columns, rules="first_price")
    rows = data.to_arrow().replace_schema_metadata({"ppenvs": data.header.encode()})
    pq.write_table(rows, tmp_path / "part-000000-released.parquet")  # with no provenance
    with pytest.raises(ppenvs.DatasetError, match="already holds 200"):
        data.save(tmp_path, append=True)


def reachable(root):
    """Every object that ``root`` holds, leaving classes out."""
    found = {}
    waiting = [root]
    while waiting:
        item = waiting.pop()
        if id(item) not in found and not isinstance(item, type):
            found[id(item)] = item
            waiting += gc.get_referents(item)
    return found.values()


@pytest.mark.parametrize("on_disk", [True, False])
def test_an_anonymous_view_shares_the_counts_and_holds_no_way_back(duel, tmp_path, on_disk):
    data = ppenvs.generate(duel, tmp_path if on_disk else None, 100, seed=3)
    hidden = data.anonymous()
    assert hidden.counts() is data.counts()
    with pytest.raises(ValueError, match="read-only"):
        hidden.counts().visits[0] = 0

    for view in (hidden, hidden.head(100), copy.deepcopy(hidden)):
        assert view.to_pandas().equals(data.to_pandas())
        assert not next(view.batches()).schema.metadata
        assert not [item for item in reachable(view) if isinstance(item, ppenvs.Game | Path)]
        assert view.provenance.behaviors.isdisjoint(data.provenance.behaviors)
        assert view.provenance.streams.ids != data.provenance.streams.ids
    assert b"first_price" not in pickle.dumps(hidden)
    assert str(tmp_path).encode() not in pickle.dumps(hidden)


@pytest.mark.parametrize("rows", [[], [-1], [10], [0.5], [True]])
def test_rows_outside_the_log_cannot_be_taken(duel, rows):
    with pytest.raises(ValueError, match="from 0 to 9"):
        ppenvs.generate(duel, episodes=10).take(rows)
