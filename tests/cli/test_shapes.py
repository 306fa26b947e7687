import re

import gemmi
import numpy as np
import pandas as pd
import pytest

import protcurve as pc
from protcurve.io.trace_export import traces_as_pdb


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(path):
    return pd.read_csv(path, sep="\t")


def write_ensemble(path, scale, first=1):
    protein, rng = pc.example()[2], np.random.default_rng(0)
    frames = protein.coords + rng.normal(scale=scale, size=(6, *protein.coords.shape))
    length = len(protein.sequence)
    path.write_bytes(traces_as_pdb(frames, protein.sequence, range(first, first + length), [0] * length))
    return protein


def test_the_files_hold_the_mean_the_modes_and_the_scores(command, tmp_path):
    result = command("shapes", "--example", "-o", "out", "--modes", 2)
    assert result.status == 0 and "11 members" in " ".join(result.out.split())
    trypsins = [protein for protein in pc.example() if protein.label == "trypsin-like"]
    shape = pc.shape_statistics([protein.coords for protein in trypsins], metric="shape")
    (mean,), frames = pc.read("out/mean.pdb"), pc.read("out/mode_2.pdb", models="all")
    np.testing.assert_allclose(mean.coords, shape.mean_curve(), atol=1e-3)
    np.testing.assert_allclose([p.coords for p in frames], shape.mode(1, np.linspace(-2, 2, 11)), atol=1e-3)
    assert "GDSGGP" in mean.sequence  # Around the catalytic serine.
    members, residues = table("out/members.tsv"), table("out/residues.tsv")
    assert members["id"].tolist() == [protein.id for protein in trypsins]
    wanted = [pc.superpose(protein, shape.mean_curve()).tm_score for protein in trypsins]
    np.testing.assert_allclose(members["tm_score"], wanted, atol=1e-4)
    colours = [residue[0].b_iso for residue in gemmi.read_structure("out/mean.pdb")[0][0]]
    np.testing.assert_allclose(colours, residues["spread"], atol=0.01)
    assert not (tmp_path / "out/mode_3.pdb").exists() and (tmp_path / "out/report.html").exists()


def test_an_ensemble_is_compared_residue_by_residue(command, tmp_path):
    protein = write_ensemble(tmp_path / "nmr.pdb", 0.1)
    assert "--models all" in command("shapes", "nmr.pdb", "--models", "first").err
    assert command("shapes", "nmr.pdb", "-o", "out", "--modes", 1).status == 0
    assert "under the rotation metric" in (tmp_path / "out/report.html").read_text()
    assert "".join(table("out/residues.tsv")["residue"]) == protein.sequence
    assert table("out/members.tsv")["deviation"].mean() == pytest.approx(0.1 * np.sqrt(3 * 5 / 6), abs=0.02)
    command("distances", "nmr.pdb", "--structure", "--models", "all", "-o", "d.npy")
    assert np.load("d.npy").shape == (6, 6)
    assert command("search", "nmr.pdb", "nmr.pdb", "--structure", "--models", "all").out.count("\n") == 37


def test_residues_keep_the_numbers_that_all_members_share(command, tmp_path):
    length = len(write_ensemble(tmp_path / "nmr.pdb", 0.1, first=301).sequence)
    result = command("shapes", "nmr.pdb:A:305-320", "-o", "part")
    assert re.search(r"most at residues 3\d\d to 3\d\d", " ".join(result.out.split()))
    assert table("part/residues.tsv")["number"].tolist() == list(range(305, 321))
    assert pc.read("part/mean.pdb")[0].numbers.tolist() == list(range(305, 321))
    write_ensemble(tmp_path / "other.pdb", 0.2, first=11)
    command("shapes", "nmr.pdb", "other.pdb", "-o", "both")
    assert len(table("both/members.tsv")) == 2
    assert table("both/residues.tsv")["number"].tolist() == list(range(1, length + 1))


def test_copies_have_no_modes(command, tmp_path):
    write_ensemble(tmp_path / "same.pdb", 0)
    assert "no modes" in command("shapes", "same.pdb", "--models", "all", "-o", "out").out
    assert not list(tmp_path.glob("out/mode*"))


def test_members_of_another_fold_are_named():
    from protcurve.families.page import notes

    proteins = [
        protein for protein in pc.example() if protein.label == "cytochrome c" or protein.id == "1ard"
    ]
    assert "below 0.5 for 1ard." in notes(pc.write_shapes(proteins, "out", modes=0))[0]


def test_sequences_and_files_in_the_way_are_refused(command, tmp_path):
    (tmp_path / "in.fa").write_text(">a\nMKV\n>b\nMKL\n")
    assert "these are sequences" in command("shapes", "in.fa").err
    (tmp_path / "mean.pdb").write_text("mine")
    assert "was not written by protcurve shapes" in command("shapes", "--example", "-o", ".").err
    assert (tmp_path / "mean.pdb").read_text() == "mine"
