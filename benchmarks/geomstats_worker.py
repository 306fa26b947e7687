"""Runs in an environment of its own, with geomstats 2.8.0 and NumPy 2.0: times a task and saves its answers.

Usage: python geomstats_worker.py distances|statistics CURVES.npz RESULT.npz
"""

import sys
import time
from functools import partial
from itertools import pairwise

import geomstats.backend as gs
import numpy as np
import scipy.linalg
from geomstats.geometry.discrete_curves import DiscreteCurvesStartingAtOrigin, SRVMetric
from geomstats.learning.frechet_mean import FrechetMean
from scipy.interpolate import make_interp_spline

SAMPLES = 1000


def resampled(curve: np.ndarray) -> np.ndarray:
    return make_interp_spline(np.linspace(0, 1, len(curve)), curve, k=2)(np.linspace(0, 1, SAMPLES))


def shape_space(width: int) -> DiscreteCurvesStartingAtOrigin:
    space = DiscreteCurvesStartingAtOrigin(ambient_dim=width, k_sampling_points=SAMPLES, equip=False)
    space.equip_with_metric(SRVMetric)
    space.equip_with_group_action("rotations")
    space.equip_with_quotient()
    return space


def distances(curves: list[np.ndarray]) -> dict[str, object]:
    """Each curve against the next. Preparing the curves is not timed, since a matrix would share it."""
    space = shape_space(curves[0].shape[1])
    points = [resampled(curve) for curve in curves]
    points = [space.projection(p) / np.linalg.norm(np.diff(p, axis=0), axis=1).sum() for p in points]
    start = time.perf_counter()
    values = [space.quotient.metric.dist(a, b) for a, b in pairwise(points)]
    return {"seconds": time.perf_counter() - start, "values": values}


def statistics(curves: list[np.ndarray]) -> dict[str, object]:
    """The radius and the effective dimension around the unaligned mean, as the paper finds them."""
    start = time.perf_counter()
    space = shape_space(curves[0].shape[1])

    def prepared(curve: np.ndarray) -> np.ndarray:
        return space.normalize(space.projection(resampled(curve)))

    points = np.array([prepared(curve) for curve in curves])
    mean = FrechetMean(space).fit(points).estimate_
    tangents = space.metric.log(points, mean).reshape(len(curves), -1)
    tangents -= tangents.mean(axis=0)
    eigenvalues = np.linalg.eigvalsh(tangents @ tangents.T)
    center = prepared(mean)
    radius = np.mean([space.quotient.metric.dist(center, prepared(point)) for point in points])
    return {
        "seconds": time.perf_counter() - start,
        "values": [radius, eigenvalues.sum() ** 2 / (eigenvalues**2).sum()],
    }


def svd_that_converges(svd, matrix, *arguments, **options):
    """geomstats' own driver, and a slower one only where that fails, as it can at low rank."""
    try:
        return svd(matrix, *arguments, **options)
    except np.linalg.LinAlgError:
        return scipy.linalg.svd(matrix, *arguments, lapack_driver="gesvd", **options)


if __name__ == "__main__":
    task, source, target = sys.argv[1:]
    gs.linalg.svd = partial(svd_that_converges, gs.linalg.svd)
    run = {"distances": distances, "statistics": statistics}[task]
    np.savez(target, **run([curve.astype(np.float64) for curve in np.load(source).values()]))
