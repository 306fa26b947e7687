"""The weighted sample covariance of the rows of many curves."""

import math
from collections.abc import Hashable, Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..geometry.curves import as_array
from ..geometry.shape.dimension import positive_signs
from ..runtime.backend import Engine, Work, cuda_index, open_engine, picks_device
from ..runtime.blas import blas_threads
from .sample import make_sample
from .scatter import spectral_engine, total_moments

WIDTH_PER_SOLVER_THREAD = 512
"""A narrower eigensolve gains nothing from threads, which then spin for a while after it."""
NARROW_WIDTH, NARROW_VALUES, FEW_PRODUCTS = 64, 2**24, 2**27
"""Curves within the first two, or the third, are done in one call sooner than streaming could begin."""


@dataclass(frozen=True, eq=False, repr=False)
class Covariance:
    """A covariance matrix with its eigensystem.

    Attributes:
        mean: (width,).
        matrix: (width, width), divided by the total weight, as `numpy.cov(..., bias=True)` is.
        eigenvalues: (width,), falling.
        vectors: (width, width), one eigenvector in each column.
    """

    mean: NDArray[np.float64]
    matrix: NDArray[np.float64]
    eigenvalues: NDArray[np.float64]
    vectors: NDArray[np.float64]

    def __repr__(self) -> str:
        return f"Covariance(width={len(self.mean)}, top eigenvalue={self.eigenvalues[0]:.4g})"


def signed_alike(vectors: np.ndarray) -> np.ndarray:
    """Eigenvector columns with their largest entry positive, whichever sign the solver chose."""
    return vectors * positive_signs(vectors)


@picks_device(lambda curves, **_: Work("covariance", curves))
def covariance(
    curves: Iterable[Any],
    clusters: Iterable[Hashable] | None = None,
    *,
    where: Iterable[ArrayLike] | None = None,
    device: str = "auto",
    threads: int | None = None,
) -> Covariance:
    """The covariance of the rows of `curves`, each (points, width), in their own units.

    The rows are streamed, so memory does not grow with their number.

    Args:
        clusters: One id per curve. A row then weighs 1 / (the curves in its cluster).
        where: For each curve, a boolean (points,) array that chooses the rows to use.

    Examples:
        >>> curves = [np.array([[0.0, 0], [4, 0]]), np.array([[0.0, 2], [4, 2]])]
        >>> result = pc.covariance(curves)
        >>> result.mean, result.eigenvalues
        (array([2., 1.]), array([4., 1.]))
    """
    if clusters is None and where is None and cuda_index(device) is None:
        engine = open_engine(device, threads)
        if moments := _small_moments(engine, curves):
            return _solved(engine, *moments)
    sample = make_sample(curves, clusters).where(where)
    if not sample.clusters:
        raise InputError("where chooses no rows")
    with spectral_engine(sample.width, device, threads) as engine:
        shift, scale = sample.rough_units
        total = total_moments(engine, sample, (shift, scale))
        matrix = total.covariance
        with np.errstate(all="ignore"):
            matrix /= scale
            matrix /= scale[:, None]
        if not np.isfinite(matrix).all():
            raise InputError("the values are so large that their covariance overflows float64")
        return _solved(engine, shift + total.mean / scale, matrix)


def _small_moments(engine: Engine, curves: Any) -> tuple[NDArray[np.float64], NDArray[np.float64]] | None:
    """The mean and covariance of a small list of arrays. None for other input, or any fault."""
    if not (isinstance(curves, list | tuple) and curves and all(type(each) is np.ndarray for each in curves)):
        return None
    values, width = sum([each.size for each in curves]), math.prod(curves[0].shape[1:])
    if values > (NARROW_VALUES if width <= NARROW_WIDTH else FEW_PRODUCTS // width):
        return None
    try:
        mean, matrix = engine.small_covariance([as_array(each) for each in curves])
    except InputError:
        return None
    return (mean, matrix) if math.isfinite(matrix.trace()) else None


def _solved(engine: Engine, mean: NDArray[np.float64], matrix: NDArray[np.float64]) -> Covariance:
    vectors = matrix.copy()
    # BLAS starts no threads for a narrow matrix, and setting their number would take longer than solving it.
    threads = min(engine.threads, 1 + len(matrix) // WIDTH_PER_SOLVER_THREAD)
    with blas_threads(threads) if len(matrix) > NARROW_WIDTH else nullcontext():
        values = engine.eigensolve(vectors[None])[0]
    return Covariance(mean, matrix, np.maximum(values[::-1], 0), signed_alike(vectors[::-1].T))
