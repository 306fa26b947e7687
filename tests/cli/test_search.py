import io

import numpy as np
import pandas as pd
import pytest

import protcurve as pc
from protcurve.retrieval import tables as hits
from toy_model import ToyModel, random_sequences

IDS = [f"p{i}" for i in range(11)] + ["=1+1"]


@pytest.fixture
def files(tmp_path, monkeypatch):
    """Five queries among twelve labelled targets, and their embeddings in a file."""
    monkeypatch.chdir(tmp_path)
    sequences = dict(zip(IDS, random_sequences(range(10, 22)), strict=True))
    for name, ids in (("query.fasta", IDS[:5]), ("target.fasta", IDS)):
        (tmp_path / name).write_text("".join(f">{i}\n{sequences[i]}\n" for i in ids))
    (tmp_path / "labels.tsv").write_text("id\tclass\n" + "".join(f"{i}\tfamily {i}\n" for i in IDS))
    embeddings = pc.embed(sequences, ToyModel(depth=4))
    embeddings.to_hdf5(tmp_path / "rows.h5")
    return embeddings


SEARCH = ("search", "query.fasta", "target.fasta", "--model", "rows.h5", "--labels", "labels.tsv")


def table(text):
    return pd.read_csv(io.StringIO(text), sep="\t")


def test_the_table_holds_the_hits_of_the_default_layer(command, files):
    result = command(*SEARCH, "-k", 99)
    frame, wanted = table(result.out), pc.search(files[3][:5], files[3], 12)
    assert list(frame) == ["query", "target", "rank", "distance", "label", "chance"]
    assert frame["query"].tolist() == np.repeat(IDS[:5], 12).tolist()
    assert frame["rank"].tolist() == list(range(1, 13)) * 5
    assert frame["target"].tolist() == np.array([*IDS[:-1], "'=1+1"])[wanted.indices].ravel().tolist()
    assert frame["label"].tolist() == [f"family {IDS[i]}" for i in wanted.indices.ravel()]
    np.testing.assert_allclose(frame["distance"], wanted.distances.ravel(), atol=1e-7)
    assert "layer 3" in result.err
    assert frame["chance"].isna().all() and "`protcurve calibrate " in result.err


def test_an_index_brings_its_labels_model_and_layer(command, files, tmp_path):
    assert command("index", *SEARCH[2:], "--layer", 1, "-o", "db").status == 0
    (tmp_path / "db").rename(tmp_path / "moved")
    result = command("search", "query.fasta", "moved", "--no-self", "-k", 3)
    frame, wanted = table(result.out), pc.search(list(files[1][:5]), "moved", 4).indices[:, 1:]
    assert frame["label"].tolist() == [f"family {IDS[i]}" for i in wanted.ravel()]
    assert "layer 1" in result.err and "--index" in result.err
    for arguments, message in [
        (["search", "query.fasta", "moved", "--layer", 2], "cannot be searched with layer 2"),
        (["search", "query.fasta", "moved", "--metric", "rotation"], "by the elastic distance"),
        (["search", "query.fasta", "moved", "--structure"], "holds no structures"),
        (["search", "query.fasta", "moved", "--labels", "labels.tsv"], "its own labels"),
        (["search", "moved", "target.fasta"], "not the QUERY"),
        (["index", *SEARCH[2:], "-o", "query.fasta"], "not written by protcurve index"),
    ]:
        result = command(*arguments)
        assert (result.status, result.out) == (2, "") and message in result.err


def test_the_command_that_is_named_fills_the_column(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sequences = {f"p{i}": text for i, text in enumerate(random_sequences([20] * 100))}
    (tmp_path / "all.fasta").write_text("".join(f">{i}\n{text}\n" for i, text in sequences.items()))
    (tmp_path / "folds.tsv").write_text("id\tfold\n" + "".join(f"{i}\t{i[-1]}\n" for i in sequences))
    pc.embed(sequences, ToyModel()).to_hdf5("rows.h5")
    command("index", "all.fasta", "--model", "rows.h5", "-o", "db")
    named = command("search", "all.fasta", "db").err.split("`")[3]
    arguments = named.replace("LABELLED", "all.fasta").replace("FOLDS", "folds").split()
    assert command(*arguments[1:]).status == 0
    frame = table(command("search", "all.fasta", "db", "--calibration", "fit.json", "-k", 2).out)
    assert frame["chance"][::2].max() < 1e-4 and frame["chance"][1::2].median() > 0.2


def test_no_self_gives_the_next_hits(command, files):
    whole, without = (table(command(*SEARCH, *more).out) for more in (["-k", 3], ["-k", 2, "--no-self"]))
    assert without["target"].tolist() == whole["target"][whole["rank"] > 1].tolist()
    assert without["rank"].tolist() == [1, 2] * 5


@pytest.mark.parametrize("count", [2, 7])
def test_the_last_shard_completes_the_table(command, files, tmp_path, monkeypatch, count):
    whole = command(*SEARCH).out
    monkeypatch.setattr(hits, "QUERIES_PER_PIECE", 2)
    assert command(*SEARCH).out == whole
    for index in range(count, 0, -1):
        assert not (tmp_path / "hits.tsv").exists()
        assert command(*SEARCH, "-o", "hits.tsv", "--shard", f"{index}/{count}").status == 0
    assert (tmp_path / "hits.tsv").read_text() == whole
    assert not list(tmp_path.glob("*.pieces"))
    printed = [command(*SEARCH, "--shard", f"{index + 1}/{count}").out for index in range(count)]
    assert "".join(text.partition("\n")[2] for text in printed) == whole.partition("\n")[2]


def test_pieces_are_resumed_and_never_mixed_with_another_job(command, files, tmp_path):
    command(*SEARCH, "-o", "hits.tsv", "--shard", "1/2")
    (piece,) = tmp_path.glob("*.pieces/*")
    written = piece.stat().st_ino
    command(*SEARCH, "-o", "hits.tsv", "--shard", "1/2")
    assert piece.stat().st_ino == written
    assert "awaits 1" in command(*SEARCH, "-o", "hits.tsv", "--shard", "2/2", "--layer", 1).err
    assert not (tmp_path / "hits.tsv").exists()


def test_a_scheduler_gives_the_same_table(command, files, scheduler):
    assert command(*SEARCH, "--scheduler", scheduler).out == command(*SEARCH).out != ""


def test_structures_find_their_own_family(command):
    frame = table(command("search", "--example", "--structure", "--no-self", "-k", 1).out)
    proteins = {protein.id: protein for protein in pc.example()}
    assert frame["label"].tolist() == [protein.label for protein in proteins.values()]
    assert list(frame)[4:] == ["label", "tm_score", "tm_query", "tm_target", "rmsd", "aligned"]
    for row in frame.itertuples():
        fit = pc.superpose(proteins[row.query], proteins[row.target])
        wanted = fit.distance, fit.tm_score, *fit.tm_scores, round(fit.rmsd, 2), len(fit.pairs)
        assert (row.distance, *row[-5:]) == pytest.approx(wanted, abs=1e-4)


def test_shards_and_a_scheduler_give_the_same_table_of_structures(command, scheduler, tmp_path):
    arguments = ("search", "--example", "--structure", "-k", 3)
    whole = command(*arguments).out
    for shard in ("2/2", "1/2"):
        command(*arguments, "-o", tmp_path / "hits.tsv", "--shard", shard)
    assert (
        (tmp_path / "hits.tsv").read_text()
        == command(*arguments, "--scheduler", scheduler).out
        == whole
        != ""
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["search", "query.fasta"], "QUERY and TARGET"),
        (["search", "query.fasta", "target.fasta", "--structure"], "these are sequences"),
        (["search", "--example", "--structure", "--metric", "elastic"], "--shared-frame"),
        ([*SEARCH, "--structure"], "uses no model"),
        ([*SEARCH, "--layer", 9], "no layer 9"),
        ([*SEARCH, "--metric", "cosine"], "metric must be"),
        ([*SEARCH, "-o", "target.fasta"], "not written by protcurve search"),
        ([*SEARCH, "-o", "."], "not a plain file"),
    ],
)
def test_bad_input_is_refused(command, files, arguments, message):
    result = command(*arguments)
    assert (result.status, result.out) == (2, "")
    assert message in result.err


def test_one_residue_is_refused_or_skipped(command, files, tmp_path):
    with (tmp_path / "query.fasta").open("a") as file:
        file.write(">tiny\nM\n")
    assert "'tiny' has one residue" in command(*SEARCH).err
    assert len(table(command(*SEARCH, "--skip-invalid").out)) == 50


def test_targets_without_labels_are_told_by_their_headers(command, files, tmp_path):
    text = (tmp_path / "target.fasta").read_text()
    (tmp_path / "target.fasta").write_text(text.replace(">p0\n", ">p0  =a.1.1.1\tGlobin \x1b[2J\n"))
    assert command("index", *SEARCH[2:5], "-o", "db").status == 0
    for arguments in (SEARCH[:5], ("search", "query.fasta", "db")):
        labels = table(command(*arguments, "-k", 1).out)["label"]
        assert labels[0] == "'=a.1.1.1 Globin \\x1b[2J" and labels[1:].isna().all()
    assert table(command(*SEARCH, "-k", 1).out)["label"][0] == "family p0"


@pytest.mark.parametrize("kind", [(), ("--domains",)])
def test_max_chance_keeps_only_the_likely_hits(command, kind):
    pytest.importorskip("transformers")
    search = "search", "--example", "--no-self", "-k", 20, *kind
    every, likely = (table(command(*search, *flags).out) for flags in ((), ("--max-chance", 0.00155)))
    assert 0 < len(likely) < len(every)
    pd.testing.assert_frame_equal(likely, every[every["chance"] < 0.00155].reset_index(drop=True))
    assert command(*search, "--max-chance", 0.00155, "--format", "blast").out.count("\n") == len(likely)


def test_max_chance_is_refused_where_it_would_do_nothing(command, files):
    assert "needs hits that have a chance" in command(*SEARCH, "--max-chance", 0.05).err
    assert (
        "needs hits that have a chance"
        in command("search", "--example", "--structure", "--max-chance", 1).err
    )
    assert "at most 1" in command(*SEARCH, "--max-chance", 5).err
