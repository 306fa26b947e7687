"""Values from independent code on real domains, and the accuracy promise on real embeddings."""

import numpy as np
import pytest

import protcurve as pc
import shape_reference as reference

MODEL = "facebook/esm2_t6_8M_UR50D"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"


@pytest.fixture(scope="module")
def curves(golden, golden_proteins):
    pytest.importorskip("transformers")
    layers = pc.embed(golden_proteins, golden["model"], layers=[golden["layer"]])
    return {
        "structure": [protein.coords for protein in golden_proteins],
        "embedding": layers[golden["layer"]],
        "embedding_with_start_token": [curve[:-1] for curve in layers.with_start_token(golden["layer"])],
    }


@pytest.mark.parametrize("kind", ["structure", "embedding"])
def test_rotation_matches_geomstats(device, curves, golden, kind):
    assert pc.pdist(curves[kind], device=device) == pytest.approx(golden[f"rotation_{kind}"], abs=1e-5)


@pytest.mark.parametrize(
    "entry",
    [
        "quotient_embedding",
        "published_structure",
        "published_embedding",
        "published_embedding_with_start_token",
    ],
)
def test_shape_statistics_match(device, curves, golden, entry):
    protocol, kind = entry.split("_", 1)
    shape = pc.shape_statistics(curves[kind], protocol, device=device)
    for name, value in golden[entry].items():
        tolerance = {"abs": 1e-4} if name == "radius" else {"rel": 1e-3}
        assert getattr(shape, name) == pytest.approx(value, **tolerance)


@pytest.mark.parametrize("layer", [0, 1, 6])
@pytest.mark.parametrize("metric", ["rotation", "fixed"])
def test_mutants_and_repeats_are_accurate(device, layer, metric):
    pytest.importorskip("transformers")
    sequences = [UBIQUITIN, UBIQUITIN.replace("IFAG", "VFAG"), "EAAAK" * 40, "EAAAK" * 39 + "EAAAR"]
    embedded = list(pc.embed(sequences, MODEL, layers=[0, 1, 6])[layer])
    assert np.abs(pc.pdist(embedded, metric, device=device) - reference.pdist(embedded, metric)).max() < 1e-4
