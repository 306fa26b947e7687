"""Shape statistics as the code released with the paper computes them; docs/methods.md lists its steps."""

from functools import partial

import numpy as np

from ..._native.baseline import Engine
from ...errors import InputError
from ...runtime.arrays import Floats
from ..curves import never_moves
from .batches import CurveSet
from .dimension import centre
from .tangents import Middle, Tangents


def _norms(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def _distances_to(mean: Floats, curves: CurveSet) -> Floats:
    """Both sides are integrated to curves without their origins, and go through the spline again."""
    engine, points = curves.engine, np.cumsum(mean * _norms(mean), axis=0)
    if never_moves(points):
        raise InputError("the curves cancel out, so the published protocol's unaligned mean has no shape")
    target = engine.sample_curves([points], curves.degree, curves.samples)
    center, size = (
        engine.open_center(engine.combine_srvs(target, np.ones((1, 1)))[0]),
        np.sqrt(target.evenness),
    )

    def distances(batch: CurveSet) -> Floats:
        shapes = engine.factor_shapes(batch.arrays, curves.degree, curves.samples, twice=True)
        sizes, chords = np.sqrt(shapes.evenness), engine.align_shapes(shapes, center)[1]
        return np.sqrt((sizes - size) ** 2 + sizes * size * chords**2)

    return np.concatenate([distances(batch) for batch in curves.batches()])


def _tangents_at(mean: Floats, degree: int, engine: Engine, arrays: list[np.ndarray]) -> Tangents:
    distances = _distances_to(mean, CurveSet(engine, arrays, degree, len(mean) + 1))
    srvs = engine.sample_curves(arrays, degree, len(mean) + 1)
    scales, sizes = np.sqrt(srvs.evenness), _norms(mean)

    def stretched(offsets: Floats) -> Floats:
        along = np.einsum("kij,ij->ki", offsets, mean)[..., None] / np.where(sizes > 0, sizes, 1)
        return offsets * sizes + along * mean

    def gram() -> Floats:
        products = engine.published_gram(srvs, mean, scales)
        # Curves of one shape differ from their mean by rounding alone.
        return centre(products) if np.trace(products) > 1e-11 * len(arrays) else np.zeros_like(products)

    def combination(weights: Floats) -> Floats:
        offsets = engine.combine_srvs(srvs, weights * scales) - weights.sum(axis=1)[:, None, None] * mean
        return np.cumsum(stretched(offsets), axis=1)

    def projection(directions: Floats) -> Floats:
        # Stretching is symmetric, and a running sum's transpose runs backwards.
        pulled = stretched(np.cumsum(directions[:, ::-1], axis=1)[:, ::-1])
        return scales[:, None] * engine.project_srvs(srvs, pulled) - np.einsum("kij,ij->k", pulled, mean)

    def flat_gram() -> tuple[Floats, float]:
        origins = np.array([array[0] for array in arrays], dtype=np.float64)
        products, unit = engine.flat_gram(srvs, origins - origins.mean(axis=0))
        return centre(products), unit

    return Tangents(distances, gram, combination, projection, flat_gram)


def published_middle(curves: CurveSet) -> Middle:
    def share(batch: CurveSet) -> Floats:
        srvs = curves.engine.sample_curves(batch.arrays, curves.degree, curves.samples)
        # Scaled by its root-mean-square speed, a q is the unit SRV times the root of its evenness.
        return curves.engine.combine_srvs(srvs, np.sqrt([srvs.evenness]) / len(curves.arrays))[0]

    mean = sum(map(share, curves.batches()), np.zeros((curves.samples - 1, curves.width)))
    return Middle(mean, partial(_tangents_at, mean, curves.degree))
