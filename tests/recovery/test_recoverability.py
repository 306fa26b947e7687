import numpy as np
import pytest

import protcurve as pc
import spectral_reference as reference
from protcurve.io.protein import AMINO_ACIDS


def labelled(seed, count=30, strength=1.0):
    random = np.random.default_rng(seed)
    curves, clusters = reference.clustered_curves(seed, count, lengths=(10, 40))
    return curves, clusters, [strength * curve[:, 0] + random.normal(size=len(curve)) for curve in curves]


@pytest.mark.parametrize("dimension", [1, 5, 13])
def test_matches_the_definitions(device, dimension):
    # With ten clusters each is one fold, whatever the seed.
    curves, _, labels = labelled(0, strength=0.5)
    clusters = np.arange(30) ** 3 % 10
    labels = [np.where(curve[:, 1] > 4.5, np.nan, label) for curve, label in zip(curves, labels, strict=True)]
    [feature] = pc.recoverability(curves, {"y": labels}, clusters, dimension=dimension, device=device)

    y = np.concatenate(labels)
    rows, weights, owners, y = (
        part[np.isfinite(y)] for part in (*reference.weighted_rows(curves, clusters), y)
    )
    held_out = np.empty_like(y)
    for out in owners == np.arange(10)[:, None]:
        held_out[out] = reference.readout(rows[~out], weights[~out], y[~out], dimension)(rows[out])
    inside = reference.readout(rows, weights, y, dimension)(rows)
    r2_in, r2_cv = (
        1 - weights @ (y - fit) ** 2 / (weights @ (y - np.average(y, weights=weights)) ** 2)
        for fit in (inside, held_out)
    )
    g = min(np.roots([10 / 9, -19 / 9, 1 - min(1, (1 - r2_in) / (1 - r2_cv))]))
    rho = max(0, 1 - (1 - r2_in) / (1 - g))
    beta = rho / (1 - rho)
    overlap = beta and beta / (beta + g / (1 - g))
    found = (feature.r2_in, feature.r2_cv, feature.aspect, feature.rho, feature.beta, feature.overlap)
    assert found == pytest.approx((r2_in, r2_cv, g, rho, beta, overlap), abs=1e-4)
    assert (feature.clusters, feature.residues) == (10, len(y))
    assert feature.r2_cv_interval[0] < r2_cv < feature.r2_cv_interval[1]


def test_statuses_of_strong_exact_absent_and_constant_labels(device):
    curves, clusters, strong = labelled(1)
    labels = {
        "strong": strong,
        "exact": [curve[:, 2] for curve in curves],
        "noise": labelled(1, strength=0)[2],
        "constant": [np.full(len(curve), 0.1) for curve in curves],
    }
    features = pc.recoverability(curves, labels, clusters, dimension=13, device=device)
    assert [feature.status for feature in features] == ["recovered"] * 2 + ["undetermined"] * 2
    assert (features[1].rho, features[1].overlap) == pytest.approx((1, 1), abs=1e-4)
    assert np.isnan(features[3].rho)


def test_copies_offsets_and_threads_change_nothing(device):
    curves, clusters, labels = labelled(2)
    [base] = pc.recoverability(curves, {"y": labels}, clusters, device=device, threads=1)
    assert base.dimension == pc.spectrum(curves, clusters, device=device).retained
    moved = {"y": [label + 1e4 for label in labels] * 10}
    [copies] = pc.recoverability(curves * 10, moved, np.tile(clusters, 10), device=device, threads=3)
    assert (copies.overlap, *copies.r2_cv_interval) == pytest.approx(
        (base.overlap, *base.r2_cv_interval), abs=1e-9
    )


def test_under_ten_clusters_nothing_is_recovered():
    curves, _, labels = labelled(3, count=9, strength=10)
    [feature] = pc.recoverability(curves, {"y": labels}, dimension=13)
    assert feature.r2_cv > 0.9
    assert feature.status == "undetermined"


def test_an_exact_fit_to_few_rows_gives_no_rho():
    random = np.random.default_rng(0)
    [feature] = pc.recoverability(
        random.normal(size=(12, 2, 40)), {"y": random.normal(size=(12, 2))}, dimension=40
    )
    assert feature.r2_in == pytest.approx(1, abs=1e-4)
    assert np.isnan(feature.rho)


def typed_rows(separation, clusters=60, length=100, width=30):
    random = np.random.default_rng(0)
    means = separation * random.normal(size=(20, width))
    types = random.integers(0, 20, (clusters, length))
    rows = means[types] + random.normal(size=(clusters, length, width))
    return rows, types, means, ["".join(AMINO_ACIDS[i] for i in row) for row in types]


def test_cross_entropy_matches_its_formula_and_the_best_decoder(device):
    curves, types, means, sequences = typed_rows(0.2)
    rows, types = np.concatenate(curves), types.ravel()
    top = reference.scores(rows, np.ones(len(rows)), 8)(rows)
    within = top - np.array([top[types == kind].mean(axis=0) for kind in range(20)])[types]
    shares = np.bincount(types) / len(types)
    information = np.log(np.linalg.det(top.T @ top) / np.linalg.det(within.T @ within)) / 2
    result = pc.cross_entropy(curves, sequences, dimension=8, device=device)
    assert result.entropy == pytest.approx(-shares @ np.log(shares))
    assert result.estimate == pytest.approx(result.entropy - information, abs=1e-5)

    logits = rows @ means.T - (means**2).sum(axis=1) / 2
    best = np.mean(np.log(np.exp(logits).sum(axis=1)) - logits[np.arange(len(rows)), types])
    assert best < pc.cross_entropy(curves, sequences, dimension=30, device=device).held_out < best + 0.08


def test_cross_entropy_without_signal_and_with_nothing_else(device):
    curves, types, _, sequences = typed_rows(0, clusters=12, length=30)
    blind = pc.cross_entropy(curves, sequences, dimension=30, device=device)
    assert blind.estimate < blind.entropy - 0.3
    assert blind.entropy < blind.held_out < blind.entropy + 0.1
    seen = pc.cross_entropy(np.eye(20)[types], sequences, dimension=20, device=device)
    assert (seen.estimate, seen.held_out) == pytest.approx((0, 0), abs=1e-3)


@pytest.mark.parametrize(
    ("labels", "dimension", "message"),
    [
        ([np.ones(3)] * 4, 1, "must map"),
        ({"y": [np.ones(3)] * 3}, 1, "'y' has 3 entries, but there are 4 curves"),
        ({"y": [["a"] * 3] * 4}, 1, "finite numbers"),
        ({"y": [[1, 2, np.inf]] * 4}, 1, "finite numbers"),
        ({"y": [[1, 2, 3]] * 2 + [[np.nan] * 3] * 2}, 1, "too few clusters for the label 'y'"),
        ({"y": [[1, 2, 3]] * 4}, 6, "dimension must be a whole number from 1 to 5"),
    ],
)
def test_bad_labels_are_named(labels, dimension, message):
    with pytest.raises(pc.InputError, match=message):
        pc.recoverability(np.random.default_rng(0).normal(size=(4, 3, 5)), labels, dimension=dimension)
