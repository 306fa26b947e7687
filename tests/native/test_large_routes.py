"""Routes that only large inputs take, at sizes that the sanitizers can afford."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import protcurve as pc
from protcurve.runtime.backend import open_engine


def unit(values):
    return values / np.linalg.norm(values)


def test_a_long_close_pair_has_its_elastic_distance_without_a_table_of_moves():
    # Each step is tilted out of the plane by one angle, so no match beats the one in order.
    tilt, headings = 0.15, np.random.default_rng(0).uniform(0, 2 * np.pi, 20_000)
    flat = np.c_[np.cos(headings), np.sin(headings), 0 * headings]
    tilted = np.cos(tilt) * flat + [0, 0, np.sin(tilt)]
    (found,) = pc.pdist([flat.cumsum(0), tilted.cumsum(0)], "elastic", shared_frame=True, device="cpu")
    assert found == pytest.approx(2 * np.sin(tilt / 2), abs=1e-9)


def test_threads_share_the_moves_of_a_large_centre():
    rng, engine = np.random.default_rng(0), open_engine("cpu", 3)
    start = unit(rng.normal(size=(999, 200))).astype(np.float32)
    center = engine.open_center(start)
    shapes = engine.factor_shapes(list(rng.normal(size=(2, 9, 200))), 2, 1000)
    aligned, _ = engine.align_shapes(shapes, center, keep=True)
    average = unit(engine.combine_srvs(aligned, np.ones((1, 2)))[0])
    assert engine.average_center(center) == pytest.approx(np.linalg.norm(average - start))
    engine.move_center(center, 0.5, 0.25)
    assert_allclose(engine.read_center(center), unit(average + 0.75 * (average - start)), atol=1e-8)
