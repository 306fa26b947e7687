import gc
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import protcurve as pc
from protcurve.embedding.passes import plan_passes, windows
from toy_model import ToyModel, random_sequences

SEQUENCES = random_sequences([30, 1, 7, 30, 120])


@pytest.mark.parametrize("start_token", [False, True])
def test_rows_are_the_models_in_the_order_given(start_token):
    model = ToyModel(start_token=start_token)
    embeddings = pc.embed([*SEQUENCES, SEQUENCES[0]], model)
    assert (list(embeddings), embeddings.depth, embeddings.width) == ([0, 1, 2, 3], 3, 8)
    assert embeddings.computed == len(SEQUENCES)
    for layer in embeddings:
        for i, sequence in enumerate([*SEQUENCES, SEQUENCES[0]]):
            assert_array_equal(embeddings[layer][i], model.states(sequence)[layer, int(start_token) :])
            assert_array_equal(embeddings.with_start_token(layer)[i], model.states(sequence)[layer])


@pytest.mark.parametrize("collecting", [True, False])
def test_the_garbage_collector_is_left_as_it_was(collecting):
    (gc.enable if collecting else gc.disable)()
    try:
        assert pc.embed(SEQUENCES, ToyModel()).computed
        assert gc.isenabled() == collecting
    finally:
        gc.enable()


def test_a_layer_is_a_lazy_sequence():
    embeddings = pc.embed(dict(zip("abcde", SEQUENCES, strict=True)), ToyModel(width=64), layers=2)
    layer = embeddings[2]
    assert layer.lengths.tolist() == [len(rows) for rows in layer] == [30, 1, 7, 30, 120]
    assert layer[1:3].ids == ["b", "c"]
    assert len(layer[:0]) == 0
    assert_array_equal(layer.take(np.array([4, 0]))[0], layer[-1])
    assert np.shares_memory(layer[4], embeddings[2][4])
    assert all(rows.ctypes.data % 64 == 0 and not rows.flags.writeable for rows in layer)
    assert len(pickle.dumps(layer)) < 1000
    assert_array_equal(pickle.loads(pickle.dumps(embeddings))[2][4], layer[4])
    assert 1 not in embeddings
    with pytest.raises(pc.InputError, match="no layer 1: these embeddings hold layer 2"):
        embeddings[1]


def test_the_model_sees_the_full_sequence_and_observed_rows_are_kept():
    model, full, observed = ToyModel(start_token=True), SEQUENCES[0], np.array([2, 3, 4, 9, 10])
    protein = pc.Protein("p", "".join(full[i] for i in observed), full_sequence=full, observed=observed)
    embeddings = pc.embed([protein], model)
    assert embeddings[3].lengths.tolist() == [5]
    assert_array_equal(embeddings[3][0], model.states(full)[3, observed + 1])
    assert_array_equal(embeddings.with_start_token(3)[0], model.states(full)[3, [0, *observed + 1]])


@pytest.mark.parametrize("window", [None, 20])
def test_a_masked_row_comes_from_the_pass_that_hides_it(window):
    model = ToyModel(window=window, start_token=True)
    embeddings = pc.embed(SEQUENCES, model, layers=[3], masked=True)
    assert not embeddings.has_start_token
    for sequence, rows in zip(SEQUENCES, embeddings[3], strict=True):
        for j in range(8):
            hidden = "".join("?" if i % 8 == j else letter for i, letter in enumerate(sequence))
            assert_array_equal(rows[j::8], model.states(hidden)[3, 1:][j::8])


def test_a_long_chain_goes_through_windows_with_no_seam():
    model = ToyModel(window=1022, start_token=True)
    (titin,) = random_sequences([36_000])
    embeddings = pc.embed({"short": SEQUENCES[0], "titin": titin}, model, layers=[3])
    assert (embeddings.window, embeddings.windowed) == (1022, ["titin"])
    assert max(len(text) for texts, _ in model.calls for text in texts) == 1022
    assert_array_equal(embeddings.with_start_token(3)[1], model.states(titin)[3])


@given(st.integers(1, 3000), st.integers(1, 1100), st.booleans())
def test_passes_keep_each_residue_once_with_context(length, window, masked):
    passes = list(plan_passes(0, "A" * length, window, masked))
    assert sorted(residue for item in passes for residue in item.kept) == list(range(length))
    for seen, kept in windows(length, window):
        assert len(seen) == min(length, window)
        assert kept.start - seen.start >= min(kept.start, window // 4)
        assert seen.stop - kept.stop >= min(length - kept.stop, window // 4)


def test_plain_strings_are_cleaned_and_one_string_is_one_protein():
    model = ToyModel()
    embeddings = pc.embed("mkv lw*", model)
    assert (embeddings.ids, embeddings.sequences) == (["0"], ["MKVLW"])


@pytest.mark.parametrize(
    ("proteins", "options", "message"),
    [
        (["MKV", "MK1V", ""], {}, r"(?s)sequence 1: '1' at position 3.*sequence 2: has no residues"),
        ([pc.Protein("gapped", "MK-V")], {}, "gapped: '-' at position 3"),
        ([pc.Protein("p", "MK", full_sequence="AMK")], {}, "p: `observed`"),
        (["ACGT" * 10], {}, "DNA"),
        (["W" * 100_001], {}, "the limit is 100,000"),
        ("cytc.fasta", {}, "pc.read"),
        (Path("domains"), {}, "pc.read"),
        ([], {}, "no proteins"),
        (SEQUENCES, {"layers": [4]}, "toy has no layer 4: it has layers 0 to 3"),
        (SEQUENCES, {"layers": [-1]}, "no layer -1"),
        (SEQUENCES, {"layers": [1.5]}, "no layer 1.5"),
        (SEQUENCES, {"layers": []}, "layers is empty"),
        (SEQUENCES, {"device": "gpu"}, "device must be"),
        (SEQUENCES, {"dtype": "int8"}, "dtype must be"),
        (SEQUENCES, {"threads": 0}, "threads must be"),
        (SEQUENCES, {"untrained": 0}, "cannot change its weights"),
    ],
)
def test_bad_input_is_refused_before_anything_is_stored(proteins, options, message, cache):
    with pytest.raises(pc.InputError, match=message):
        pc.embed(proteins, ToyModel(), **options)
    assert not cache.exists()


@pytest.mark.parametrize("model", ["no/such/folder", "missing.h5", Path("missing"), "", "x" * 300 + " y"])
def test_a_model_that_is_no_file_and_no_hub_name_is_refused(model):
    with pytest.raises(pc.InputError, match="no such file or folder"):
        pc.embed(SEQUENCES, model)


def test_shards_cover_the_proteins_and_fill_one_cache():
    model = ToyModel()
    parts = [pc.embed(SEQUENCES, model, shard=f"{i}/7") for i in range(1, 8)]
    assert sorted(name for part in parts for name in part.ids) == list("01234")
    assert pc.embed(SEQUENCES, model).computed == 0


def test_progress_counts_every_residue():
    reports = []
    pc.embed(SEQUENCES, ToyModel(window=20), masked=True, progress=lambda *report: reports.append(report))
    assert reports[0][1:] == (0, 188)
    assert reports[-1][1:] == (188, 188)


class TestOwnModel:
    def test_changed_weights_never_get_the_old_rows(self):
        pc.embed(SEQUENCES, ToyModel(seed=0))
        retrained = ToyModel(seed=1)
        assert_array_equal(pc.embed(SEQUENCES, retrained)[3][0], retrained.states(SEQUENCES[0])[3])

    def test_a_new_revision_is_computed_afresh(self):
        model = ToyModel()
        pc.embed(SEQUENCES, model)
        assert pc.embed(SEQUENCES, model).computed == 0
        model.revision = "2"
        assert pc.embed(SEQUENCES, model).computed == len(SEQUENCES)

    def test_an_object_is_told_what_it_lacks(self):
        with pytest.raises(pc.InputError, match="lacks name, revision, depth, width, embed"):
            pc.embed(SEQUENCES, object())

    def test_an_undeclared_start_token_is_refused(self):
        class Undeclared(ToyModel):
            def states(self, sequence):
                return super().states("^" + sequence)

        with pytest.raises(pc.InputError, match=r"shape \(63, 8\) for the 62 residues"):
            pc.embed(SEQUENCES, Undeclared())

    def test_masking_needs_a_mask_letter(self):
        model = ToyModel()
        model.mask_letter = None
        with pytest.raises(pc.InputError, match="cannot give masked"):
            pc.embed(SEQUENCES, model, masked=True)
