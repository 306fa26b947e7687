"""Shape statistics as the code released with the paper computes them; docs/methods.md lists its steps."""

import numpy as np
from scipy.interpolate import make_interp_spline

from .._native.baseline import Engine
from ..errors import InputError
from .dimension import Floats, centre, effective_dimension
from .tangents import Tangents


def _norms(rows: Floats) -> Floats:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]


def _through_spline_again(q: Floats, degree: int) -> Floats:
    """Integrate an SRV to a curve without its origin, and take that curve's SRV at the protocol's scale."""
    steps = len(q)
    points = np.cumsum(q * _norms(q), axis=0)
    spline = make_interp_spline(np.linspace(0, 1, steps), points, k=min(degree, steps - 1))
    velocity = np.diff(spline(np.linspace(0, 1, steps + 1)), axis=0)
    speeds = _norms(velocity)
    if not speeds.any():
        raise InputError("the curves cancel out, so the published protocol's unaligned mean has no shape")
    return velocity / np.sqrt(np.where(speeds > 0, speeds, 1) * np.sqrt(np.mean(speeds**2)) * steps)


def _distances_to(engine: Engine, mean: Floats, arrays: list[np.ndarray], degree: int) -> Floats:
    target = _through_spline_again(mean, degree)
    shapes = engine.factor_shapes(arrays, degree, len(mean) + 1, twice=True)
    sizes, size = np.sqrt(shapes.evenness), np.linalg.norm(target)
    _, chords = engine.align_shapes(shapes, target / size)
    return np.sqrt((sizes - size) ** 2 + sizes * size * chords**2)


def published_tangents(engine: Engine, arrays: list[np.ndarray], degree: int, samples: int) -> Tangents:
    srvs = engine.sample_curves(arrays, degree, samples)
    # Scaled by its root-mean-square speed, a q is the unit SRV times the root of its evenness.
    scales = np.sqrt(srvs.evenness)
    mean = engine.combine_srvs(srvs, scales / len(arrays))
    origins = np.array([array[0] for array in arrays], dtype=np.float64)

    def combination(weights: Floats) -> Floats:
        offset, sizes = engine.combine_srvs(srvs, weights * scales), _norms(mean)
        along = np.einsum("ij,ij->i", offset, mean)[:, None] / np.where(sizes > 0, sizes, 1)
        return np.cumsum(offset * sizes + along * mean, axis=0)

    gram = engine.published_gram(srvs, mean, scales)
    # Curves of one shape differ from their mean by rounding alone.
    spread = np.trace(gram) > 1e-11 * len(arrays)
    return Tangents(
        mean,
        _distances_to(engine, mean, arrays, degree),
        centre(gram) if spread else np.zeros_like(gram),
        combination,
        flat_dimension=effective_dimension(centre(engine.flat_gram(srvs, origins - origins.mean(axis=0)))),
    )
