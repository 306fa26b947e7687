"""The code that runs a model on a GPU, run here on the CPU."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import protcurve as pc
from protcurve.embedding.model import Runtime
from protcurve.embedding.models import agreement, torch_encoder
from protcurve.embedding.models import esm as packed
from protcurve.embedding.sources import find_model
from tiny_models import assert_esm_rows, save_tiny_esm, tiny_esm, torch
from toy_model import random_sequences

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

SEQUENCES = random_sequences([90, 1, 13, 40, 41])
AUTO = Runtime("auto", 1, "float32", False, None, False, False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return save_tiny_esm(tmp_path_factory.mktemp("esm"))


@pytest.fixture
def like_a_gpu(monkeypatch):
    for module in agreement, torch_encoder:
        monkeypatch.setattr(module, "is_gpu", lambda device: True)
    monkeypatch.setattr(torch_encoder.gc, "collect", lambda: None)


@pytest.mark.parametrize(
    "changes", [{}, {"position_embedding_type": "absolute", "emb_layer_norm_before": True}]
)
def test_padded_batches_give_the_same_rows(changes, like_a_gpu, tmp_path):
    assert_esm_rows(pc.embed(SEQUENCES, save_tiny_esm(tmp_path / "model", **changes)), tiny_esm(**changes))


def test_padding_does_not_count_toward_the_share_of_hidden_residues(folder, tmp_path, request):
    expected = pc.embed(SEQUENCES, folder, masked=True, cache=tmp_path)[3]
    request.getfixturevalue("like_a_gpu")
    assert_allclose(np.vstack(pc.embed(SEQUENCES, folder, masked=True)[3]), np.vstack(expected), atol=2e-5)


def test_a_batch_takes_one_attention_call_a_layer_and_none_from_cudnn(folder, like_a_gpu, cache, monkeypatch):
    encoder, calls = find_model(folder, cache).load(AUTO), []

    def attend(*given, attend=packed.functional.scaled_dot_product_attention, **options):
        calls.append(torch.backends.cuda.cudnn_sdp_enabled())
        return attend(*given, **options)

    monkeypatch.setattr(packed.functional, "scaled_dot_product_attention", attend)
    list(encoder(SEQUENCES, [3]))
    assert calls == [False] * 3
    assert torch.backends.cuda.cudnn_sdp_enabled()


def test_the_pass_never_reads_a_value_back_or_mixes_devices():
    """Tensors on `meta` have no values, and refuse to meet those of the CPU."""
    forward = packed.PackedEsm(tiny_esm().esm.half().to("meta"), padded=True)
    with torch.no_grad():
        ((_, state),) = forward([torch.arange(4, 9), torch.arange(4, 6)], [3])
    assert (state.shape, state.dtype, state.is_meta) == ((2, 5, 32), torch.float16, True)


def test_only_the_reader_waits_for_rows_and_they_stay_valid(folder, like_a_gpu, cache, monkeypatch):
    encoder, waits = find_model(folder, cache).load(AUTO), []
    monkeypatch.setattr(torch.cpu.Event, "synchronize", lambda event: waits.append(event))
    first = dict(encoder(SEQUENCES, range(4)))
    list(encoder(SEQUENCES[::-1], range(4)))
    assert waits == []
    for layer, arrays in encoder(SEQUENCES, range(4)):
        assert_array_equal(np.vstack(list(first[layer])), np.vstack(list(arrays)))
    assert len(waits) == 8


def test_a_batch_that_does_not_fit_is_halved(folder, like_a_gpu, monkeypatch):
    def block(self, state, *others, run=packed.EsmLayer.__call__):
        if len(state) > 100:
            raise torch.OutOfMemoryError
        return run(self, state, *others)

    monkeypatch.setattr(packed.EsmLayer, "__call__", block)
    assert_esm_rows(pc.embed(SEQUENCES, folder), tiny_esm())
    with pytest.raises(pc.DeviceError, match="ran out of memory"):
        pc.embed(random_sequences([200]), folder)


@pytest.fixture
def started(monkeypatch):
    """The devices that models start on, where torch has one GPU, which is full."""
    devices = []

    def start_on(self, device, runtime, start=agreement.Candidate._start_on):
        devices.append(str(device))
        if device.type == "cuda":
            raise torch.OutOfMemoryError("it is full")
        return start(self, device, runtime)

    monkeypatch.setattr(agreement.Candidate, "_start_on", start_on)
    monkeypatch.setattr(agreement, "_has_gpu", lambda: True)
    monkeypatch.setattr(torch.version, "cuda", "13.0")
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    return devices


def test_auto_tries_the_gpu_only_for_work_that_repays_it(folder, cache, started):
    model = find_model(folder, cache)
    model.load(replace(AUTO, residues=1000))
    model.load(replace(AUTO, residues=10**8, deepest=0))
    model.load(replace(AUTO, residues=10**8, device="cpu"))
    assert started == ["cpu"] * 3
    with pytest.warns(RuntimeWarning, match="on the CPU.*it is full"):
        model.load(replace(AUTO, residues=10**8))
    assert started[3:] == ["cuda:0", "cpu"]


def test_a_gpu_that_was_asked_for_is_not_given_up_quietly(folder, started):
    with pytest.raises(pc.DeviceError, match=r"failed on cuda:0.*it is full"):
        pc.embed(SEQUENCES, folder, device="cuda")
