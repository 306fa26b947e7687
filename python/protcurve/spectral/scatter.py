"""Streams a sample through the native kernels: many weighted second moments in one pass, and eigensolves."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from ..runtime.backend import Engine, load_eigensolver, open_engine
from ..runtime.blas import blas_threads
from ..runtime.machine import require_memory
from .sample import Sample

BATCH_ROWS = 8192
BATCH_ROWS_PER_VIEW = 1024
BATCH_VALUES = 2**19
BATCH_CLUSTERS = 512
WORKING_BYTES = 2**29
"""About how much the matrices of one pass over the rows, or of one batch of eigensolves, may take."""
MATRICES_HELD = 30
ROUNDING = 1e-6
"""A variance or an eigenvalue this small, relative to its float32 terms, is zero."""

Units = tuple[NDArray[np.float64], NDArray[np.float64]]
"""A row x is read as (x - shift) * scale."""
Signs = Callable[[int], NDArray[np.int8]]
"""Gives a cluster's signs, (flips, width)."""


@contextmanager
def spectral_engine(width: int, device: str, threads: int | None) -> Iterator[Engine]:
    """An engine, with BLAS held to one thread, since the kernels call it from several."""
    require_memory(8 * MATRICES_HELD * width**2, f"A spectrum of width {width:,}", "Use fewer coordinates.")
    engine = open_engine(device, threads)
    load_eigensolver(device)
    with blas_threads(1):
        yield engine


@dataclass(frozen=True)
class Moments:
    """The total weight of some rows, and the weighted sums of the rows and of their outer products."""

    weight: float
    sums: NDArray[np.float64]
    products: NDArray[np.float64]

    def __sub__(self, part: "Moments") -> "Moments":
        return Moments(self.weight - part.weight, self.sums - part.sums, self.products - part.products)

    @property
    def mean(self) -> NDArray[np.float64]:
        return self.sums / self.weight

    @property
    def covariance(self) -> NDArray[np.float64]:
        matrix = self.products / self.weight
        matrix -= np.outer(self.mean, self.mean)
        return matrix

    @property
    def inverse_deviations(self) -> NDArray[np.float64]:
        """What standardises each coordinate, and 0 for a constant one."""
        squares = self.products.diagonal() / self.weight
        variances = squares - self.mean**2
        return 1 / np.sqrt(np.where(variances > ROUNDING * squares, variances, np.inf))

    @property
    def correlation(self) -> NDArray[np.float64]:
        matrix, factors = self.covariance, self.inverse_deviations
        matrix *= factors
        matrix *= factors[:, None]
        return matrix


def _batches(sample: Sample, enough: int) -> Iterator[tuple[list[int], list[np.ndarray]]]:
    """`enough` rows at a time, with each array's cluster. Only a cluster past BATCH_ROWS is divided."""
    owners: list[int] = []
    arrays: list[np.ndarray] = []
    rows = 0
    for cluster, cluster_rows in enumerate(sample.cluster_rows.tolist()):
        for _, curve in sample.curves_of(cluster):
            for start in range(0, len(curve), BATCH_ROWS):
                full = rows >= enough or (rows and cluster - owners[0] >= BATCH_CLUSTERS)
                if full and (cluster != owners[-1] or cluster_rows > BATCH_ROWS):
                    yield owners, arrays
                    owners, arrays, rows = [], [], 0
                owners.append(cluster)
                arrays.append(curve[start : start + BATCH_ROWS])
                rows += len(arrays[-1])
    yield owners, arrays


class Views:
    """An iterable of Moments: one for each column of `weights`, (clusters, views), then one for each flip.

    A flip has every cluster at weight 1, with its coordinates multiplied by that cluster's `signs`; its sums
    are left at zero. As many views as fit WORKING_BYTES come from one pass over the rows.
    """

    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        units: Units,
        weights: NDArray[np.float64],
        flips: int = 0,
        signs: Signs | None = None,
    ) -> None:
        self._engine, self._sample, self._units = engine, sample, units
        self._weights, self._flips, self._signs = weights, flips, signs
        self._norms = np.zeros(sample.clusters)

    def cluster_norms(self) -> NDArray[np.float64]:
        """The squared Frobenius norm of each cluster's weighted products, once a view has been taken."""
        norms = self._norms.copy()
        # Norms do not add up over the parts of a divided cluster, so such a cluster has a pass of its own.
        for cluster in np.flatnonzero(self._sample.cluster_rows > BATCH_ROWS).tolist():
            alone = total_moments(self._engine, self._sample.only(cluster), self._units)
            norms[cluster] = np.vdot(alone.products, alone.products)
        return norms

    def __iter__(self) -> Iterator[Moments]:
        weighted = self._weights.shape[1]
        at_once = max(1, WORKING_BYTES // (4 * self._sample.width**2))
        for first in range(0, weighted + self._flips, at_once):
            flips = range(self._flips)[max(0, first - weighted) : max(0, first + at_once - weighted)]
            yield from self._one_pass(self._weights[:, first : first + at_once], flips)

    def _one_pass(self, weights: NDArray[np.float64], flips: range) -> Iterator[Moments]:
        sample = self._sample
        scatter = self._engine.scatter(*self._units, weights.shape[1], len(flips))
        sums = np.zeros((weights.shape[1] + len(flips), sample.width))
        # A small batch stays in a CPU's cache, but every batch reads and writes all the views.
        on_gpu = hasattr(self._engine, "borrow")
        on_cpu = max(BATCH_ROWS_PER_VIEW * len(sums), BATCH_VALUES // sample.width)
        enough = BATCH_ROWS if on_gpu else min(BATCH_ROWS, on_cpu)
        for owners, arrays in _batches(sample, enough):
            clusters, starts = np.unique(owners, return_index=True)
            signs = np.empty((len(clusters), len(flips), sample.width), dtype=np.int8)
            if flips and self._signs:
                for place, cluster in enumerate(clusters.tolist()):
                    signs[place] = self._signs(cluster)[flips.start : flips.stop]
            cluster_sums, self._norms[clusters] = scatter.add(
                arrays,
                np.append(starts, len(arrays)),
                sample.cluster_sizes[clusters],
                weights[clusters],
                signs,
            )
            if not np.isfinite(self._norms[clusters]).all():
                raise sample.fault()
            # One by one, so that the sums do not depend on where batches end.
            for view_weights, cluster_sum in zip(weights[clusters], cluster_sums, strict=True):
                sums[: len(view_weights)] += view_weights[:, None] * cluster_sum
        totals = [*(sample.cluster_weights @ weights), *[sample.cluster_weights.sum()] * len(flips)]
        for view, total in enumerate(totals):
            yield Moments(float(total), sums[view], scatter.read(view))


def total_moments(engine: Engine, sample: Sample, units: Units) -> Moments:
    return next(iter(Views(engine, sample, units, np.ones((sample.clusters, 1)))))


def gram_of_columns(rows: NDArray[np.float32]) -> NDArray[np.float64]:
    """`rows.T @ rows` on one core, in about half of the time that BLAS takes."""
    width, one = rows.shape[1], np.ones(1)
    scatter = open_engine("cpu", 1).scatter(np.zeros(width), np.ones(width), 1, 0)
    scatter.add([rows], np.arange(2), one, one[None], np.empty((1, 0, width), np.int8))
    return scatter.read(0)


def eigensolve(
    engine: Engine, matrices: Iterable[np.ndarray], dtype: type[np.floating] = np.float64
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each symmetric matrix, its eigenvalues in falling order and its eigenvectors as columns."""
    waiting = (matrix.astype(dtype, copy=False) for matrix in matrices)
    for first in waiting:
        batch = np.stack([first, *islice(waiting, WORKING_BYTES // (4 * first.nbytes))])
        for values, vectors in zip(engine.eigensolve(batch), batch, strict=True):
            yield values[::-1], vectors[::-1].T


def rank(eigenvalues: np.ndarray) -> int:
    """How many of the falling eigenvalues are more than rounding."""
    return int(np.count_nonzero(eigenvalues > ROUNDING * eigenvalues[0]))
