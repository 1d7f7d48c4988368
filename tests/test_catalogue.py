import dataclasses
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from oracles import lp_value, worst_case

import ppenvs
from ppenvs.catalog.cache import content_hash
from ppenvs.catalog.entries import ENTRIES
from ppenvs.catalog.standard import RECIPES, TIERS, StandardEntry
from pplearn.report.cards import card, card_files

EXPERT = "first_price/relative-8x8-expert-v0"
CARDS = Path(__file__).parents[1] / "datasets"


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PPLEARN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_the_cards_are_current():
    stored = {
        path.relative_to(CARDS).as_posix(): path.read_text("utf-8") for path in CARDS.rglob("*.md")
    }
    assert stored == card_files(), "run python datasets/build.py"
    assert len({entry.hash for entry in ENTRIES.values()}) == len(ENTRIES)
    assert len(ppenvs.dataset_ids()) == 78


@pytest.mark.parametrize("index", range(len(RECIPES)))
def test_each_recipe_reproduces_its_rows(index):
    """One tier of each; ``python datasets/build.py --check`` rebuilds them all."""
    entry = StandardEntry(RECIPES[index], list(TIERS)[index % len(TIERS)])
    data = ppenvs.load_dataset(entry.id)  # which raises unless the hash matches
    assert len(data) == 10**6
    assert data.game().spec == entry.recipe.build().spec


@pytest.mark.parametrize(
    "recipe", [r for r in RECIPES if r.size == 8 and r.build().zero_sum], ids=lambda r: r.stem
)
def test_the_tiers_are_what_they_say(recipe):
    game, cards = recipe.build(), {tier: card(StandardEntry(recipe, tier)) for tier in TIERS}
    ((_, (expert, _)),) = StandardEntry(recipe, "expert").behavior()
    value = lp_value(game.prior, game.reward_table())
    assert worst_case(game.prior, game.reward_table(), expert) == pytest.approx(value, abs=1e-7)
    assert cards["expert"]["game_value"] == pytest.approx(value, rel=1e-3, abs=1e-7)
    assert (
        0.48
        < cards["medium"]["behaviour_nash_conv"] / cards["random"]["behaviour_nash_conv"]
        < 0.501
    )
    # A pure action against a deviation is logged with probability 1/A² by uniform play,
    # and 1/2A by unilateral play.
    assert [cards[tier]["concentrability"] for tier in ("random", "unilateral", "narrow")] == [
        64,
        16,
        np.inf,
    ]


def test_a_unilateral_log_has_an_expert_in_every_episode():
    ((_, experts),) = ENTRIES[EXPERT].behavior()
    rows = ppenvs.load_dataset(EXPERT.replace("expert", "unilateral")).head(20_000).to_pandas()
    follows = [experts[i][0, rows[f"type_{i}"], rows[f"action_{i}"]] > 0 for i in (0, 1)]
    assert (follows[0] | follows[1]).all()
    assert [0.5 < each.mean() < 0.65 for each in follows] == [True, True]


def test_the_hash_ignores_shards_and_last_places_but_nothing_else():
    data = ppenvs.generate("final_offer", episodes=5000)
    rows = data.to_pandas()

    def hashed(*frames):
        return content_hash(
            ppenvs.Dataset(data.header, [pa.Table.from_pandas(frame) for frame in frames])
        )

    assert hashed(rows[:77], rows[77:]) == content_hash(data)
    assert hashed(rows.assign(reward_0=np.nextafter(rows.reward_0, 2))) == content_hash(data)
    changed = [rows.assign(**{name: rows[name] + (rows.index == 9)}) for name in rows]
    others = [
        rows[::-1],
        rows[1:],
        rows.assign(reward_1=rows.reward_1 + 2e-6 * (rows.index == 9)),
        *changed,
    ]
    assert content_hash(data) not in map(hashed, others)


def test_processes_that_ask_at_once_share_one_build(cache):
    script = f"import ppenvs; print(ppenvs.load_dataset({EXPERT!r}).sources)"
    askers = [
        subprocess.Popen([sys.executable, "-Werror", "-c", script], stdout=subprocess.PIPE)
        for _ in range(3)
    ]
    assert len({asker.communicate()[0] for asker in askers}) == 1  # each build names its shard anew
    assert [asker.returncode for asker in askers] == [0, 0, 0]
    assert len(pd.read_parquet(cache / "datasets" / EXPERT)) == 10**6


@pytest.mark.parametrize("damage", ["flip", "cut", "delete", "swap"])
def test_a_damaged_cache_is_noticed_and_built_again(cache, damage):
    data = ppenvs.load_dataset(EXPERT)
    (shard,), first = data.sources, data.head(100).to_pandas()
    content = bytearray(shard.read_bytes())
    content[len(content) // 2] ^= 1
    shard.unlink()
    if damage == "swap":  # a sound dataset of the same game, with other rows
        ppenvs.generate(data.game(), data.path, len(data))
    elif damage != "delete":
        shard.write_bytes(content if damage == "flip" else content[:1000])
    with pytest.warns(UserWarning, match="damaged or changed"):
        assert ppenvs.load_dataset(EXPERT).head(100).to_pandas().equals(first)


def test_rows_that_miss_their_hash_are_refused(cache, monkeypatch):
    monkeypatch.setattr(StandardEntry, "seed", 1)
    with pytest.raises(ValueError, match="does not reproduce"):
        ppenvs.load_dataset(EXPERT)
    assert not list(cache.rglob("*.parquet"))


def test_an_id_wins_over_a_folder_of_the_same_name(tmp_path, monkeypatch, duel):
    monkeypatch.chdir(tmp_path)
    ppenvs.generate(duel, EXPERT, 10)
    with pytest.warns(UserWarning, match="for the folder"):
        assert len(ppenvs.load_dataset(EXPERT)) == 10**6
    assert len(ppenvs.load_dataset(f"./{EXPERT}")) == 10
    shutil.rmtree("first_price")
    with pytest.raises(ValueError, match=f"the closest is {EXPERT}"):
        ppenvs.load_dataset(EXPERT.replace("v0", "v7"))


def test_an_anonymous_dataset_names_nothing():
    data = ppenvs.load_dataset(EXPERT)
    data.header = dataclasses.replace(data.header, details=data.header.details | {"id": EXPERT})
    hidden = data.anonymous()
    seen = (
        json.dumps(hidden.metadata) + repr(vars(hidden)) + repr(hidden.to_arrow().schema.metadata)
    )
    assert not [
        word
        for word in ("first_price", "expert", "behavior", "seed", "fingerprint")
        if word in seen
    ]
    assert hidden.path is None and hidden.spec == data.spec and len(hidden) == len(data)


@pytest.mark.parametrize("total", [1, 2, 6, 1000, 300_000])
def test_samples_of_successive_seeds_divide_the_log(duel, total):
    made = ppenvs.generate(duel, episodes=total)
    data = ppenvs.Dataset(
        made.header, [made.to_arrow().append_column("episode", pa.array(range(total)))]
    )
    size = max(total // 2, 1)
    parts = [data.sample(size, seed).to_pandas().episode for seed in range(total // size)]
    assert sorted(pd.concat(parts)) == list(range(total))
    if total >= 1000:
        assert np.histogram(data.sample(100, 3).to_pandas().episode, 10, (0, total))[0].min() >= 7


def test_the_command_lists_and_describes(command):
    assert [row["id"] for row in command("datasets", "--json")] == ppenvs.dataset_ids()
    assert len(command("datasets", "all_pay/*").splitlines()) == 1 + len(TIERS)
    described = command("datasets", EXPERT, "--build", "--json")
    assert described["hash"] == content_hash(ppenvs.load_dataset(described["path"]))
    assert "no dataset" in command("datasets", "poker/*", fails=True)
