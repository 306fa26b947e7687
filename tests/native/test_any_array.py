"""No array from Python may crash the process: each call gives finite numbers or a clear error."""

import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import protcurve as pc
from protcurve.runtime.backend import open_engine

DTYPES = ["f2", "f4", "f4", "f8", "f8", ">f8", "i1", "u8", "?"]
LAYOUTS = [np.asarray, np.asarray, np.asfortranarray, np.flipud, lambda a: np.repeat(a, 2, axis=1)[:, ::2]]
EXTREMES = [0.0, 5e-324, 1e-300, 1e-40, 1e-20, 1.0, 1e20, 3e38, 1e300, -1.7e308]
sizes = st.one_of(st.integers(1, 5), st.sampled_from([7, 8, 9, 15, 16, 17, 31, 33, 48, 49, 65]))


@st.composite
def arrays(draw, rows=sizes, columns=sizes, specials=EXTREMES):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    values = rng.normal(size=(draw(rows), draw(columns)))
    with np.errstate(all="ignore"):
        values = draw(
            st.sampled_from([values, values.round(), values * 1e-35, values * 1e30, values * 1e-200])
        )
        for special in draw(st.lists(st.sampled_from(specials), max_size=2)):
            values[rng.random(values.shape) < rng.random() ** 3] = special
        return draw(st.sampled_from(LAYOUTS))(values.astype(draw(st.sampled_from(DTYPES))))


@st.composite
def sets_of_one_width(draw, **options):
    return draw(st.lists(arrays(columns=st.just(draw(sizes)), **options), min_size=2, max_size=4))


def assert_in_order_within(pairs, *ends):
    assert (np.diff(np.r_[[[-1, -1]], pairs, [ends]], axis=0) > 0).all()


def distances_of(metric):
    return lambda curves, **options: pc.pdist(curves, metric, shared_frame=True, samples=70, **options)


def statistics_of(protocol):
    def call(curves, **options):
        shape = pc.shape_statistics(curves, protocol, samples=25, **options)
        return np.r_[shape.distances, shape.effective_dimension, shape.mean.ravel(), shape.components.ravel()]

    return call


CALLS = {
    **{metric: distances_of(metric) for metric in ("rotation", "fixed", "elastic")},
    **{protocol: statistics_of(protocol) for protocol in ("quotient", "published")},
    "align": lambda curves, **options: pc.align(*curves[:2], shared_frame=True, **options).distance,
    "search": lambda curves, **options: pc.search(curves[:1], curves, k=2, **options).distances,
    "filtration": lambda curves, **options: (
        pc.filtration([c[:, :3] for c in curves], curves, **options).hamming
    ),
    "covariance": lambda curves, **options: pc.covariance(curves, **options).eigenvalues,
}


@pytest.mark.parametrize("name", CALLS)
@settings(max_examples=60)
@given(
    curves=st.one_of(
        sets_of_one_width(),
        sets_of_one_width(specials=[np.nan, np.inf]),
        st.lists(arrays(), min_size=2, max_size=3),
    )
)
def test_public_functions_answer_or_explain(device, name, curves):
    with contextlib.suppress(pc.InputError):
        assert np.isfinite(CALLS[name](curves, device=device, threads=2)).all()


@settings(max_examples=150)
@given(
    sets_of_one_width(specials=[*EXTREMES, np.nan, np.inf]),
    arrays(),
    st.integers(0, 6),
    st.integers(0, 40),
    st.data(),
)
def test_the_bindings_guard_themselves(curves, other, degree, samples, data):
    """Without the checks in Python the answers mean nothing, but every call has to return."""
    engine = open_engine("cpu", 2)
    if data.draw(st.booleans()):
        with np.errstate(all="ignore"):
            curves = [np.ascontiguousarray(curve, np.float32) for curve in curves]
    ids = data.draw(st.one_of(st.just(range(len(curves))), st.lists(st.integers(-1, 5), max_size=5)))
    values = np.zeros(data.draw(st.sampled_from([(6,), (5,), (4, 4), (1, 4), (2, 2, 2)])))
    target = data.draw(st.sampled_from([other, np.ones((max(samples - 1, 0), other.shape[1]))]))

    def block():
        return engine.block(values, curves, np.array(ids, np.int64))

    def shapes():
        return engine.factor_shapes(curves, degree, samples, twice=degree % 2 == 1)

    def aligned():
        return engine.align_shapes(shapes(), engine.open_center(target), keep=True)[0]

    calls = [
        lambda: engine.rotation_distances(block(), degree, samples),
        lambda: engine.rotation_distances_3d(block(), degree, samples),
        lambda: engine.fixed_distances(block(), degree, samples),
        lambda: engine.elastic_distances(block()),
        lambda: engine.elastic_estimates(block(), other),
        lambda: engine.elastic_pair_distances(curves, curves, np.array([ids, ids], np.int64).T),
        lambda: engine.elastic_match(curves[0], curves[1]),
        lambda: engine.filtration(curves, [curves], [degree], np.full((len(curves), 2), samples)),
        lambda: engine.combine_srvs(aligned(), np.ones((2, len(ids)))),
        lambda: engine.project_srvs(aligned(), target[None]),
        lambda: engine.tangent_gram(aligned(), target, ids, ids),
        lambda: engine.multiply_moment(engine.select_shapes(shapes(), list(ids)), target),
        lambda: engine.published_gram(engine.sample_curves(curves, degree, samples), target, ids),
        lambda: engine.flat_gram(engine.sample_curves(curves, degree, samples), other),
        lambda: engine.eigensolve(other[None]),
        lambda: engine.small_covariance(curves),
    ]
    for call in calls:
        with np.errstate(all="ignore"), contextlib.suppress(ValueError, TypeError, RuntimeError):
            call()
    assert engine.faults([np.eye(2)]).tolist() == [0]


@settings(max_examples=100)
@given(
    st.lists(
        arrays(st.one_of(sizes, st.just(210)), st.just(3), [*EXTREMES, np.nan, np.inf]),
        min_size=2,
        max_size=3,
    ),
    st.sampled_from([np.float32, np.float64]),
)
def test_the_searches_in_three_dimensions_pair_only_what_exists(curves, dtype):
    with np.errstate(all="ignore"):
        curves = [np.ascontiguousarray(np.r_[curve, curve[:1]], dtype) for curve in curves]
    engine, target = open_engine("cpu", 2), curves[0]
    for curve, (*_, steps), (_, points, *_) in zip(
        curves, engine.match_shapes(curves, target), engine.superpose(curves, target), strict=True
    ):
        assert_in_order_within(steps, len(curve) - 1, len(target) - 1)
        assert_in_order_within(points, len(curve), len(target))


@settings(max_examples=100)
@given(
    st.lists(sizes, min_size=1, max_size=20),
    st.sampled_from([16, 48, 64, 80, 128]),
    st.sampled_from([0, 1, 64]),
    st.tuples(*3 * [st.sampled_from([0, 1, 900, 2**20])]),
)
def test_local_matches_of_any_bytes_pair_only_what_exists(lengths, depth, unused, costs):
    steps = np.random.default_rng(depth).integers(-128, 128, (sum(lengths), depth + unused), np.int8)
    spans = np.c_[np.cumsum(lengths) - lengths, np.cumsum(lengths)]
    engine, sides = open_engine("cpu", 2), (steps, spans[:1], steps, spans, depth)
    assert np.isfinite(engine.sketch_cosines(*sides)).all()
    assert (engine.local_scores(*sides, costs) >= 0).all()
    for length, pairs in zip(lengths, engine.local_matches(*sides, costs), strict=True):
        assert_in_order_within(pairs, lengths[0], length)


def test_a_scatter_outlasts_a_rise_in_threads():
    rows = np.random.default_rng(0).normal(size=(4000, 400))
    engine = open_engine("cpu", 1)
    scatter = engine.scatter(np.zeros(400), np.ones(400), 1, 0)
    engine.threads = 8
    scatter.add([rows], [0, 1], [1], [[1]], [])
    np.testing.assert_allclose(scatter.read(0), rows.T @ rows, atol=0.01)


def test_pairs_past_two_billion_land_in_their_place(tmp_path):
    count = 70_000
    values = np.memmap(tmp_path / "sparse", np.float64, "w+", shape=count * (count - 1) // 2)
    curves = [np.tri(4, 3), np.eye(4, 3)]
    engine = open_engine("cpu", 1)
    engine.rotation_distances_3d(engine.block(values, curves, np.array([count - 2, count - 1])), 2, 1000)
    assert values[-1] == pc.pdist(curves)[0]
