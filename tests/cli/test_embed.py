import h5py
import numpy as np
import pytest

import protcurve as pc
from tiny_models import save_tiny_esm
from toy_model import random_sequences


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_tiny_esm(tmp_path_factory.mktemp("esm"))


@pytest.fixture
def fasta(tmp_path, monkeypatch):
    monkeypatch.setenv("PROTCURVE_CACHE", str(tmp_path / "cache"))
    records = (f">p{i}\n{text}\n" for i, text in enumerate(random_sequences([20, 30, 1100])))
    (tmp_path / "in.fasta").write_text("".join(records))
    return tmp_path / "in.fasta"


def test_it_fills_the_cache_and_exports(command, fasta, model, tmp_path):
    first = command("embed", fasta, "--model", model, "--layers", "0, 2-3")
    assert (first.status, first.out) == (0, "")
    assert "layers 0, 2, 3: 3 sequence(s) added" in first.err
    assert "overlapping windows: 'p2'" in first.err
    second = command("embed", fasta, "--model", model, "--layers", "3", "-o", tmp_path / "out" / "e.h5")
    assert "0 sequence(s) added" in second.err
    with h5py.File(tmp_path / "out" / "e.h5") as file:
        assert np.array_equal(file["p1"], pc.embed(pc.read(fasta), model)[3][1])
    assert command("embed", fasta, "--model", tmp_path / "out" / "e.h5", "--quiet").err == ""


def test_shards_fill_the_cache_with_what_one_job_gives(command, fasta, model, tmp_path):
    for shard in "1/2", "2/2":
        assert command("embed", fasta, "--model", model, "--shard", shard).status == 0
    sharded = pc.embed(pc.read(fasta), model)
    whole = pc.embed(pc.read(fasta), model, cache=tmp_path / "other")
    assert sharded.computed == 0
    np.testing.assert_allclose(np.vstack(sharded[3]), np.vstack(whole[3]), atol=2e-6)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--layers", "7"], "has no layer 7"),
        (["--layers", "3-1"], "--layers takes"),
        (["--layers", "last"], "--layers takes"),
        (["--shard", "0/2"], "a shard is I/N"),
        (["--shard", "1/2", "-o", "e.h5"], "without --shard"),
        (["-o", "e.npy"], "must end in .h5"),
    ],
)
def test_bad_options_exit_2_before_any_work(arguments, message, command, fasta, model, tmp_path):
    result = command("embed", fasta, "--model", model, *arguments)
    assert result.status == 2
    assert message in result.err
    assert not (tmp_path / "cache").exists()
