import os

import pytest

import protcurve as pc
from toy_model import ToyModel, random_sequences

SEQUENCES = random_sequences([10, 20])


class Other(ToyModel):
    name = "lab/other"


@pytest.fixture
def cache(tmp_path):
    pc.embed(SEQUENCES, ToyModel(), cache=tmp_path)
    pc.embed(SEQUENCES[:1], Other(), layers=[2], masked=True, cache=tmp_path)
    return tmp_path


def listed(command, cache):
    header, *rows = (line.split("\t") for line in command("cache", "--cache", cache).out.splitlines())
    assert header[:5] == ["model", "revision", "variant", "layers", "sequences"]
    return {row[0]: row[2:5] for row in rows}


def test_list(command, cache):
    assert listed(command, cache) == {
        "toy": ["float32", "layers 0 to 3", "2"],
        "lab/other": ["masked, float32", "layer 2", "1"],
    }
    assert command("cache", "list", "--cache", cache).out == command("cache", "--cache", cache).out
    assert listed(command, cache / "absent") == {}


def test_prune_alone_deletes_only_damaged_and_abandoned_files(command, cache):
    (damaged,) = cache.glob("*/toy-*/layer-0/*")
    os.truncate(damaged, 100)
    running, abandoned = (damaged.with_name(f".partial-{digit * 32}.safetensors") for digit in "12")
    running.touch()
    abandoned.touch()
    os.utime(abandoned, (0, 0))
    assert command("cache", "prune", "--cache", cache).status == 0
    assert list(damaged.parent.iterdir()) == [running]
    assert listed(command, cache)["toy"][1] == "layers 1 to 3"


def test_prune_selects_by_model_layer_and_age(command, cache):
    before = listed(command, cache)
    assert "would free" in command("cache", "prune", "--all", "--dry-run", "--cache", cache).out
    assert command("cache", "prune", "--model", "typo", "--cache", cache).status == 2
    assert listed(command, cache) == before
    command("cache", "--cache", cache, "prune", "--model", "toy", "--layers", "0-2")
    assert [row[1] for row in listed(command, cache).values()] == ["layer 2", "layer 3"]
    os.utime(next(cache.glob("*/other-*/model.json")), (0, 0))
    command("cache", "prune", "--older-than", "30", "--cache", cache)
    assert list(listed(command, cache)) == ["toy"]


def test_prune_never_deletes_what_is_not_ours(command, cache):
    (store,) = cache.glob("*/toy-*")
    foreign = store.parent / "project"
    foreign.mkdir()
    theirs = [
        cache / "a.safetensors",
        store / "notes",
        store / "layer-1" / "b.safetensors",
        foreign / "model.json",
    ]
    for path in theirs:
        path.write_text("{}")
    assert command("cache", "prune", "--all", "--cache", cache).status == 0
    assert {path for path in cache.rglob("*") if path.is_file()} == {*theirs, store / "model.json"}
