"""Principal components refitted without each fold of clusters, and the rows that were held out."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ..runtime.backend import Engine
from ..spectral.resampling import FOLD_STREAM
from ..spectral.sample import Sample
from ..spectral.scatter import Moments, Views, eigensolve, rank

T = TypeVar("T")

FOLDS = 10
BLOCK_ROWS = 1024
CURVES_PER_TASK = 8
SPARE_COMPONENTS, ITERATIONS = 32, 3


def _leading(matrix: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The leading eigenpairs by subspace iteration, in time that grows with the square of the width.

    They are exact up to a rank of `count`. Past it the last are rough, but still whiten exactly.
    """
    basis = np.random.default_rng(0).normal(size=(len(matrix), count))
    for _ in range(ITERATIONS):
        basis = np.linalg.qr(matrix @ basis)[0]
    values, vectors = np.linalg.eigh(basis.T @ matrix @ basis)
    return values[::-1], basis @ vectors[:, ::-1]


@dataclass(frozen=True)
class RowBlock:
    """The chosen rows of a few curves, less the sample's rough shift, with the cluster of each row."""

    sample: Sample
    curves: list[int]
    rows: NDArray[np.float64]
    clusters: NDArray[np.int64]

    @property
    def weights(self) -> NDArray[np.float64]:
        return 1 / self.sample.cluster_sizes[self.clusters]

    def gather(self, *labels: Sequence[np.ndarray]) -> np.ndarray:
        """(rows, labels), from labels that have an array for every curve."""
        columns = [np.concatenate([self.sample.chosen(i, label[i]) for i in self.curves]) for label in labels]
        return np.column_stack(columns)

    def add_by_cluster(self, totals: np.ndarray, per_row: np.ndarray) -> None:
        """Add the weighted sum of each cluster's rows of `per_row` to its row of `totals`."""
        clusters, starts = np.unique(self.clusters, return_index=True)
        totals[clusters] += (np.add.reduceat(per_row, starts).T / self.sample.cluster_sizes[clusters]).T


class Folds:
    """A fit for each fold, to the clusters outside it, and last a fit to all the clusters.

    Attributes:
        count: The number of folds: `most`, or one per cluster if there are fewer.
        weights: For each fit, the total weight of its rows.
        variances: For each fit, the falling variances of its components before whitening, (width,).
        centres: For each fit, the mean of its rows as a RowBlock gives them, (width,).
        bases: For each fit, (width, width). `(rows - centre) @ basis` are the scores on its standardised
            principal components, with unit variance. Columns past its rank are zero. If only the `leading`
            components are needed, and they are few, it has only a few columns more than those.
    """

    def __init__(
        self,
        engine: Engine,
        sample: Sample,
        seed: int,
        threads: int,
        most: int = FOLDS,
        leading: int | None = None,
    ) -> None:
        self.sample, self.seed, self._threads = sample, seed, threads
        self.count = min(most, sample.clusters)
        self._fold_of = np.random.default_rng([seed, FOLD_STREAM]).permutation(sample.clusters) % self.count
        inside = self._fold_of[:, None] == np.arange(self.count)
        weights = np.column_stack([np.ones(sample.clusters), inside])
        views = iter(Views(engine, sample, sample.rough_units, weights))
        total = next(views)
        scale = sample.rough_units[1]
        self.centres: list[np.ndarray] = []
        self.weights: list[float] = []
        standardisers: list[np.ndarray] = []

        def correlation(fit: Moments) -> np.ndarray:
            self.centres.append(fit.mean / scale)
            self.weights.append(fit.weight)
            standardisers.append(fit.inverse_deviations * scale)
            return fit.correlation

        fits = chain((total - fold for fold in views), [total])
        self.bases: list[np.ndarray] = []
        self.variances: list[np.ndarray] = []
        matrices, kept = map(correlation, fits), (leading or sample.width) + SPARE_COMPONENTS
        solved = eigensolve(engine, matrices)
        if 4 * kept < sample.width:
            with ThreadPoolExecutor(threads) as pool:
                solved = pool.map(partial(_leading, count=kept), matrices)
        for fit, (values, vectors) in enumerate(solved):
            deviations = np.sqrt(np.where(np.arange(len(values)) < rank(values), values, np.inf))
            self.bases.append(standardisers[fit][:, None] * vectors / deviations)
            self.variances.append(np.where(np.isfinite(deviations), values, 0))

    def map(self, function: Callable[[int, Iterator[RowBlock]], T]) -> list[T]:
        """Call `function`, on several threads, with each fold's number and its rows in blocks."""
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(lambda fold: function(fold, self._blocks(fold)), range(self.count)))

    def map_curves(self, function: Callable[[int, list[tuple[int, int]]], T]) -> Iterator[tuple[int, T]]:
        """Call `function`, on all threads, with a fold and the (cluster, index) of a few of its curves.

        Yields the fold and the result, in an order that does not depend on the threads.
        """
        with ThreadPoolExecutor(self._threads) as pool:
            running: deque[tuple[int, Future[T]]] = deque()
            for fold in range(self.count):
                curves = [(c, index) for c in self._clusters(fold) for index in self.sample.members[c]]
                for start in range(0, len(curves), CURVES_PER_TASK):
                    running.append(
                        (fold, pool.submit(function, fold, curves[start : start + CURVES_PER_TASK]))
                    )
                    if len(running) > 2 * self._threads:
                        yield running[0][0], running.popleft()[1].result()
            yield from ((fold, task.result()) for fold, task in running)

    def _clusters(self, fold: int) -> list[int]:
        return np.flatnonzero(self._fold_of == fold).tolist()

    def _blocks(self, fold: int) -> Iterator[RowBlock]:
        waiting: list[tuple[int, int, np.ndarray]] = []
        rows = 0
        for cluster in self._clusters(fold):
            for index, array in self.sample.curves_of(cluster):
                waiting.append((cluster, index, array))
                if (rows := rows + len(array)) >= BLOCK_ROWS:
                    yield self._block(waiting)
                    waiting, rows = [], 0
        if waiting:
            yield self._block(waiting)

    def _block(self, parts: list[tuple[int, int, np.ndarray]]) -> RowBlock:
        clusters, curves, arrays = zip(*parts, strict=True)
        rows = np.concatenate(arrays, dtype=np.float64)
        rows -= self.sample.rough_units[0]
        return RowBlock(self.sample, list(curves), rows, np.repeat(clusters, [*map(len, arrays)]))

    def covariances(self, labels_of: Callable[[RowBlock], np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
        """For each fit, the means of some labels and their covariances with its scores.

        Returns (fits, labels) and (fits, width, labels), where `labels_of` gives (rows, labels).
        """

        def block_sums(block: RowBlock) -> np.ndarray:
            """The weighted products of (1, labels) with (1, coordinates)."""
            weighted = np.column_stack([block.weights, labels_of(block) * block.weights[:, None]])
            return np.column_stack([weighted.sum(axis=0), weighted.T @ block.rows])

        by_fold = np.array(self.map(lambda _, blocks: sum(map(block_sums, blocks))))
        total = by_fold.sum(axis=0, keepdims=True)
        by_fit = np.concatenate([total - by_fold, total])
        by_fit = by_fit / by_fit[:, :1, :1]
        centred = by_fit[:, 1:, 1:] - by_fit[:, 1:, :1] * by_fit[:, :1, 1:]
        covariances = [(part @ basis).T for part, basis in zip(centred, self.bases, strict=True)]
        return by_fit[:, 1:, 0], np.array(covariances)
