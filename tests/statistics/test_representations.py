import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import protcurve as pc
from protcurve._native.baseline import instruction_sets
from protcurve.runtime.backend import open_engine
from protcurve.statistics.representations import cka, cka_sketch, intrinsic_dimension, two_nn

# IdEstimation(points).compute_id_2NN() of DADApy 0.3.4, for RandomState(width).normal(size=(count, width)).
DADAPY = {(50, 3): 2.96324188, (500, 2): 2.01505108, (500, 5): 5.28651241, (2000, 20): 16.76083871}


@pytest.mark.parametrize(("shape", "expected"), DADAPY.items())
def test_the_intrinsic_dimension_is_dadapys(shape, expected):
    points = np.random.RandomState(shape[1]).normal(size=shape)
    assert intrinsic_dimension(points, threads=1) == pytest.approx(expected, rel=1e-7)
    moved = 1e150 * (1e4 + np.vstack([points, points[:20]]))
    assert intrinsic_dimension(moved, threads=1) == pytest.approx(expected, rel=1e-6)


def test_a_sample_of_queries_measures_the_same_surface():
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, (4000, 2))
    assert two_nn(np.hstack([np.sin(angles), np.cos(angles)]), 2, 1000) == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("simd", instruction_sets())
@given(st.integers(10, 300), st.integers(1, 70), st.sampled_from([np.float32, np.float64]), st.integers(1, 3))
def test_the_neighbours_are_exact_among_near_copies(monkeypatch, simd, count, width, dtype, threads):
    monkeypatch.setenv("PROTCURVE_SIMD", simd)
    random = np.random.default_rng(count)
    points = random.choice(random.normal(size=(3, width)), count) + 1e-3 * random.normal(size=(count, width))
    points = np.unique(points.astype(dtype), axis=0)
    squares = np.sort(cdist(points, points, "sqeuclidean"), axis=1)
    queries = 1 + len(points) // threads // 2
    found = open_engine("cpu", threads).neighbour_ratios(points, queries)
    np.testing.assert_allclose(found, (squares[:, 2] / squares[:, 1])[:queries], rtol=1e-12)


def plain_cka(x, y):
    def hsic(a, b):
        k, m, n = a @ a.T, b @ b.T, len(a)
        np.fill_diagonal(k, 0)
        np.fill_diagonal(m, 0)
        return np.trace(k @ m) + k.sum() * m.sum() / ((n - 1) * (n - 2)) - 2 * (k @ m).sum() / (n - 2)

    return hsic(x, y) / np.sqrt(hsic(x, x) * hsic(y, y))


@given(st.lists(st.integers(1, 30), min_size=4, max_size=8), st.integers(1, 40), st.integers(0, 1000))
def test_cka_is_the_unbiased_one_whatever_the_units(lengths, width, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(sum(lengths), 5))
    y = x @ random.normal(size=(5, width)) + random.normal(size=(len(x), width))
    ends = np.cumsum(lengths)[:-1]
    found = cka(np.split(1e100 * x, ends), np.split(y + 1e4, ends), threads=1)
    assert found == pytest.approx(plain_cka(x, y), abs=1e-8)
    assert cka(x, 3 * x @ np.linalg.qr(random.normal(size=(5, 5)))[0], threads=1) == pytest.approx(1)


@pytest.mark.parametrize(("offset", "outlier"), [(0, 1), (1e5, 1), (0, 1e4)])
def test_a_large_cka_keeps_its_digits_in_float32(offset, outlier):
    random = np.random.default_rng(2)
    x = random.normal(size=(1500, 200))
    y = np.tanh(x @ random.normal(size=(200, 300)) / 10)
    x[7] *= outlier
    x, y = (x + offset).astype(np.float32), y.astype(np.float32)
    found = cka(np.split(x, 10), np.split(y, 10), threads=2)
    assert found == pytest.approx(plain_cka(x - x.mean(axis=0, dtype=float), y.astype(float)), abs=1e-5)
    assert found == cka(np.split(x, 10), np.split(y, 10), threads=1)


def test_sketches_estimate_cka():
    random = np.random.default_rng(1)
    x = random.normal(size=(3000, 20)) * np.logspace(0, -1, 20)
    lengths = np.full(30, 100)
    for y in (np.tanh(x @ random.normal(size=(20, 50))), random.normal(size=(3000, 200))):
        first, second = (cka_sketch(np.split(rows, 30), lengths, 0) for rows in (x, y))
        assert first @ second == pytest.approx(cka(x, y, threads=1), abs=0.01)
    assert np.isnan(cka_sketch([np.ones((9, 3))], np.array([9]), 0)).all()


@pytest.mark.parametrize(
    ("function", "arguments", "message"),
    [
        (intrinsic_dimension, [np.ones((30, 2))], "10 distinct"),
        (intrinsic_dimension, [np.arange(30.0)[:, None]], "grid"),
        (intrinsic_dimension, [[np.ones((3, 2)), np.ones((4, 2))]], r"one \(points, width\) array"),
        (intrinsic_dimension, [np.full((30, 2), np.nan)], "NaN"),
        (cka, [[np.eye(5)], [np.eye(6)]], "curve 0 has 5 rows in first and 6"),
        (cka, [np.eye(5), np.eye(6)], "5 rows"),
        (cka, [np.ones((9, 2)), np.arange(9)[:, None]], "undefined"),
        (cka, [np.full((9, 2), np.inf), np.arange(9)[:, None]], "infinity"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(pc.InputError, match=message):
        function(*arguments)
