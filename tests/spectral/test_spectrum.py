import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import protcurve as pc
import spectral_reference as reference
from protcurve.spectral import resampling, scatter
from protcurve.spectral.sample import make_sample

FIELDS = ("eigenvalues", "n_effective", "upper_limit", "lower_limit", "overlap", "subspace_overlap", "beta")


def assert_same(first, second, tolerance):
    for name in FIELDS:
        np.testing.assert_allclose(
            getattr(first, name), getattr(second, name), tolerance, tolerance, err_msg=name
        )


def numbered_as_inside(curves, clusters):
    """The clusters, numbered as the seeded draws number them."""
    numbers = np.empty(len(curves), dtype=int)
    for number, members in enumerate(make_sample(curves, clusters).members):
        numbers[members] = number
    return numbers


@settings(max_examples=8)
@given(seed=st.integers(0, 99), width=st.sampled_from([2, 13, 60]))
def test_matches_the_definitions(device, seed, width):
    curves, clusters = reference.clustered_curves(seed, width=width, lengths=(10, 50))
    spectrum = pc.spectrum(curves, clusters, seed=seed, device=device)
    rows, weights, owners = reference.weighted_rows(curves, numbered_as_inside(curves, clusters))
    values, _ = reference.components(rows, weights)
    n = reference.effective_n(rows, weights, owners)
    noise = np.median(values[: min(int(n), (values > 1e-6 * values[0]).sum())]) / pc.marchenko_pastur_median(
        width / n
    )
    np.testing.assert_allclose(spectrum.eigenvalues, values, atol=1e-5)
    assert (spectrum.n_effective, spectrum.gamma, spectrum.noise) == pytest.approx(
        (n, width / n, noise), rel=1e-4
    )
    np.testing.assert_allclose(spectrum.beta, pc.beta_from_eigenvalue(values / noise, width / n), atol=1e-3)

    signs = np.array([*map(resampling.random_signs(seed, width), range(owners.max() + 1))])[owners]
    standard = reference.standardiser(rows, weights)(rows)
    nulls = [reference.second_moment(standard * signs[:, null], weights) for null in range(39)]
    upper = np.linalg.eigvalsh(nulls).max()
    u, v = np.sqrt(n - 0.5), np.sqrt(width - 0.5)
    lower = min(upper, noise * ((u + v) ** 2 - 3.18 * (u + v) * (1 / u + 1 / v) ** (1 / 3)) / n)
    assert (spectrum.lower_limit, spectrum.upper_limit) == pytest.approx((lower, upper), rel=1e-4)
    expected = [
        "supercritical" if x > upper else "undetermined" if x > lower else "subcritical" for x in values
    ]
    assert spectrum.status.tolist() == expected

    halves = resampling.random_halves(owners.max() + 1, seed)[owners].T.astype(bool)
    pairs = [
        [reference.components(rows[side], weights[side])[1] for side in (half, ~half)] for half in halves
    ]
    squared = np.mean([(a.T @ b) ** 2 for a, b in pairs], axis=0)

    def overlap(h, c):
        return c + (1 - c) * np.sqrt(max(h - c, 0) / (1 - c))

    for k in {1, width // 2}:
        expected = overlap(squared[:k, :k].sum() / k, k / width)
        assert spectrum.subspace_overlap[k - 1] == pytest.approx(expected, abs=1e-3)
        assert spectrum.overlap[k - 1] == pytest.approx(overlap(squared[k - 1, k - 1], 1 / width), abs=3e-3)


def test_units_order_names_and_threads_do_not_matter(device):
    curves, clusters = reference.clustered_curves(0, width=50, lengths=(10, 40))
    base = pc.spectrum(curves, clusters, device=device, threads=1)
    assert_same(
        base, pc.spectrum(curves[::-1], [f"c{i}" for i in clusters[::-1]], device=device, threads=3), 0
    )
    scales = np.geomspace(1e-6, 1e6, 50)
    assert_same(
        base, pc.spectrum([(curve + 1e4) * scales for curve in curves], clusters, device=device), 2e-3
    )
    assert base.upper_limit != pc.spectrum(curves, clusters, seed=1, device=device).upper_limit


def test_small_batches_and_several_passes_give_the_same(device, monkeypatch):
    curves, clusters = reference.clustered_curves(1)
    base = pc.spectrum(curves, clusters, device=device)
    monkeypatch.setattr(scatter, "BATCH_ROWS", 16)
    monkeypatch.setattr(scatter, "WORKING_BYTES", 4 * 13**2 * 9)
    assert_same(base, pc.spectrum(curves, clusters, device=device), 1e-4)


def test_constant_coordinates_are_dropped(device):
    curves, clusters = reference.clustered_curves(2)
    base = pc.spectrum(curves, clusters, device=device)
    padded = pc.spectrum([np.insert(curve, 5, 0.1, axis=1) for curve in curves], clusters, device=device)
    np.testing.assert_allclose(padded.eigenvalues, base.eigenvalues, atol=1e-6)
    np.testing.assert_allclose(padded.vectors, np.insert(base.vectors, 5, 0, axis=0), atol=1e-4)
    assert padded.gamma == pytest.approx(base.gamma)


@pytest.mark.parametrize("shape", [(2, 3, 40), (30, 1, 100), (10, 5, 1)])
def test_small_and_wide_samples_give_finite_results(device, shape):
    spectrum = pc.spectrum(np.random.default_rng(0).normal(size=shape), device=device)
    assert all(np.isfinite(getattr(spectrum, name)).all() for name in (*FIELDS, "model_overlap"))
    assert spectrum.eigenvalues.sum() == pytest.approx(shape[2], rel=1e-4)
    assert "supercritical" in repr(spectrum)


@pytest.mark.parametrize(
    ("curves", "clusters", "message"),
    [
        ([np.eye(3), 2 * np.eye(3)], ["a", "a"], "too few clusters"),
        ([np.zeros((4, 3))] * 5, None, "every row is the same"),
        ([np.eye(3)] * 5, None, "no measure of noise"),
    ],
)
def test_samples_without_a_spectrum(curves, clusters, message):
    with pytest.raises(pc.InputError, match=message):
        pc.spectrum(curves, clusters)
