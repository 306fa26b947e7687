"""ESM against plain transformers and fair-esm."""

import argparse
import json
import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import protcurve as pc
from protcurve.embedding.models import esm as packed
from protcurve.embedding.models import onednn
from tiny_models import (
    assert_esm_rows,
    esm_ids,
    hidden_states,
    put_on_hub,
    save_tiny_esm,
    scrambled,
    tiny_esm,
    torch,
)
from toy_model import random_sequences

SEQUENCES = [*random_sequences([40, 1, 13, 40, 90]), "MXBZUOKV"]
ESM1B = {"position_embedding_type": "absolute", "emb_layer_norm_before": True}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_esm(tmp_path_factory.mktemp("esm"))


def test_golden_values(shared, golden):
    proteins = pc.read([shared / "data" / "corpus" / f"{name}.pdb.gz" for name in golden["ids"]])
    layer = pc.embed(proteins, golden["model"], layers=[golden["layer"]])[golden["layer"]]
    assert layer.lengths.tolist() == golden["lengths"]
    assert_allclose([rows[0, :3] for rows in layer], golden["first_residue_first_values"], atol=2e-5)


@pytest.mark.parametrize("changes", [{}, ESM1B], ids=["ESM2", "ESM-1b"])
@pytest.mark.parametrize("use_onednn", [True, False])
def test_every_layer_matches_transformers(changes, use_onednn, tmp_path, monkeypatch):
    monkeypatch.setattr(onednn, "_AVAILABLE", onednn._AVAILABLE and use_onednn)
    assert_esm_rows(pc.embed(SEQUENCES, save_tiny_esm(tmp_path / "model", **changes)), tiny_esm(**changes))


def test_alone_or_in_a_batch_gives_the_same_rows(folder, tmp_path):
    together = pc.embed(SEQUENCES, folder, threads=2)[3]
    for sequence, rows in zip(SEQUENCES, together, strict=True):
        assert_allclose(pc.embed(sequence, folder, cache=tmp_path, threads=1)[3][0], rows, atol=2e-6)


def test_the_pass_ends_at_the_deepest_layer_wanted(folder, monkeypatch):
    built = []
    monkeypatch.setattr(
        packed, "EsmLayer", lambda layer, block=packed.EsmLayer: built.append(1) or block(layer)
    )
    assert_esm_rows(pc.embed(SEQUENCES, folder, layers=[0, 2]), tiny_esm())
    assert len(built) == 2


def test_j_is_read_as_x(folder):
    assert_array_equal(*pc.embed(["MKJV", "MKXV"], folder)[3])


def test_masked_rows_match_transformers(folder):
    embeddings = pc.embed(SEQUENCES, folder, masked=True)
    for j in range(8):
        ids = np.array(esm_ids(SEQUENCES[2]))
        ids[1:-1][j::8] = 32
        assert_allclose(
            embeddings[3][2][j::8], hidden_states(tiny_esm(), list(ids))[3, 1:-1][j::8], atol=2e-5
        )
    assert not any(rows.any() for rows in embeddings[0])


def test_windows_begin_past_1022_residues(folder):
    fits, long = random_sequences([1022, 1023])
    embeddings = pc.embed({"fits": fits, "long": long}, folder, layers=[3])
    assert embeddings.windowed == ["long"]
    first, last = pc.embed([long[:1022], long[1:]], folder, layers=[3])[3]
    assert_allclose(embeddings[3][1], np.vstack([first[:511], last[510:]]), atol=2e-6)


def test_an_untrained_model_depends_on_its_seed_alone(folder, tmp_path):
    trained, first, second = (pc.embed(SEQUENCES, folder, untrained=seed) for seed in (None, 0, 1))
    other_weights = pc.embed(SEQUENCES, save_tiny_esm(tmp_path / "other", seed=5), untrained=0)
    assert_array_equal(first[3][0], other_weights[3][0])
    assert not np.allclose(first[3][0], second[3][0], atol=0.1)
    assert not np.allclose(first[3][0], trained[3][0], atol=0.1)
    assert first.model.endswith("(untrained, seed 0)")


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_half_precision_is_close_and_cached_apart(folder, dtype):
    full, half = (pc.embed(SEQUENCES, folder, dtype=name)[3][0] for name in ("float32", dtype))
    assert half.dtype == np.float32
    assert 1e-5 < np.abs(full - half).max() < 0.05


def test_the_callers_torch_settings_neither_matter_nor_change(folder):
    threads = torch.get_num_threads()
    with torch.autocast("cpu"):
        embeddings = pc.embed(SEQUENCES, folder, threads=threads + 1)
    assert (torch.get_num_threads(), torch.is_grad_enabled()) == (threads, True)
    assert_esm_rows(embeddings, tiny_esm())


def test_several_threads_may_load_models_at_once(folder, tmp_path):
    def embed(run):
        return pc.embed(SEQUENCES, folder, dtype=["float32", "bfloat16"][run % 2], cache=tmp_path / str(run))

    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(embed, range(8)))
    assert torch.get_default_dtype() == torch.float32
    for embeddings in results[::2]:
        assert_esm_rows(embeddings, tiny_esm())


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_can_embed_after_its_parent_did(folder):
    first, second = random_sequences([500, 500])
    pc.embed(first, folder, threads=2)
    child = multiprocessing.get_context("fork").Process(target=lambda: pc.embed(second, folder, threads=2))
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_only_relative_positions_allow_a_longer_window(folder, tmp_path):
    assert pc.embed(random_sequences([1100]), folder, layers=[0], window=2000).windowed == []
    with pytest.raises(pc.InputError, match=r"window must be .* from 8 to 1022"):
        pc.embed(SEQUENCES, save_tiny_esm(tmp_path / "model", **ESM1B), window=2000)


def test_a_gpu_gives_the_same_rows_or_says_why_not(folder):
    if torch.cuda.is_available():
        assert_esm_rows(pc.embed(SEQUENCES, folder, device="cuda"), tiny_esm())
    with pytest.raises(pc.DeviceError, match="cannot embed on cuda:99"):
        pc.embed("MKVLW", folder, device="cuda:99")


def test_a_folder_is_known_by_its_content(tmp_path):
    pc.embed(SEQUENCES, save_tiny_esm(tmp_path / "a" / "model"))
    assert pc.embed(SEQUENCES, shutil.copytree(tmp_path / "a", tmp_path / "b") / "model").computed == 0
    assert_esm_rows(pc.embed(SEQUENCES, save_tiny_esm(tmp_path / "a" / "model", seed=1)), tiny_esm(seed=1))


def test_a_model_in_memory_is_known_by_its_weights_and_left_alone():
    network = tiny_esm().train()
    pc.embed(SEQUENCES, network)
    pc.embed(SEQUENCES, network, untrained=0)
    assert network.training
    assert_esm_rows(pc.embed(SEQUENCES, network), network.eval())
    network.esm.encoder.layer[0].output.dense.bias.data[0] += 1
    assert_esm_rows(pc.embed(SEQUENCES, network), network)


def test_a_second_run_needs_no_model_no_network_and_no_torch(folder, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        download = put_on_hub(folder, "lab/tiny", tmp_path / "hub", patch)
        (download / "snapshots" / ("c" * 40) / "vocab.txt").write_text("\n".join(alphabet().all_toks))
        first = pc.embed("MKVLW", "lab/tiny")
        assert first.revision == "c" * 40
        assert_esm_rows(first, tiny_esm())
        with pytest.raises(pc.InputError, match="unknown model 'lab/other'"):
            pc.embed("MKVLW", "lab/other")
    shutil.rmtree(download)
    script = """
import sys, protcurve as pc
print(pc.embed("MKVLW", "lab/tiny")[3][0].tolist())
assert not {"torch", "transformers"} & set(sys.modules)
"""
    offline = os.environ | {"HF_HUB_CACHE": str(download.parent), "HF_HUB_OFFLINE": "1"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=offline)
    assert json.loads(printed) == first[3][0].tolist()


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: edit_config(folder, num_hidden_layers=4), "lacks 16 weights"),
        (lambda folder: edit_config(folder, intermediate_size=64), "lacks 9 weights"),
        (lambda folder: edit_config(folder, vocab_size=30_000), "no protein model"),
        (lambda folder: os.truncate(folder / "model.safetensors", 5000), "could not be loaded"),
        (lambda folder: (folder / "model.safetensors").unlink(), "could not be loaded"),
        (lambda folder: os.truncate(folder / "config.json", 50), "not a model's config"),
    ],
)
def test_a_damaged_folder_is_refused(damage, message, folder, tmp_path):
    damage(copy := shutil.copytree(folder, tmp_path / "copy"))
    with pytest.raises(pc.InputError, match=message):
        pc.embed(SEQUENCES, copy)


def test_a_models_own_code_runs_only_when_asked(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.dynamic_module_utils.HF_MODULES_CACHE", str(tmp_path / "modules"))
    copy, marker = shutil.copytree(folder, tmp_path / "copy"), tmp_path / "ran"
    code = (
        f"from transformers import EsmModel\nopen({str(marker)!r}, 'w').close()\nclass Own(EsmModel): pass\n"
    )
    (copy / "own.py").write_text(code)
    edit_config(copy, auto_map={"AutoModel": "own.Own"})
    with pytest.raises(pc.InputError, match="code of its own"):
        pc.embed(SEQUENCES, copy)
    assert not marker.exists()
    assert_esm_rows(pc.embed(SEQUENCES, copy, trust_remote_code=True), tiny_esm())
    assert marker.exists()


def alphabet():
    return pytest.importorskip("esm").Alphabet.from_architecture("ESM-1b")


def fair_esm2():
    network = scrambled(pytest.importorskip("esm").ESM2(3, 32, 4))
    shape = {"encoder_layers": 3, "encoder_embed_dim": 32, "encoder_attention_heads": 4}
    return network, {"cfg": {"model": argparse.Namespace(**shape, token_dropout=True)}}


def fair_esm1b():
    shape = {"layers": 3, "embed_dim": 32, "ffn_embed_dim": 48, "attention_heads": 4, "max_positions": 1024}
    args = argparse.Namespace(**shape, arch="roberta_large", token_dropout=True, emb_layer_norm_before=True)
    return scrambled(pytest.importorskip("esm").ProteinBertModel(args, alphabet())), {"args": args}


@pytest.mark.parametrize("make", [fair_esm2, fair_esm1b])
def test_fair_esm_models_and_checkpoints_match_fair_esm(make, tmp_path):
    network, options = make()
    weights = {f"encoder.sentence_encoder.{key}": value for key, value in network.state_dict().items()}
    torch.save(options | {"model": weights}, tmp_path / "mine.pt")
    for model in network, (network, alphabet()), tmp_path / "mine.pt":
        embeddings = pc.embed(SEQUENCES, model)
        assert embeddings.window == 1022
        for i, sequence in enumerate(SEQUENCES):
            with torch.no_grad():
                theirs = network(torch.tensor([esm_ids(sequence)]), repr_layers=range(4))["representations"]
            for layer in range(4):
                assert_allclose(embeddings[layer][i], theirs[layer][0, 1:-1], atol=2e-5)


class Touches:
    """Unpickling this makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["checkpoint.pt", "extracted/p.pt", "model/pytorch_model.bin"])
def test_no_pickled_object_is_ever_run(name, folder, tmp_path):
    path, marker = tmp_path / name, tmp_path / "ran"
    path.parent.mkdir(exist_ok=True)
    if path.suffix == ".bin":
        shutil.copy(folder / "config.json", path.parent)
    torch.save({"model": Touches(marker)}, path)
    with pytest.raises(pc.InputError, match=r"not (be )?loaded"):
        pc.embed(SEQUENCES, tmp_path / Path(name).parts[0])
    assert not marker.exists()
