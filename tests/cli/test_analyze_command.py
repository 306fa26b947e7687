import json

import numpy as np
import pandas as pd
import pytest

import protcurve as pc
from toy_study import FoldingModel, toy_proteins


def read(path):
    return pd.read_csv(path, sep="\t", dtype={"layer": str})


def test_the_example_end_to_end(command, tmp_path, monkeypatch):
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)
    run = command("analyze", "--example", "--layers", "0,5", "--samples", 200)
    assert run.status == 0
    assert run.out.startswith("- Best layer. Layer 5 of “esm2_t6_8M_UR50D” best predicts")
    assert "report.html" in run.err

    output = tmp_path / "protcurve-analysis"
    shape, moments = read(output / "shape.tsv"), read(output / "filtration.tsv")
    assert set(shape["layer"]) == {"0", "5", "structure"}
    assert set(shape["group"]) == {"all", *(protein.label for protein in pc.example("domains"))}
    assert shape[["model", "protocol", "n", "radius", "effective_dimension"]].notna().all(axis=None)
    assert len(moments) == 2 * shape["group"].nunique() * 2 * 19
    probes = read(output / "probes.tsv").set_index(["probe", "layer"])
    for name in ("contacts", "backbone", "burial", "class"):
        assert probes["score"][name, "5"] > max(probes["score_high"][name, "0"], probes["chance"][name, "5"])
    # The token embedding knows nothing of structure.
    assert moments.query("layer == '0' and group == 'all'")["moment"].between(0.95, 1.05).all()

    record = json.loads((output / "run.json").read_text())
    assert record["models"][0]["revision"] == pc.model_info(record["models"][0]["name"]).revision
    assert record["options"]["samples"] == 200
    assert set(record["seconds"]) == {
        "read",
        "embed",
        "shape statistics",
        "filtration",
        "tables",
        "report",
    } | {"cluster", "probes", "intrinsic dimension and CKA"}
    assert {"figures/radius.svg", "figures/radius.png"} < set(record["outputs"])
    assert all((output / name).stat().st_size for name in record["outputs"])


@pytest.fixture
def sequences(tmp_path):
    """Arguments for a FASTA file and its embeddings made elsewhere."""
    proteins = toy_proteins(10)
    (tmp_path / "in.fasta").write_text("".join(f">{p.id}\n{p.sequence}\n" for p in proteins))
    np.savez(tmp_path / "rows.npz", **{p.id: FoldingModel().rows(p.sequence, 1) for p in proteins})
    return tmp_path / "in.fasta", "--model", tmp_path / "rows.npz", "--samples", 60, "-o", tmp_path / "out"


def test_sequences_alone_in_two_shards(command, sequences, tmp_path):
    first = command("analyze", *sequences, "--clusters", "auto", "--shard", "1/2")
    assert (first.status, first.out) == (0, "")
    assert "steps left" in first.err
    last = command("analyze", *sequences, "--clusters", "auto", "--shard", "2/2")
    assert "No ranking is possible" in last.out
    assert "No ranking is possible" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
    assert not (tmp_path / "out" / "filtration.tsv").exists()
    again = command("analyze", *sequences, "--clusters", "auto", "--quiet")
    assert (again.status, again.out, again.err) == (0, "", "")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--fractions", "5%"], "5%"),
        (["--protocol", "paper"], "paper"),
        (["--clusters", "lost.tsv"], "lost.tsv"),
    ],
)
def test_bad_options_exit_with_one_message(command, sequences, tmp_path, arguments, message):
    run = command("analyze", *sequences, *arguments)
    assert run.status == 2
    assert run.err.count("\n") == 1
    assert message in run.err
    assert not (tmp_path / "out").exists()


def test_a_folder_or_a_pattern_of_checkpoints_compares_them_in_order(command, tmp_path, monkeypatch):
    from tiny_models import save_tiny_esm

    monkeypatch.chdir(tmp_path)
    for seed, step in enumerate((1000, 500, 20000)):
        (save_tiny_esm(tmp_path / f"run/step-{step}", seed) / "optimizer.pt").write_bytes(b"")
    (tmp_path / "run/logs").mkdir()
    save_tiny_esm(tmp_path / "folded")  # A folder with proteins is an input, whatever else it holds.
    (tmp_path / "folded/in.fa").write_text(">a\nMKVLAAG\n>b\nWHEYCDRT\n")
    expanded = sorted(map(str, tmp_path.glob("run/step-*")))
    for models, stem in ((["run"], "step-"), (expanded, "step-"), (["mine=run"], "mine step-")):
        assert command("analyze", "folded", "--model", *models, "--layers", 1, "-o", "out").status == 0
        names = [name.split("/")[-1] for name in read("out/shape.tsv")["model"].unique()]
        assert names == [f"{stem}{step}" for step in (500, 1000, 20000)]
    assert (
        "run is a folder of models: 'step-500', 'step-1000'"
        in command("embed", "folded", "--model", "run").err
    )
